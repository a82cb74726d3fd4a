"""Launches Claude Code."""

import json
import os
from pathlib import Path

from ues.agents.agent import RunRequest
from ues.agents.clients.claude_stream import ClaudeReader
from ues.agents.clients.client import (
    Client,
    Launch,
    LaunchContext,
    read_user_json,
    repository_folders,
    user_folder,
    variables,
)
from ues.agents.profile import Capability
from ues.agents.transcript import Transcript
from ues.files import write_atomically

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
_SIGN_IN_VARIABLES = ("ANTHROPIC_", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_")
_CLOUD_VARIABLES = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*",),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_*", "CLOUD_ML_REGION", "VERTEX_*"),
}


class Claude(Client):
    skills_folder = ".claude/skills"
    settings_files = (".claude/settings.json", ".claude/settings.local.json")
    reader = ClaudeReader
    allowed_flags = ("--effort", "--max-turns", "--max-budget-usd", "--append-system-prompt")

    def launch(self, context: LaunchContext) -> Launch:
        profile, home, workspace = self.profile, context.home, context.workspace
        granted = [tool for capability in profile.capabilities for tool in _TOOLS[capability]]
        # Naming an editing tool would allow it everywhere; `acceptEdits` keeps it in the workspace.
        unasked = [tool for tool in granted if tool not in _TOOLS["edit"]]
        # fmt: off
        arguments = [
            "-p", "--output-format", "stream-json", "--verbose", "--model", str(profile.model),
            "--permission-mode", "acceptEdits" if "edit" in profile.capabilities else "dontAsk",
            "--tools", ",".join(("Read", "Glob", "Grep", "Skill", *granted)),
            "--allowedTools", ",".join(("Skill", *unasked)),
            "--strict-mcp-config", "--no-session-persistence", *profile.args,
        ]
        # fmt: on
        sign_in: list[object] = []
        # The client reads instructions from every folder above, and so from the user's home.
        above = (repository_folders(workspace) or [workspace])[-1].parents
        excluded = [(folder / name).as_posix() for folder in above for name in _INSTRUCTIONS]
        settings: dict[str, object] = {"claudeMdExcludes": excluded}
        if profile.base_url:
            env = {
                "ANTHROPIC_BASE_URL": profile.base_url.removesuffix("/v1"),
                "ANTHROPIC_API_KEY": self.key_for_base_url(),
            }
        else:
            env, sign_in = _sign_in(home, settings)
        write_atomically(home / ".claude/settings.json", json.dumps(settings))
        env |= {
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        return Launch(arguments=arguments, env=env, sign_in=sign_in)

    def reader_for(self, request: RunRequest, transcript: Transcript) -> ClaudeReader:
        opening = request.prompt.split(maxsplit=1)[:1]
        invoked = (name for name in request.skills if opening == [f"/{name}"])
        return ClaudeReader(transcript, next(invoked, None))


def _sign_in(home: Path, own_settings: dict[str, object]) -> tuple[dict[str, str], list[object]]:
    folder = user_folder("CLAUDE_CONFIG_DIR", ".claude")
    settings = read_user_json(folder / "settings.json")
    offered = {**os.environ, **settings.get("env", {})}
    env = {name: str(offered[name]) for name in offered if name.startswith(_SIGN_IN_VARIABLES)}
    for switch in _CLOUD_VARIABLES.keys() & env.keys():
        env |= variables(*_CLOUD_VARIABLES[switch])
    # The client reads and renews its tokens in the user's folder, and takes nothing else from it.
    env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = str(folder.absolute())
    state = read_user_json(user_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")
    account = {key: state[key] for key in ("oauthAccount", "primaryApiKey") if key in state}
    if "apiKeyHelper" in settings:
        own_settings["apiKeyHelper"] = settings["apiKeyHelper"]
    write_atomically(home / ".claude/.claude.json", json.dumps(account))
    return env, [account, read_user_json(folder / ".credentials.json")]
