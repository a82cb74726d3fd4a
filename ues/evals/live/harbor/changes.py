"""Saves what an agent changed in its container, and puts it into a new one."""

import io
import os
import tarfile
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from ues.evals.live.harbor.container import TaskContainer
from ues.evals.live.saved_files import (
    MAX_BYTES,
    MAX_DIFF_CHARS,
    MAX_DIFFED_CHARS,
    SavedFile,
    SavedFiles,
    saved_content,
    shown_name,
)
from ues.evals.live.workspace import installed_folder, is_git_file, unified_diff
from ues.redaction import Redactor
from ues.walking import CACHES

_NOT_THE_WORK = (
    "/ues",
    "/dev",
    "/proc",
    "/sys",
    "/var/cache",
    "/var/lib/apt/lists",
    "/root/.cache",
)
_SYSTEM = ("/usr/", "/lib/", "/var/lib/dpkg/", "/var/log/")
_TAR = ("-cf", "-", "--no-recursion", "-T", "-")
_MOST_READ_BYTES = 8 * MAX_BYTES


def saved_changes(container: TaskContainer, redact: Redactor) -> SavedFiles:
    box = container.running
    ignored = tuple(f"{path}/" for path in (*_NOT_THE_WORK, *box.mounts.places))
    changes = {
        path: kind
        for path, kind in container.changes().items()
        if not f"{path}/".startswith(ignored) and CACHES.isdisjoint(path.split("/"))
    }
    # The agent's own work has the first claim on the room.
    present = sorted((path for path in changes if changes[path] != "D"), key=_is_installed)
    entries = {path: SavedFile(path=path, kind="removed") for path in changes.keys() - present}
    room, texts = MAX_BYTES, {}
    for path, member, data in _members(
        container, ("exec", "-i", "--user=0", box.name, "tar"), present
    ):
        entry = _entry(path, member, data if len(data or b"") <= room else None, redact)
        entries[path] = entry.model_copy(
            update={"mode": member.mode, "owner": (member.uid, member.gid)}
        )
        room -= len(entry.content)
        if data is not None and len(data) <= MAX_DIFFED_CHARS and not _is_installed(path):
            texts[path] = data
    own = changes.keys() - container.changes_at_start.keys()
    entries |= {path: SavedFile(path=path, kind="too-large") for path in own - entries.keys()}
    changed = sorted(p for p in own if entries[p].kind != "folder" and not is_git_file(p))
    diffs = _diffs(container, [p for p in changed if not _is_installed(p)], changes, texts)
    unsaved = {
        "the processes that the agent left running": container.has_left_processes,
        "the image's volumes": container.backend.local_image.has_volumes,
    }
    gaps = [SavedFile(path=what, kind="too-large") for what, is_so in unsaved.items() if is_so]
    return SavedFiles(
        changed=[shown_name(path, redact) for path in changed],
        diff=redact("\n".join(diffs), MAX_DIFF_CHARS),
        entries=[*(_with_shown_name(entries[path], redact) for path in sorted(entries)), *gaps],
    )


def restore_changes(container: TaskContainer, files: SavedFiles) -> None:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for entry in (each for each in files.entries if each.kind != "removed"):
            member = tarfile.TarInfo(entry.path.lstrip("/"))
            member.mode, (member.uid, member.gid) = entry.mode or 0, entry.owner or (0, 0)
            data = b64decode(entry.content) if entry.kind == "base64" else entry.content.encode()
            if entry.kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, entry.content
            elif entry.kind == "folder":
                member.type = tarfile.DIRTYPE
            else:
                member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    box = container.running
    removed = "".join(f"{each.path}\n" for each in files.entries if each.kind == "removed")
    box.shell('while IFS= read -r path; do rm -rf "$path"; done', stdin=os.fsencode(removed))
    box.shell("tar -xmpf - -C /", stdin=archive.getvalue())


def _members(
    container: TaskContainer, tar_command: Sequence[str], paths: Sequence[str]
) -> Iterator[tuple[str, tarfile.TarInfo, bytes | None]]:
    """Each path that the container's `tar` gives, with its content if that is small enough.

    Nothing is unpacked on this machine, since the agent may have replaced `tar`.
    """
    if not paths:
        return
    wanted, contents = set(paths), dict[str, bytes]()
    listing = os.fsencode("".join(f"{path}\n" for path in paths))
    with (
        container.backend.engine.output_of(*tar_command, *_TAR, stdin=listing) as stream,
        suppress(tarfile.TarError),
        tarfile.open(fileobj=stream, mode="r|") as tar,
    ):
        for member in tar:
            if (path := str(PurePosixPath("/", member.name))) not in wanted:
                return
            wanted.remove(path)
            if member.isfile() and member.size <= MAX_BYTES and (file := tar.extractfile(member)):
                contents[member.name] = file.read()
            yield path, member, contents.get(member.linkname if member.islnk() else member.name)
            if member.offset_data + member.size > _MOST_READ_BYTES:
                return


def _entry(path: str, member: tarfile.TarInfo, data: bytes | None, redact: Redactor) -> SavedFile:
    if member.isdir():
        return SavedFile(path=path, kind="folder")
    if member.issym():
        return SavedFile(path=path, kind="link", content=shown_name(member.linkname, redact))
    if data is None:
        return SavedFile(path=path, kind="too-large")
    return saved_content(path, data, redact, executable=bool(member.mode & 0o100))


def _with_shown_name(entry: SavedFile, redact: Redactor) -> SavedFile:
    shown = shown_name(entry.path, redact)
    return entry if shown == entry.path else SavedFile(path=shown, kind="secret")


def _diffs(
    container: TaskContainer,
    paths: Sequence[str],
    changes: Mapping[str, str],
    texts: Mapping[str, bytes],
) -> Iterator[str]:
    engine, image = container.backend.engine, container.backend.local_image
    options = (*engine.run_options(), "-i", "--network=none", "--user=0", "--entrypoint=tar")
    earlier = [path for path in paths if changes[path] != "A"]
    originals = {
        p: data for p, _, data in _members(container, ("run", *options, image.id), earlier)
    }
    for path in paths:
        sides = (originals.get(path), texts.get(path))
        is_known = (sides[0] is None) == (changes[path] == "A") and (sides[1] is None) == (
            changes[path] == "D"
        )
        if not is_known or any(
            b"\0" in each or len(each) > MAX_DIFFED_CHARS for each in sides if each
        ):
            yield f"{path}: not shown (too long, or not a text file)"
        else:
            before, after = (
                None if each is None else each.decode(errors="replace") for each in sides
            )
            yield unified_diff(path[1:], before, after) or f"{path}: changed, with no line to show"


def _is_installed(path: str) -> bool:
    is_system = path.startswith(_SYSTEM) and not path.startswith(("/usr/local/bin/", "/usr/src/"))
    return is_system or bool(installed_folder(path))
