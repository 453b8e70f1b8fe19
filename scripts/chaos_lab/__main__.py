"""Break a cluster at random under load, and account for every record."""

import argparse
import shutil
import sys
from pathlib import Path
from random import Random

from checks import Failure

from . import at_least_once, exactly_once, soak
from .checkpoint_faults import CHECKPOINTED
from .cluster import LONGER_THAN_THE_TIMEOUT
from .relay_faults import RELAY

KINDS = {"at-least-once": list(RELAY.kinds), "exactly-once": list(CHECKPOINTED.kinds)}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument(
        "--guarantee",
        choices=KINDS,
        default="at-least-once",
        help="at-least-once relays numbered records; exactly-once counts words, and adds one rescale",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=Random().randrange(10**6),
        help="picks faults and victims",
    )
    parser.add_argument(
        "--faults",
        type=int,
        help="how many (default: one round of every kind)",
    )
    parser.add_argument(
        "--only",
        action="append",
        metavar="KIND",
        help="; ".join(f"under {guarantee}: {', '.join(kinds)}" for guarantee, kinds in KINDS.items()),
    )
    parser.add_argument(
        "--outage",
        type=float,
        default=LONGER_THAN_THE_TIMEOUT,
        metavar="SECS",
        help="how long the database is down",
    )
    parser.add_argument(
        "--soak",
        type=float,
        metavar="MINUTES",
        help="inflict faults for this long, and check that memory, descriptors and etcd's size stay flat",
    )
    parser.add_argument("--plant-loss", action="store_true", help="drop one record, to see the run fail")
    parser.add_argument("--plant-repeat", action="store_true", help="under exactly-once, repeat one line")
    parser.add_argument("--built", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--dir", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    for kind in args.only or []:
        if kind not in KINDS[args.guarantee]:
            parser.error(f"{args.guarantee} has no fault {kind}; it has {', '.join(KINDS[args.guarantee])}")
    if args.faults is not None and args.faults < 0:
        parser.error("--faults cannot be negative")
    if args.plant_repeat and args.guarantee != "exactly-once":
        parser.error("--plant-repeat needs --guarantee exactly-once")
    if args.soak is not None and not 0 < args.soak <= 1440:
        parser.error("--soak is above 0, and at most a day")
    if args.soak and (
        args.guarantee != "at-least-once" or args.faults is not None or args.only or args.plant_loss
    ):
        parser.error("--soak picks its own faults, under at-least-once")
    return args


def main() -> int:
    args = arguments()
    shutil.rmtree(args.dir, ignore_errors=True)
    args.dir.mkdir(parents=True)
    print(f"seed {args.seed}; logs are in {args.dir}", file=sys.stderr)
    try:
        (
            soak.run
            if args.soak
            else exactly_once.run
            if args.guarantee == "exactly-once"
            else at_least_once.run
        )(args)
    except (Failure, RuntimeError) as failure:
        print(f"\nerror: {failure}; seed {args.seed}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
