"""The image that a task or a profile asks for."""

import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ues.errors import InputError, UesError
from ues.hashing import file_digest, json_digest
from ues.walking import CACHES, walk

_DOCKERFILES = ("Dockerfile", "Containerfile")
_NAME = re.compile(r"[a-z0-9][\w.:/@-]*", re.ASCII)


@dataclass(frozen=True)
class Image:
    source: str | Path
    """A name, or a Dockerfile whose folder is the build context."""
    timeout_seconds: float = 1800
    """For building or pulling it."""
    skills: tuple[Path, ...] = ()
    """Folders of the context that are under test, and so no part of what a task asks."""

    @classmethod
    def named(cls, text: str, folder: Path) -> "Image":
        """`text` is a name, or the path from `folder` to a Dockerfile or to its folder."""
        for file in (folder / text, *(folder / text / name for name in _DOCKERFILES)):
            if os.path.isfile(file):  # noqa: PTH113 - it never raises, whatever the name
                return cls(file.resolve())
        if not _NAME.fullmatch(text) or text.endswith(_DOCKERFILES):
            raise UesError(f"{text!r:.80} is neither a Dockerfile, its folder, nor an image's name")
        return cls(text)

    def __str__(self) -> str:
        return str(self.source)

    @cached_property
    def tag(self) -> str:
        """A built image is named after its files, so it is built again only when they change."""
        if isinstance(self.source, str):
            return self.source
        return f"localhost/ues-image:{digest_of(self.source.parent, self.source.name)[:32]}"

    @cached_property
    def definition(self) -> str:
        """For a task's digest: the same whichever line ends and modes a checkout has."""
        if isinstance(self.source, str):
            return self.source
        return digest_of(self.source.parent, self.source.name, is_exact=False, without=self.skills)


def digest_of(
    folder: Path, label: str = "", *, is_exact: bool = True, without: Collection[Path] = ()
) -> str:
    """Of a folder that is copied into a container, where a link may lead anywhere."""
    files: dict[str, object] = {}
    try:
        for name, entry in walk(
            folder, skip=CACHES, keep=lambda name, _: folder / name not in without
        ):
            if entry.is_symlink():
                files[name] = Path(entry.path).readlink().as_posix()
            elif entry.is_file():
                is_program = is_exact and bool(entry.stat().st_mode & stat.S_IXUSR)
                files[name] = [file_digest(entry.path, line_ends=is_exact), is_program]
    except OSError as error:
        raise InputError(Path(error.filename), f"cannot be read: {error.strerror}") from error
    return json_digest([label, files])
