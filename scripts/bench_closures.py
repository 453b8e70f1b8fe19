"""Closes roads in the fleet's demo, and times how long it is until no vehicle is routed through them.

python3 scripts/bench_closures.py PAMPERO_FLEET [MAP]
"""

import json
import random
import signal
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import Any

VEHICLES, ROUNDS, PATIENCE = 1000, 20, 120
Place = tuple[float, float]


class Console:
    def __init__(self, url: str) -> None:
        self.url, self.opener = url, urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(self, path: str, method: str = "GET", body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"content-type": "application/json"}, method=method
        )
        with self.opener.open(request) as response:
            return json.load(response)

    def roads_in_use(self) -> Counter[Place]:
        """The middle of each, with the number of routes that take it."""
        lines = [
            it["geometry"]["coordinates"] for it in self.ask("routes.geojson")["features"] if it["geometry"]
        ]
        return Counter(((a[1] + b[1]) / 2, (a[0] + b[0]) / 2) for line in lines for a, b in pairwise(line))

    def routed(self) -> set[str]:
        """The vehicles that have a way to every stop."""
        vehicles = self.ask("api/state")["vehicles"]
        return {it["id"] for it in vehicles if {stop["state"] for stop in it["stops"]} == {"routed"}}


def until(what: str, look: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + PATIENCE
    while not look():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(pause)


def close(console: Console, place: Place) -> tuple[float, int, int]:
    """Returns the milliseconds, the vehicles that were on the road's way, and those left with no route."""
    lat, lon = place
    began = time.perf_counter()
    road = console.ask("api/closures", "POST", {"lat": lat, "lon": lon})
    until("new routes", lambda: not console.ask(f"api/road?lat={lat}&lon={lon}")["vehicles"], 0.01)
    taken = (time.perf_counter() - began) * 1000
    stranded = set(road["vehicles"]) - console.routed()
    console.ask(f"api/closures/{road['section']}", "DELETE")
    time.sleep(3)
    return taken, len(road["vehicles"]), len(stranded)


def measure(console: Console) -> None:
    until("the first routes", lambda: len(console.routed()) >= VEHICLES * 0.99, 1)
    print(
        "| Road | Closures | Vehicles on it, median and most | Left with no route | Median, ms | Worst, ms |"
    )
    print("|---|---|---|---|---|---|")
    chance = random.Random(1)
    choices: dict[str, Callable[[Counter[Place]], Place]] = {
        "Any on a route": lambda roads: chance.choice(list(roads.elements())),
        "The busiest": lambda roads: roads.most_common(1)[0][0],
    }
    for name, choose in choices.items():
        rounds = [close(console, choose(console.roads_in_use())) for _ in range(ROUNDS)]
        times, counts, stranded = zip(*rounds, strict=True)
        print(
            f"| {name} | {ROUNDS} | {median(counts):.0f}, {max(counts)} | {sum(stranded)} "
            f"| {median(times):,.0f} | {max(times):,.0f} |",
            flush=True,
        )


def main(program: str, road_map: str = "city:100000") -> None:
    command = [
        program,
        "demo",
        "--map",
        road_map,
        "--vehicles",
        str(VEHICLES),
        "--port",
        "0",
        "--http",
        "off",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            lines = (line.split()[-1] for line in demo.stdout or [] if line.startswith("the map is at"))
            measure(Console(next(lines, "") or sys.exit("the demo did not start")))
        finally:
            demo.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main(*sys.argv[1:])
