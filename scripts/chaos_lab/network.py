"""Hosts as network namespaces on one bridge, and the ways to break what is between them."""

import fcntl
import os
import select
import struct
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TUNSETIFF, IFF_TAP_WITH_NO_HEADER = 0x400454CA, 0x1002


def sh(*words: str, stdin: str | None = None) -> str:
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)}: {done.stderr.strip()}")
    return done.stdout


def ip(*commands: str) -> None:
    sh("ip", "-batch", "-", stdin="\n".join(commands))


def make_bridge() -> None:
    sh("mount", "-t", "tmpfs", "tmpfs", "/run")
    ip(
        "link set lo up",
        "link add lan type bridge",
        "addr add 10.77.0.1/24 dev lan",
        "link set lan up",
    )


class Host:
    def __init__(self, name: str, number: int) -> None:
        self.name, self.address = name, f"10.77.0.{number}"
        self.enter = ["nsenter", f"--net=/run/netns/{name}"]
        ip(
            f"netns add {name}",
            f"link add {name} type veth peer name eth0 netns {name}",
            f"link set {name} master lan up",
        )
        inside = f"link set lo up\naddr add {self.address}/24 dev eth0\nlink set eth0 up"
        sh("ip", "-n", name, "-batch", "-", stdin=inside)

    def pids(self) -> list[int]:
        """Its live processes."""
        namespace, found = os.stat(f"/run/netns/{self.name}").st_ino, []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (entry / "ns/net").stat().st_ino == namespace:
                    found.append(int(entry.name))
        return found

    def ports_to(self, other: "Host") -> list[str]:
        """For each open connection with `other`, the ports here and there as nft writes a pair."""
        lines = sh(*self.enter, "ss", "-Htn", "state", "established", "dst", other.address).splitlines()
        return [" . ".join(end.rsplit(":", 1)[1] for end in line.split()[2:4]) for line in lines]

    @contextmanager
    def filtering(self, incoming: str, outgoing: str = "") -> Iterator[None]:
        """Applies nft rules."""
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0\n{rule}\n}}\n"
            for hook, rule in [("input", incoming), ("output", outgoing)]
        )
        sh(*self.enter, "nft", "-f", "-", stdin=f"table ip chaos {{\n{chains}}}")
        try:
            yield
        finally:
            sh(*self.enter, "nft", "delete", "table", "ip", "chaos")

    @contextmanager
    def delayed(self, seconds: float) -> Iterator[None]:
        """Passes the host's frames through this process, since not every kernel has netem."""
        taps = [open_tap("near"), open_tap("far")]
        stop = threading.Event()
        relaying = threading.Thread(target=relay, args=(taps, seconds, stop))
        relaying.start()
        # The veth stays as a port of a bridge that has no other way out than the first tap.
        ip(
            "link add detour up type bridge",
            "link set near master detour up",
            "link set far master lan up",
            f"link set {self.name} master detour",
        )
        try:
            yield
        finally:
            ip(
                f"link set {self.name} master lan",
                "link set far nomaster",
                "link del detour",
            )
            stop.set()
            relaying.join()
            for tap in taps:
                os.close(tap)


def open_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TAP_WITH_NO_HEADER))
    return tap


def relay(taps: list[int], seconds: float, stop: threading.Event) -> None:
    waiting: deque[tuple[float, int, bytes]] = deque(maxlen=100_000)
    while not stop.is_set():
        for tap in select.select(taps, [], [], 0.005)[0]:
            waiting.append(
                (
                    time.monotonic() + seconds,
                    taps[1 - taps.index(tap)],
                    os.read(tap, 65536),
                )
            )
        while waiting and waiting[0][0] <= time.monotonic():
            _, to, frame = waiting.popleft()
            with suppress(OSError):
                os.write(to, frame)
