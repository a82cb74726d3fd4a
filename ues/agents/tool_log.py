"""The tool calls of a run, for graders to check."""

import json
from dataclasses import replace

from ues.agents.agent import ToolUse
from ues.agents.events import Event, ToolCalled, ToolReturned

MAX_TOOL_USES = 5000
MAX_ARGUMENT_CHARS = 8000


class ToolLog:
    """Keeps the first `MAX_TOOL_USES`; a receipt's `tool_calls` counts them all."""

    def __init__(self) -> None:
        self.uses: list[ToolUse] = []
        self._open: dict[str, int] = {}

    def add(self, event: Event) -> None:
        if isinstance(event, ToolCalled) and len(self.uses) < MAX_TOOL_USES:
            self._open[event.id] = len(self.uses)
            arguments = json.dumps(event.arguments, ensure_ascii=False)[:MAX_ARGUMENT_CHARS]
            self.uses.append(ToolUse(event.name, arguments, None))
        elif isinstance(event, ToolReturned) and event.id in self._open:
            index = self._open.pop(event.id)
            self.uses[index] = replace(self.uses[index], ok=event.ok)
