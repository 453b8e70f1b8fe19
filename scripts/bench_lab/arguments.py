"""The flags that both scripts take."""

import argparse
from collections.abc import Collection
from pathlib import Path

FEWEST_ROUNDS = 5


def arguments(script: str, description: str | None, cases: Collection[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=script, description=description)
    parser.add_argument(
        "--rounds", type=int, default=FEWEST_ROUNDS, help="how often each case runs (default: 5)"
    )
    parser.add_argument("--only", action="append", choices=cases, help="run this case; repeat it for others")
    parser.add_argument(
        "--scale", type=float, default=1, help="below 1, shortens the runs, to try the script"
    )
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--dir", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.rounds < 1 or not 0.01 <= args.scale <= 10:
        parser.error("--rounds is at least 1, and --scale is from 0.01 to 10")
    args.only = list(dict.fromkeys(args.only or cases))
    return args
