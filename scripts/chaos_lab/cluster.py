"""Three members of etcd, two nimbuses and three supervisors, each on a host of its own, with TLS."""

import json
import os
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checks import require, wait_for

from .network import Host, make_bridge, sh

WORKERS = 3
# Long enough that a fault is found before a timeout hides it.
TIMEOUT_SECONDS = 15
LONGER_THAN_THE_TIMEOUT = TIMEOUT_SECONDS + 2


class Daemon:
    def __init__(self, host: Host, folder: Path, command: list[str]) -> None:
        self.host, self.command = host, command
        self.disk, self.log = folder / host.name, folder / f"{host.name}.log"
        self.disk.mkdir()
        # A disk of its own, which can be filled.
        sh("mount", "-t", "tmpfs", "-o", "size=600m", "tmpfs", str(self.disk))
        self.start()

    def start(self) -> None:
        variables = {
            "PATH": os.environ["PATH"],
            "CHAOS_HOST": self.host.name,
            "ETCD_UNSUPPORTED_ARCH": "arm64",
        }
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.host.enter + self.command,
                cwd=self.disk,
                env=variables,
                stdout=log,
                stderr=log,
            )

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def workers(self) -> list[int]:
        """The processes on its host that were started as workers."""
        found = []
        for pid in self.host.pids():
            with suppress(OSError):
                found += [pid] * (Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[1:2] == [b"worker"])
        return found

    def lose_host(self) -> None:
        self.stop()
        for pid in self.host.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@dataclass(frozen=True)
class Worker:
    index: int
    pid: int
    supervisor: Daemon


class Cluster(ABC):
    """A subclass has a topology to run on it, and knows whether that is getting anywhere."""

    def __init__(self, built: Path, folder: Path, name: str, etcd_history: str = "0") -> None:
        """An `etcd_history` of 0 is never compacted."""
        self.folder, self.name, self.wanted_workers = folder, name, WORKERS
        self.pampero = str(built / "pampero")
        make_bridge()
        sh(self.pampero, "certs", "init", f"--ca={folder}/ca")
        self.as_admin = self.certify("admin", "admin")
        members = [Host(f"etcd{n}", 10 + n) for n in range(3)]
        peers = ",".join(f"{host.name}=http://{host.address}:2380" for host in members)
        self.etcd = ",".join(f"http://{host.address}:2379" for host in members)

        def member(host: Host) -> list[str]:
            client, peer = f"http://{host.address}:2379", f"http://{host.address}:2380"
            return [
                *[
                    "etcd",
                    f"--name={host.name}",
                    f"--initial-cluster={peers}",
                    "--quota-backend-bytes=16000000",
                    f"--auto-compaction-retention={etcd_history}",
                ],
                *[
                    f"--listen-client-urls={client}",
                    f"--advertise-client-urls={client}",
                ],
                *[
                    f"--listen-peer-urls={peer}",
                    f"--initial-advertise-peer-urls={peer}",
                ],
            ]

        def daemon(role: str, number: int, flags: Callable[[str], list[str]]) -> Daemon:
            host = Host(f"{role}{number % 10}", number)
            common = [
                self.pampero,
                role,
                f"--etcd={self.etcd}",
                "--etcd-wait=90s",
                "--dir=.",
                self.certify(host.name, role),
            ]
            return Daemon(host, folder, common + flags(host.address))

        self.members = [Daemon(host, folder, member(host)) for host in members]
        self.nimbuses = [daemon("nimbus", 20 + n, lambda at: [f"--listen={at}:6627"]) for n in range(2)]
        self.supervisors = [
            daemon(
                "supervisor",
                30 + n,
                lambda at: [f"--advertise={at}", "--slots=6700-6701"],
            )
            for n in range(3)
        ]
        wait_for("the daemons", self.is_whole)

    @abstractmethod
    def wait_for_flow(self) -> None:
        """Until input from after this moment has come out."""

    @abstractmethod
    def wait_to_catch_up(self) -> None:
        """Until what was held up has come out."""

    def certify(self, name: str, role: str) -> str:
        """Returns the flag that uses the certificate."""
        out = self.folder / "tls" / name
        sh(self.pampero, "certs", "issue", name, f"--role={role}", f"--ca={self.folder}/ca", f"--out={out}")
        return f"--tls={out}"

    def attempt(self, *words: str) -> subprocess.CompletedProcess[str]:
        nimbus = ",".join(daemon.host.address for daemon in self.nimbuses)
        command = [self.pampero, f"--nimbus={nimbus}", self.as_admin, *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def run(self, *words: str) -> str:
        done = self.attempt(*words)
        require(done.returncode == 0, f"pampero {' '.join(words)}: {done.stderr.strip()}")
        return done.stdout

    def read(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--json"))

    def etcdctl(self, *words: str, stdin: str | None = None) -> str:
        return sh("etcdctl", f"--endpoints={self.etcd}", *words, stdin=stdin)

    def is_whole(self) -> bool:
        done = self.attempt("cluster", "--json")
        cluster = json.loads(done.stdout) if done.returncode == 0 else {"supervisors": [], "standbys": []}
        connected = sum(supervisor["connected"] for supervisor in cluster["supervisors"])
        return bool(connected == len(self.supervisors) and cluster["standbys"])

    def leader(self) -> Daemon:
        address = self.read("cluster")["leader"]
        return next(daemon for daemon in self.nimbuses if address == f"{daemon.host.address}:6627")

    def describe(self) -> Any:
        return self.read("describe", self.name)

    def workers(self) -> list[Worker]:
        """Empty unless the topology is active."""
        topology = self.describe()
        on = {daemon.host.address: daemon for daemon in self.supervisors}
        workers = topology["workers"] if topology["status"] == "active" else []
        return [Worker(worker["index"], worker["pid"], on[worker["host"]]) for worker in workers]

    def worker_processes(self) -> set[int]:
        return {pid for daemon in self.supervisors for pid in daemon.workers()}

    def wait_until_recovered(self) -> None:
        def runs_as_described() -> bool:
            pids = {worker.pid for worker in self.workers()}
            return len(pids) == self.wanted_workers and pids == self.worker_processes()

        wait_for("the daemons", self.is_whole)
        wait_for("the workers, and no orphans", runs_as_described)
        self.wait_for_flow()

    def tidy(self) -> None:
        """Readies the cluster for the next fault: no host avoided, and the workers spread out."""
        if any(supervisor["avoided"] for supervisor in self.read("cluster")["supervisors"]):
            leader = self.leader()
            leader.stop(signal.SIGTERM)
            leader.start()
            self.wait_until_recovered()
        if len({worker.supervisor for worker in self.workers()}) < min(
            self.wanted_workers, len(self.supervisors)
        ):
            self.run("rebalance", self.name)
            self.wait_until_recovered()

    def largest_worker_mib(self) -> float:
        """The peak of any that is running."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.worker_processes())
        return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024

    def require_no_stray_process(self) -> None:
        require(all(len(it.host.pids()) == 1 for it in self.supervisors), "a process outlived the topology")

    def keep_worker_logs(self) -> None:
        """The hosts' disks end with this process."""
        for daemon in self.supervisors:
            if (daemon.disk / "workers").exists():
                shutil.copytree(daemon.disk / "workers", self.folder / f"{daemon.host.name}-workers")
