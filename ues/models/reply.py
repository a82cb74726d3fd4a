"""What a model answered, alike for every provider."""

from dataclasses import dataclass
from typing import Any

from ues.documents import compact_json
from ues.models.endpoint_usage import Usage

REASONING = "ues_reasoning"
"""The key of an assistant message under which its reasoning and signatures travel."""


@dataclass(frozen=True)
class ToolRequest:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model wrote something other than a JSON object."""

    def as_chat(self) -> dict[str, Any]:
        """Broken arguments are not sent back: some servers answer them with HTTP 500 for good."""
        function = {"name": self.name, "arguments": compact_json(self.arguments or {})}
        return {"id": self.id, "type": "function", "function": function}


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: tuple[ToolRequest, ...]
    finish_reason: str | None
    usage: Usage | None
    synthetic: bool
    message: dict[str, Any]
    """The assistant's turn, to append to the conversation."""

    @property
    def reasoning(self) -> dict[str, Any] | None:
        """What the provider wants back with this turn. Keep it as it is."""
        return self.message.get(REASONING)


def out_of_room(limit: int | None = None) -> str:
    """What to tell the user about a reply that was cut off."""
    at = f" at {limit:,} tokens" if limit else ""
    return (
        f"the reply ran out of room{at}, reasoning included. Raise max_output_tokens, in the "
        "built-in agent's profile or else in the settings section 'endpoint'"
    )
