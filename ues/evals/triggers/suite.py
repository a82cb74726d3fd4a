"""The trigger, routing and lint cases of one run."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ues.errors import InputError, UesError, counted, first_few, location, suggestion
from ues.evals.case import Case
from ues.evals.options import RunOptions
from ues.evals.triggers.accepted import FILE as ACCEPTED_FILE
from ues.evals.triggers.building import Builder
from ues.evals.triggers.cases import BrokenCase, TriggerCase
from ues.evals.triggers.discovery import CANDIDATES, Finder, Found
from ues.evals.triggers.floors import floor_cases
from ues.evals.triggers.formats import SUFFIXES
from ues.evals.triggers.judging import Acceptance, RivalGroup
from ues.evals.triggers.lint_cases import CatalogLint
from ues.evals.triggers.options import CaseOptions
from ues.evals.triggers.reading import CaseFile
from ues.evals.verdicts.options import VERDICT_FILE
from ues.skills.catalog import Catalog
from ues.skills.skill import Skill
from ues.skills.walk import walk

if TYPE_CHECKING:
    from ues.evals.verdicts.records import PromptVerdict, RecordedRun

_ROOT_MARKS = (".git", "ues.toml", "pyproject.toml")
_NEED_AN_AGENT = (
    "of live tasks (see pytest --ues-agent), or with labels that cases.shapes could map"
)


class SkillCases:
    """Holds the catalog, the routers and the accepted misses. Nothing is read until it is asked."""

    def __init__(self, options: RunOptions, *, bundled: bool = False) -> None:
        self._options = options
        self._root = options.project.root
        self._is_bundled = bundled
        self._shapes: Counter[str] = Counter()
        self._left_out: Counter[str] = Counter()
        self._splits: set[str] = set()
        self._prompts: set[str] = set()
        self._unread_keys: set[str] = set()
        self._searches: list[Found] = []
        self._unread_accepted: list[str] = []
        self._was_discovered = False

    @cached_property
    def catalog(self) -> Catalog:
        return self._own_catalog or Catalog.bundled()

    def read(self, file: Path) -> list[Case]:
        """The cases of a file that the user named, or that lies in a suite's folder."""
        return self._cases(self._finder.read(file), is_named=True)

    def search(self, folder: Path, taken: set[Path]) -> list[Case]:
        """The cases in an authors' folder, told by their shape, but for files that are `taken`."""
        files = walk(folder).files(*CANDIDATES)
        found = self._finder.search([f for f in files if taken.isdisjoint((f, *f.parents))])
        if found.broken:
            raise found.broken[0]
        if not (found.case_files or taken):
            hint = "to lint and test its skills, give it to --skills (--ues-skills in pytest)"
            raise InputError(folder, f"has no cases; {hint}")
        self._searches.append(found)
        return [
            case for case_file in found.case_files for case in self._cases(case_file, is_named=True)
        ]

    def discover(self, read_tasks: Callable[[Path], list[Case]] | None = None) -> list[Case]:
        """The `skills` suite: lint, the case files that the authors keep, and recall floors."""
        if not self._own_catalog:
            raise UesError(
                f"no SKILL.md was found in {self._root}; run this in a repository of skills, "
                "or name their folder"
            )
        files, beside = self._candidates()
        verdicts = self._root / VERDICT_FILE
        aside = [f for each in self.catalog.layouts for f in each.tree.files_set_aside(*SUFFIXES)]
        found = self._finder.find([f for f in (*files, *beside) if f != verdicts], aside)
        self._was_discovered = True
        self._searches.append(found)
        cases: list[Case] = []
        for case_file in found.case_files:
            try:
                if case_file.document.file not in beside or self._concerns_catalog(case_file):
                    cases += self._cases(case_file)
                else:
                    self._left_out["about other skills"] += len(case_file.entries)
            except InputError as error:
                if error.file != case_file.document.file:
                    raise  # the settings or the accepted misses, which no case can do without
                found.broken.append(error)
        for split in sorted({*self._settings.splits} - self._splits):
            cause = f"no case is in the split {split!r}{suggestion(split, self._splits)}"
            found.broken.append(InputError(self._root, cause, place="cases.splits"))
        if read_tasks:
            # When the user picks some of the skills, the tasks of the others are not theirs.
            cases += _trials(found, read_tasks, beside if self._options.skills else ())
        prompts = [case for case in cases if isinstance(case, TriggerCase)]
        floors = self._settings.recall_floors
        lint = CatalogLint(self.catalog, self._options.project, self._acceptance)
        return [
            *lint.cases(self._builder.names),
            *_broken(found.broken),
            *self._vanished(prompts),
            *cases,
            *floor_cases(floors, prompts, self._builder.names, self._options.project),
        ]

    def skill_and_group(self, name: str) -> tuple[Skill, RivalGroup]:
        """The skill of that name, and the skills that it competes with."""
        names = self._builder.names
        skill = names.skill(name, Path.cwd())
        return skill, self._builder.group(names.rivals([skill]))

    @property
    def is_whole(self) -> bool:
        """Whether every case of the project was read."""
        return self._was_discovered and not self._options.skills and not self._settings.splits

    def notes(self) -> list[str]:
        """For a header: what was picked, what was left out, and why."""
        if not (self._shapes or self._searches):
            return []
        notes = [f"catalog: {self._catalog_origin()}, {self.catalog.describe()}"]
        if shapes := +self._shapes:
            notes.append(f"case files, by shape: {_tally(shapes)}")
        if ties := self._builder.ties:
            notes.append(f"case files, by what tied them to a skill: {_tally(ties)}")
        if left_out := +self._left_out:
            notes.append(f"cases not run: {_tally(left_out)}")
        if self._unread_keys:
            notes.append(f"fields not read: {', '.join(sorted(self._unread_keys)):.300}")
        notes += [
            f"{why}, yet it is wanted by {counted(count, 'case')}"
            for why, count in sorted(self._builder.unreachable.items())
        ]
        notes += [
            f"not run: {counted(len(files), 'file')} {why}, such as {location(files[0])}"
            for found in self._searches
            for files, why in (
                (found.live_only, _NEED_AN_AGENT),
                (found.unknown, "among evals, in no shape that UES knows (see cases.shapes)"),
                (found.unreadable, "with prompts that could not be parsed"),
                (found.blank, "with no case yet"),
                (found.templates, "named as a template or schema"),
                (found.ignored, "listed in cases.ignore"),
            )
            if files
        ]
        if self._unread_accepted:
            files = first_few(self._unread_accepted)
            notes.append(f"no case was read from {files}, although it has accepted misses")
        if not self._was_discovered and self._settings.recall_floors:
            notes.append("recall floors were not checked: they need the whole `skills` suite")
        if self._was_discovered and not +self._shapes:
            hint = "no trigger case was read; `ues init` or `ues skills draft` starts a file"
            notes.append(f"triggers were not tested: {hint}")
        return notes

    def _cases(self, case_file: CaseFile, *, is_named: bool = False) -> list[Case]:
        self._prompts.update(entry.prompt for entry in case_file.entries)
        if splits := self._settings.splits:
            self._splits.update(entry.split for entry in case_file.entries)
            chosen = [entry for entry in case_file.entries if entry.split in splits or entry.fault]
            self._left_out["in another split"] += len(case_file.entries) - len(chosen)
            case_file.entries = chosen
        cases = self._builder.cases(case_file, is_named=is_named)
        self._unread_keys |= case_file.unread_keys
        self._left_out["live only"] += case_file.live_only
        self._shapes[case_file.shape.name] += bool(cases)
        return cases

    def _vanished(self, prompts: list[TriggerCase]) -> list[Case]:
        """A renamed or emptied case file must not leave a run that passes with fewer cases."""
        covers = self._covers
        if verdicts := self._builder.verdicts:
            from ues.evals.verdicts.vanished import VanishedCases, vanished

            if vanished(verdicts.read() if self._options.live else verdicts.store, prompts, covers):
                return [
                    VanishedCases(
                        id="vanished",
                        file=verdicts.file,
                        verdicts=verdicts,
                        cases=prompts,
                        covers=covers,
                    )
                ]
        accepted = {file for files in self._acceptance.accepted.misses.values() for file in files}
        unread = sorted(filter(self._is_picked, accepted - {case.origin.key for case in prompts}))
        gone = [file for file in unread if not (self._root / file).exists()]
        self._unread_accepted = [file for file in unread if self.is_whole and file not in gone]
        if not gone or self._options.update:
            return []
        cause = (
            f"case files with accepted misses are no longer found: {first_few(gone)}\n"
            "if you removed them on purpose: ues skills test --update (it also accepts new misses)"
        )
        return [BrokenCase(id="vanished", file=self._root / ACCEPTED_FILE, cause=cause)]

    def _covers(self, verdict: "PromptVerdict", run: "RecordedRun") -> bool:
        """A run of some skills or splits leaves cases out, but can tell that a file is gone."""
        if self.is_whole:
            return True
        if verdict.prompt in self._prompts or (self._root / verdict.file).exists():
            return False
        # A file beside the picked skills is theirs if it was recorded with the same --skills.
        picked = set(map(self._acceptance.key, self._options.skills))
        return self._is_picked(verdict.file) or picked <= set(run.catalog.split("+"))

    def _is_picked(self, key: str) -> bool:
        roots = (layout.tree.root for layout in self.catalog.layouts)
        return not self._options.skills or any(map((self._root / key).is_relative_to, roots))

    def _candidates(self) -> tuple[list[Path], dict[Path, None]]:
        """Files in the catalog's folders, and those beside them in the same repository."""
        files = self.catalog.files(*CANDIDATES)
        roots = [layout.tree.root for layout in self.catalog.layouts]
        within = all(self._root in root.parents for root in roots)
        if not within or not any((self._root / mark).exists() for mark in _ROOT_MARKS):
            return files, {}
        inside = set(files)
        others = walk(self._root).files(*CANDIDATES)
        return files, dict.fromkeys(file for file in others if file not in inside)

    def _concerns_catalog(self, case_file: CaseFile) -> bool:
        """When the user picks some of the skills, the cases of the others are no fault."""
        if not self._options.skills:
            return True
        entries, file = case_file.entries, case_file.document.file
        names = {case_file.skill, *(entry.skill for entry in entries)} - {""}
        if not names and any(entry.should_trigger is not None for entry in entries):
            return self._builder.names.tie(file) is not None
        names = names or {name for entry in entries for name in entry.include + entry.exclude}
        return names == {"*"} or any(self.catalog.resolve(name, file) for name in names)

    def _catalog_origin(self) -> str:
        if not self._own_catalog:
            return "bundled"
        return ", ".join(location(layout.tree.root) for layout in self.catalog.layouts)

    @cached_property
    def _own_catalog(self) -> Catalog | None:
        if self._is_bundled:
            return None
        catalog = Catalog.find(self._options.project, *self._options.skills)
        if self._options.skills and not catalog.all_skills:
            raise InputError(self._options.skills[0], "holds no SKILL.md")
        return catalog if catalog.all_skills else None

    @cached_property
    def _settings(self) -> CaseOptions:
        return CaseOptions() if self._is_bundled else CaseOptions.of(self._options.project)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self._root, self._settings, self._builder.names)

    @cached_property
    def _acceptance(self) -> Acceptance:
        return Acceptance(self._options, applies=not self._is_bundled)

    @cached_property
    def _builder(self) -> Builder:
        return Builder(self.catalog, self._acceptance, self._options)


def _trials(
    found: Found, read: Callable[[Path], list[Case]], skipped: Container[Path]
) -> list[Case]:
    """Files that give no trial stay among those that are reported as not run."""
    trials: list[Case] = []
    files, found.live_only = found.live_only, []
    for file in files:
        try:
            of_file = [] if file in skipped else read(file)
        except InputError as error:
            found.broken.append(error)
            continue
        trials += of_file
        found.live_only += [] if of_file else [file]
    return trials


def _broken(errors: list[InputError]) -> Iterator[BrokenCase]:
    seen: Counter[Path] = Counter()
    for error in errors:
        seen[error.file] += 1
        name = f"unreadable~{seen[error.file]}" if seen[error.file] > 1 else "unreadable"
        cause = ": ".join(part for part in (error.place, error.cause) if part)
        yield BrokenCase(id=name, file=error.file, cause=cause, known_line=error.line)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
