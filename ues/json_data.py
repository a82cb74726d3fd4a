"""Turns dataclasses into JSON data, for commands that start without importing pydantic."""

from dataclasses import fields, is_dataclass
from datetime import datetime
from functools import cache
from pathlib import PurePath
from typing import Any

OMIT_IF_NONE = {"omit_if_none": True}
"""The `metadata` of a field whose key is left out when it has no value."""


def json_data(value: Any) -> Any:
    """A dataclass gives its properties and the fields in its `repr`, under camelCase keys."""
    if isinstance(value, list | tuple):
        return [item if type(item) is str else json_data(item) for item in value]
    if isinstance(value, datetime):
        return json_time(value)
    if not is_dataclass(value):
        return str(value) if isinstance(value, PurePath) else value
    kind: type = type(value)
    return {
        key: member if type(member) in (str, int) else json_data(member)
        for name, key, is_optional in _keys(kind)
        if (member := getattr(value, name)) is not None or not is_optional
    }


@cache
def _keys(kind: Any) -> list[tuple[str, str, bool]]:
    """Each attribute with its key, and whether None leaves it out."""
    names = {field.name: field.metadata == OMIT_IF_NONE for field in fields(kind) if field.repr}
    names |= {name: False for name, member in vars(kind).items() if isinstance(member, property)}
    return [(name, _camel_case(name), is_optional) for name, is_optional in names.items()]


def json_time(utc: datetime) -> str:
    """A timestamp of fixed width, so that two of them compare as text."""
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)
