"""Times the source manager's queries, edits and changes of interest, and checks their results.

python3 scripts/bench_sources.py PAMPERO
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

SIDE, ROUNDS, BOX = 100, 20, 5
KINDS = ["Loop", "Radar", "Camera", "Microphone"]
PREFIXES = """@prefix : <urn:city:> . @prefix pampero: <urn:pampero:> .
@prefix geo: <http://www.w3.org/2003/01/geo/wgs84_pos#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
"""
TOPOLOGY = """name: watch
params: {port: , sink: }
spouts:
  sensors: {discover: {query: "SELECT ?source { ?source a <urn:city:Nothing> }", fields: [speed]}}
  queries: {tcp: {listen: "${port}"}}
bolts:
  interest: {from: queries, refine: {spout: sensors, field: value}}
  out: {from: sensors, tcp: {connect: "127.0.0.1:${sink}"}}
"""


def sensor(name: str, row: int, column: int) -> str:
    return (
        f":{name} a :{KINDS[(row + column) % 4]} ; :in :district-{row // 10}-{column // 10} ; "
        f"geo:lat 43.{row:03} ; geo:long 7.{column:03} ; pampero:connector 'generate' ; "
        f"pampero:settings '{{rate: 10, fields: {{speed: n + {row * SIDE + column}}}}}' .\n"
    )


def catalogue() -> str:
    axioms = [f":{kind} rdfs:subClassOf :Sensor .\n" for kind in KINDS]
    axioms.append(":Loop owl:disjointWith :Camera . :in a owl:TransitiveProperty ; rdfs:range :Place .\n")
    places = (
        f":district-{n // 10}-{n % 10} :in :ward-{n // 10} . :ward-{n // 10} :in :city .\n"
        for n in range(100)
    )
    sensors = (sensor(f"s-{row}-{column}", row, column) for row in range(SIDE) for column in range(SIDE))
    return "".join([*axioms, *places, *sensors])


def box(nth: int) -> tuple[str, set[str]]:
    """A query for a box, and the sources in it."""
    row, column = nth * BOX % SIDE, nth * 7 * BOX % SIDE
    query = (
        "SELECT ?source { ?source a <urn:city:Sensor> ; geo:lat ?lat ; geo:long ?long FILTER("
        f"?lat >= 43.{row:03} && ?lat < 43.{row + BOX:03} && ?long >= 7.{column:03} && ?long < 7.{column + BOX:03}) }}"
    )
    return query, {f"urn:city:s-{row + n // BOX}-{column + n % BOX}" for n in range(BOX * BOX)}


def report(what: str, work: Callable[[int], object], rounds: int = ROUNDS) -> None:
    times = []
    for nth in range(rounds):
        began = time.perf_counter()
        work(nth)
        times.append((time.perf_counter() - began) * 1000)
    print(f"| {what} | {rounds} | {median(times):,.0f} | {max(times):,.0f} |", flush=True)


class Bench:
    def __init__(self, pampero: str, nimbus: str, folder: Path) -> None:
        self.words, self.folder = [pampero, f"--nimbus={nimbus}"], folder

    def run(self, *words: str) -> str:
        return subprocess.run([*self.words, *words], stdout=subprocess.PIPE, text=True, check=True).stdout

    def loading(self, turtle: str) -> list[str]:
        (self.folder / "more.ttl").write_text(PREFIXES + turtle)
        return ["sources", "load", str(self.folder / "more.ttl")]

    def find(self, query: str, expected: set[str]) -> None:
        rows = json.loads(self.run("sources", "query", "--json", query))["results"]["bindings"]
        if {row["source"]["value"] for row in rows} != expected:
            sys.exit(f"{query} has found {rows}")

    def district(self, nth: int) -> None:
        inside = {f"urn:city:s-{nth % 10 * 10 + n // 10}-{n % 10}" for n in range(100)}
        self.find(
            f"SELECT ?source {{ ?source <urn:city:in> <urn:city:district-{nth % 10}-0> ; a <urn:city:Sensor> }}",
            inside,
        )

    def interests(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as sink, socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
            free.close()
            (self.folder / "watch.yaml").write_text(TOPOLOGY)
            self.run(
                "submit",
                str(self.folder / "watch.yaml"),
                f"--set=port={port}",
                f"--set=sink={sink.getsockname()[1]}",
            )
            while json.loads(self.run("describe", "watch", "--json"))["status"] != "active":
                time.sleep(0.05)
            asker = socket.create_connection(("127.0.0.1", port))
            asker.sendall(f"{box(19)[0]}\n".encode())
            sink.settimeout(60)
            connection = sink.accept()[0]
            connection.settimeout(60)
            tuples = connection.makefile()

            def change(nth: int) -> None:
                query, wanted = box(nth)
                asker.sendall(f"{query}\n".encode())
                heard: set[str] = set()
                while heard != wanted:
                    source = json.loads(tuples.readline())["source"]
                    heard = heard | {source} if source in wanted else set()

            report("A change of interest", change)
            self.run("kill", "watch")

    def all(self) -> None:
        print("| | Runs | Median, ms | Worst, ms |\n|---|---|---|---|")
        report("`pampero cluster`", lambda _: self.run("cluster"))
        words = self.loading(catalogue())
        report("Loading them all", lambda _: self.run(*words), 1)
        report("A location query, by latitude and longitude", lambda nth: self.find(*box(nth)))
        report("A location query, by district", self.district)
        self.interests()
        report("Adding a source", lambda nth: self.run(*self.loading(sensor(f"new-{nth}", 99, 999))))
        report("Moving one", lambda nth: self.run(*self.loading(f":new-{nth} geo:lat 44.0 .")))
        report("Removing one", lambda nth: self.run("sources", "remove", f"urn:city:s-{nth}-99"))
        report(
            "Changing the ontology",
            lambda nth: self.run(*self.loading(f":Sensor rdfs:subClassOf :Kind-{nth} .")),
            3,
        )
        words = [*self.words, *self.loading(":Sensor rdfs:subClassOf :Device .")]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as change:
            report("The first query again, during such a change", lambda nth: self.find(*box(nth)), 5)
            if change.poll() is not None or change.wait() != 0:
                sys.exit("the change was over before the queries, or has failed")


def main(pampero: str) -> None:
    words = [pampero, "dev", "--listen=127.0.0.1:0", "--http=off"]
    quiet = {**os.environ, "RUST_LOG": "warn"}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=quiet) as dev,
    ):
        try:
            assert dev.stdout
            Bench(pampero, dev.stdout.readline().strip().split("=")[1], Path(folder)).all()
        finally:
            dev.terminate()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
