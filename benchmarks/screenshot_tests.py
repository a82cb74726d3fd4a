"""Time a passing screenshot test beside pytest-playwright-visual-snapshot.

Usage: python benchmarks/screenshot_tests.py [--rounds N]
Needs the `browser` extra and `pip install pytest-playwright-visual-snapshot`. Both tools run in one
pytest session and take turns, on the same pages, with their default settings. A test that only
opens the page shows the least that any tool could take.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from tabulate import tabulate

from ues import bundled
from ues.browser.site import Site

TESTS = """
import time
import pytest

SCENES = {{
    "small page, 390x844": ("shop.html", 390, 844, []),
    "small page, 1280x720": ("shop.html", 1280, 720, []),
    "large page, 1280x720": ("catalogue.html", 1280, 720, []),
    "large page, 1920x1080": ("catalogue.html", 1920, 1080, []),
    "large page, 1280x720, a mask": ("catalogue.html", 1280, 720, ["#checkout"]),
}}

@pytest.fixture
def maybe_page(request, tool, browser_name):
    return None if tool == "address" else request.getfixturevalue("page")

@pytest.mark.parametrize("tool", ["page", "address", "peer", "nothing"])
@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("turn", range({rounds}))
def test_page(maybe_page, ues_visual, assert_snapshot, record_property, turn, scene, tool):
    name, width, height, masks = SCENES[scene]
    if page := maybe_page:
        page.set_viewport_size({{"width": width, "height": height}})
        page.goto({folder!r} + name)
    started = time.perf_counter()
    if tool == "peer":
        assert_snapshot(page, mask_elements=masks)
    elif tool != "nothing":
        ues_visual.assert_matches(page or {folder!r} + name, masks=masks, viewport=(width, height))
    record_property("run", (scene, tool, time.perf_counter() - started))
"""
CONFTEST = """
import json

phases = []

def pytest_runtest_logreport(report):
    phases.append(report.duration)
    if report.when == "teardown":
        with open("times.jsonl", "a") as times:
            print(json.dumps([*dict(report.user_properties)["run"], sum(phases)]), file=times)
        phases.clear()
"""


def measure(folder, pages, rounds):
    (folder / "test_pages.py").write_text(TESTS.format(rounds=rounds, folder=pages))
    (folder / "conftest.py").write_text(CONFTEST)
    pytest = [sys.executable, "-m", "pytest", "-q"]
    # The peer fails every test that writes a baseline.
    subprocess.run([*pytest, "--ues-update", "--tb=no"], cwd=folder, stdout=sys.stderr, check=False)
    (folder / "times.jsonl").unlink()
    subprocess.run(pytest, cwd=folder, stdout=sys.stderr, check=True)
    times = defaultdict(lambda: defaultdict(list))
    for line in (folder / "times.jsonl").read_text().splitlines():
        scene, tool, *seconds = json.loads(line)
        times[scene][tool].append(seconds)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    site = Site.of(bundled.FIXTURES / "pages" / "shop.html")
    with tempfile.TemporaryDirectory() as folder, site.url() as url:
        times = measure(Path(folder), url.removesuffix("shop.html"), parser.parse_args().rounds)
    rows = []
    for scene, by_tool in times.items():
        page, address, peer, nothing = (
            [1000 * median(part) for part in zip(*by_tool[tool], strict=True)]
            for tool in ("page", "address", "peer", "nothing")
        )
        against = [
            (page[0], peer[0]),
            (page[1], peer[1]),
            (address[1], peer[1]),
            (nothing[1], peer[1]),
        ]
        cells = (f"{own:.0f} / {other:.0f} = {own / other:.2f}" for own, other in against)
        rows.append([scene, *cells])
    headers = ["ms, UES / peer", "The assertion", "Whole test, on `page`", "Whole test, by URL"]
    headers.append("On `page`, with no assertion")
    print(tabulate(rows, headers, tablefmt="github"))


if __name__ == "__main__":
    main()
