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

    def versions(self) -> dict[str, int]:
        return {it["id"]: it["version"] for it in self.ask("api/state")["vehicles"]}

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
    """Returns the milliseconds until the last new route, how many there were, and how many lack a way to a stop."""
    lat, lon = place
    before, began = console.versions(), time.perf_counter()
    road = console.ask("api/closures", "POST", {"lat": lat, "lon": lon})
    waiting, waited = set(road["vehicles"]), dict[str, float]()

    def is_clear() -> bool:
        still = console.ask(f"api/road?lat={lat}&lon={lon}")["vehicles"]
        waited.update(dict.fromkeys(waiting.difference(still), (time.perf_counter() - began) * 1000))
        waiting.intersection_update(still)
        return not waiting

    until("new routes", is_clear, 0.02)
    # The page's routes can be 5 s old, so some were past the road already, and have kept their routes.
    rerouted = {it for it, version in console.versions().items() if it in waited and version != before[it]}
    stranded = rerouted - console.routed()
    console.ask(f"api/closures/{road['section']}", "DELETE")
    time.sleep(2)
    return max((waited[it] for it in rerouted), default=0), len(rerouted), len(stranded)


def measure(console: Console) -> None:
    until("the first routes", lambda: len(console.routed()) >= VEHICLES * 0.99, 1)
    print(
        "| Road | Closures | Vehicles rerouted, median and most | Left with no route | Median, ms | Worst, ms |"
    )
    print("|---|---|---|---|---|---|")
    chance = random.Random(1)
    choices: dict[str, Callable[[Counter[Place]], Place]] = {
        "Any on a route": lambda roads: chance.choice(list(roads.elements())),
        "The busiest": lambda roads: roads.most_common(1)[0][0],
    }
    for name, choose in choices.items():
        rounds = [close(console, choose(console.roads_in_use())) for _ in range(ROUNDS)]
        times, counts, stranded = zip(*(it for it in rounds if it[1]), strict=True)
        print(
            f"| {name} | {len(times)} | {median(counts):.0f}, {max(counts)} | {sum(stranded)} "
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
