"""Types the README's two commands into clean containers, in a clone of the last commit."""

import re
import sys
from pathlib import Path

from checks import require

from . import tools
from .containers import machine
from .tools import run, step

VOLUME = "pampero-checkout"
# The image, like the official one for Rust, has a compiler and little else.
CLONE = """sudo=$(command -v sudo || true)
$sudo apt-get update -qq && $sudo apt-get install -y -qq --no-install-recommends ca-certificates git
$sudo chown -R "$(id -un):" /shared && git init -q /shared/pampero && cd /shared/pampero
git fetch -q /head.bundle HEAD && git reset -q --hard FETCH_HEAD && rm -rf target/tools"""
IN_THE_CLONE = "cd /shared/pampero && export CARGO_HOME=/shared/cargo"


def test(bundle: Path) -> None:
    micromamba, *accounts = sys.argv[2:]
    mounts = [f"{VOLUME}:/shared", f"{bundle}:/head.bundle:ro", f"{micromamba}:/usr/local/bin/micromamba:ro"]
    for account in accounts:
        with machine("rust", *mounts, account=account) as type_in:
            type_in(CLONE)
            step(f"scripts/demo as {account}")
            printed = type_in(f"{IN_THE_CLONE}\nscripts/demo")
            require(bool(re.search(r"^ *\d+  the$", printed, re.MULTILINE)), f"it printed:\n{printed}")
            step(f"scripts/test as {account}")
            # A failure shows only the output's end, and leaves the volume.
            print(type_in(f"{IN_THE_CLONE}\nset -o pipefail\nscripts/test 2>&1 | tee /shared/test.log"))
    run("docker", "volume", "rm", VOLUME)


if __name__ == "__main__":
    tools.main(test)
