"""A spout of sentences, or a bolt that splits them, as the argument says."""

import sys
import time
import uuid

from pystorm import Bolt, ReliableSpout, Tuple


class Sentences(ReliableSpout):
    def next_tuple(self) -> None:
        time.sleep(0.2)
        self.emit(["the pampero is a cold wind"], tup_id=uuid.uuid4().hex)


class Split(Bolt):
    def process(self, tup: Tuple) -> None:
        for word in tup.values[0].split():
            self.emit([word])


(Sentences if sys.argv[1] == "sentences" else Split)().run()
