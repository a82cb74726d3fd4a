"""Finds the skills of a repository, and tells its own files from fixtures and vendored code."""

# ruff: noqa: PTH110, PTH112, PTH118, PTH119, PTH120 - a Path for each file costs more than the walk

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ues.errors import InputError
from ues.ignoring import IgnoreRules
from ues.skills.skill import ENTRYPOINT
from ues.walking import DEPENDENCIES, GENERATED, Entry, is_link, list_folder

MAX_ENTRIES = 1_000_000
SKILL_FOLDERS = ("skills", "skill")

FIXTURE = "fixture"
_VENDORED = "vendored code"
_BLANK_SKILLS = ("template", "templates", "skill-template")
_NOT_SEARCHED = {**dict.fromkeys(DEPENDENCIES, _VENDORED), ".worktrees": "another checkout"}
_ANYWHERE = {
    **dict.fromkeys(("testdata", "fixtures", "__fixtures__", "test-fixtures"), FIXTURE),
    **dict.fromkeys(("vendor", "vendored", "third_party", "third-party"), _VENDORED),
}


class LeftOut(NamedTuple):
    path: Path
    """A SKILL.md, or a folder that was not searched."""
    reason: str
    is_unreadable: bool = False


@dataclass
class Tree:
    """What lies under `root`. Every path is real, and folders are in order of name."""

    root: Path
    folders: dict[str, list[str]] = field(default_factory=dict)
    """The repository's own folders, each with the names of its files."""
    entrypoints: dict[str, str] = field(default_factory=dict)
    """Those that hold a SKILL.md, with its name as it is spelt."""
    links: dict[str, list[str]] = field(default_factory=dict)
    """Folders that symbolic links lead to, with those links."""
    dead_links: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    set_aside: dict[str, list[str]] = field(default_factory=dict)
    """Folders of documentation and fixtures, where some authors keep their cases."""

    def files(self, *suffixes: str) -> list[Path]:
        """The repository's own files that end in one of `suffixes`, in any letter case."""
        return _files(self.folders, suffixes)

    def files_set_aside(self, *suffixes: str) -> list[Path]:
        """As `files`, but not beside a SKILL.md that was left out, which they may be about."""
        others = tuple(f"{each.path.parent}{os.sep}" for each in self.left_out if each.path.suffix)
        files = _files(self.set_aside, suffixes)
        return [file for file in files if not str(file).startswith(others)]


def _files(folders: dict[str, list[str]], suffixes: tuple[str, ...]) -> list[Path]:
    return [
        Path(folder, name)
        for folder, names in folders.items()
        for name in names
        if name.lower().endswith(suffixes)
    ]


def walk(root: Path, exclude: Sequence[str] = (), *, base: Path | None = None) -> Tree:
    """`exclude` holds patterns as in .gitignore, which start at `base` or else at `root`."""
    if not root.is_dir():
        raise InputError(root, "is not a folder")
    root = root.resolve()
    return _Walk(root, _matcher(exclude, base or root)).run()


def ancestors(folder: str) -> Iterator[str]:
    """`folder`, then each folder above it."""
    while folder:
        yield folder
        folder = folder.rpartition(os.sep)[0]


def _matcher(patterns: Sequence[str], base: Path) -> Callable[[str], bool]:
    if not patterns:
        return lambda _: False
    rules = IgnoreRules().adding(patterns)
    return lambda path: rules.hides_path(path.removeprefix(f"{base}{os.sep}").replace(os.sep, "/"))


class _Walk:
    def __init__(self, root: Path, is_excluded: Callable[[str], bool]) -> None:
        self._tree = Tree(root)
        self._is_excluded = is_excluded
        self._files: dict[str, list[str]] = {}
        self._entrypoints: dict[str, str] = {}
        self._repositories: set[str] = set()
        self._links: list[str] = []
        self._entries = 0

    def run(self) -> Tree:
        self._descend(str(self._tree.root))
        # Links come last, so that a folder is met by its real path first. The list grows meanwhile.
        for link in self._links:
            self._follow(link)
        self._separate_own_files()
        return self._tree

    def _descend(self, start: str) -> None:
        waiting = [start]
        while waiting:
            folder = waiting.pop()
            if folder not in self._files:
                waiting += reversed(self._list(folder))

    def _list(self, folder: str) -> list[str]:
        """Record a folder's files, and return the folders to enter."""
        errors: list[OSError] = []
        entries = list_folder(folder, errors.append)
        if errors:
            reason = f"unreadable ({errors[0].strerror})"
            self._tree.left_out.append(LeftOut(Path(folder), reason, is_unreadable=True))
            return []
        self._entries += len(entries)
        if self._entries > MAX_ENTRIES:
            cause = f"holds more than {MAX_ENTRIES:,} files; name the folder of the skills"
            raise InputError(self._tree.root, cause)
        files = self._files[folder] = []
        inner: list[str] = []
        for entry in entries:
            name = entry.name
            if name == ".git":
                self._repositories.add(folder)
            elif os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                if self._should_enter(entry):
                    (self._links if is_link(entry) else inner).append(entry.path)
            else:
                files.append(name)
                if entry.is_symlink() and not os.path.exists(entry) and self._should_enter(entry):
                    self._tree.dead_links.append(entry.path)
                # By the listing, since on macOS `exists()` would hide a wrong letter case.
                if name.lower() == ENTRYPOINT.lower() and ENTRYPOINT not in files[:-1]:
                    self._entrypoints[folder] = name
        return inner

    def _should_enter(self, folder: Entry) -> bool:
        if folder.name in GENERATED or folder.name.startswith(".ues-"):
            return False
        reason = _NOT_SEARCHED.get(folder.name)
        if folder.path.endswith(f".claude{os.sep}worktrees"):
            reason = _NOT_SEARCHED[".worktrees"]
        elif self._is_excluded(folder.path + os.sep):
            reason = "excluded in the settings"
        if reason:
            self._tree.left_out.append(LeftOut(Path(folder), reason))
        return not reason

    def _follow(self, link: str) -> None:
        target = Path(link).resolve()
        if self._tree.root.is_relative_to(target):
            return
        self._tree.links.setdefault(str(target), []).append(link)
        # Outside the root, only a link that plainly leads to skills is worth a walk.
        names = (os.path.basename(link), os.path.basename(os.path.dirname(link)))
        if any(name in SKILL_FOLDERS for name in names) or (target / ENTRYPOINT).is_file():
            self._descend(str(target))

    def _separate_own_files(self) -> None:
        tree = self._tree
        beside_skills: dict[str, int] = {}
        for folder in self._entrypoints:
            parent = os.path.dirname(folder)
            beside_skills[parent] = beside_skills.get(parent, 0) + 1
        reasons: dict[str, str | None] = {}
        for folder, files in self._files.items():
            parent = os.path.dirname(folder)
            reason = reasons.get(parent)
            if not reason and parent in reasons:
                reason = self._reason(folder, has_siblings=beside_skills.get(parent, 0) > 1)
            reasons[folder] = reason = None if self._is_linked_as_skill(folder) else reason
            entrypoint = self._entrypoints.get(folder)
            if not reason:
                tree.folders[folder] = files
            elif reason in (FIXTURE, "documentation"):
                tree.set_aside[folder] = files
            if entrypoint and self._is_excluded(os.path.join(folder, entrypoint)):
                reason = "excluded in the settings"
            if entrypoint and reason:
                tree.left_out.append(LeftOut(Path(folder, entrypoint), reason))
            elif entrypoint:
                tree.entrypoints[folder] = entrypoint

    def _is_linked_as_skill(self, folder: str) -> bool:
        """Vendored code that is linked into a host's folder is loaded like any other skill."""
        links = self._tree.links.get(folder, ())
        return any(Path(link).parent.parent.name.startswith(".") for link in links)

    def _reason(self, folder: str, *, has_siblings: bool) -> str | None:
        """Why a folder, and all below it, is not the repository's own."""
        parent, name = os.path.split(folder)
        name = name.lower()
        if "pyvenv.cfg" in self._files[folder]:
            return _VENDORED
        in_repository_root = parent in self._repositories
        among_skills = os.path.basename(parent) in SKILL_FOLDERS and not in_repository_root
        at_top = in_repository_root or (parent == str(self._tree.root) and not among_skills)
        is_template = at_top and name.removesuffix("s").endswith("template")
        # A skill is never judged by its own name, if it stands where a skill would.
        if folder in self._entrypoints and not name.startswith((".", "_")):
            is_blank = name in _BLANK_SKILLS and (in_repository_root or not has_siblings)
            if not is_blank if at_top else among_skills or has_siblings:
                return None
        if is_template:
            return "template"
        return "documentation" if at_top and name == "docs" else _ANYWHERE.get(name)
