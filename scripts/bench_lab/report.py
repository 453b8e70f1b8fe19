"""The rounds as Markdown tables."""

from collections.abc import Iterable
from statistics import median

from .targets import TARGETS, Rounds, figure, spread


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    """Empty if there are no rows."""
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]]) if lines[1:] else ""


def tables(rounds: Rounds, is_in_full: bool) -> str:
    def all_of(engine: str, key: str, scale: float = 1) -> list[float]:
        return [run[key] / scale for run in rounds[engine] if key in run]

    def middle(engine: str, key: str) -> str:
        return figure(median(values)) if (values := all_of(engine, key)) else ""

    def having(key: str) -> list[str]:
        return [engine for engine in rounds if all_of(engine, key)]

    targets = (
        [
            it.title,
            spread(it.values(rounds), it.unit),
            it.describe_goal(),
            it.verdict(rounds) if is_in_full else "none, after a short run",
        ]
        for it in TARGETS
        if it.values(rounds)
    )
    speeds = (
        [it, spread(all_of(it, "per_s", 1e6)), middle(it, "cpu_ns"), middle(it, "peak_mib")]
        for it in having("cpu_ns")
    )
    delays = (
        [it, middle(it, "per_s"), middle(it, "p50_ms"), spread(all_of(it, "p99_ms"))]
        for it in having("p99_ms")
    )
    processes = ["worker", "supervisor", "nimbus", "etcd"]
    idle = ([it, *(middle(it, f"{name}_percent") for name in processes)] for it in having("worker_percent"))
    all_tables = [
        table(["Case", "Median (range)", "Target", "Verdict"], targets),
        table(["Engine", "M records/s", "CPU ns a record", "Peak MiB"], speeds),
        table(["Spout to sink", "Tuples/s", "p50, ms", "p99, ms"], delays),
        table(["% of a core", *processes], idle),
    ]
    return "\n\n".join(filter(None, all_tables))
