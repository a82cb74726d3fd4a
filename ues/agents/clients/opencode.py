"""Launches OpenCode 1 or 2."""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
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
from ues.agents.credentials import CloudSignIn, aws_sign_in, google_sign_in
from ues.agents.mcp_servers import START_SECONDS, McpServer, not_started
from ues.agents.probe import Probe
from ues.agents.profile import Capability, Profile
from ues.agents.transcript import Transcript
from ues.errors import InputError, UesError
from ues.files import read_bytes, read_text, write_atomically
from ues.paths import resolve_inside
from ues.process import Finished, LaunchError, run_process, shell_command

_PERMISSIONS: dict[Capability, tuple[str, ...]] = {
    "edit": ("edit",),
    "shell": ("bash",),
    "web": ("webfetch", "websearch"),
    "subagents": ("task",),
}
_MODEL_URLS = {
    "anthropic": ("https://api.anthropic.com",),
    "openai": ("https://api.openai.com", "https://chatgpt.com", "https://auth.openai.com"),
    "google": ("https://generativelanguage.googleapis.com",),
    "openrouter": ("https://openrouter.ai",),
    "opencode": ("https://opencode.ai",),
}
_KEY_PREFIXES = {
    "google": "GEMINI",
    "huggingface": "HF",
    "togetherai": "TOGETHER",
    "moonshotai": "MOONSHOT",
}
_READING_COMMANDS = ("ls", "ls *", "pwd", "cat *", "head *", "git status", "git diff", "git log")
_PROBE_PLUGIN = Path(__file__).with_name("opencode_probe.js")
_MCP_PLUGIN = Path(__file__).with_name("opencode_mcp.js")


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
    takes_mcp_servers = True
    conversation_files = (".local/share/opencode/opencode*.db*",)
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
        profile, home = self.profile, context.home
        major = self._major = _major_version(context.executable)
        model, _, variant = str(profile.model).partition("#")
        if profile.base_url:
            settings, sign_in = self._own_provider(model)
            model = f"ues/{model}"
        elif "/" not in model:
            raise UesError(f"OpenCode names a model as provider/model, not {model!r}")
        else:
            settings, sign_in = _users_provider(model.partition("/")[0], context, major)
        permissions = self._permissions(is_confined=context.is_confined)
        settings |= {"autoupdate": False, "share": "disabled", "permission": permissions}
        probe, instructions = context.request.probe, context.request.instructions
        if instructions is not None:
            # The client would fill in {env:NAME} and {file:PATH}; a file's own text stays as it is.
            write_atomically(home / "instructions.md", instructions)
            agent = {"mode": "primary", "prompt": "{file:~/instructions.md}"}
            settings["agent"] = {"ask": {**agent, "permission": {"*": "deny"}}}
        elif probe:
            settings["permission"] |= _probe_permissions(probe)
            if major > 1:
                _install_plugin(_PROBE_PLUGIN, home)
        if servers := context.request.mcp_servers:
            settings["mcp"] = _mcp_settings(servers, major, home)
            sign_in = replace(sign_in, start_failure=partial(_failed_server, home))
        env = sign_in.env | {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        }
        # Without a title there is one more request, whose tokens never reach the stream.
        arguments = ["run", "--format", "json", "--title", "ues", *profile.args]
        arguments += [] if instructions is None else ["--agent", "ask"]
        if (conversation := context.request.conversation) and conversation.turn > 1:
            arguments += ["--session", str(conversation.id)]
        if major > 1:
            arguments += ["--standalone", "--model", f"{model}#{variant}" if variant else model]
        else:
            arguments += ["--model", model, *(("--variant", variant) if variant else ())]
        if ripgrep := _downloaded_ripgrep():
            path = profile.env.get("PATH") or os.environ.get("PATH", os.defpath)
            env["PATH"] = f"{path}{os.pathsep}{ripgrep.parent}"
        return replace(sign_in, arguments=arguments, env=env)

    def check(self, context: LaunchContext, run: Callable[[Sequence[str]], Finished]) -> None:
        """Version 1 loads a skill with ripgrep, which it downloads if it finds none."""
        if self._major == 1 and run(shell_command("rg --version")).exit_code != 0:
            done = run([context.executable, "debug", "rg", "files", "--limit", "1"])
            if done.exit_code != 0:
                raise LaunchError(
                    "OpenCode 1 cannot load a skill without ripgrep, and could not download it: "
                    "install ripgrep"
                )

    def reach(self, workspace: Path) -> list[Path]:
        # Version 2 does not stop at the root of a repository.
        return super().reach(workspace) if self._major == 1 else [workspace, *workspace.parents]

    def reader_for(self, request: RunRequest, transcript: Transcript) -> OpenCodeReader:
        return OpenCodeReader(transcript, is_probe=bool(request.probe))

    def _own_provider(self, model: str) -> tuple[dict[str, Any], Launch]:
        """A provider of our own, so that any name means the model at the profile's address."""
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.profile.base_url, "apiKey": "{env:UES_API_KEY}"},
            "models": {model: {"tool_call": True}},
        }
        env = {"UES_API_KEY": self.key_for_base_url(), "npm_config_offline": "true"}
        env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
        settings = {"provider": {"ues": provider}, "enabled_providers": ["ues"]}
        return settings, Launch(arguments=[], env=env, base_url=self.profile.base_url)

    def _permissions(self, *, is_confined: bool) -> dict[str, str]:
        """Nothing is left at `ask`, which ends an unattended run: by default a `.env` file is."""
        rules = {
            name: "allow" if capability in self.profile.capabilities else "deny"
            for capability, names in _PERMISSIONS.items()
            for name in names
        }
        rules |= {"read": "allow", "doom_loop": "allow", "question": "deny"}
        return {**rules, "external_directory": "allow" if is_confined else "deny"}


def _install_plugin(file: Path, home: Path) -> None:
    write_atomically(home / ".config/opencode/plugins" / file.name, file.read_bytes())


def _mcp_settings(servers: Mapping[str, McpServer], major: int, home: Path) -> object:
    entries = {name: _mcp_entry(server, major) for name, server in servers.items()}
    if major == 1:
        return entries
    _install_plugin(_MCP_PLUGIN, home)
    return {"servers": entries}


def _mcp_entry(server: McpServer, major: int) -> dict[str, object]:
    entry: dict[str, object] = {"type": "local", "command": server.words, "environment": server.env}
    if server.url:
        entry = {"type": "remote", "url": server.url, "headers": server.headers, "oauth": False}
    limit = START_SECONDS * 1000
    # With code mode, the calls would be hidden inside a script.
    return entry | (
        {"timeout": {"startup": limit}, "codemode": False} if major > 1 else {"timeout": limit}
    )


def _failed_server(home: Path) -> str | None:
    """Version 1 goes on without a server, and says so only in its log."""
    log = resolve_inside(home, ".local/share/opencode/log/opencode.log")
    text = read_bytes(log).decode(errors="replace") if log and log.is_file() else ""
    found = re.search(r'message="server unavailable" key=(\S+)', text)
    return found and not_started(found[1])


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


def _downloaded_ripgrep() -> Path | None:
    """The copy that OpenCode fetched for the user, which each run would otherwise fetch again."""
    if shutil.which("rg"):
        return None
    homes = (user_folder("XDG_CACHE_HOME", ".cache"), user_folder("XDG_DATA_HOME", ".local/share"))
    found = shutil.which("rg", path=os.pathsep.join(str(each / "opencode/bin") for each in homes))
    return Path(found) if found else None


def _users_provider(
    provider: str, context: LaunchContext, major: int
) -> tuple[dict[str, Any], Launch]:
    """The user's settings for this one provider, and the part of a launch that signs in to it."""
    settings, env = _provider_definition(provider)
    written = json.dumps(settings)
    cloud = CloudSignIn({})
    if provider == "amazon-bedrock":
        named = re.search(r'"profile": "([^"]+)"', written)
        chosen = {"AWS_PROFILE": named[1]} if named else {}
        cloud = aws_sign_in({**os.environ, **chosen}, context.home)
    elif provider.startswith("google-vertex"):
        cloud = google_sign_in(os.environ, context.home)
    data = user_folder("XDG_DATA_HOME", ".local/share") / "opencode"
    stored, login_files = {}, {}
    if major > 1:
        stored = _import_sign_in(provider, data, context.executable, context.home)
    else:
        login_files = {context.home / ".local/share/opencode/auth.json": data / "auth.json"}
    address = re.search(r'"baseURL": "([^"]+)"', written)
    return settings, Launch(
        arguments=[],
        env=env | cloud.env,
        base_url=address and re.sub(r"{env:(\w+)}", lambda name: env.get(name[1], ""), address[1]),
        model_urls=_MODEL_URLS.get(provider, ()),
        login_files=login_files,
        login_section=provider,
        sign_in=[dict(settings), stored, cloud.secrets],
    )


def _provider_definition(provider: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The user's settings and variables for one provider. A key file becomes a variable."""
    settings: dict[str, Any] = {}
    from_files: dict[str, str] = {}

    def as_variable(folder: Path, named: re.Match[str]) -> str:
        variable = f"UES_{len(from_files)}_API_KEY"
        from_files[variable] = read_text(folder / Path(named[1]).expanduser()).strip()
        return f"{{env:{variable}}}"

    for text, source in _users_settings():
        for key in ("provider", "providers"):
            if definition := (_parse(text, source).get(key) or {}).get(provider):
                written = json.dumps({provider: definition}, ensure_ascii=False)
                written = re.sub(r"{file:([^}]+)}", partial(as_variable, source.parent), written)
                settings[key] = json.loads(written)
    prefixes = (provider.partition("-")[0], _KEY_PREFIXES.get(provider, provider))
    # OpenCode's other variables are the user's settings.
    own = ["OPENCODE_API_KEY"] if provider.startswith("opencode") else [f"{p}_*" for p in prefixes]
    return settings, variables(*own, *re.findall(r"{env:(\w+)}", json.dumps(settings))) | from_files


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
