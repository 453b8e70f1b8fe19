"""Print the licence files of every crate that the named packages are built from."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

LICENCE = re.compile(r"(licen[cs]es?|copying|copyright|notice|unlicense)\b", re.IGNORECASE)


def cargo(*words: str) -> str:
    return subprocess.run(["cargo", *words, "--locked"], stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    tree = cargo("tree", "--edges=normal", "--prefix=none", *(f"--package={it}" for it in sys.argv[1:]))
    used = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    host = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    crates = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={host}"))["packages"]
    holders: dict[str, set[str]] = defaultdict(set)
    for crate in crates:
        name, folder = f"{crate['name']} v{crate['version']}", Path(crate["manifest_path"]).parent
        if name in used and crate["source"]:
            # A crate that wraps a C library has that one's further down.
            files = [
                it
                for it in folder.rglob("*")
                if LICENCE.match(it.name) and it.is_file() and it.suffix != ".rs"
            ]
            texts = [it.read_text(errors="replace").strip() for it in files]
            for text in texts or [f"The crate has no licence file. Its manifest says: {crate['license']}"]:
                holders[text].add(name)
    for names, text in sorted((sorted(names), text) for text, names in holders.items()):
        print("=" * 80, *names, "-" * 80, text, "", sep="\n")


if __name__ == "__main__":
    main()
