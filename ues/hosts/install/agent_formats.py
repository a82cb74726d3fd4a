"""Converts a bundled agent, which is written for OpenCode 1, to each client's format."""

import json
import shlex
import sys
from dataclasses import replace
from typing import Any

import tomli_w

from ues.hosts.install.bundled_files import SIGNATURE, BundledFile
from ues.hosts.install.mcp_entry import SERVER
from ues.hosts.opencode.permissions import rules_in

VISUAL_VERIFIER = "ues-visual-verifier"
_VERSION_2_ACTIONS = {"bash": "shell", "task": "subagent", "write": "edit"}
# The plugin's tools that start or steer an executor would be a way round `task: deny`.
_NO_DISPATCH = {"ues_*_task": "deny"}
_HELPER_TOOLS = {
    VISUAL_VERIFIER: (
        *("browser_inspect", "visual_geometry", "visual_compare", "ui_layout", "evidence_get"),
    ),
    "ues-media-perception": ("perceive",),
}
_WITHOUT_SHELL = """
You have no shell in this client. In place of those commands, capture with the `browser_inspect` \
tool, and measure the files that it names with `visual_geometry`, `visual_compare` and `ui_layout`.
"""


def for_opencode(agent: BundledFile, major: int, model: str | None) -> str:
    fields = dict(agent.fields)
    permission = fields.pop("permission") | _NO_DISPATCH
    if permission.get("webfetch") == "deny":
        # Version 2 runs scripts with it, which can fetch pages and manage worktrees.
        permission["execute"] = "deny"
    if major > 1:
        fields |= {"model": model} if model else {}
        fields["permissions"] = [
            {"action": _VERSION_2_ACTIONS.get(tool, tool), "resource": pattern, "effect": effect}
            for tool, pattern, effect in rules_in(permission)
        ]
    else:
        name, _, variant = (model or "").partition("#")
        fields |= {key: value for key, value in (("model", name), ("variant", variant)) if value}
        fields["permission"] = permission
    return agent.with_fields(fields).markdown


def for_claude(agent: BundledFile) -> str:
    """Claude Code allows an agent whole tools. Shell patterns need a hook of ours."""
    permission = agent.fields["permission"]
    fields: dict[str, Any] = {"name": agent.name, "description": agent.fields["description"]}
    # Hooks do not run in a project that is not trusted, so the visual verifier depends on none.
    has_shell = permission["bash"] != "deny" and agent.name != VISUAL_VERIFIER
    if permission["edit"] == "allow":
        fields["disallowedTools"] = "Agent, Task"
    else:
        tools = ["Read", "Glob", "Grep", "Skill", *(["Bash"] if has_shell else [])]
        tools += ["WebFetch", "WebSearch"] if permission.get("webfetch") != "deny" else []
        tools += [f"mcp__{SERVER}__{tool}" for tool in _HELPER_TOOLS.get(agent.name, ())]
        fields["tools"] = ", ".join(tools)
    if has_shell:
        guard = [sys.executable, "-P", "-m", "ues.hosts.install.shell_guard"]
        # Only exit 2 blocks a call, so a guard that cannot start must end that way too.
        command = f"{shlex.join([*guard, json.dumps(permission['bash'])])} || exit 2"
        hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
        fields["hooks"] = {"PreToolUse": [hook]}
    note = _WITHOUT_SHELL if agent.name == VISUAL_VERIFIER else ""
    return replace(agent, fields=fields, body=agent.body + note).markdown


def for_codex(agent: BundledFile) -> str:
    """Without permissions: an agent gets its parent's sandbox, even if it names a stricter one."""
    fields = {
        "name": agent.name,
        "description": agent.fields["description"],
        "developer_instructions": agent.body.lstrip(),
    }
    return f"# {SIGNATURE}\n{tomli_w.dumps(fields, multiline_strings=True)}"
