"""Run every check over a catalog, and apply the settings to what they see."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from ues.paths import Shortener
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.hosts import HostName
from ues.skills.layout import Place
from ues.skills.lint import conflicts, fields, placement, safety
from ues.skills.lint.links import LinkChecker
from ues.skills.lint.report import Report
from ues.skills.lint.rules import NO_SKILLS, RULES, SECRET, Finding, Problem
from ues.skills.options import LintOptions
from ues.skills.skill import ENTRYPOINT, Skill
from ues.skills.walk import SKILL_FOLDERS

_SKILLS_WORTH_A_FORK = 50


def lint(
    catalog: Catalog,
    project: Project,
    options: LintOptions | None = None,
    *,
    may_fork: bool = False,
) -> Report:
    """`options` default to the project's settings. Paths in keys start at the project's root.

    With `may_fork`, a second process checks half of a large catalog.
    """
    run = _Run(catalog, project, options or LintOptions.of(project))
    findings = sorted(
        (finding for finding in run.findings(may_fork=may_fork) if finding),
        key=lambda finding: (finding.path, finding.line, finding.issue),
    )
    return Report(catalog, run.labels, tuple(findings), frozenset(run.with_secrets))


def project_of(folder: Path) -> Project:
    """The current one, unless the folder lies outside it or in a project of its own."""
    here, there = Project.find(), Project.find(folder)
    is_apart = (there.root / ".git").exists() or any(map(there.has_section, ("skills", "lint")))
    return there if is_apart or not there.root.is_relative_to(here.root) else here


class _Run:
    def __init__(self, catalog: Catalog, project: Project, options: LintOptions) -> None:
        self._catalog = catalog
        self._options = options
        self._root = project.root.resolve()
        self._shorten = cache(Shortener(self._root).always)
        self._links = LinkChecker()
        self._places = {
            file: place for layout in catalog.layouts for file, place in layout.places.items()
        }
        self._roots = list(
            dict.fromkeys([self._root, *(layout.tree.root for layout in catalog.layouts)])
        )
        self._other_files = safety.files_of_skills(catalog.layouts)
        self._hosts_of = {skill.file: self._hosts(skill) for skill in catalog.all_skills}
        self.with_secrets: set[Path] = set()
        self.labels = self._label_skills(self._places)

    def findings(self, *, may_fork: bool) -> Iterator[Finding | None]:
        catalog, options = self._catalog, self._options
        skills = catalog.all_skills
        if may_fork and len(skills) >= _SKILLS_WORTH_A_FORK:
            from ues.skills.lint.sharing import map_in_two

            checked = map_in_two(lambda skill: list(self._check(skill)), skills)
        else:
            checked = [list(self._check(skill)) for skill in skills]
        owned = [(s, found) for s, each in zip(skills, checked, strict=True) for found in each]
        owned += conflicts.check_names(catalog, self._places)
        owned += conflicts.check_collisions(catalog, self.labels, options.collision_threshold)
        self.with_secrets = {
            s.file for s, found in owned if found.issue == SECRET and not found.file
        }
        for skill, problem in owned:
            if skill.file in self.with_secrets:
                problem = safety.masked(problem, skill)
            yield self._finding(problem, self.labels[skill.file], problem.file or skill.file, skill)
        for group, skill, problem in conflicts.check_budget(catalog, options):
            yield self._finding(problem, group or "catalog", skill.file, None)
        of_layouts = (pair for layout in catalog.layouts for pair in placement.check_layout(layout))
        # Folders that overlap would report a thing twice.
        for file, problem in {(pair[0], pair[1].message): pair for pair in of_layouts}.values():
            folder = file if problem.issue == "missing-skill-md" else file.parent
            yield self._finding(problem, folder.name, file, None)
        for root in self._roots_without_skills():
            message = f"no {ENTRYPOINT} with frontmatter was found here ({catalog.describe()})"
            yield self._finding(Problem(NO_SKILLS, 1, message), "catalog", root, None)

    def _roots_without_skills(self) -> list[Path]:
        """Each folder that was named must hold one, whatever the others hold."""
        parts = [(layout.tree.root, layout.skills) for layout in self._catalog.layouts]
        return [
            root
            for root, skills in parts or [(self._root, list(self._catalog.all_skills))]
            if all(skill.role == "fragment" for skill in skills)
        ]

    def _check(self, skill: Skill) -> Iterator[Problem]:
        frontmatter, place = skill.frontmatter, self._places.get(skill.file)
        if frontmatter is None:
            return
        is_ocskill_layout = place is not None and place.is_ocskill_layout
        yield from fields.check_syntax(skill, frontmatter)
        yield from fields.check_comments(skill, frontmatter)
        if place:
            yield from placement.check_place(skill, place)
        if frontmatter.readable or skill.description:
            folder = None if self._is_root(skill, place) else skill.folder.name
            yield from fields.check_name(
                skill, frontmatter, folder=folder, is_strict=is_ocskill_layout
            )
            yield from fields.check_description(skill, frontmatter)
            yield from fields.check_other_keys(frontmatter)
        yield from safety.check_entrypoint(frontmatter)
        yield from safety.check_files(self._other_files.get(skill.file, ()))
        if skill.role != "fragment":
            default = fields.OCSKILL_MAX_TOKENS if is_ocskill_layout else fields.MAX_TOKENS
            yield from fields.check_size(frontmatter, self._options.max_tokens or default)
            yield from self._links.check(frontmatter, [skill.folder, *self._roots])

    def _is_root(self, skill: Skill, place: Place | None) -> bool:
        """A clone may have any name; a skill that was merely named on the command line may not."""
        folder = skill.folder
        return bool(place and not place.path) and (
            (folder / ".git").exists()
            or (folder.parent.name not in SKILL_FOLDERS and Project.find(folder).root == folder)
        )

    def _finding(
        self, problem: Problem, label: str, file: Path, owner: Skill | None
    ) -> Finding | None:
        rule, path = RULES[problem.issue], self._shorten(file)
        wanted = self._hosts_of.get(owner.file, ()) if owner else self._options.hosts
        hosts = tuple([host for host in problem.hosts or rule.hosts if host in wanted])
        if not hosts or self._is_ignored(problem.issue, label, path):
            return None
        severity = problem.severity or rule.severity
        if problem.breaks is not None:
            broken = tuple(host for host in hosts if host in problem.breaks)
            severity, hosts = ("error", broken) if broken else ("warning", hosts)
        if problem.issue in self._options.errors:
            severity = "error"
        elif severity == "error" and owner and owner.role in ("nested", "fragment"):
            severity = "warning"  # no skill that a user calls for is broken
        return Finding(
            issue=problem.issue,
            severity=severity,
            skill=label,
            file=file,
            line=problem.line,
            message=problem.message,
            cure=rule.fix,
            hosts=hosts,
            details=problem.details or {},
            path=path,
            owner=owner,
        )

    def _hosts(self, skill: Skill) -> tuple[HostName, ...]:
        """Those of the linted hosts that a skill is meant for. If it is meant for none, all."""
        place, linted = self._places.get(skill.file), self._options.hosts
        return tuple(host for host in linted if place and host in place.hosts) or linted

    def _is_ignored(self, issue: str, label: str, path: str) -> bool:
        if not self._options.ignore_in:
            return issue in self._options.ignore
        names = (label, label.rpartition(":")[2], path, path.rpartition("/")[0])
        return issue in self._options.ignore or any(
            issue in codes and any(fnmatchcase(name, pattern) for name in names)
            for pattern, codes in self._options.ignore_in.items()
        )

    def _label_skills(self, places: Mapping[Path, Place]) -> dict[Path, str]:
        labels: dict[Path, str] = {}
        taken: set[str] = set()
        for skill in self._catalog.all_skills:
            place = places.get(skill.file)
            name = skill.folder.name if place and place.path else skill.name
            label = f"{skill.plugin}:{name}" if skill.plugin else name
            labels[skill.file] = self._shorten(skill.folder) if label in taken else label
            taken.add(label)
        return labels
