"""Reads JSON and YAML. Every error names the file, the place and the cause."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ues.errors import InputError, NewerFormatError
from ues.files import not_utf8, read_bytes

if TYPE_CHECKING:
    from pydantic import BaseModel

    from ues.records import Steps
    from ues.yaml_reader import Outline

YAML_SUFFIXES = (".yaml", ".yml")

Model = TypeVar("Model", bound="BaseModel")


@dataclass(frozen=True)
class Document:
    """Parsed data that still knows where it came from."""

    file: Path
    data: Any
    source: bytes = b""

    @classmethod
    def load(cls, file: Path) -> "Document":
        """Read a file as YAML if its suffix says so, and otherwise as JSON."""
        source = read_bytes(file)
        if not source.strip():
            raise InputError(file, "is empty")
        if file.suffix.lower() in YAML_SUFFIXES:
            from ues.yaml_reader import parse_yaml

            return cls(file, parse_yaml(source, file), source)
        return cls(file, parse_json(source, file), source)

    def validate(self, model: type[Model], *steps: str | int) -> Model:
        """The value that `steps` lead to, or else the whole document, as a `model`."""
        from pydantic import ValidationError

        from ues.records import first_fault

        value = self.data
        for step in steps:
            value = value[step]
        if not steps and isinstance(value, dict):
            value = {key: each for key, each in value.items() if key != "$schema"}  # for editors
        try:
            return model.model_validate(value)
        except ValidationError as error:
            inner_steps, cause = first_fault(error, model)
            raise self.error(cause, *steps, *inner_steps) from error

    def error(self, cause: str, *steps: str | int) -> InputError:
        """An error about the value that `steps` lead to, as far as they lead anywhere."""
        reached = _existing(self.data, steps)
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in reached)
        return InputError(self.file, cause, line=self.line(*reached), place=place.lstrip("."))

    def line(self, *steps: str | int) -> int | None:
        """The line of a value. The first call parses the file again, so ask only on a failure."""
        return self._outline.line(steps) if steps else None

    def refuse_newer(self, key: str, known: int) -> None:
        """Refuse a newer format. Call it before `validate`, which would blame the new keys."""
        version = self.data.get(key) if isinstance(self.data, dict) else None
        if isinstance(version, int) and version > known:
            raise NewerFormatError(self.file, version, known)

    def refuse_deep(self, levels: int) -> None:
        """Refuse data that is nested too deeply to write out again."""
        values = [self.data]
        for _ in range(levels + 1):
            lists = (
                each.values() if isinstance(each, dict) else each
                for each in values
                if isinstance(each, dict | list)
            )
            values = [value for inner in lists for value in inner]
        if values:
            raise InputError(self.file, f"is nested past the limit of {levels} levels")

    def require_unique(self, ids: Iterable[str], *steps: str | int) -> None:
        """Refuse the list at `steps` if two of its entries have the same id."""
        first_use: dict[str, int] = {}
        for index, entry_id in enumerate(ids):
            if first_use.setdefault(entry_id, index) != index:
                cause = f"duplicate id {entry_id!r}, first used by entry {first_use[entry_id]}"
                raise self.error(cause, *steps, index)

    @cached_property
    def _outline(self) -> "Outline":
        from ues.yaml_reader import Outline

        return Outline(self.source)


def parse_json(source: bytes | str, file: Path, *, first_line: int = 1) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            cause = f"the key {key!r} is given twice, in the object that starts {pairs[0]!r:.60}"
            raise InputError(file, cause)
        return mapping

    try:
        return json.loads(source, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise InputError(file, cause, line=first_line + error.lineno - 1) from error
    except UnicodeDecodeError as error:
        raise not_utf8(file, error) from error
    except RecursionError as error:
        raise InputError(file, "is nested too deeply") from error
    except ValueError as error:
        raise InputError(file, f"not valid JSON: {error}") from error


def compact_json(value: Any, *, sort_keys: bool = False) -> str:
    """JSON with no spaces and no needless escapes, as JavaScript writes it."""
    return json.dumps(value, sort_keys=sort_keys, separators=(",", ":"), ensure_ascii=False)


def _existing(value: Any, steps: "Steps") -> "Steps":
    """Those of `steps` that are in the data: pydantic adds missing keys and names of types."""
    reached = []
    for step in steps:
        is_index = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if is_index or (isinstance(value, dict) and step in value):
            value = value[step]
            reached.append(step)
    return tuple(reached)
