"""The project's skills and verdicts as they were at a git ref."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ues.errors import InputError, UesError
from ues.evals.options import RunOptions
from ues.evals.triggers.cases import Observation, TriggerCase
from ues.evals.triggers.judging import RivalGroup
from ues.evals.triggers.naming import Names
from ues.evals.verdicts.listing import runs_hooks
from ues.evals.verdicts.options import Progress
from ues.evals.verdicts.replay import ProjectVerdicts, Replay
from ues.files import CACHE_FOLDER, cache_folder
from ues.git import commit_of, export_files, git
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.options import CatalogOptions
from ues.skills.skill import Skill

if TYPE_CHECKING:
    from ues.evals.verdicts.session import Session

_CATALOG_FILES = (".md", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".gitignore")


class Base:
    """Judges today's cases by the skills of an earlier commit."""

    def __init__(self, ref: str, commit: str, options: RunOptions, root: Path) -> None:
        self.ref = ref
        self.commit = commit
        self.options = options
        self._earlier = replace(options, project=Project(root), live=None)
        self._groups: dict[RivalGroup, RivalGroup | None] = {}
        self._replays: dict[Replay, list[Replay]] = {}

    @classmethod
    @contextmanager
    def checked_out(cls, ref: str, options: RunOptions) -> Iterator["Base"]:
        """At the commit where this branch left `ref`, so that later work on `ref` is no change."""
        root = options.project.root
        if outside := [folder for folder in options.skills if not folder.is_relative_to(root)]:
            raise InputError(outside[0], "is outside the project, so --base cannot compare it")
        commit = commit_of(ref, root)
        fork = git("merge-base", commit, "HEAD", cwd=root, accept=range(129)).stdout.decode()
        with tempfile.TemporaryDirectory(prefix="ues-base-") as folder:
            # A skill at the project's root may take its name from the folder.
            copy = Path(folder).resolve() / (root.name or "project")
            commit = fork.strip() or commit
            needs_all = options.live or runs_hooks(options.project)
            export_files(commit, root, copy, () if needs_all else _CATALOG_FILES)
            base = cls(ref, commit, options, copy)
            try:
                _ = base.catalog, base._committed.store
            except InputError as error:
                cause = str(error).replace(f"{copy}{Path('/')}", "")
                raise UesError(f"the skills of {ref} cannot be read: {cause}") from error
            yield base

    @cached_property
    def catalog(self) -> Catalog:
        project, today = self._earlier.project, self.options.project.root
        named = [project.root / folder.relative_to(today) for folder in self.options.skills]
        named = named or [project.root / path for path in CatalogOptions.of(project).paths]
        existing = [folder for folder in named if folder.exists()]
        return Catalog([]) if named and not existing else Catalog.find(project, *existing)

    @cached_property
    def skills(self) -> dict[str, Skill]:
        return by_id(self.catalog)

    def observe(self, cases: Sequence[TriggerCase]) -> list[Observation | None]:
        """What fired for each case at the base. None where no verdict says so."""
        earlier = [self._at_base(case) for case in cases]
        for case in filter(None, earlier):
            case.group.enter(case.prompt, case.origin.max_skills)
        return [self._observe(case) if case else None for case in earlier]

    def measure(self, cases: Sequence[TriggerCase], session: "Session", progress: Progress) -> None:
        """Run these cases on the base's skills. The verdicts are cached, and never committed."""
        from ues.evals.verdicts.recording import Recording
        from ues.evals.verdicts.updating import prompts_of

        earlier = list(filter(None, map(self._at_base, cases)))
        if earlier and (replay := earlier[0].replay) and replay.setup:
            cache_folder(self.options.project.root, "verdicts")
            recording = Recording(self._cached.store, replay.agent, replay.setup, session, progress)
            recording.run_each(prompts_of(earlier), f"on the skills of {self.ref}, to compare")

    def _observe(self, case: TriggerCase) -> Observation | None:
        if not (today := case.replay):
            return case.observe()
        if today not in self._replays:
            sources = (self._committed, self._cached, today.verdicts)
            self._replays[today] = [today.reading(verdicts) for verdicts in sources]
        found = (replace(case, replay=replay).observe() for replay in self._replays[today])
        return next(filter(None, found), None)

    def _at_base(self, case: TriggerCase) -> TriggerCase | None:
        """None if none of its rivals existed then."""
        if case.group not in self._groups:
            known = [self.skills[s.id] for s in case.rivals.skills if s.id in self.skills]
            self._groups[case.group] = self._group(known, judges=not case.replay) if known else None
        group = self._groups[case.group]
        return replace(case, group=group) if group else None

    def _group(self, skills: list[Skill], *, judges: bool) -> RivalGroup:
        names = self._names
        return RivalGroup(names.rivals(skills), self.catalog, names, self.options, judges=judges)

    @cached_property
    def _names(self) -> Names:
        return Names(self.catalog)

    @cached_property
    def _committed(self) -> ProjectVerdicts:
        return ProjectVerdicts(self._earlier)

    @cached_property
    def _cached(self) -> ProjectVerdicts:
        file = self.options.project.root / CACHE_FOLDER / "verdicts" / "base.jsonl"
        return ProjectVerdicts(self._earlier, file)


def by_id(catalog: Catalog) -> dict[str, Skill]:
    """Of namesakes, the one that competes."""
    skills = reversed(catalog.all_skills)
    return {skill.id: skill for skill in skills if skill.role not in ("copy", "fragment")}
