"""pystorm components for the tests. The argument is the class to run."""

import json
import os
import subprocess
import sys
import time

from pystorm import BatchingBolt, Bolt, ReliableSpout, Spout, TicklessBatchingBolt


def note(name, **fields):
    with open(os.path.join(os.environ["NOTES"], name), "a") as file:
        file.write(json.dumps(fields) + "\n")


def first_time(name):
    try:
        os.mkdir(os.path.join(os.environ["NOTES"], name))
    except FileExistsError:
        return False
    return True


class Numbers(Spout):
    def initialize(self, conf, context):
        self.left = iter(range(conf["numbers"]))
        note("pids", pid=os.getpid())

    def next_tuple(self):
        n = next(self.left, None)
        if n is not None:
            self.emit([n], tup_id=f"id-{n}")

    def ack(self, tup_id):
        note("outcomes", acked=tup_id)

    def fail(self, tup_id):
        note("outcomes", failed=tup_id)

    def activate(self):
        note("modes", mode="active")

    def deactivate(self):
        note("modes", mode="inactive")


class Reliable(ReliableSpout):
    initialize = Numbers.initialize
    next_tuple = Numbers.next_tuple


class DiesOfAFail(Spout):
    def next_tuple(self):
        if first_time("emitted"):
            self.emit([1], tup_id="only")

    def fail(self, tup_id):
        os.kill(os.getpid(), 9)


class Echo(Bolt):
    def initialize(self, conf, context):
        note("pids", pid=os.getpid())

    def process(self, tup):
        self.misbehave(tup)
        self.emit(list(tup.values))

    def misbehave(self, tup):
        pass


class Prints(Echo):
    def misbehave(self, tup):
        if tup.values.n == 1:
            os.write(1, b"a stray line\n")


class FailsOdd(Echo):
    def misbehave(self, tup):
        if tup.values.n % 2:
            self.fail(tup)


class Raises(Echo):
    def misbehave(self, tup):
        if tup.values.n == 5 and first_time("raised"):
            raise ValueError("five is too many")


class DiesOfFive(Echo):
    def misbehave(self, tup):
        if tup.values.n == 5:
            os._exit(3)


class KilledByFive(Echo):
    def misbehave(self, tup):
        if tup.values.n == 5:
            os.kill(os.getpid(), 9)


class FailsOnce(Echo):
    auto_ack = False

    def process(self, tup):
        if first_time("failed"):
            self.fail(tup)
        else:
            self.emit(list(tup.values))
            self.ack(tup)


class Floods(Bolt):
    def process(self, tup):
        for n in range(100_000):
            self.emit(["x" * 2000])
            note("flood", n=n)


class Hangs(Echo):
    def misbehave(self, tup):
        if tup.values.n == 5 and first_time("hung"):
            time.sleep(1000)


class Slow(Echo):
    def misbehave(self, tup):
        time.sleep(0.02)


class StartsSlowly(Echo):
    def initialize(self, conf, context):
        time.sleep(3)
        super().initialize(conf, context)


class Forks(Echo):
    def initialize(self, conf, context):
        super().initialize(conf, context)
        note("pids", pid=subprocess.Popen(["sh", "-c", "trap '' TERM HUP; exec sleep 1000"]).pid)


class Holds(Echo):
    """Settles nothing until it has been sent three ticks."""

    auto_ack = False

    def initialize(self, conf, context):
        super().initialize(conf, context)
        self.held, self.ticks = [], 0

    def process(self, tup):
        self.held.append(tup)

    def process_tick(self, tup):
        self.ticks += 1
        while self.ticks >= 3 and self.held:
            self.ack(self.held.pop())


class Values(Bolt):
    def process(self, tup):
        self.emit([[16501247490175997961, -(2**63), 1.0, 1e300, "é\n\nend\n😀", None, True, {"a": [{}]}]])


class Reports(Echo):
    def misbehave(self, tup):
        self.log(f"has seen {tup.values.n}", level="warning")
        self.report_metric("seen", 2)


class Surroundings(Bolt):
    def process(self, tup):
        self.emit([{"prefix": sys.prefix, "folder": os.getcwd(), "token": os.environ.get("TOKEN", "")[::-1]}])


class OwnTask(Bolt):
    def process(self, tup):
        self.emit([tup.values[0] == self.task_id])


class Sums:
    def group_key(self, tup):
        return tup.values.n % 2

    def process_batch(self, key, tups):
        self.emit([sum(tup.values.n for tup in tups)])


class Batches(Sums, BatchingBolt):
    ticks_between_batches = 1


class TicklessBatches(Sums, TicklessBatchingBolt):
    secs_between_batches = 0.1


globals()[sys.argv[1]]().run()
