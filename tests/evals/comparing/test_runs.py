"""Real pytest runs with two arms, by a stand-in agent that does what its instructions say."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.evals.live.conftest import PRELUDE
from tests.git import git_in
from ues import Project, Summary, compare
from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate_own_arms
from ues.evals.live.regrading import regrade
from ues.evals.merging import merge
from ues.evals.release.decisions import decide

OBEDIENT = """
files = [*Path().glob("**/*.md"), *map(Path, filter(os.path.isfile, sys.argv[2:]))]
told = " ".join([*sys.argv[2:], *(file.read_text() for file in files)])
if "WORK" in told: solve()
result(told)
"""
AGAINST = "--ues-against=HEAD"


def commit(lab):
    git_in(lab.root, "init", "-q")
    git_in(lab.root, "add", "-A")
    git_in(lab.root, "commit", "-qm", "Reference")


def agent(lab, *words, script=OBEDIENT):
    args = ["-S", str(lab.shared / "agent.py"), str(lab.shared), *words]
    lab.agent(script, args=args, skills_folder="skills")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def passes(ran):
    return {mode: figures["passRate"] for mode, figures in ran.summary["modes"].items()}


@pytest.fixture
def project(lab):
    agent(lab)
    lab.tasks({"id": "a"}, {"id": "b"})
    return lab


def test_a_fixed_skill_is_better_and_the_checkout_stays_as_it_is(project):
    commit(project)
    project.skill("minutes", "WORK")
    before = snapshot(project.root / ".git") | snapshot(project.root / "skills")
    ran = project.pytest(AGAINST, "--ues-runs=3")
    assert ran.code == 0, ran.out
    assert "which differs in the skill minutes" in ran.out
    assert "working tree against HEAD: BETTER, +100.0 points" in ran.out
    assert "pass rate 0.0% -> 100.0%, tokens 140 -> 140, estimated cost $0.2500 ->" in ran.out
    assert passes(ran) == {"ues": 1, "reference": 0}
    assert ran.summary["provenance"]["design"] == "fixed"
    assert snapshot(project.root / ".git") | snapshot(project.root / "skills") == before
    assert not [*project.shared.parent.glob("tmp/ues-against-*")]
    order = [line.split("[")[2][:3] for line in ran.out.splitlines() if line.startswith("[")]
    assert order[:4] == ["ues", "ref", "ref", "ues"]

    summary = Summary.load(project.shared / "s.json")
    gate = [sys.executable, "-c", "from ues.cli.ablation import main; main()", str(summary.file)]
    assert json.loads(subprocess.run(gate, capture_output=True).stdout)["verdict"] == "PASS"
    costly = subprocess.run([*gate, "--max-cost-ratio=0.9"], capture_output=True).stdout
    assert json.loads(costly)["reasons"] == ["cost: 1.000 x reference"]


IN_FIXTURE = {
    "fixture": "docs/AGENTS.md",
    "import": "docs/style.md",
    "subagent": ".claude/agents/helper.md",
}


@pytest.mark.parametrize("place", [*IN_FIXTURE, "args", "file in args", "script", "removed skill"])
def test_changed_instructions_are_what_is_tested(project, place):
    def write(text):
        if place in IN_FIXTURE:
            project.write("evals/app/docs/CLAUDE.md", "Follow @style.md, and @../docs/CLAUDE.md.")
            project.write(f"evals/app/{IN_FIXTURE[place]}", text)
            project.write("evals/app/notes.md", f"notes of {len(text)}")
            project.tasks({"fixture": "app"})
        elif place == "args":
            agent(project, f"--system-prompt={text}")
        elif place == "file in args":
            project.write("prompts/system.txt", text)
            agent(project, "{project}/prompts/system.txt")
        elif place == "script":
            project.write("AGENTS.md", text)
            reading = "if 'WORK' in Path(__file__).with_name('AGENTS.md').read_text(): solve()"
            project.write("own.py", f"{PRELUDE}{reading}\nresult()")
            project.agent("", args=["-S", "{project}/own.py", str(project.shared)])
        elif text == "WORK":
            project.skill("old", text)
        else:
            (project.root / "skills/old/SKILL.md").unlink()

    write("WORK")
    commit(project)
    write("Take a rest")
    ran = project.pytest(AGAINST)
    assert passes(ran) == {"ues": 0, "reference": 1}, ran.out
    assert ran.code == 1
    assert "UNDECIDED" in ran.out
    assert "more runs of each task on each side" in ran.out.replace("run of", "runs of")
    assert len({case["digest"] for case in ran.summary["cases"]}) == 1
    assert "notes of 4" not in json.dumps(ran.summary)
    again = regrade(Summary.load(project.shared / "s.json"), Project(project.root))
    assert [each.status for each in again.outcomes] == ran.statuses


def test_failed_trials_do_not_fail_a_run_that_is_no_worse_but_other_tests_do(project):
    project.skill("minutes", "WORK")
    project.tasks({"id": "a"}, {"id": "b"}, {"id": "hard", "checks": [{"file": "never"}]})
    project.write("test_own.py", "def test_own(): assert False")
    commit(project)
    words = (AGAINST, "--ues-runs=4", "--ues-tolerance=0.3")
    ran = project.pytest(*words)
    assert (ran.code, "NO WORSE" in ran.out, "4 failed" in ran.out) == (0, True, True), ran.out
    assert compare(project.shared / "s.json").differences[0].answer == "no worse"
    assert project.pytest(*words, "test_own.py").code == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--ues-against=nowhere"], "'nowhere' is no branch, tag or commit"),
        ([AGAINST], "AGENTS.md changed since HEAD, but no trial is given that file"),
        (["--ues-against=profile:v10"], "a profile changes only the built-in agent"),
        (["--ues-runs=auto", "--ues-mode=ues"], "needs two arms"),
        (["--ues-runs=many"], "should be from 1 to 1,000, or auto"),
    ],
)
def test_a_run_that_could_answer_nothing_spends_nothing(project, words, message):
    commit(project)
    project.write("AGENTS.md", "WORK")
    ran = project.pytest(*words)
    assert (ran.code, project.calls) == (4, [])
    assert message in ran.out


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_auto_stops_at_a_cap_resumes_and_ends_once_it_knows(project, workers):
    project.skill("minutes", "WORK")
    commit(project)
    project.skill("minutes", "Take a rest")
    words = (AGAINST, "--ues-runs=auto", workers)
    capped = project.pytest(*words, "--ues-max-cost=1.5")
    assert (capped.code, capped.summary["provenance"]["complete"]) == (1, False), capped.out
    assert "UNDECIDED" in capped.out
    assert "the same command resumes" in capped.out
    ran = project.pytest(*words)
    assert (ran.code, "against HEAD: WORSE" in ran.out) == (1, True), ran.out
    origin = ran.summary["provenance"]
    assert (origin["design"], origin["complete"], origin["filtered"]) == ("sequential", True, False)
    assert 10 <= len(project.calls) == len(ran.statuses) <= 30
    assert "resumes" not in ran.out


def test_auto_measures_the_effect_of_the_skills(project):
    project.skill("minutes", "WORK")
    ran = project.pytest("--ues-runs=auto")
    assert ran.code == 0, ran.out
    assert "effect of the skills: +100.0 points (sequential 90% interval +" in ran.out
    assert len(project.calls) <= 24


def test_a_top_up_keeps_the_sequential_bounds_and_settles_it(project):
    commit(project)
    project.skill("minutes", "WORK")
    first, second = project.shared / "first.json", project.shared / "s.json"
    ran = project.pytest(AGAINST, "--ues-runs=auto", "--ues-max-runs=2")
    assert (ran.code, "the most runs that --ues-max-runs allows" in ran.out) == (1, True), ran.out
    [change] = ablate_own_arms(Summary.load(second.rename(first)), Rules()).live
    project.pytest(AGAINST, f"--ues-runs={change.more_runs_per_task}")
    [change] = ablate_own_arms(merge([first, second]), Rules()).live
    assert (change.design, change.verdict) == ("sequential", "PASS")


def test_auto_gives_up_on_an_agent_that_cannot_run_and_outlives_a_worker(project):
    agent(project, script="sys.exit(3)")
    crash = """
    import os
    def pytest_runtest_call(item):
        if item.name == "a[ues-1]": os._exit(1)
    """
    project.write("crash.py", crash)
    ran = project.pytest("--ues-runs=auto", "-n1", "-pcrash")
    assert (ran.code, len(project.calls)) == (1, 11), ran.out
    assert "6 of 6 trials of one arm could not be judged" in ran.out


def test_a_new_skill_does_not_win_by_a_check_that_it_was_loaded(project):
    project.skill("minutes", "WORK")
    commit(project)
    project.skill("new")
    agent(project, script="solve(); tool('Skill', skill='new'); result()")
    project.tasks({"checks": [{"file": "out.txt"}, {"skill": "new"}]})
    ran = project.pytest(AGAINST)
    assert passes(ran) == {"ues": 1, "reference": 1}, ran.out
    again = regrade(Summary.load(project.shared / "s.json"), Project(project.root))
    assert again.modes["reference"].pass_rate == 1


def test_nor_by_such_a_grader_of_claude_plugin_eval(project):
    commit(project)
    project.skill("new")
    agent(
        project,
        script="solve(); Path('skills/new').exists() and tool('Skill', skill='new')\nresult()",
    )
    loaded = {"type": "plugin-eval:tool_used", "tool": "Skill", "input_match": "new"}
    project.tasks({"checks": [{"file": "out.txt"}, loaded]})
    ran = project.pytest(AGAINST)
    assert passes(ran) == {"ues": 1, "reference": 1}, ran.out


def test_a_release_gate_reads_the_runs_own_reference_and_its_advice_settles_it(project):
    declared = """
    [release.summaries]
    live = { suite = ["evals"], agent = "fake", against = "HEAD~1", runs = 1 }
    [[release.gates]]
    name = "No worse"
    ablation = { reference = "against", candidate = "live", checks = ["pass-rate"] }
    """
    project.write(".gitignore", "reports\n.ues*\n.pytest_cache\n")
    project.write("ues.toml", (project.root / "ues.toml").read_text() + declared)
    commit(project)
    project.skill("minutes", "WORK")
    commit(project)
    statuses = []
    for _ in range(3):
        [gate] = decide(Project(project.root), promote=False, accept_changed_cases=False).gates
        statuses.append(gate.status)
        if gate.next_step:
            project.pytest(*shlex.split(gate.next_step)[1:], suite=None, agent=None)
    assert statuses == ["missing", "missing", "passed"]


def test_moved_and_ignored_skills_are_no_gain_in_a_project_within_a_repository(project):
    project.skill("minutes", "WORK")
    project.skill("local", "LOCAL")
    project.write(".gitignore", "skills/local\n")
    agent(project, script=OBEDIENT.replace('"WORK" in told', '"WORK" in told and "LOCAL" in told'))
    repository = project.root.parent
    git_in(repository, "init", "-q")
    git_in(repository, "add", "project")
    git_in(repository, "commit", "-qm", "Reference")
    (project.root / "skills/office").mkdir()
    (project.root / "skills/minutes").rename(project.root / "skills/office/minutes")
    ran = project.pytest(AGAINST)
    assert passes(ran) == {"ues": 1, "reference": 1}, ran.out
    assert "the arms are equal" in ran.out


def test_the_built_in_agent_runs_against_its_other_profile(lab):
    lab.tasks()
    steps = [{"write": "out.txt", "content": "done"}, {"say": "Done."}]
    with ScriptedModel(Script.model_validate({"steps": steps})) as server:
        words = ("--ues-model=m", "--ues-against=profile:v10")
        ran = lab.pytest(*words, agent="builtin", env={"UES_BASE_URL": server.url})
    assert "v11 against v10: UNDECIDED" in ran.out
    v10, v11 = compare(lab.shared / "s.json").arms
    assert (v10.pass_rate, v11.pass_rate, "v10" in v10.conditions) == (1, 1, True)
    assert v10.tokens_per_trial != v11.tokens_per_trial
