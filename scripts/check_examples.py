"""Checks `convert.yaml` and `access-log.yaml` on real files, against figures worked out here.

python3 scripts/check_examples.py PAMPERO ACCESS_LOG TABLE...
"""

import csv
import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(pampero: str, example: str, path: Path) -> tuple[list[Any], int]:
    """Returns the records that it wrote, and how many it set aside."""
    words = [pampero, "run", str(EXAMPLES / example), f"--set=input={path}"]
    ended = subprocess.run(words, capture_output=True, text=True, check=True)
    aside = re.search(r"^Records set aside by `\w+`: ([\d,]+)$", ended.stderr, re.MULTILINE)
    return [json.loads(line) for line in ended.stdout.splitlines()], int(
        aside[1].replace(",", "")
    ) if aside else 0


def compare(path: Path, found: tuple[list[Any], int], expected: tuple[list[Any], int]) -> None:
    for number, (ours, theirs) in enumerate(zip(found[0], expected[0], strict=True), 1):
        if json.dumps(ours) != json.dumps(theirs):
            sys.exit(f"{path}: result {number} is {ours}, not {theirs}")
    if found[1] != expected[1]:
        sys.exit(f"{path}: {found[1]} records were set aside, not {expected[1]}")
    print(f"{path.name}: {len(found[0])} results agree, and {found[1]} records were set aside")


def cell(text: str) -> object:
    if text in ("", "?"):
        return None
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text


def table(path: Path) -> tuple[list[Any], int]:
    lines = path.read_text().splitlines()
    header, *rows = csv.reader(lines, delimiter=";" if ";" in lines[0] else ",")
    whole = [dict(zip(header, map(cell, row))) for row in rows if len(row) == len(header)]
    return whole, len(rows) - len(whole)


def days(path: Path) -> tuple[list[Any], int]:
    requests: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
    malformed = 0
    for line in path.read_text(encoding="latin-1").splitlines():
        try:
            before, rest = line.split('] "', 1)
            request, after = rest.rsplit('" ', 1)
            status, size = (0 if word == "-" else int(word) for word in after.split())
            time = datetime.strptime(before.split("[")[1], "%d/%b/%Y:%H:%M:%S %z")
        except (ValueError, IndexError):
            malformed += 1
            continue
        words = [word for word in request.split()[1:] if not word.startswith("HTTP/")]
        day = time.astimezone(UTC).date().isoformat()
        requests[day].append((" ".join(words), status, size))

    def report(day: str) -> dict[str, object]:
        paths = Counter(path for path, _, _ in requests[day] if path)
        top = sorted(paths.items(), key=lambda item: (-item[1], item[0]))[:3]
        return {
            "day": day,
            "requests": len(requests[day]),
            "errors": sum(status >= 400 for _, status, _ in requests[day]),
            "bytes": sum(size for _, _, size in requests[day]),
            "top": [{"value": value, "count": count} for value, count in top],
        }

    return [report(day) for day in sorted(requests)], malformed


def main(pampero: str, log: Path, tables: list[Path]) -> None:
    for path in tables:
        compare(path, run(pampero, "convert.yaml", path), table(path))
    compare(log, run(pampero, "access-log.yaml", log), days(log))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
