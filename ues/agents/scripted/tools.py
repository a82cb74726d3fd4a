"""Turns a step into a call of whichever tool the client offers for it."""

import json
import re
import shlex
from dataclasses import dataclass

from ues.agents.scripted.request import ModelRequest
from ues.agents.scripted.script import Step
from ues.errors import UesError

_WRITERS = ("write", "Write", "write_file")
_SHELLS = ("bash", "Bash", "shell", "exec_command")
_SKILL_LOADERS = ("skill", "Skill", "load_skill")


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    namespace: str | None = None
    is_code: bool = False
    """`arguments` is JavaScript, the only way in which Codex's newest models call a tool."""


def call_for(step: Step, request: ModelRequest) -> Call:
    if step.tool is not None:
        written = step.arguments if isinstance(step.arguments, str) else json.dumps(step.arguments)
        if found := re.fullmatch(r"mcp__(.+?)__(.+)", step.tool):
            server, tool = found.groups()
            if _runs_code(request):
                return _as_code(step.tool.replace("-", "_"), written)
            if (namespace := f"mcp__{server.replace('-', '_')}") in request.tools:  # Codex
                return Call(tool, written, namespace)
            if f"{server}_{tool}" in request.tools:  # OpenCode
                return Call(f"{server}_{tool}", written)
        return Call(step.tool, written)
    if step.write is not None:
        path = dict.fromkeys(("filePath", "file_path", "path"), step.write)
        call = _offered(request, _WRITERS, {**path, "content": step.content})
        content, file = shlex.quote(step.content), shlex.quote(step.write)
        return call or _shell(request, f'mkdir -p "$(dirname {file})"; printf %s {content} >{file}')
    if step.skill is not None:
        call = _offered(request, _SKILL_LOADERS, dict.fromkeys(("name", "id", "skill"), step.skill))
        return call or _shell(request, f"cat {shlex.quote(_skill_file(step.skill, request))}")
    return _shell(request, step.run or "")


def _shell(request: ModelRequest, command: str) -> Call:
    values = {"command": command, "cmd": command, "description": "Scripted step"}
    if call := _offered(request, _SHELLS, values):
        return call
    if _runs_code(request):
        return _as_code("exec_command", json.dumps({"cmd": command}), shown="result.output")
    raise UesError(f"no tool on offer can take this step: {', '.join(request.tools) or 'none'}")


def _runs_code(request: ModelRequest) -> bool:
    return request.protocol == "responses" and request.tools.get("exec") == []


def _as_code(tool: str, arguments: str, shown: str = "result") -> Call:
    return Call(
        "exec", f"const result = await tools.{tool}({arguments}); text({shown});", is_code=True
    )


def _offered(request: ModelRequest, names: tuple[str, ...], values: dict[str, str]) -> Call | None:
    for name, parameters in request.tools.items():
        if name in names:
            return Call(name, json.dumps({key: values[key] for key in parameters if key in values}))
    return None


def _skill_file(name: str, request: ModelRequest) -> str:
    """Where the catalog in the request says that the skill lies, for hosts with no skill tool."""
    text = request.text
    listed = re.search(rf"\(file: (.*/{re.escape(name)}/SKILL\.md)\)", text)
    if not listed:
        return f"{name}/SKILL.md"
    # Codex shortens paths to `r0/NAME/SKILL.md`, and lists the roots apart.
    alias, _, rest = listed[1].partition("/")
    root = re.search(rf"`{re.escape(alias)}` = `(.*)`", text)
    return f"{root[1]}/{rest}" if root else listed[1]
