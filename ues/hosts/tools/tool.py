"""What a helper tool is, and what every call goes through."""

import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from pydantic import AfterValidator, ValidationError

from ues.context.repository.safety import MAX_FILE_BYTES
from ues.context.store import EvidenceStore
from ues.context.trust import Untrusted
from ues.documents import compact_json
from ues.errors import InputError, UesError
from ues.paths import resolve_for_model
from ues.records import Record, first_fault
from ues.redaction import Redactor, holds_secret
from ues.text import encodable

REPLY_CHARS = 12_000
_ERROR_CHARS = 1_000

Result = dict[str, Any] | Untrusted | str
"""JSON and untrusted text are cut to length for a tool. A `str` is sent as it is."""
Given = TypeVar("Given", bound="Arguments")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Words = Annotated[str, AfterValidator(_not_blank)]


class Permission(NamedTuple):
    """What a call does, in the terms of the host's own rules, such as `read`, `edit` or `bash`."""

    action: str
    resource: str = "*"


class Arguments(Record):
    def permissions(self) -> Iterable[Permission]:
        """By default, to read each argument that is named as a file."""
        files = (path for name, path in self if name.endswith("file") and path)
        return [Permission("read", path) for path in files]

    def chosen(self, *names: str) -> dict[str, Any]:
        """Those of `names` that were given, so that defaults stay with the code that has them."""
        return {name: value for name, value in self if name in names and value is not None}


@dataclass(frozen=True)
class Call:
    root: Path
    """Resolved."""
    opencode_model: str | None = None
    """Of the OpenCode session that calls, as `provider/model`."""
    cancelled: threading.Event = field(default_factory=threading.Event)

    def path(self, given: str) -> Path:
        """A place inside the project, wherever links lead, that is not named like a secret."""
        return resolve_for_model(self.root, given)

    def file(self, given: str) -> Path:
        """A regular file that a tool may read. An error may quote it, so its text is screened."""
        file = self.path(given)
        if not file.is_file():
            raise InputError(Path(given), "is not a file")
        with file.open("rb") as stream:
            start = stream.read(MAX_FILE_BYTES)
        if b"\0" not in start and holds_secret(start.decode(errors="replace")):
            raise InputError(Path(given), "holds a private key or a token")
        return file


class Reply(NamedTuple):
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool(Generic[Given]):
    name: str
    description: str
    arguments: type[Given]
    function: Callable[[Call, Given], Result]
    read_only: bool = True
    """It may still write under `.ues-cache/`."""
    seconds: int = 120
    """How long a host should wait for it."""

    def schema(self) -> dict[str, Any]:
        """A JSON Schema of types only, since every request pays for it."""
        full = self.arguments.model_json_schema()
        types = {
            name: {key: shape.get("anyOf", [shape])[0][key] for key in _kept(shape)}
            for name, shape in full["properties"].items()
        }
        required = {"required": full["required"]} if "required" in full else {}
        return {"type": "object", "properties": types, **required}

    def parse(self, given: object) -> Given:
        if isinstance(given, dict):  # some models send null for what they leave out
            given = {key: value for key, value in given.items() if value is not None}
        try:
            return self.arguments.model_validate(given or {})
        except ValidationError as error:
            steps, cause = first_fault(error, self.arguments)
            named = steps and repr(steps[0]) not in cause
            raise UesError(f"{steps[0]}: {cause}" if named else cause) from error

    def run(self, call: Call, given: object) -> Reply:
        try:
            result = self.function(call, self.parse(given))
            text, is_error = _bounded(result, self.name, EvidenceStore(call.root)), False
        except (UesError, OSError, UnicodeError) as error:
            text, is_error = f"{self.name}: {' '.join(str(error).split())}"[:_ERROR_CHARS], True
        return Reply(encodable(text), is_error)


def more_note(ref: str, start: int) -> str:
    return f"[more: evidence_get ref={ref} start={start}]"


def _kept(shape: dict[str, Any]) -> tuple[str, ...]:
    return ("type", "items") if "items" in shape else ("type",)


def _bounded(result: Result, source: str, store: EvidenceStore) -> str:
    if isinstance(result, str):
        return result
    if isinstance(result, Untrusted):
        whole = result.reveal()
    else:
        whole = compact_json(result)
        if len(whole) > REPLY_CHARS:
            # A verdict comes before the lists that it rests on, and lines can be searched.
            ordered = sorted(result.items(), key=lambda entry: len(str(entry[1])))
            whole = json.dumps(dict(ordered), ensure_ascii=False, indent=0)
    if len(whole) > REPLY_CHARS:  # and so is about to be stored
        whole = Redactor().mask_likely(whole)
    head, note = whole[:REPLY_CHARS], ""
    if head != whole:
        head = head[: head.rfind("\n") + 1] or head
        ref = store.put(whole, source=source).ref
        note = "\n" + more_note(ref, len(head.encode(errors="replace")))
    shown = (
        Untrusted(head, result.source, result.priority) if isinstance(result, Untrusted) else head
    )
    return f"{shown}{note}"
