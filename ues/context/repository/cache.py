"""Plain bytes under `.ues-cache/repository/`. Any fault is a miss, since all can be rebuilt."""

from contextlib import suppress
from pathlib import Path
from zlib import crc32

from ues.errors import InputError
from ues.files import (
    CACHE_FOLDER,
    MEGABYTE,
    cache_folder,
    cache_is_linked,
    read_bytes,
    write_atomically,
)

_FOLDER = "repository"
_FORMAT = b"ues-repository-1"
_MAX_BYTES = 1024 * MEGABYTE


class Cache:
    def __init__(self, root: Path, *, enabled: bool) -> None:
        self._root = root
        self._enabled = enabled

    def load(self, name: str) -> memoryview | None:
        with suppress(InputError, OSError):
            if (file := self._file(name)) and file.is_file():
                sealed = memoryview(read_bytes(file, limit=_MAX_BYTES))
                seal, content = sealed[: len(_FORMAT) + 4], sealed[len(_FORMAT) + 4 :]
                if seal == _seal(content):
                    return content
        return None

    def save(self, name: str, content: bytes) -> None:
        """Replaces the file in one step, so parallel searches need no lock."""
        with suppress(InputError, OSError):
            if file := self._file(name):
                cache_folder(self._root, _FOLDER)
                write_atomically(file, _seal(content) + content)

    def _file(self, name: str) -> Path | None:
        if not self._enabled or cache_is_linked(self._root, f"{_FOLDER}/{name}"):
            return None
        return self._root / CACHE_FOLDER / _FOLDER / name


def _seal(content: bytes | memoryview) -> bytes:
    return _FORMAT + crc32(content).to_bytes(4, "little")
