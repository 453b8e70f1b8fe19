"""A run that relays numbered records, none of which may be lost."""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from checks import Failure, require, wait_for

from .records import Records
from .relay import RATE, Relay
from .relay_faults import MAY_REPEAT_RECORDS, RELAY
from .trial import Trial, shuffled_rounds, spread

# Sizes the input, so that it does not run out.
MOST_SECONDS_A_FAULT = 20
MOST_WORKER_MIB = 64


@dataclass
class Result:
    pause: float
    leaderless: float | None
    duplicates: int


def inflict(kind: str, trial: Trial[Relay]) -> Result:
    cluster, records = trial.cluster, trial.cluster.records
    records.begin_measuring()
    RELAY.kinds[kind](trial)
    cluster.wait_for_flow()
    cluster.wait_until_recovered()
    trial.require_the_spared()
    require(records.dead == cluster.poisoned, "a good record became a dead letter")
    require(kind.startswith(MAY_REPEAT_RECORDS) or records.duplicates == 0, "records were repeated")
    require(cluster.largest_worker_mib() < MOST_WORKER_MIB, "a worker's memory grew")
    pause = records.longest_pause if trial.catch_up_seconds is None else trial.catch_up_seconds
    return Result(pause, trial.leaderless_seconds, records.duplicates)


def report(results: dict[str, list[Result]]) -> None:
    print("| Fault | Times | Pause, s | No leader, s | Duplicates |\n|---|---|---|---|---|")
    for kind, own in ((kind, results[kind]) for kind in RELAY.kinds if kind in results):
        pause, duplicates = spread([it.pause for it in own], 2), spread([it.duplicates for it in own], 0)
        leaderless = spread([it.leaderless for it in own if it.leaderless is not None], 1)
        print(f"| {kind} | {len(own)} | {pause} | {leaderless} | {duplicates} |")


def run(args: argparse.Namespace) -> None:
    rng = Random(args.seed)
    kinds = shuffled_rounds(rng, args.only or list(RELAY.kinds), args.faults)
    records = Records(args.dir, int((len(kinds) * (MOST_SECONDS_A_FAULT + args.outage) + 60) * RATE))
    cluster = Relay(args.built, args.dir, records, args.outage)
    results: defaultdict[str, list[Result]] = defaultdict(list)
    try:
        cluster.submit()
        cluster.wait_until_recovered()
        for number, kind in enumerate(kinds, 1):
            print(f"{number:3} {kind:22}", end="", file=sys.stderr, flush=True)
            result = inflict(kind, Trial(cluster, rng))
            results[kind].append(result)
            figures = f"pause {result.pause:5.2f} s, {result.duplicates:5} duplicates"
            print(f"{figures}, largest worker {cluster.largest_worker_mib():.0f} MiB", file=sys.stderr)
            cluster.tidy()
        if args.plant_loss:
            (args.dir / "faults/lose").touch()
            highest = max(records.highest)
            wait_for("more records", lambda: max(records.highest) > highest + RATE)
        cluster.run("kill", cluster.name)
        require(not records.missing(), "records were lost")
        cluster.require_no_stray_process()
    except (Failure, RuntimeError) as failure:
        missing = records.missing()
        raise Failure(f"{failure}; {len(missing)} missing: {missing[:10]}") from failure
    finally:
        cluster.keep_worker_logs()
    report(results)
    print(f"\n{len(kinds)} faults, seed {args.seed}: all {sum(records.arrived):,} records arrived.")
