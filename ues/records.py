"""The base classes of typed records, and the error messages for data that does not fit one."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, FailFast, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from ues.errors import suggestion

Steps = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


class Record(BaseModel):
    """Keys are camelCase in JSON. An unknown key is refused, since a typo must not drop a check."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """Stop at a list's first error: one is reported, and a million would take gigabytes."""
        for field in cls.model_fields.values():
            if get_origin(field.annotation) in (list, tuple):
                field.metadata = [FailFast(), *field.metadata]


class StoredRecord(Record):
    """A result that UES wrote. No value is coerced, and a key that UES does not use is ignored."""

    # A value that is not finite is kept, so that a gate can name it as an impossible figure.
    model_config = ConfigDict(strict=True, extra="ignore", allow_inf_nan=True)


def first_fault(error: ValidationError, shape: Any) -> tuple[Steps, str]:
    """Where validation against `shape` failed, and why, in plain words."""
    faults = error.errors(include_url=False)
    # A misspelt key is also reported as a missing one, and the misspelling is the cause.
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    return fault["loc"], _cause(fault, shape)


def _cause(fault: ErrorDetails, shape: Any) -> str:
    match fault["type"]:
        case "extra_forbidden":
            key = str(fault["loc"][-1])
            return f"unknown key {key!r}{suggestion(key, set(_keys(shape, set())) - {key})}"
        case "missing":
            return f"the key {fault['loc'][-1]!r} is missing"
        case "value_error":
            return fault["msg"].removeprefix("Value error, ")
        case "model_type" | "dict_type" | "dataclass_type":
            return f"should be an object with keys, not {fault['input']!r:.60}"
        case "tuple_type" | "list_type":
            return f"should be a list, not {fault['input']!r:.60}"
        case "too_short" | "string_too_short" if not fault["input"]:
            return "must not be empty"
        case "too_long":
            return f"has more than the limit of {fault['ctx']['max_length']:,} entries"
        case _:
            return f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}"


def _keys(shape: Any, seen: set[type]) -> Iterator[str]:
    """Every key that `shape` allows, at any depth."""
    if isinstance(shape, type) and issubclass(shape, BaseModel) and shape not in seen:
        seen.add(shape)
        for name, field in shape.model_fields.items():
            yield field.alias or name
            yield from _keys(field.annotation, seen)
    for argument in get_args(shape):
        yield from _keys(argument, seen)
