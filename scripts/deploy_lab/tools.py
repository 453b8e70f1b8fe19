"""What the tests of deployments share."""

import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import checks
from checks import Failure, require

PATIENCE_SECONDS = 120
RECORDS = 1_000_000
RATE = 500


def step(what: str) -> None:
    print(f"==> {what}", file=sys.stderr, flush=True)


def attempt(*words: str, timeout: int = 300, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, capture_output=True, text=True, check=False, timeout=timeout, **options)


def output(done: subprocess.CompletedProcess[str]) -> str:
    require(done.returncode == 0, f"{' '.join(done.args)}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def run(*words: str, **options: Any) -> str:
    return output(attempt(*words, **options))


def wait_for(what: str, condition: Callable[[], object]) -> None:
    checks.wait_for(what, condition, every=0.3, patience=PATIENCE_SECONDS)


def check_word_count(text: str, jsonl: str) -> None:
    """`text` has only lowercase words. A count may be written several times as it grows."""
    counted = {word: int(count) for word, count in re.findall(r'"word":"(.*?)","count":(\d+)', jsonl)}
    require(counted == Counter(text.split()), f"the counts are wrong: {counted}")


def numbered_records() -> str:
    return "".join(f"{number}\n" for number in range(RECORDS))


def wait_for_every_record(read: Callable[[], str]) -> None:
    """Until all up to the highest that has arrived are there, and two seconds' more."""

    def arrived() -> set[int]:
        return {int(line) for line in read().splitlines(keepends=True) if line.endswith("\n")}

    due = set(range(max(arrived(), default=0) + 2 * RATE))
    try:
        wait_for("every record", lambda: due <= arrived())
    except Failure:
        raise Failure(f"records were lost, from {sorted(due - arrived())[:10]}") from None


def main(test: Callable[[Path], None]) -> None:
    """Runs a test on the first argument: a folder of executables or packages, or a bundle of commits."""
    # So that the containers are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        test(Path(sys.argv[1]))
    except (Failure, subprocess.TimeoutExpired) as failure:
        sys.exit(f"error: {failure}")
    print("1 passed, 0 failed")
