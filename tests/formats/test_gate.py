"""Summaries, release evidence and the accepted baseline, as an earlier UES wrote them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.git import git_in
from ues.errors import NewerFormatError
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate
from ues.evals.merging import merge
from ues.evals.release.collecting import collect
from ues.evals.release.decisions import decide
from ues.evals.report.content import Report
from ues.evals.summary import Summary
from ues.settings import Project

SAMPLES = Path(__file__).parent / "samples"


def within(data, shape):
    """`data` without the keys that were added since `shape` was written."""
    if not isinstance(shape, dict):
        return data
    return {key: within(data[key], inner) for key, inner in shape.items()}


def make_newer(file):
    file.write_text(json.dumps({"formatVersion": 2, "results": "of another shape"}))
    return file.read_bytes()


@pytest.fixture
def release(tmp_path):
    """The sample's project. Its evidence and seal are stamped with the commit that it has here."""
    root = Path(shutil.copytree(SAMPLES / "release", tmp_path / "project"))
    git_in(root, "init")
    git_in(root, "add", "ues.toml")
    git_in(root, "commit", "-m", "settings")
    then = json.loads((root / "baselines/accepted.seal.json").read_text())["commit"]
    now = git_in(root, "rev-parse", "HEAD").strip()
    for file in (*(root / "evidence").rglob("*.json"), root / "baselines/accepted.seal.json"):
        file.write_text(file.read_text().replace(then, now))
    return Project(root)


@pytest.mark.parametrize(
    ("name", "verdict"), [("deterministic.json", "FAILED"), ("synthetic.json", "PASSED, SYNTHETIC")]
)
def test_a_summary_is_gated_reported_and_merged(name, verdict):
    file = SAMPLES / "summary" / name
    summary, written = Summary.load(file), json.loads(file.read_text())
    assert summary.model_dump() == written
    assert ablate(summary, summary, Rules()).blockers == []
    assert Report(summary).headline.title == verdict
    merged = merge([file]).model_dump()
    assert within(merged, written) == written


@pytest.mark.parametrize("read", [Summary.load, lambda file: merge([file])])
def test_a_newer_summary_is_refused(tmp_path, read):
    content = make_newer(tmp_path / "s.json")
    with pytest.raises(NewerFormatError):
        read(tmp_path / "s.json")
    assert (tmp_path / "s.json").read_bytes() == content


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_the_evidence_of_a_release_passes_its_gates(release, line_end):
    for file in release.root.rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\r", b"").replace(b"\n", line_end))
    found = decide(release, promote=False, accept_changed_cases=False).gates
    assert [gate.status for gate in found] == ["passed"] * 3


@pytest.mark.parametrize(
    "pattern",
    ["evidence/*.json", "evidence/runs/*.json", "baselines/accepted.json", "baselines/*.seal.json"],
)
def test_newer_evidence_is_neither_collected_nor_promoted_over(release, pattern):
    [file] = release.root.glob(pattern)
    content = make_newer(file)

    def collect_and_promote():
        collect(release, print)
        decide(release, promote=True, accept_changed_cases=False)

    with pytest.raises(NewerFormatError, match=file.name):
        collect_and_promote()
    assert file.read_bytes() == content
