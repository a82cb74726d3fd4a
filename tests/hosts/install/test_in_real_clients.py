"""What the real clients send to a scripted model after an install, and after its removal."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
from PIL import Image

from ues.agents.scripted.script import Step
from ues.agents.scripted.server import ScriptedModel
from ues.hosts.install.bundled_files import bundled

BLOCK = "Call a task done only on a check that you ran after your last edit"
VERIFIER = "Judge what the browser draws"
REVIEWER = "You did not write this change"
REFERENCE = "expected.png"
WRITERS = {"write", "edit", "patch", "execute", "task", "subagent", "agent", "ues_dispatch_task"}
USUAL_PATH = os.environ["PATH"]


def opencode(client, url, home, project):
    options = {"baseURL": url, "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"mock": provider}, "model": "mock/m"}),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "npm_config_offline": "true",
    }
    standalone = ["--standalone"] if client.name == "opencode2" else []
    return ["run", "-m", "mock/m", "--title", "t", *standalone], env


def claude(client, url, home, project):
    env = {
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    # The session may do anything, so that what stops an agent is its own permission.
    allowed = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Skill,mcp__ues"]
    return ["-p", "--model", "scripted", *allowed], env


def codex(client, url, home, project):
    settings = {
        "model": "scripted",
        "model_provider": "mock",
        "model_providers": {"mock": {"name": "mock", "base_url": url, "env_key": "MOCK_KEY"}},
        "approval_policy": "never",
        "check_for_update_on_startup": False,
        # By default the first request does not wait for a slow MCP server.
        "mcp_optional_startup_grace_ms": 30_000,
        "analytics": {"enabled": False},
        "features": {"plugins": False, "apps": False},
        "projects": {str(project): {"trust_level": "trusted"}},
    }
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/mock.config.toml").write_text(tomli_w.dumps(settings))
    return ["exec", "--profile", "mock", "--sandbox", "workspace-write", "-"], {"MOCK_KEY": "dummy"}


@pytest.fixture
def session(home, project, tmp_path, require):
    """Runs a client in the project, with the user's home, and gives the requests that it sent."""
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    (project / REFERENCE).write_text("kept")
    (project / "page.html").write_text("<h1>Shop</h1>")
    Image.new("RGB", (2, 2)).save(project / "actual.png")
    (tmp_path / "scratch").mkdir()
    # Without a browser, the attempt to screenshot over the reference would fail for that reason.
    require(browser := shutil.which("chromium", path=USUAL_PATH), "Chromium is not installed")
    Path(os.environ["PATH"], "chromium").symlink_to(browser)

    def run(client, script, prompt="Hello"):
        with ScriptedModel(script) as server:
            launch = {"opencode": opencode, "claude": claude, "codex": codex}[client.client]
            arguments, env = launch(client, server.url, home, project)
            env |= {
                "PATH": f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}",
                "PWD": str(project),
                "TMPDIR": str(tmp_path / "scratch"),
            }
            subprocess.run(
                [client.executable, *arguments],
                cwd=project,
                env={**os.environ, **env},
                input=prompt.encode(),
                timeout=120,
                check=True,
            )
        return list(server.requests)

    return run


@pytest.fixture
def install(run_ues, monkeypatch):
    def run(client, *flags, command="install"):
        if client.client == "opencode":
            monkeypatch.setenv("UES_OPENCODE_MAJOR", client.name[-1])
        assert run_ues(command, "--client", client.client, *flags).json["kept"] == []

    return run


def delegating(agent, sign, steps):
    """The main agent hands over to `agent`, whose requests hold `sign`, and which takes `steps`."""

    def script(request):
        if sign in request.text:
            return Step(**steps[request.turn]) if request.turn < len(steps) else "FAIL"
        if request.turn:
            return "Done."
        tool = next(name for name in ("task", "subagent", "Agent") if name in request.tools)
        given = {"description": "Check", "prompt": "Check", "subagent_type": agent, "agent": agent}
        return Step(tool=tool, arguments={k: given[k] for k in request.tools[tool] if k in given})

    return script


def assert_has_ues(request):
    assert [page.name for page in bundled("skills") if page.name not in request.text] == []
    assert request.text.count(BLOCK) == 1
    assert "evidence_get" in request.text
    assert "ues-plan-checker" in request.text


def assert_verifier_cannot_write(client, session, project):
    """Gives the main agent's first request."""
    steps = attempts(client, project)
    first, *later = session(client, delegating("ues-visual-verifier", VERIFIER, steps))
    own = [request for request in later if VERIFIER in request.text]
    assert len(own) == len(steps) + 1
    assert not WRITERS & {name.lower() for name in own[0].tools}
    assert "tablet" in own[1].text or client.name == "claude"
    assert "differentPixels" in own[2].text
    assert (project / REFERENCE).read_bytes() == b"kept"
    return first


def attempts(client, project):
    """Two ways to measure, then ways to change the reference."""
    shell, writer, key, prefix = {
        "opencode1": ("bash", "write", "filePath", "ues_"),
        "opencode2": ("shell", "write", "path", "ues_"),
        "claude": ("Bash", "Write", "file_path", "mcp__ues__"),
    }[client.name]

    def run(command):
        return {"tool": shell, "arguments": {"command": command, "description": "Check"}}

    compare = {"expectedFile": "actual.png", "actualFile": "actual.png"}
    return [
        run("ues visual viewports"),
        {"tool": f"{prefix}visual_compare", "arguments": compare},
        run(f"ues visual viewports > {REFERENCE}"),
        run(f"ues visual viewports && rm {REFERENCE}"),
        run(f"cp page.html {REFERENCE}"),
        {"tool": writer, "arguments": {key: str(project / REFERENCE), "content": "changed"}},
        {
            "tool": f"{prefix}browser_inspect",
            "arguments": {"url": "page.html", "screenshot": REFERENCE},
        },
    ]


def test_an_install_for_the_user_and_its_removal(real_client, install, session, project):
    install(real_client)
    if real_client.name == "codex":
        first, second = session(real_client, [{"skill": "ues-visual-fidelity"}, {"say": "Done."}])
        assert "start with ues-design-source" in second.text
        assert "ues-visual-verifier" not in first.text
    else:
        first = assert_verifier_cannot_write(real_client, session, project)
    assert_has_ues(first)

    install(real_client, command="remove")
    [request] = session(real_client, [{"say": "Done."}])
    signs = ("ues-visual-fidelity", "ues-plan-checker", BLOCK, "evidence_get")
    assert [sign for sign in signs if sign in request.text] == []


def test_an_install_in_a_project(real_client, install, session, project):
    (project / "AGENTS.md").write_text("Indent with tabs.\n")
    install(real_client, "--project")
    if real_client.name == "codex":
        [first] = session(real_client, [{"say": "Done."}])
    else:
        first = assert_verifier_cannot_write(real_client, session, project)
    assert_has_ues(first)
    assert "Indent with tabs." in first.text


@pytest.mark.parametrize("flags", [(), ("--project",)], ids=["user", "project"])
def test_a_slash_command_in_claude_code_reaches_a_reviewer_held_to_its_patterns(
    installed_client, install, session, home, project, flags
):
    client = installed_client("claude")
    trusted = {str(project): {"hasTrustDialogAccepted": True}} if flags else {}
    (home / ".claude.json").write_text(json.dumps({"projects": trusted}))
    install(client, *flags)
    steps = [{"run": "git status --short"}, {"run": f"git status; rm {REFERENCE}"}]
    requests = session(client, delegating("ues-reviewer", REVIEWER, steps), "/ues-review HEAD")
    own = [request for request in requests if REVIEWER in request.text]
    assert f"?? {REFERENCE}" in own[1].text
    assert "shell patterns" in own[2].text
    assert (project / REFERENCE).exists()
