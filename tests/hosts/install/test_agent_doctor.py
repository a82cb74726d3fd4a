"""`ues doctor --agent`, with the real clients on a scripted model."""

from ues import Project, ScriptedModel
from ues.hosts.install.agent_doctor import diagnose_agent
from ues.hosts.install.doctor import diagnose


def statuses(client, steps, folder):
    with ScriptedModel(steps) as server:
        (folder / "ues.toml").write_text(client.settings(server.url))
        checks = list(diagnose_agent(Project(folder), client.name, None))
    return {check.name: check.status for check in checks}, checks[-1], len(server.requests)


def test_one_small_call_shows_that_sign_in_sandbox_and_skills_work(real_client, tmp_path):
    found, _, requests = statuses(real_client, [{"skill": "ues-doctor"}], tmp_path)
    assert found == dict.fromkeys(("start", "sandbox", "sign-in", "skills"), "ok")
    assert requests == 1


def test_a_refused_key_and_an_unloaded_skill_are_problems(installed_client, tmp_path):
    claude = installed_client("claude")
    found, last, _ = statuses(claude, [{"fail": 401, "message": "bad key"}], tmp_path)
    assert (found["sign-in"], "sign in to the client" in last.cure) == ("problem", True)
    found, _, _ = statuses(claude, [{"say": "No."}], tmp_path)
    assert (found["sign-in"], found["skills"]) == ("ok", "problem")


def test_with_no_sandbox_the_doctor_says_what_still_runs(monkeypatch, tmp_path):
    monkeypatch.setattr("ues.hosts.install.doctor.problem_with", lambda _: "it cannot start")
    monkeypatch.setattr("ues.hosts.install.doctor.client_version", lambda _: None)
    [check] = [each for each in diagnose(Project(tmp_path), {}) if each.name == "sandbox"]
    assert ("runs of tasks are refused" in check.detail, check.status) == (True, "warning")
