"""Break a cluster at random under load, and account for every record."""

import argparse
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median

from .cluster import LONGER_THAN_THE_TIMEOUT, Cluster, Failure, require, wait_for
from .faults import FAULTS, MAY_REPEAT_RECORDS, Trial
from .records import Records

RATE = 2000
# Sizes the input, so that it does not run out.
MOST_SECONDS_A_FAULT = 20
MOST_WORKER_MIB = 64


@dataclass
class Result:
    pause: float
    leaderless: float | None
    duplicates: int


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument(
        "--seed",
        type=int,
        default=Random().randrange(10**6),
        help="picks faults and victims",
    )
    parser.add_argument(
        "--faults",
        type=int,
        default=len(FAULTS),
        help="how many (default: each kind once)",
    )
    parser.add_argument(
        "--only",
        action="append",
        choices=FAULTS,
        metavar="KIND",
        help=", ".join(FAULTS),
    )
    parser.add_argument(
        "--outage",
        type=float,
        default=LONGER_THAN_THE_TIMEOUT,
        metavar="SECS",
        help="how long the database is down",
    )
    parser.add_argument("--plant-loss", action="store_true", help="drop one record, to see the run fail")
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--dir", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def shuffled_rounds(rng: Random, kinds: list[str]) -> Iterator[str]:
    while True:
        yield from rng.sample(kinds, len(kinds))


def inflict(kind: str, trial: Trial) -> Result:
    cluster, records = trial.cluster, trial.cluster.records
    dead = set(records.dead)
    records.begin_measuring()
    FAULTS[kind](trial)
    cluster.wait_for_flow()
    cluster.wait_until_recovered()
    require(
        set(trial.untouched) <= set(cluster.workers()),
        "a worker that the fault spared was restarted",
    )
    require(records.dead - dead == trial.poisoned, "a good record became a dead letter")
    require(kind.startswith(MAY_REPEAT_RECORDS) or records.duplicates == 0, "records were repeated")
    require(largest_worker_mib(cluster) < MOST_WORKER_MIB, "a worker's memory grew")
    pause = records.longest_pause if trial.catch_up_seconds is None else trial.catch_up_seconds
    return Result(pause, trial.leaderless_seconds, records.duplicates)


def largest_worker_mib(cluster: Cluster) -> float:
    """The peak of any that is running."""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in cluster.worker_processes())
    return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


def report(results: dict[str, list[Result]]) -> None:
    def spread(values: list[float], digits: int) -> str:
        return f"{median(values):,.{digits}f} ({max(values):,.{digits}f})" if values else ""

    print("| Fault | Times | Pause, s | No leader, s | Duplicates |\n|---|---|---|---|---|")
    for kind, own in ((kind, results[kind]) for kind in FAULTS if kind in results):
        pause, duplicates = (
            spread([it.pause for it in own], 2),
            spread([it.duplicates for it in own], 0),
        )
        leaderless = spread([it.leaderless for it in own if it.leaderless is not None], 1)
        print(f"| {kind} | {len(own)} | {pause} | {leaderless} | {duplicates} |")


def run(args: argparse.Namespace, records: Records) -> None:
    rng, cluster = Random(args.seed), Cluster(args.built, args.dir, records, RATE)
    results: defaultdict[str, list[Result]] = defaultdict(list)
    try:
        for number, kind in enumerate(
            islice(shuffled_rounds(rng, args.only or list(FAULTS)), args.faults), 1
        ):
            print(f"{number:3} {kind:22}", end="", file=sys.stderr, flush=True)
            result = inflict(kind, Trial(cluster, rng, args.outage))
            results[kind].append(result)
            figures = f"pause {result.pause:5.2f} s, {result.duplicates:5} duplicates"
            print(
                f"{figures}, largest worker {largest_worker_mib(cluster):.0f} MiB",
                file=sys.stderr,
            )
            cluster.tidy()
        if args.plant_loss:
            (args.dir / "faults/lose").touch()
            highest = max(records.highest)
            wait_for("more records", lambda: max(records.highest) > highest + RATE)
        cluster.run("kill", "chaos")
    finally:
        # The hosts' disks end with this process.
        for daemon in cluster.supervisors:
            shutil.copytree(daemon.disk / "workers", args.dir / f"{daemon.host.name}-workers")
    require(not records.missing(), "records were lost")
    require(all(len(it.host.pids()) == 1 for it in cluster.supervisors), "a process outlived the topology")
    report(results)
    print(f"\n{args.faults} faults, seed {args.seed}: all {sum(records.arrived):,} records arrived.")


def main() -> int:
    args = arguments()
    shutil.rmtree(args.dir, ignore_errors=True)
    args.dir.mkdir(parents=True)
    print(f"seed {args.seed}; logs are in {args.dir}", file=sys.stderr)
    seconds = max(args.faults, 0) * (MOST_SECONDS_A_FAULT + args.outage) + 60
    records = Records(args.dir, int(seconds * RATE))
    try:
        run(args, records)
    except (Failure, RuntimeError) as failure:
        missing = records.missing()
        print(
            f"\nerror: {failure}; {len(missing)} missing: {missing[:10]}; seed {args.seed}",
            file=sys.stderr,
        )
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
