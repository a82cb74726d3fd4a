"""Visual case files, and the contracts failing when their piece is broken."""

import shutil
from functools import partial

import pytest

from ues import bundled
from ues.browser import evidence, origins
from ues.context import trust
from ues.documents import Document
from ues.evals import browser_cases
from ues.evals.options import RunOptions
from ues.evals.visual_cases import read_cases
from ues.settings import Project
from ues.visual import bands, geometry, layout, png, tokens, viewports

SHIFTED = {
    "spec": "shop.spec.json",
    "capture": "shop.shifted.json",
    "expected": "shop.png",
    "actual": "shop.shifted.png",
}


@pytest.fixture
def case(tmp_path, write):
    for name in SHIFTED.values():
        shutil.copy(bundled.FIXTURES / "visual" / name, tmp_path)

    def read(**entry):
        document = Document.load(write("cases.json", {"visual": [{"id": "shop", **entry}]}))
        return read_cases(document, RunOptions(project=Project.find(tmp_path)))[0]

    return read


def test_a_failure_says_which_element_by_how_much_and_leaves_images(case, tmp_path):
    outcome = case(**SHIFTED).judge()
    assert outcome.status == "failed"
    assert "buy.x: x is 20, expected 32 ± 4 (off by -12 px)" in outcome.message
    fixes = [line for line in outcome.message.splitlines() if line.startswith("fix:")]
    assert fixes == ["fix: move buy right by 12 px"]
    [screenshot] = outcome.evidence["screenshots"]
    moved = outcome.evidence["findings"][0]
    assert moved["box"] == {"x": 20, "y": 264, "width": 120, "height": 44}
    assert "buy" in screenshot["regions"][0]["elements"]
    files = [*screenshot["images"].values(), screenshot["regions"][0]["crop"], moved["crop"]]
    assert all((tmp_path / file).is_file() for file in files)


@pytest.mark.parametrize(
    ("catches", "status"),
    [
        (["buy.x", "pixels.changed"], "passed"),
        (["buy.x"], "failed"),
        (["buy.y", "pixels.changed"], "failed"),
    ],
)
def test_a_faulty_fixture_must_be_caught_for_the_stated_reason(case, tmp_path, catches, status):
    assert case(**SHIFTED, catches=catches).judge().status == status
    assert (tmp_path / ".ues-cache").exists() == (status == "failed")


def test_a_missing_file_is_an_error_and_no_catch(case):
    assert (
        case(expected="gone.png", actual="shop.png", catches=["pixels.changed"]).judge().status
        == "error"
    )


@pytest.mark.parametrize("name", ["shop.spec.json", "shop.png"])
def test_editing_what_is_expected_changes_the_digest(case, tmp_path, name):
    before = case(**SHIFTED).digest()
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b" ")
    assert case(**SHIFTED).digest() != before


def test_loosening_the_pixel_rule_in_the_settings_changes_the_digest(case, write):
    before = case(**SHIFTED).digest()
    write("ues.toml", "[visual]\nmaxDiffRatio = 1")
    assert case(**SHIFTED).digest() != before


def _in_full(of, index, element, quote, full):
    return of(index, element, quote, full=True).model_copy(update={"tag": "div" * 100})


@pytest.mark.parametrize(
    ("contract_id", "owner", "name", "broken"),
    [
        ("visual-geometry", geometry, "_ROUNDING", 1),
        ("pixel-diff-crop", bands, "_exceeding", lambda *_: ([], None)),
        ("pixel-diff-crop", png.Png, "size", (60, 40)),
        ("responsive-matrix", layout, "_overflows", lambda *_: []),
        ("responsive-matrix", viewports, "WIDEST_TOUCH_SCREEN", 5000),
        ("ui-design-token-extraction", tokens, "_ROOT_SELECTORS", set()),
        (
            "targeted-browser-evidence",
            evidence.ElementReport,
            "of",
            partial(_in_full, evidence.ElementReport.of),
        ),
        ("browser-prompt-injection-boundary", trust, "escape_markers", str),
        ("browser-prompt-injection-boundary", origins.Origins, "refusal", lambda *_, **__: None),
    ],
)
def test_a_contract_fails_when_its_piece_is_broken(
    contract, monkeypatch, contract_id, owner, name, broken
):
    assert contract(contract_id).status == "passed"
    monkeypatch.setattr(owner, name, broken)
    assert contract(contract_id).status == "failed"


def test_editing_a_baseline_changes_the_digest_of_a_browser_case(tmp_path, write):
    file = write("cases.json", {"pages": [{"id": "home", "page": "a.html", "spec": "a.json"}]})
    [case] = browser_cases.read_cases(Document.load(file), RunOptions(project=Project(tmp_path)))
    baseline = tmp_path / "baselines/screenshots/chromium-linux/cases.json/home/1-page.png"
    baseline.parent.mkdir(parents=True)
    digests = set()
    for content in (b"one", b"another"):
        baseline.write_bytes(content)
        digests.add(case.digest())
    assert len(digests) == 2
