"""A request to the scripted model, read alike in every protocol."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

Protocol = Literal["chat", "messages", "responses", "gemini"]

_ENTRIES = {"chat": "messages", "messages": "messages", "responses": "input", "gemini": "contents"}
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
_SCHEMAS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")


@dataclass(frozen=True)
class ModelRequest:
    protocol: Protocol
    body: dict[str, Any]
    headers: dict[str, str] = field(repr=False)
    """With names in lower case."""

    @property
    def model(self) -> str:
        return str(self.body.get("model", ""))

    @property
    def reply_limit(self) -> int | None:
        """In tokens."""
        given = self.body | self.body.get("generationConfig", {})
        return next((given[name] for name in _REPLY_LIMITS if given.get(name)), None)

    @property
    def text(self) -> str:
        """Every string in the request: all that the model was shown."""
        return "\n".join(_strings(self.body))

    @property
    def prompt(self) -> str:
        """What was said in the user's name before the model's first turn."""
        said = []
        for entry in self.entries:
            if _is_model_turn(entry):
                break
            if entry.get("role") == "user":
                content = entry.get("content") or entry.get("parts") or ""
                parts = [{"text": content}] if isinstance(content, str) else content
                said += [part.get("text", "") for part in parts]
        return "\n".join(said)

    @property
    def turn(self) -> int:
        """How many turns the model has had in this conversation."""
        return sum(map(_is_model_turn, self.entries))

    @property
    def tools(self) -> dict[str, list[str]]:
        """The tools on offer, each with the names of its parameters."""
        # Codex's newest models get their tools among the input, in namespaces.
        added = [tool for entry in self.entries for tool in entry.get("tools") or ()]
        declared = [*(self.body.get("tools") or ()), *added]
        declared += [tool for group in added for tool in group.get("tools", ())]
        offered = {}
        for entry in declared:
            for tool in entry.get("functionDeclarations") or [entry.get("function", entry)]:
                schema: dict[str, Any] = next(filter(None, map(tool.get, _SCHEMAS)), {})
                if "name" in tool:
                    offered[tool["name"]] = list(schema.get("properties", ()))
        return offered

    @property
    def entries(self) -> list[dict[str, Any]]:
        """The conversation, in the protocol's own shape."""
        entries = self.body.get(_ENTRIES[self.protocol], [])
        return [{"role": "user", "content": entries}] if isinstance(entries, str) else entries


def _is_model_turn(entry: dict[str, Any]) -> bool:
    is_call = entry.get("type") in ("function_call", "custom_tool_call")
    return is_call or entry.get("role") in ("assistant", "model")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
