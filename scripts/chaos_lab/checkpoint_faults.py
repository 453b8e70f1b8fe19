"""The faults that need checkpoints."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from checks import require, wait_for

from .cluster import Worker
from .commits import MANIFEST, MARKER, strike_at
from .faults import COMMON
from .network import sh
from .trial import Faults, Trial
from .word_count import WordCount

CHECKPOINTED = Faults[WordCount](COMMON)
CountTrial = Trial[WordCount]


@CHECKPOINTED.add
def rescale(trial: CountTrial) -> None:
    """To more tasks than the two it was submitted with, and to another number of workers."""
    cluster, trial.untouched = trial.cluster, []
    before = cluster.tasks_of("counts")
    tasks = trial.rng.choice([n for n in (3, 4, 5, 7) if n != before])
    cluster.wanted_workers = trial.rng.choice([n for n in (2, 3, 4) if n != cluster.wanted_workers])
    cluster.run("rebalance", cluster.name, f"--workers={cluster.wanted_workers}", "-e", f"counts={tasks}")
    require(cluster.tasks_of("counts") == tasks, f"`counts` does not have {tasks} tasks")


@CHECKPOINTED.add
def savepoint(trial: CountTrial) -> None:
    location = trial.cluster.read("savepoint", trial.cluster.name)["location"]
    require((Path(location) / "savepoint.manifest").exists(), f"{location} has no savepoint")


@CHECKPOINTED.add
def replace(trial: CountTrial) -> None:
    trial.untouched = []
    trial.cluster.submit("--replace")


@CHECKPOINTED.add
def kill_and_resume(trial: CountTrial) -> None:
    trial.untouched = []
    trial.cluster.run("kill", trial.cluster.name, *trial.rng.choice([[], ["--wait=0"]]))
    trial.cluster.submit("--resume")


@contextmanager
def store_hidden(cluster: WordCount) -> Iterator[None]:
    """As if its disk were unmounted: the folder is empty, and nothing can be made in it."""

    def says_so() -> bool:
        topology = cluster.describe()
        messages = [worker["fault"]["message"] for worker in topology["workers"] if worker["fault"]]
        return topology["status"] == "failing" and any("checkpoints are failing" in it for it in messages)

    sh("mount", "-t", "tmpfs", "-o", "ro", "tmpfs", str(cluster.store))
    wait_for("`describe` to say that checkpoints are failing", says_so)
    lines = cluster.reader.lines()
    yield
    require(cluster.reader.lines() == lines, "output was published with no store to commit it to")
    sh("umount", "--lazy", str(cluster.store))


@CHECKPOINTED.add
def store_down(trial: CountTrial) -> None:
    with store_hidden(trial.cluster):
        time.sleep(2)
    trial.time_the_catching_up()


@CHECKPOINTED.add
def store_down_worker_killed(trial: CountTrial) -> None:
    """It must not take the empty folder for a fresh start."""
    trial.spare_all_but(trial.victim)
    with store_hidden(trial.cluster):
        os.kill(trial.victim.pid, signal.SIGKILL)
        time.sleep(2)
    trial.time_the_catching_up()


def signal_in_a_commit(trial: CountTrial, pids: list[int], how: signal.Signals, *moments: str) -> None:
    def strike() -> None:
        for pid in pids:
            os.kill(pid, how)

    cluster = trial.cluster
    cluster.landings.append(
        strike_at(trial.rng.choice(moments), cluster.own_folder(), cluster.output, strike)
    )


def coordinator(trial: CountTrial) -> Worker:
    return next(worker for worker in trial.workers if worker.index == 0)


def sink(trial: CountTrial) -> Worker:
    return trial.cluster.sink(trial.workers)


def killed(trial: CountTrial, worker: Worker) -> None:
    trial.spare_all_but(worker)
    signal_in_a_commit(trial, [worker.pid], signal.SIGKILL, MANIFEST, MARKER)


def paused(trial: CountTrial, worker: Worker) -> None:
    """Another worker dies meanwhile, so it wakes to finish a commit in an attempt that is over."""
    other = trial.rng.choice([it for it in trial.workers if it != worker])
    trial.spare_all_but(other)
    signal_in_a_commit(trial, [worker.pid], signal.SIGSTOP, MANIFEST, MARKER)
    os.kill(other.pid, signal.SIGKILL)
    time.sleep(trial.rng.uniform(0.1, 1.5))
    os.kill(worker.pid, signal.SIGCONT)


def outlived(trial: CountTrial, worker: Worker) -> None:
    """Its whole host is frozen until its successor has published, and then goes on with the commit."""
    pids = [worker.pid, *(pid for pid in worker.supervisor.host.pids() if pid != worker.pid)]
    signal_in_a_commit(trial, pids, signal.SIGSTOP, MANIFEST, MARKER)
    trial.wait_until_gone(worker)
    trial.cluster.wait_for_flow()
    for pid in pids:
        os.kill(pid, signal.SIGCONT)


def add_aimed(harm: Callable[[CountTrial, Worker], None], role: Callable[[CountTrial], Worker]) -> None:
    CHECKPOINTED.kinds[f"commit-{role.__name__}-{harm.__name__}"] = lambda trial: harm(trial, role(trial))


for each_harm in (killed, paused, outlived):
    add_aimed(each_harm, coordinator)
    add_aimed(each_harm, sink)


@CHECKPOINTED.add
def commit_supervisor_killed(trial: CountTrial) -> None:
    """The coordinator's, through which it commits."""
    supervisor = coordinator(trial).supervisor
    signal_in_a_commit(trial, [supervisor.process.pid], signal.SIGKILL, MANIFEST)
    supervisor.process.wait()
    supervisor.start()


@CHECKPOINTED.add
def commit_etcd_killed(trial: CountTrial) -> None:
    members = trial.cluster.members
    signal_in_a_commit(trial, [member.process.pid for member in members], signal.SIGKILL, MANIFEST)
    for member in members:
        member.process.wait()
        member.start()
