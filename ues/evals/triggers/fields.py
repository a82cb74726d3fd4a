"""Paths to values in a case file, such as `graders[type=skill-invocation].config.required`."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

Getter = Callable[[Any], Any]
Steps = tuple[str | int, ...]

_STEP = r"([^.\[\]]+)(?:\[([^=\]]+)=([^\]]*)\])?"
PATH_PATTERN = rf"\.|{_STEP}(?:\.{_STEP})*"
WHOLE = "."


def keys_of(path: str) -> list[str]:
    return [key for key, _, _ in re.findall(_STEP, path)]


@cache
def getter(paths: tuple[str, ...]) -> Getter:
    """Gives the value at the first of `paths` that has one, else None."""
    getters = [_compile(path) for path in paths]
    if len(getters) == 1:
        return getters[0]

    def first(data: Any) -> Any:
        for get in getters:
            if (value := get(data)) is not None:
                return value
        return None

    return first


def list_at(data: Any, paths: tuple[str, ...]) -> tuple[Steps, list[Any] | None]:
    for path in paths:
        if isinstance(items := getter((path,))(data), list):
            return tuple(keys_of(path)), items
    return (), None


def _compile(path: str) -> Getter:
    if path == WHOLE:
        return lambda data: data
    steps = re.findall(_STEP, path)
    if [(path, "", "")] == steps:
        return lambda data: data.get(path) if isinstance(data, dict) else None
    return lambda data: _follow(data, steps)


def _follow(data: Any, steps: list[tuple[str, str, str]]) -> Any:
    """A step with a condition picks items of a list; what they lead to is joined in one list."""
    for position, (key, tested_key, wanted) in enumerate(steps, 1):
        data = data.get(key) if isinstance(data, dict) else None
        if tested_key:
            found: list[Any] = []
            for item in data if isinstance(data, list) else ():
                if isinstance(item, dict) and item.get(tested_key) == wanted:
                    value = _follow(item, steps[position:])
                    found += value if isinstance(value, list) else [value]
            return [value for value in found if value is not None] or None
    return data
