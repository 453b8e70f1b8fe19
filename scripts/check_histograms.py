"""Checks `histogram-query.yaml` on real readings, against counts worked out here.

python3 scripts/check_histograms.py PAMPERO FOLDER
"""

import csv
import json
import subprocess
import sys
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from statistics import mean

EXAMPLE = Path(__file__).parent.parent / "examples" / "histogram-query.yaml"
WINDOW, SLIDE, DEVIATION = 2000, 100, 10
# The file, its column, the resolution, a range, and the share of Algorithm 1's buckets that equality may need.
# With coarse cells, the fewest buckets that are possible are more than half.
CASES = [
    ("machine_temperature.csv", "value", "0.1", "80", "95.5", 0.5),
    ("household_power.txt", "Global_active_power", "0.01", "0.3", "2.35", 0.5),
    ("household_power.txt", "Global_active_power", "0.1", "0.3", "2.4", 1.0),
    ("household_power.txt", "Voltage", "0.1", "238.3", "242", 0.5),
]


def readings(path: Path, column: str) -> list[Decimal]:
    lines = path.read_text().splitlines()
    header, *rows = csv.reader(lines, delimiter=";" if ";" in lines[0] else ",")
    cells = (row[header.index(column)] for row in rows if len(row) == len(header))
    return [Decimal(cell) for cell in cells if cell not in ("", "?")]


def measure(pampero: str, values: list[Decimal], params: dict[str, object]) -> tuple[float, int]:
    """Returns the mean number of buckets, and the worst error."""
    params = {"window": WINDOW, "slide": SLIDE, **params}
    words = [pampero, "run", str(EXAMPLE), *(f"--set={name}={value}" for name, value in params.items())]
    ended = subprocess.run(words, capture_output=True, text=True, check=True)
    answers = [json.loads(line) for line in ended.stdout.splitlines()]
    if [it["seen"] for it in answers] != list(range(SLIDE, len(values) + 1, SLIDE)):
        sys.exit(f"{params}: the answers are not one for each slide")
    low, high = Decimal(str(params["low"])), Decimal(str(params["high"]))
    inside = [0, *accumulate(low <= value < high for value in values)]
    errors = (it["estimate"] - inside[it["seen"]] + inside[max(0, it["seen"] - WINDOW)] for it in answers)
    return mean(it["buckets"] for it in answers), max(map(abs, errors))


def check(pampero: str, path: Path, column: str, resolution: str, low: str, high: str, share: float) -> None:
    values = readings(path, column)

    def buckets(algorithm: str, end: object, deviation: int = DEVIATION) -> float:
        params = {"input": path, "column": column, "resolution": resolution, "low": low, "high": end}
        found, error = measure(pampero, values, {**params, "algorithm": algorithm, "deviation": deviation})
        if error > deviation:
            sys.exit(f"{path.name}, {column}: {algorithm} is wrong by {error} at deviation {deviation}")
        return found

    buckets("free-lines", high, 0)
    one_cell = Decimal(low) + Decimal(resolution)
    first, equality = buckets("algorithm-1", one_cell), buckets("midrange", one_cell)
    second, ranges = buckets("algorithm-2", high), buckets("free-lines", high)
    figures = " | ".join(f"{it:.1f}" for it in (first, equality, second, ranges))
    print(f"| `{path.name}`, {column} | {resolution} | {figures} |")
    if equality > first * share or ranges >= second:
        sys.exit(f"{path.name}, {column}: a default has too many buckets")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for case in CASES:
        check(sys.argv[1], Path(sys.argv[2], case[0]), *case[1:])
