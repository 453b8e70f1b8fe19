"""Each fault does its damage, checks what must happen meanwhile, and lifts what it has to."""

import json
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from .cluster import LONGER_THAN_THE_TIMEOUT, Cluster, Daemon, Worker, require, wait_for
from .records import TASKS


class Trial:
    """One fault's cluster and chance, and what it measures."""

    def __init__(self, cluster: Cluster, rng: Random, outage_seconds: float) -> None:
        self.cluster, self.rng, self.outage_seconds = cluster, rng, outage_seconds
        self.workers = cluster.workers()
        self.victim, self.other = rng.sample(self.workers, 2)
        # For a fault that nothing can flow round: from its end until all that was sent has arrived.
        self.catch_up_seconds: float | None = None
        # How long no nimbus led, as a client saw it.
        self.leaderless_seconds: float | None = None
        # Those that must still be running afterwards.
        self.untouched = list(self.workers)
        self.poisoned: set[int] = set()

    def time_the_catching_up(self) -> None:
        records, began = self.cluster.records, time.monotonic()
        marks = [highest + TASKS for highest in records.highest]
        wait_for("every record to arrive", lambda: records.has_passed(marks))
        self.catch_up_seconds = time.monotonic() - began

    def spare_all_but(self, *victims: Worker) -> None:
        self.untouched = [worker for worker in self.workers if worker not in victims]

    def wait_until_gone(self, *victims: Worker) -> None:
        def has_moved() -> bool:
            hosts = {worker.supervisor for worker in self.cluster.workers()}
            return bool(hosts) and not any(victim.supervisor in hosts for victim in victims)

        self.spare_all_but(*victims)
        self.cluster.wait_for_flow()
        wait_for("executors to move", has_moved)

    def time_the_election(self) -> None:
        began = time.monotonic()
        self.cluster.run("activate", "chaos")
        self.leaderless_seconds = time.monotonic() - began

    def failed_trees(self) -> int:
        return int(self.cluster.read("describe", "chaos")["components"][0]["failed"])

    @contextmanager
    def misbehaving(self, how: str) -> Iterator[Path]:
        switch = self.cluster.folder / "faults" / how
        switch.touch()
        yield switch
        switch.unlink(missing_ok=True)


FAULTS: dict[str, Callable[[Trial], None]] = {}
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


def fault(function: Callable[[Trial], None]) -> Callable[[Trial], None]:
    FAULTS[function.__name__.replace("_", "-")] = function
    return function


@fault
def worker_killed(trial: Trial) -> None:
    trial.spare_all_but(trial.victim)
    os.kill(trial.victim.pid, signal.SIGKILL)


@fault
def worker_stopped(trial: Trial) -> None:
    trial.spare_all_but(trial.victim)
    os.kill(trial.victim.pid, signal.SIGSTOP)


@fault
def worker_hung(trial: Trial) -> None:
    trial.untouched = []
    with trial.misbehaving("hang") as switch:
        wait_for("a task to hang", lambda: not switch.exists())
    trial.cluster.wait_for_flow()


@fault
def worker_keeps_crashing(trial: Trial) -> None:
    with trial.misbehaving(f"crash-{trial.victim.supervisor.host.name}"):
        trial.wait_until_gone(trial.victim)
    require(
        "this host is cursed" in trial.cluster.run("describe", "chaos"),
        "describe gives no reason",
    )


@fault
def supervisor_killed(trial: Trial) -> None:
    trial.victim.supervisor.stop()
    time.sleep(2)
    trial.victim.supervisor.start()


@fault
def supervisor_gone(trial: Trial) -> None:
    """It stays away past its lease, while its worker runs on."""
    supervisor = trial.victim.supervisor
    supervisor.stop()
    trial.wait_until_gone(trial.victim)
    wait_for("the replaced worker to stop", lambda: not supervisor.host.pids())
    supervisor.start()


def lose_hosts(trial: Trial, *victims: Worker) -> None:
    for victim in victims:
        victim.supervisor.lose_host()
    trial.wait_until_gone(*victims)
    for victim in victims:
        victim.supervisor.start()


@fault
def host_lost(trial: Trial) -> None:
    lose_hosts(trial, trial.victim)


@fault
def two_hosts_lost(trial: Trial) -> None:
    """The third has two slots for three workers."""
    lose_hosts(trial, trial.victim, trial.other)


@fault
def host_cut_off(trial: Trial) -> None:
    with trial.victim.supervisor.host.filtering("iifname eth0 drop", "oifname eth0 drop"):
        trial.wait_until_gone(trial.victim)


@fault
def nimbus_killed(trial: Trial) -> None:
    leader = trial.cluster.leader()
    leader.stop()
    trial.time_the_election()
    leader.start()


@fault
def nimbus_paused(trial: Trial) -> None:
    leader = trial.cluster.leader()
    leader.process.send_signal(signal.SIGSTOP)
    trial.time_the_election()
    leader.process.send_signal(signal.SIGCONT)


@fault
def etcd_member_lost(trial: Trial) -> None:
    member = trial.rng.choice(trial.cluster.members)
    with member.host.filtering("iifname eth0 drop", "oifname eth0 drop"):
        member.stop()
        time.sleep(5)
        trial.cluster.run("activate", "chaos")
    member.start()


@fault
def etcd_restarted(trial: Trial) -> None:
    for member in trial.cluster.members:
        member.stop()
    time.sleep(trial.rng.uniform(1, 11))
    for member in trial.cluster.members:
        member.start()


@fault
def etcd_compacted(trial: Trial) -> None:
    status = json.loads(trial.cluster.etcdctl("endpoint", "status", "--write-out=json"))
    # It is an error to compact twice at one revision.
    with suppress(RuntimeError):
        trial.cluster.etcdctl(
            "compact",
            "--physical",
            str(max(it["Status"]["header"]["revision"] for it in status)),
        )
    trial.cluster.etcdctl("defrag")


@fault
def etcd_full(trial: Trial) -> None:
    cluster = trial.cluster
    while "NOSPACE" not in cluster.etcdctl("alarm", "list"):
        with suppress(RuntimeError):
            cluster.etcdctl("put", "filler", stdin="x" * 1_000_000)
    time.sleep(2)
    cluster.etcdctl("del", "filler")
    # A second round reclaims the pages that the first has only just freed.
    etcd_compacted(trial)
    etcd_compacted(trial)
    cluster.etcdctl("alarm", "disarm")


@fault
def link_cut(trial: Trial) -> None:
    there = trial.other.supervisor.host.address
    with trial.victim.supervisor.host.filtering(f"ip saddr {there} drop", f"ip daddr {there} drop"):
        time.sleep(10)
    trial.time_the_catching_up()


@fault
def link_one_way(trial: Trial) -> None:
    with trial.victim.supervisor.host.filtering(f"ip saddr {trial.other.supervisor.host.address} drop"):
        time.sleep(10)
    trial.time_the_catching_up()


@fault
def link_half_open(trial: Trial) -> None:
    """The other end's connection is reset, and this end hears nothing of it."""
    here, there = trial.victim.supervisor.host, trial.other.supervisor.host
    ports = ", ".join(here.ports_to(there))
    with here.filtering(
        f"ip saddr {there.address} tcp dport . tcp sport {{ {ports} }} reject with tcp reset"
    ):
        trial.cluster.wait_for_flow()


@fault
def link_delayed(trial: Trial) -> None:
    with trial.victim.supervisor.host.delayed(0.25):
        time.sleep(3)


@fault
def slow_bolt(trial: Trial) -> None:
    before = trial.failed_trees()
    with trial.misbehaving("slow"):
        time.sleep(LONGER_THAN_THE_TIMEOUT)
    trial.cluster.wait_for_flow()
    require(trial.failed_trees() == before, "a slow bolt caused replays")


@fault
def poison_tuple(trial: Trial) -> None:
    records = trial.cluster.records
    number = max(records.highest) + trial.cluster.rate // 2
    trial.poisoned = {number}
    with trial.misbehaving(f"poison-{number}"):
        wait_for("a dead letter", lambda: number in records.dead or records.arrived[number])
    require(number in records.dead, "a poison tuple was not a dead letter")


@fault
def database_down(trial: Trial) -> None:
    before = trial.failed_trees()
    with trial.misbehaving("down"):
        time.sleep(trial.outage_seconds)
    trial.time_the_catching_up()
    trial.cluster.wait_for_flow()
    require(trial.failed_trees() == before, "an outage caused replays")


@contextmanager
def filled(daemon: Daemon, cluster: Cluster) -> Iterator[list[str]]:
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


@fault
def nimbus_disk_full(trial: Trial) -> None:
    with filled(trial.cluster.leader(), trial.cluster) as submit:
        refusal = trial.cluster.attempt(*submit).stderr
    require("No space left" in refusal, f"a submit to a full disk said: {refusal}")


@fault
def supervisor_disk_full(trial: Trial) -> None:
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


@fault
def rebalance(trial: Trial) -> None:
    trial.untouched = []
    executors = trial.cluster.read("describe", "chaos")["components"][1]["executors"]
    trial.cluster.run(
        "rebalance",
        "chaos",
        "-e",
        f"work={trial.rng.choice([n for n in (3, 4, 6) if n != executors])}",
    )


@fault
def drain(trial: Trial) -> None:
    trial.spare_all_but(trial.victim)
    trial.cluster.run("drain", trial.victim.supervisor.host.address)
    trial.cluster.run("drain", trial.victim.supervisor.host.address, "--undo")
