"""Uses the web UI in Chromium: browser.py SCENARIO URL [ARGUMENT...]"""

import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000
LAPTOP = {"width": 1366, "height": 768}
HOSTILE = "<img src=x onerror="


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def findings(page):
    return page.get_by_role("list", name="Findings")


def expect_to_change(locator):
    expect(locator).not_to_have_text(locator.text_content())


def rebalance(page, url):
    page.goto(url)
    expect(page.get_by_role("table", name="Topologies")).to_contain_text("charge is the bottleneck")
    page.get_by_role("link", name="slow").click()
    acked = page.get_by_role("table", name="Components").locator("tr[data-key=orders] td").nth(5)
    expect_to_change(acked)
    expect_to_change(acked)
    expect(page.locator(".graph .rate")).to_have_text([re.compile(r"^[1-9][\d.]*/s$")] * 3)
    expect(page.locator(".chart .line").first).to_have_attribute("d", re.compile("L"))
    flagged = page.locator(".graph .flagged")
    expect(flagged).to_have_attribute("aria-label", re.compile("^charge: bolt, the bottleneck"))

    findings(page).get_by_role("button", name=re.compile("Rebalance to")).click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("orders").fill("2")
    press(dialog, "Rebalance")
    expect(dialog.get_by_role("alert")).to_contain_text("no more executors than its tasks")
    dialog.get_by_label("orders").fill("1")
    press(dialog, "Rebalance")
    expect(findings(page)).to_contain_text("Nothing is holding slow back")
    expect(flagged).to_have_count(0)


def panels(page, url):
    page.goto(f"{url}/#/topology/rejects")
    expect(findings(page)).to_contain_text(HOSTILE)
    panel = page.get_by_role("tabpanel")
    for tab, text in [("Errors", HOSTILE), ("Workers", "MiB"), ("Logs", HOSTILE), ("Tuples", HOSTILE)]:
        page.get_by_role("tab", name=tab).click()
        expect(panel).to_contain_text(text)
        expect(page.locator("main img")).to_have_count(0)
    panel.get_by_label("Component").select_option("charge")
    expect(panel).to_contain_text("charge:tens")

    page.locator(".graph [data-key=charge]").click()
    expect(page.get_by_role("table", name="Its own metrics")).to_contain_text('orders "seen"')
    expect(page.get_by_role("table", name="Errors")).to_contain_text(
        re.compile(r"\d\d:\d\d:\d\d.*is declined")
    )
    press(page, "Start sampling")
    expect(page.get_by_role("table", name="Tuples")).to_contain_text(HOSTILE)
    expect(page).to_have_title("charge · rejects · Pampero")
    page.goto(f"{url}/#/topology/%3Cimg%20src=x%3E")
    expect(page.get_by_role("heading")).to_have_text("Not found")
    expect(page.locator("main img")).to_have_count(0)

    page.goto(f"{url}/#/topology/none?tab=checkpoints")
    expect(page.get_by_role("table", name="Checkpoints")).to_contain_text("/checkpoints/")
    for button, status in [("Deactivate", "inactive"), ("Activate", "active")]:
        press(page, button)
        expect(page.locator(".title .pill")).to_have_text(status)
    press(page, "Kill…")
    press(page.get_by_role("dialog"), "Kill")
    expect(page.get_by_role("table", name="Topologies").get_by_role("link")).to_have_text(["rejects"])


def keyboard(page, url):
    page.goto(f"{url}/#/topology/wide")
    expect(page.locator(".graph .flagged")).to_have_attribute("data-key", "charge")
    boxes = page.locator(".graph .box").evaluate_all(
        "all => all.map(it => it.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 50
    for box in boxes:
        assert 0 <= box["left"] and box["right"] <= LAPTOP["width"] and box["bottom"] <= LAPTOP["height"], box
        assert box["height"] >= 24, box
    for one, other in itertools.combinations(boxes, 2):
        assert abs(one["x"] - other["x"]) >= one["width"] or abs(one["y"] - other["y"]) >= one["height"]

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab does not reach {selector}")

    tab_to(".graph a")
    for key, name in [("ArrowLeft", "parse"), ("ArrowRight", "charge")]:
        page.keyboard.press(key)
        # An update must not take the focus away.
        expect_to_change(page.locator(".title .hint"))
        expect(page.locator(":focus")).to_have_attribute("data-key", name)
    tab_to("[role=tab]")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("tabpanel")).to_have_text("No errors.")
    page.keyboard.press("Shift+Tab")
    page.locator(".graph [data-key=charge]").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("charge")

    root = page.locator("html")
    page.emulate_media(color_scheme="dark")
    expect(root).to_have_css("background-color", "rgb(15, 19, 26)")
    press(page, "Light theme")
    page.reload()
    expect(root).to_have_css("background-color", "rgb(244, 246, 249)")


def histogram(page, url):
    page.goto(f"{url}/#/topology/histogram-live/component/recent")
    card = page.get_by_role("region", name="Histogram")
    expect(card.get_by_role("option")).to_have_text(["oven-1", "oven-2", "oven-3"])
    expect(card).to_contain_text(re.compile(r"[1-9]\d* buckets? by free-lines, deviation 20"))
    expect_to_change(card.locator(".caption"))
    chart = card.get_by_role("img")
    expect(chart).to_have_attribute("aria-label", re.compile("from 1[567]"))
    card.get_by_label("Key").select_option("oven-3")
    expect(chart).to_have_attribute("aria-label", re.compile("from (19|2)"))
    assert chart.locator("rect").count() > 50
    chart.hover()
    expect(card.locator(".key b")).to_have_text([re.compile(r"^[\d.]+$")] * 2)
    page.goto(f"{url}/#/topology/histogram-live/component/queries")
    expect(page.get_by_role("heading", level=1)).to_have_text("queries")
    expect(card).to_have_count(0)


def streams(page, url):
    page.goto(url)
    row = page.get_by_role("table", name="Shared streams").locator("tr[data-key=positions]")
    expect(row).to_contain_text(re.compile(r"live.*positions.*traffic.*driver, lat.*privacy.*no[1-9]"))
    row.get_by_role("link", name="positions").click()
    press(page, "Kill…")
    dialog = page.get_by_role("dialog")
    press(dialog, "Kill")
    expect(dialog.get_by_role("alert")).to_contain_text("is read by traffic")
    dialog.get_by_label("Even if other topologies read its streams").check()
    press(dialog, "Kill")
    expect(row).to_contain_text("awaited")


def sign_in(page, link, _authority, who, topology):
    heading = page.get_by_role("heading", level=1)
    page.goto(link.split("#")[0])
    expect(heading).to_have_text("Sign in")
    page.goto(link)
    expect(page.get_by_role("banner")).to_contain_text(who)
    assert "sign-in" not in page.url
    page.get_by_role("link", name=topology).click()
    page.reload()
    expect(page.get_by_role("button", name="Kill…")).to_be_enabled(enabled="viewer" not in who)
    press(page, "Sign out")
    expect(heading).to_have_text("Sign in")
    page.goto(link)
    expect(page.get_by_role("main")).to_contain_text("This link has been used")


def trust(authority, home):
    """As a user would, so that Chromium checks nimbus's certificate."""
    folder = Path(home, ".pki/nssdb")
    folder.mkdir(parents=True)
    for words in [["-N", "--empty-password"], ["-A", "-t", "C,,", "-n", "pampero", "-i", authority]]:
        subprocess.run(["certutil", "-d", f"sql:{folder}", *words], check=True)


def main(scenario, url, *arguments):
    scenarios = [rebalance, panels, keyboard, histogram, streams, sign_in]
    steps = {it.__name__.replace("_", "-"): it for it in scenarios}[scenario]
    expect.set_options(timeout=PATIENCE_MS)
    # Chromium's socket needs a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as home, sync_playwright() as playwright:
        if steps is sign_in:
            trust(arguments[0], home)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            env={**os.environ, "HOME": home, "TMPDIR": home},
            args=[
                "--no-proxy-server",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
            ],
        )
        page = browser.new_page(viewport=LAPTOP, color_scheme="light")
        page.set_default_timeout(PATIENCE_MS)
        troubles, sites = [], set()
        page.on("pageerror", troubles.append)
        page.on("console", lambda it: "status of 4" in it.text or troubles.append(it.text))
        page.on("request", lambda request: sites.add(urlsplit(request.url).netloc))
        try:
            steps(page, url, *arguments)
        finally:
            print(troubles, page.locator("body").inner_text(), file=sys.stderr)
            browser.close()
        assert not troubles and sites == {urlsplit(url).netloc}, sites


if __name__ == "__main__":
    main(*sys.argv[1:])
