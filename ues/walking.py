"""Lists what lies under a folder, and names the folders that hold nobody's own work."""

import os
import stat
import sys
from collections.abc import Callable, Collection, Iterator
from operator import attrgetter
from pathlib import Path

from ues.errors import InputError
from ues.files import CACHE_FOLDER, WORK_FOLDER

MAX_ENTRIES = 200_000

VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store", CACHE_FOLDER}
)
"""What running tools leaves behind."""
DEPENDENCIES = frozenset({"node_modules", "site-packages", ".venv", ".tox", ".nox"})
GENERATED = VERSION_CONTROL | CACHES | {WORK_FOLDER}
"""What is never part of a project's content, wherever it lies."""

Entry = os.DirEntry[str]


def walk(
    root: Path,
    *,
    skip: Collection[str] = GENERATED,
    keep: Callable[[str, Entry], bool] | None = None,
    follow_links: bool = False,
    on_error: Callable[[OSError], None] | None = None,
    limit: int = MAX_ENTRIES,
) -> Iterator[tuple[str, Entry]]:
    """Yield each file, folder and link under `root`, with its POSIX path from there.

    A folder comes before its content, and the order is the same on every run. A name in `skip`,
    or an entry that `keep` rejects, is neither yielded nor entered. A folder that cannot be read
    is an error, unless `on_error` takes it.
    """
    pending: list[tuple[str, str, frozenset[str]]] = [("", str(root), frozenset())]
    count = 0
    while pending:
        prefix, folder, above = pending.pop()
        if follow_links:
            if (real := os.path.realpath(folder)) in above:
                continue  # a link to a folder that contains it
            above |= {real}
        entries = [entry for entry in list_folder(folder, on_error) if entry.name not in skip]
        if keep:
            entries = [entry for entry in entries if keep(prefix + entry.name, entry)]
        if (count := count + len(entries)) > limit:
            raise InputError(root, f"has more than the limit of {limit:,} files")
        yield from ((prefix + entry.name, entry) for entry in entries)
        pending += [
            (f"{prefix}{entry.name}/", entry.path, above)
            for entry in reversed(entries)
            if entry.is_dir(follow_symlinks=follow_links) and (follow_links or not is_link(entry))
        ]


def is_link(entry: Entry) -> bool:
    """Whether it is a symbolic link, or a junction, which Windows installers make instead."""
    if sys.platform == "win32":
        tag = entry.stat(follow_symlinks=False).st_reparse_tag
        return entry.is_symlink() or tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return entry.is_symlink()


def list_folder(folder: str, on_error: Callable[[OSError], None] | None = None) -> list[Entry]:
    """One folder's entries by name, for a search that chooses its own way through links."""
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=attrgetter("name"))
    except OSError as error:
        if on_error is None:
            raise InputError(Path(folder), f"cannot be read: {error.strerror}") from error
        on_error(error)
        return []
