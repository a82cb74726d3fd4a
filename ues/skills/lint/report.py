"""The result of a lint, and its JSON."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ues.measures import estimated_tokens
from ues.skills.catalog import Catalog
from ues.skills.frontmatter import Frontmatter
from ues.skills.lint.finding import Finding
from ues.skills.lint.paths import Shortener
from ues.skills.lint.rivalry import COLLISION
from ues.skills.lint.rules import NO_SKILLS, Severity
from ues.skills.skill import Skill

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Report:
    catalog: Catalog
    labels: Mapping[Path, str]
    """A unique name for each SKILL.md: `plugin:folder`, or its path where that would repeat."""
    findings: tuple[Finding, ...]
    accepted: tuple[Finding, ...] = ()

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

    def to_json(self) -> dict[str, Any]:
        """Paths are as an editor opens them from the current folder."""
        shown = cache(Shortener(Path.cwd()).if_inside)

        def listed(findings: list[Finding]) -> list[dict[str, Any]]:
            return [_finding_json(finding, shown(finding.file)) for finding in findings]

        collisions = listed([finding for finding in self.findings if finding.issue == COLLISION])
        return {
            "schemaVersion": SCHEMA_VERSION,
            "valid": self.valid,
            "skillCount": len(self.catalog.all_skills),
            "errors": listed(self.errors),
            "warnings": listed([found for found in self.warnings if found.issue != COLLISION]),
            "collisions": sorted(collisions, key=lambda collision: -collision["score"]),
            "notes": listed(self.of_severity("note")),
            "accepted": listed(list(self.accepted)),
            "skills": [
                _skill_json(skill, self.labels[skill.file], shown(skill.file))
                for skill in self.catalog.all_skills
            ],
            "leftOut": [
                {"path": shown(path), "reason": why} for path, why in self.catalog.left_out
            ],
        }

    @cached_property
    def _by_owner(self) -> dict[Path | None, list[Finding]]:
        owned: dict[Path | None, list[Finding]] = {}
        for finding in self.findings:
            owned.setdefault(finding.file if finding.owner else None, []).append(finding)
        return owned


def _finding_json(finding: Finding, file: str) -> dict[str, Any]:
    return {
        "skill": finding.skill,
        "issue": finding.issue,
        "file": file,
        "line": finding.line,
        "message": finding.message,
        "cure": finding.cure,
        "hosts": list(finding.hosts),
        **finding.details,
    }


def _skill_json(skill: Skill, label: str, file: str) -> dict[str, Any]:
    parsed = skill.frontmatter or Frontmatter(body=skill.body)
    return {
        "id": label,
        "description": skill.description,
        "chars": parsed.chars,
        "bodyChars": parsed.body_chars,
        "estimatedTokens": estimated_tokens(parsed.chars),
        "file": file,
        "role": skill.role,
    }
