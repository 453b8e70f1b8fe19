"""Reads the commands out of a page of the manual."""

import re
from pathlib import Path


def sections(page: Path) -> dict[str, str]:
    """The text under each heading of the second level."""
    return {
        title: text for title, _, text in (it.partition("\n") for it in page.read_text().split("\n## ")[1:])
    }


def commands(text: str) -> str:
    return "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
