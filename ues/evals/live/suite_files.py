"""The files of a suite that a task's graders can read. The task's digest covers exactly these."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ues.errors import InputError, UesError, location
from ues.evals.live.workspace import portable_digest
from ues.evals.report.destination import REPORT
from ues.files import read_bytes
from ues.hashing import json_digest
from ues.outputs import BACKUP_FOLDER
from ues.walking import DEPENDENCIES, GENERATED, Entry, walk

_SKIPPED = GENERATED | {BACKUP_FOLDER}
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import) (\w+)", re.M)
_NODE_IMPORT = re.compile(r"""\b(?:from|import|require)[ (]?["'](\.\.?/[^"'\n]+)""")
_OUTPUT_SUFFIXES = (".json", ".xml", *REPORT.suffixes)
_OUTPUT_MARK = re.compile(rb'"kind": ?"ues-|<testsuites name="pytest')
_HEAD_BYTES = 2000
_PATH_WORD = re.compile(r"[\w.@+-]+(?:/[\w.@+-]+)*")
_SCRIPT_SUFFIXES = ("", ".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts")


@dataclass(frozen=True)
class SuiteFiles:
    folder: Path
    """The task file's, from which the files are named."""
    roots: tuple[Path, ...] = ()
    excluded: frozenset[Path] = frozenset()
    """The task file, fixtures and solutions."""

    @classmethod
    def of(cls, folder: Path, named: Collection[Path], excluded: Iterable[Path]) -> "SuiteFiles":
        """`named` are the paths that graders name. With any, they can read the suite's folder."""
        scripts = [path for path in named if path.is_file()]
        folders = {path if path.is_dir() else path.parent for path in named}
        roots = set(scripts_and_helpers(scripts))
        for each in folders | {folder} if named else ():
            if not _holds_more_than_a_suite(each):
                roots.add(each)
                continue
            texts = [_text(script) for script in scripts if script.parent == each]
            inner = (path for path in each.iterdir() if path.is_dir() and path.name not in _SKIPPED)
            roots.update(path for path in inner if any(_quotes(text, path) for text in texts))
        excluded = frozenset(
            path for path in excluded if not any(each.is_relative_to(path) for each in named)
        )
        roots = {root for root in roots if root not in excluded and not _is_skill(root)}
        outermost = (root for root in roots if roots.isdisjoint(root.parents))
        return cls(folder, tuple(sorted(outermost)), excluded)

    @cached_property
    def digest(self) -> str:
        names = {Path(os.path.relpath(file, self.folder)).as_posix(): file for file in self._stamps}
        return json_digest(
            {name: portable_digest(Path(file).resolve()) for name, file in names.items()}
        )

    @cached_property
    def readable(self) -> tuple[Path, ...]:
        """The roots, and the packages that a script in them may import."""
        above = {folder for root in self.roots for folder in root.parents}
        packages = filter(Path.is_dir, (folder / "node_modules" for folder in above))
        return tuple(sorted({*self.roots, *packages}))

    @cached_property
    def closed(self) -> tuple[Path, ...]:
        """What lies in the roots and is left out, as few paths: each costs the sandbox a mount."""
        files, left_out = self._list()
        needed = {*self.roots, *(folder for file in files for folder in Path(file).parents)}
        needed |= {folder for root in self.roots for folder in root.parents}
        closed = {
            next(p for p in (*reversed(each.parents), each) if p not in needed) for each in left_out
        }
        return tuple(sorted(closed))

    def require_unchanged(self) -> None:
        changed = {file for file, _ in self._list()[0].items() ^ self._stamps.items()}
        if changed:
            file = location(Path(min(changed)))
            raise UesError(f"{file}, which the grader can read, has changed since the run began")

    @cached_property
    def _stamps(self) -> dict[str, tuple[int, int]]:
        return self._list()[0]

    def _list(self) -> tuple[dict[str, tuple[int, int]], list[Path]]:
        """Each file with its size and time of change, and the paths that were left out."""
        left_out: list[Path] = []

        def is_kept(_: str, entry: Entry) -> bool:
            path = Path(entry.path)
            if path in self.excluded or (_is_skill if entry.is_dir() else is_output)(path):
                left_out.append(path)
                return False
            # A lock file stands for installed packages.
            return not (entry.name in DEPENDENCIES or os.path.isfile(path / "pyvenv.cfg"))  # noqa: PTH113

        files = [str(root) for root in self.roots if root.is_file()]
        for root in filter(Path.is_dir, self.roots):
            entries = walk(root, skip=_SKIPPED, keep=is_kept)
            files += [entry.path for _, entry in entries if entry.is_file()]
        try:
            stats = {file: os.stat(file) for file in files}  # noqa: PTH116 - pathlib is slow
        except OSError as error:
            raise InputError(Path(error.filename), f"cannot be read: {error.strerror}") from error
        return {file: (each.st_size, each.st_ctime_ns) for file, each in stats.items()}, left_out


def scripts_and_helpers(scripts: Iterable[Path]) -> list[Path]:
    """The scripts, the code that they import, and the files beside them that they name."""
    found: list[Path] = []
    pending = sorted(scripts)
    while pending:
        script = pending.pop().resolve()
        if script not in found:
            found.append(script)
            text = _text(script)
            pending += [file for file in sorted(script.parent.iterdir()) if _is_named(file, text)]
            pending += sorted(_imported(script.parent, text))
    return found


def mentioned(
    command: str, folder: Path, closed: Collection[Path], doubtful: Collection[Path] = ()
) -> SuiteFiles:
    """The files and folders of a suite that a command names, and those that its scripts name.

    A set-up or a server may end up running the agent's code, so it gets no more than these, and
    nothing that holds one of `closed`. A word of a script may be a folder's name by chance, so a
    folder among `doubtful` counts only if the command itself names it.
    """
    found: set[Path] = set()
    pending = [(command, folder)]
    while pending:
        text, beside = pending.pop()
        for path in _paths_in(text, {beside, folder}):
            is_closed = any(c.is_relative_to(path) or path.is_relative_to(c) for c in closed)
            if path in found or is_closed or folder.is_relative_to(path):
                continue
            if path.is_dir() and (
                text is command or not any(d.is_relative_to(path) for d in doubtful)
            ):
                if _holds_more_than_a_suite(path) or path.name in DEPENDENCIES:
                    continue
                found.add(path)
            elif path.is_file():
                found.add(path)
                if path.suffix in _SCRIPT_SUFFIXES:
                    found.update(set(scripts_and_helpers([path])) - {*closed})
                    pending.append((_possible_paths(path), path.parent))
    return SuiteFiles(folder, tuple(sorted(p for p in found if found.isdisjoint(p.parents))))


def _possible_paths(script: Path) -> str:
    """In any language but the shell's, a path is a whole string."""
    text = _text(script)
    if script.suffix in (".sh", ".bash") or re.match(r"#!.*sh\b", text):
        return text
    return " ".join(re.findall(r"""["'`]([^\s"'`]+)["'`]""", text))


def _paths_in(text: str, folders: Collection[Path]) -> Iterator[Path]:
    """`$HERE/data/a.csv` may mean `data/a.csv`."""
    words = set(_PATH_WORD.findall(re.sub(r"(?m)^\s*(#|//).*", "", text)))
    for word in sorted(words | {word.partition("/")[2] for word in words}):
        for folder in folders:
            if word and os.path.exists(path := os.path.normpath(folder / word)):  # noqa: PTH110
                yield Path(path)


def _holds_more_than_a_suite(folder: Path) -> bool:
    """The root of a project or of a skill holds the very things whose changes are measured."""
    has_skills = any(folder.glob("skills/*/SKILL.md"))
    return has_skills or any((folder / name).exists() for name in ("ues.toml", ".git", "SKILL.md"))


def _is_skill(folder: Path) -> bool:
    return os.path.isfile(folder / "SKILL.md")  # noqa: PTH113 - it never raises


def is_output(file: Path) -> bool:
    """A summary or a report that a run wrote beside the tasks is no part of them."""
    if file.suffix not in _OUTPUT_SUFFIXES or not file.is_file():
        return False
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError:
        return False
    return bool(_OUTPUT_MARK.search(head)) or REPORT.is_ours(file, head)


def _text(script: Path) -> str:
    return read_bytes(script).decode(errors="replace")


def _quotes(text: str, folder: Path) -> bool:
    return bool(re.search(rf"""["'/]{re.escape(folder.name)}["'/\s]""", text))


def _imported(folder: Path, text: str) -> Iterator[Path]:
    """The code in other folders: a Python package beside the script, or a relative path in Node."""
    for name in set(_PYTHON_IMPORT.findall(text)):
        if os.path.isfile(folder / name / "__init__.py"):  # noqa: PTH113 - any name
            yield from (folder / name).rglob("*.py")
    for name in set(_NODE_IMPORT.findall(text)):
        yield from filter(os.path.isfile, (folder / name, folder / f"{name}.js"))


def _is_named(file: Path, text: str) -> bool:
    if file.stem not in text:
        return False
    name, stem = re.escape(file.name), re.escape(file.stem)
    return bool(re.search(rf"\b{name}\b|(import |from |\./){stem}\b", text)) and file.is_file()
