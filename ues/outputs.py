"""Writes the files that users name as outputs, and never destroys one that UES did not write.

Every option, argument or setting that names an output goes through `write_output`. A command that
works for long calls `check_output` first, and one whose result is gated calls `clear_output`.
"""

import json
import os
import stat
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ues.errors import InputError, NewerFormatError, location
from ues.files import read_bytes, write_atomically

BACKUP_FOLDER = ".ues-replaced"
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_MAX_OUTPUT_BYTES = 4 << 30


@dataclass(frozen=True)
class OutputKind:
    """One kind of file that UES writes, and how to recognise an earlier one by its content."""

    noun: str
    suffixes: tuple[str, ...]
    is_ours: Callable[[Path, bytes], bool]
    needs_backup: Callable[[bytes], bool] = lambda _: False
    """Whether an earlier one is too costly to lose."""


def json_kind(
    noun: str,
    is_ours: Callable[[dict[str, Any]], bool],
    *,
    version: tuple[str, int] | None = None,
    needs_backup: Callable[[dict[str, Any]], bool] | None = None,
) -> OutputKind:
    """A kind of JSON output, recognised by its top-level object.

    `version` is the key of the format version and the newest version known. A file of a later
    version is never replaced.
    """

    def recognise(file: Path, content: bytes) -> bool:
        data = _json_object(content)
        if not is_ours(data):
            return False
        if version and isinstance(found := data.get(version[0]), int) and found > version[1]:
            raise NewerFormatError(file, found, version[1])
        return True

    def is_costly(content: bytes) -> bool:
        return needs_backup is not None and needs_backup(_json_object(content))

    return OutputKind(noun, (".json",), recognise, is_costly)


def check_output(file: Path, kind: OutputKind, *, inputs: Iterable[Path | None] = ()) -> None:
    """Raise `InputError` unless `file` is new, a stream, or an earlier output of this kind.

    `inputs` are the other files of the same command, which the output must not replace.
    """
    _earlier_content(file, kind, inputs)


def clear_output(
    file: Path, kind: OutputKind, *, inputs: Iterable[Path | None] = ()
) -> Path | None:
    """Remove an earlier output, so that a command that dies leaves no stale result.

    Returns where its backup is, if it needed one.
    """
    earlier = _earlier_content(file, kind, inputs)
    if not earlier:
        return None
    backup = _back_up(file, earlier) if kind.needs_backup(earlier) else None
    try:
        _target(file).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(file, error) from error
    return backup


def write_output(
    file: Path, content: bytes | str, kind: OutputKind, *, inputs: Iterable[Path | None] = ()
) -> Path | None:
    """Write an output atomically, or refuse as `check_output` does. A link stays a link.

    Returns where the backup of the earlier output is, if it needed one.
    """
    data = content.encode() if isinstance(content, str) else content
    if is_stream(file):
        append_output(file, data)
        return None
    earlier = _earlier_content(file, kind, inputs)
    is_lost = earlier and earlier != data and kind.needs_backup(earlier)
    backup = _back_up(file, earlier) if is_lost else None
    target = _target(file)
    write_atomically(target, data, durable=True, mode=_mode(target))
    return backup


def append_output(file: Path, content: bytes) -> None:
    """Add to a stream, or to a file that other programs also write to."""
    try:
        if descriptor := _STANDARD_STREAMS.get(file.as_posix()):
            # Opened again by name, a redirected stream would get a second position in its file.
            sys.stdout.flush()
            stream = os.fdopen(os.dup(descriptor), "wb")
        else:
            stream = file.open("ab")
        with stream:
            stream.write(content)
    except OSError as error:
        raise _unwritable(file, error) from error


def is_stream(file: Path) -> bool:
    """Whether `file` is a terminal, a pipe or the like, which is written to and never replaced."""
    if file.as_posix() in _STANDARD_STREAMS or file.parent.as_posix() == "/dev/fd":
        return True
    try:
        mode = file.stat().st_mode
    except OSError:
        return False
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode)


def _earlier_content(file: Path, kind: OutputKind, inputs: Iterable[Path | None]) -> bytes:
    """What writing would replace; empty if nothing would be lost."""
    if is_stream(file):
        return b""
    if any(other and _is_same_file(file, other) for other in inputs):
        cause = f"cannot be the {kind.noun}, since this command also uses it for something else"
        raise InputError(file, cause)
    try:
        status = file.stat()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise _unwritable(file, error) from error
    if not stat.S_ISREG(status.st_mode):
        raise InputError(file, "cannot be written: it is a folder or a special file")
    content = read_bytes(file, limit=_MAX_OUTPUT_BYTES)
    if not (kind.is_ours(file, content) if content else _is_placeholder(file, kind)):
        cause = f"is not a {kind.noun} that UES wrote, so it is left as it is"
        raise InputError(file, f"{cause}; choose another name, or delete it first")
    return content


def _is_placeholder(file: Path, kind: OutputKind) -> bool:
    """An empty file from `mktemp` or `touch` is meant for us. An empty `__init__.py` is not."""
    from tempfile import gettempdir

    is_temporary = file.name.startswith("tmp") or file.parent == Path(gettempdir())
    return is_temporary or (file.suffix.lower() in kind.suffixes and file.name[0] != ".")


def _back_up(file: Path, content: bytes) -> Path:
    """The folder and the suffix keep a backup out of git, and out of patterns such as `*.json`."""
    from datetime import UTC, datetime

    folder = _target(file).parent / BACKUP_FOLDER
    if folder.is_symlink():
        raise InputError(folder, "is a link; no backup is written through it")
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", "*\n")
    backup = folder / f"{file.name[:100]}.{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.bak"
    write_atomically(backup, content, durable=True, mode=_mode(file))
    return backup


def backup_note(file: Path, backup: Path) -> str:
    """Tells the user where the earlier content of `file` went."""
    return f"the earlier {location(file)} is kept as {location(backup)}"


def _target(file: Path) -> Path:
    return Path(os.path.realpath(file)) if file.is_symlink() else file


def _mode(file: Path) -> int:
    """A file that was private stays private."""
    return stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o666


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _json_object(content: bytes) -> dict[str, Any]:
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def _unwritable(file: Path, error: OSError) -> InputError:
    return InputError(file, f"cannot be written: {error.strerror}")


def _was_paid_for(summary: dict[str, Any]) -> bool:
    match summary.get("provenance"):
        case {"source": "deterministic", "model": None}:
            return False
    return True


# Here and not beside the summary's model, since pytest needs it before anything heavy is imported.
SUMMARY = json_kind(
    "summary",
    lambda data: data.get("kind") == "ues-summary",
    version=("formatVersion", 1),
    needs_backup=_was_paid_for,
)
