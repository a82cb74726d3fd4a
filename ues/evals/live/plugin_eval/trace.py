"""Any agent's transcript in Claude Code's words, which the graders' patterns are written for."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ues.documents import compact_json
from ues.evals.live.saved_trial import Step

# fmt: off
CLAUDE_TOOLS = (
    "Agent", "AskUserQuestion", "Bash", "Edit", "Glob", "Grep", "NotebookEdit", "Read", "Skill",
    "Task", "TodoWrite", "ToolSearch", "WebFetch", "WebSearch", "Write",
)
_NAMES = {tool.lower(): tool for tool in CLAUDE_TOOLS} | {
    "shell": "Bash", "command_execution": "Bash", "patch": "Edit", "apply_patch": "Edit",
    "task": "Agent", "subagent": "Agent", "spawn_agent": "Agent", "web_search": "WebSearch",
}
# fmt: on
_KEYS = {"filePath": "file_path", "oldString": "old_string", "newString": "new_string"}
_FILE_KEYS = {"path": "file_path", "old": "old_string", "new": "new_string"}
# Codex has no tools for these, and does them in its shell.
_IN_SHELL = {"Read": "cat|sed|head|tail|nl", "Grep": "rg|grep", "Glob": "ls|find"}
_SHELL_WRAPPER = re.compile(r"""(?s)^\S*sh -l?c (['"]?)(.*)\1$""")


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]


def calls_in(steps: Sequence[Step], plugin: str | None) -> list[Call]:
    return [call for _, calls in _translated(steps, plugin) for call in calls]


def trace_of(steps: Sequence[Step], plugin: str | None) -> str:
    """A line of JSON for each message, as in `claude -p --output-format stream-json`."""
    lines = []
    for step, calls in _translated(steps, plugin):
        role, blocks = "assistant", list[dict[str, Any]]()
        for call in calls:
            use = {"type": "tool_use", "id": step.call_id, "name": call.tool}
            blocks.append(use | {"input": call.arguments})
        if step.kind in ("message", "hint"):
            role = "user" if step.kind == "hint" else role
            blocks = [{"type": "text", "text": step.text}]
        elif step.kind == "result":
            result = {"tool_use_id": step.call_id, "type": "tool_result", "content": step.text}
            role, blocks = "user", [{**result, "is_error": not step.ok}]
        if blocks:
            lines.append(compact_json({"type": role, "message": {"role": role, "content": blocks}}))
    return "\n".join(lines)


def _translated(steps: Sequence[Step], plugin: str | None) -> Iterator[tuple[Step, list[Call]]]:
    prefix = f"{plugin}:" if plugin else ""
    is_codex = any(step.name in ("command_execution", "file_change") for step in steps)
    for step in steps:
        if step.kind == "call":
            yield step, list(_calls(step.name or "", json.loads(step.text), prefix))
        elif step.kind == "skill" and is_codex:
            yield step, [Call("Skill", {"skill": f"{prefix}{step.name}"})]
        else:
            yield step, []


def _calls(name: str, arguments: dict[str, Any], prefix: str) -> Iterator[Call]:
    tool = _NAMES.get(name, name)
    if name == "skill":
        yield Call(tool, {"skill": f"{prefix}{arguments.get('name') or arguments.get('id')}"})
    elif name == "file_change":
        for change in arguments.get("changes", ()):
            kind = "Write" if change.get("kind") == "add" else "Edit"
            yield Call(kind, {"file_path": change.get("path")})
    elif name == "command_execution":
        command = _SHELL_WRAPPER.sub(r"\2", str(arguments.get("command")))
        yield Call(tool, {"command": command})
        for other, programs in _IN_SHELL.items():
            if re.match(rf"({programs})\b", command) and "/SKILL.md" not in command:
                yield Call(other, {"file_path": command.split()[-1], "command": command})
    elif tool == name:
        yield Call(tool, arguments)
    else:
        keys = _KEYS | (_FILE_KEYS if tool in ("Read", "Write", "Edit") else {})
        yield Call(tool, {keys.get(key, key): value for key, value in arguments.items()})
