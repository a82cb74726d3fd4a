"""Tasks from a git history: a tree, and the commits that came soon after it."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MOST_FILES = 10
MOST_HUNKS = 30
FEWEST_WORDS = 3
COMMITS_PER_TREE = 200

# Kept apart from the product's own idea of a test, which is part of what is measured.
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java)$")
_TEST = re.compile(
    r"(^|/)(tests?|testing|__tests__|testdata|test_[^/]*|conftest\.py|tests\.\w+)(/|$)"
    r"|[._-](test|spec|test-d)\.\w+$|Tests?\.java$"
)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)

Hunk = tuple[str, int, int]
"""A path, and the first and last line in the tree. For an insertion, the line before it."""


@dataclass(frozen=True)
class Task:
    message: str
    hunks: list[Hunk]


@dataclass(frozen=True)
class Tree:
    folder: Path
    tasks: list[Task]


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path)) and not _TEST.search(path)


def git(folder: Path, *arguments: str | Path, stdin: str = "") -> str:
    command = ["git", "-C", folder, "-c", "core.quotePath=false", *arguments]
    done = subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, check=True)
    return done.stdout.decode(errors="replace")


def trees(repository: Path, work: Path, count: int, most_tasks: int) -> Iterator[Tree]:
    """The latest `count` stretches of history. What is made is kept in `work`."""
    line = git(repository, "rev-list", "--first-parent", "HEAD").split()
    step = max(min(COMMITS_PER_TREE, len(line) // (count + 1)), 1)
    for tip, base in list(zip(line[::step], line[step::step], strict=False))[:count]:
        folder = work.resolve() / f"{base[:12]}-{tip[:12]}"
        saved = folder.with_suffix(".json")
        if not saved.exists():
            _check_out(repository, base, folder)
            saved.write_text(json.dumps([vars(task) for task in _tasks(repository, base, tip)]))
        yield Tree(folder, [Task(**task) for task in json.loads(saved.read_text())[:most_tasks]])


def _check_out(repository: Path, base: str, folder: Path) -> None:
    """The files at `base`, in a new repository that holds no object from after it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet")
    objects = git(repository, "rev-list", "--objects", "--filter=blob:none", base)
    git(
        repository,
        "pack-objects",
        "-q",
        "--window=0",
        folder / ".git/objects/pack/pack",
        stdin=objects,
    )
    git(folder, "update-ref", "HEAD", base)
    environment = {**os.environ, "GIT_INDEX_FILE": str(folder / ".git/index")}
    for step in (["read-tree", base], ["checkout-index", "--all"]):
        # A partial clone lacks some large files, which is no reason to stop.
        command = ["git", "-C", repository, f"--work-tree={folder}", *step]
        subprocess.run(command, env=environment, check=step[0] == "read-tree")


def _tasks(repository: Path, base: str, tip: str) -> Iterator[Task]:
    log = git(
        repository,
        *("log", "--reverse", "--no-merges", "--ancestry-path", "--no-renames", "--name-only"),
        *("--diff-filter=M", "--format=%x00%H%x01%B%x01", f"{base}..{tip}"),
    )
    for record in log.split("\0")[1 : COMMITS_PER_TREE + 1]:
        commit, message, names = record.split("\x01")
        paths = list(filter(is_source, names.splitlines()))
        if not 0 < len(paths) <= MOST_FILES or len(message.split()) < FEWEST_WORDS:
            continue
        drift = _changes(repository, base, f"{commit}^", paths)
        changes = _changes(repository, f"{commit}^", commit, paths)
        hunks = [
            (path, *lines)
            for path in changes
            for start, removed, _ in changes[path]
            if (lines := _in_base(max(start, 1), max(removed, 1), drift.get(path, [])))
        ]
        if hunks and sum(map(len, changes.values())) <= MOST_HUNKS:
            yield Task(message.strip(), hunks)


def _changes(
    repository: Path, old: str, new: str, paths: list[str]
) -> dict[str, list[tuple[int, int, int]]]:
    """For each path, each hunk's first old line, and how many lines it removes and adds."""
    options = ("-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix")
    diff = git(repository, "diff", *options, old, new, "--", *paths)
    return {
        path: [tuple(int(number or 1) for number in hunk) for hunk in _HUNK.findall(part)]
        for part in re.split(r"^diff --git ", diff, flags=re.MULTILINE)
        for path in paths
        if part.startswith(f"{path} {path}\n")
    }


def _in_base(first: int, count: int, drift: list[tuple[int, int, int]]) -> tuple[int, int] | None:
    """Where those of some lines that the base tree already had are in it. None if it had none."""
    kept = []
    for line in range(first, first + count):
        for start, removed, added in drift:
            begins = start if removed else start + 1
            if line < begins:
                continue
            if line < begins + added:
                break
            line += removed - added
        else:
            kept.append(line)
    return (kept[0], kept[-1]) if kept else None
