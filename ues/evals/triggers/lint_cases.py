"""Lint as cases: one for each skill, and one for the catalog as a whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from ues.errors import location
from ues.evals.case import Case
from ues.evals.outcome import Outcome
from ues.evals.triggers.judging import Acceptance
from ues.evals.triggers.naming import Names
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.lint.rules import NO_SKILLS
from ues.skills.options import LintOptions
from ues.skills.skill import Skill

if TYPE_CHECKING:
    from ues.skills.lint.report import Report
    from ues.skills.lint.rules import Finding


class CatalogLint:
    """Lints the whole catalog once, when the first of its cases runs."""

    def __init__(self, catalog: Catalog, project: Project, acceptance: Acceptance) -> None:
        self.acceptance = acceptance
        self._catalog = catalog
        self._project = project
        self._options = LintOptions.of(project)

    @cached_property
    def report(self) -> "Report":
        from ues.skills.lint.run import lint

        return lint(self._catalog, self._project, self._options)

    def cases(self, names: Names) -> list["LintCase"]:
        routed = {skill.file for skill in self._catalog.skills if skill.invocable}
        return [
            *(
                LintCase(
                    id="lint",
                    file=skill.file,
                    lint=self,
                    skill=skill,
                    facts={"skill": names.label(skill), "routed": skill.file in routed},
                )
                for skill in self._catalog.all_skills
            ),
            LintCase(id="catalog", file=self._project.root, lint=self, skill=None, facts={}),
        ]


@dataclass(frozen=True, kw_only=True)
class LintCase(Case):
    """Only errors fail it. Warnings are counted, and `ues skills lint` shows them."""

    kind: ClassVar[str] = "lint"

    lint: CatalogLint
    skill: Skill | None
    facts: dict[str, Any]

    def definition(self) -> object:
        return self.id

    def line(self) -> int | None:
        return next((error.line for error in self._of("error") if self.skill), None)

    def run(self, **fixtures: Any) -> Outcome:
        errors, acceptance = self._of("error"), self.lint.acceptance
        evidence = self.facts | {
            "errors": [
                {"file": error.path, "issue": error.issue, "message": error.message}
                for error in errors
            ],
            "warnings": [{"issue": warning.issue} for warning in self._of("warning")],
        }
        if errors or acceptance.accepted.lint:
            key = acceptance.key(self.file)
            evidence |= acceptance.mark_if_outside(key)
            if not errors and key in acceptance.accepted.lint and not acceptance.updating:
                evidence["wasAccepted"] = True
        if not errors:
            return Outcome("passed", evidence=evidence)
        new = [error for error in errors if not acceptance.accepted.has_finding(*error.key)]
        message = "\n".join(
            f"{error.issue}: {error.message} ({location(error.file, error.line)})\n"
            f"fix:    {error.cure}"
            for error in new or errors
        )
        # A catalog with no skill at all is never something to get used to.
        acceptable = all(error.issue != NO_SKILLS for error in errors)
        accepted = acceptable and (acceptance.updating or not new)
        return Outcome("failed", message, evidence | {"acceptable": acceptable}, accepted=accepted)

    def _of(self, severity: str) -> list["Finding"]:
        return [found for found in self.lint.report.of(self.skill) if found.severity == severity]
