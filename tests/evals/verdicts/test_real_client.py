"""Recording through the real clients, and through both the command line and pytest."""

import json
import re

import pytest

from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.files import write_atomically

SCRIPT = Script.model_validate({"rules": [{"when": "to-dos", "steps": [{"skill": "minutes"}]}]})
CASES = [
    {"id": "fires", "prompt": "list the to-dos", "include": ["minutes"]},
    {"id": "quiet", "prompt": "tell me a joke", "exclude": ["*"]},
]


@pytest.fixture
def project(tmp_path):
    skill = "---\nname: minutes\ndescription: Use for the minutes of a meeting.\n---\nList them.\n"
    write_atomically(tmp_path / "skills/minutes/SKILL.md", skill)
    write_atomically(tmp_path / "evals/triggers.json", json.dumps({"cases": CASES}))
    return tmp_path


def test_a_client_records_with_one_stable_request_a_prompt(real_client, project, cli):
    with ScriptedModel(SCRIPT) as server:
        (project / "ues.toml").write_text(real_client.settings(server.url))
        recorded = cli("skills", "test", "--agent", real_client.name)
    replayed = cli("skills", "test")

    assert (recorded.code, replayed.code, replayed.json["synthetic"]) == (0, 0, True), recorded.out
    assert recorded.json["recording"]["spent"]["requests"] == len(server.requests) == 2
    shown = [
        [request.body.get(key) for key in ("tools", "instructions")]
        + re.findall(r"(?i).*(?:directory|cwd).*", request.text)
        for request in server.requests
    ]
    assert shown[0] == shown[1]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_pytest_writes_and_reads_the_same_file(installed_client, project, cli, workers):
    def pytest_run(*options):
        arguments = ("--ues-suite=skills", "-p", "no:playwright", "--ues-summary=s.json", *options)
        done = cli(*arguments, script="pytest")
        rows = json.loads((project / "s.json").read_text())["cases"]
        return done, {row["case"]: row["status"] for row in rows if row["kind"] == "trigger"}

    with ScriptedModel(SCRIPT) as server:
        (project / "ues.toml").write_text(installed_client("claude").settings(server.url))
        done, statuses = pytest_run("--ues-agent=claude", workers, "-k", "fires")
        assert (done.code, statuses) == (0, {"fires": "passed"}), done.out
        done, statuses = pytest_run()
        assert (done.code, statuses) == (1, {"fires": "passed", "quiet": "error"})
        assert "ues skills test --agent claude" in done.out
        assert cli("skills", "test", "--agent=claude").code == 0
    assert len(server.requests) == 2
    assert pytest_run()[1] == {"fires": "passed", "quiet": "passed"}


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_pytest_fails_a_fresh_run_that_measured_nothing(installed_client, project, cli, workers):
    def pytest_run(script, *options):
        with ScriptedModel(script) as server:
            (project / "ues.toml").write_text(installed_client("claude").settings(server.url))
            arguments = ("--ues-suite=skills", "--ues-agent=claude", "-p", "no:playwright")
            return cli(*arguments, *options, script="pytest")

    assert pytest_run(SCRIPT).code == 0
    done = pytest_run([{"fail": 400, "message": "teapot"}], "--ues-fresh", workers)
    assert done.code == 1, done.out
    assert "not verified" in done.out + done.err
    assert "teapot" in done.out + done.err


@pytest.mark.parametrize("called", ["notes", "minutes"])
def test_claude_is_shown_the_folders_name_as_its_users_are(installed_client, project, cli, called):
    (project / "skills/minutes").rename(project / "skills/notes")
    script = Script.model_validate({"rules": [{"when": "to-dos", "steps": [{"skill": called}]}]})
    with ScriptedModel(script) as server:
        (project / "ues.toml").write_text(installed_client("claude").settings(server.url))
        recorded = cli("skills", "test", "--agent=claude")
    assert (recorded.code, recorded.json["recall"], len(server.requests)) == (0, 1, 2)
    assert "- notes (minutes): Use for the minutes" in server.requests[0].text
