"""A run that counts words, whose totals have to be exact and whose lines have to come once each."""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from .checkpoint_faults import CHECKPOINTED
from .commits import Landing
from .trial import Trial, shuffled_rounds, spread
from .word_count import LINES_A_SECOND, WordCount
from .words import audit, write_text

# Sizes the input, so that it does not run out.
MOST_SECONDS_A_FAULT = 15
# How often the quick faults come in a round. The others come once.
WEIGHTS = {
    "commit-coordinator-killed": 6,
    "commit-sink-killed": 6,
    "commit-coordinator-paused": 2,
    "commit-sink-paused": 2,
    "commit-supervisor-killed": 2,
    "worker-killed": 3,
    "rescale": 3,
    "replace": 2,
    "kill-and-resume": 2,
}


@dataclass
class Result:
    pause: float
    landings: list[Landing]


def inflict(kind: str, trial: Trial[WordCount]) -> Result:
    cluster = trial.cluster
    cluster.landings = []
    cluster.reader.begin_measuring()
    CHECKPOINTED.kinds[kind](trial)
    cluster.wait_for_flow()
    cluster.wait_until_recovered()
    trial.require_the_spared()
    return Result(trial.catch_up_seconds or cluster.reader.longest_pause, cluster.landings)


def report(results: dict[str, list[Result]]) -> None:
    print(f"| Fault | Times | Pause, s | {' | '.join(it.value for it in Landing)} |\n|{'---|' * 6}")
    for kind, own in ((kind, results[kind]) for kind in CHECKPOINTED.kinds if kind in results):
        landings = [landing for result in own for landing in result.landings]
        counts = " | ".join(str(landings.count(it)) if landings else "" for it in Landing)
        print(f"| {kind} | {len(own)} | {spread([it.pause for it in own], 2)} | {counts} |")


def planted(output: bytes, args: argparse.Namespace) -> bytes:
    lines = output.splitlines(keepends=True)
    if args.plant_repeat:
        lines.insert(len(lines) // 2, lines[len(lines) // 2])
    if args.plant_loss:
        # No later line gives this one away, so only the totals can.
        lines.pop()
    return b"".join(lines)


def run(args: argparse.Namespace) -> None:
    rng, text = Random(args.seed), args.dir / "input.txt"
    weighted = [kind for kind in CHECKPOINTED.kinds for _ in range(WEIGHTS.get(kind, 1))]
    kinds = shuffled_rounds(rng, args.only or weighted, args.faults)
    faults = len(kinds)
    kinds.insert(faults // 2, "rescale")
    expected = write_text(text, (len(kinds) * MOST_SECONDS_A_FAULT + 60) * LINES_A_SECOND, rng)
    cluster = WordCount(args.built, args.dir, text)
    results: defaultdict[str, list[Result]] = defaultdict(list)
    try:
        cluster.submit()
        cluster.wait_until_recovered()
        for number, kind in enumerate(kinds, 1):
            print(f"{number:3} {kind:28}", end="", file=sys.stderr, flush=True)
            result = inflict(kind, Trial(cluster, rng))
            results[kind].append(result)
            landed = "".join(f", {landing.value.lower()}" for landing in result.landings)
            print(f"pause {result.pause:5.2f} s, {cluster.reader.lines():7} lines{landed}", file=sys.stderr)
            cluster.tidy()
        during_faults = cluster.reader.lines()
        cluster.read_to_the_end()
        cluster.run("kill", cluster.name)
    finally:
        cluster.keep_worker_logs()
    lines = cluster.reader.lines()
    audit(planted(cluster.output.read_bytes(), args), expected, cluster.reader.tally)
    cluster.require_no_stray_process()
    report(results)
    print(
        f"\n{faults} faults and a rescale, seed {args.seed}: the totals of {len(expected):,} words are exact, "
        f"and each of {lines:,} lines came once, {during_faults:,} of them during the faults."
    )
