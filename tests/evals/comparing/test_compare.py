import csv
import io
import json

import pytest
from click.testing import CliRunner

from ues import UesError, compare
from ues.cli.main import ues
from ues.evals.comparing.formats import COMPARISON, SUFFIXES, render
from ues.evals.comparing.plot import plot_of
from ues.evals.provenance import GivenOptions

HOSTILE = "=1+1<script>alert(1)</script>|@you"


@pytest.fixture
def arm(make_summary, make_runs):
    def make(name, *trials, cost=0.5, origin=None, **more):
        options = {"source": "live", "cost": cost, "durationMs": 2000, **more}
        tasks = (make_runs(f"t{n}", each, **options) for n, each in enumerate(trials))
        return make_summary(f"{name}.json", *tasks, **origin or {})

    return make


def test_each_arm_has_its_price_and_each_later_one_its_difference(arm):
    old, new = arm("old", *["PPFF"] * 20), arm("new", *["PPPP"] * 19, "PFFF", cost=0.1)
    result = compare(old, new, arm("broken", *["FFFF"] * 20, cost=None))
    assert [each.pass_rate for each in result.arms] == pytest.approx([0.5, 0.9625, 0])
    assert [each.cost_per_solved for each in result.arms] == [1, pytest.approx(0.1 / 0.9625), None]
    assert [each.seconds_per_solved for each in result.arms[::2]] == [4, None]
    gain, loss = result.differences
    assert (gain.base, gain.arm, gain.answer, loss.answer) == ("old", "new", "better", "worse")
    assert 0.3 < gain.lower_bound < gain.change < gain.upper_bound < 0.6
    assert (gain.moved[-1].task, gain.moved[-1].change) == ("s/cases.json::t19", -0.25)
    text = render(result, "text")
    assert "not measured" in text
    assert "none solved" in text
    assert plot_of(result).x_title == "Time per trial"


def test_a_task_with_many_runs_weighs_no_more_than_another(arm):
    result = compare(arm("a", "PF" * 10, "PP"), arm("b", "PF", "PP"))
    assert [each.pass_rate for each in result.arms] == [0.75, 0.75]
    assert result.differences[0].moved == []


def test_an_easy_task_that_only_one_arm_has_flatters_nothing(arm):
    result = compare(arm("a", "PF"), arm("b", "PF", "PP"))
    assert [each.pass_rate for each in result.arms] == [0.5, 0.5]
    assert "Not every arm has s/cases.json::t1" in result.notes[0]


@pytest.mark.parametrize(
    ("trials", "more", "why"),
    [
        ("FFFF", {"origin": {"complete": False}}, "its run was interrupted"),
        ("FFFE", {}, "20 of its 80 trials could not be judged"),
        ("FFFF", {"fields": {"digest": "edited"}}, "has another definition"),
    ],
)
def test_a_doubtful_base_gives_no_answer(arm, trials, more, why):
    result = compare(arm("a", *[trials] * 20, **more), arm("b", *["PPPP"] * 20))
    assert result.differences[0].answer == "undecided"
    assert why in result.notes[0]


@pytest.mark.parametrize(
    ("last", "why"),
    [
        (None, "it did not run s/cases.json::last"),
        ({"fields": {"digest": "easier"}}, "it has another definition of s/cases.json::last"),
        ({"fields": {"mustPass": True}}, "must-pass tasks did not always pass"),
        ({"source": "synthetic"}, "it is synthetic, and a is live"),
    ],
)
def test_the_other_tasks_do_not_carry_an_arm_that_the_gate_would_block(
    make_summary, make_runs, last, why
):
    def side(name, trials, last):
        tasks = [make_runs(str(n), trials, source="live") for n in range(20)]
        tasks += (
            [make_runs("last", "PPPF", **{"source": "live", **last})] if last is not None else []
        )
        return make_summary(name, *tasks, source=(last or {}).get("source", "live"))

    base = side("a.json", "PPFF", {})
    result = compare(base, side("b.json", "PPPP", last), side("c.json", "FFFF", last))
    assert [each.answer for each in result.differences] == ["undecided", "worse"]
    assert why in result.notes[0]


@pytest.mark.parametrize(
    ("origin", "why"),
    [
        (lambda each: {"plugins": {"p": each}}, "the plugin p changed from 1 to 2"),
        (lambda each: {"options": GivenOptions(judge=[each])}, "another judge graded it"),
    ],
)
def test_an_arm_that_was_measured_otherwise_is_not_better(arm, origin, why):
    old = arm("old", *["PPFF"] * 20, origin=origin("1"))
    same, other = (arm(each, *["PPPP"] * 20, origin=origin(each)) for each in "12")
    result = compare(old, same, other)
    assert [each.answer for each in result.differences] == ["better", "undecided"]
    assert result.notes == [f"2 cannot be shown as good as old: {why}."]


def test_a_suite_that_broke_is_worse_as_at_the_gate(make_summary, make_runs):
    def side(name, easy, hard):
        tasks = [make_runs(str(n), easy, source="live", suite="easy") for n in range(40)]
        tasks += [make_runs(str(n), hard, source="live", suite="hard") for n in range(4)]
        return make_summary(name, *tasks)

    [difference] = compare(side("a.json", "PF", "PPP"), side("b.json", "PP", "FFF")).differences
    assert (difference.answer, difference.lower_bound > 0) == ("worse", True)


def test_deterministic_cases_differ_exactly_and_one_new_failure_is_worse(arm):
    sides = (arm(n, *trials, source="deterministic") for n, trials in (("a", "PFF"), ("b", "FPP")))
    [difference] = compare(*sides).differences
    assert (difference.design, difference.answer) == ("exact", "worse")
    assert difference.lower_bound == difference.upper_bound == pytest.approx(1 / 3)


def test_what_cannot_be_compared_is_refused(arm, tmp_path):
    one, means = arm("a", "PP"), tmp_path / "means.json"
    means.write_text('{"modes": {"ues": {"passRate": 1}}}')
    for files, message in (([one], "only one arm"), ([one, one], "twice"), ([one, means], "means")):
        with pytest.raises(UesError, match=message):
            compare(*files)


def test_every_format_is_written_again_and_keeps_a_name_as_text(arm, tmp_path):
    files = [
        str(arm("a", "PF")),
        str(arm(HOSTILE.replace("/", ""), "PP", origin={"model": HOSTILE})),
    ]
    outs = [f"--out={tmp_path}/out{suffix}" for suffix in SUFFIXES]
    for _ in range(2):
        printed = CliRunner().invoke(ues, ["compare", *files, *outs], catch_exceptions=False).stdout
    written = {suffix: (tmp_path / f"out{suffix}").read_text() for suffix in SUFFIXES}
    assert json.loads(printed) == json.loads(written[".json"])
    rows = list(csv.DictReader(io.StringIO(written[".csv"])))
    assert [(row["name"][:3], row["change"]) for row in rows] == [("a", ""), ("'=1", "0.5")]
    assert "<script" not in written[".html"] + written[".md"].replace("\\<", "")
    assert not COMPARISON.is_ours(tmp_path, b"name,price\n")
