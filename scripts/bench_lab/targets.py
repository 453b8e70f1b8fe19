"""What the runs are held to."""

from dataclasses import dataclass
from statistics import median

from .processes import Figures

# For each engine, its figures in each round.
Rounds = dict[str, list[Figures]]


@dataclass(frozen=True)
class Target:
    title: str
    ours: str
    # With none, the figure stands by itself.
    peer: str | None
    goal: float
    figure: str = "per_s"
    # That of a figure by itself.
    unit: str = "×"

    @property
    def is_a_floor(self) -> bool:
        return self.figure == "per_s"

    def values(self, rounds: Rounds) -> list[float]:
        """One for each round. Empty if the case has not been run."""
        own = [run[self.figure] for run in rounds.get(self.ours, [])]
        if self.peer is None:
            return own
        return [ours / run[self.figure] for ours, run in zip(own, rounds.get(self.peer, []), strict=False)]

    def margins(self, rounds: Rounds) -> list[float]:
        """How many times better than the goal each round was."""
        return [it / self.goal if self.is_a_floor else self.goal / it for it in self.values(rounds)]

    def verdict(self, rounds: Rounds) -> str:
        margins = self.margins(rounds)
        return "met" if min(margins) >= 1 else "missed" if max(margins) < 1 else "inconclusive"

    def describe_goal(self) -> str:
        return f"{'at least' if self.is_a_floor else 'under'} {self.goal:g}{self.unit}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:#.2g}"


def spread(values: list[float], unit: str = "") -> str:
    return f"{figure(median(values))}{unit} ({figure(min(values))} to {figure(max(values))})"


TWO, TLS, HALF = "Pampero, 2 workers", "Pampero, 2 workers, TLS", "half of capacity"
TARGETS = [
    Target("Word count ÷ timely", "Pampero", "timely", 1.3),
    Target("Word count ÷ Flink", "Pampero", "Flink", 6),
    Target("Two workers ÷ timely's two processes", TWO, "timely, 2 processes", 1.2),
    Target("Two workers ÷ Flink's two task managers", TWO, "Flink, 2 task managers", 4),
    Target("Two workers, with TLS ÷ without", TLS, TWO, 0.8),
    Target("Exactly-once ÷ Flink with checkpoints", "Pampero, exactly-once", "Flink, checkpoints", 5),
    Target("Word count in YAML ÷ in Rust", "Pampero, YAML", "Pampero", 0.8),
    Target("Yahoo benchmark in YAML ÷ Flink", "Pampero, Yahoo", "Flink, Yahoo", 4),
    Target("p99 latency at light load", "Pampero, light load", None, 1, "p99_ms", " ms"),
    Target("p99 latency at light load ÷ Flink's", "Pampero, light load", "Flink, light load", 0.1, "p99_ms"),
    Target(f"p99 latency at {HALF} ÷ Flink's", f"Pampero, {HALF}", f"Flink, {HALF}", 0.1, "p99_ms"),
    Target("Worker memory ÷ Flink's", "Pampero", "Flink", 0.1, "peak_mib"),
    Target("An idle worker's use of a core", "Pampero, idle", None, 1, "worker_percent", "%"),
    Target("Submit to first tuple, YAML", "Pampero, idle", None, 500, "first_result_ms", " ms"),
    Target("Submit to first tuple, Rust", TLS, None, 500, "first_result_ms", " ms"),
]
