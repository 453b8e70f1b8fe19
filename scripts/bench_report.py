"""Turn the JSON lines of scripts/bench into Markdown tables."""

import json
import sys
from collections import defaultdict
from statistics import median

Run = dict[str, float]

SLOW_SINK = "pampero-2w-slow-sink"
# Ours, the peer, and the target if there is one.
RATIOS: list[tuple[str, str, float | None]] = [
    ("pampero-1w", "flink", 3),
    ("pampero-2w", "flink-2tm", 2),
    ("pampero-2w", "flink", 2),
    ("pampero-1w", "timely-threads-mimalloc", None),
    ("pampero-2w", "timely-procs-mimalloc", None),
    ("pampero-1w", "plain", None),
    ("pampero-1w", "pampero-1w-no-acks", None),
]


def spread(values: list[float]) -> str:
    return f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def verdict(ratios: list[float], target: float | None) -> str:
    if target is None:
        return ""
    if min(ratios) >= target:
        return f"{target:g}×: met"
    return f"{target:g}×: " + ("missed" if max(ratios) < target else "inconclusive")


def main() -> None:
    runs: defaultdict[str, list[Run]] = defaultdict(list)
    for line in sys.stdin:
        run = json.loads(line)
        runs[run["peer"]].append(run)
    slow_runs = runs.pop(SLOW_SINK)

    print("| Engine | M words/s | CPU ns a word | Peak MiB | First result, ms |")
    print("|---|---|---|---|---|")
    for engine, own in runs.items():
        speed = spread([run["words_per_s"] / 1e6 for run in own])
        keys = ["cpu_s_per_1e9_words", "peak_rss_mib", "first_result_ms"]
        others = " | ".join(f"{median(run[key] for run in own):.0f}" for key in keys)
        print(f"| {engine} | {speed} | {others} |")

    print("\n| Ratio of words/s, round by round | Median (range) | Target |")
    print("|---|---|---|")
    for ours, peer, target in RATIOS:
        pairs = zip(runs[ours], runs[peer], strict=True)
        ratios = [a["words_per_s"] / b["words_per_s"] for a, b in pairs]
        print(f"| {ours} ÷ {peer} | {spread(ratios)} | {verdict(ratios, target)} |")

    print("\n| Largest worker in any run | Peak MiB |")
    print("|---|---|")
    groups = {name: runs[name] for name in ("pampero-1w", "pampero-2w")}
    for run in slow_runs:
        groups[f"{SLOW_SINK}, timed for {run['window_s']:.0f} s"] = [run]
    for name, own in groups.items():
        print(f"| {name} | {max(run['worker_peak_rss_mib'] for run in own):.0f} |")


if __name__ == "__main__":
    main()
