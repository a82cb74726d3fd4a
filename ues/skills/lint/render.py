"""A lint report as text, JSON, SARIF or GitHub annotations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from ues.errors import counted, location
from ues.json_data import json_data
from ues.measures import estimated_tokens
from ues.paths import Shortener
from ues.settings import Project
from ues.skills.frontmatter import Frontmatter
from ues.skills.hosts import HOSTS
from ues.skills.lint.report import Report
from ues.skills.lint.rules import COLLISION, RULES, Finding, Severity
from ues.skills.skill import Skill

_SHOWN: dict[Severity, int] = {"error": 20, "warning": 3, "note": 0}
_GITHUB_LEVELS: dict[Severity, str] = {"error": "error", "warning": "warning", "note": "notice"}


def as_text(report: Report, *, show_all: bool = False) -> str:
    counts = [counted(len(report.of_severity(level)), level) for level in get_args(Severity)]
    if report.accepted:
        counts.append(f"{len(report.accepted):,} accepted")
    blocks = [report.catalog.describe()]
    if report.fixed:
        counts.append(f"{len(report.fixed):,} fixed")
        fixed = (f"  {location(found.file, found.line)}: {found.issue}" for found in report.fixed)
        blocks.append("\n".join(("fixed", *fixed)))
    blocks += grouped(report.findings, show_all=show_all)
    if show_all and report.catalog.left_out:
        left_out = (f"  {location(path)}: {why}" for path, why, _ in report.catalog.left_out)
        blocks.append("\n".join(("left out", *left_out)))
    verdict = f"{'valid' if report.valid else 'NOT VALID'}: {', '.join(counts)}"
    return "\n\n".join((*blocks, verdict))


def grouped(findings: Iterable[Finding], *, show_all: bool = False) -> Iterator[str]:
    """A block for each code, the worst last, where the eye lands."""
    groups: dict[tuple[int, str], list[Finding]] = {}
    for finding in findings:
        rank = -get_args(Severity).index(finding.severity)
        groups.setdefault((rank, finding.issue), []).append(finding)
    for _, group in sorted(groups.items()):
        first = group[0]
        shown = group if show_all else group[: _SHOWN[first.severity]]
        hosts = [host for name, host in HOSTS.items() if any(name in f.hosts for f in group)]
        where = f" [{', '.join(host.title for host in hosts)}]" if len(hosts) < len(HOSTS) else ""
        summary = RULES[first.issue].summary
        lines = [f"{first.severity} {first.issue} ({len(group):,}): {summary}{where}"]
        if shown:
            lines += (f"  {location(found.file, found.line)}: {found.message}" for found in shown)
            if len(shown) < len(group):
                lines.append(f"  and {len(group) - len(shown):,} more; --all shows them")
            lines.append(f"  fix: {first.cure}")
        yield "\n".join(lines)


@dataclass
class _SkillRow:
    id: str
    description: str
    chars: int
    body_chars: int
    estimated_tokens: int
    file: str
    role: str


@dataclass
class _JsonReport:
    schema_version: int
    valid: bool
    skill_count: int
    errors: list[object]
    warnings: list[object]
    collisions: list[object]
    notes: list[object]
    accepted: list[object]
    fixed: list[object]
    skills: list[_SkillRow]
    left_out: list[object]


def as_json(report: Report) -> object:
    """Paths are as an editor opens them from the current folder."""
    shown = cache(Shortener(Path.cwd()).if_inside)

    def rows(findings: Iterable[Finding]) -> list[object]:
        return [{**json_data(f), "file": shown(f.file), **f.details} for f in findings]

    def skill_row(skill: Skill) -> _SkillRow:
        parsed = skill.frontmatter or Frontmatter(body=skill.body)
        sizes = parsed.chars, parsed.body_chars, estimated_tokens(parsed.chars)
        label = report.labels[skill.file]
        description = skill.description
        if skill.file in report.with_secrets:
            from ues.redaction import redact

            description = redact(description)
        return _SkillRow(label, description, *sizes, shown(skill.file), skill.role)

    collisions = [found for found in report.findings if found.issue == COLLISION]
    data = _JsonReport(
        schema_version=1,
        valid=report.valid,
        skill_count=len(report.catalog.all_skills),
        errors=rows(report.errors),
        warnings=rows(found for found in report.warnings if found.issue != COLLISION),
        collisions=rows(sorted(collisions, key=lambda found: -found.details["score"])),
        notes=rows(report.of_severity("note")),
        accepted=rows(report.accepted),
        fixed=rows(report.fixed),
        skills=list(map(skill_row, report.catalog.all_skills)),
        left_out=[{"path": shown(e.path), "reason": e.reason} for e in report.catalog.left_out],
    )
    return json_data(data)


def as_sarif(report: Report, project: Project) -> dict[str, Any]:
    """SARIF 2.1.0."""
    from ues.github import Annotator

    shorten = Annotator(project.root).path
    rules = [
        {
            "id": code,
            "shortDescription": {"text": rule.summary},
            "help": {"text": rule.fix},
            "defaultConfiguration": {"level": rule.severity},
        }
        for code, rule in RULES.items()
    ]
    results = [
        {
            "ruleId": finding.issue,
            "level": finding.severity,
            "message": {"text": f"{finding.message}. {finding.cure}"},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(shorten(finding.file), errors="replace")},
                        "region": {"startLine": finding.line},
                    }
                }
            ],
        }
        for finding in report.findings
    ]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "ues", "rules": rules}}, "results": results}],
    }


def as_annotations(report: Report, project: Project) -> str:
    """Workflow commands. Errors come first, as GitHub shows only a few."""
    from ues.github import Annotator

    annotate = Annotator(project.root)
    return "\n".join(
        annotate(level, found.file, found.line, found.issue, f"{found.message}. {found.cure}")
        for severity, level in _GITHUB_LEVELS.items()
        for found in report.of_severity(severity)
    )
