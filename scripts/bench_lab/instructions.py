"""Count the instructions of the per-tuple path under callgrind, and compare them with the recorded counts."""

import argparse
import json
import platform
import sys
from collections.abc import Callable
from pathlib import Path

from checks import Failure, require

from .cases import HERE, Lab, yaml_word_count, yaml_yahoo
from .processes import run
from .report import table

RECORDED = HERE / "instructions.json"
MOST_GROWTH = 1.05
# Of two runs, whose difference leaves out starting and stopping.
SCALES = (0.004, 0.024)


def rust_word_count(lab: Lab, guarantee: str) -> int:
    words = len(lab.corpus.read_text().split()) * lab.passes
    settings = {"topology": "word-count", "corpus": lab.corpus, "passes": lab.passes, "sample_every": words}
    flags = [f"--guarantee={guarantee}", *(f"--set={key}={value}" for key, value in settings.items())]
    sinks = run([*lab.under, lab.bench, "run", *flags]).stdout.splitlines()
    require(sum(json.loads(sink)["words"] for sink in sinks) == words, "words were lost or repeated")
    return words


# Each returns how many records it has run.
CASES: dict[str, Callable[[Lab], float]] = {
    "word-count": lambda lab: rust_word_count(lab, "at-least-once"),
    "word-count-no-acks": lambda lab: rust_word_count(lab, "at-most-once"),
    "word-count-yaml": lambda lab: yaml_word_count(lab)["records"],
    "yahoo": lambda lab: yaml_yahoo(lab)["records"],
}


def count(name: str, built: Path, folder: Path) -> float:
    profile = folder / f"callgrind.{name}"
    # Valgrind runs one thread at a time, and by default lets a busy one starve the rest.
    under = ("valgrind", "--quiet", "--tool=callgrind", "--fair-sched=yes", f"--callgrind-out-file={profile}")

    def totals(scale: float) -> tuple[float, int]:
        records = CASES[name](Lab(built, folder, scale, under))
        return records, int(profile.read_text().rsplit("totals:", 1)[1].split()[0])

    (few, short), (many, long) = map(totals, SCALES)
    return round((long - short) / (many - few), 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench-instructions", description=__doc__)
    parser.add_argument("--record", action="store_true", help="make these counts the recorded ones")
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--dir", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    try:
        counts = {name: count(name, args.built, args.dir) for name in CASES}
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    compiler = f"Rust {run(['rustc', '--version']).stdout.split()[1]} on {platform.machine()}"
    if args.record:
        RECORDED.write_text(json.dumps({"compiler": compiler, "counts": counts}, indent=2) + "\n")
    recorded = json.loads(RECORDED.read_text())
    before = recorded["counts"]
    rows = (
        [name, f"{now:.0f}", f"{before[name]:.0f}", f"{now / before[name] - 1:+.1%}"]
        for name, now in counts.items()
    )
    print(table(["Case", "Instructions a record", "Recorded", "Change"], rows))
    if recorded["compiler"] != compiler:
        print(
            f"note: they were recorded with {recorded['compiler']}; --record at the commit to compare with",
            file=sys.stderr,
        )
    grown = [name for name, now in counts.items() if now > before[name] * MOST_GROWTH]
    for name in grown:
        print(
            f"error: {name} has grown; see `callgrind_annotate {args.dir}/callgrind.{name}`", file=sys.stderr
        )
    return int(bool(grown))


if __name__ == "__main__":
    sys.exit(main())
