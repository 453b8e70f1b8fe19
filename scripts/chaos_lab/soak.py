"""A long run of faults, in which memory, descriptors and etcd's size have to stay flat."""

import argparse
import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median

from checks import require

from .at_least_once import inflict
from .cluster import Daemon, Worker
from .records import Records
from .relay import RATE, Relay
from .trial import Trial

# A restart would hide a leak, so these spare both nimbuses, and one supervisor with its worker.
KINDS = [
    *["worker-killed", "worker-stopped", "supervisor-killed", "host-lost", "etcd-member-lost"],
    *[
        "link-cut",
        "link-one-way",
        "link-half-open",
        "link-delayed",
        "slow-bolt",
        "poison-tuple",
        "database-down",
    ],
]
# The hour of a real cluster would not pass in a run.
ETCD_HISTORY = "2m"
# The last third may be this much above the middle one, by the median, plus a gauge's slack.
MOST_GROWTH = 1.02


@dataclass(frozen=True)
class Gauge:
    name: str
    slack: float


def read_gauges(cluster: Relay, leader: Daemon, spared: Worker) -> dict[Gauge, float]:
    standby = next(daemon for daemon in cluster.nimbuses if daemon is not leader)
    daemons = {"Nimbus, first to lead": leader, "The other nimbus": standby, "Supervisor": spared.supervisor}
    gauges: dict[Gauge, float] = {}
    for name, pid in {**{name: it.process.pid for name, it in daemons.items()}, "Worker": spared.pid}.items():
        require(Path(f"/proc/{pid}/fd").exists(), f"a process that the faults spare has ended: {name}")
        status = Path(f"/proc/{pid}/status").read_text()
        # The executable's own pages come and go with the page cache.
        gauges[Gauge(f"{name}, MiB", 0.5)] = int(status.split("RssAnon:")[1].split()[0]) / 1024
        gauges[Gauge(f"{name}, descriptors", 1)] = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    members = json.loads(cluster.etcdctl("endpoint", "status", "--write-out=json"))
    gauges[Gauge("etcd's database, KiB", 16)] = max(it["Status"]["dbSize"] for it in members) / 1024
    return gauges


def judge(readings: list[dict[Gauge, float]]) -> None:
    require(len(readings) >= 3, "the run was too short to compare its thirds")
    thirds = [readings[len(readings) * nth // 3 : len(readings) * (nth + 1) // 3] for nth in range(3)]
    print("| Median | First third | Second | Last |\n|---|---|---|---|")
    grown = []
    for gauge in readings[0]:
        first, second, last = (median(reading[gauge] for reading in third) for third in thirds)
        print(f"| {gauge.name} | {first:.4g} | {second:.4g} | {last:.4g} |")
        grown += [gauge.name] * (last > second * MOST_GROWTH + gauge.slack)
    require(not grown, f"these have grown: {'; '.join(grown)}")


def run(args: argparse.Namespace) -> None:
    rng, records = Random(args.seed), Records(args.dir, int((args.soak + 5) * 60 * RATE))
    cluster = Relay(args.built, args.dir, records, args.outage, ETCD_HISTORY)
    readings: list[dict[Gauge, float]] = []
    try:
        cluster.submit()
        cluster.wait_until_recovered()
        leader, spared = cluster.leader(), cluster.workers()[0]
        end, kinds = time.monotonic() + args.soak * 60, list[str]()
        while time.monotonic() < end:
            kinds = kinds or rng.sample(KINDS, len(KINDS))
            trial = Trial(cluster, rng)
            trial.victim = rng.choice([it for it in trial.workers if it.supervisor != spared.supervisor])
            trial.other = spared
            print(f"{len(readings) + 1:3} {kinds[-1]}", file=sys.stderr)
            inflict(kinds.pop(), trial)
            cluster.tidy()
            readings.append(read_gauges(cluster, leader, spared))
        cluster.run("kill", cluster.name)
        require(not records.missing(), "records were lost")
    finally:
        cluster.keep_worker_logs()
    judge(readings)
    print(
        f"\n{len(readings)} faults in {args.soak:g} minutes, seed {args.seed}: all {sum(records.arrived):,} records arrived."
    )
