"""Launches OpenCode 1 or 2."""

import json
import os
import re
import sqlite3
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from ues.agents.agent import RunRequest
from ues.agents.clients.client import (
    Client,
    Launch,
    LaunchContext,
    isolated_environment,
    program_version,
    user_folder,
    variables,
)
from ues.agents.clients.opencode_stream import OpenCodeReader
from ues.agents.probe import Probe
from ues.agents.profile import Capability, Profile
from ues.agents.transcript import Transcript
from ues.errors import InputError, UesError
from ues.files import read_text, write_atomically
from ues.process import LaunchError, run_process

_PERMISSIONS: dict[Capability, tuple[str, ...]] = {
    "edit": ("edit",),
    "shell": ("bash",),
    "web": ("webfetch", "websearch"),
    "subagents": ("task",),
}
_KEY_PREFIXES = {
    "amazon-bedrock": "AWS",
    "google": "GEMINI",
    "huggingface": "HF",
    "togetherai": "TOGETHER",
    "moonshotai": "MOONSHOT",
}
_READING_COMMANDS = ("ls", "ls *", "pwd", "cat *", "head *", "git status", "git diff", "git log")
_PROBE_PLUGIN = Path(__file__).with_name("opencode_probe.js")


class OpenCode(Client):
    other_skill_folders = (".claude/skills", ".opencode/skills", ".opencode/skill")
    settings_files = (
        *(f"{folder}opencode.{end}" for folder in ("", ".opencode/") for end in ("json", "jsonc")),
        *(f".opencode/{kind}{s}" for kind in ("plugin", "agent", "tool") for s in ("", "s")),
    )
    reader = OpenCodeReader
    hides_subagent_events = True
    ends_probes = True
    # fmt: off
    tool_names = (
        "read", "glob", "grep", "list", "skill", "edit", "write", "patch", "apply_patch", "bash",
        "shell", "execute", "webfetch", "websearch", "task", "subagent", "todowrite", "question",
    )
    # fmt: on
    answers_questions = True
    version_arguments = ("--version",)
    allowed_flags = ("--agent", "--variant", "--thinking", "--pure")

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._major: int | None = None

    @classmethod
    def default_model(cls) -> str | None:
        models = (_parse(text, source).get("model") for text, source in reversed(_users_settings()))
        return next((model for model in models if isinstance(model, str)), None)

    def launch(self, context: LaunchContext) -> Launch:
        profile, executable, home = self.profile, context.executable, context.home
        major = self._major = _major_version(executable)
        model, _, variant = str(profile.model).partition("#")
        stored: dict[str, Any] = {}
        login_files = {}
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
            settings, env = _provider_set_up(model.partition("/")[0])
            data = user_folder("XDG_DATA_HOME", ".local/share") / "opencode"
            if major > 1:
                stored = _import_sign_in(model.partition("/")[0], data, executable, home)
            else:
                login_files = {home / ".local/share/opencode/auth.json": data / "auth.json"}
        address = re.search(r'"baseURL": "([^"]+)"', json.dumps(settings))
        settings |= {"autoupdate": False, "share": "disabled", "permission": self._permissions()}
        probe, instructions = context.request.probe, context.request.instructions
        if instructions is not None:
            # The client would fill in {env:NAME} and {file:PATH}; a file's own text stays as it is.
            write_atomically(home / "instructions.md", instructions)
            agent = {"mode": "primary", "prompt": "{file:~/instructions.md}"}
            settings["agent"] = {"ask": {**agent, "permission": {"*": "deny"}}}
        elif probe:
            settings["permission"] |= _probe_permissions(probe)
            if major > 1:
                plugin = home / ".config/opencode/plugins" / _PROBE_PLUGIN.name
                write_atomically(plugin, _PROBE_PLUGIN.read_bytes())
        env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        }
        # Without a title there is one more request, whose tokens never reach the stream.
        arguments = ["run", "--format", "json", "--title", "ues", *profile.args]
        if instructions is not None:
            arguments += ["--agent", "ask"]
        if major > 1:
            arguments += ["--standalone", "--model", f"{model}#{variant}" if variant else model]
        else:
            arguments += ["--model", model, *(("--variant", variant) if variant else ())]
        base_url = address and re.sub(r"{env:(\w+)}", lambda name: env.get(name[1], ""), address[1])
        return Launch(
            arguments=arguments,
            env=env,
            base_url=base_url,
            login_files=login_files,
            login_section=model.partition("/")[0],
            sign_in=[settings, stored],
        )

    def reach(self, workspace: Path) -> list[Path]:
        # Version 2 does not stop at the root of a repository.
        return super().reach(workspace) if self._major == 1 else [workspace, *workspace.parents]

    def reader_for(self, request: RunRequest, transcript: Transcript) -> OpenCodeReader:
        return OpenCodeReader(transcript, is_probe=bool(request.probe))

    def _permissions(self) -> dict[str, str]:
        rules = {
            name: "allow" if capability in self.profile.capabilities else "deny"
            for capability, names in _PERMISSIONS.items()
            for name in names
        }
        return {**rules, "external_directory": "deny", "question": "deny"}


def _probe_permissions(probe: Probe) -> dict[str, object]:
    """A tool that needs permission stays listed, and a call to it ends an unattended run."""
    deciding = sorted(name for names in probe.decided_by if len(names) == 1 for name in names)
    # The stream would hide the loads of a subagent.
    rules: dict[str, object] = {"skill": {"*": "allow", **dict.fromkeys(deciding, "ask")}}
    rules["task"] = "ask"
    if probe.read_only:
        rules |= dict.fromkeys(("edit", "webfetch", "websearch"), "ask")
        rules["bash"] = {"*": "ask", **dict.fromkeys(_READING_COMMANDS, "allow"), "*>*": "ask"}
    return rules


def _ask(executable: str, home: Path, *arguments: str, stdin: str = "") -> str:
    """Run one of the client's housekeeping commands in the throw-away home."""
    env = isolated_environment(home, {"OPENCODE_DISABLE_MODELS_FETCH": "1"})
    command = [executable, *arguments]
    done = run_process(command, cwd=home, env=env, stdin=stdin.encode(), timeout=60)
    if done.exit_code != 0:
        raise LaunchError(f"{' '.join(command)} failed ({done.ending}, code {done.exit_code})")
    return done.stdout.text


def _major_version(executable: str) -> int:
    if not (version := program_version(executable)):
        raise LaunchError(f"{executable} --version names no version of OpenCode")
    return int(version.partition(".")[0])


def _provider_set_up(provider: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The user's settings and variables for this one provider."""
    settings = {}
    for text, source in _users_settings():
        for key in ("provider", "providers"):
            if definition := (_parse(text, source).get(key) or {}).get(provider):
                settings[key] = {provider: definition}
    named = re.findall(r"{env:(\w+)}", json.dumps(settings))
    if provider.startswith("opencode"):
        # Its other variables are the user's settings.
        return settings, variables("OPENCODE_API_KEY", *named)
    prefixes = (provider.partition("-")[0], _KEY_PREFIXES.get(provider, provider))
    return settings, variables(*(f"{prefix}_*" for prefix in prefixes), *named)


def _import_sign_in(provider: str, data: Path, executable: str, home: Path) -> dict[str, Any]:
    """Version 2 keeps credentials in the database that also holds the user's sessions."""
    query = "SELECT id, value FROM credential WHERE integration_id = ? ORDER BY active DESC LIMIT 1"
    try:
        address = f"{data.absolute().as_uri()}/opencode.db?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            [(row_id, text)] = database.execute(query, (provider,))
        value: dict[str, Any] = json.loads(text)
    except (sqlite3.Error, ValueError):
        return {}
    if "refresh" in value and provider != "github-copilot":
        # Renewing the token in this throw-away home would sign the user out.
        value["refresh"] = ""
    entry = {"id": row_id, "integrationID": provider, "label": "ues", "active": True}
    entries = json.dumps([{**entry, "value": value}])
    _ask(executable, home, "auth", "import", "--standalone", stdin=entries)
    return value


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
