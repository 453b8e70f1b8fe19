"""Uses docker-compose.yml as docs/compose.md says, in a copy of the repository."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from checks import Failure, require

from . import tools
from .tools import attempt, output, run, step, wait_for

BOOK = "the wind of the pampas\nthe cold wind\n" * 500
# Root would hide a file that the user cannot read.
USER = os.getuid() or 1000
FROM_SOURCE = "--from-source" in sys.argv


def free_ports(count: int) -> list[str]:
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(it.getsockname()[1]) for it in sockets]


def skip_the_build(root: Path, built: Path) -> None:
    """Has the Dockerfile's first stage copy the executables, and leaves the second as it is."""
    (root / "built").mkdir()
    for name in ["pampero", "trending"]:
        run("strip", "--strip-debug", "-o", str(root / "built" / name), str(built / name))
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", root / "built")
    dockerfile, ignored = root / "deploy/Dockerfile", root / ".dockerignore"
    arguments, _, image = dockerfile.read_text().split("\nFROM ")
    copying = "scratch AS build\nCOPY built/pampero /out/bin/\nCOPY built/ca-certificates.crt /etc/ssl/certs/"
    dockerfile.write_text(f"{arguments}\nFROM {copying}\nFROM {image}")
    ignored.write_text(f"{ignored.read_text()}!built\n")


class Project:
    def __init__(self, root: Path, built: Path) -> None:
        self.root, self.name = root, f"pampero-test-{os.getpid()}"
        for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
            if Path(name).exists():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(name, root / name)
        shutil.copy2(built / "pampero", root)
        if not FROM_SOURCE:
            skip_the_build(root, built)
        (root / "data/book.txt").write_text(BOOK)
        (root / "data/records.txt").write_text(tools.numbered_records())
        run("chown", "-R", str(USER), str(root))
        first, second, *self.http_ports = free_ports(4)
        self.browser = built.parent / "tools/playwright/bin/python"
        self.variables = {
            name: value for name, value in os.environ.items() if not name.startswith("PAMPERO_")
        } | {
            "PWD": str(root),
            "COMPOSE_PROJECT_NAME": self.name,
            "PAMPERO_PORT_1": first,
            "PAMPERO_PORT_2": second,
            "PAMPERO_HTTP_PORT_1": self.http_ports[0],
            "PAMPERO_HTTP_PORT_2": self.http_ports[1],
            "PAMPERO_IMAGE": "pampero-stand-in/pampero",
            "PAMPERO_PROFILE": "dev",
            "PAMPERO_RUST_IMAGE": "pampero-stand-in/rust",
            "PAMPERO_BASE_IMAGE": "pampero-stand-in/base",
            "PAMPERO_ETCD_IMAGE": "pampero-stand-in/etcd",
            "PAMPERO_BUILD_CACHE": str(built.parent / "build-crate"),
        }
        has_plugin = attempt("docker", "compose", "version").returncode == 0
        self.tool = ["docker", "compose"] if has_plugin else ["docker-compose"]

    def run(self, *words: str) -> str:
        return run(*words, cwd=self.root, env=self.variables, timeout=3000, stdin=subprocess.DEVNULL)

    def compose(self, *words: str) -> str:
        return self.run(*self.tool, *words)

    def attempt_pampero(self, words: str) -> subprocess.CompletedProcess[str]:
        variables = {"PATH": f"{self.root}:/usr/bin:/bin"}
        return attempt(
            "sh", "-c", f". .pampero/env && pampero {words}", cwd=self.root, env=variables, user=USER
        )

    def pampero(self, words: str) -> str:
        return output(self.attempt_pampero(words))

    def read(self, words: str) -> Any:
        return json.loads(self.pampero(f"{words} --json"))

    def containers(self) -> list[Any]:
        """Those that are running."""
        ids = run("docker", "ps", "--quiet", f"--filter=label=com.docker.compose.project={self.name}").split()
        return list(json.loads(run("docker", "inspect", *ids)))

    def up(self, supervisors: int, *flags: str) -> None:
        self.compose("up", "--detach", *flags)
        healthy = ["healthy"] * (3 + supervisors)
        wait_for(
            "health",
            lambda: [it["State"].get("Health", {}).get("Status") for it in self.containers()] == healthy,
        )
        wait_for("the doctor's approval", lambda: self.attempt_pampero("doctor").returncode == 0)
        cluster = self.read("cluster")
        require(
            (len(cluster["standbys"]), len(cluster["supervisors"])) == (1, supervisors), f"it has {cluster}"
        )

    def relayed(self) -> str:
        path = self.root / "data/relayed.txt"
        return path.read_text() if path.exists() else ""

    def clean_up(self) -> None:
        self.compose("down", "--volumes", "--timeout=1")
        # Some of the files are the containers' user's.
        erase = ["pampero-stand-in/base", "find", "/copy", "-mindepth", "1", "-delete"]
        run("docker", "run", "--rm", "--network=none", f"--volume={self.root}:/copy", *erase)


def check_confinement(project: Project) -> None:
    published = []
    for container in project.containers():
        users = {
            line.split()[1]
            for line in run("docker", "top", container["Id"], "-o", "pid,uid").splitlines()[1:]
        }
        require(users == {"10001"}, f"{container['Name']} has processes of {users}")
        published += [
            it["HostIp"] for bound in container["NetworkSettings"]["Ports"].values() for it in bound or []
        ]
    require(published == ["127.0.0.1"] * 4, f"ports are published on {published}")
    stranger = attempt("sh", "-c", ". .pampero/env && unset PAMPERO_TLS && ./pampero list", cwd=project.root)
    require("it needs TLS" in stranger.stderr, f"a stranger is told: {stranger.stderr}")
    first, second = (it["Id"] for it in project.containers() if "supervisor" in it["Name"])
    run("docker", "exec", first, "touch", "/checkpoints/shared")
    run("docker", "exec", second, "rm", "/checkpoints/shared")


def check_guest(project: Project) -> None:
    project.compose("run", "--rm", "-T", "setup", "issue", "guest", "viewer")
    project.pampero("list --tls .pampero/guest")
    project.compose("run", "--rm", "-T", "setup", "revoke", "guest")
    wait_for("a refusal", lambda: "revoked" in project.attempt_pampero("list --tls .pampero/guest").stderr)


def check_word_counts(project: Project) -> None:
    submit = "submit examples/word-count.yaml --wait --set input=data/book.txt"
    project.pampero(f"{submit} --set output=data/counts.jsonl")
    tools.check_word_count(BOOK, run("cat", "data/counts.jsonl", cwd=project.root, user=USER))
    exact = [*submit.split(), "--guarantee=exactly-once"]
    tools.check_word_count(BOOK, project.compose("run", "--rm", "-T", "cli", *exact))


def check_web_ui(project: Project) -> None:
    """One of the two nimbuses is a standby."""
    first = project.pampero("ui")
    second = project.compose(
        "run", "--rm", "-T", "cli", "ui", f"--url=https://localhost:{project.http_ports[1]}"
    )
    for link in [first, second]:
        script = "crates/cli/tests/cli/watching/browser.py"
        project.run(
            str(project.browser),
            script,
            "sign-in",
            link.strip(),
            ".pampero/admin/ca.crt",
            "admin (admin)",
            "word-count",
        )


def check_rust_topology(project: Project) -> None:
    if FROM_SOURCE:
        project.run("deploy/build-crate", "examples/trending", "--debug")
    else:
        project.run("install", "-D", "built/trending", ".pampero/bin/trending")
    submit = "submit .pampero/bin/trending --wait --set input=data/book.txt --set top=1"
    for ranking in [project.pampero(submit), project.compose("run", "--rm", "-T", "cli", *submit.split())]:
        require(ranking.splitlines()[-1] == "1\tpampas\t500", f"the ranking is {ranking}")


def kill_the_spouts_supervisor(project: Project) -> None:
    workers = project.read("describe relay")["workers"]
    first_tasks = {worker["host"]: min(worker["executors"]) for worker in workers}
    host = min(first_tasks, key=first_tasks.__getitem__)
    [victim] = [it["Id"] for it in project.containers() if f'"{host}"' in json.dumps(it["NetworkSettings"])]
    run("docker", "kill", victim)


def use(project: Project) -> None:
    step("building the image")
    project.compose("build")
    step("up")
    project.up(2)
    check_confinement(project)
    check_guest(project)
    step("word count on a file of the host's")
    check_word_counts(project)
    step("signing in to the web UI")
    check_web_ui(project)
    step("a Rust crate")
    check_rust_topology(project)

    step("killing a supervisor's container")
    project.pampero(
        f"submit examples/relay.yaml --set input=data/records.txt --set output=data/relayed.txt --set rate={tools.RATE}"
    )
    wait_for("positions to be saved", lambda: project.relayed().count("\n") > 5 * tools.RATE)
    kill_the_spouts_supervisor(project)
    tools.wait_for_every_record(project.relayed)

    step("four supervisors")
    project.up(4, "--scale", "supervisor=4")
    project.pampero("rebalance relay -n 4")
    require(
        len({it["host"] for it in project.read("describe relay")["workers"]}) == 4, "a supervisor is idle"
    )
    tools.wait_for_every_record(project.relayed)

    step("down and up")
    submission = project.read("describe relay")["id"]
    project.compose("down")
    project.up(2)
    tools.wait_for_every_record(project.relayed)
    require(project.read("describe relay")["id"] == submission, "the topology is another")
    require(project.relayed().split().count("0") == 1, "the spout began again from the top")


def test(built: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="pampero-compose-") as folder:
        project = Project(Path(folder).resolve(), built)
        try:
            use(project)
        except Failure:
            print(project.compose("logs", "--tail=30"))
            raise
        finally:
            project.clean_up()


if __name__ == "__main__":
    tools.main(test)
