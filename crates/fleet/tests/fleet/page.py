"""Uses the demo's page in Chromium: page.py URL"""

import math
import re
import shutil
import sys
import time

from playwright.sync_api import expect, sync_playwright

PATIENCE = 90
HOSTILE = "<img src=x onerror=alert(1)>"
COUNT_PIXELS = """name => {
    const canvas = document.querySelector("canvas");
    const wanted = getComputedStyle(canvas).getPropertyValue(name).match(/\\w\\w/g).map((it) => parseInt(it, 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
        count += data[at + 3] > 0 && wanted.every((it, channel) => Math.abs(it - data[at + channel]) < 6);
    }
    return count;
}"""


def until(what, look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_at(page, bounds, place):
    """The map is centred, and fills 92% of the canvas."""
    (west, south), (east, north) = bounds
    box, squeeze = page.locator("canvas").bounding_box(), math.cos(math.radians((south + north) / 2))
    scale = 0.92 * min(box["width"] / (east - west) / squeeze, box["height"] / (north - south))
    right, up = (place[0] - (west + east) / 2) * squeeze, place[1] - (south + north) / 2
    page.mouse.click(box["width"] / 2 + right * scale, box["height"] / 2 - up * scale)


def dispatch(page, url):
    def get(path):
        return page.request.get(url + path).json()

    def long_route():
        routes = [it for it in get("routes.geojson")["features"] if it["geometry"]]
        return next((it for it in routes if len(it["geometry"]["coordinates"]) > 20), None)

    page.goto(url)
    expect(page.get_by_role("status")).to_have_text(re.compile(r"^4 vehicles, [1-9]\d* active sensor"))
    for colour in ["--street", "--route", "--van", "--sensor"]:
        until(colour, lambda colour=colour: page.evaluate(COUNT_PIXELS, colour) > 10)
    places = [it["at"] for it in get("api/state")["vehicles"]]
    until("driving", lambda: all(it["at"] not in places for it in get("api/state")["vehicles"]))

    route, bounds = until("a long route", long_route), get("api/map")["bounds"]
    press(page, route["id"])
    expect(page.get_by_role("list", name="Stops").get_by_role("listitem").first).to_contain_text("min")
    middle = [(a + b) / 2 for a, b in zip(*route["geometry"]["coordinates"][14:16], strict=True)]
    road = f"api/road?lat={middle[1]}&lon={middle[0]}"
    assert route["id"] in get(road)["vehicles"]
    click_at(page, bounds, middle)
    press(page, "Close road")
    expect(page.get_by_role("list", name="Closures")).to_contain_text(get(road)["name"])
    until("the new route", lambda: get(road)["vehicles"] == [])
    until("the closure to be drawn", lambda: page.evaluate(COUNT_PIXELS, "--closed") > 10)
    press(page, "Reopen")
    expect(page.get_by_role("list", name="Closures")).to_be_hidden()

    rides = page.get_by_role("list", name="Rides")
    click_at(page, bounds, middle)
    press(page, "Pick up here")
    for address, outcome in [("120 cedar avenue", r"(assigned|aboard): van-\d"), (HOSTILE, "refused")]:
        page.get_by_label("To", exact=True).fill(address)
        press(page, "Request")
        expect(rides).to_contain_text(re.compile(outcome))
        page.get_by_label("From", exact=True).fill("Birch Street")
    expect(rides).to_contain_text(f"the map has no address `{HOSTILE}`")

    press(page, "Cancel")
    expect(rides).to_contain_text("cancelled")

    page.get_by_label("Stop", exact=True).fill("30 Hazel Street")
    press(page, "Add")
    expect(page.get_by_role("list", name="Stops")).to_contain_text("30 Hazel Street")
    press(page, "Remove")
    expect(page.get_by_role("list", name="Stops")).not_to_contain_text("30 Hazel Street")


def main(url):
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
        page.on("pageerror", faults.append)
        page.on("request", lambda it: it.url.startswith(url) or faults.append(it.url))
        dispatch(page, url)
        assert not faults, faults
        browser.close()


if __name__ == "__main__":
    main(sys.argv[1])
