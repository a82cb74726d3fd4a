"""Install, status and remove."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from ues.errors import InputError
from ues.files import remove_if_empty
from ues.hosts.install import advice, changes, versions
from ues.hosts.install.bundled_files import chosen_skills
from ues.hosts.install.contents import Contents, contents_for
from ues.hosts.install.plan import Plan, plan_for
from ues.hosts.install.state import PACKAGE, ForeignStateError, State, read_state
from ues.hosts.install.target import Target

FOREIGN_STATE = "state.foreign.json"


@dataclass
class Result:
    target: Target
    plan: Plan
    found: State | None
    """The state before anything was done."""
    wanted: State | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def in_sync(self) -> bool:
        """Whether an install had nothing to do."""
        lacking = any(kept.wanted for kept in self.plan.kept)
        is_ours = self.found is not None and self.found.package == PACKAGE
        return is_ours and not self.plan.changes and not lacking


def install(
    target: Target,
    skills: tuple[str, ...] | None = None,
    *,
    force: bool = False,
    dry_run: bool = False,
) -> Result:
    """Install or update UES in a client.

    `skills` are names or globs. None keeps the last choice, and an empty tuple means all.
    """
    found, foreign = _state_of(target, force=force)
    last = found or State()
    choice = last.chosen_skills if skills is None else skills
    pages = chosen_skills(choice)
    # Version 2 obeys the permissions of version 1, but not the other way round. So a project,
    # which people with either may open, always gets those of version 1.
    is_own_opencode = target.client == "opencode" and not target.project
    major = (versions.opencode_major() or last.open_code_major or 1) if is_own_opencode else None
    contents = contents_for(target.client, pages, major)
    plan = plan_for(target, contents)
    written = [target.state_file, *(each.file for each in plan.changes if each.after is not None)]
    new_folders = {target.name_of(path) for path in _folders(written) if not os.path.lexists(path)}
    wanted = State(
        version=version(PACKAGE),
        config_dir=target.name_of(target.folder) if target.project else str(target.folder),
        installed_at=last.installed_at,
        open_code_major=major,
        skills=contents.names("skills"),
        commands=contents.names("commands"),
        agents=contents.names("agents"),
        plugins=contents.names("plugins"),
        chosen_skills=choice,
        made_folders=tuple(sorted({*last.made_folders, *new_folders})),
    )
    result = Result(target, plan, found, wanted, [*contents.notes, *advice.notes_for(target)])
    result.warnings += [*contents.warnings, *advice.warnings_for(target, pages, plan)]
    if not dry_run and (plan.changes or wanted != found):
        if foreign:
            _back_up_foreign_state(target.state_file)
        result.wanted = wanted.model_copy(update={"installed_at": _now("%Y-%m-%dT%H:%M:%SZ")})
        # First, so that the folders are on record if we are interrupted.
        changes.write(target.state_file, result.wanted.text)
        _apply(result, wanted.made_folders)
    return result


def status(target: Target) -> Result:
    return install(target, dry_run=True, force=True)


def remove(target: Target, *, force: bool = False, dry_run: bool = False) -> Result:
    found, foreign = _state_of(target, force=force)
    result = Result(target, plan_for(target, Contents()), found)
    if dry_run:
        return result
    made = found.made_folders if found else ()
    _apply(result, made)
    if found and not foreign:
        target.state_file.unlink()
        if (set_aside := target.state_file.with_name(FOREIGN_STATE)).is_file():
            set_aside.rename(target.state_file)
        remove_if_empty(*_created_folders(target, [target.state_file], made))
    return result


def _state_of(target: Target, *, force: bool) -> tuple[State | None, bool]:
    """The state, and whether its file is someone else's."""
    for path in (target.folder, target.state_file, _backups(target)):
        if not target.may_touch(path):
            raise InputError(path, "a link leads it out of the project; nothing was changed")
    if target.project and target.state_file.is_symlink():
        raise InputError(target.state_file, "is a link; nothing was changed")
    try:
        return read_state(target.state_file), False
    except ForeignStateError:
        if not force:
            raise
        return None, True


def _back_up_foreign_state(state_file: Path) -> None:
    backup = state_file.with_name(FOREIGN_STATE)
    if os.path.lexists(backup):
        backup.rename(backup.with_suffix(f".{_now('%Y%m%dT%H%M%S%f')}.json"))
    state_file.rename(backup)


def _apply(result: Result, made_folders: tuple[str, ...]) -> None:
    target, plan = result.target, result.plan
    backups = _backups(target) / _now("%Y%m%dT%H%M%S%f")
    for change in plan.changes:
        changes.make(change, backups / target.name_of(change.file))
    if backups.exists():
        result.notes.append(f"what opencode-agent-skill had written is copied to {backups}")
    changes.remove_drafts([*plan.files, target.state_file])
    # A folder with our prefix is ours whoever made it.
    deleted = (change.file for change in plan.changes if change.after is None)
    prefixed = {
        folder
        for folder in _folders(deleted)
        if folder.is_relative_to(target.folder) and "/ues-" in target.name_of(folder)
    }
    # An earlier removal may have been interrupted between a file and its folder.
    usual = (target.folder / kind / "any" for kind in ("skills", "agents", "commands", "plugins"))
    remove_if_empty(*prefixed, *_created_folders(target, [*plan.files, *usual], made_folders))


def _created_folders(target: Target, files: list[Path], made_folders: tuple[str, ...]) -> set[Path]:
    made = {folder for folder in _folders(files) if target.name_of(folder) in made_folders}
    return {folder for folder in made if target.may_touch(folder) and folder != target.project}


def _folders(files: Iterable[Path]) -> set[Path]:
    return {folder for file in files for folder in file.parents}


def _backups(target: Target) -> Path:
    return target.state_file.with_name("backup")


def _now(pattern: str) -> str:
    return datetime.now(UTC).strftime(pattern)
