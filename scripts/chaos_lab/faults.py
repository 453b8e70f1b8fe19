"""The faults that suit any topology."""

import json
import os
import signal
import time
from contextlib import suppress

from checks import wait_for

from .cluster import Cluster, Worker
from .trial import AnyTrial, Faults

COMMON = Faults[Cluster]()


@COMMON.add
def worker_killed(trial: AnyTrial) -> None:
    trial.spare_all_but(trial.victim)
    os.kill(trial.victim.pid, signal.SIGKILL)


@COMMON.add
def worker_stopped(trial: AnyTrial) -> None:
    trial.spare_all_but(trial.victim)
    os.kill(trial.victim.pid, signal.SIGSTOP)


@COMMON.add
def supervisor_killed(trial: AnyTrial) -> None:
    trial.victim.supervisor.stop()
    time.sleep(2)
    trial.victim.supervisor.start()


@COMMON.add
def supervisor_gone(trial: AnyTrial) -> None:
    """It stays away past its lease, while its worker runs on."""
    supervisor = trial.victim.supervisor
    supervisor.stop()
    trial.wait_until_gone(trial.victim)
    wait_for("the replaced worker to stop", lambda: not supervisor.host.pids())
    supervisor.start()


def lose_hosts(trial: AnyTrial, *victims: Worker) -> None:
    for victim in victims:
        victim.supervisor.lose_host()
    trial.wait_until_gone(*victims)
    for victim in victims:
        victim.supervisor.start()


@COMMON.add
def host_lost(trial: AnyTrial) -> None:
    lose_hosts(trial, trial.victim)


@COMMON.add
def two_hosts_lost(trial: AnyTrial) -> None:
    """The third has only two slots."""
    lose_hosts(trial, trial.victim, trial.other)


@COMMON.add
def host_cut_off(trial: AnyTrial) -> None:
    with trial.victim.supervisor.host.filtering("iifname eth0 drop", "oifname eth0 drop"):
        trial.wait_until_gone(trial.victim)


@COMMON.add
def nimbus_killed(trial: AnyTrial) -> None:
    leader = trial.cluster.leader()
    leader.stop()
    trial.time_the_election()
    leader.start()


@COMMON.add
def nimbus_paused(trial: AnyTrial) -> None:
    leader = trial.cluster.leader()
    leader.process.send_signal(signal.SIGSTOP)
    trial.time_the_election()
    leader.process.send_signal(signal.SIGCONT)


@COMMON.add
def etcd_member_lost(trial: AnyTrial) -> None:
    member = trial.rng.choice(trial.cluster.members)
    with member.host.filtering("iifname eth0 drop", "oifname eth0 drop"):
        member.stop()
        time.sleep(5)
        trial.cluster.run("activate", trial.cluster.name)
    member.start()


@COMMON.add
def etcd_restarted(trial: AnyTrial) -> None:
    for member in trial.cluster.members:
        member.stop()
    time.sleep(trial.rng.uniform(1, 11))
    for member in trial.cluster.members:
        member.start()


@COMMON.add
def etcd_compacted(trial: AnyTrial) -> None:
    status = json.loads(trial.cluster.etcdctl("endpoint", "status", "--write-out=json"))
    # It is an error to compact twice at one revision.
    with suppress(RuntimeError):
        trial.cluster.etcdctl(
            "compact",
            "--physical",
            str(max(it["Status"]["header"]["revision"] for it in status)),
        )
    trial.cluster.etcdctl("defrag")


@COMMON.add
def etcd_full(trial: AnyTrial) -> None:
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


@COMMON.add
def link_cut(trial: AnyTrial) -> None:
    there = trial.other.supervisor.host.address
    with trial.victim.supervisor.host.filtering(f"ip saddr {there} drop", f"ip daddr {there} drop"):
        time.sleep(10)
    trial.time_the_catching_up()


@COMMON.add
def link_one_way(trial: AnyTrial) -> None:
    with trial.victim.supervisor.host.filtering(f"ip saddr {trial.other.supervisor.host.address} drop"):
        time.sleep(10)
    trial.time_the_catching_up()


@COMMON.add
def link_half_open(trial: AnyTrial) -> None:
    """The other end's connection is reset, and this end hears nothing of it."""
    here, there = trial.victim.supervisor.host, trial.other.supervisor.host
    ports = ", ".join(here.ports_to(there))
    with here.filtering(
        f"ip saddr {there.address} tcp dport . tcp sport {{ {ports} }} reject with tcp reset"
    ):
        trial.cluster.wait_for_flow()


@COMMON.add
def link_delayed(trial: AnyTrial) -> None:
    with trial.victim.supervisor.host.delayed(0.25):
        time.sleep(3)


@COMMON.add
def drain(trial: AnyTrial) -> None:
    trial.spare_other_hosts(trial.victim)
    trial.cluster.run("drain", trial.victim.supervisor.host.address)
    trial.cluster.run("drain", trial.victim.supervisor.host.address, "--undo")
