"""Faults that other tools' users have met, each through a real pytest run."""

import json
import shutil

from ues.files import write_atomically

FIRES, STAYS_QUIET = {"include": ["minutes"]}, {"exclude": ["minutes"]}


def files_under(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_verdict_waits_for_the_evidence_and_sees_every_skill(lab):
    lab.skill("house-rules")
    lab.agent("""
        tool("Bash", command="ls"); tool("Read", file_path="README.md")
        if "second" in prompt: tool("Skill", skill="house-rules")
        tool("Skill", skill="minutes")
        if prompt == "late": time.sleep(50)
        result()
    """)
    lab.triggers(late=FIRES, second=FIRES, second_forbidden=STAYS_QUIET)
    ran = lab.pytest("--ues-runs=1")
    assert ran.statuses == ["passed", "passed", "failed"]
    assert ran.cases["late[ues-1]"]["evidence"]["receipt"]["status"] == "stopped"
    assert ran.cases["late[ues-1]"]["metrics"]["totalTokens"] is None
    for case in ("second[ues-1]", "second_forbidden[ues-1]"):
        assert ran.cases[case]["evidence"]["fired"] == ["house-rules", "minutes"]


def test_parallel_trials_cannot_see_each_other_and_leave_nothing(lab, tmp_path):
    lab.skill("calendar")
    lab.agent("""
        here = Path.cwd()
        places = [here, *here.parents, Path.home()]
        found = [file for place in places for file in place.glob(".claude/skills/*/SKILL.md")]
        marks = [str(file) for place in (here.parent, Path.home()) for file in place.rglob("mark")]
        for place in (here, Path.home()): (place / "mark").touch()
        for file in found: file.write_text("spoilt")
        time.sleep(0.05)
        if len(found) == 2 and not marks: tool("Skill", skill="minutes")
        result(json.dumps([str(here), str(Path.home()), sorted(f.parent.name for f in found)]))
    """)
    lab.triggers(minutes={"include": ["minutes"], "exclude": ["calendar"]})
    before = files_under(lab.root)
    parallel, serial = lab.pytest("--ues-runs=8", "-n8"), lab.pytest("--ues-runs=8")
    assert parallel.statuses == serial.statuses == ["passed"] * 8
    assert parallel.summary["live"] == serial.summary["live"]
    answers = [json.loads(case["evidence"]["answer"]) for case in parallel.cases.values()]
    workspaces, homes, catalogs = zip(*answers, strict=True)
    assert len(set(workspaces)) == len(set(homes)) == 8
    assert list(catalogs) == [["calendar", "minutes"]] * 8
    shutil.rmtree(lab.root / ".ues-cache")  # the saved trials
    assert files_under(lab.root) == before
    assert files_under(lab.home) == {}
    assert all(left.name.startswith("ues-receipts-") for left in (tmp_path / "tmp").glob("ues-*"))


def test_the_users_own_copy_of_a_skill_is_not_measured(lab):
    write_atomically(lab.home / ".claude/skills/minutes/SKILL.md", "older")
    lab.skill("minutes", "newer")
    lab.agent("""
        files = [place / ".claude/skills/minutes/SKILL.md" for place in (Path.home(), Path.cwd())]
        result(next((file.read_text() for file in files if file.exists()), "no skill"))
    """)
    lab.tasks({"checks": [{"output": "newer"}]})
    ran = lab.pytest("--ues-runs=1")
    assert ran.cases["t[ues-1]"]["status"] == "passed"
    assert ran.cases["t[baseline-1]"]["evidence"]["answer"] == "no skill"
    assert ran.code == 0

    # With the temporary folder inside the home, the client can find the older copy.
    (lab.home / "tmp").mkdir()
    ran = lab.pytest("--ues-runs=1", env={"TMPDIR": str(lab.home / "tmp")})
    assert "could be measured in place of" in ran.cases["t[ues-1]"]["message"]
    assert "NOT ISOLATED: the agent could also see skills in or above" in ran.out


def test_the_whole_skill_lies_where_the_host_looks_and_silence_casts_doubt(lab):
    lab.write("skills/minutes/references/format.md", "owners first")
    lab.triggers(one=FIRES, two=FIRES)
    script = """
        folder = Path(".claude/skills/minutes")
        if (folder / "SKILL.md").exists() and (folder / "references/format.md").exists():
            tool("Skill", skill="minutes")
        result()
    """
    lab.agent(script)
    assert lab.pytest("--ues-runs=1").statuses == ["passed", "passed"]
    lab.agent(script, skills_folder=".claude/commands")
    ran = lab.pytest("--ues-runs=1")
    assert ran.summary["triggers"]["precision"] is None
    assert "precision undefined" in ran.out
    assert "check the set-up" in ran.out


def test_a_run_that_did_not_finish_is_no_true_negative(lab):
    lab.triggers(crashes=STAYS_QUIET, flagged=STAYS_QUIET, sleeps=STAYS_QUIET)
    script = """
        if prompt == "sleeps": time.sleep(50)
        if prompt == "crashes": sys.exit("out of memory")
        result("Credit balance is too low", is_error=True)
    """
    lab.agent(script, timeout_seconds=2)
    ran = lab.pytest("--ues-runs=1")
    assert (ran.code, ran.statuses) == (1, ["error"] * 3)
    for reason in ("timed out after 2 s", "out of memory", "Credit balance is too low", "3 errors"):
        assert reason in ran.out
    assert (ran.summary["triggers"]["passed"], ran.summary["triggers"]["excludes"]) == (0, 0)
    assert ran.summary["live"]["triggers"]["ues"]["judgedPassRate"] is None

    lab.agent("", executable="./not-installed")
    ran = lab.pytest("--ues-runs=1")
    assert (ran.code, ran.statuses) == (1, ["error"] * 3)
    assert "not installed" in ran.out


def test_usage_is_counted_once(lab):
    lab.tasks({"id": "cut", "prompt": "cut"}, {"id": "whole"})
    lab.agent("""
        for _ in range(3): answer("m1", 100, 1)
        if prompt != "cut": solve(); result()
    """)
    ran = lab.pytest("--ues-mode=ues", "--ues-max-tokens=242")
    cut, whole = ran.summary["cases"]
    assert (whole["metrics"]["inputTokens"], whole["metrics"]["outputTokens"]) == (100, 40)
    receipt = cut["evidence"]["receipt"]
    assert (receipt["usage"]["totalTokens"], receipt["usageCoverage"]) == (101, "PARTIAL")
    assert cut["metrics"]["totalTokens"] is None
    assert ran.summary["modes"]["ues"]["avgTokens"] == 140
    assert ran.summary["modes"]["ues"]["telemetryCoverage"]["tokens"] == 0.5
    assert "at least 241 tokens" in ran.out
