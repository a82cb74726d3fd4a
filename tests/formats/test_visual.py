"""Samples that version 1 wrote: a drafted spec, a capture, a receipt and a screenshot baseline."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from ues.browser.settings import BrowserSettings
from ues.browser.visual import Visual
from ues.documents import Document
from ues.errors import NewerFormatError
from ues.evals import browser_cases, visual_cases
from ues.evals.options import RunOptions
from ues.settings import Project
from ues.visual.baselines import Baselines, owner_of
from ues.visual.capture import Capture
from ues.visual.elements import check_capture
from ues.visual.spec import VisualSpec, spec_errors

SAMPLES = Path(__file__).with_name("samples")
SPEC = SAMPLES / "visual-spec" / "VISUAL_SPEC.json"
CAPTURE = SAMPLES / "page-capture" / "capture.json"


def test_the_spec_and_the_capture_give_the_kept_receipt():
    spec, capture = VisualSpec.load(SPEC), Capture.load(CAPTURE)
    kept = json.loads((SAMPLES / "visual-receipt" / "geometry.json").read_bytes())
    receipt = check_capture(spec, capture, semantics=False).model_dump(mode="json")
    assert receipt | {"generatedAt": kept["generatedAt"]} == kept
    assert not check_capture(spec, capture, semantics=True).findings


def test_a_baseline_is_found_by_its_test_and_name(tmp_path):
    """A baseline is a plain PNG, so its format is its path."""
    folder = tmp_path / "baselines" / "screenshots" / f"image-{sys.platform}"
    shutil.copytree(SAMPLES / "screenshot-baselines" / "image-linux", folder)
    [kept] = folder.rglob("*.png")
    project = Project(tmp_path)
    baselines = Baselines(project, owner_of(project, tmp_path / "test_shop.py", "test_page[dark]"))
    Visual(baselines, pytest.fail, BrowserSettings()).assert_matches(kept, "Buy now")
    assert baselines.used == [kept]


def cases_of(module):
    return lambda file: module.read_cases(Document.load(file), RunOptions(project=Project(SAMPLES)))


@pytest.mark.parametrize(
    ("sample", "key", "read"),
    [
        (SPEC, "schemaVersion", VisualSpec.load),
        (SPEC, "schemaVersion", lambda file: spec_errors(Document.load(file))),
        (CAPTURE, "schemaVersion", Capture.load),
        (SPEC, "version", cases_of(visual_cases)),
        (SPEC, "version", cases_of(browser_cases)),
    ],
)
def test_a_newer_version_is_refused_and_left_as_it_is(tmp_path, sample, key, read):
    file = tmp_path / sample.name
    newer = json.dumps(json.loads(sample.read_bytes()) | {key: 2, "added": True}).encode()
    file.write_bytes(newer)
    with pytest.raises(NewerFormatError):
        read(file)
    assert file.read_bytes() == newer
