"""The misses and lint findings that an author has accepted, so that only new ones fail."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from ues.documents import Document
from ues.errors import counted, location
from ues.files import write_atomically
from ues.settings import Project
from ues.text import cut_end

if TYPE_CHECKING:
    from ues.evals.outcome import Outcome
    from ues.evals.triggers.scoring import Score

    Rows = list[tuple[str, Outcome]]

FILE = Path("baselines/accepted-misses.json")
VERSION = 1
_SHOWN = 10

_MISS_KEYS = {"prompt": str, "missed": list, "misfired": list, "digest": str}
_FINDING_KEYS = {"file": str, "issue": str, "message": str}


class Miss(TypedDict):
    prompt: str
    missed: list[str]
    misfired: list[str]
    digest: str
    flaky: NotRequired[bool]


class AcceptedFinding(TypedDict):
    file: str
    issue: str
    message: str


@dataclass
class Accepted:
    misses: dict[str, dict[str, dict[str, Miss]]] = field(default_factory=dict)
    """By judge, case file and case id: each router misses in its own way."""
    lint: dict[str, list[AcceptedFinding]] = field(default_factory=dict)
    """By the SKILL.md that was linted; `.` is the catalog as a whole."""

    @classmethod
    def load(cls, project: Project) -> "Accepted":
        if not (project.root / FILE).exists():
            return cls()
        document = Document.load(project.root / FILE)
        _check(document)
        return cls(document.data["misses"], document.data["lint"])

    def miss(self, judge: str, file: str, case_id: str) -> Miss | None:
        return self.misses.get(judge, {}).get(file, {}).get(case_id)

    def same_miss(self, judge: str, file: str, digest: str) -> Miss | None:
        """Under any id, which is shorter where a part of the prompt is known as a credential."""
        return self._by_digest.get((judge, file, digest))

    @cached_property
    def _by_digest(self) -> dict[tuple[str, str, str], Miss]:
        return {(*key[:2], miss["digest"]): miss for key, miss in _flat(self).items()}

    def has_finding(self, file: str, issue: str, message: str) -> bool:
        """`file` is relative to the project. The line is left out, since edits move it."""
        return (file, issue, message) in self._findings

    @cached_property
    def _findings(self) -> set[tuple[str, ...]]:
        listed = (finding for findings in self.lint.values() for finding in findings)
        return {(each["file"], each["issue"], each["message"]) for each in listed}


def objection(miss: Miss, digest: str, score: "Score", *, is_flaky: bool = False) -> str:
    """Why an accepted miss does not cover today's; empty if it does."""
    if miss["digest"] != digest:
        return "the case has changed since its miss was accepted"
    if {*score.missed} - {*miss["missed"]} or {*score.misfired} - {*miss["misfired"]}:
        return "this is worse than the miss that was accepted"
    if miss.get("flaky") and not is_flaky:
        return "it was accepted as flaky, and now fails every time"
    return ""


def accept(project: Project, results: Iterable["Outcome"], *, complete: bool = False) -> list[str]:
    """Write the misses of an update run, and say what changed.

    Entries of cases that did not run are kept, unless their file is gone, or `complete` says that
    no case was filtered out of the files that ran.
    """
    before = Accepted.load(project)
    rows = [(row.evidence.get("outsideFile", row.file), row) for row in results]
    after = Accepted(lint=_lint_after(before, rows, project.root))
    misses = _misses_after(before, rows)
    ran = {(file, _case_id(row)) for file, row in rows}
    unjudged = {file for file, row in rows if row.status == "error"}
    whole_files = {file for file, _ in rows} - unjudged if complete else set()
    present = {file for file in {key[1] for key in misses} if (project.root / file).exists()}
    for (judge, file, case_id), miss in sorted(misses.items()):
        if file in present and (file not in whole_files or (file, case_id) in ran):
            after.misses.setdefault(judge, {}).setdefault(file, {})[case_id] = miss
    if after == before:
        return []
    return [_save(project.root / FILE, before, after), *_newly_accepted(before, after)]


def _newly_accepted(before: Accepted, after: Accepted) -> list[str]:
    """An update that was meant to confirm a removal must not hide a regression."""
    lines = []
    for (judge, file, _), miss in _flat(after).items():
        if miss != before.same_miss(judge, file, miss["digest"]):
            faults = [f"{name} did not fire" for name in miss["missed"]]
            faults += [f"{name} misfired" for name in miss["misfired"]]
            lines.append(f"{file}: {cut_end(miss['prompt'], 60)!r}: {', '.join(faults)} ({judge})")
    lines += [f"{file}: {issue}" for file, issue, _ in sorted(after._findings - before._findings)]
    shown = [f"newly accepted: {line}" for line in lines[:_SHOWN]]
    more = len(lines) - len(shown)
    return [*shown, f"and {more:,} more; see git diff {FILE.as_posix()}"] if more else shown


def _misses_after(before: Accepted, rows: "Rows") -> dict[tuple[str, str, str], Miss]:
    from ues.redaction import redact

    misses = _flat(before)
    for file, row in rows:
        if row.kind in ("trigger", "routing"):
            key = (row.judge or "", file, _case_id(row))
            if row.status == "passed":
                misses.pop(key, None)
            elif row.accepted:
                found = row.evidence
                misses[key] = Miss(
                    prompt=redact(found["prompt"]),
                    missed=found["missed"],
                    misfired=found["misfired"],
                    digest=row.digest,
                )
                if found.get("flaky"):
                    misses[key]["flaky"] = True
    return misses


def _case_id(row: "Outcome") -> str:
    """Without the suffix that tells one agent's verdict from another's."""
    return str(row.evidence.get("caseId", row.case))


def _lint_after(before: Accepted, rows: "Rows", root: Path) -> dict[str, list[AcceptedFinding]]:
    lint = before.lint | {
        file: row.evidence.get("errors", [])
        for file, row in rows
        if row.kind == "lint" and (row.status == "passed" or row.accepted)
    }
    return {file: lint[file] for file in sorted(lint) if lint[file] and lexists(root / file)}


def _flat(accepted: Accepted) -> dict[tuple[str, str, str], Miss]:
    return {
        (judge, file, case_id): miss
        for judge, files in accepted.misses.items()
        for file, cases in files.items()
        for case_id, miss in cases.items()
    }


def _save(file: Path, before: Accepted, after: Accepted) -> str:
    data = {"version": VERSION, "misses": after.misses, "lint": after.lint}
    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    write_atomically(file, text.encode(errors="backslashreplace"))
    old, new = ({*_flat(side), *side._findings} for side in (before, after))
    return (
        f"{location(file)} now accepts {counted(len(_flat(after)), 'miss', 'misses')} and "
        f"{counted(len(after._findings), 'lint finding')} "
        f"({len(new - old):,} added, {len(old - new):,} dropped); commit it"
    )


def _check(document: Document) -> None:
    """By hand, so that `ues skills lint` and `ues skills test` start without pydantic."""
    document.refuse_newer("version", VERSION)
    data = document.data
    _record(document, data, {"version": int, "misses": dict, "lint": dict})
    for judge, files in data["misses"].items():
        for file, cases in _table(document, files, "misses", judge).items():
            for case_id, miss in _table(document, cases, "misses", judge, file).items():
                _record(document, miss, _MISS_KEYS, "misses", judge, file, case_id)
    for file, findings in data["lint"].items():
        for finding in findings if isinstance(findings, list) else [None]:
            _record(document, finding, _FINDING_KEYS, "lint", file)


def _table(document: Document, value: Any, *steps: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise document.error(f"should be an object with keys, not {value!r:.60}", *steps)
    return value


def _record(document: Document, value: Any, keys: Mapping[str, type], *steps: str) -> None:
    for key, kind in keys.items():
        held = _table(document, value, *steps).get(key)
        if not isinstance(held, kind) or (isinstance(held, list) and {*map(type, held)} - {str}):
            raise document.error(f"the key {key!r} is missing or damaged", *steps)
