"""Time `compare_images` beside blazediff with its fast codec; reading and decoding included.

Usage: python benchmarks/pixel_compare.py [CORPUS] [--rounds N]
Needs `pip install blazediff`. CORPUS holds pairs of screenshots named
`<page>-<kind>.expected.png` and `<page>-<kind>.actual.png`. The kinds `identical` and `reencoded`
are unchanged pages; every other kind is a changed one. With no CORPUS, pairs are rendered from the
fixture pages, which needs the `browser` extra.
"""

import argparse
import os
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from tabulate import tabulate

from ues import bundled, compare_images

UNCHANGED_SHARE = 0.9
SIZES = [(390, 844), (1280, 720), (1920, 1080)]
SCENES = [(name, *size) for name in ("shop", "catalogue") for size in SIZES]
SCENES.append(("catalogue", 1280, 8000))
CHANGES = {
    "identical": "",
    "label": "h1::after { content: '!' }",
    "colour": "button { color: crimson !important }",
    "shift": "body { padding-top: 7px }",
}


def render(corpus):
    from ues.browser.launch import chromium
    from ues.browser.settings import BrowserSettings

    with chromium(BrowserSettings()) as browser:
        page = browser.new_page()
        for name, width, height in SCENES:
            page.set_viewport_size({"width": width, "height": height})
            expected = None
            for kind, style in CHANGES.items():
                page.goto((bundled.FIXTURES / "pages" / f"{name}.html").as_uri())
                actual = page.screenshot(style=style)
                expected = expected or actual
                (corpus / f"{name}-{width}x{height}-{kind}.expected.png").write_bytes(expected)
                (corpus / f"{name}-{width}x{height}-{kind}.actual.png").write_bytes(actual)


def contenders():
    os.environ["BLAZEDIFF_PNG_ENABLED"] = "1"
    import blazediff

    return {
        "ues": lambda one, other: compare_images(one, other, threshold=16),
        "peer": lambda one, other: blazediff.compare(
            one, other, threshold=16 / 255, antialiasing=False
        ),
    }


def measure(corpus, rounds):
    """Kind -> contender -> for each pair, the median wall and CPU time in milliseconds."""
    tools = list(contenders().items())
    rng = random.Random(0)
    times = defaultdict(lambda: defaultdict(list))
    for expected in sorted(corpus.glob("*.expected.png")):
        name = expected.name.removesuffix(".expected.png")
        pair = str(expected), str(corpus / f"{name}.actual.png")
        samples = defaultdict(list)
        for _ in range(rounds):
            for tool, compare in rng.sample(tools, len(tools)):
                wall, cpu = time.perf_counter(), time.process_time()
                compare(*pair)
                samples[tool].append((time.perf_counter() - wall, time.process_time() - cpu))
        for tool, runs in samples.items():
            medians = [1000 * median(clock) for clock in zip(*runs, strict=True)]
            times[name.rpartition("-")[2]][tool].append(medians)
    return times


def means(pairs):
    return [mean(clock) for clock in zip(*pairs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.corpus:
            render(Path(scratch))
        times = measure(arguments.corpus or Path(scratch), arguments.rounds)
    rows = {kind: {tool: means(pairs) for tool, pairs in by.items()} for kind, by in times.items()}
    changed = [by for kind, by in times.items() if kind not in ("identical", "reencoded")]
    rows["all changed"], rows["suite, 90% identical"] = {}, {}
    for tool in ("ues", "peer"):
        rows["all changed"][tool] = means(pair for by in changed for pair in by[tool])
        rows["suite, 90% identical"][tool] = [
            UNCHANGED_SHARE * same + (1 - UNCHANGED_SHARE) * other
            for same, other in zip(rows["identical"][tool], rows["all changed"][tool], strict=True)
        ]
    table = [
        [kind, *by["ues"], *by["peer"], *(by["peer"][at] / by["ues"][at] for at in (0, 1))]
        for kind, by in rows.items()
    ]
    headers = ["Pairs", "UES ms", "CPU ms", "blazediff ms", "CPU ms", "Speed-up", "By CPU"]
    print(tabulate(table, headers, tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
