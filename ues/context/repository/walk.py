"""The files of a repository that git would not ignore, found without git."""

import os
from contextlib import suppress
from pathlib import Path

from ues.errors import UesError
from ues.files import CACHE_FOLDER
from ues.ignoring import IgnoreRules

MAX_FILES = 200_000
_NEVER_ENTERED = {".git", ".hg", ".svn", CACHE_FOLDER, ".ues-work", "node_modules", "__pycache__"}


def walk(root: Path) -> dict[str, os.stat_result]:
    """Regular files by posix path, sorted. No symlink is followed."""
    files: dict[str, os.stat_result] = {}
    pending = [("", IgnoreRules.above(root))]
    while pending:
        folder, rules = pending.pop()
        entries = _entries(f"{root}/{folder}")
        if folder and "pyvenv.cfg" in entries:
            continue
        if ".gitignore" in entries:
            rules = rules.reading(root / folder / ".gitignore")
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False):
                if not rules.hides(f"{name}/"):
                    pending.append((f"{folder}{name}/", rules.inside(name)))
            elif entry.is_file(follow_symlinks=False) and not rules.hides(name):
                with suppress(OSError):  # removed since it was listed
                    files[folder + name] = entry.stat(follow_symlinks=False)
        if len(files) > MAX_FILES:
            raise UesError(f"{root} has more than {MAX_FILES:,} files; name a folder inside it")
    return dict(sorted(files.items()))


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            # A name with a line break or undecodable bytes cannot be written into a prompt.
            return {
                entry.name: entry
                for entry in entries
                if entry.name not in _NEVER_ENTERED and entry.name.isprintable()
            }
    except OSError:
        return {}
