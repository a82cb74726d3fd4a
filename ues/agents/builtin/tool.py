"""A tool, and the check of the arguments that a model gives it."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ues.errors import UesError

_TYPES = {"string": str, "integer": int, "object": dict}


class ToolError(UesError):
    """Told to the model, in words that help it to make a better call."""


@dataclass(frozen=True)
class Result:
    ok: bool
    output: str
    acted: bool = False
    """Whether the workspace may have changed."""


@dataclass(frozen=True)
class Tool:
    schema: dict[str, Any]
    """As a chat API wants it."""
    run: Callable[..., str | Result]


def signature(schema: dict[str, Any]) -> str:
    shape = schema["function"]["parameters"]
    names = (name if name in shape["required"] else f"{name}?" for name in shape["properties"])
    return f"{schema['function']['name']}({', '.join(names)})"


def checked(schema: dict[str, Any], given: dict[str, Any] | None) -> dict[str, Any]:
    """An unknown argument is refused: to drop an `append` or a `dry_run` would do harm."""

    def misused(cause: str) -> ToolError:
        return ToolError(f"{cause}. Call {signature(schema)}.")

    shape = schema["function"]["parameters"]
    if given is None:
        raise misused("the arguments are not a whole JSON object")
    arguments = {name: value for name, value in given.items() if value is not None}
    for name, value in arguments.items():
        if name not in shape["properties"]:
            raise misused(f"there is no argument {name!r:.60}")
        kind = shape["properties"][name]["type"]
        if kind != "string" and isinstance(value, str):
            with suppress(ValueError, RecursionError):
                arguments[name] = json.loads(value)
        if type(arguments[name]) is not _TYPES[kind]:
            raise misused(f"{name} should be of type {kind}")
    for name in shape["required"]:
        if name not in arguments:
            raise misused(f"{name} is missing")
    return arguments
