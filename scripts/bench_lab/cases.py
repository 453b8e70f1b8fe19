"""Each case runs its engines once, in turn, and yields their names and figures."""

import csv
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from checks import require, wait_for

from . import services
from .processes import Figures, cpu_seconds, figures_of, run

HERE = Path(__file__).resolve().parent
PEER = HERE.parent / "peers/run.sh"
LIGHT_LOAD = 1000

Runs = Iterator[tuple[str, Figures]]


@dataclass(frozen=True)
class Lab:
    built: Path
    folder: Path
    # Every run's size is multiplied by this.
    scale: float
    # A command to run a YAML topology under, in one process.
    under: tuple[str, ...] = ()

    @property
    def pampero(self) -> Path:
        return self.built / "pampero"

    @property
    def bench(self) -> Path:
        return self.built / "pampero-bench"

    @property
    def corpus(self) -> Path:
        return self.folder / "corpus.txt"

    @property
    def passes(self) -> int:
        return self.scaled(1500)

    def scaled(self, size: float) -> int:
        return max(1, round(size * self.scale))

    def word_count(self, *flags: str, variables: dict[str, str] | None = None) -> Figures:
        return figures_of(
            [self.bench, "word-count", self.corpus, f"--passes={self.passes}", *flags], variables
        )

    def flink_word_count(self, task_managers: int, checkpoints: str = "-") -> Figures:
        return figures_of([PEER, "flink", "WordCount", self.corpus, self.passes, checkpoints, task_managers])

    def run_yaml(
        self, name: str, records: int, **params: object
    ) -> tuple[Figures, list[dict[str, str]], str]:
        """Times the whole process. Also returns the rows that it wrote, and its summary."""
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "output.csv"
            flags = [f"--set={key}={value}" for key, value in {**params, "output": output}.items()]
            began, cpu = time.monotonic(), children_cpu_seconds()
            flags += [] if self.under else ["--workers=1"]
            summary = run([*self.under, self.pampero, "run", HERE / name, *flags]).stderr
            seconds, cpu = time.monotonic() - began, children_cpu_seconds() - cpu
            rows = list(csv.DictReader(output.read_text().splitlines()))
        return {"records": records, "per_s": records / seconds, "cpu_ns": cpu * 1e9 / records}, rows, summary


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_into_memory(files: list[Path]) -> None:
    """So that no engine waits for the disk."""
    run(["wc", "-l", *files, *files])


def yaml_word_count(lab: Lab) -> Figures:
    text, book = lab.corpus.read_text(), lab.folder / f"corpus-{lab.passes}-times.txt"
    if not book.exists() or book.stat().st_size != len(text) * lab.passes:
        with book.open("w") as file:
            file.writelines(text for _ in range(lab.passes))
        run(["sync", book])
    once = Counter(text.split())
    words = once.total() * lab.passes
    read_into_memory([book])
    figures, rows, summary = lab.run_yaml("word-count.yaml", words, input=book, passes=lab.passes)
    expected = [(word, (nth + 1) * lab.passes) for word, count in once.items() for nth in range(count)]
    require(sorted((it["word"], int(it["count"])) for it in rows) == sorted(expected), "the counts are wrong")
    executed = next(line.split()[4] for line in summary.splitlines() if line.split()[:2] == ["sink", "bolt"])
    require(executed == f"{words:,}", f"the sink took {executed} updates, and not {words:,}")
    return figures


def one_worker(lab: Lab) -> Runs:
    yield "plain loop", figures_of([PEER, "plain", lab.corpus, lab.passes])
    yield "timely", figures_of([PEER, "timely", lab.corpus, lab.passes, "threads"])
    yield "Pampero", lab.word_count()
    yield "Flink", lab.flink_word_count(1)
    yield "Pampero, YAML", yaml_word_count(lab)
    yield "Pampero, HashMap", lab.word_count("--hash-map")
    yield "Pampero, no acks", lab.word_count("--guarantee=at-most-once")


def two_workers(lab: Lab) -> Runs:
    yield "timely, 2 processes", figures_of([PEER, "timely", lab.corpus, lab.passes, "procs"])
    yield "Pampero, 2 workers", lab.word_count("--workers=2")
    with services.cluster(lab.pampero, slots=2, tls=True) as cluster:
        yield (
            "Pampero, 2 workers, TLS",
            lab.word_count("--workers=2", "--submit", variables=cluster.variables),
        )
    yield "Flink, 2 task managers", lab.flink_word_count(2)


def exactly_once(lab: Lab) -> Runs:
    # So that the timed part has about as many checkpoints as Flink's.
    longer = replace(lab, scale=6 * lab.scale)
    yield "Pampero, exactly-once", longer.word_count("--guarantee=exactly-once")
    with tempfile.TemporaryDirectory() as store:
        yield "Flink, checkpoints", lab.flink_word_count(1, store)


def ad_events(lab: Lab) -> tuple[Path, int]:
    """Their folder, and how many there are."""
    # Flink marks its progress in steps of 65,536.
    events = max(lab.scaled(20_000_000), 0 if lab.under else 2_000_000)
    folder = lab.folder / f"ad-events-{events}"
    if not (folder / "expected.csv").exists():
        run([lab.bench, "ad-events", folder, f"--events={events}"])
    return folder, events


def yaml_yahoo(lab: Lab) -> Figures:
    folder, events = ad_events(lab)
    with services.postgres() as url:
        table = "CREATE TABLE ads (ad_id text PRIMARY KEY, campaign_id text)"
        run(
            [
                "psql",
                "-X",
                "-vON_ERROR_STOP=1",
                "-c",
                table,
                "-c",
                f"\\copy ads FROM '{folder}/ads.csv' csv",
                url,
            ]
        )
        read_into_memory(list(folder.glob("events/*")))
        figures, rows, _ = lab.run_yaml("ad-campaigns.yaml", events, folder=folder, database=url)
    found = [f"{it['campaign_id']},{it['window_start']},{it['views']}" for it in rows]
    require(sorted(found) == sorted((folder / "expected.csv").read_text().split()), "the views are wrong")
    return figures


def yahoo(lab: Lab) -> Runs:
    yield "Pampero, Yahoo", yaml_yahoo(lab)
    folder, events = ad_events(lab)
    read_into_memory(list(folder.glob("events/*")))
    yield "Flink, Yahoo", figures_of([PEER, "flink", "AdCampaigns", folder, events])


def latency(lab: Lab) -> Runs:
    def send(engine: str, tuples: int, rate: int) -> Figures:
        if engine == "Flink":
            return figures_of([PEER, "flink", "Latency", tuples, rate])
        return figures_of([lab.bench, "latency", f"--tuples={tuples}", f"--rate={rate}"])

    def paced(engine: str, rate: float) -> Figures:
        return send(engine, lab.scaled(8 * rate), round(rate))

    capacity = {}
    for engine in ["Pampero", "Flink"]:
        capacity[engine] = send(engine, lab.scaled(40_000_000), 0)["per_s"]
        yield f"{engine}, light load", paced(engine, LIGHT_LOAD)
        yield f"{engine}, half of capacity", paced(engine, capacity[engine] / 2)
    yield "Pampero, half of Flink's capacity", paced("Pampero", capacity["Flink"] / 2)


def idle(lab: Lab) -> Runs:
    with services.cluster(lab.pampero, slots=2, tls=True) as cluster, tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder) / "input.txt", Path(folder) / "output.txt"
        source.write_text("wind\n")
        began = time.monotonic()
        cluster.run("submit", HERE / "idle.yaml", f"--set=input={source}", f"--set=output={output}")
        wait_for("the first tuple", lambda: output.exists() and output.read_text() == "wind\t1\n", 0.002)
        figures = {"first_result_ms": (time.monotonic() - began) * 1e3}

        wait_for("the workers", lambda: all(it["pid"] for it in cluster.read("describe", "idle")["workers"]))
        workers = [worker["pid"] for worker in cluster.read("describe", "idle")["workers"]]
        groups = {"worker": workers, **{name: [pid] for name, pid in cluster.pids.items()}}
        time.sleep(2 * lab.scale)
        before = {pid: cpu_seconds(pid) for pids in groups.values() for pid in pids}
        time.sleep(seconds := 5 * lab.scale)
        for name, pids in groups.items():
            figures[f"{name}_percent"] = max(cpu_seconds(pid) - before[pid] for pid in pids) / seconds * 100
        yield "Pampero, idle", figures


CASES: dict[str, Callable[[Lab], Runs]] = {
    case.__name__.replace("_", "-"): case
    for case in [one_worker, two_workers, exactly_once, yahoo, latency, idle]
}
