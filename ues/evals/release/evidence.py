"""The folder of evidence, and what in it counts for the commit that is checked out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ues.documents import Document
from ues.errors import InputError, NewerFormatError, UesError, first_few
from ues.evals.provenance import git_state
from ues.evals.release.checkout import untracked_code
from ues.evals.release.settings import Gate, ReleaseSettings
from ues.evals.summary import Summary
from ues.git import GitError, git
from ues.hashing import content_digest
from ues.records import Record
from ues.settings import Project

COLLECT = "ues release-gate --collect"


class MissingEvidenceError(Exception):
    def __init__(self, why: str, next_step: str) -> None:
        super().__init__(why)
        self.next_step = next_step


@contextmanager
def missing_on_bad_input(next_step: str) -> Iterator[None]:
    """Treat a bad file as missing evidence. One from a newer UES stays an error."""
    try:
        yield
    except NewerFormatError:
        raise
    except InputError as error:
        raise MissingEvidenceError(str(error), next_step) from error


class RunRecord(Record):
    """How the commands of a gate ended, and on which commit."""

    format_version: Literal[1] = 1
    commit: str | None
    uncommitted_changes: bool | None
    status: Literal["passed", "failed"]
    account: str
    output: str


@dataclass
class EvidenceFolder:
    """Reads the evidence of a project's gates, and refuses what does not count."""

    project: Project
    settings: ReleaseSettings
    commit: str
    is_dirty: bool
    _summaries: dict[str, Summary] = field(default_factory=dict)

    @classmethod
    def of(cls, project: Project) -> "EvidenceFolder":
        settings = ReleaseSettings.of(project)
        commit, is_dirty = git_state(project.root)
        if commit is None:
            raise UesError(f"a release is a commit, and {project.root} has none")
        return cls(project, settings, commit, bool(is_dirty))

    @property
    def root(self) -> Path:
        return self.project.root

    def blockers(self) -> Iterator[str]:
        """How the working tree differs from the commit, which is all that evidence is about."""
        if self.is_dirty:
            yield "tracked files have uncommitted changes, which no evidence covers"
        if code := self.not_allowed(untracked_code(self.root)):
            yield f"tests could import code that is not in git: commit or ignore {first_few(code)}"

    def not_allowed(self, untracked: list[str]) -> list[str]:
        allowed = [self.settings.evidence, *self.settings.allow_untracked]
        return [name for name in untracked if not any(map(Path(name).is_relative_to, allowed))]

    def is_committed(self, file: Path) -> bool:
        """A link counts as the file that it leads to."""
        try:
            return bool(git("ls-tree", self.commit, "--", file.resolve(), cwd=self.root).stdout)
        except GitError:  # it lies outside the repository
            return False

    def summary_file(self, name: str) -> Path:
        return self.root / self.settings.evidence / f"{name}.json"

    def summary_command(self, name: str, runs: int | None = None) -> str:
        """`runs` takes the place of the declared number."""
        declared = self.settings.summaries[name].with_runs(runs)
        return declared.command_line(f"{self.settings.evidence}/{name}.json")

    def record_file(self, gate: Gate) -> Path:
        """Named after what the gate runs, so that other commands never find this record."""
        digest = content_digest(repr((gate.command, gate.install)))[:12]
        return self.root / self.settings.evidence / "runs" / f"{digest}.json"

    def summary(self, name: str) -> Summary:
        """Load a summary, which must be of the whole declared run on this commit."""
        if name not in self._summaries:
            with missing_on_bad_input(self.summary_command(name)):
                self._summaries[name] = self._usable_summary(name)
        return self._summaries[name]

    def record(self, gate: Gate) -> RunRecord:
        file = self.record_file(gate)
        if not file.exists():
            raise MissingEvidenceError("it has not been run", COLLECT)
        with missing_on_bad_input(COLLECT):
            document = Document.load(file)
            document.refuse_newer("formatVersion", 1)
            record = document.validate(RunRecord)
            self._require_this_commit(file, record.commit, record.uncommitted_changes)
        return record

    def _usable_summary(self, name: str) -> Summary:
        file = self.summary_file(name)
        if not file.exists():
            raise InputError(file, "does not exist")
        summary = Summary.load(file)
        origin = summary.provenance
        if origin is None:
            raise InputError(file, "has means only, and names no commit")
        self._require_this_commit(file, origin.commit, origin.uncommitted_changes)
        for defect in summary.defects():
            raise InputError(file, defect)
        if origin.filtered:
            raise InputError(file, "is of a filtered run")
        recorded = [row for row in summary.outcomes if "carried" in row.evidence]
        if any(row.evidence["carried"] or row.source == "synthetic" for row in recorded):
            raise InputError(
                file,
                "has trigger verdicts that are carried or synthetic; record them all in a real "
                "client with `ues skills test --agent NAME --fresh`, and commit them",
            )
        if untracked := self.not_allowed(origin.untracked):
            raise InputError(file, f"is of a run that used {first_few(untracked)}, not in git")
        for mismatch in self.settings.summaries[name].mismatches(summary, origin, self.project):
            raise InputError(file, mismatch)
        return summary

    def _require_this_commit(self, file: Path, commit: str | None, dirty: bool | None) -> None:
        if commit != self.commit:
            made_at = f"commit {commit:.10}" if commit else "no commit"
            raise InputError(file, f"is from {made_at}, not {self.commit:.10}")
        if dirty is not False:
            raise InputError(file, "is from a tree with uncommitted changes")
