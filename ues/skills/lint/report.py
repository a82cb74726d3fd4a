"""The result of a lint."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ues.skills.catalog import Catalog
from ues.skills.lint.rules import NO_SKILLS, Finding, Severity
from ues.skills.skill import Skill


@dataclass(frozen=True)
class Report:
    catalog: Catalog
    labels: Mapping[Path, str]
    """A unique name for each SKILL.md: `plugin:folder`, or its path where that would repeat."""
    findings: tuple[Finding, ...]
    with_secrets: frozenset[Path] = frozenset()
    """Each SKILL.md that holds a secret, even an ignored one. Mask what is quoted from these."""
    accepted: tuple[Finding, ...] = ()
    fixed: tuple[Finding, ...] = ()

    @property
    def valid(self) -> bool:
        return not self.errors

    @property
    def errors(self) -> list[Finding]:
        return self.of_severity("error")

    @property
    def warnings(self) -> list[Finding]:
        return self.of_severity("warning")

    def of_severity(self, severity: Severity) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == severity]

    def of(self, skill: Skill | None) -> list[Finding]:
        """The findings of one skill, or with None those of the catalog as a whole."""
        return self._by_owner.get(skill.file if skill else None, [])

    def accepting(self, is_accepted: Callable[[str, str, str], bool]) -> "Report":
        """Set aside the findings whose `key` is accepted. Having no skills never is."""
        kept: list[Finding] = []
        accepted = list(self.accepted)
        for finding in self.findings:
            is_known = finding.issue != NO_SKILLS and is_accepted(*finding.key)
            (accepted if is_known else kept).append(finding)
        return replace(self, findings=tuple(kept), accepted=tuple(accepted))

    def after_fixing(self, fixed: Iterable[Finding]) -> "Report":
        return replace(self, fixed=tuple(fixed))

    @cached_property
    def _by_owner(self) -> dict[Path | None, list[Finding]]:
        owned: dict[Path | None, list[Finding]] = {}
        for finding in self.findings:
            owned.setdefault(finding.owner.file if finding.owner else None, []).append(finding)
        return owned
