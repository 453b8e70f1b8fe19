"""Clean containers to type commands into."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .tools import attempt, run

ADD_A_USER = """apt-get update -qq && apt-get install -y -qq sudo libssl3 && useradd -m user
echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user"""
BUILD_SECONDS = 3600


@contextmanager
def machine(image: str, *mounts: str, account: str = "user") -> Iterator[Callable[[str], str]]:
    """Gives a way to type into a shell, at home. The account is `user`, who has sudo, or `root`."""
    name = f"pampero-clean-{os.getpid()}"

    def type_in(script: str) -> str:
        shell = ["bash", "-ec", f"cd && export PATH=~/.cargo/bin:$PATH\n{script}"]
        return run("docker", "exec", f"--user={account}", name, *shell, timeout=BUILD_SECONDS)

    try:
        flags = ["--detach", "--init", f"--name={name}", *(f"--volume={mount}" for mount in mounts)]
        run("docker", "run", *flags, f"pampero-stand-in/{image}", "sleep", "infinity")
        if account == "user":
            run("docker", "exec", name, "sh", "-ec", ADD_A_USER)
        yield type_in
    finally:
        attempt("docker", "rm", "--force", name)
