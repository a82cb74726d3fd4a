import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ues.context.trust import Untrusted
from ues.evals.report.evidence import DrawnEvidence
from ues.evals.report.html import to_html
from ues.evals.report.markdown import to_markdown
from ues.files import write_atomically
from ues.settings import Project

UNVERIFIED = {"fields": {"evidence": {"notVerified": "no verdict", "command": "ues skills test"}}}


@pytest.mark.parametrize(
    ("trials", "run", "origin", "title", "tone"),
    [
        ("PP", {}, {}, "PASSED", "good"),
        ("PF", {}, {}, "FAILED", "bad"),
        ("PE", {}, {}, "ERRORS", "bad"),
        ("", {}, {}, "NOTHING MEASURED", "bad"),
        ("EE", {}, {}, "NOTHING MEASURED", "bad"),
        ("PF", {"fields": {"mode": "baseline"}}, {}, "BASELINE ONLY", "warn"),
        ("PE", {"fields": {"mode": "baseline"}}, {}, "ERRORS", "bad"),
        ("EE", {"fields": {"mode": "baseline"}}, {}, "NOTHING MEASURED", "bad"),
        ("PF", {"fields": {"mode": "baseline"}}, {"updated": True}, "NOT EVIDENCE", "bad"),
        ("EE", UNVERIFIED, {}, "NOT VERIFIED", "bad"),
        ("PE", UNVERIFIED, {}, "NOT VERIFIED", "bad"),
        ("FE", UNVERIFIED, {}, "FAILED", "bad"),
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


def test_the_matrix_tells_hits_from_wrong_and_harmless_fires(
    prompt, make_runs, make_summary, report_of
):
    prompts = [("a", "ac"), ("a", "bc"), ("a", "b"), ("b", "b"), ("", "c", "c"), ("a", "c")]
    runs = [prompt(str(number), *labels) for number, labels in enumerate(prompts)]
    runs += [prompt("quiet", "b", ""), prompt("taken", "b", "", firedOutside=["x"])]
    report = report_of(
        make_summary("s.json", *runs, make_runs("e", "E", fields={"kind": "trigger"}))
    )
    confusion = report.confusion

    def names(group):
        return [report.cases[place].case for place in group.cases]

    cells = {
        (skill, column, fact): names(group)
        for skill in confusion.rows
        for column in confusion.columns
        for fact, group in confusion.cell(skill, column)
    }
    assert cells == {
        ("a", "a", "hit"): ["0"],
        ("a", "b", "wrong"): ["1", "2"],
        ("a", "c", "wrong"): ["5"],
        ("a", "c", "unlabelled"): ["1", "0"],
        ("b", "b", "hit"): ["3"],
        ("b", "x", "wrong"): ["taken"],
        ("", "c", "wrong"): ["4"],
    }
    assert (confusion.rows, confusion.skills) == (["a", "b", ""], ["a", "b", "c"])
    assert names(confusion.group("silent", "b")) == ["quiet"]
    assert "| b | 3 | 2 | 1 | 0 |" in to_markdown(report)


def test_the_matrix_has_the_order_of_the_terminals_table(cli, report_of, tmp_path):
    cases = []
    for name, misses in (("apples", 1), ("bread", 3), ("cheese", 2)):
        skill = f"---\nname: {name}\ndescription: Use to order {name}.\n---\nOrder it.\n"
        write_atomically(tmp_path / f"skills/{name}/SKILL.md", skill)
        prompts = [f"Order {name}", *(f"Sing song {name[0]}{n}" for n in range(misses))]
        cases += [{"prompt": text, "include": [name]} for text in prompts]
    write_atomically(tmp_path / "evals/triggers.json", json.dumps({"cases": cases}))
    (tmp_path / "ues.toml").write_text('[router]\nkind = "lexical"')
    cli("-p", "no:playwright", "--ues-suite=skills", "--ues-summary=s.json", script="pytest")
    report = report_of(tmp_path / "s.json")
    table = re.findall(r"(?m)^(\w+) +\d", cli("skills", "test", "--text").out)
    assert report.confusion.rows == table == ["bread", "cheese", "apples"]
    asked = {row.evidence["prompt"] for row in report.cases if row.kind == "trigger"}
    assert asked == {case["prompt"] for case in cases}


def test_recorded_verdicts_are_told_apart(prompt, make_runs, make_summary, report_of, tmp_path):
    runs = [prompt("old", "a", "a", carried=True), prompt("some", "a", "", flaky=True)]
    assert "Carried from before" in report_of(make_summary("a.json", runs[0])).headline.reasons[0]
    fields = {"kind": "trigger", **UNVERIFIED["fields"]}
    report = report_of(make_summary("b.json", *runs, make_runs("new", "E", fields=fields)))
    assert report.headline.reasons[-1].endswith("Run: ues skills test")
    assert "Of these: 1 flaky; 1 carried from before an edit." in to_markdown(report)
    for text in (to_markdown(report), to_html(report, Project(tmp_path))):
        assert "1 case not verified: new" in text
        assert "Recall" not in text


def test_tasks_that_ran_only_without_skills_are_no_pass(make_runs, make_summary, report_of):
    baseline = make_runs("t", "PF", source="live", fields={"mode": "baseline"}, cost=0.0004)
    report = report_of(make_summary("s.json", baseline, make_runs("lint")))
    assert report.headline[:2] == ("BASELINE ONLY", "warn")
    assert report.headline.reasons[0].startswith("Without skills, 1 of 2 trials passed.")
    assert "| estimated cost, \\$ | 0.0004 | not measured |" in to_markdown(report)


@pytest.mark.parametrize(("new_task", "title"), [("P", "PASS, FILTERED"), ("F", "BLOCKED")])
def test_a_run_against_a_reference_has_the_verdict_of_pytest(
    make_runs, make_summary, cli, tmp_path, new_task, title
):
    own = make_runs("t", "P" * 200, source="live")
    before = [run | {"id": f"{run['id']}r", "mode": "reference"} for run in own]
    against = {"ref": "main", "commit": None, "profile": "v11", "without": [], "tolerance": 0.2}
    against |= {"skillDigests": {}, "agentDigest": ""}
    origin = {"against": against, "design": "sequential", "filtered": True, "sandbox": "bubblewrap"}
    runs = own, before, make_runs("new", new_task, source="live")
    assert (
        cli("report", make_summary("s.json", *runs, **origin), "-o", "r.md").json["verdict"]
        == title
    )
    text = (tmp_path / "r.md").read_text(encoding="utf-8")
    for part in ("live, reference |", "(sequential design)", "at main;", "sandbox bubblewrap"):
        assert part in text


def test_a_visual_failure_in_markdown_names_no_cached_file(real_run, report_of):
    text = to_markdown(report_of(real_run / "s.json"))
    assert "buy.x: " in text
    assert (".ues-cache" in text, "untrusted" in text) == (False, False)


def test_what_a_page_said_is_shown_without_its_fence(make_runs, make_summary, report_of, tmp_path):
    message = Untrusted("status 404: gone.png", "page").fenced()
    fields = {"message": message, "evidence": {"imageHashes": {}}}
    report = report_of(make_summary("s.json", make_runs("t", "F", fields=fields)))
    for text in (to_markdown(report), to_html(report, Project(tmp_path))):
        assert ("status 404: gone.png" in text, "untrusted" in text) == (True, False)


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


KEYS = st.sampled_from([*DrawnEvidence.__annotations__, "routed", "skill", "usage", "images", "id"])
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
