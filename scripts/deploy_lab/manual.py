"""Follows a page in one shell.

A `sh` block is typed. A `yaml` block after "as `FILE`:" is saved there. Each line of a `text` block has to be a
line of what the block before it printed, with `…` for anything.
"""

import os
import re
import shlex
import tempfile
from pathlib import Path

from checks import require

from . import pages, tools
from .tools import attempt, run, step

BLOCK = re.compile(r"(?:as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(text: str, folder: Path, scratch: Path) -> None:
    script: list[str] = []
    expected: list[tuple[Path, str]] = []
    printed: list[Path] = []
    for file, language, body in BLOCK.findall(text):
        if language == "yaml":
            require(file, f"the page does not say where to save this, so nothing runs it:\n{body}")
            script.append(f"printf %s {shlex.quote(body)} >{file}")
        elif language == "sh":
            printed.append(scratch / f"printed-{len(printed)}")
            script.append(f"{{\n{body}}} >{printed[-1]} 2>&1")
        elif language == "text":
            expected += [(printed[-1], line) for line in body.splitlines()]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PAMPERO_")}
    variables["XDG_CACHE_HOME"] = str(scratch / "cache")
    done = attempt("timeout", "180", "bash", "-ec", "\n".join([*script, "wait"]), cwd=folder, env=variables)
    transcript = "".join(it.read_text() for it in printed if it.exists())
    require(printed and done.returncode == 0, f"it ended with {done.returncode}:\n{transcript}{done.stderr}")
    for path, line in expected:
        pattern = ".*".join(map(re.escape, line.split("…")))
        require(
            re.search(f"^{pattern}$", path.read_text(), re.MULTILINE), f"no `{line}` in:\n{path.read_text()}"
        )


def test(_built: Path) -> None:
    run("ip", "link", "set", "lo", "up")
    texts = {
        "the README": pages.sections(Path("README.md"))["A topology"],
        "the tutorial": Path("docs/tutorial.md").read_text(),
    }
    for title, text in texts.items():
        step(title)
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
            follow(text, Path(folder), Path(scratch))
    for flags in [[], ["--python"]]:
        step(f"the README of {' '.join(['pampero new', *flags])}")
        with tempfile.TemporaryDirectory() as scratch:
            run("pampero", "new", *flags, str(project := Path(scratch) / "mine"))
            follow((project / "README.md").read_text(), project, Path(scratch))


if __name__ == "__main__":
    tools.main(test)
