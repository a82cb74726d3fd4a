"""Bounded reads, atomic writes, and the folders that we make."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from ues.errors import InputError

MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 256 * MEGABYTE
CACHE_FOLDER = ".ues-cache"
WORK_FOLDER = ".ues-work"


def read_bytes(file: Path, *, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with file.open("rb") as stream:
            # A pipe or a device has no size, so the read itself is bounded too.
            size = os.fstat(stream.fileno()).st_size
            data = b"" if size > limit else stream.read(size or limit + 1)
    except OSError as error:
        raise InputError(file, f"cannot be read: {error.strerror}") from error
    except ValueError as error:  # a name that came out of a file may hold a NUL
        raise InputError(file, f"cannot be read: {error}") from error
    if max(size, len(data)) > limit:
        raise InputError(file, f"is larger than the limit of {limit / MEGABYTE:g} MB")
    return data


def read_text(file: Path, *, limit: int = MAX_FILE_BYTES) -> str:
    """UTF-8 text, without a byte order mark."""
    try:
        return read_bytes(file, limit=limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(file, error) from error


def not_utf8(file: Path, error: UnicodeDecodeError) -> InputError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return InputError(file, "is not UTF-8 text; save it as UTF-8", line=line)


def write_atomically(
    file: Path, content: bytes | str, *, durable: bool = False, mode: int = 0o666
) -> None:
    """Readers see the old content or the new, never a part. `durable` also outlasts a power cut."""
    draft = file.with_name(f".{file.name}.{os.urandom(6).hex()}.tmp")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
                stream.write(content.encode() if isinstance(content, str) else content)
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(file, f"cannot be written: {error.strerror}") from error


def cache_folder(root: Path, name: str) -> Path:
    """A folder under the project's `.ues-cache/`, which keeps itself out of git."""
    if cache_is_linked(root, name):
        cause = "is a link, or holds one; nothing is written through it"
        raise InputError(root / CACHE_FOLDER, cause)
    ignore_all = root / CACHE_FOLDER / ".gitignore"
    if not ignore_all.exists():
        write_atomically(ignore_all, "*\n")
    folder = root / CACHE_FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_is_linked(root: Path, name: str) -> bool:
    """Whether a link is on the way to `name` in the cache. A clone may point one anywhere."""
    place = Path(os.path.realpath(root), CACHE_FOLDER, name)
    return Path(os.path.realpath(place)) != place


def remove_if_empty(*folders: Path) -> None:
    """The deepest first, since that may empty another."""
    for folder in sorted(folders, key=lambda each: len(each.parts), reverse=True):
        with suppress(OSError):
            folder.rmdir()
