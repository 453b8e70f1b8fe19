"""Compare what users may rely on with what is recorded in docs/surface."""

import argparse
import sys
from pathlib import Path

from . import commands, names, protos, routes, rust, yaml_keys

RECORDED = Path("docs/surface")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/surface", description=__doc__)
    parser.add_argument("--record", action="store_true", help="record what has been added")
    parser.add_argument(
        "--allow-removals", action="store_true", help="also drop lines, once you know that no program breaks"
    )
    parser.add_argument("--target", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    args = arguments()
    libraries, built = rust.build(), args.target / "debug"
    parts = {
        "rust.txt": rust.lines(libraries, args.target),
        "commands.txt": commands.lines(built),
        "yaml.txt": yaml_keys.lines(built),
        "names.txt": names.lines(),
        "protos.txt": protos.lines(),
        "routes.txt": routes.lines(),
    }
    faults = set()
    for name, lines in parts.items():
        path, present = RECORDED / name, set(lines)
        recorded = set(path.read_text().splitlines()) if path.exists() else set()
        for line in sorted(present ^ recorded):
            print(f"{name}: {'+' if line in present else '-'} {line}")
        if recorded - present and not (args.record and args.allow_removals):
            faults.add("what is marked - has gone or changed, which may break users' programs")
        elif args.record:
            path.write_text("".join(f"{line}\n" for line in sorted(present)))
        elif present != recorded:
            faults.add("what is marked + is new; if it is to be kept for good, run scripts/surface --record")
    for fault in sorted(faults):
        print(f"error: {fault}", file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
