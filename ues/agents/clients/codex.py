"""Launches Codex."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from ues.agents.clients.client import (
    Client,
    Launch,
    LaunchContext,
    repository_folders,
    user_folder,
    variables,
)
from ues.agents.clients.codex_stream import CodexReader, codex_usage
from ues.agents.credentials import run_helper
from ues.agents.events import ModelAnswered, SkillLoaded
from ues.agents.mcp_servers import START_SECONDS, McpServer
from ues.agents.probe import Probe
from ues.agents.profile import Profile
from ues.agents.transcript import Transcript
from ues.documents import compact_json
from ues.errors import InputError
from ues.files import read_text, write_atomically
from ues.hashing import content_digest
from ues.process import Finished, LaunchError, shell_command
from ues.sandbox.bubblewrap import Bubblewrap

_PROVIDER_KEYS = ("model_provider", "model_providers", "openai_base_url", "chatgpt_base_url")
_MODEL_URLS = ("https://api.openai.com", "https://chatgpt.com", "https://auth.openai.com")
_QUESTION_SETTINGS: dict[str, Any] = {
    "model_instructions_file": "instructions.md",
    "project_doc_max_bytes": 0,
    "include_permissions_instructions": False,
    "include_environment_context": False,
    "include_collaboration_mode_instructions": False,
    "web_search": "disabled",
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "agents": {"enabled": False},
    "tools": {"experimental_request_user_input": {"enabled": False}},
    "features": dict.fromkeys(
        ("plugins", "apps", "shell_tool", "view_image", "goals", "sleep_tool", "image_generation"),
        False,
    ),
}
# Codex waits for its hook, and takes the signal as it does Ctrl-C: it logs its usage and exits.
_END_PROBE = ': > "$state/ended"; kill -INT $PPID; sleep 10'
_CHANGING_TOOLS = """*'"tool_name":"apply_patch"'*|*'spawn_agent"'*"""
_REFUSED_WRITES = "*'Read-only file system'*|*'Operation not permitted'*"


class Codex(Client):
    other_skill_folders = (".codex/skills",)
    settings_files = (".codex/config.toml",)
    reader = CodexReader
    hides_subagent_events = True
    ends_probes = True
    # fmt: off
    tool_names = (
        "command_execution", "file_change", "web_search", "spawn_agent", "send_input", "wait",
        "close_agent",
    )
    # fmt: on
    answers_questions = True
    takes_mcp_servers = True
    conversation_files = (".codex/sessions/*",)
    totals_span_conversation = True
    has_own_sandbox = True
    version_arguments = ("--version",)
    allowed_flags = ("--disable",)

    @classmethod
    def check_profile(cls, profile: Profile) -> None:
        if "shell" not in profile.capabilities:
            raise ValueError("Codex reads files and skills through its shell, so it needs 'shell'")

    @classmethod
    def default_model(cls) -> str | None:
        return _users_settings().get("model")

    def launch(self, context: LaunchContext) -> Launch:
        profile, own_folder = self.profile, context.home / ".codex"
        settings: dict[str, Any]
        if profile.base_url:
            provider = {"name": "ues", "base_url": profile.base_url, "env_key": "UES_API_KEY"}
            settings = {"model_provider": "ues", "model_providers": {"ues": provider}}
            env, login_files = {"UES_API_KEY": self.key_for_base_url()}, {}
        else:
            users_folder = user_folder("CODEX_HOME", ".codex")
            settings = {k: v for k, v in _users_settings().items() if k in _PROVIDER_KEYS}
            provider = settings.get("model_providers", {}).get(settings.get("model_provider"), {})
            env = _provider_variables(provider)
            has_key = "CODEX_API_KEY" in env or "env_key" in provider
            login_files = {} if has_key else {own_folder / "auth.json": users_folder / "auth.json"}
        online = "web" in profile.capabilities
        settings |= {
            "approval_policy": "never",  # Nobody is there to ask; the sandbox stays on.
            "allow_login_shell": False,  # /etc/profile would replace the user's PATH.
            "check_for_update_on_startup": False,
            "web_search": "live" if online else "disabled",
            "analytics": {"enabled": False},
            # Other trials lie in /tmp, which the sandbox leaves writable by default.
            "sandbox_workspace_write": {"network_access": online, "exclude_slash_tmp": True},
            "skills": {"bundled": {"enabled": False}},
            "features": {"plugins": False, "apps": False},
            "agents": {"enabled": "subagents" in profile.capabilities},
        }
        if sys.platform == "win32":
            # With no backend named, workspace-write stays read-only. The other needs a set-up.
            settings["windows"] = {"sandbox": "unelevated"}
        probe, instructions = context.request.probe, context.request.instructions
        may_write = "edit" in profile.capabilities
        if instructions is not None:
            write_atomically(own_folder / "instructions.md", instructions)
            settings, may_write = settings | _QUESTION_SETTINGS, False
        elif probe:
            del settings["skills"]  # its bundled skills are rivals, as in ordinary use
            settings["hooks"] = _probe_hooks(probe, own_folder, context.inside(own_folder))
            if probe.read_only:
                del settings["agents"]
                may_write = False
        if servers := context.request.mcp_servers:
            settings["mcp_servers"] = {name: _mcp_entry(each) for name, each in servers.items()}
        conversation = context.request.conversation
        resumed = ["resume", str(conversation.id)] if conversation and conversation.turn > 1 else []
        write_atomically(own_folder / "config.toml", tomli_w.dumps(settings))
        # Its own sandbox cannot start in a container, which confines it instead.
        writing = "danger-full-access" if context.in_container else "workspace-write"
        sandbox = writing if may_write else "read-only"
        # fmt: off
        arguments = [
            "exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox,
            "--model", str(profile.model), *profile.args, *resumed, "-",
        ]
        # fmt: on
        return Launch(
            arguments=arguments,
            env={**env, "CODEX_HOME": str(own_folder)},
            base_url=provider.get("base_url") or settings.get("openai_base_url"),
            model_urls=() if provider.get("base_url") and not login_files else _MODEL_URLS,
            login_files=login_files,
            sign_in=[settings],
        )

    def check(self, context: LaunchContext, run: Callable[[Sequence[str]], Finished]) -> None:
        """Where its sandbox cannot start, every command fails and the stream shows none of it."""
        probe = context.request.probe
        may_write = "edit" in self.profile.capabilities and not (probe and probe.read_only)
        if context.in_container and may_write:
            return
        done = run([context.executable, "sandbox", "--", *shell_command("echo started")])
        if done.exit_code != 0 or "started" not in done.stdout.text:
            raise LaunchError(
                f"Codex's own sandbox cannot start here ({done.last_error_line}), so all its "
                f"commands would fail; on Linux, {Bubblewrap.fix}"
            )

    def reach(self, workspace: Path) -> list[Path]:
        return repository_folders(workspace) or [workspace]

    def after_run(self, home: Path, transcript: Transcript) -> None:
        """Only the session log has each request's usage, any usage at all after a failure, and
        the skills that a `$name` in the prompt brought in."""
        if (home / ".codex/ended").exists():
            transcript.ended_early = transcript.finished = True
        logs = sorted(filter(Path.is_file, home.glob(".codex/sessions/**/rollout-*.jsonl")))
        if len(logs) > 1:
            transcript.gap("Codex may leave a subagent's tokens out of its stream")
        for log in logs[:1]:
            of_this_turn: list[bytes] = []
            with log.open("rb") as lines:
                for line in lines:
                    if b'"type":"task_started"' in line and transcript.is_resumed:
                        of_this_turn.clear()
                    elif b'"token_count"' in line or b'"<skill>' in line:
                        of_this_turn.append(line)
            for line in of_this_turn:
                (_add_request if b'"token_count"' in line else _add_named_skill)(line, transcript)


def _mcp_entry(server: McpServer) -> dict[str, object]:
    """Unless it is required, a server gets one second to start, and is then left out in silence."""
    own = server.model_dump(include={"command", "args", "env", "url"}, exclude_defaults=True)
    return own | {
        **({"http_headers": server.headers} if server.headers else {}),
        "required": True,
        "startup_timeout_sec": START_SECONDS,
        "default_tools_approval_mode": "approve",
    }


def _provider_variables(provider: dict[str, Any]) -> dict[str, str]:
    """The user's variables for a provider. Its key helper runs here, and becomes a variable."""
    named = (provider.get("env_key", ""), *provider.get("env_http_headers", {}).values())
    env = variables("OPENAI_*", "CODEX_API_KEY", "CODEX_CA_CERTIFICATE", *named)
    if helper := provider.pop("auth", None):
        command = [helper.get("command", ""), *helper.get("args", ())]
        env["UES_API_KEY"] = run_helper(command, os.environ, "Codex's auth command")
        provider["env_key"] = "UES_API_KEY"
    return env


def _add_request(line: bytes, transcript: Transcript) -> None:
    with suppress(ValueError, LookupError, TypeError):
        counts = json.loads(line)["payload"]["info"]
        # The log repeats a count now and then, and the running total tells repeats apart.
        request = f"total-{counts['total_token_usage']['total_tokens']}"
        transcript.add(ModelAnswered(request, codex_usage(counts["last_token_usage"])))


def _add_named_skill(line: bytes, transcript: Transcript) -> None:
    with suppress(ValueError, LookupError, TypeError):
        message = json.loads(line)["payload"]
        for part in message["content"] if message["role"] == "user" else ():
            if named := re.match(r"<skill>\n<name>(.+)</name>", part["text"]):
                transcript.add(SkillLoaded(named[1]))


def _probe_hooks(probe: Probe, own_folder: Path, as_seen: Path) -> dict[str, object]:
    """Codex loads a skill by printing it, so the probe ends after that command has run."""
    is_decided = probe.shell_test(lambda name: [f"/{name}/SKILL.md"])
    before = f'if {{ {is_decided}\n}}; then : > "$state/decided"; fi\n'
    after = f'if [ -e "$state/decided" ]; then {_END_PROBE}; fi\n'
    if probe.read_only:
        before += f"case $call in {_CHANGING_TOOLS}) {_END_PROBE};; esac\n"
        after += f"case $call in {_REFUSED_WRITES}) {_END_PROBE};; esac\n"
    trusted: dict[str, object] = {}
    hooks: dict[str, object] = {"state": trusted}
    for event, key, script in (
        ("PreToolUse", "pre_tool_use", before),
        ("PostToolUse", "post_tool_use", after),
    ):
        write_atomically(own_folder / f"{key}.sh", f"state=$CODEX_HOME; call=$(cat)\n{script}")
        handler = {"type": "command", "command": f'. "$CODEX_HOME/{key}.sh"', "timeout": 30}
        hooks[event] = [{"hooks": [handler]}]
        # Codex runs only a hook whose digest is recorded as trusted.
        identity = {"event_name": key, "hooks": [{**handler, "async": False}]}
        digest = content_digest(compact_json(identity, sort_keys=True))
        trusted[f"{as_seen / 'config.toml'}:{key}:0:0"] = {"trusted_hash": f"sha256:{digest}"}
    return hooks


def _users_settings() -> dict[str, Any]:
    file = user_folder("CODEX_HOME", ".codex") / "config.toml"
    try:
        return tomllib.loads(read_text(file)) if file.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(file, f"not valid TOML: {error}") from error
