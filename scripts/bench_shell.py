"""Times a pystorm bolt under Pampero, and fed from a file. It needs a Python that has pystorm."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RESOURCES = Path(__file__).resolve().parent.parent / "examples/python/resources"
# The words in a line, and the lines.
CASES = [(1, 300_000), (10, 60_000)]


def frame(message: object) -> str:
    return json.dumps(message, separators=(",", ":")) + "\nend\n"


def prepare(folder: Path, lines: list[str]) -> None:
    (folder / "lines.txt").write_text("".join(f"{line}\n" for line in lines))
    context = {
        "taskid": 2,
        "componentid": "words",
        "task->component": {"1": "lines", "2": "words"},
        "source->stream->fields": {"lines": {"default": ["line"]}},
    }
    with (folder / "fed.json").open("w") as fed:
        fed.write(frame({"conf": {"topology.name": "bench"}, "pidDir": str(folder), "context": context}))
        for number, line in enumerate(lines):
            tuple_id = str(2**51 + number)
            fed.write(
                frame({"id": tuple_id, "comp": "lines", "stream": "default", "task": 1, "tuple": [line]})
            )
    shell = {"command": [sys.executable, "split.py"], "fields": ["word"]}
    topology = {
        "name": "bench",
        "resources": str(RESOURCES),
        "spouts": {"lines": {"file": {"path": "lines.txt"}}},
        "bolts": {
            "words": {"from": "lines", "shell": shell},
            "out": {"from": "words", "write": {"path": "out.jsonl", "format": "jsonl"}},
        },
    }
    (folder / "topology.yaml").write_text(json.dumps(topology))


def from_a_file(folder: Path) -> tuple[float, list[str]]:
    with (folder / "fed.json").open() as fed, (folder / "said.json").open("w") as said:
        began = time.monotonic()
        # pystorm exits with 2 at the end of its input.
        command = [sys.executable, "split.py"]
        subprocess.run(command, cwd=RESOURCES, stdin=fed, stdout=said, stderr=subprocess.DEVNULL, check=False)
        seconds = time.monotonic() - began
    messages = map(json.loads, (folder / "said.json").read_text().split("\nend\n")[:-1])
    return seconds, [message["tuple"][0] for message in messages if message.get("command") == "emit"]


def through_pampero(folder: Path, pampero: Path) -> tuple[float, list[str]]:
    (folder / "out.jsonl").unlink(missing_ok=True)
    began = time.monotonic()
    ended = subprocess.run(
        [pampero, "run", "topology.yaml"], cwd=folder, capture_output=True, text=True, check=False
    )
    seconds = time.monotonic() - began
    if ended.returncode != 0:
        sys.exit(ended.stderr)
    return seconds, [json.loads(line)["word"] for line in (folder / "out.jsonl").read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pampero", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print(
        "| Emits for each input | From a file, inputs a second | Through Pampero | Ratio (range) |\n|---|---|---|---|"
    )
    for width, count in CASES:
        words = [f"word{number}" for number in random.Random(1).choices(range(5000), k=width * count)]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            prepare(folder, [" ".join(words[at : at + width]) for at in range(0, len(words), width)])
            pairs = []
            for _ in range(arguments.runs):
                fed, ours = from_a_file(folder), through_pampero(folder, arguments.pampero.resolve())
                if fed[1] != words or ours[1] != words:
                    sys.exit("the words that came out are not those that went in")
                pairs.append((count / fed[0], count / ours[0]))
        ratios = [rate / alone for alone, rate in pairs]
        rates = " | ".join(f"{statistics.median(side):,.0f}" for side in zip(*pairs, strict=True))
        print(
            f"| {width} | {rates} | {statistics.median(ratios):.0%} ({min(ratios):.0%} to {max(ratios):.0%}) |"
        )


if __name__ == "__main__":
    main()
