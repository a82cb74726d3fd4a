"""Runs and gates that would pass although their two sides are not what they claim to be."""

import json
import shutil

import pytest
from click.testing import CliRunner

from tests.evals.comparing.test_runs import AGAINST, agent, commit, passes, project  # noqa: F401
from tests.evals.live.conftest import PRELUDE
from tests.git import git_in
from ues import Project, ScriptedModel, Summary, UesError, compare
from ues.agents.profile import Profile
from ues.cli.regrade import command as regrade_command
from ues.cli.store import command as store_command
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate, ablate_own_arms
from ues.evals.comparing.shared_settings import shared_settings
from ues.evals.live.regrading import regrade
from ues.evals.merging import merge
from ues.evals.release.decisions import decide

# With so wide a margin, a few equal runs pass.
LENIENT = Rules(pass_rate_only=True, pass_rate_tolerance=0.5)
WITH_SKILLS = ("--ues-mode=ues", "--ues-runs=4")
STOP = """
def pytest_runtest_setup(item):
    if item.name.startswith("b"): raise KeyboardInterrupt
"""


@pytest.fixture
def working(project):  # noqa: F811
    project.skill("minutes", "WORK")
    return project


def summary_of(lab, name, *words):
    lab.pytest(*words)
    return Summary.load((lab.shared / "s.json").rename(lab.shared / name))


def add_settings(lab, text):
    lab.write("ues.toml", (lab.root / "ues.toml").read_text() + text)


def stored(summary, file):
    summary.write(file)
    return Summary.load(file)


def test_a_copy_a_regrade_or_a_merge_of_the_reference_is_no_candidate(working):
    first, second = (summary_of(working, name, *WITH_SKILLS) for name in ("a.json", "b.json"))
    assert ablate(first, second, LENIENT).verdict == "PASS"
    for same in (
        Summary.load(shutil.copy(first.file, working.shared / "copy.json")),
        stored(regrade(first, Project(working.root)), working.shared / "regraded.json"),
        stored(merge([first.file, second.file]), working.shared / "merged.json"),
    ):
        [reason] = ablate(first, same, LENIENT).reasons
        assert "hold the very same trials" in reason
        assert compare(first, same, tolerance=0.5).differences[0].answer == "undecided"
    assert compare(first, second, tolerance=0.5).differences[0].answer == "no worse"


def test_a_trial_that_was_graded_otherwise_is_not_merged_as_a_new_one(working):
    first = summary_of(working, "a.json", "--ues-mode=ues")
    again = regrade(first, Project(working.root))
    for outcome in again.outcomes:
        outcome.metrics["score"] = 0.9  # as a judge that is asked again may give
    again = stored(Summary.of(again.outcomes, again.provenance), working.shared / "b.json")
    with pytest.raises(UesError, match="repeats"):
        merge([first.file, again.file])


def test_a_failing_task_that_the_reference_never_judged_blocks(working):
    working.tasks(*({"id": f"t{n}"} for n in range(9)), {"id": "odd", "prompt": "odd"})
    agent(working, script="sys.exit(3) if prompt == 'odd' else solve(); result()")
    before = summary_of(working, "a.json", "--ues-mode=ues")
    agent(working, script="prompt == 'odd' or solve(); result()")
    after = summary_of(working, "b.json", "--ues-mode=ues")
    [reason] = ablate(before, after, LENIENT).reasons
    assert reason.endswith("the reference judged no run of it: evals/tasks.json::odd")
    assert compare(before, after, tolerance=0.5).differences[0].answer == "undecided"


def test_the_gate_on_a_runs_own_arms_agrees_with_the_run_on_a_task_with_no_reference(working):
    commit(working)
    working.skill("new")
    working.tasks({"id": "a"}, {"id": "b"}, {"id": "loads", "checks": [{"skill": "new"}]})
    ran = working.pytest(AGAINST, "--ues-runs=4", "--ues-tolerance=0.5")
    [reason] = ablate_own_arms(Summary.load(working.shared / "s.json"), Rules()).reasons
    assert (ran.code, reason.endswith("evals/tasks.json::loads")) == (1, True), ran.out


def test_the_reference_alone_does_not_pass_the_working_tree(working):
    commit(working)
    working.skill("minutes", "Take a rest")
    ran = working.pytest(AGAINST, "-k", "reference")
    assert (ran.code, "no trial of the working tree" in ran.out) == (1, True), ran.out


@pytest.mark.parametrize(
    ("line", "skill"), [('model = "cheaper"', "WORK well"), ("capabilities = []", "WORK")]
)
def test_a_setting_that_both_arms_would_share_is_not_called_no_worse(working, line, skill):
    commit(working)
    working.skill("minutes", skill)
    add_settings(working, line)
    ran = working.pytest(AGAINST)
    assert (ran.code, working.calls) == (4, [])
    assert f"agents.fake.{line.split()[0]} changed since HEAD, but both arms" in ran.out


@pytest.mark.parametrize(
    ("change", "untested", "raised"),
    [
        ({"timeout_seconds": 5}, ["timeout_seconds"], []),
        ({"timeout_seconds": 5000}, [], ["timeout_seconds"]),
        ({"skills_folder": "other"}, ["skills_folder"], []),
        ({"pass_env": ()}, ["pass_env"], []),
        ({"pass_env": ("A", "B"), "capabilities": ("subagents", "shell", "edit")}, [], []),
    ],
)
def test_only_a_setting_that_could_weaken_the_reference_is_untested(change, untested, raised):
    then = Profile(client="command", executable="sh", pass_env=("A",))
    found = shared_settings("a", then, then.model_copy(update=change))
    assert [[key.removeprefix("agents.a.") for key in keys] for keys in found] == [untested, raised]


def test_a_changed_skill_that_no_trial_has_is_not_called_no_worse(working):
    for name in ("edited", "same", "removed"):
        working.skill(name)
    working.tasks(skills=["minutes"])
    commit(working)
    working.skill("edited", "Take a rest")
    shutil.rmtree(working.root / "skills/removed")
    ran = working.pytest(AGAINST)
    assert (ran.code, working.calls) == (4, [])
    assert "the skill edited, the skill removed changed since HEAD, but no trial" in ran.out


@pytest.mark.parametrize("renamed", [False, True])
def test_the_reference_keeps_a_skill_that_its_task_no_longer_names(working, renamed):
    working.skill("other")
    working.skill("unrelated")
    working.tasks(skills=["minutes", "other"])
    commit(working)
    for name in ("minutes", "unrelated"):
        shutil.rmtree(working.root / "skills" / name)
    working.skill("notes", "WORK")
    working.tasks(skills=["notes", "other"] if renamed else ["other"])
    ran = working.pytest(AGAINST)
    assert passes(ran) == {"ues": renamed, "reference": 1}, ran.out
    assert {*ran.summary["provenance"]["against"]["skillDigests"]} == {"minutes", "other"}


@pytest.mark.parametrize("place", ["ignored", "submodule", "agent"])
def test_a_file_that_git_does_not_hold_is_no_gain(project, place):  # noqa: F811
    folder = "own/built" if place == "agent" else "skills/minutes/built"
    project.write(f"{folder}/steps.md", "WORK")
    if place == "submodule":
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Steps"]):
            git_in(project.root / folder, *words)
    else:
        project.write(".gitignore", "built\n")
    if place == "agent":
        reading = "Path(__file__).with_name('built').exists() and solve()\nresult()"
        project.write("own/main.py", PRELUDE + reading)
        args = ["-S", "{project}/own/main.py", str(project.shared)]
        project.agent("", args=args, read_paths=["own"])
    commit(project)
    ran = project.pytest(AGAINST)
    assert passes(ran) == {"ues": 1, "reference": 1}, ran.out
    assert f"the arms are equal; not in git, so today's in both arms: {folder}" in ran.out


def test_the_reference_of_the_built_in_agent_samples_as_the_ref_did(working):
    with ScriptedModel([{"write": "out.txt", "content": "done"}]) as server:
        profile = f'[agents.builtin]\nmodel = "m"\nbase_url = "{server.url}"\nsandbox = "none"\n'
        working.write("ues.toml", profile + "temperature = 0.25")
        commit(working)
        working.write("ues.toml", profile + "temperature = 1.5")
        ran = working.pytest(AGAINST, agent="builtin")
    assert {request.body["temperature"] for request in server.requests} == {0.25, 1.5}
    assert "differs in the profile of the agent builtin" in ran.out


def test_a_release_needs_a_reference_that_is_neither_itself_nor_out_of_date(working):
    declared = """
[release.summaries]
live = { suite = ["evals"], agent = "fake", against = "released" }
[[release.gates]]
name = "No worse"
ablation = { reference = "against", candidate = "live", checks = ["pass-rate"] }
"""

    def gate(*, runs):
        if runs:
            words = ("--ues-against=released", "--ues-runs=3")
            summary = "--ues-summary=reports/release/live.json"
            working.pytest("--ues-suite=evals", *words, summary, suite=None)
        [gate] = decide(Project(working.root), promote=False, accept_changed_cases=False).gates
        return gate.status, gate.evidence

    working.write(".gitignore", "reports\n.ues*\n")
    add_settings(working, declared)
    for text in ("Take a rest", "WORK well", "WORK"):
        working.skill("minutes", text)
        commit(working)
    git_in(working.root, "tag", "released", "HEAD~2")
    assert gate(runs=True)[0] == "passed"
    git_in(working.root, "tag", "-f", "released", "HEAD~1")
    status, evidence = gate(runs=False)
    assert (status, "which released no longer names" in evidence) == ("missing", True)
    git_in(working.root, "tag", "-f", "released", "HEAD")
    status, evidence = gate(runs=True)
    assert (status, "compares the commit with itself" in evidence) == ("missing", True)


def test_a_lower_price_does_not_hide_a_candidate_that_uses_more(working):
    def run(name, tokens, price):
        usage = {"input_tokens": tokens, "output_tokens": 0}
        agent(working, script=f"solve(); result(usage={usage})")
        add_settings(working, f"[prices]\nm = {{ input = {price}, output = 6 }}")
        return summary_of(working, name, *WITH_SKILLS, "--ues-model=m")

    rules = Rules(pass_rate_only=True, pass_rate_tolerance=0.5, max_ratios={"cost": 1})
    before = run("a.json", 100, 10)
    assert ablate(before, run("b.json", 90, 10), rules).verdict == "PASS"
    cheaper = run("c.json", 300, 1)
    [reason] = ablate(before, cheaper, rules).reasons
    [note] = compare(before, cheaper).notes
    assert "m was costed at $10/$6/$10/$10 in a, and at $1/$6/$1/$1 in c" in note
    assert "m was costed at $10/$6/$10/$10 in the reference, and at $1/$6/$1/$1 in" in reason


def test_regrading_does_not_pass_a_run_that_was_interrupted(working, monkeypatch):
    working.write("stop.py", STOP)
    ran = working.pytest("--ues-mode=ues", "-pstop")
    assert ran.statuses == ["passed"], ran.out
    monkeypatch.chdir(working.root)
    result = CliRunner().invoke(regrade_command, [str(working.shared / "s.json"), "-o", "r.json"])
    assert json.loads(result.stdout)["changed"] == []
    assert result.exit_code == 1


def test_gc_keeps_saved_trials_unless_it_is_told_otherwise(working):
    summary = summary_of(working, "a.json", "--ues-mode=ues")
    working.store.put("an old tool output")
    words = ["gc", str(working.root), "--max-entries=0"]
    assert json.loads(CliRunner().invoke(store_command, words).stdout)["removedCount"] == 1
    assert regrade(summary, Project(working.root)).pass_rate == 1
    removed = json.loads(CliRunner().invoke(store_command, [*words, "--trials"]).stdout)["removed"]
    assert {each.evidence["savedTrial"] for each in summary.outcomes} <= set(removed)
