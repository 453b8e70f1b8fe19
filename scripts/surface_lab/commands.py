"""Every subcommand and flag, from `--help`, with its value, variable and default but not its description."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

# `trending` stands for any Rust topology. Its hidden commands are how a later release runs an earlier one's executable.
COMMANDS = ["pampero", "pampero-fleet", "pampero-linear-road"]
COMMANDS += ["trending", "trending worker", "trending pampero-write-definition"]
# A flag or an argument, and all that is said of it.
ENTRY = re.compile(r"^ {2,6}([-<\[]\S*(?: \S+)*)(.*(?:\n(?: {7,}.*)?)*)", re.MULTILINE)
PROMISED = re.compile(r"\[(?:env|default|aliases|alias|possible values): [^]]*]")


def of_command(built: Path, words: list[str]) -> Iterator[str]:
    command = [str(built / words[0]), *words[1:], "-h"]
    said = subprocess.run(command, env={}, capture_output=True, text=True, check=True).stdout
    name, usage = " ".join(words), said.partition("Usage: ")[2].splitlines()[0]
    yield f"{name}: usage {usage.removeprefix(name).replace(' [OPTIONS]', '').strip()}".strip()
    for flag, about in ENTRY.findall(said):
        if flag != "-h, --help":
            yield " ".join([f"{name}: {flag}", *PROMISED.findall(about)])
    listed = said.partition("Commands:\n")[2].partition("\n\n")[0]
    for subcommand in re.findall(r"^  (\w\S*)", listed, re.MULTILINE):
        if subcommand != "help":
            yield from of_command(built, [*words, subcommand])


def lines(built: Path) -> Iterator[str]:
    for command in COMMANDS:
        yield from of_command(built, command.split())
