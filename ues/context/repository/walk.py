"""Lists the files of a repository that git does not ignore."""

import os
import shutil
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ues import walking
from ues.errors import UesError
from ues.git import GitError, git, split_paths
from ues.ignoring import IgnoreRules

MAX_FILES = 200_000
_NEVER_ENTERED = walking.GENERATED | {"node_modules"}


def walk(root: Path) -> dict[str, os.stat_result]:
    """Regular files by POSIX path, sorted. Symlinks and virtual environments are not entered."""
    names = _names(root)
    environments = {name.rpartition("/")[0] for name in names if name.endswith("/pyvenv.cfg")}

    @cache
    def may_enter(folder: str) -> bool:
        parent, _, name = folder.rpartition("/")
        return not folder or (
            may_enter(parent)
            and name not in _NEVER_ENTERED
            and folder not in environments
            and not (root / folder).is_symlink()  # git still lists the files that a link replaced
        )

    files = {}
    for name in names:
        # A name with a line break or undecodable bytes cannot be written into a prompt.
        if not name.isprintable() or not may_enter(name.rpartition("/")[0]):
            continue
        with suppress(OSError):  # removed since it was listed
            status = os.lstat(f"{root}/{name}")
            if stat.S_ISREG(status.st_mode):
                files[name] = status
            elif stat.S_ISDIR(status.st_mode) and (root / name / ".git").exists():
                # A submodule, or a repository inside another, is listed as one entry.
                folder = name.rstrip("/")
                files |= {f"{folder}/{path}": each for path, each in walk(root / folder).items()}
        if len(files) > MAX_FILES:
            raise UesError(f"{root} has more than {MAX_FILES:,} files; name a folder inside it")
    return dict(sorted(files.items()))


def _names(root: Path) -> list[str]:
    if any((folder / ".git").exists() for folder in (root, *root.parents)) and shutil.which("git"):
        try:
            return _names_from_git(root)
        except GitError as error:
            # Our own reading of the rules could show a file that git would have hidden.
            if "not a git repository" not in str(error):
                raise UesError(f"cannot tell which files git ignores: {error}") from error
    return _names_by_rules(root)


def _names_from_git(root: Path) -> list[str]:
    """Git knows every source of rules, in any kind of checkout."""
    # These say where the user's settings are, which may name an ignore file.
    settings = {name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG")}

    def ask(*arguments: str, accept: range = range(1), **variables: str) -> list[str]:
        env: dict[str, Any] = settings | variables
        return split_paths(
            git("-c", "core.fsmonitor=false", *arguments, cwd=root, accept=accept, **env).stdout
        )

    untracked = ["ls-files", "-z", "--others", "--exclude-standard"]
    untracked += [f"--exclude={name}" for name in _NEVER_ENTERED]
    names = ask(*untracked, "--cached")
    if not names and ask("check-ignore", "--no-index", ".", accept=range(2)):
        # An ignored folder that is asked for by name is a project of its own, with no index.
        return ask("--work-tree=.", *untracked, GIT_INDEX_FILE=str(root / ".git" / "none"))
    return names


def _names_by_rules(root: Path) -> list[str]:
    """Where git cannot be asked, ignore files still say what is not the project's own."""
    rules = {"": IgnoreRules.above(root).reading(root / ".gitignore")}
    checkouts = []

    def keep(path: str, entry: walking.Entry) -> bool:
        here = rules[path.rpartition("/")[0]]
        if not entry.is_dir(follow_symlinks=False):
            return not here.hides(entry.name)
        if here.hides(f"{entry.name}/") or os.access(f"{entry.path}/pyvenv.cfg", os.F_OK):
            return False
        if os.access(f"{entry.path}/.git", os.F_OK):
            checkouts.append(path)
            return False
        rules[path] = here.inside(entry.name).reading(root / path / ".gitignore")
        return True

    found = walking.walk(root, skip=_NEVER_ENTERED, keep=keep, on_error=lambda _: None)
    return [path for path, entry in found if entry.is_file(follow_symlinks=False)] + checkouts
