"""Each fault does its damage, checks what must happen meanwhile, and lifts what it has to."""

import time
from collections.abc import Callable
from random import Random
from statistics import median
from typing import Generic, TypeVar

from checks import require, wait_for

from .cluster import Cluster, Worker

C = TypeVar("C", bound=Cluster)
C_co = TypeVar("C_co", bound=Cluster, covariant=True)


class Trial(Generic[C_co]):
    """One fault's cluster and chance, and what it measures."""

    def __init__(self, cluster: C_co, rng: Random) -> None:
        self.cluster, self.rng = cluster, rng
        self.workers = cluster.workers()
        require(len({it.supervisor for it in self.workers}) > 1, "the topology is not active on two hosts")
        self.victim = rng.choice(self.workers)
        self.other = rng.choice([it for it in self.workers if it.supervisor != self.victim.supervisor])
        # For a fault that nothing can flow round: from its end until all that was sent has arrived.
        self.catch_up_seconds: float | None = None
        # How long no nimbus led, as a client saw it.
        self.leaderless_seconds: float | None = None
        # Those that must still be running afterwards.
        self.untouched = list(self.workers)

    def time_the_catching_up(self) -> None:
        began = time.monotonic()
        self.cluster.wait_to_catch_up()
        self.catch_up_seconds = time.monotonic() - began

    def spare_all_but(self, *victims: Worker) -> None:
        self.untouched = [worker for worker in self.workers if worker not in victims]

    def spare_other_hosts(self, *victims: Worker) -> None:
        hosts = {victim.supervisor for victim in victims}
        self.untouched = [worker for worker in self.workers if worker.supervisor not in hosts]

    def wait_until_gone(self, *victims: Worker) -> None:
        def has_moved() -> bool:
            hosts = {worker.supervisor for worker in self.cluster.workers()}
            return bool(hosts) and not any(victim.supervisor in hosts for victim in victims)

        self.spare_other_hosts(*victims)
        self.cluster.wait_for_flow()
        wait_for("executors to move", has_moved)

    def time_the_election(self) -> None:
        began = time.monotonic()
        self.cluster.run("activate", self.cluster.name)
        self.leaderless_seconds = time.monotonic() - began

    def require_the_spared(self) -> None:
        spared = set(self.untouched) <= set(self.cluster.workers())
        require(spared, "a worker that the fault spared was restarted")


AnyTrial = Trial[Cluster]


class Faults(Generic[C]):
    def __init__(self, common: "Faults[Cluster] | None" = None) -> None:
        self.kinds: dict[str, Callable[[Trial[C]], None]] = dict(common.kinds) if common else {}

    def add(self, function: Callable[[Trial[C]], None]) -> Callable[[Trial[C]], None]:
        self.kinds[function.__name__.replace("_", "-")] = function
        return function


def shuffled_rounds(rng: Random, kinds: list[str], count: int | None) -> list[str]:
    """One round, unless there is a count."""
    count = len(kinds) if count is None else count
    return [kind for _ in range(0, count, len(kinds)) for kind in rng.sample(kinds, len(kinds))][:count]


def spread(values: list[float], digits: int) -> str:
    return f"{median(values):,.{digits}f} ({max(values):,.{digits}f})" if values else ""
