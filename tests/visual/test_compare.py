"""`compare_images`, `ues visual compare` and `ues visual crop`."""

import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage.measure import label, regionprops
from skimage.metrics import structural_similarity

from ues import UesError, bundled, compare_images
from ues.json_data import json_data
from ues.visual import raster
from ues.visual.box import Box
from ues.visual.pictures import write_pictures
from ues.visual.raster import encode
from ues.visual.regions import CELL, separate


def picture(width=100, height=50, *boxes):
    pixels = np.full((height, width, 4), 255, np.uint8)
    for box in boxes:
        pixels[(*Box(*box).slices(), slice(3))] = 0
    return encode(pixels)


def test_the_command_prints_the_original_shape(cli, write):
    pair = write("a.png", picture()), write("b.png", picture(100, 50, (10, 5, 20, 5)))
    failed = cli("visual", "compare", *pair, "--max-diff-ratio", 0.01)
    assert failed.code == 1
    assert failed.json == {
        "schemaVersion": 1,
        "verdict": "FAIL",
        "width": 100,
        "height": 50,
        "differentPixels": 100,
        "differentRatio": 0.02,
        "threshold": 16,
        "maxDiffRatio": 0.01,
        "bounds": {"x": 10, "y": 5, "width": 20, "height": 5},
    }
    assert cli("visual", "compare", *pair, "--max-diff-ratio", 0.02).code == 0


def test_other_sizes_fail_whatever_ratio_is_allowed():
    assert json_data(
        compare_images(picture(20, 10), picture(10, 30), max_diff_ratio=1).report()
    ) == {
        "schemaVersion": 1,
        "verdict": "FAIL",
        "reason": "dimension-mismatch",
        "expected": {"width": 20, "height": 10},
        "actual": {"width": 10, "height": 30},
        "differentPixels": 200,
        "differentRatio": 1,
        "threshold": 16,
        "maxDiffRatio": 1,
        "bounds": {"x": 0, "y": 0, "width": 20, "height": 30},
    }


@pytest.mark.parametrize(
    "rule",
    [
        {"threshold": 256},
        {"max_diff_ratio": float("nan")},
        {"max_diff_ratio": 2},
        {"min_ssim": -1},
        {"min_ssim": 2},
    ],
)
def test_a_rule_out_of_range_is_refused(rule):
    with pytest.raises(UesError, match="must be from 0 to"):
        compare_images(picture(), picture(), **rule)


@pytest.mark.parametrize(
    "rule", [{"threshold": 255}, {"max_diff_ratio": 1}, {"max_diff_ratio": 1, "min_ssim": 0}]
)
def test_a_rule_that_cannot_fail_is_refused(rule):
    with pytest.raises(UesError, match="allows every change"):
        compare_images(picture(), picture(), **rule)


def test_a_file_that_is_no_png_gets_one_line(cli, write):
    done = cli("visual", "compare", write("a.png", "hello"), "a.png")
    assert (done.code, done.err) == (2, "error: a.png: is not a PNG file\n")


@pytest.mark.parametrize(
    ("box", "absent"), [((0, 0, 0, 0), "numpy PIL pydantic"), ((0, 0, 1, 1), "pydantic")]
)
def test_a_pass_imports_no_more_than_it_needs(write, box, absent):
    pair = write("a.png", picture()), write("b.png", picture(100, 50, box))
    script = (
        "import sys; from ues import compare_images\n"
        "assert compare_images(*sys.argv[1:], max_diff_ratio=0.5)\n"
        f"assert sys.modules.keys().isdisjoint({absent.split()})"
    )
    assert subprocess.run([sys.executable, "-c", script, *pair], check=False).returncode == 0


def test_an_ignored_box_hides_its_own_pixels_only():
    actual = picture(100, 50, (10, 10, 10, 10))
    diff = compare_images(picture(), actual, ignore=[(-5, -5, 20, 100)])
    assert (diff.different_pixels, diff.bounds) == (50, (15, 10, 5, 10))


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([(0, 0, 60, 50), (60, 0, 40, 50)], "leaves nothing to compare"),
        ((0, 0, 10, 10), "not 0"),
        ([(0, 0, 10)], "must be"),
        ([(0, 0, 10, float("inf"))], "must be"),
    ],
)
def test_boxes_that_hide_everything_or_are_no_boxes_are_refused(boxes, cause):
    with pytest.raises(UesError, match=cause):
        compare_images(picture(), picture(100, 50, (0, 0, 9, 9)), ignore=boxes)


def drawn(text="Total 1,234", shift=0, colour="black"):
    """Text at a quarter of a pixel's precision."""
    large = Image.new("RGBA", (640, 120), "white")
    ImageDraw.Draw(large).text((20 + shift, 10), text, colour, font_size=80)
    return np.asarray(large.reduce(4))


@pytest.mark.parametrize(
    ("actual", "forgiven"),
    [({"shift": 1}, True), ({"text": "Total 1,284"}, False), ({"colour": "#0a0"}, False)],
)
def test_antialiasing_is_forgiven_and_a_real_change_is_not(actual, forgiven, monkeypatch):
    monkeypatch.setattr(raster, "STRIP_PIXELS", 1000)
    pair = encode(drawn()), encode(drawn(**actual))
    assert not compare_images(*pair).passed
    assert compare_images(*pair, ignore_antialiasing=True).passed is forgiven


def stripes(*shades):
    return encode(np.array([[(shade, shade, shade, 255) for shade in shades]], np.uint8))


@pytest.mark.parametrize(
    ("one", "other", "different"),
    [
        ((0, 0, 0), (0, 200, 0), 1),
        ((0, 99, 99), (0, 0, 83), 0),
        ((0, 99, 99), (0, 0, 82), 2),
        ((200, 99, 99), (200, 200, 115), 0),
        ((200, 99, 99), (200, 200, 116), 2),
    ],
)
def test_a_blend_must_hold_both_ways_and_within_the_threshold(one, other, different):
    for pair in permutations((stripes(*one), stripes(*other))):
        assert compare_images(*pair, ignore_antialiasing=True).different_pixels == different


def test_a_change_in_red_alone_is_no_blend():
    red = encode(np.array([[(200, 0, 0, 255)]], np.uint8))
    assert not compare_images(stripes(0), red, ignore_antialiasing=True)


def test_two_grey_images_are_compared(make_png):
    pair = (make_png(2, 1, bytes([0, 0, shade]), colour=0) for shade in (0, 17))
    assert compare_images(*pair).bounds == (1, 0, 1, 1)


def test_ssim_is_one_where_nothing_counts_as_changed_and_null_unless_asked():
    blotted = picture(100, 7, (0, 0, 5, 5))
    for actual in (picture(100, 7), blotted):
        diff = compare_images(picture(100, 7), actual, ignore=[(0, 0, 5, 5)], min_ssim=1)
        assert (diff.ssim, diff.different_pixels, diff.report().verdict) == (1, 0, "PASS")
        assert compare_images(picture(100, 7), actual).ssim is None
    with pytest.raises(UesError, match="too small for SSIM"):
        compare_images(picture(100, 6), picture(100, 6, (0, 0, 5, 5)), min_ssim=0)


def test_a_difference_is_told_in_one_line():
    diff = compare_images(picture(), picture(100, 50, (10, 5, 20, 5)), max_diff_ratio=0.01)
    assert (
        diff.describe()
        == "100 pixels changed by more than 16 (2%, allowed 1%), within 20x5 at 10,5"
    )
    other_size = compare_images(picture(), picture(9, 8), min_ssim=0)
    assert other_size.describe() == "the image is 9x8, expected 100x50"
    assert not other_size.similar_enough


def test_ssim_in_strips_equals_ssim_of_the_whole(monkeypatch):
    monkeypatch.setattr(raster, "STRIP_PIXELS", 1000)
    before, after = drawn(), drawn("Total 1,284")
    whole = structural_similarity(before[..., 0], after[..., 0])
    diff = compare_images(encode(before), encode(after), max_diff_ratio=1, min_ssim=whole + 0.001)
    assert diff.ssim == pytest.approx(whole)
    assert not diff.passed
    assert compare_images(encode(before), encode(after), max_diff_ratio=1, min_ssim=0.5).passed


def test_regions_are_separate_exact_and_tied_to_elements(tmp_path):
    word, blot = [(11, 21, 3, 9), (17, 21, 3, 9)], (150, 61, 30, 22)
    diff = compare_images(picture(200, 100), picture(200, 100, *word, blot))
    elements = [
        ("page", Box(0, 0, 200, 100)),
        ("buy", Box(145, 55, 40, 30)),
        ("price", Box(8, 18, 20, 14)),
    ]
    found = write_pictures(diff, tmp_path / "shop", elements)
    assert [(crop.area, crop.pixels, crop.elements) for crop in found.regions] == [
        (blot, 660, ["buy"]),
        ((11, 21, 9, 9), 54, ["price"]),
    ]
    red = (np.asarray(Image.open(found.images["diff"]).convert("RGB")) == (255, 0, 0)).all(axis=2)
    assert red.sum() == diff.different_pixels
    assert Path(found.images["actual"]).read_bytes() == diff.actual.data


@pytest.mark.parametrize("density", [0, 0.1, 0.3, 0.4, 0.5, 1])
def test_regions_are_those_that_scikit_image_finds(density):
    cells = np.random.default_rng(0).random((40, 50)) < density
    wanted = [
        (tuple(side * CELL for side in region.bbox), region.area * CELL**2)
        for region in regionprops(label(cells, connectivity=2))
    ]
    regions, total = separate(cells.repeat(CELL, axis=0).repeat(CELL, axis=1), cells.size)
    found = [((r.box.y, r.box.x, r.box.bottom, r.box.right), r.pixels) for r in regions]
    assert (found, total) == (sorted(wanted, key=lambda region: -region[1]), len(wanted))


def test_crop_clips_to_the_image(cli, write, tmp_path):
    write("in.png", picture(100, 50, (90, 40, 10, 10)))
    done = cli(
        "visual", "crop", "in.png", "out.png", "--x", 90, "--y", 40, "--width", 99, "--height", 5
    )
    assert done.json == {"file": "out.png", "width": 10, "height": 5}
    assert Image.open(tmp_path / "out.png").getcolors() == [(50, (0, 0, 0, 255))]
    outside = cli("visual", "crop", "in.png", "out.png", "--x", 100)
    assert (outside.code, "lies outside" in outside.err) == (2, True)


def test_a_long_page_stays_under_300_mb(make_png, write, require):
    require(sys.platform == "linux", "the peak is read from /proc")
    pair = [
        write(f"{shade}.png", make_png(1280, 20_000, (b"\4" + bytes([shade]) * 3840) * 20_000))
        for shade in (1, 90)
    ]
    script = (
        "import sys, pathlib; from ues import compare_images\n"
        "assert compare_images(*sys.argv[1:]).different_ratio > 0.5\n"
        "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script, *pair])) < 300_000


def test_a_failure_crop_looks_as_it_was_accepted(ues_visual, tmp_path, require):
    require(sys.platform == "linux", "only the baseline for Linux is kept")
    shots = (bundled.FIXTURES / "visual" / name for name in ("shop.png", "shop.recoloured.png"))
    [crop] = write_pictures(compare_images(*shots), tmp_path / "shop").regions
    ues_visual.assert_matches(crop.crop, "expected-actual-diff")
