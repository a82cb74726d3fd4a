"""Launches Claude Code."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

from ues.agents.agent import RunRequest
from ues.agents.clients.claude_sign_in import LOGIN_SECTION, SignIn, users_settings, users_sign_in
from ues.agents.clients.claude_stream import ClaudeReader
from ues.agents.clients.client import (
    Client,
    Launch,
    LaunchContext,
    repository_folders,
)
from ues.agents.mcp_servers import START_SECONDS, write_mcp_json
from ues.agents.probe import END_MARK, Probe
from ues.agents.profile import Capability, Profile
from ues.agents.skill_folders import placed, temporary_folder
from ues.agents.skill_plugins import PluginFinder, copy_plugin, place_in, starts_programs
from ues.agents.transcript import Transcript
from ues.files import write_atomically
from ues.process import Finished, LaunchError, shell_command
from ues.skills.skill import keeps_name

_TOOLS: dict[Capability, tuple[str, ...]] = {
    "edit": ("Edit", "Write", "NotebookEdit"),
    "shell": ("Bash",),
    "web": ("WebFetch", "WebSearch"),
    "subagents": ("Task",),
}
_INSTRUCTIONS = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    ".claude/CLAUDE.md",
    ".claude/rules/**",
)
_PLUGINS = ".claude/plugins"
_PROBE_TURNS = 10
# Bash is among them, since the client itself asks before any command that it cannot prove harmless.
_READING_TOOLS = "Read|Glob|Grep|Skill|Bash|ToolSearch|TodoWrite|Task(Create|Get|List|Update)"


class Claude(Client):
    skills_folder = ".claude/skills"
    settings_files = (".claude/settings.json", ".claude/settings.local.json")
    reader = ClaudeReader
    ends_probes = True
    # fmt: off
    tool_names = (
        "Read", "Glob", "Grep", "Skill", "Edit", "Write", "NotebookEdit", "Bash", "WebFetch",
        "WebSearch", "Task", "Agent",
    )
    # fmt: on
    answers_questions = True
    appends_instructions = True
    takes_mcp_servers = True
    conversation_files = (".claude/projects/*",)
    totals_span_conversation = True
    version_arguments = ("--version",)
    allowed_flags = ("--effort", "--max-turns", "--max-budget-usd", "--append-system-prompt")

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._plugins = PluginFinder()

    @classmethod
    def default_model(cls) -> str:
        return os.environ.get("ANTHROPIC_MODEL") or str(users_settings().get("model") or "default")

    def launch(self, context: LaunchContext) -> Launch:
        profile, home, workspace = self.profile, context.home, context.workspace
        request = context.request
        plugins = [plugin for plugin in self._plugins.by_plugin(request.skills) if plugin]
        # fmt: off
        arguments = [
            "-p", "--output-format", "stream-json", "--verbose", "--model", str(profile.model),
            *self._tool_arguments(context),
            *(f"--plugin-dir={_plugin_folder(plugin.name)}" for plugin in plugins),
            "--strict-mcp-config", *profile.args, *self._task_arguments(request, home),
        ]
        # fmt: on
        # The client reads instructions from every folder above, and so from the user's home.
        above = (repository_folders(workspace) or [workspace])[-1].parents
        excluded = [(folder / name).as_posix() for folder in above for name in _INSTRUCTIONS]
        settings: dict[str, object] = {"claudeMdExcludes": excluded}
        if profile.base_url:
            address = profile.base_url.removesuffix("/v1")
            key = self.key_for_base_url()
            sign_in = SignIn({"ANTHROPIC_BASE_URL": address, "ANTHROPIC_API_KEY": key})
        else:
            sign_in = users_sign_in(home, profile.env)
        settings |= sign_in.settings
        env = sign_in.env | {
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": str(home.with_name("tmp")),
            "DISABLE_AUTOUPDATER": "1",
        }
        if request.mcp_servers:
            env["MCP_TIMEOUT"] = str(START_SECONDS * 1000)
        if request.probe:
            settings |= self._probe_settings(request, request.probe, home)
            # The caller backs off, and counts each attempt.
            env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        else:
            env["CLAUDE_CODE_DISABLE_BUNDLED_SKILLS"] = "1"
            env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"
            if "edit" in profile.capabilities:
                settings["hooks"] = _workspace_edits()
        write_atomically(home / ".claude/settings.json", json.dumps(settings))
        warnings = tuple(
            f"the hooks and servers of the plugin {plugin.name} were left out; "
            "set trust_workspace in the profile to run them"
            for plugin in plugins
            if not profile.trust_workspace and starts_programs(plugin)
        )
        return Launch(
            arguments=arguments,
            env=env,
            model_urls=sign_in.urls,
            login_files=sign_in.login_files,
            login_section=LOGIN_SECTION,
            sign_in=sign_in.secrets,
            warnings=warnings,
        )

    def check(self, context: LaunchContext, run: Callable[[Sequence[str]], Finished]) -> None:
        if "shell" in self.profile.capabilities and sys.platform != "win32":
            done = run(shell_command("bash -c : || zsh -c :"))
            if done.exit_code != 0:
                raise LaunchError(f"Claude Code's shell needs bash or zsh ({done.last_error_line})")

    @contextmanager
    def place_skills(self, request: RunRequest, workspace: Path) -> Iterator[None]:
        """A plugin's skills load as that plugin, under its name and with its root filled in."""
        with ExitStack() as stack:
            for plugin, skills in self._plugins.by_plugin(request.skills).items():
                if plugin is None:
                    copies = {place: skills[name] for name, place in _folder_names(skills).items()}
                    stack.enter_context(placed(copies, workspace, self.skills_folder))
                    continue
                copy = stack.enter_context(temporary_folder(workspace, _plugin_folder(plugin.name)))
                copy_plugin(plugin, skills, copy, trusted=self.profile.trust_workspace)
            yield

    def reader_for(self, request: RunRequest, transcript: Transcript) -> ClaudeReader:
        spellings = self._spellings(request)
        names = {spelling: name for name in spellings for spelling in spellings[name]}
        opening = request.prompt.split(maxsplit=1)[:1]
        invoked = next((each for each in (*names, *spellings) if opening == [f"/{each}"]), None)
        plugins = [plugin.name for plugin in self._plugins.by_plugin(request.skills) if plugin]
        return ClaudeReader(
            transcript, invoked, names, plugins=plugins, is_probe=bool(request.probe)
        )

    def _task_arguments(self, request: RunRequest, home: Path) -> list[str]:
        """Of two equal flags the last counts, so these take in what the profile's `args` say."""
        words = [part for word in self.profile.args for part in _flag_and_value(word)]
        own, conversation = dict(pairwise(words)), request.conversation
        arguments = [] if conversation else ["--no-session-persistence"]
        if conversation and conversation.turn > 1:
            arguments.append(f"--resume={conversation.id}")
        if request.mcp_servers:
            # Otherwise their tools wait for a search, for which the agent has no tool.
            arguments.append(
                f"--mcp-config={write_mcp_json(request.mcp_servers, home, alwaysLoad=True)}"
            )
        if turns := request.max_turns:
            allowed = own.get("--max-turns", "")
            arguments.append(
                f"--max-turns={min(turns, int(allowed)) if allowed.isdigit() else turns}"
            )
        if request.added_instructions:
            texts = (own.get("--append-system-prompt"), request.added_instructions)
            arguments.append("--append-system-prompt=" + "\n\n".join(filter(None, texts)))
        return arguments

    def _spellings(self, request: RunRequest) -> dict[str, tuple[str, ...]]:
        """What the model may call each skill. It also answers to its folder's name."""
        return {
            name: tuple(
                f"{plugin.name}:{each}"
                for each in (Path(place_in(plugin, name, folder)).name, name)
            )
            if plugin
            else tuple(dict.fromkeys((places[name], name)))
            for plugin, skills in self._plugins.by_plugin(request.skills).items()
            for places in [_folder_names(skills)]
            for name, folder in skills.items()
        }

    def _tool_arguments(self, context: LaunchContext) -> list[str]:
        request = context.request
        if request.instructions is not None:
            return [
                *("--safe-mode", "--tools", "", "--disable-slash-commands"),
                f"--system-prompt={request.instructions}",
            ]
        if request.probe and request.probe.read_only:
            return [
                *("--permission-mode", "default", "--allowedTools", "Skill"),
                *("--max-turns", str(_PROBE_TURNS)),
            ]
        capabilities = self.profile.capabilities
        granted = [tool for capability in capabilities for tool in _TOOLS[capability]]
        # Naming an editing tool would allow it everywhere; `acceptEdits` keeps it in the workspace.
        unasked = [tool for tool in granted if context.in_container or tool not in _TOOLS["edit"]]
        unasked += [f"mcp__{name}" for name in request.mcp_servers]
        if context.is_confined:  # It may then read what its shell can, such as a library's source.
            unasked += ["Read", "Glob", "Grep"]
        listed = ("--tools", ",".join(("Read", "Glob", "Grep", "Skill", *granted)))
        return [
            *("--permission-mode", "acceptEdits" if "edit" in capabilities else "dontAsk"),
            *(() if request.probe else listed),
            *("--allowedTools", ",".join(("Skill", *unasked))),
        ]

    def _probe_settings(self, request: RunRequest, probe: Probe, home: Path) -> dict[str, object]:
        """Hooks that refuse the call which ends the probe. The client then reports its totals."""
        spellings = self._spellings(request)
        refusal = {"permissionDecision": "deny", "permissionDecisionReason": END_MARK}
        end = _say({"continue": False}, "PreToolUse", refusal)
        is_decided = probe.shell_test(
            lambda name: (
                f'"skill":{json.dumps(slash + spelling, ensure_ascii=False)}'
                for spelling in spellings.get(name, (name,))
                for slash in ("", "/")
            )
        )
        script = f'state=$CLAUDE_CONFIG_DIR; call=$(cat); : > "$state/in-skill"\n{is_decided}'
        write_atomically(home / ".claude/probe.sh", script)
        before = [_hook("Skill", f'if . "$CLAUDE_CONFIG_DIR/probe.sh"; then {end}; fi')]
        if not probe.read_only:
            return {"hooks": {"PreToolUse": before}}
        # A loaded skill can grant itself commands, for which the client would no longer ask.
        if request.prompt.lstrip().startswith("/"):
            write_atomically(home / ".claude/in-skill", "")
        before += [
            _hook("Bash", f'if [ -e "$CLAUDE_CONFIG_DIR/in-skill" ]; then {end}; fi'),
            _hook(f"^(?!({_READING_TOOLS})$)", end),
        ]
        denial = {"decision": {"behavior": "deny", "interrupt": True}}
        asked = [_hook("*", _say({}, "PermissionRequest", denial))]
        hooks = {"PreToolUse": before, "PermissionRequest": asked}
        return {"hooks": hooks, "disableSkillShellExecution": True}


def _flag_and_value(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


def _folder_names(skills: Mapping[str, Path]) -> dict[str, str]:
    """The client lists a skill under its folder's name, so one in `skills/` keeps its own."""
    own = {name: folder.name if keeps_name(folder) else name for name, folder in skills.items()}
    taken = Counter(each for name in own for each in {name, own[name]})
    return {name: place if taken[place] == 1 else name for name, place in own.items()}


def _plugin_folder(name: str) -> str:
    return f"{_PLUGINS}/{re.sub(r'[^A-Za-z0-9_-]', '_', name)}"


def _hook(matcher: str, command: str) -> dict[str, object]:
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}


def _say(general: dict[str, object], event: str, specific: Mapping[str, object]) -> str:
    answer = {**general, "hookSpecificOutput": {"hookEventName": event, **specific}}
    return f"echo '{json.dumps(answer)}'"


def _workspace_edits() -> dict[str, object]:
    """A hook that approves edits in the workspace. The client asks before it touches files such
    as `.npmrc` or `.vscode/`, and nobody is there to answer. Its own settings stay protected."""
    allow = _say({}, "PermissionRequest", {"decision": {"behavior": "allow"}})
    script = (
        """call=$(cat); path=${call#*'"file_path":"'}; path=${path%%'"'*}; """
        'case ${path#"$CLAUDE_PROJECT_DIR"/} in /*|*../*|.claude/*|.git/*|.mcp.json|*[{:]*) ;; '
        f"*) {allow};; esac"
    )
    return {"PermissionRequest": [_hook("Edit|Write", script)]}
