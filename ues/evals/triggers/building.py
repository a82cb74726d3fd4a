"""From the entries of a case file to cases, whose names are the catalog's."""

from collections import Counter
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from ues.errors import InputError, UesError
from ues.evals.case import Case
from ues.evals.options import RunOptions
from ues.evals.triggers.cases import (
    BrokenCase,
    BrokenRoutingCase,
    Origin,
    RoutingCase,
    TriggerCase,
)
from ues.evals.triggers.judging import Acceptance, RivalGroup, uses_router
from ues.evals.triggers.naming import Names
from ues.evals.triggers.reading import CaseFile
from ues.evals.triggers.shapes import BY_STRUCTURE, NOTHING
from ues.skills.catalog import Catalog
from ues.skills.hosts import HOSTS
from ues.skills.skill import Skill

if TYPE_CHECKING:
    from ues.evals.verdicts.replay import ProjectVerdicts

_UNTIED = (
    "says whether a skill should fire, but not which; add a `skill` field, move the file into "
    "the skill's folder, or name it or its folder after the skill"
)


class _Meaning(NamedTuple):
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    either: tuple[str, ...]
    group: RivalGroup
    tied_by: str
    unreachable: tuple[str, ...]


class Builder:
    def __init__(self, catalog: Catalog, acceptance: Acceptance, options: RunOptions) -> None:
        self.names = Names(catalog)
        self._catalog = catalog
        self.ties: Counter[str] = Counter()
        """How many files were tied to their skill in each way."""
        self.unreachable: Counter[str] = Counter()
        """How many cases want a skill that no prompt can fire, by the note that says why."""
        self._acceptance = acceptance
        self._options = options
        self._groups: dict[Catalog, RivalGroup] = {}

    @cached_property
    def verdicts(self) -> "ProjectVerdicts | None":
        """None if an offline router judges."""
        if uses_router(self._options, self._catalog, self._acceptance):
            return None
        from ues.evals.verdicts.replay import ProjectVerdicts

        return ProjectVerdicts(self._options)

    def cases(self, case_file: CaseFile, *, is_named: bool) -> list[Case]:
        """A case for each entry, and for each agent that has recorded verdicts."""
        replays = self.verdicts.replays if self.verdicts else [None]
        if self.verdicts:
            self.verdicts.expect([entry.prompt for entry in case_file.entries])
        document, limit = case_file.document, case_file.max_skills
        file = document.file
        origin = Origin(document, limit, self._acceptance, self._acceptance.key(file), is_named)
        is_routing = case_file.shape.kind == "routing"
        sound, broken = (
            (RoutingCase, BrokenRoutingCase) if is_routing else (TriggerCase, BrokenCase)
        )
        # Most cases of a file have the same labels, so each set of them is worked out once.
        meaning_of = cache(_FileLabels(self, case_file).meaning)
        cases: list[Case] = []
        for entry in case_file.entries:
            meaning = entry.fault or meaning_of(
                entry.include, entry.exclude, entry.either, entry.should_trigger, entry.skill
            )
            if isinstance(meaning, str):
                cases.append(
                    broken(id=entry.id, file=file, cause=meaning, entry=entry, document=document)
                )
                continue
            meaning.group.enter(entry.prompt, limit)
            if meaning.unreachable and not entry.prompt.startswith(("/", "$")):
                self.unreachable.update(meaning.unreachable)
            cases += (
                sound(
                    id=entry.id + replay.id_suffix if replay else entry.id,
                    file=file,
                    include=meaning.include,
                    exclude=meaning.exclude,
                    either=meaning.either,
                    entry=entry,
                    origin=origin,
                    group=meaning.group,
                    tied_by=meaning.tied_by,
                    replay=replay,
                )
                for replay in replays
            )
        return cases

    def why_hidden(self, skill: Skill) -> list[str]:
        """A note for each judge of this run that no prompt can make fire the skill."""
        label = self.names.label(skill)
        replays = self.verdicts.replays if self.verdicts else []
        clients = {replay.setup.client for replay in replays if replay.setup}
        notes = [
            f"{label} cannot trigger in {host.title}, which does not list it for the model"
            for name, host in HOSTS.items()
            if name in clients and skill.is_hidden_from(name)
        ]
        if not skill.invocable and not (clients and clients <= HOSTS.keys()):
            return [f"{label} cannot trigger, since its author lets only people call it"]
        return notes

    def group(self, rivals: Catalog) -> RivalGroup:
        if rivals not in self._groups:
            self._groups[rivals] = RivalGroup(
                rivals, self._catalog, self.names, self._options, judges=not self.verdicts
            )
        return self._groups[rivals]


class _FileLabels:
    def __init__(self, builder: Builder, case_file: CaseFile) -> None:
        self._builder = builder
        self._names = builder.names
        self._case_file = case_file
        self._file = case_file.document.file

    def meaning(
        self,
        include: tuple[str, ...],
        exclude: tuple[str, ...],
        either: tuple[str, ...],
        said: bool | None,
        subject: str,
    ) -> _Meaning | str:
        """Or else why a case with these labels cannot be judged."""
        tied, how = self._tie if said is not None and not subject else (None, "")
        try:
            wanted = [self._names.skill(name, self._file) for name in include]
            unwanted = [self._names.skill(name, self._file) for name in exclude if name != NOTHING]
            others = [self._names.skill(name, self._file) for name in either]
            if said is not None:
                (wanted if said else unwanted).append(
                    tied or self._names.skill(subject, self._file)
                )
        except UesError as error:
            return str(error)
        if both := {skill.name for skill in wanted + others} & {skill.name for skill in unwanted}:
            return f"{min(both)} is both included and excluded"
        named = wanted + unwanted + others or self._skills_of_the_file
        rivals = self._names.rivals(named) if named else self._names.rivals_near(self._file)
        excluded = tuple(dict.fromkeys(skill.name for skill in unwanted))
        return _Meaning(
            tuple(dict.fromkeys(skill.name for skill in wanted)),
            (NOTHING, *excluded) if NOTHING in exclude else excluded,
            tuple(dict.fromkeys(skill.name for skill in others if skill not in wanted)),
            self._builder.group(rivals),
            how,
            tuple(why for skill in wanted for why in self._builder.why_hidden(skill)),
        )

    @cached_property
    def _skills_of_the_file(self) -> list[Skill]:
        """Where another tool's file says "none", it means none of the plugins that it tests."""
        if self._case_file.shape is not BY_STRUCTURE:
            return []
        names = dict.fromkeys(name for entry in self._case_file.entries for name in entry.include)
        return [skill for name in names if (skill := self._names.find(name, self._file))]

    @cached_property
    def _tie(self) -> tuple[Skill, str]:
        """The skill that the whole file is about. Without one, the whole file is at fault."""
        name, file = self._case_file.skill, self._file
        try:
            tie = (self._names.skill(name, file), "the file's field") if name else None
        except UesError as error:
            raise InputError(file, str(error)) from error
        if not (tie := tie or self._names.tie(file)):
            raise InputError(file, _UNTIED)
        self._builder.ties[tie[1]] += 1
        return tie
