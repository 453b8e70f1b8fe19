"""Types the commands of docs/deployment.md into one container, which has SSH to three others."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from checks import Failure, require

from . import pages, tools
from .tools import attempt, output, run, step, wait_for

IMAGE = "pampero-stand-in/host"
EXAMPLE_HOSTS = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]


def read_manual() -> list[tuple[str, str]]:
    """Each heading that has commands, with them."""
    sections = pages.sections(Path("docs/deployment.md")).items()
    return [(title, script) for title, text in sections if (script := pages.commands(text))]


class Lab:
    def __init__(self) -> None:
        self.name = f"pampero-hosts-{os.getpid()}"
        self.operator, *self.hosts = (f"{self.name}-{role}" for role in ["operator", "1", "2", "3"])
        (_, self.prelude), *self.steps = read_manual()
        self.addresses: list[str] = []

    def start(self, dist: Path) -> None:
        # It has no way out, so nothing can reach an address that is not one of these hosts'.
        run("docker", "network", "create", "--internal", self.name)
        start = ["docker", "run", "--detach", f"--network={self.name}"]
        shown = {
            "README.md": "README.md",
            "deploy": "deploy",
            "examples": "examples",
            str(dist): "dist",
        }
        mounts = [f"--volume={Path(here).resolve()}:/pampero/{there}:ro" for here, there in shown.items()]
        run(
            *start,
            f"--name={self.operator}",
            *mounts,
            "--workdir=/pampero",
            "--init",
            IMAGE,
            "sleep",
            "infinity",
        )
        self.on(self.operator, "dpkg -i dist/*.deb")
        key = self.on(self.operator, "ssh-keygen -q -N '' -f ~/.ssh/id_ed25519 && cat ~/.ssh/id_ed25519.pub")
        self.on(self.operator, "printf 'StrictHostKeyChecking accept-new\\nLogLevel ERROR\\n' >~/.ssh/config")
        for_systemd = [
            "--cgroupns=private",
            "--cap-add=SYS_ADMIN",
            "--cap-add=SYS_PTRACE",
            "--tmpfs=/run",
            "--security-opt=apparmor=unconfined",
        ]
        for number, host in enumerate(self.hosts, 1):
            run(*start, f"--name={host}", f"--hostname=host{number}", *for_systemd, IMAGE)
            self.on(host, "mkdir -p ~/.ssh && cat >~/.ssh/authorized_keys", key)
            self.addresses.append(self.on(host, "hostname -i").strip())
        for example, address in zip(EXAMPLE_HOSTS, self.addresses, strict=True):
            require(example in self.prelude, f"the manual no longer begins with {example}")
            self.prelude = self.prelude.replace(example, address)
        wait_for("sshd", lambda: self.attempt('on "$HOSTS" true').returncode == 0)

    def clean_up(self) -> None:
        attempt("docker", "rm", "--force", self.operator, *self.hosts)
        attempt("docker", "network", "rm", self.name)

    def on(self, host: str, script: str, stdin: str = "") -> str:
        return run("docker", "exec", "--interactive", host, "sh", "-ec", script, input=stdin)

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        return attempt(
            "docker", "exec", self.operator, "bash", "-euo", "pipefail", "-c", self.prelude + script
        )

    def type(self, script: str) -> str:
        return output(self.attempt(script))

    def refused(self, script: str, words: str) -> None:
        done = self.attempt(script)
        said = done.stdout + done.stderr
        require(done.returncode != 0 and words in said, f"{script} should say `{words}`, and says: {said}")

    def relay(self) -> Any:
        return json.loads(self.type("pampero describe relay --json"))

    def workers(self) -> set[tuple[str, int]]:
        wait_for("the relay to be active", lambda: self.relay()["status"] == "active")
        return {(worker["host"], worker["pid"]) for worker in self.relay()["workers"]}

    def wait_for_every_record(self) -> None:
        """The sink writes on whichever host it is."""
        read = "cat /srv/pampero/out/relayed.txt 2>/dev/null | head -n -1"
        tools.wait_for_every_record(lambda: "".join(self.on(host, read) for host in self.hosts))


def check_word_count(lab: Lab) -> None:
    counted = lab.type("cat $KEYS/counts.jsonl")
    alone = lab.type("pampero run examples/word-count.yaml")
    last_counts = [
        {it["word"]: it["count"] for it in map(json.loads, text.splitlines())} for text in [counted, alone]
    ]
    require(
        last_counts[0] == last_counts[1] and last_counts[0]["the"] > 5,
        "the counts differ from those of `run`",
    )


def check_isolation(lab: Lab) -> None:
    private = ["supervisor/tls.key", "supervisor/etcd-password", "etcd/tls.key"]
    for path in private:
        submit = f"pampero submit --tls $KEYS/analyst examples/relay.yaml --name thief --wait --set input=/etc/pampero/{path}"
        lab.refused(submit, "Permission denied")
    lab.type("pampero kill thief -w 0")

    as_supervisor = (
        "ETCDCTL_CERT=$KEYS/$HOST1/supervisor/tls.crt ETCDCTL_KEY=$KEYS/$HOST1/supervisor/tls.key etcdctl"
    )
    lab.refused(f"{as_supervisor} get /pampero/format", "permission denied")
    lab.refused(
        f"{as_supervisor} --user supervisor:$(cat $KEYS/supervisor-password) put /pampero/assignments/x y",
        "permission denied",
    )

    second = "pampero-supervisor --config /etc/pampero/supervisor.yaml --slots 7000"
    lab.on(lab.hosts[2], "cp -r /etc/pampero/supervisor /tmp/open && chmod -R a+rX /tmp/open")
    lab.refused(
        f"on $HOST3 '{second} --dir /var/lib/second --tls /tmp/open'", "it can read /tmp/open/tls.key"
    )
    lab.refused(f"on $HOST3 '{second} --dir /root/second'", "it cannot reach /root/second")
    lab.refused(
        'on $HOST3 "pampero supervisor --etcd 127.0.0.1:1 --dir /tmp/x --advertise $HOST3"',
        "refusing to listen",
    )


def check_etcds_ports(lab: Lab) -> None:
    lab.type(
        """pampero certs init --ca /tmp/other
        pampero certs issue etcd --role etcd --host $HOST1 --ca /tmp/other --out /tmp/foreign
        pampero certs issue etcd --role etcd --host $HOST1 --valid-for 1s --out /tmp/expired
        send $HOST1 /tmp -C /tmp foreign expired"""
    )

    def answers(port: int, folder: str) -> bool:
        shown = f"--cert {folder}/tls.crt --key {folder}/tls.key" if folder else ""
        ask = f"curl -s --http1.1 --cacert /etc/pampero/etcd/ca.crt {shown} https://{lab.addresses[1]}:{port}/version"
        return "etcdserver" in lab.on(lab.hosts[0], f"{ask} || true")

    wait_for("a certificate to expire", lambda: not answers(2379, "/tmp/expired"))
    for port in [2379, 2380]:
        require(answers(port, "/etc/pampero/etcd"), f"etcd refuses a member on {port}")
        require(not any(answers(port, it) for it in ["", "/tmp/foreign", "/tmp/expired"]), f"{port} is open")
    require(not answers(2380, "/etc/pampero/supervisor"), "a supervisor passes for a member of etcd")


def check_doctor(lab: Lab) -> None:
    lab.type("on $HOST3 'pampero doctor --config /etc/pampero/supervisor.yaml'")
    variables = "/etc/pampero/supervisor.env"
    lab.on(
        lab.hosts[2], f"echo PAMPERO_ADVERTISE=127.0.0.1 >{variables} && systemctl restart pampero-supervisor"
    )
    wait_for(
        "the doctor to object", lambda: "which no other host can dial" in lab.attempt("pampero doctor").stdout
    )
    lab.on(lab.hosts[2], f"rm {variables} && systemctl restart pampero-supervisor")
    wait_for("the doctor to approve", lambda: lab.attempt("pampero doctor").returncode == 0)


def start_relay(lab: Lab) -> None:
    for host in lab.hosts:
        lab.on(
            host,
            "cat >/srv/pampero/records.txt && install -d -o pampero-worker /srv/pampero/out",
            tools.numbered_records(),
        )
    files = "--set input=/srv/pampero/records.txt --set output=/srv/pampero/out/relayed.txt"
    lab.type(
        f"pampero submit --tls $KEYS/analyst examples/relay.yaml --workers 3 {files} --set rate={tools.RATE}"
    )
    workers = dict(lab.workers())
    require(workers.keys() == set(lab.addresses), f"the workers are on {workers}")
    for host, address in zip(lab.hosts, lab.addresses, strict=True):
        about = lab.on(
            host, f"ps -o user:20=,supgrp:40= -p {workers[address]}; cat /proc/{workers[address]}/limits"
        )
        is_confined = about.split()[:2] == ["pampero-worker", "-"] and re.search(
            r"data size +4294967296 +4294967296", about
        )
        require(is_confined, f"a worker runs as {about}")
    lab.wait_for_every_record()


def check_stop_and_crash(lab: Lab) -> None:
    workers = lab.workers()
    lab.on(lab.hosts[0], "systemctl kill --kill-whom=main --signal=KILL pampero-supervisor")
    wait_for("the supervisor", lambda: lab.attempt("pampero health $HOST1:6699").returncode == 0)
    require(lab.workers() == workers, "a worker did not outlive its supervisor's crash")
    lab.on(lab.hosts[0], "systemctl stop pampero-supervisor && ! pgrep -u pampero-worker")
    lab.wait_for_every_record()
    lab.on(lab.hosts[0], "systemctl start pampero-supervisor")


def use(lab: Lab) -> None:
    for title, script in lab.steps:
        step(title)
        if title in ["Rolling upgrade", "Renewing certificates"]:
            workers = lab.workers()
            lab.type(script)
            lab.wait_for_every_record()
            failed = sum(component["failed"] for component in lab.relay()["components"])
            require(lab.workers() == workers and failed == 0, "the topology was disturbed")
            continue
        if title == "Restore":
            check_stop_and_crash(lab)
            for host in lab.hosts:
                lab.on(
                    host,
                    "systemctl stop pampero-supervisor pampero-nimbus etcd && rm -rf /var/lib/etcd/* /var/lib/pampero-*",
                )
        lab.type(script)
        if title == "A topology":
            check_word_count(lab)
            check_isolation(lab)
            check_etcds_ports(lab)
            check_doctor(lab)
            start_relay(lab)
    require(lab.steps[-1][0] == "Restore" and lab.relay()["owner"] == "analyst", "nothing was restored")
    lab.wait_for_every_record()
    lab.type("pampero kill relay --tls $KEYS/analyst && pampero doctor")


def test(dist: Path) -> None:
    lab = Lab()
    try:
        lab.start(dist)
        use(lab)
    except (Failure, subprocess.TimeoutExpired):
        for host in lab.hosts:
            print(
                attempt("docker", "exec", host, "journalctl", "-n30", "-u", "pampero-*", "-u", "etcd").stdout
            )
        raise
    finally:
        lab.clean_up()


if __name__ == "__main__":
    tools.main(test)
