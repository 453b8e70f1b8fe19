"""Follows the topology's output, and accounts for every numbered record."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

# The spout's tasks take the records in turn, each at its own pace.
TASKS = 4
POLL_SECONDS = 0.01


def follow(path: Path) -> Iterator[list[bytes]]:
    """Yields the whole lines that have been added since the last time."""
    path.touch()
    partial = b""
    with path.open("rb") as file:
        while True:
            *lines, partial = (partial + file.read()).split(b"\n")
            yield lines


class Records:
    def __init__(self, folder: Path, count: int) -> None:
        with (folder / "input.txt").open("w") as file:
            file.writelines(f"{number}\n" for number in range(count))
        self.arrived = bytearray(count + TASKS)
        self.dead: set[int] = set()
        self.duplicates = 0
        # For each task: its first record that has not arrived, when that changed, and its last that has.
        self.frontier = list(range(TASKS))
        self.advanced = [time.monotonic()] * TASKS
        self.highest = [0] * TASKS
        self.longest_pause = 0.0
        self.lock = threading.Lock()
        self.sources: list[tuple[Iterator[list[bytes]], Callable[[bytes], int]]] = [
            (follow(folder / "output.txt"), int),
            (follow(folder / "dead.jsonl"), self.dead_letter),
        ]
        threading.Thread(target=self.keep_reading, daemon=True).start()

    def dead_letter(self, line: bytes) -> int:
        number = int(json.loads(line)["tuple"]["line"])
        self.dead.add(number)
        return number

    def keep_reading(self) -> None:
        while True:
            self.read()
            time.sleep(POLL_SECONDS)

    def read(self) -> None:
        with self.lock:
            for lines, parse in self.sources:
                for number in map(parse, next(lines)):
                    self.duplicates += self.arrived[number]
                    self.arrived[number] = 1
                    self.highest[number % TASKS] = max(self.highest[number % TASKS], number)
            now = time.monotonic()
            self.longest_pause = max(self.longest_pause, now - min(self.advanced))
            for task in range(TASKS):
                while self.arrived[self.frontier[task]]:
                    self.frontier[task] += TASKS
                    self.advanced[task] = now

    def begin_measuring(self) -> None:
        with self.lock:
            self.longest_pause, self.duplicates = 0.0, 0

    def has_passed(self, marks: list[int]) -> bool:
        return all(frontier > mark for frontier, mark in zip(self.frontier, marks, strict=True))

    def missing(self) -> list[int]:
        """Those that have not arrived, although a later one of the same task has."""
        self.read()
        spans = [range(self.frontier[task], self.highest[task], TASKS) for task in range(TASKS)]
        return sorted(number for span in spans for number in span if not self.arrived[number])
