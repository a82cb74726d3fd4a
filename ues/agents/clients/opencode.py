"""Launches OpenCode 1 or 2."""

import json
import os
import re
import sqlite3
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from ues.agents.clients.client import (
    Client,
    Launch,
    isolated_environment,
    read_user_json,
    share_sign_in,
    user_folder,
    variables,
)
from ues.agents.clients.opencode_stream import OpenCodeReader
from ues.agents.profile import Capability, Profile
from ues.errors import InputError, UesError
from ues.files import read_text, write_atomically
from ues.process import run_process

_PERMISSIONS: dict[Capability, tuple[str, ...]] = {
    "edit": ("edit",),
    "shell": ("bash",),
    "web": ("webfetch", "websearch"),
    "subagents": ("task",),
}
_KEY_PREFIXES = {"amazon-bedrock": "AWS", "google": "GEMINI", "huggingface": "HF"}


class OpenCode(Client):
    skills_folder = ".agents/skills"
    searched_folders = (skills_folder, ".claude/skills", ".opencode/skills", ".opencode/skill")
    settings_files = (
        *(f"{folder}opencode.{end}" for folder in ("", ".opencode/") for end in ("json", "jsonc")),
        *(f".opencode/{kind}{s}" for kind in ("plugin", "agent", "tool") for s in ("", "s")),
    )
    reader = OpenCodeReader

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._major: int | None = None

    def launch(self, executable: str, home: Path, workspace: Path) -> Launch:
        profile = self.profile
        major = self._major = self._major or _major_version(executable, home)
        model, _, variant = str(profile.model).partition("#")
        stored: dict[str, Any] = {}
        if profile.base_url:
            # Under a provider of our own, so that any name means the model at that address.
            model, options = f"ues/{model}", {"baseURL": profile.base_url}
            provider = {
                "npm": "@ai-sdk/openai-compatible",
                "options": {**options, "apiKey": "{env:UES_API_KEY}"},
                "models": {model.removeprefix("ues/"): {"tool_call": True}},
            }
            settings: dict[str, Any] = {"provider": {"ues": provider}, "enabled_providers": ["ues"]}
            env = {"UES_API_KEY": self.key_for_base_url(), "npm_config_offline": "true"}
            env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
        elif "/" not in model:
            raise UesError(f"OpenCode names a model as provider/model, not {model!r}")
        else:
            settings, env, stored = _sign_in(model.partition("/")[0], home, major)
        address = re.search(r'"baseURL": "([^"]+)"', json.dumps(settings))
        settings |= {"autoupdate": False, "share": "disabled", "permission": self._permissions()}
        env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        }
        # Without a title there is one more request, whose tokens never reach the stream.
        arguments = ["run", "--format", "json", "--title", "ues", *profile.args]
        if major > 1:
            arguments += ["--standalone", "--model", f"{model}#{variant}" if variant else model]
        else:
            arguments += ["--model", model, *(("--variant", variant) if variant else ())]
        base_url = address and re.sub(r"{env:(\w+)}", lambda name: env.get(name[1], ""), address[1])
        return Launch(arguments=arguments, env=env, base_url=base_url, sign_in=[settings, stored])

    def _permissions(self) -> dict[str, str]:
        rules = {
            name: "allow" if capability in self.profile.capabilities else "deny"
            for capability, names in _PERMISSIONS.items()
            for name in names
        }
        return {**rules, "external_directory": "deny"}


def _major_version(executable: str, home: Path) -> int:
    env = isolated_environment(home)
    said = run_process([executable, "--version"], cwd=home, env=env, timeout=60).stdout.text
    if not (version := re.search(r"(\d+)\.\d+\.\d+", said)):
        raise UesError(f"{executable} --version names no version of OpenCode")
    return int(version[1])


def _sign_in(
    provider: str, home: Path, major: int
) -> tuple[dict[str, Any], dict[str, str], dict[str, Any]]:
    """The user's settings, variables and stored credentials for this one provider."""
    settings = {}
    for text, source in _users_settings():
        for key in ("provider", "providers"):
            if definition := (_parse(text, source).get(key) or {}).get(provider):
                settings[key] = {provider: definition}
    prefixes = (re.split(r"ai$|\W", provider)[0] or provider, _KEY_PREFIXES.get(provider, provider))
    named = re.findall(r"{env:(\w+)}", json.dumps(settings))
    patterns = [f"{prefix}{ai}_*" for prefix in prefixes for ai in ("", "AI")]
    # OpenCode's own variables are settings, all but its key.
    env = variables(
        *(["OPENCODE_API_KEY"] if provider.startswith("opencode") else patterns), *named
    )
    data = user_folder("XDG_DATA_HOME", ".local/share") / "opencode"
    auth_file = home / ".local/share/opencode/auth.json"
    if major == 1:
        return settings, env, share_sign_in(data / "auth.json", auth_file)
    stored = _credential(data / "opencode.db", provider)
    stored = stored or read_user_json(data / "auth.json").get(provider)
    if not stored:
        return settings, env, {}
    if "refresh" in stored and provider != "github-copilot":
        # Renewing the token in this throw-away home would sign the user out.
        stored["refresh"] = ""
    write_atomically(auth_file, json.dumps({provider: stored}))
    return settings, env, stored


def _credential(database: Path, provider: str) -> dict[str, Any] | None:
    """Version 2 keeps credentials in its database, and imports `auth.json` into a new one."""
    if not database.is_file():
        return None
    query = "SELECT value FROM credential WHERE integration_id = ? ORDER BY active DESC LIMIT 1"
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as rows:
            [(value,)] = rows.execute(query, (provider,))
    except (sqlite3.Error, ValueError):
        return None
    stored: dict[str, Any] = json.loads(value)
    if stored.get("type") == "key":
        return {**stored, "type": "api"}
    account = (stored.get("metadata") or {}).get("accountID")
    return {**stored, "accountId": account} if account else stored


def _users_settings() -> list[tuple[str, Path]]:
    """The text and origin of each of the user's settings, weakest first."""
    folders = [user_folder("XDG_CONFIG_HOME", ".config") / "opencode"]
    folders += [Path(os.environ[name]) for name in variables("OPENCODE_CONFIG_DIR")]
    files = [folder / f"opencode.{end}" for folder in folders for end in ("json", "jsonc")]
    files += [Path(os.environ[name]) for name in variables("OPENCODE_CONFIG")]
    texts = [(read_text(file), file) for file in files if file.is_file()]
    inline = variables("OPENCODE_CONFIG_CONTENT")
    return texts + [(text, Path(f"${name}")) for name, text in inline.items()]


@lru_cache(maxsize=8)
def _parse(text: str, source: Path) -> dict[str, Any]:
    import json5

    try:
        return dict(json5.loads(text)) if text.strip() else {}
    except (ValueError, TypeError) as error:
        raise InputError(source, f"not valid JSON: {error}") from error
