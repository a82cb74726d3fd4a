"""A request to the scripted model, read alike in all three protocols."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

Protocol = Literal["chat", "messages", "responses"]


@dataclass(frozen=True)
class ModelRequest:
    protocol: Protocol
    body: dict[str, Any]
    headers: dict[str, str] = field(repr=False)
    """With names in lower case."""

    @property
    def text(self) -> str:
        """Every string in the request: all that the model was shown."""
        return "\n".join(_strings(self.body))

    @property
    def prompt(self) -> str:
        """What was said in the user's name before the model's first turn."""
        said = []
        for entry in self._conversation:
            if _is_model_turn(entry):
                break
            if entry.get("role") == "user":
                content = entry.get("content") or ""
                parts = [{"text": content}] if isinstance(content, str) else content
                said += [part.get("text", "") for part in parts]
        return "\n".join(said)

    @property
    def turn(self) -> int:
        """How many turns the model has had in this conversation."""
        return sum(map(_is_model_turn, self._conversation))

    @property
    def tools(self) -> dict[str, list[str]]:
        """The tools on offer, each with the names of its parameters."""
        offered = {}
        for entry in self.body.get("tools") or ():
            tool = entry.get("function", entry)
            schema = tool.get("parameters") or tool.get("input_schema") or {}
            if "name" in tool:
                offered[tool["name"]] = list(schema.get("properties", ()))
        return offered

    @property
    def _conversation(self) -> list[dict[str, Any]]:
        entries = self.body.get("input" if self.protocol == "responses" else "messages", [])
        return [{"role": "user", "content": entries}] if isinstance(entries, str) else entries


def _is_model_turn(entry: dict[str, Any]) -> bool:
    return entry.get("role") == "assistant" or entry.get("type") == "function_call"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
