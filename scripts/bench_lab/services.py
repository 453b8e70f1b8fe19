"""Real servers on loopback, each for the length of a `with`."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from checks import wait_for

from .processes import attempt, daemon, free_ports, run


@dataclass
class Cluster:
    pampero: Path
    etcd: str
    variables: dict[str, str] = field(default_factory=dict)
    pids: dict[str, int] = field(default_factory=dict)

    def run(self, *words: object) -> str:
        return run([self.pampero, *words], self.variables).stdout

    def read(self, *words: object) -> Any:
        return json.loads(self.run(*words, "--json"))

    def connected(self) -> int:
        """How many supervisors are reporting to a leader."""
        done = attempt([self.pampero, "cluster", "--json"], self.variables)
        supervisors = json.loads(done.stdout)["supervisors"] if done.returncode == 0 else []
        return sum(supervisor["connected"] for supervisor in supervisors)


@contextmanager
def cluster(pampero: Path, slots: int, tls: bool) -> Iterator[Cluster]:
    """etcd, a nimbus, and one supervisor unless there are no slots."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        client, peer, nimbus, *ports = free_ports(3 + slots)
        it = Cluster(pampero, f"http://127.0.0.1:{client}", {"PAMPERO_NIMBUS": f"127.0.0.1:{nimbus}"})

        def certify(role: str) -> Path:
            it.run(
                "certs", "issue", role, f"--role={role}", f"--ca={folder}/ca", f"--out={folder}/tls/{role}"
            )
            return folder / "tls" / role

        def start(name: str, *words: object) -> None:
            it.pids[name] = stack.enter_context(daemon(words, folder / f"{name}.log")).pid

        def start_own(role: str, *flags: str) -> None:
            secure = [f"--tls={certify(role)}"] if tls else []
            start(role, pampero, role, f"--etcd={it.etcd}", f"--dir={folder}/{role}", *secure, *flags)

        if tls:
            it.run("certs", "init", f"--ca={folder}/ca")
            it.variables["PAMPERO_TLS"] = str(certify("admin"))
        clients = [f"--listen-client-urls={it.etcd}", f"--advertise-client-urls={it.etcd}"]
        start("etcd", "etcd", *clients, f"--listen-peer-urls=http://127.0.0.1:{peer}")
        start_own("nimbus", f"--listen=127.0.0.1:{nimbus}", "--http=off")
        if slots:
            start_own("supervisor", f"--slots={','.join(map(str, ports))}", "--health-port=0")
        wait_for("a leader", lambda: attempt([pampero, "list"], it.variables).returncode == 0)
        wait_for("the supervisor", lambda: it.connected() == min(slots, 1))
        yield it


@contextmanager
def postgres() -> Iterator[str]:
    """Gives its URL. The server refuses to run as root, and so needs a folder that anyone can reach."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (port,), log = free_ports(1), Path(name) / "postgres.log"
        if user:
            shutil.chown(name, user)
        with daemon(
            ["initdb", "-D", "data", "-U", "postgres", "-A", "trust", "--no-sync"], log, user
        ) as made:
            made.wait()
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        with daemon(["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""], log, user):
            wait_for("PostgreSQL", lambda: attempt(["psql", "-Xc", "SELECT 1", url]).returncode == 0)
            yield url
