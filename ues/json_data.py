"""Turns dataclasses into JSON data, for commands that start without importing pydantic."""

from dataclasses import fields, is_dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Any

OMIT_IF_NONE = {"omit_if_none": True}
"""The `metadata` of a field whose key is left out when it has no value."""


def json_data(value: object) -> Any:
    """A dataclass gives its properties and the fields in its `repr`, under camelCase keys."""
    if isinstance(value, list | tuple):
        return [json_data(item) for item in value]
    if isinstance(value, datetime):
        return json_time(value)
    if not is_dataclass(value):
        return str(value) if isinstance(value, PurePath) else value
    names = [
        field.name
        for field in fields(value)
        if field.repr
        and not (field.metadata == OMIT_IF_NONE and getattr(value, field.name) is None)
    ]
    names += [name for name, member in vars(type(value)).items() if isinstance(member, property)]
    return {_camel_case(name): json_data(getattr(value, name)) for name in names}


def json_time(utc: datetime) -> str:
    """A timestamp of fixed width, so that two of them compare as text."""
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)
