"""A real nimbus and etcd, with simulated supervisors."""

import json
import resource
import subprocess
import threading
import time
import urllib.request
from dataclasses import dataclass
from statistics import median
from typing import Any

from checks import require, wait_for

from . import services
from .cases import HERE, Lab
from .processes import Figures, cpu_seconds, memory_mib

HOSTS_LOST = 5
# Until then, a new leader takes no supervisor for lost.
GRACE_SECONDS = 10
WATCHED_SECONDS = 10
# Loopback is never behind a proxy.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Shape:
    supervisors: int
    topologies: int
    # Of each topology. There is a worker for each supervisor.
    tasks: int

    @property
    def workers(self) -> int:
        return self.supervisors // self.topologies

    def __str__(self) -> str:
        return f"{self.supervisors:,} hosts, {self.topologies} × {self.tasks:,} tasks"


class Crowd:
    def __init__(self, cluster: services.Cluster, process: "subprocess.Popen[str]") -> None:
        self.cluster, self.process = cluster, process
        self.events: list[dict[str, Any]] = []
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for line in self.process.stdout or []:
            self.events.append(json.loads(line))

    def tell(self, command: str) -> None:
        print(command, file=self.process.stdin, flush=True)

    def next_events(self, seen: int, count: int) -> list[dict[str, Any]]:
        wait_for(
            "workers to start", lambda: len(self.events) >= seen + count or self.process.poll() is not None
        )
        require(self.process.poll() is None, "the simulated supervisors have stopped")
        return self.events[seen:]

    def submit(self, name: str, shape: Shape) -> float:
        """Milliseconds from launching the command until the last host knows of its worker."""
        seen, began, bolts = len(self.events), time.time(), shape.tasks - shape.workers
        sizes = {"spouts": shape.workers, "executors": min(bolts, 9 * shape.workers), "tasks": bolts}
        flags = [f"--set={key}={value}" for key, value in sizes.items()]
        self.cluster.run(
            "submit", HERE / "crowd.yaml", f"--name={name}", f"--workers={shape.workers}", *flags
        )
        return float(max(event["at_ms"] for event in self.next_events(seen, shape.workers))) - began * 1e3

    def lose(self, host: str) -> float:
        """Milliseconds from ending its lease until the hosts that take its workers know of them."""
        seen, workers = len(self.events), sum(event.get("on") == host for event in self.events)
        self.tell(f"lose {host}")
        lost, *started = self.next_events(seen, 1 + workers)
        return float(max(event["at_ms"] for event in started) - lost["at_ms"])

    def etcd_writes(self) -> float:
        """Of any kind."""
        with DIRECT.open(f"{self.cluster.etcd}/metrics") as page:
            metrics = dict(line.rsplit(" ", 1) for line in page.read().decode().splitlines() if line)
        return float(metrics["etcd_server_proposals_committed_total"])

    def watch(self, prefix: str) -> Figures:
        def counts() -> Figures:
            cpu = {f"{name}_percent": 100 * cpu_seconds(pid) for name, pid in self.cluster.pids.items()}
            return {"writes": self.etcd_writes(), **cpu}

        before = counts()
        time.sleep(WATCHED_SECONDS)
        return {f"{prefix}_{key}": (count - before[key]) / WATCHED_SECONDS for key, count in counts().items()}


def measure(lab: Lab, shape: Shape) -> Figures:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with services.cluster(lab.pampero, slots=0, tls=False) as cluster:
        past_grace = time.monotonic() + GRACE_SECONDS
        flags = [f"--etcd={cluster.etcd}", f"--nimbus={cluster.variables['PAMPERO_NIMBUS']}"]
        command = [str(lab.built / "pampero-crowd"), *flags, f"--supervisors={shape.supervisors}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            try:
                crowd = Crowd(cluster, process)
                wait_for("the supervisors", lambda: cluster.connected() == shape.supervisors, 0.5)
                return exercise(crowd, shape, past_grace)
            finally:
                process.kill()


def exercise(crowd: Crowd, shape: Shape, past_grace: float) -> Figures:
    def are_all_active() -> bool:
        return [it["status"] for it in crowd.cluster.read("list")] == ["active"] * shape.topologies

    submits = [crowd.submit(f"crowd-{number}", shape) for number in range(shape.topologies)]
    wait_for("the topologies", are_all_active, 0.5)
    # The spouts' first positions are stored meanwhile.
    time.sleep(max(3, past_grace - time.monotonic()))
    figures = {"submit_ms": median(submits), "slowest_submit_ms": max(submits), **crowd.watch("rest")}
    crowd.tell("read")
    figures |= crowd.watch("reading")
    losses = []
    for event in crowd.events[:HOSTS_LOST]:
        losses.append(crowd.lose(event["on"]))
        wait_for("the topologies", are_all_active, 0.5)
    memory = {f"{name}_mib": memory_mib(pid, "VmHWM") for name, pid in crowd.cluster.pids.items()}
    return {**figures, "loss_ms": median(losses), "slowest_loss_ms": max(losses), **memory}
