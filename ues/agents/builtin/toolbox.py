"""The tools of one run: which exist, which are offered, and how a call reaches one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ues.agents.builtin.commands import Commands
from ues.agents.builtin.files import Files
from ues.agents.builtin.memory import Memory
from ues.agents.builtin.skills import PREFIX, Skills
from ues.agents.builtin.tool import Result, Tool, ToolError, checked, signature
from ues.agents.profile import Capability
from ues.context.store import EvidenceStore
from ues.context.tools import FETCH, SKILL, tool_schema, tool_set
from ues.errors import InputError, UesError, suggestion
from ues.models.reply import ToolRequest

EXPLORE = "explore_tools"
USE = "use_tool"

_USE_SCHEMA = tool_schema(
    USE, f"Call a tool that {EXPLORE} lists.", name="string", arguments="object"
)
_OWN_SCHEMAS = [
    tool_schema(EXPLORE, "List more tools, such as those for memory, and all skills."),
    tool_schema("memory_read", "Read a topic of the project's memory.", topic="string"),
    tool_schema("memory_search", "Find words in the project's memory.", query="string"),
    tool_schema(
        "memory_write",
        "Add a note to a topic of the project's memory, for later runs.",
        topic="string",
        content="string",
    ),
]
_NEEDS: dict[str, Capability] = {
    "edit": "edit",
    "write": "edit",
    "memory_write": "edit",
    "bash": "shell",
}
"""The tools that change things. All others may run side by side."""


class Toolbox:
    """Tools beyond the tier's are reached through `use_tool`, so the prefix keeps its bytes."""

    def __init__(
        self,
        files: Files,
        memory: Memory,
        commands: Commands,
        skills: Skills,
        store: EvidenceStore | None,
        capabilities: tuple[Capability, ...],
    ) -> None:
        self.skills = skills
        self.memory = memory
        self._files = files
        runs: dict[str, Callable[..., str | Result]] = {
            "read": self._read,
            "edit": files.edit,
            "write": files.write,
            "bash": commands.bash,
            "grep": commands.grep,
            "glob": commands.glob,
            "memory_read": self.memory.read,
            "memory_search": self.memory.search,
            "memory_write": self.memory.write,
            EXPLORE: self._explore,
        }
        if skills.catalog.skills:
            runs[SKILL] = skills.load
        if store:
            runs[FETCH] = lambda ref, start=0: store.get(ref, start=start).content
        self._tools = {
            name: Tool(schema, runs[name])
            for schema in (*tool_set(runs), *_OWN_SCHEMAS)
            if (name := schema["function"]["name"]) not in _NEEDS or _NEEDS[name] in capabilities
        }
        self._offered = [EXPLORE]

    def offer(self, of_tier: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The tier's tools that this run has, and the way to the others."""
        names = (schema["function"]["name"] for schema in of_tier)
        self._offered = [*filter(self._tools.__contains__, names), EXPLORE]
        return [*(self._tools[name].schema for name in self._offered), _USE_SCHEMA]

    def unwrap(self, call: ToolRequest) -> ToolRequest:
        """The call inside a `use_tool`; any other as it is."""
        if call.name == USE:
            with suppress(ToolError):
                given = checked(_USE_SCHEMA, {"arguments": {}, **(call.arguments or {})})
                return ToolRequest(call.id, given["name"], given["arguments"])
        return call

    def plain(self, call: ToolRequest) -> ToolRequest:
        """Without a needless `use_tool`, so that a skill or a file is presented as what it is."""
        meant = self.unwrap(call)
        return meant if meant.name in self._offered else call

    def is_read_only(self, call: ToolRequest) -> bool:
        return call.name not in _NEEDS

    def run(self, call: ToolRequest) -> Result:
        """Whatever the model got wrong is a result, for it to put right."""
        try:
            tool = self._find(call.name)
            result = tool.run(**checked(tool.schema, call.arguments))
        except InputError as error:
            return Result(False, f"error: {error.file.name} {error.cause}")
        except UesError as error:
            return Result(False, f"error: {error}")
        except OSError as error:
            return Result(False, f"error: {error.strerror}")
        return result if isinstance(result, Result) else Result(True, result, call.name in _NEEDS)

    def _find(self, name: str) -> Tool:
        if name in self._tools:
            return self._tools[name]
        if name == USE:
            raise ToolError(f"give {USE} a tool's name, and its arguments as an object")
        if name in _NEEDS:
            raise ToolError(f"{name} is not allowed in this run")
        raise ToolError(
            f"there is no tool {name!r:.80}{suggestion(name, self._tools)}. "
            f"The tools are {', '.join(self._offered)}."
        )

    def _read(self, path: str, offset: int = 1, limit: int | None = None) -> str:
        files = self.skills.files if path.startswith(PREFIX) else self._files
        return files.read(path.removeprefix(PREFIX), offset, limit)

    def _explore(self) -> str:
        lines = [f"Call these with {USE}:"]
        for name, tool in self._tools.items():
            if name not in self._offered:
                lines.append(f"{signature(tool.schema)}: {tool.schema['function']['description']}")
        lines.append(self.memory.listing())
        if skills := self.skills.listing():
            lines += [f"Skills, to load with the tool {SKILL}:", *skills]
        return "\n".join(lines)
