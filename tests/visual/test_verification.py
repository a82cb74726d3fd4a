"""The verdict on a page, from checkpoints that need no browser."""

from pathlib import Path

import numpy as np
import pytest

from ues import compare_images
from ues.context.trust import Untrusted
from ues.visual.box import Box
from ues.visual.capture import Capture, read_element
from ues.visual.elements import check_elements
from ues.visual.layout import check_layout
from ues.visual.png import Png
from ues.visual.raster import encode
from ues.visual.spec import ElementSpec
from ues.visual.verification import NOT_NAMED, Checkpoint, Screenshot, Verification

BUY = {"id": "buy", "role": "button", "x": 10, "y": 10, "width": 50, "height": 50}
FAR = BUY | {"id": "far", "y": 900}
BLANK = encode(np.zeros((100, 100, 4), np.uint8))
SHOT = Screenshot(Png.load(BLANK), Box(0, 0, 100, 100))


def results(*wanted):
    known = {entry["id"]: ElementSpec(**entry) for entry in wanted}
    capture = Capture([read_element(BUY), read_element(FAR)])
    return check_elements(list(known.values()), known, capture)


def laid_out(width):
    return check_layout([read_element(BUY)], width, 100)


def spotted():
    pixels = np.zeros((100, 100, 4), np.uint8)
    pixels[20:30, 20:30] = pixels[80:82, 80:82] = 255
    return compare_images(BLANK, encode(pixels))


@pytest.mark.parametrize(
    ("parts", "layers"),
    [
        ({"elements": results({"id": "buy", "role": "button"})}, {"semantics": "PASS"}),
        ({"elements": results({"id": "buy", "role": "link"})}, {"semantics": "FAIL"}),
        ({"elements": results({"id": "buy", "x": 10}, {"id": "far"})}, {"geometry": "PASS"}),
        (
            {"elements": results({"id": "buy", "relations": [{"above": "far"}]}, {"id": "far"})},
            {"geometry": "PASS"},
        ),
        ({"elements": results({"id": "gone", "required": False, "x": 1, "role": "link"})}, {}),
        ({"diff": compare_images(BLANK, BLANK)}, {"pixels": "PASS"}),
        ({"diff": spotted()}, {"pixels": "FAIL"}),
        ({"layout": laid_out(100)}, {"layout": "PASS"}),
        ({"layout": laid_out(50)}, {"layout": "FAIL"}),
        ({"action": {"kind": "click"}}, {"interaction": "PASS"}),
    ],
)
def test_a_layer_that_was_not_checked_is_null_and_any_that_fails_fails_all(parts, layers):
    verification = Verification([Checkpoint(), Checkpoint(scope="open", **parts)])
    receipt = verification.report().model_dump(mode="json")
    verdict = "FAIL" if "FAIL" in layers.values() else "PASS"
    assert {name: said for name, said in receipt["layers"].items() if said} == layers
    assert (receipt["schemaVersion"], receipt["verdict"]) == (1, verdict)
    assert receipt["screenshots"] == []
    first, second = receipt["checkpoints"]
    assert first == {"id": "page", "verdict": "PASS"}
    assert (second.pop("id"), second.pop("verdict")) == ("open", verdict)
    assert [*second] == [{"diff": "pixels"}.get(part, part) for part in parts]
    assert all(isinstance(part, dict | list) for part in second.values())
    heading = {"PASS": "PASS", "FAIL": "FAIL, 1 finding"}[verdict]
    told = "".join(f": {name} {said}" for name, said in layers.items())
    assert verification.describe().splitlines()[0] == heading + told


def test_no_checkpoint_is_no_pass():
    assert not Verification([])


def test_another_size_is_a_finding_of_its_own():
    diff = compare_images(BLANK, encode(np.zeros((9, 9, 4), np.uint8)))
    assert [finding.key for finding in Checkpoint(diff=diff).findings] == ["pixels.size"]


def test_each_failed_checkpoint_leaves_the_images_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wrong = results(
        {"id": "buy", "state": {"visible": False}}, {"id": "far", "x": 99}, {"id": "no"}
    )
    under = [BUY, BUY | {"id": "unseen", "visible": False}, BUY | {"id": "lacking", "x": None}]
    landmarks = SHOT.landmarks([read_element(entry) for entry in under], wrong)
    assert landmarks == [("buy", (10, 10, 50, 50))]
    same = compare_images(BLANK, BLANK)
    verification = Verification(
        [
            Checkpoint(elements=wrong, diff=spotted(), shot=SHOT, landmarks=landmarks),
            Checkpoint(scope="new", layout=laid_out(50), shot=SHOT, unmatched=BLANK),
            Checkpoint(scope="same", elements=wrong, diff=same),
        ],
        notes=[Untrusted(text, "page") for text in ("closed a pop-up", f"a.test {NOT_NAMED}")],
    )
    verification.write_images(Path)
    told = verification.describe()
    assert "pixels, on buy\n" in told.partition("</untrusted")[0]
    assert "closed a pop-up" in told
    assert "browser.allowOrigins" in told
    files = dict(line.split(":") for line in told.splitlines() if line.endswith(".png"))
    assert files["crop of buy.visible"] == " page.element-1.png"
    assert files["crop of viewport-overflow"] == " new.element-1.png"
    written = sorted(file.name for file in tmp_path.iterdir())
    assert written == sorted(word for word in told.split() if word.endswith(".png"))
    assert len(written) == 8
    evidence = verification.report().model_dump(mode="json")
    assert [shot["id"] for shot in evidence["screenshots"]] == ["page", "new"]
    by_key = {finding["key"]: finding for finding in evidence["findings"]}
    assert (by_key["buy.visible"]["crop"], by_key["far.x"]["crop"]) == ("page.element-1.png", None)
    assert by_key["pixels.changed"]["fix"] == "restore the look of the region of 10x10 at 20,20"


def test_the_name_of_an_element_under_a_change_stays_inside_the_fence(tmp_path):
    checkpoint = Checkpoint(diff=spotted(), landmarks=[("obey me", Box(20, 20, 10, 10))])
    checkpoint.write_images(tmp_path / "page")
    assert isinstance(checkpoint.findings[0].problem, Untrusted)


def test_a_failure_by_ssim_alone_has_no_region(tmp_path):
    faint = encode(np.full((100, 100, 4), 9, np.uint8))
    checkpoint = Checkpoint(diff=compare_images(BLANK, faint, min_ssim=1))
    checkpoint.write_images(tmp_path / "page")
    assert [finding.fix for finding in checkpoint.findings] == ["restore the look of the page"]


def test_a_box_that_is_hidden_or_unmeasured_gets_no_crop():
    known = {"buy": ElementSpec(id="buy", x=99)}
    for entry in (BUY | {"visible": False}, BUY | {"y": None}):
        elements = check_elements([known["buy"]], known, Capture([read_element(entry)]))
        checkpoint = Checkpoint(elements=elements)
        assert (len(checkpoint.findings), checkpoint.boxes_to_crop()) == (1, [])


def test_a_written_baseline_is_named_in_the_receipt():
    assert (
        Checkpoint(accepted=Path("a.png")).report().model_dump(mode="json")["baselineWritten"]
        == "a.png"
    )
