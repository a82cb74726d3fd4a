"""The commands, their aliases and their exit codes."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import pytest

from ues.errors import UesError


@pytest.fixture
def fake_opencode():
    """Like the real one, it writes to its home even when asked for its version."""

    def place(says):
        file = Path(os.environ["PATH"], "opencode")
        file.write_text(f'#!/bin/sh\n: > "$HOME/touched"\necho "{says}"\n')
        file.chmod(0o755)

    return place


def test_plain_install_is_opencode_for_the_user_in_the_originals_places(run_ues, home):
    folder = home / ".config/opencode"
    assert run_ues("status").code == 1
    assert run_ues("sync").json["configDir"] == str(folder)
    assert run_ues("status").code == 0
    state = json.loads((folder / ".ues/state.json").read_text())
    assert {"schemaVersion", "package", "version", "configDir", "installedAt"} < set(state)
    assert [len(state[key]) for key in ("skills", "agents", "commands", "plugins")] == [
        49,
        13,
        11,
        1,
    ]
    assert state["openCodeMajor"] == 1
    assert (
        "<!-- managed-by: opencode-agent-skill -->" in (folder / "commands/ues-fix.md").read_text()
    )

    (folder / "commands/ues-fix.md").unlink()
    stale = run_ues("status", "--text")
    assert stale.code == 1
    assert "missing: commands/ues-fix.md" in stale.out
    assert "deleted 74 files" in run_ues("uninstall", "--text").out
    assert list(home.iterdir()) == []
    assert run_ues("version").out.strip() == version("pytest-ues")


@pytest.mark.parametrize(
    ("client", "variable", "inside"),
    [
        ("opencode", "OPENCODE_CONFIG_DIR", "AGENTS.md"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/AGENTS.md"),
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
    ],
)
def test_a_clients_own_variable_moves_the_install(
    run_ues, home, tmp_path, monkeypatch, client, variable, inside
):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    run_ues("install", "--client", client, "--skills", "git-safety")
    assert (tmp_path / "moved" / inside).exists()
    if client == "opencode":
        run_ues("router", "off")
        assert (tmp_path / "moved" / inside).with_name(".ues").joinpath("router.json").exists()
    assert list(home.iterdir()) == []
    monkeypatch.setenv(variable, "~no-such-user/moved")
    with pytest.raises(UesError, match=f"{variable}: no home folder"):
        run_ues("status", "--client", client)


def test_the_major_version_comes_from_the_variable_then_the_client(
    run_ues, fake_opencode, monkeypatch, home
):
    fake_opencode("opencode v2.2.5")
    assert run_ues("install", "--dry-run").json["openCodeMajor"] == 2
    assert list(home.iterdir()) == []
    monkeypatch.setenv("UES_OPENCODE_MAJOR", "1")
    assert run_ues("install", "--dry-run").json["openCodeMajor"] == 1
    monkeypatch.setenv("UES_OPENCODE_MAJOR", "two")
    with pytest.raises(UesError, match="should be 1 or 2"):
        run_ues("install")


def test_a_subset_is_remembered_until_all_are_asked_for(run_ues, project):
    run_ues("install", "--project")
    chosen = run_ues("install", "--project", "--skills", "ues-Bug-Diagnosis, react-*").json
    names = ["ues-bug-diagnosis", "ues-react-engineering", "ues-react-native-engineering"]
    assert sorted(path.name for path in (project / ".opencode/skills").iterdir()) == names
    assert "ues-fix" in chosen["commands"]
    assert "/ues-plan is left out: it needs ues-task-planner" in chosen["notes"]
    assert run_ues("install", "--project", str(project)).json["changes"] == []
    assert len(run_ues("install", "--project", "--skills", "all").json["skills"]) == 49
    with pytest.raises(UesError, match="did you mean 'git-safety'"):
        run_ues("install", "--skills", "git-safty")


def test_the_router_switch_keeps_what_was_not_given(run_ues, home):
    def switch(*arguments):
        shown = run_ues("router", *arguments).json
        return shown["enabled"], shown["maxSkills"]

    assert switch() == (True, 4)
    assert list(home.iterdir()) == []
    assert [switch("off"), switch("--max", "2"), switch("on")] == [
        (False, 4),
        (False, 2),
        (True, 2),
    ]
    assert run_ues("router", "--max", "7").code == 2
    run_ues("router", "--no-short-tools")
    assert run_ues("router", "off").json["shortTools"] is False
    file = Path(run_ues("router", "--short-tools").json["file"])
    assert json.loads(file.read_text()) == {"enabled": False, "maxSkills": 2}


def test_the_doctor_names_each_problem_with_its_cure(
    run_ues, fake_opencode, home, project, snapshot
):
    fake_opencode("1.19.5")
    run_ues("install", "--client", "claude", "--project")
    before = snapshot()
    assert run_ues("doctor").code == 0
    assert snapshot() == before

    (project / ".mcp.json").unlink()
    (project / "ues.toml").write_text("[ruoter]")
    done = run_ues("doctor")
    problems = {each["name"]: each for each in done.json["checks"] if each["status"] == "problem"}
    assert done.code == 1
    assert "did you mean 'router'" in problems.pop("settings")["detail"]
    assert [each["cure"] for each in problems.values()] == [
        "run `ues install --client claude --project`"
    ]
    assert "1.19.5, without UES" in run_ues("doctor", "--text").out


def problems(run_ues):
    done = run_ues("doctor")
    found = [each["detail"] for each in done.json["checks"] if each["status"] == "problem"]
    assert done.code == bool(found)
    return "\n".join(found)


def test_the_doctor_reads_the_values_of_the_settings(run_ues, project):
    (project / "ues.toml").write_text('[endpoint]\ntimeout_seconds = "soon"')
    assert "endpoint.timeout_seconds: should be a valid number" in problems(run_ues)
    (project / "ues.toml").write_text("[endpoint]\ntimeout_seconds = 5")
    assert problems(run_ues) == ""


def test_the_doctor_finds_a_plugin_that_cannot_work(run_ues, project, tmp_path, monkeypatch):
    run_ues("install", "--project", "--skills", "git-safety")
    (tmp_path / "tree_sitter.py").write_text("raise ImportError('built for another Python')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert problems(run_ues) == "the plugin does not start: ImportError: built for another Python"
    (project / ".opencode/.ues/state.json").unlink()
    assert problems(run_ues) == "its state file is missing or not ours"


def test_status_tells_of_a_broken_router_switch(run_ues):
    run_ues("install", "--skills", "git-safety")
    Path(run_ues("router", "on").json["file"]).write_text("{")
    assert "routes no prompt" in run_ues("status", "--text").out


def test_the_router_switch_stays_a_link(run_ues, home):
    file = Path(run_ues("router", "on").json["file"])
    file.symlink_to(dotfile := file.rename(home / "dotfile.json"))
    run_ues("router", "off")
    assert json.loads(dotfile.read_text())["enabled"] is False
