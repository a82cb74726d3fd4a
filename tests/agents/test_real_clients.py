"""Each real client, against the scripted model."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ues.agents.agent import RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.events import SkillLoaded
from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError
from ues.files import write_atomically
from ues.process import run_process

PROMPT = 'Write "hello" to a file, $please'
TOKENS = {"input": 1000, "cached": 400, "output": 50}
KEY = "dummy-0123456789"


def test_writes_a_file_and_loads_only_the_skills_under_test(
    real_client, sealed, workspace, write_skill
):
    for host in (".claude", ".agents", ".codex", ".config/opencode"):
        write_skill(sealed / host / "skills/minutes", "OLDER COPY")
        write_skill(sealed / host / "skills/private-habit", "PRIVATE")
    home_before = sorted(sealed.rglob("*"))
    names = ("house-rules", "minutes")
    skills = {name: write_skill(workspace.with_name(name), f"BODY OF {name}") for name in names}
    steps = [
        {"write": "hello.txt", "content": "it's hi\n"},
        {"run": "cp hello.txt copy.txt"},
        {"skill": "house-rules"},
        {"skill": "minutes"},
        {"say": "All done."},
    ]
    with ScriptedModel([{**step, "usage": TOKENS} for step in steps]) as server:
        agent = ClientAgent(real_client.profile(server.url))
        run = agent.run(RunRequest(prompt=PROMPT, workspace=workspace, skills=skills))
    receipt, usage = run.receipt, run.receipt.usage
    assert (receipt.status, receipt.error, run.text) == ("completed", None, "All done.")
    assert [use.ok for use in run.tool_uses] == [True] * 4
    assert sorted(file.name for file in workspace.iterdir()) == ["copy.txt", "hello.txt"]
    assert (workspace / "copy.txt").read_text() == "it's hi\n"
    assert receipt.skills_loaded == list(names)
    assert (usage.input_tokens, usage.cached_input_tokens, usage.output_tokens) == (5000, 2000, 250)
    assert (receipt.usage_coverage, receipt.first_input_tokens) == ("COMPLETE", 1000)
    assert (receipt.source, receipt.cost_usd, len(server.requests)) == ("synthetic", None, 5)
    assert PROMPT in server.requests[0].prompt
    shown = server.requests[-1].text
    assert "BODY OF minutes" in shown
    assert "OLDER COPY" not in shown
    assert "private-habit" not in shown
    assert sorted(sealed.rglob("*")) == home_before


def test_http_400_is_an_error_that_keeps_what_was_spent(real_client, workspace):
    steps = [{"run": "true", "usage": TOKENS}, {"fail": 400, "message": "no such luck"}]
    with ScriptedModel(steps) as server:
        agent = ClientAgent(real_client.profile(server.url))
        receipt = agent.run(RunRequest(prompt=PROMPT, workspace=workspace)).receipt
    assert (receipt.status, receipt.failure_class, receipt.exit_code) == ("error", "OTHER", 1)
    assert "no such luck" in receipt.error
    assert receipt.usage.total_tokens == 1050


def test_capabilities_bind_and_a_match_ends_the_run(real_client, workspace, write_skill):
    skills = {"minutes": write_skill(workspace.with_name("minutes"), "BODY")}
    steps = [{"skill": "minutes"}, {"say": "late", "delay_seconds": 100}]
    is_codex = real_client.client == "codex"
    if is_codex:
        steps.insert(0, {"write": "hello.txt", "content": "hi"})
    with ScriptedModel(steps) as server:
        profile = real_client.profile(server.url, capabilities=["shell"] if is_codex else [])
        run = ClientAgent(profile).run(
            RunRequest(prompt=PROMPT, workspace=workspace, skills=skills),
            on_event=lambda event: event == SkillLoaded("minutes"),
        )
    assert (run.receipt.status, run.receipt.skills_loaded) == ("stopped", ["minutes"])
    assert not list(workspace.iterdir())
    offered = {name.lower() for name in server.requests[0].tools}
    assert not offered & {"write", "edit", "bash", "shell", "webfetch", "task"}
    assert not [name for name in offered if name.endswith("agent") or "multi_agent" in name]


def sign_in(client, home, url, monkeypatch):
    """Leave a dummy key where the client's own login would."""
    if client.name == "claude":
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url.removesuffix("/v1"))
        login = {"accessToken": KEY, "expiresAt": 2**42, "scopes": ["user:inference"]}
        files = {".claude/.credentials.json": json.dumps({"claudeAiOauth": login})}
    elif client.name == "codex":
        provider = f'name = "m"\nbase_url = "{url}"\nrequires_openai_auth = true\n'
        files = {
            ".codex/config.toml": f'model_provider = "m"\n[model_providers.m]\n{provider}',
            ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
        }
    else:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url},
            "models": {"scripted": {}},
        }
        settings = json.dumps({"provider": {"mock": provider}})
        files = {".config/opencode/opencode.jsonc": f"// mine\n{settings}"}
    if client.name == "opencode1":
        files[".local/share/opencode/auth.json"] = json.dumps({"mock": {"type": "api", "key": KEY}})
    elif client.name == "opencode2":
        entry = {"id": "cred_1", "integrationID": "mock", "label": "mine", "active": True}
        entries = json.dumps([{**entry, "value": {"type": "key", "key": KEY}}]).encode()
        login = [client.executable, "auth", "import", "--standalone"]
        assert run_process(login, cwd=home, stdin=entries, timeout=60).exit_code == 0
    for file, content in files.items():
        write_atomically(home / file, content)


def test_the_users_sign_in_works_and_is_never_shown(real_client, sealed, workspace, monkeypatch):
    offline = {"npm_config_offline": "true", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    with ScriptedModel([{"say": f"Your key is {KEY}"}]) as server:
        sign_in(real_client, sealed, server.url, monkeypatch)
        agent = ClientAgent(real_client.profile(None, env=offline))
        run = agent.run(RunRequest(prompt=PROMPT, workspace=workspace))
    assert (run.receipt.error, run.receipt.source) == (None, "synthetic")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert run.text == "Your key is [redacted]"


@pytest.mark.parametrize("name", ["opencode2", "claude"])
def test_what_lies_above_a_repository_is_shut_out_or_told(
    installed_client, sealed, write_skill, name
):
    """These two look past a repository's root, and so into the user's home."""
    workspace = sealed / "project"
    subprocess.run(["git", "init", "-q", workspace], check=True)
    write_skill(sealed / ".claude/skills/private-habit", "")
    for file in ("CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/own.md"):
        write_atomically(sealed / file, "PRIVATE RULE")
    write_atomically(workspace / "AGENTS.md", "PROJECT RULE")
    with ScriptedModel([]) as server:
        agent = ClientAgent(installed_client(name).profile(server.url, sandbox="none"))
        receipt = agent.run(RunRequest(prompt=PROMPT, workspace=workspace)).receipt
    shown = server.requests[0].text
    assert ("PROJECT RULE" in shown, "PRIVATE RULE" in shown) == (True, False)
    assert ("private-habit" in shown) == ("private-habit" in str(receipt.warnings))


def test_ordinary_files_can_be_edited_and_a_refusal_does_not_void_the_run(real_client, workspace):
    names = (".env", ".npmrc", ".vscode/settings.json", ".husky/pre-commit", "credentials.json")
    outside = workspace.with_name("outside.txt")
    steps = [{"write": name, "content": "A=1\n"} for name in (str(outside), *names)]
    if real_client.client == "opencode":
        key = "filePath" if real_client.name == "opencode1" else "path"
        steps.append({"tool": "read", "arguments": {key: ".env"}})
    with ScriptedModel(steps) as server:
        agent = ClientAgent(real_client.profile(server.url))
        run = agent.run(RunRequest(prompt=PROMPT, workspace=workspace))
    assert (run.receipt.error, outside.exists(), run.tool_uses[-1].ok) == (None, False, True)
    assert [name for name in names if not (workspace / name).exists()] == []


def test_claude_cannot_edit_its_own_settings_or_leave_without_a_sandbox(
    installed_client, workspace
):
    names = (".claude/settings.json", "../outside.txt", str(workspace.with_name("outside.txt")))
    with ScriptedModel([{"write": name, "content": "{}"} for name in names]) as server:
        agent = ClientAgent(installed_client("claude").profile(server.url, sandbox="none"))
        run = agent.run(RunRequest(prompt=PROMPT, workspace=workspace))
    assert (run.receipt.error, [use.ok for use in run.tool_uses]) == (None, [False] * 3)


def test_opencode_without_ripgrep_is_refused_before_it_spends(installed_client, workspace):
    client = installed_client("opencode1")
    Path(shutil.which("rg")).unlink()
    with ScriptedModel([]) as server, pytest.raises(UesError, match="install ripgrep"):
        ClientAgent(client.profile(server.url)).check(read_only=True)
    assert not server.requests


def test_codex_whose_sandbox_cannot_start_is_an_error(installed_client, workspace):
    client = installed_client("codex")
    (bwrap := Path(os.environ["PATH"], "bwrap")).unlink(missing_ok=True)
    helps = 'case $1 in --help|--version) echo "bubblewrap 0.9.0 --argv0 --perms --as-pid-1'
    script = f'#!/bin/sh\n{helps} --ro-bind-fd"; exit;; esac\necho no namespaces >&2; exit 1\n'
    write_atomically(bwrap, script, mode=0o755)
    with ScriptedModel([]) as server:
        agent = ClientAgent(client.profile(server.url))
        receipt = agent.run(RunRequest(prompt=PROMPT, workspace=workspace)).receipt
    assert "Codex's own sandbox cannot start here (no namespaces)" in receipt.error
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "prompt"), [("claude", "/minutes now"), ("codex", "Use $minutes")]
)
def test_a_skill_named_in_the_prompt_counts_as_loaded(
    installed_client, workspace, write_skill, name, prompt
):
    skills = {
        skill: write_skill(workspace.with_name(skill), f"BODY OF {skill}.")
        for skill in ("minute", "minutes")
    }
    with ScriptedModel([]) as server:
        agent = ClientAgent(installed_client(name).profile(server.url))
        receipt = agent.run(RunRequest(prompt=prompt, workspace=workspace, skills=skills)).receipt
    shown = [skill for skill in skills if f"BODY OF {skill}." in server.requests[0].text]
    assert receipt.skills_loaded == shown == ["minutes"]


@pytest.mark.parametrize(
    ("name", "prompt", "front"),
    [("claude", "/minutes", "description: d\nuser-invocable: false"), ("codex", "$minutes", "")],
)
def test_a_named_skill_that_the_client_rejects_is_not_loaded(
    installed_client, workspace, name, prompt, front
):
    (folder := workspace.with_name("minutes")).mkdir()
    (folder / "SKILL.md").write_text(f"---\nname: minutes\n{front}\n---\nTHE BODY\n")
    with ScriptedModel([]) as server:
        agent = ClientAgent(installed_client(name).profile(server.url))
        run = agent.run(RunRequest(prompt=prompt, workspace=workspace, skills={"minutes": folder}))
    assert not any("THE BODY" in request.text for request in server.requests)
    assert run.receipt.skills_loaded == []


@pytest.mark.parametrize("model", ["scripted", "gpt-6.3-astra"])
@pytest.mark.parametrize("capabilities", [["shell"], ["shell", "subagents"]])
def test_codex_has_subagents_only_if_granted(installed_client, workspace, model, capabilities):
    with ScriptedModel([]) as server:
        table = {"model": model, "capabilities": capabilities}
        agent = ClientAgent(installed_client("codex").profile(server.url, **table))
        agent.run(RunRequest(prompt="Hello", workspace=workspace))
    assert ("spawn_agent" in server.requests[0].text) == ("subagents" in capabilities)


def test_a_skill_that_is_printed_in_the_shell_is_loaded(real_client, workspace, write_skill):
    skills = {"minutes": write_skill(workspace.with_name("minutes"))}
    folder = ".claude" if real_client.client == "claude" else ".agents"
    with ScriptedModel([{"run": f"cat {folder}/skills/minutes/SKILL.md"}]) as server:
        agent = ClientAgent(real_client.profile(server.url))
        run = agent.run(RunRequest(prompt="Hello", workspace=workspace, skills=skills))
    assert run.receipt.skills_loaded == ["minutes"]
