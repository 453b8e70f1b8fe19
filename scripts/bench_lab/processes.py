"""Runs programs, and reads what they have used."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from checks import require

Figures = dict[str, float]
Words = Sequence[object]


def attempt(words: Words, variables: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    command, environment = [str(word) for word in words], {**os.environ, **(variables or {})}
    return subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )


def run(words: Words, variables: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    done = attempt(words, variables)
    require(done.returncode == 0, f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr[-4000:]}")
    return done


def figures_of(words: Words, variables: Mapping[str, str] | None = None) -> Figures:
    """For a program that checks its own result, and ends by printing a line of JSON."""
    figures: Figures = json.loads(run(words, variables).stdout.splitlines()[-1])
    require(bool(figures.pop("correct")), f"{words} gave a wrong result")
    return figures


@contextmanager
def daemon(words: Words, log: Path, user: str | None = None) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("a") as output:
        process = subprocess.Popen(
            [str(word) for word in words],
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            user=user,
        )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


def cpu_seconds(pid: int) -> float:
    """By the clock that `clock_getcpuclockid` names. Unlike /proc/PID/stat, it is not rounded to 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mib(pid: int, kind: str = "VmRSS") -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{kind}:")[1].split()[0]) / 1024
