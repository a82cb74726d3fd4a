"""Hands a run's events to its tool log and to the caller."""

from ues.agents.events import Event, OnEvent
from ues.agents.tool_log import ToolLog


class Observer:
    """What the caller's callback raises stops the run, and is not taken for the agent's fault."""

    def __init__(self, on_event: OnEvent | None) -> None:
        self.tools = ToolLog()
        self._on_event = on_event
        self._raised: Exception | None = None

    def __call__(self, event: Event) -> bool | None:
        self.tools.add(event)
        try:
            return self._on_event(event) if self._on_event else None
        except Exception as error:
            self._raised = error
            return True

    def raise_if_failed(self) -> None:
        if self._raised:
            raise self._raised
