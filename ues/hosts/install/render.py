"""The result of an install, a status or a removal, as JSON and as text."""

from collections import Counter
from typing import Literal

from pydantic import ConfigDict

from ues.errors import counted
from ues.hosts.install.operations import Result
from ues.hosts.install.state import PACKAGE, State
from ues.records import Record

_PAST_TENSE = {"create": "created", "update": "updated", "delete": "deleted"}
_STATUS_WORDS = {"create": "missing", "update": "out of date", "delete": "no longer wanted"}
_LISTED_FILES = 10


class ChangedFile(Record):
    action: str
    file: str


class KeptFile(Record):
    file: str
    reason: str


class InstallReport(Record):
    """What the commands print as JSON. It also has the keys of the state file, if there is one."""

    model_config = ConfigDict(extra="allow")

    schema_version: int = 1
    client: str
    scope: Literal["project", "user"]
    config_dir: str
    changes: list[ChangedFile]
    kept: list[KeptFile]
    notes: list[str]
    warnings: list[str]


def report_of(result: Result, state: State | None) -> InstallReport:
    target, plan = result.target, result.plan
    unlisted = {"made_folders", "schema_version", "config_dir"}
    return InstallReport(
        **(state.model_dump(mode="json", exclude=unlisted) if state else {}),
        client=target.client,
        scope="project" if target.project else "user",
        config_dir=str(target.folder),
        changes=[ChangedFile(action=each.action, file=str(each.file)) for each in plan.changes],
        kept=[KeptFile(file=str(each.file), reason=each.reason) for each in plan.kept],
        notes=result.notes,
        warnings=result.warnings,
    )


def describe_changes(result: Result, *, dry_run: bool) -> str:
    target, changes = result.target, result.plan.changes
    counts = Counter(change.action for change in changes)
    done = [
        f"{f'would {action}' if dry_run else _PAST_TENSE[action]} {counted(count, 'file')}"
        for action, count in counts.items()
    ]
    lines = [f"{target.title}: {', '.join(done) or 'nothing to change'}"]
    if state := result.wanted:
        kinds = {"skill": state.skills, "agent": state.agents, "command": state.commands}
        held = ", ".join(counted(len(names), kind) for kind, names in kinds.items())
        lines.append(f"{held} in {target.folder}")
    if dry_run or len(changes) <= _LISTED_FILES:
        lines += [f"  {change.action} {target.name_of(change.file)}" for change in changes]
    return "\n".join(lines + _remarks(result) + [f"note: {note}" for note in result.notes])


def verdict(result: Result) -> str:
    if result.in_sync:
        return "installed and current"
    if result.found is None:
        return (
            "its state file is missing or not ours"
            if result.target.has_install
            else "not installed"
        )
    if result.found.package != PACKAGE:
        return f"installed by {result.found.package} {result.found.version}"
    counts = Counter(_STATUS_WORDS[change.action] for change in result.plan.changes)
    counts.update("left alone" for kept in result.plan.kept if kept.wanted)
    return "out of sync: " + ", ".join(f"{counted(n, 'file')} {how}" for how, n in counts.items())


def suggested_fix(result: Result) -> str:
    command = f"run `ues install{result.target.flags}`"
    blocked = any(kept.wanted for kept in result.plan.kept)
    return f"fix or move what was left alone, then {command}" if blocked else command


def describe_status(result: Result) -> str:
    target = result.target
    lines = [f"{target.title}: {verdict(result)}"]
    if result.found:
        listed = result.plan.changes[:_LISTED_FILES]
        lines += [f"  {_STATUS_WORDS[each.action]}: {target.name_of(each.file)}" for each in listed]
        lines += _remarks(result)
    return "\n".join(lines if result.in_sync else [*lines, suggested_fix(result)])


def _remarks(result: Result) -> list[str]:
    name_of = result.target.name_of
    kept = [f"left alone: {name_of(each.file)}: {each.reason}" for each in result.plan.kept]
    return kept + [f"warning: {warning}" for warning in result.warnings]
