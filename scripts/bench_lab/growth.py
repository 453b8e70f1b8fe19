"""Measure how time and memory grow with the keys, the tuples' size, the tasks, the topologies and the cluster.

The case `cluster` runs once, at full size.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from checks import Failure

from . import crowd, services
from .arguments import arguments
from .cases import HERE, Lab
from .processes import Figures, figures_of, memory_mib, run
from .report import table
from .targets import figure, spread

SHAPES = [crowd.Shape(100, 10, 1000), crowd.Shape(1000, 100, 1000), crowd.Shape(1000, 1, 100_000)]
CROWD_ROWS = {
    "submit_ms": "Scheduling a topology, ms",
    "slowest_submit_ms": "The slowest",
    "loss_ms": "Replacing a lost host, ms",
    "slowest_loss_ms": "The slowest",
    "rest_writes": "etcd's writes a second, at rest",
    "reading_writes": "The same while every spout reads",
    "reading_nimbus_percent": "Nimbus, % of a core",
    "reading_etcd_percent": "etcd, % of a core",
    "nimbus_mib": "Nimbus, peak MiB",
    "etcd_mib": "etcd, peak MiB",
}


def with_keys(lab: Lab, keys: int) -> Figures:
    corpus = lab.folder / f"corpus-with-{keys}-keys.txt"
    if not corpus.exists():
        corpus.write_text(run([sys.executable, HERE.parent / "peers/gen_corpus.py", keys, 100_000]).stdout)
    return figures_of([lab.bench, "word-count", corpus, f"--passes={lab.scaled(50)}"])


def with_bytes(lab: Lab, size: int) -> Figures:
    tuples = max(10, lab.scaled(2e9 / size))
    return figures_of([lab.bench, "latency", f"--tuples={tuples}", "--rate=0", f"--padding={size}"])


def with_tasks(lab: Lab, tasks: int) -> Figures:
    flags = [f"--passes={lab.scaled(300)}", f"--tasks={tasks // 3}"]
    return figures_of([lab.bench, "word-count", lab.corpus, *flags])


def with_topologies(lab: Lab, count: int) -> Figures:
    """All at once on one supervisor, timed from the first submit until the last has finished."""
    passes = lab.scaled(300)
    with services.cluster(lab.pampero, slots=count, tls=False) as it, ThreadPoolExecutor(count) as pool:
        words = [lab.bench, "word-count", lab.corpus, f"--passes={passes}", "--submit"]
        began = time.monotonic()
        runs = list(pool.map(figures_of, [words] * count, [it.variables] * count))
        seconds = time.monotonic() - began
        peaks = [run["peak_mib"] for run in runs] + [memory_mib(pid, "VmHWM") for pid in it.pids.values()]
    return {"per_s": count * passes * len(lab.corpus.read_text().split()) / seconds, "peak_mib": sum(peaks)}


def tenfold(what: str, size: int, measure: Callable[[Lab, int], Figures]) -> Callable[[Lab, int], str]:
    def report(lab: Lab, rounds: int) -> str:
        pairs = [(measure(lab, size), measure(lab, 10 * size)) for _ in range(rounds)]

        def row(title: str, value: Callable[[Figures], float]) -> list[str]:
            medians = [figure(median(map(value, runs))) for runs in zip(*pairs, strict=True)]
            return [title, *medians, spread([value(large) / value(small) for small, large in pairs], "×")]

        rows = [row("ns a tuple", lambda it: 1e9 / it["per_s"]), row("Peak MiB", lambda it: it["peak_mib"])]
        return table([what, f"{size:,}", f"{10 * size:,}", "Ratio"], rows)

    return report


def cluster(lab: Lab, _rounds: int) -> str:
    runs = [crowd.measure(lab, shape) for shape in SHAPES]
    rows = (
        [title, *(figure(it[key]) if it[key] else "0" for it in runs)] for key, title in CROWD_ROWS.items()
    )
    return table(["", *map(str, SHAPES)], rows)


CASES = {
    "keys": tenfold("Keys", 10_000, with_keys),
    "tuple-size": tenfold("Bytes in a tuple", 1000, with_bytes),
    "tasks": tenfold("Tasks in a worker", 100, with_tasks),
    "topologies": tenfold("Topologies", 2, with_topologies),
    "cluster": cluster,
}


def main() -> int:
    args = arguments("scripts/bench-growth", __doc__, CASES)
    try:
        for name in args.only:
            print(CASES[name](Lab(args.built, args.dir, args.scale), args.rounds), end="\n\n", flush=True)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
