"""What an agent does, told as it happens and alike for every agent.

Events are not frozen, which would triple the time to make one; a stream may hold millions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ues.models.endpoint_usage import Usage

SCRIPTED_ID = "ues-scripted-"
"""Part of every id that our scripted model gives out, so that a recorded stream shows it too."""


@dataclass(slots=True)
class Said:
    text: str


@dataclass(slots=True)
class ToolCalled:
    id: str
    name: str
    """The client's own name for the tool."""
    arguments: dict[str, Any]


@dataclass(slots=True)
class ToolReturned:
    id: str
    ok: bool
    output: str


@dataclass(slots=True)
class SkillLoaded:
    name: str


@dataclass(slots=True)
class ModelAnswered:
    """One model request ended. A later event with the same id replaces this one."""

    id: str
    usage: Usage | None
    cost_usd: float | None = None
    """An estimate, where the model's price is known."""


@dataclass(slots=True)
class ContextAssembled:
    """The built-in agent is about to send a request."""

    trace: dict[str, Any]
    """The name, size and hash of each section, and none of their text."""


@dataclass(slots=True)
class Compacting:
    """The built-in agent's next request lacks its older turns. It is not sent yet."""


@dataclass(slots=True)
class Hinted:
    """The built-in agent's loop told the model something."""

    text: str


Event = (
    Said
    | ToolCalled
    | ToolReturned
    | SkillLoaded
    | ModelAnswered
    | ContextAssembled
    | Compacting
    | Hinted
)

OnEvent = Callable[[Event], bool | None]
"""Returning True ends the run, whose status is then `stopped`."""
