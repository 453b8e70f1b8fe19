"""Types the commands of docs/install.md into clean containers."""

import sys
from collections.abc import Callable
from pathlib import Path

from checks import require

from . import pages, tools
from .containers import machine
from .tools import step

PAGE = {title: pages.commands(text) for title, text in pages.sections(Path("docs/install.md")).items()}


def try_it(type_in: Callable[[str], str]) -> None:
    printed = type_in(f"mkdir empty && cd empty\n{PAGE['Trying it']}")
    require("roof,40,09:00,19.0" in printed.splitlines(), f"the new project printed:\n{printed}")
    require("--slots" in type_in("pampero-supervisor --help"), "pampero-supervisor is not the supervisor")


def test(dist: Path) -> None:
    for title, prefix in [("From the `.deb`", "/usr"), ("From the tarball", "/usr/local")]:
        step(title)
        with machine("base", f"{dist}:/dist:ro") as type_in:
            type_in(f"cd /\n{PAGE[title]}")
            try_it(type_in)
            type_in(
                f"""cd {prefix}
                ls share/man/man1/pampero-submit.1.gz lib/systemd/system/pampero-nimbus.service
                grep librdkafka share/doc/pampero/third-party-licences
                . share/bash-completion/completions/pampero
                complete -p pampero
                pampero-fleet --version
                pampero-linear-road --version
                cd share/pampero
                pampero test examples/access-log.yaml"""
            )
    if "--from-source" in sys.argv:
        step("With Cargo")
        with machine("rust", f"{Path.cwd()}/.git:/repository:ro") as type_in:
            type_in(f"cp -r /repository .\nREPOSITORY=file://$PWD/repository\n{PAGE['With Cargo']}")
            type_in("rm -rf repository ~/.cargo/git")
            try_it(type_in)
            step("the README of pampero new --rust")
            readme = type_in("pampero new --rust mine && cat mine/README.md")
            printed = type_in(f"cd mine\n{pages.commands(readme)}wait")
            require("2 passed" in printed and printed.count("the\t3\n") == 2, f"it printed:\n{printed}")


if __name__ == "__main__":
    tools.main(test)
