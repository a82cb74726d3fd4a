import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ues.evals.report.evidence import DrawnEvidence
from ues.evals.report.html import to_html
from ues.evals.report.markdown import to_markdown
from ues.settings import Project


@pytest.mark.parametrize(
    ("trials", "run", "origin", "title", "tone"),
    [
        ("PP", {}, {}, "PASSED", "good"),
        ("PF", {}, {}, "FAILED", "bad"),
        ("PE", {}, {}, "ERRORS", "bad"),
        ("", {}, {}, "NOTHING MEASURED", "bad"),
        ("EE", {}, {}, "NOTHING MEASURED", "bad"),
        ("PP", {"fields": {"mode": "baseline"}}, {}, "NOTHING MEASURED", "bad"),
        ("PP", {}, {"complete": False}, "INCOMPLETE", "bad"),
        ("PP", {}, {"updated": True}, "NOT EVIDENCE", "bad"),
        ("PP", {"totalTokens": -1}, {}, "NOT EVIDENCE", "bad"),
        ("PP", {"source": "synthetic"}, {"source": "live"}, "NOT EVIDENCE", "bad"),
        ("PP", {}, {"filtered": True}, "PASSED, FILTERED", "warn"),
        ("PP", {"source": "synthetic"}, {}, "PASSED, SYNTHETIC", "warn"),
        ("PF", {"fields": {"accepted": True}}, {}, "PASSED, WITH ACCEPTED MISSES", "warn"),
    ],
)
def test_only_a_whole_real_run_that_passed_is_green(
    make_runs, make_summary, report_of, tmp_path, trials, run, origin, title, tone
):
    report = report_of(make_summary("s.json", make_runs("t", trials, **run), **origin))
    assert report.headline[:2] == (title, tone)
    assert report.headline.reasons
    body = to_html(report, Project(tmp_path)).partition("<body>")[2].partition("<script")[0]
    assert ('good"' in body) == ("✅" in to_markdown(report)) == (tone == "good")


@pytest.mark.parametrize(
    ("rate", "title"),
    [
        (1, "PASSED, MEANS ONLY"),
        (0.5, "FAILED"),
        (None, "NOTHING MEASURED"),
        (float("nan"), "NOTHING MEASURED"),
    ],
)
def test_a_summary_with_means_only_is_never_green(report_of, tmp_path, rate, title):
    (tmp_path / "s.json").write_text(json.dumps({"modes": {"ues": {"passRate": rate}}}))
    report = report_of(tmp_path / "s.json")
    assert report.headline.title == title
    assert title in to_html(report, Project(tmp_path))
    assert "✅" not in to_markdown(report)


@pytest.mark.parametrize(
    ("source", "origin", "title", "tone"),
    [
        ("live", {}, "PASS", "good"),
        ("synthetic", {}, "PASS, SYNTHETIC", "warn"),
        ("live", {"filtered": True}, "PASS, FILTERED", "warn"),
        ("live", {"complete": False}, "BLOCKED", "bad"),
    ],
)
def test_a_gate_that_passes_on_weak_evidence_is_not_green(
    make_runs, make_summary, report_of, tmp_path, source, origin, title, tone
):
    files = [
        make_summary(
            f"{n}.json", make_runs("t", "P" * 60, source=source, initialInputTokens=n), **o
        )
        for n, o in ((100, origin), (50, {}))
    ]
    report = report_of(*files, allow_filtered=True)
    assert report.headline[:2] == (title, tone)
    body = to_html(report, Project(tmp_path)).partition("<body>")[2]
    assert ('good"' in body) == (tone == "good")
    assert "+0.0 points, from -5.6 to +5.6" in body


def test_the_matrix_tells_hits_from_wrong_and_harmless_fires(make_runs, make_summary, report_of):
    def prompt(name, include, fired, misfired=""):
        missed = [skill for skill in include if skill not in fired]
        labels = {"include": include, "exclude": misfired, "fired": fired, "misfired": misfired}
        evidence = {key: list(names) for key, names in labels.items()} | {"missed": missed}
        fields = {"kind": "trigger", "evidence": evidence}
        return make_runs(name, "F" if missed or misfired else "P", fields=fields)

    prompts = [("a", "ac"), ("a", "bc"), ("a", "b"), ("b", "b"), ("", "c", "c")]
    runs = [prompt(str(number), *labels) for number, labels in enumerate(prompts)]
    unjudged = make_runs("e", "E", fields={"kind": "trigger"})
    confusion = report_of(make_summary("s.json", *runs, unjudged)).confusion
    cells = {
        (row.skill, column): tuple(cell)
        for row in confusion.rows
        for column, cell in zip(confusion.columns, row.cells, strict=True)
        if cell.prompts
    }
    assert cells == {
        ("a", "a"): (1, "hit"),
        ("a", "b"): (2, "wrong"),
        ("a", "c"): (2, "unlabelled"),
        ("b", "b"): (1, "hit"),
        ("", "c"): (1, "wrong"),
    }
    assert [(row.skill, row.missed) for row in confusion.rows] == [("a", 2), ("b", 0), ("", 0)]


def test_tokens_that_were_not_measured_are_not_zero(make_runs, make_summary, report_of):
    def side(name, total, **parts):
        fields = {"evidence": {"inputTokensBySection": parts}}
        runs = make_runs("t", fields=fields, totalTokens=total), make_runs("e", "E", totalTokens=1)
        return make_summary(name, *runs)

    report = report_of(side("a.json", 900, rules=800), side("b.json", 300, rules=200, notes=50))
    kinds, parts, _ = (dict(chart.lines) for chart in report.spending.charts)
    assert (kinds["total"], kinds["output"]) == ([900, 300], [None, None])
    assert parts == {"rules": [800, 200], "notes": [0, 50]}
    assert "| output | not measured | not measured |" in to_markdown(report)


def test_real_evidence_is_understood(real_run, report_of):
    report = report_of(real_run / "s.json")
    assert [case.id for case in report.cases if "evidence" in case.evidence] == []
    stored = json.loads((real_run / "s.json").read_text())["triggers"]
    assert report.confusion.figures["skills"] == stored["skills"]
    assert len(report.spending.charts) == 3


KEYS = st.sampled_from(
    [*DrawnEvidence.__annotations__, "receipt", "routed", "skill", "usage", "images", "id"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(KEYS, JSON, max_size=3), st.floats())
def test_any_evidence_and_any_figure_can_be_shown(
    make_runs, make_summary, report_of, tmp_path, evidence, figure
):
    file = make_summary("s.json", make_runs("t", "PF", source="live", totalTokens=1))
    summary = json.loads(file.read_text())
    summary["cases"][0] |= {"kind": "trigger", "evidence": evidence}
    summary["cases"][1]["metrics"]["totalTokens"] = figure
    file.write_text(json.dumps(summary))
    assert "t[2]" in to_html(report_of(file, file), Project(tmp_path))
