"""The cluster with the `chaos` example, which relays numbered records and misbehaves on request."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import wait_for

from .cluster import TIMEOUT_SECONDS, WORKERS, Cluster
from .records import TASKS, Records

RATE = 2000
# What `describe` says may lack the failures of that long.
OLDEST_COUNTS_SECONDS = 2


class Relay(Cluster):
    def __init__(
        self, built: Path, folder: Path, records: Records, outage_seconds: float, etcd_history: str = "0"
    ) -> None:
        super().__init__(built, folder, "chaos", etcd_history)
        self.topology, self.records, self.outage_seconds = built / "examples/chaos", records, outage_seconds
        self.poisoned: set[int] = set()
        (folder / "faults").mkdir()

    def submit(self) -> None:
        settings = [f"--workers={WORKERS}", f"--set=rate={RATE}", f"--set=timeout={TIMEOUT_SECONDS}"]
        self.run("submit", str(self.topology), *settings)

    def wait_for_more(self, records: int) -> None:
        marks = [highest + records for highest in self.records.highest]
        wait_for("every record to arrive", lambda: self.records.has_passed(marks))

    def wait_for_flow(self) -> None:
        self.wait_for_more(RATE // 2)

    def wait_to_catch_up(self) -> None:
        self.wait_for_more(TASKS)

    def failed_trees(self) -> int:
        time.sleep(OLDEST_COUNTS_SECONDS)
        return int(self.describe()["components"][0]["failed"])

    @contextmanager
    def misbehaving(self, how: str) -> Iterator[Path]:
        switch = self.folder / "faults" / how
        switch.touch()
        yield switch
        switch.unlink(missing_ok=True)
