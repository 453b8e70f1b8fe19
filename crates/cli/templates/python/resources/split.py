"""Emits each word of a sentence. Standard output is the engine's, so use `self.log` and not `print`."""

from pystorm import Bolt, Tuple


class Split(Bolt):
    def process(self, tup: Tuple) -> None:
        for word in tup.values[0].lower().split():
            self.emit([word])


Split().run()
