"""The cluster with `examples/word-count.yaml` under exactly-once."""

import time
from contextlib import suppress
from pathlib import Path

from checks import wait_for

from .cluster import Cluster, Worker
from .commits import MANIFEST, MARKER, Landing
from .words import Reader

YAML = Path(__file__).resolve().parents[2] / "examples/word-count.yaml"
LINES_A_SECOND = 200


class WordCount(Cluster):
    def __init__(self, built: Path, folder: Path, text: Path) -> None:
        super().__init__(built, folder, "word-count")
        self.text, self.output, self.store = text, folder / "output.jsonl", folder / "checkpoints"
        self.reader = Reader(self.output)
        # Of the faults that were aimed at a commit.
        self.landings: list[Landing] = []

    def submit(self, *flags: str, rate: int = LINES_A_SECOND) -> None:
        settings = [f"--set=input={self.text}", f"--set=output={self.output}", f"--set=rate={rate}"]
        exactly_once = ["--guarantee=exactly-once", f"--checkpoints={self.store}"]
        self.run("submit", str(YAML), f"--workers={self.wanted_workers}", *exactly_once, *settings, *flags)

    def has_committed_since(self, moment: float) -> bool:
        """Judged by the files, since nimbus may be down."""
        with suppress(FileNotFoundError):
            markers = self.store.rglob(f"*{MARKER}")
            return any(marker.with_suffix(MANIFEST).stat().st_mtime > moment for marker in markers)
        return False

    def wait_for_flow(self) -> None:
        began, lines = time.time(), self.reader.lines()
        wait_for("new output", lambda: self.reader.lines() > lines and self.has_committed_since(began))

    def wait_to_catch_up(self) -> None:
        self.wait_for_flow()

    def own_folder(self) -> Path:
        """The submission's: the one with the newest commit."""
        folders = {marker.parent for marker in self.store.rglob(f"*{MARKER}")}
        return max(folders, key=lambda folder: folder.stat().st_mtime)

    def tasks_of(self, name: str) -> int:
        return int(next(it["tasks"] for it in self.describe()["components"] if it["name"] == name))

    def sink(self, workers: list[Worker]) -> Worker:
        topology, task = self.describe(), 0
        for component in topology["components"]:
            task += component["tasks"]
            if component["name"] == "out":
                break
        index = next(it["index"] for it in topology["workers"] if [task, task] in it["executors"])
        return next(worker for worker in workers if worker.index == index)

    def read_to_the_end(self) -> None:
        self.submit("--replace", rate=0)
        while self.describe()["status"] != "finished":
            self.wait_for_progress(self.reader.lines())

    def wait_for_progress(self, lines: int) -> None:
        wait_for(
            "the input to end", lambda: self.reader.lines() > lines or self.describe()["status"] == "finished"
        )
