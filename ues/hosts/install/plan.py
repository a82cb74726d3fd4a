"""The difference between what a client has and what it should have."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ues.hosts.install.changes import DRAFT_SUFFIX, Change, change_for, real
from ues.hosts.install.contents import Contents
from ues.hosts.install.managed_parts import InstructionBlock, ManagedPart, WholeFile
from ues.hosts.install.mcp_entry import ClaudeEntry, CodexEntry
from ues.hosts.install.signatures import SkipFileError
from ues.hosts.install.target import Target
from ues.hosts.opencode import shim
from ues.ocskill import marks
from ues.skills.skill import ENTRYPOINT

_OWN_FILES = ("agents/ues-*", "commands/ues-*", f"{shim.FILE}*")


@dataclass(frozen=True)
class SkippedFile:
    file: Path
    reason: str
    wanted: bool
    """Whether the install is incomplete because this file was skipped."""


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    kept: list[SkippedFile] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """Every place that was looked at and may be touched."""


def plan_for(target: Target, contents: Contents) -> Plan:
    plan = Plan()
    for part, wanted in _managed_parts(target, contents):
        if target.may_touch(part.file):
            plan.files.append(part.file)
        elif not wanted:
            continue
        try:
            if change := change_for(part, target):
                plan.changes.append(change)
        except SkipFileError as reason:
            plan.kept.append(SkippedFile(part.file, str(reason), wanted))
    return plan


def _managed_parts(target: Target, contents: Contents) -> Iterator[tuple[ManagedPart, bool]]:
    for path in sorted(contents.files.keys() | _present(target.folder)):
        # Skills are the same for every client, which may share one folder through a link.
        label = path if path.startswith("skills/") else f"{target.client}/{path}"
        wanted = contents.files.get(path)
        yield WholeFile(target.folder / path, label, wanted), bool(wanted)
    read, *unread = target.instruction_files
    if contents.instructions:
        yield InstructionBlock(read, contents.instructions), True
    siblings = (each for each in target.siblings if os.path.lexists(each.state_file))
    in_use = {real(sibling.instruction_files[0]) for sibling in siblings}
    in_use |= {real(read)} if contents.instructions else set()
    for file in (read, *unread):
        if real(file) not in in_use:
            in_use.add(real(file))
            yield InstructionBlock(file, None), False
    if settings := target.mcp_file:
        entry = ClaudeEntry if target.client == "claude" else CodexEntry
        yield entry(settings, contents.mcp_python), bool(contents.mcp_python)


def _present(folder: Path) -> set[str]:
    """The installed files, and those whose writing was interrupted, by their relative paths."""
    skills = list(folder.glob("skills/ues-*/"))
    files = [path for pattern in _OWN_FILES for path in folder.glob(pattern)]
    # The Node tool keeps references and templates beside a skill, and its plugin is a folder.
    for inner in (*skills, folder / marks.PLUGIN_FOLDER):
        files += [] if inner.is_symlink() else inner.rglob("*")
    found = [*filter(Path.is_file, files), *(skill / ENTRYPOINT for skill in skills)]
    return {path.relative_to(folder).as_posix().removesuffix(DRAFT_SUFFIX) for path in found}
