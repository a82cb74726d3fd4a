"""Decides a release, and promotes its summary to be the accepted baseline."""

from dataclasses import dataclass
from typing import Any

from ues.errors import UesError
from ues.evals.release.decisions import Finding, Judge
from ues.evals.release.evidence import Evidence
from ues.settings import Project


@dataclass(frozen=True)
class Release:
    commit: str
    is_dirty: bool
    findings: list[tuple[str, Finding]]
    promoted: bool

    @property
    def passes(self) -> bool:
        """Evidence speaks for the commit, so it cannot pass a tree that differs from it."""
        return not self.is_dirty and all(found.status == "passed" for _, found in self.findings)

    def to_json(self) -> dict[str, Any]:
        gates = [
            {
                "number": number,
                "name": name,
                "status": found.status,
                "evidence": found.evidence,
                "next": found.next_step,
            }
            for number, (name, found) in enumerate(self.findings, 1)
        ]
        return {
            "schemaVersion": 1,
            "kind": "ues-release-gate",
            "passed": self.passes,
            "commit": self.commit,
            "uncommittedChanges": self.is_dirty,
            "promoted": self.promoted,
            "gates": gates,
        }


def decide(project: Project, *, promote: bool, accept_changed_cases: bool) -> Release:
    evidence = Evidence.of(project)
    judge, candidate = Judge(evidence, accept_changed_cases), evidence.settings.promoted
    if promote and candidate is None:
        raise UesError('there is nothing to promote: no gate has reference = "accepted"')
    findings = judge.decide_all()
    *others, (name, unmoved) = findings
    # A baseline that was edited made the comparison with it worthless, so it stops a promotion.
    ready = unmoved.status != "failed" and all(found.status == "passed" for _, found in others)
    if candidate and promote and ready and not evidence.is_dirty:
        judge.baseline.promote(evidence.summary_file(candidate), evidence.commit)
        findings = [*others, (name, judge.unmoved())]
        return Release(evidence.commit, is_dirty=False, findings=findings, promoted=True)
    return Release(evidence.commit, evidence.is_dirty, findings, promoted=False)
