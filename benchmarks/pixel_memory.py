"""Peak memory of `ues visual compare` on a 1280x20000 pair in which every row changes.

Usage: python benchmarks/pixel_memory.py (on Linux, where the peak is counted in kilobytes)
"""

import os
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

from tabulate import tabulate

WIDTH, HEIGHT = 1280, 20_000
RUNS = [
    ("RGB", []),
    ("RGBA", []),
    ("RGB", ["--images", "failure"]),
    ("RGB", ["--ignore-antialiasing"]),
    ("RGB", ["--min-ssim", "0.99"]),
    ("RGBA", ["--images", "failure"]),
]


def draw_pair(folder):
    from PIL import Image, ImageDraw

    tile = Image.new("RGB", (WIDTH, 100), "white")
    for top in range(0, 100, 10):
        ImageDraw.Draw(tile).text((0, top), f"Line {top} of a long page of text. " * 12, "black")
    for name, shift in (("expected", 0), ("actual", 3)):
        page = Image.new("RGB", (WIDTH, HEIGHT), "white")
        for top in range(0, HEIGHT, tile.height):
            page.paste(tile, (shift, top + shift))
        for mode in ("RGB", "RGBA"):
            page.convert(mode).save(folder / f"{name}-{mode}.png", compress_level=1)


def measure(folder, mode, options):
    files = [f"{name}-{mode}.png" for name in ("expected", "actual")]
    command = [sys.executable, "-m", "ues", "visual", "compare", *files, *options]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1, "the pair should fail, and not be refused"
    return [mode, " ".join(options[:1]), usage.ru_maxrss / 1024, time.perf_counter() - started]


def main():
    with tempfile.TemporaryDirectory() as name:
        # Drawn in another process, since a child's peak starts from its parent's size.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(draw_pair, [Path(name)])
        rows = [measure(name, *run) for run in RUNS]
    headers = ["Pixels", "Option", "Peak MB", "Seconds"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=("", "", ".0f", ".2f")))


if __name__ == "__main__":
    main()
