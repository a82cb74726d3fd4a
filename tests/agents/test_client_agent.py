import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ues.agents.agent import RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.events import SkillLoaded
from ues.agents.profile import Profile
from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError
from ues.files import write_atomically

LIST_SKILL_FILES = """
    folders = [pathlib.Path(".claude/skills"), pathlib.Path.home() / ".claude/skills"]
    result(json.dumps({
        file.relative_to(folder).as_posix(): file.read_text()
        for folder in folders for file in folder.rglob("*") if file.is_file()}))
"""


@pytest.fixture
def ask(workspace):
    def run(agent, skills=(), folder=workspace, **options):
        skills = {skill.name: skill for skill in skills}
        return agent.run(RunRequest(prompt="go", workspace=folder, skills=skills), **options)

    return run


def test_a_skill_after_other_tools_counts_and_only_a_match_ends_the_run(fake_agent, ask):
    agent = fake_agent("tool('Bash'); tool('Read'); tool('Skill', skill='minutes'); time.sleep(60)")
    run = ask(agent, on_event=lambda event: event == SkillLoaded("minutes"))
    assert (run.receipt.status, run.receipt.skills_loaded) == ("stopped", ["minutes"])
    assert [use.name for use in run.tool_uses] == ["Bash", "Read", "Skill"]


def test_every_skill_is_recorded_in_order(fake_agent, ask):
    script = "tool('Skill', skill='house-rules'); tool('Skill', skill='minutes'); result()"
    receipt = ask(fake_agent(script)).receipt
    assert (receipt.status, receipt.skills_loaded) == ("completed", ["house-rules", "minutes"])
    assert (receipt.source, receipt.usage, receipt.usage_coverage) == (
        ("synthetic", None, "UNAVAILABLE")
    )


def test_only_the_copy_under_test_is_seen(fake_agent, ask, write_skill, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write_skill(tmp_path / "home/.claude/skills/minutes", "older")
    skill, agent = write_skill(tmp_path / "minutes", "newer"), fake_agent(LIST_SKILL_FILES)
    assert json.loads(ask(agent, [skill]).text) == {
        "minutes/SKILL.md": (skill / "SKILL.md").read_text()
    }
    assert json.loads(ask(agent).text) == {}


def test_a_skill_is_placed_whole_but_for_its_answers(fake_agent, ask, write_skill, workspace):
    skill = write_skill(workspace.with_name("minutes"))
    write_atomically(skill / "references/deep/style.md", "style")
    write_atomically(skill / "evals/evals.json", "answers")
    (skill / "references/loop").symlink_to(skill)
    seen = json.loads(ask(fake_agent(LIST_SKILL_FILES), [skill]).text)
    assert sorted(seen) == ["minutes/SKILL.md", "minutes/references/deep/style.md"]
    assert list(workspace.iterdir()) == []


def test_parallel_runs_share_no_home_and_no_skills(fake_agent, ask, write_skill, tmp_path):
    agent = fake_agent("result(json.dumps([os.environ['HOME'], *os.listdir('.claude/skills')]))")

    def trial(number):
        (folder := tmp_path / f"trial-{number}").mkdir()
        return json.loads(ask(agent, [write_skill(tmp_path / f"s{number}")], folder).text)

    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(trial, range(8)))
    assert len({home for home, *_ in seen}) == 8
    assert [skills for _, *skills in seen] == [[f"s{number}"] for number in range(8)]


def test_skills_of_the_workspace_are_told_or_refused(fake_agent, ask, write_skill, workspace):
    own = write_skill(workspace / ".claude/skills/minutes")
    assert "minutes" in ask(fake_agent("result()")).receipt.warnings[0]
    with pytest.raises(UesError, match="in place of the skill under test"):
        ask(fake_agent("result()"), [write_skill(workspace.with_name("minutes"))])
    assert (own / "SKILL.md").exists()


def test_skills_are_not_written_through_a_link(fake_agent, ask, write_skill, workspace, tmp_path):
    (workspace / ".claude").symlink_to(tmp_path)
    with pytest.raises(UesError, match="leads out of the workspace"):
        ask(fake_agent("result()"), [write_skill(tmp_path / "minutes")])


@pytest.mark.parametrize(
    ("script", "settings", "failure", "reason"),
    [
        ("time.sleep(60)", {"timeout_seconds": 0.2}, "TIMEOUT", "timed out after 0.2 s"),
        ("result(); time.sleep(60)", {"timeout_seconds": 0.5}, "TIMEOUT", "timed out"),
        ("time.sleep(60)", {"idle_timeout_seconds": 0.2}, "NO_TOKEN", "stalled"),
        ("sys.exit('out of cheese')", {}, "OTHER", "exit code 1: out of cheese"),
        ("result(); sys.exit(3)", {}, "OTHER", "exit code 3"),
        ("", {"executable": "/nowhere/agent"}, "OTHER", "not installed"),
        ("", {}, "OTHER", "ends before the run does"),
        ("result('Credit balance is too low', is_error=True)", {}, "QUOTA", "Credit balance"),
        ("result('', subtype='error_max_turns')", {}, "OTHER", "error_max_turns"),
        ("result(is_error=True); result()", {}, "OTHER", "Done."),
        ("while True: print('x' * 999)", {"output_limit_bytes": 9999}, "OTHER", "9,999 bytes"),
    ],
)
def test_any_sign_of_failure_is_an_error(fake_agent, ask, script, settings, failure, reason):
    receipt = ask(fake_agent(script, **settings)).receipt
    assert (receipt.status, receipt.failure_class) == ("error", failure)
    assert reason in receipt.error


def test_retries_are_a_stall_and_a_running_tool_is_not(fake_agent, ask):
    retrying = """
        while True:
            emit(type="system", subtype="api_retry", error_status=401); time.sleep(0.05)
    """
    stalled = ask(fake_agent(retrying, idle_timeout_seconds=1)).receipt
    assert (stalled.ending, stalled.failure_class) == ("stalled", "AUTH")
    busy = fake_agent("call('Bash'); time.sleep(1.3); result()", idle_timeout_seconds=1)
    assert ask(busy).receipt.status == "completed"


def test_a_cancelled_run_is_an_error(fake_agent, ask):
    cancel = threading.Event()
    agent = fake_agent("tool('Bash'); time.sleep(60)")
    receipt = ask(agent, on_event=lambda _: cancel.set(), cancelled=cancel.is_set).receipt
    assert (receipt.status, receipt.ending) == ("error", "cancelled")


def test_a_callbacks_error_reaches_the_caller(fake_agent, ask):
    with pytest.raises(KeyError):
        ask(fake_agent("tool('Bash'); time.sleep(60)"), on_event=lambda event: {}["bug"])


def test_only_named_variables_pass_and_keys_are_masked(fake_agent, ask, monkeypatch):
    monkeypatch.setenv("WANTED_KEY", "dummy-0123456789")
    monkeypatch.setenv("UNWANTED", "1")
    script = """
        said = f"{os.environ['WANTED_KEY']} {os.environ.get('UNWANTED')}"
        tool('Bash', command=said); print(said, file=sys.stderr); result(said, is_error=True)
    """
    run = ask(fake_agent(script, pass_env=["WANTED_KEY"]))
    assert run.receipt.error == "[redacted] None"
    assert "0123456789" not in repr(run)


def test_a_plain_command_gets_the_prompt_and_gives_text(fake_agent, ask):
    with ScriptedModel([]) as server:
        settings = {"stream": None, "synthetic": False}
        script = "print(sys.stdin.read().upper())"
        runs = [ask(fake_agent(script, **settings, base_url=url)) for url in (None, server.url)]
    assert [(run.text, run.receipt.status) for run in runs] == [("GO", "completed")] * 2
    assert [run.receipt.source for run in runs] == ["live", "synthetic"]


def test_the_profile_binds_the_workspace(fake_agent, ask, tmp_path):
    with pytest.raises(UesError, match="keeps the agent inside"):
        ask(fake_agent("result()", workspace=tmp_path / "elsewhere"))


def test_a_fixture_cannot_bring_client_settings(ask, workspace):
    write_atomically(workspace / ".claude/settings.json", "{}")
    profile = Profile(client="claude", model="m", executable="/nowhere/claude")
    with pytest.raises(UesError, match="trust_workspace"):
        ask(ClientAgent(profile))
