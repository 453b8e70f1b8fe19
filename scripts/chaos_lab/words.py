"""Writes a text, and checks word count's output against it."""

import re
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, product
from pathlib import Path
from random import Random

from checks import Failure, require

from .records import POLL_SECONDS, follow

WORDS_A_LINE = 5
VOCABULARY = ["".join(letters).encode() for letters in product("abcdefghi", repeat=4)]
LINE = re.compile(rb'\{"word":"([a-z]+)","count":([1-9][0-9]*)\}')


def write_text(path: Path, lines: int, rng: Random) -> Counter[bytes]:
    """Some words come in every checkpoint and most in few, so snapshots are partial. Returns the totals."""
    weights = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))
    words = rng.choices(VOCABULARY, cum_weights=weights, k=lines * WORDS_A_LINE)
    with path.open("wb") as file:
        file.writelines(
            b" ".join(words[at : at + WORDS_A_LINE]) + b"\n" for at in range(0, len(words), WORDS_A_LINE)
        )
    return Counter(words)


class Tally:
    """Each word's lines have to count up from 1."""

    def __init__(self) -> None:
        self.counts: Counter[bytes] = Counter()
        self.lines, self.checksum = 0, 0

    def add(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            self.lines, self.checksum = self.lines + 1, zlib.crc32(line, self.checksum)
            if not (match := LINE.fullmatch(line)):
                raise Failure(f"output line {self.lines} is torn: {line[:80]!r}")
            word, count = match[1], int(match[2])
            if count != (due := self.counts[word] + 1):
                what = "is repeated" if count < due else "follows a missing line"
                raise Failure(f"output line {self.lines} {what}: {line.decode()} where {due} was due")
            self.counts[word] = count


class Reader:
    """Follows the output as a consumer would, so it also sees what is published and then taken back."""

    def __init__(self, path: Path) -> None:
        self.tally, self.failure = Tally(), ""
        self.advanced, self.longest_pause = time.monotonic(), 0.0
        self.lock, self.source = threading.Lock(), follow(path)
        threading.Thread(target=self.keep_reading, daemon=True).start()

    def keep_reading(self) -> None:
        while not self.failure:
            self.read()
            time.sleep(POLL_SECONDS)

    def read(self) -> None:
        with self.lock:
            lines, now = next(self.source), time.monotonic()
            self.longest_pause = max(self.longest_pause, now - self.advanced)
            if lines:
                self.advanced = now
            try:
                self.tally.add(lines)
            except Failure as failure:
                self.failure = self.failure or str(failure)

    def lines(self) -> int:
        """How many there are by now. It fails if one was wrong."""
        self.read()
        require(not self.failure, self.failure)
        return self.tally.lines

    def begin_measuring(self) -> None:
        with self.lock:
            self.longest_pause = 0.0


def audit(output: bytes, expected: Counter[bytes], followed: Tally) -> None:
    *lines, rest = output.split(b"\n")
    require(not rest, f"the last output line is torn: {rest[:80]!r}")
    tally = Tally()
    tally.add(lines)
    wrong = sorted(word for word in expected | tally.counts if expected[word] != tally.counts[word])
    examples = ", ".join(f"{it.decode()} {tally.counts[it]} for {expected[it]}" for it in wrong[:5])
    require(not wrong, f"totals are wrong for {len(wrong)} of the words: {examples}")
    require(tally.checksum == followed.checksum, "the output changed after it had been read")
