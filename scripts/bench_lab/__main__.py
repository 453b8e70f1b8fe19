"""Run each case in turn with its peers, and print the median ratios with their ranges."""

import json
import sys

from checks import Failure

from .arguments import FEWEST_ROUNDS, arguments
from .cases import CASES, Lab
from .chart import chart
from .report import tables
from .targets import Rounds


def main() -> int:
    args = arguments("scripts/bench", __doc__, CASES)
    lab = Lab(args.built, args.dir, args.scale)
    rounds: Rounds = {}
    try:
        for number in range(1, args.rounds + 1):
            for name in args.only:
                for engine, figures in CASES[name](lab):
                    print(f"round {number}: {engine}: {json.dumps(figures)}", file=sys.stderr)
                    rounds.setdefault(engine, []).append(figures)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    # Flink is slow until it has warmed up, so a short run flatters Pampero.
    is_in_full = args.rounds >= FEWEST_ROUNDS and args.scale >= 1
    if is_in_full:
        (args.dir / "performance.svg").write_text(chart(rounds))
    print(tables(rounds, is_in_full))
    return 0


if __name__ == "__main__":
    sys.exit(main())
