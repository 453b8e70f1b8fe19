"""The faults that need the relay topology."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

from checks import require, wait_for

from .cluster import LONGER_THAN_THE_TIMEOUT, Daemon
from .faults import COMMON
from .relay import RATE, Relay
from .trial import Faults, Trial

RELAY = Faults[Relay](COMMON)
# The others break no link and end no process that has tuples in it.
MAY_REPEAT_RECORDS = (
    "worker-",
    "supervisor-gone",
    "host-",
    "two-hosts-",
    "link-cut",
    "link-one",
    "link-half",
)


@RELAY.add
def worker_hung(trial: Trial[Relay]) -> None:
    trial.untouched = []
    with trial.cluster.misbehaving("hang") as switch:
        wait_for("a task to hang", lambda: not switch.exists())
    trial.cluster.wait_for_flow()


@RELAY.add
def worker_keeps_crashing(trial: Trial[Relay]) -> None:
    with trial.cluster.misbehaving(f"crash-{trial.victim.supervisor.host.name}"):
        trial.wait_until_gone(trial.victim)
    require(
        "this host is cursed" in trial.cluster.run("describe", "chaos"),
        "describe gives no reason",
    )


@RELAY.add
def slow_bolt(trial: Trial[Relay]) -> None:
    before = trial.cluster.failed_trees()
    with trial.cluster.misbehaving("slow"):
        time.sleep(LONGER_THAN_THE_TIMEOUT)
    trial.cluster.wait_for_flow()
    require(trial.cluster.failed_trees() == before, "a slow bolt caused replays")


@RELAY.add
def poison_tuple(trial: Trial[Relay]) -> None:
    records = trial.cluster.records
    number = max(records.highest) + RATE // 2
    trial.cluster.poisoned.add(number)
    with trial.cluster.misbehaving(f"poison-{number}"):
        wait_for("a dead letter", lambda: number in records.dead or records.arrived[number])
    require(number in records.dead, "a poison tuple was not a dead letter")


@RELAY.add
def database_down(trial: Trial[Relay]) -> None:
    before = trial.cluster.failed_trees()
    with trial.cluster.misbehaving("down"):
        time.sleep(trial.cluster.outage_seconds)
    trial.time_the_catching_up()
    trial.cluster.wait_for_flow()
    require(trial.cluster.failed_trees() == before, "an outage caused replays")


@contextmanager
def filled(daemon: Daemon, cluster: Relay) -> Iterator[list[str]]:
    """Gives the words that submit a topology whose executable no disk has yet."""
    filler, other = daemon.disk / "filler", cluster.folder / "other"
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(daemon.disk).free - 1_000_000)
    other.write_bytes(cluster.topology.read_bytes() + str(time.time()).encode())
    other.chmod(0o755)
    yield ["submit", str(other), "--name=other", "--inactive", "--workers=3"]
    filler.unlink()
    # A supervisor's next attempt may be under way.
    wait_for("a partial upload to go", lambda: not list(daemon.disk.glob("*/partial-*")))


@RELAY.add
def nimbus_disk_full(trial: Trial[Relay]) -> None:
    with filled(trial.cluster.leader(), trial.cluster) as submit:
        refusal = trial.cluster.attempt(*submit).stderr
    require("No space left" in refusal, f"a submit to a full disk said: {refusal}")


@RELAY.add
def supervisor_disk_full(trial: Trial[Relay]) -> None:
    cluster, supervisor = trial.cluster, trial.victim.supervisor
    with filled(supervisor, cluster) as submit:
        cluster.run(*submit)
        wait_for("a clear error", lambda: "No space left" in cluster.run("describe", "other"))
        require(len(supervisor.workers()) == 1, "a half-written upload was run")
    wait_for(
        "the topology to start",
        lambda: cluster.read("describe", "other")["status"] == "inactive",
    )
    cluster.run("kill", "other")


@RELAY.add
def rebalance(trial: Trial[Relay]) -> None:
    trial.untouched = []
    executors = trial.cluster.read("describe", "chaos")["components"][1]["executors"]
    trial.cluster.run(
        "rebalance",
        "chaos",
        "-e",
        f"work={trial.rng.choice([n for n in (3, 4, 6) if n != executors])}",
    )
