"""From what the user named to the cases of a run, each with an id that is the same anywhere."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ues import bundled
from ues.errors import InputError, UesError, counted, location, suggestion
from ues.evals.case import Case
from ues.evals.casefiles import read_cases, read_found_tasks
from ues.evals.options import RunOptions
from ues.evals.outcome import Outcome
from ues.evals.triggers.suite import SkillCases

if TYPE_CHECKING:
    from ues.evals.comparing.against import ReferenceArm
    from ues.evals.live.run import LiveRun

OWN_SKILLS = "skills"


@dataclass(frozen=True, slots=True)
class PlannedCase:
    case: Case
    suite: str
    file_id: str
    """`suite/file`."""
    file: str

    @property
    def id(self) -> str:
        return f"{self.file_id}::{self.name}"

    @property
    def name(self) -> str:
        """The case's id, escaped where the locale lacks a letter: pytest puts it in a variable."""
        name, encoding = self.case.id, sys.getfilesystemencoding()
        if name.isascii():
            return name
        return name.encode(encoding, "backslashreplace").decode(encoding)

    @property
    def task(self) -> str:
        return f"{self.file_id}::{self.case.task}"

    def result(self, outcome: Outcome) -> Outcome:
        """The outcome, labelled with the case that it came from."""
        case = self.case
        return Outcome(
            outcome.status,
            outcome.message,
            outcome.evidence,
            outcome.metrics,
            outcome.token_basis,
            outcome.judge,
            outcome.source,
            outcome.accepted,
            id=self.id,
            case=case.id,
            task=self.task,
            mode=case.mode,
            must_pass=case.must_pass,
            file=self.file,
            suite=self.suite,
            kind=case.kind,
            digest=case.digest(),
            earlier_digests=case.earlier_digests(),
        )


@dataclass(frozen=True)
class Suite:
    name: str
    folder: Path
    """What the ids of its files are relative to."""
    path: Path | None
    """A case file or a folder of them; None for the project's own catalog."""
    is_bundled: bool = False

    def origin(self) -> str:
        if self.path is None:
            return "the project's own catalog"
        return "bundled" if self.is_bundled else location(self.path)


@dataclass
class Selection:
    """Every case of the suites that were named, before pytest filters any."""

    options: RunOptions
    cases: dict[str, PlannedCase] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was picked, for the header."""
    suites: list[Suite] = field(default_factory=list)
    is_whole: bool = False
    """Whether it has all the cases of the project's own skills."""

    @classmethod
    def load(
        cls,
        names: Iterable[str],
        options: RunOptions,
        here: Path,
        live: "LiveRun | None" = None,
        reference: "ReferenceArm | None" = None,
    ) -> "Selection":
        """`here` is the folder that the command ran in."""
        selection = cls(options)
        readers: dict[bool, SkillCases] = {}
        for suite in dict.fromkeys(find_suite(name, options.project.root, here) for name in names):
            if suite.is_bundled not in readers:
                readers[suite.is_bundled] = SkillCases(options, bundled=suite.is_bundled)
            cases = _read(suite, options, readers[suite.is_bundled], live)
            if not cases:
                raise UesError(f"the suite {suite.name!r} ({suite.origin()}) has no cases")
            selection._add(suite, reference.with_reference(cases) if reference else cases)
        selection.notes += [note for reader in readers.values() for note in reader.notes()]
        selection.is_whole = any(reader.is_whole for reader in readers.values())
        return selection

    def _add(self, suite: Suite, cases: list[Case]) -> None:
        self.suites.append(suite)
        is_auto = self.options.live and self.options.live.is_auto
        number = len({(case.file, case.task) for case in cases} if is_auto else cases)
        self.notes.append(f"suite {suite.name} ({suite.origin()}): {counted(number, 'case')}")
        names = {file: self._names(suite, file) for file in {case.file for case in cases}}
        for case in cases:
            planned = PlannedCase(case, suite.name, *names[case.file])
            first = self.cases.setdefault(planned.id, planned).case
            if first is not case and (first.file, first.digest()) != (case.file, case.digest()):
                cause = f"has the same id, {planned.id}, as {location(first.file)}; rename one"
                raise InputError(case.file, cause)

    def _names(self, suite: Suite, file: Path) -> tuple[str, str]:
        """A file's id, and its path as results give it."""
        inside = file.is_relative_to(suite.folder)
        within = file.relative_to(suite.folder) if inside else Path(*file.parts[-2:])
        file_id = Path(suite.name, within).as_posix()
        root = self.options.project.root
        in_project = file.is_relative_to(root) and not suite.is_bundled
        return file_id, file.relative_to(root).as_posix() if in_project else file_id


def _read(
    suite: Suite, options: RunOptions, reader: SkillCases, live: "LiveRun | None"
) -> list[Case]:
    if live is None:
        return read_cases(suite.path, options, reader, None) if suite.path else reader.discover()
    from ues.evals.live.planning import Planner

    planner = Planner(live, reader)
    if suite.path:
        return planner.with_triggers_live(read_cases(suite.path, options, reader, planner))
    read_tasks = partial(read_found_tasks, options=options, skill_cases=reader, planner=planner)
    return planner.with_triggers_live(reader.discover(read_tasks))


def parts_of(suites: list[Suite]) -> dict[str, list[str]]:
    """For each suite that was named only in part, the files or folders of it that were named."""
    whole = {suite.name for suite in suites if suite.path in (None, suite.folder)}
    parts: dict[str, set[str]] = {}
    for suite in suites:
        if suite.path and suite.name not in whole:
            part = Path(suite.name, suite.path.relative_to(suite.folder))
            parts.setdefault(suite.name, set()).add(part.as_posix())
    return {name: sorted(parts[name]) for name in sorted(parts)}


def find_suite(name: str, root: Path, here: Path) -> Suite:
    """A name is looked up in the project, then among the bundled suites, then taken as a path."""
    if name == OWN_SKILLS:
        return Suite(name, root, None)
    named = {
        folder.name: folder.resolve()
        for parent in (bundled.SUITES, root / "suites")
        for folder in parent.glob("[!._]*")
        if folder.is_dir()
    }
    path = named.get(name) or (here / name).resolve()
    first, _, rest = name.partition("/")
    if first in named and not path.exists():
        path = named[first] / rest  # a file of a suite, as its id names it
    if not name or not path.exists():
        known = sorted({OWN_SKILLS, *named})
        raise UesError(
            f"no suite, file or folder is called {name!r}{suggestion(name, known)}; "
            f"the suites are {', '.join(known)}"
        )
    folder = path if path.is_dir() else path.parent
    # A file keeps its id whether it is reached by its suite's name or by its path.
    for suite_name, suite_folder in named.items():
        if folder.is_relative_to(suite_folder):
            return Suite(suite_name, suite_folder, path, folder.is_relative_to(bundled.SUITES))
    if folder.is_relative_to(root):
        return Suite(folder.relative_to(root).as_posix(), folder, path)
    return Suite(folder.name, folder, path)
