"""The files that an agent changed, kept so that its workspace can be shown and built again."""

import os
import stat
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from ues.errors import UesError
from ues.evals.live.workspace import (
    Tree,
    clear_place,
    installed_folder,
    is_git_file,
    link_destination,
    unified_diff,
)
from ues.files import MEGABYTE
from ues.paths import is_plainly_relative
from ues.records import Record
from ues.redaction import Redactor, holds_secret
from ues.text import encodable
from ues.walking import CACHES, walk

MAX_BYTES = 16 * MEGABYTE
MAX_DIFF_CHARS = 1_000_000
MAX_DIFFED_CHARS = 200_000


class SavedFile(Record):
    path: str
    kind: Literal["text", "base64", "link", "folder", "removed", "too-large", "secret"]
    """The content of the last two is not kept."""
    content: str = ""
    executable: bool = False
    mode: int | None = Field(default=None, exclude_if=lambda mode: mode is None)
    owner: tuple[int, int] | None = Field(default=None, exclude_if=lambda owner: owner is None)
    """User and group. This and `mode` are kept for a container's file, whose path is absolute."""


class SavedFiles(Record):
    changed: list[str]
    diff: str
    """For people: redacted, cut if it is long, and without installed packages."""
    entries: list[SavedFile]
    """What differs from the fixture, with git's own files, empty folders and changes of mode."""

    @classmethod
    def of(
        cls,
        fixture: Tree,
        workspace: Path,
        changed: Sequence[str],
        redact: Redactor,
        sharing: int = 1,
    ) -> "SavedFiles":
        """`sharing` is how many of these divide the room between them."""
        entries, room = [], MAX_BYTES // sharing
        names = [*changed, *_other_differences(fixture, workspace, set(changed))]
        # The agent's own work has the first claim on the room.
        for name in sorted(names, key=lambda name: bool(installed_folder(name))):
            entries.append(entry := _saved(workspace, name, room, redact))
            room -= len(entry.content)
        diff = redact(
            "\n".join(_diffs(fixture, workspace, changed, entries)), MAX_DIFF_CHARS // sharing
        )
        return cls(
            changed=[shown_name(name, redact) for name in changed], diff=diff, entries=entries
        )

    @property
    def missing(self) -> list[str]:
        return [entry.path for entry in self.entries if entry.kind in ("too-large", "secret")]

    def apply_to(self, workspace: Path) -> None:
        """Turn a copy of the fixture into the agent's workspace, less what is `missing`."""
        for entry in sorted(self.entries, key=lambda entry: entry.kind != "removed"):
            if not is_plainly_relative(entry.path.replace("\\", "_")) or not entry.path.strip("./"):
                raise UesError(f"the saved trial names a path outside its workspace: {entry.path}")
            place = clear_place(workspace, entry.path)
            if entry.kind == "folder":
                place.mkdir()
            elif entry.kind == "link":
                place.symlink_to(entry.content)
            elif entry.kind in ("text", "base64"):
                is_text = entry.kind == "text"
                place.write_bytes(entry.content.encode() if is_text else b64decode(entry.content))
                place.chmod(0o755 if entry.executable else 0o644)


def _other_differences(fixture: Tree, workspace: Path, changed: set[str]) -> Iterator[str]:
    """What a grader can see, though it is no change to a file's content."""
    unseen = set(fixture.sources) - changed
    for name, entry in walk(workspace, skip=CACHES):
        unseen.discard(name)
        source = fixture.sources.get(name)
        if entry.is_dir(follow_symlinks=False):
            if not source and not os.listdir(entry.path):  # noqa: PTH208 - pathlib is slow
                yield name
        elif name not in changed and (not source or _differs(source, Path(entry.path), name)):
            yield name
    # A folder that a file or a link has replaced goes with that change.
    gone = (name for name in sorted(unseen) if changed.isdisjoint(map(str, Path(name).parents)))
    yield from (name for name in gone if Path(name).parent.as_posix() not in unseen)


def _differs(source: Path, file: Path, name: str) -> bool:
    before, after = source.lstat(), file.lstat()
    if (before.st_mode ^ after.st_mode) & stat.S_IXUSR:
        return True
    if not is_git_file(name):
        return False
    is_comparable = stat.S_ISREG(after.st_mode) and before.st_size == after.st_size
    return not is_comparable or source.read_bytes() != file.read_bytes()


def _saved(workspace: Path, name: str, room: int, redact: Redactor) -> SavedFile:
    file = workspace / name
    if (shown := shown_name(name, redact)) != name:
        return SavedFile(path=shown, kind="secret")
    # Through a link that replaced a folder, the name could lead out of the workspace.
    if file.parent.resolve() != file.parent or not os.path.lexists(file):
        return SavedFile(path=name, kind="removed")
    status = file.lstat()
    if stat.S_ISLNK(status.st_mode) and (destination := link_destination(workspace, name)):
        return SavedFile(path=name, kind="link", content=shown_name(destination, redact))
    if stat.S_ISDIR(status.st_mode):
        return SavedFile(path=name, kind="removed" if any(file.iterdir()) else "folder")
    if not stat.S_ISREG(status.st_mode):
        # A pipe or a link that leads out: it exists, and nothing can be read from it.
        return SavedFile(path=name, kind="link", content=file.name)
    if status.st_size > room:
        return SavedFile(path=name, kind="too-large")
    executable = bool(status.st_mode & stat.S_IXUSR)
    return saved_content(name, file.read_bytes(), redact, executable=executable)


def saved_content(name: str, data: bytes, redact: Redactor, *, executable: bool) -> SavedFile:
    if _holds_secret(name, data, redact):
        return SavedFile(path=name, kind="secret")
    with suppress(UnicodeDecodeError):
        return SavedFile(path=name, kind="text", content=data.decode(), executable=executable)
    content = b64encode(data).decode()
    return SavedFile(path=name, kind="base64", content=content, executable=executable)


def _holds_secret(name: str, data: bytes, redact: Redactor) -> bool:
    if is_git_file(name):
        with suppress(zlib.error):  # a committed file
            data = zlib.decompressobj().decompress(data, MAX_BYTES)
    text = data.decode(errors="replace")
    # Installed packages are public, and full of examples that look like secrets.
    return redact.mask_known(text) != text or (not installed_folder(name) and holds_secret(text))


def shown_name(name: str, redact: Redactor) -> str:
    return redact.mask_known(encodable(name))


def _diffs(
    fixture: Tree, workspace: Path, changed: Sequence[str], entries: Sequence[SavedFile]
) -> Iterator[str]:
    own = {name for name in changed if name in fixture.sources or not installed_folder(name)}
    for entry in (entry for entry in entries if entry.path in own):
        name, after = entry.path, None
        if entry.kind == "text":
            after = entry.content
        elif entry.kind == "secret":
            after = (workspace / name).read_text(errors="replace")
        elif entry.kind != "removed":
            yield f"{name}: not shown ({entry.kind})"
            continue
        source = fixture.sources.get(name)
        size = max(len(after or ""), source.lstat().st_size if source else 0)
        before = None if size > MAX_DIFFED_CHARS else fixture.text_of(name)
        if size > MAX_DIFFED_CHARS or "\0" in f"{before}{after}":
            yield f"{name}: not shown (too long, or not text)"
        else:
            yield unified_diff(name, before, after) or f"{name}: changed, with no line to show"
