import shutil

import pytest


def test_pytest_and_the_command_write_the_same_page(real_run, cli, tmp_path):
    # A summary and its images may be moved, as the artifacts of a CI job are.
    shutil.copytree(real_run, tmp_path, dirs_exist_ok=True)
    done = cli("report", "s.json")
    assert done.code == 0
    assert done.json == {
        "verdict": "FAILED",
        "reasons": ["1 case failed: shop"],
        "report": "s.html",
    }
    page = (tmp_path / "s.html").read_bytes()
    assert page == (real_run / "r.html").read_bytes()
    assert real_run.name.encode() not in page


def test_a_run_adds_to_the_step_summary(real_run):
    text = (real_run / "step.md").read_text(encoding="utf-8")
    assert text.startswith("An earlier step.\n\n## ❌ UES run: FAILED\n\n- 1 case failed: shop")


def test_the_gate_writes_its_report_when_it_fails_too(make_runs, make_summary, cli, tmp_path):
    files = [make_summary(f"{trial}.json", make_runs("t", trial)) for trial in "PF"]
    options = {"script": "ues-ablation", "env": {"GITHUB_STEP_SUMMARY": "step.md"}}
    done = cli(*files, "--require-gate", "--report", "out/GATE.MD", **options)
    assert (done.code, done.json["verdict"]) == (1, "REGRESSED")
    text = (tmp_path / "out" / "GATE.MD").read_text(encoding="utf-8")
    assert "UES gate: REGRESSED" in text
    assert "**Newly broken**\n\n- s/cases.json::t" in text
    assert (tmp_path / "step.md").read_text(encoding="utf-8") == f"\n{text}"


@pytest.mark.parametrize(
    ("out", "cause"), [("r.pdf", "must end in .html or .md"), ("s.md", "also uses it")]
)
def test_a_wrong_name_is_refused_and_nothing_is_lost(make_summary, cli, tmp_path, out, cause):
    summary = make_summary("s.md")
    done = cli("report", summary, "--out", out)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert cause in done.err
    assert list(tmp_path.iterdir()) == [summary]


def test_a_command_that_dies_leaves_no_earlier_report(cli, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    for script, code, *arguments in (
        ("ues", 2, "report", "bad.json", "--out"),
        ("ues-ablation", 2, "bad.json", "bad.json", "--report"),
        ("pytest", 4, "-p", "no:playwright", "--ues-suite=nowhere", "--ues-report"),
    ):
        (tmp_path / "r.html").write_text("## ok UES run: PASSED")
        assert cli(*arguments, "r.html", script=script).code == code
        assert not (tmp_path / "r.html").exists()
