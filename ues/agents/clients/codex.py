"""Launches Codex."""

import json
import re
import tomllib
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
from ues.agents.events import ModelAnswered, SkillLoaded
from ues.agents.profile import Profile
from ues.agents.transcript import Transcript
from ues.errors import InputError
from ues.files import read_text, write_atomically

_PROVIDER_KEYS = ("model_provider", "model_providers", "openai_base_url", "chatgpt_base_url")


class Codex(Client):
    other_skill_folders = (".codex/skills",)
    settings_files = (".codex/config.toml",)
    reader = CodexReader
    hides_subagent_events = True
    allowed_flags = ("--disable",)

    @classmethod
    def check_profile(cls, profile: Profile) -> None:
        if "shell" not in profile.capabilities:
            raise ValueError("Codex reads files and skills through its shell, so it needs 'shell'")

    def launch(self, context: LaunchContext) -> Launch:
        profile, own_folder = self.profile, context.home / ".codex"
        settings: dict[str, Any]
        if profile.base_url:
            provider = {"name": "ues", "base_url": profile.base_url, "env_key": "UES_API_KEY"}
            settings = {"model_provider": "ues", "model_providers": {"ues": provider}}
            env, login_files = {"UES_API_KEY": self.key_for_base_url()}, {}
        else:
            users_folder = user_folder("CODEX_HOME", ".codex")
            settings = _provider_settings(users_folder / "config.toml")
            provider = settings.get("model_providers", {}).get(settings.get("model_provider"), {})
            env = variables("OPENAI_*", "CODEX_API_KEY", provider.get("env_key", ""))
            login_files = {own_folder / "auth.json": users_folder / "auth.json"}
        online = "web" in profile.capabilities
        settings |= {
            "approval_policy": "never",  # Nobody is there to ask; the sandbox stays on.
            "check_for_update_on_startup": False,
            "web_search": "live" if online else "disabled",
            "analytics": {"enabled": False},
            # Other trials lie in /tmp, which the sandbox leaves writable by default.
            "sandbox_workspace_write": {"network_access": online, "exclude_slash_tmp": True},
            "skills": {"bundled": {"enabled": False}},
            "features": {"plugins": False, "apps": False},
            "agents": {"enabled": "subagents" in profile.capabilities},
        }
        write_atomically(own_folder / "config.toml", tomli_w.dumps(settings))
        sandbox = "workspace-write" if "edit" in profile.capabilities else "read-only"
        # fmt: off
        arguments = [
            "exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox,
            "--model", str(profile.model), *profile.args, "-",
        ]
        # fmt: on
        return Launch(
            arguments=arguments,
            env={**env, "CODEX_HOME": str(own_folder)},
            base_url=provider.get("base_url") or settings.get("openai_base_url"),
            login_files=login_files,
            sign_in=[settings],
        )

    def reach(self, workspace: Path) -> list[Path]:
        return repository_folders(workspace) or [workspace]

    def after_run(self, home: Path, transcript: Transcript) -> None:
        """Only the session log has each request's usage, any usage at all after a failure, and
        the skills that a `$name` in the prompt brought in."""
        logs = sorted(home.glob(".codex/sessions/**/rollout-*.jsonl"))
        if len(logs) > 1:
            transcript.gap("Codex may leave a subagent's tokens out of its stream")
        for log in logs[:1]:
            with log.open("rb") as lines:
                for line in lines:
                    if b'"token_count"' in line:
                        _add_request(line, transcript)
                    elif b'"<skill>' in line:
                        _add_named_skill(line, transcript)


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


def _provider_settings(file: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(read_text(file)) if file.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(file, f"not valid TOML: {error}") from error
    return {key: settings[key] for key in _PROVIDER_KEYS if key in settings}
