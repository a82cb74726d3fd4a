"""From tasks and trigger cases to the trials of a run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import TypeGuard

from ues.documents import Document
from ues.errors import InputError, UesError
from ues.evals.case import Case
from ues.evals.live.graders.base import Grader
from ues.evals.live.graders.checks import SkillCheck, ToolCheck
from ues.evals.live.graders.runner import CommandRunner
from ues.evals.live.grading import Grading
from ues.evals.live.run import LiveRun
from ues.evals.live.skill_creator import read_evals
from ues.evals.live.staging import Stager
from ues.evals.live.task import Task
from ues.evals.live.task_file import read_tasks
from ues.evals.live.task_trial import TaskTrial
from ues.evals.live.trigger_trial import RoutingTrial, TriggerTrial
from ues.evals.live.workspace import Tree
from ues.evals.outcome import Mode
from ues.evals.triggers.cases import RoutingCase, TriggerCase
from ues.evals.triggers.naming import Names
from ues.evals.triggers.suite import SkillCases
from ues.skills.catalog import Catalog
from ues.skills.skill import Skill


class Planner:
    """Every case gets its first trial before any gets its second, so a cap thins all alike."""

    def __init__(self, live: LiveRun, skill_cases: SkillCases) -> None:
        self._live = live
        self._skill_cases = skill_cases
        self._numbers = range(1, live.live.runs + 1)
        self._folders = cache(self._noted_folders)
        self._under_test = cache(skills_under_test)

    def read(self, document: Document) -> list[Case]:
        """The trials of a file of tasks, ours or skill-creator's."""
        if "tasks" in document.data:
            return self.trials_of(read_tasks(document, self._live.options.project))
        return self.trials_of(self._evals(document))

    def trials_of(self, tasks: Sequence[Task], kind: type[TaskTrial] = TaskTrial) -> list[Case]:
        """The trials of the tasks of one file, in each mode."""
        firsts = [list(self._first_trials(task, kind)) for task in tasks]
        return [
            replace(trial, id=trial_id(trial.name, trial.mode, number), number=number)
            for number in self._numbers
            for index, modes in enumerate(firsts)
            # Neither mode always goes first, and finds the provider's cache cold.
            for trial in (modes if (number + index) % 2 else reversed(modes))
        ]

    def skills_named(self, names: tuple[str, ...] | None, file: Path) -> Mapping[str, Path]:
        return self._under_test(self._names, names, file)

    def can_grade(self, document: Document) -> bool:
        """Other tools' files of tasks look like ours, and skill-creator's need a judge."""
        if "tasks" not in document.data:
            return self._live.live.judge is not None
        tasks = (task for task in document.data["tasks"] if isinstance(task, dict))
        return any(task.keys() & {"grader", "checks", "expectations", "plan"} for task in tasks)

    def with_triggers_live(self, cases: Sequence[Case]) -> list[Case]:
        planned: list[Case] = []
        for _, group in groupby(cases, key=lambda case: case.file):
            of_file = list(group)
            prompts = [case for case in of_file if self._needs_trials(case)]
            planned += [case for case in of_file if not self._needs_trials(case)]
            planned += [self._trigger(case, number) for number in self._numbers for case in prompts]
        return planned

    def _needs_trials(self, case: Case) -> TypeGuard[TriggerCase]:
        if not isinstance(case, TriggerCase):
            return False
        return not (case.replay and self._live.live.records_triggers)

    def _trigger(self, case: TriggerCase, number: int) -> TriggerTrial:
        self._live.require_events("a trigger case")
        return (RoutingTrial if isinstance(case, RoutingCase) else TriggerTrial)(
            id=trial_id(case.id, "ues", number),
            file=case.file,
            name=case.id,
            number=number,
            prompt=case.prompt,
            fixture=Tree(),
            skills=self._folders(case.rivals),
            live=self._live,
            case=case,
        )

    def _noted_folders(self, catalog: Catalog) -> dict[str, Path]:
        folders = _folders(catalog)
        self._live.conditions.add_skills(folders)
        return folders

    def _require_fit(self, task: Task) -> None:
        live, client = self._live, self._live.profile.new_client()
        if any(grader.needs_judge for grader in task.graders):
            live.require_judge()
        if any(grader.needs_events for grader in task.graders):
            live.require_events("a check on a tool or a skill")
        for grader in task.graders if client.tool_names else ():
            grader.check_tools(client.tool_names or ())
        if task.later_prompts and client.conversation_files is None:
            raise UesError(f"the client {live.profile.client} cannot continue a conversation")
        task.environment.require_fit(live.profile)
        for grader in task.graders:
            if isinstance(grader, ToolCheck):
                task.environment.require_tool(grader, task, live.profile)

    def _first_trials(self, task: Task, kind: type[TaskTrial]) -> Iterator[TaskTrial]:
        live, prompt = self._live, task.prompt
        if task.plan:
            from ues.evals.live.plan_trial import PlanTrial

            kind = PlanTrial
        if task.environment.instructions and not live.profile.new_client().appends_instructions:
            prompt = f"{task.environment.instructions}\n\n{prompt}"
        try:
            self._require_fit(task)
            skills = self._skills(task)
            live.conditions.add_skills(skills)
            graders = tuple(self._with_real_name(grader, task, skills) for grader in task.graders)
        except UesError as error:
            raise task.document.error(str(error), *task.steps) from error
        by_mode: dict[Mode, tuple[Grader, ...]] = {"ues": graders}
        # Without the skills, a check that one was loaded would fail by definition.
        others = tuple(grader for grader in graders if not grader.needs_skills)
        if (others or task.plan) and (skills or live.live.mode == "baseline"):
            by_mode["baseline"] = others
        confine = partial(live.isolation.for_graders, task)
        runner = CommandRunner(
            env=live.grader_env,
            editable=task.editable,
            confine=confine,
            pythons=partial(live.isolation.pythons_of, task),
        )
        access = live.isolation.for_agent(task, skills)
        if task.environment.image:
            live.image = task.environment.image
        elif not task.defect:
            live.has_tasks = True
        stager = Stager(task, live)
        gradings = {
            len(each): Grading(task, each, runner, live.ask_judge, stager)
            for each in by_mode.values()
        }
        for mode, each in by_mode.items():
            if live.live.mode in (mode, "both"):
                yield kind(
                    id=trial_id(task.id, mode, 1),
                    file=task.document.file,
                    mode=mode,
                    must_pass=task.must_pass and mode == "ues",
                    name=task.id,
                    number=1,
                    prompt=prompt,
                    fixture=task.fixture,
                    skills=skills if mode == "ues" else {},
                    live=live,
                    grading=gradings[len(each)],
                    access=access,
                    leaked_skill=_leaked(task, skills) if mode == "baseline" else None,
                )

    def _skills(self, task: Task) -> Mapping[str, Path]:
        if (skills := task.skill_folders) is None:
            skills = self.skills_named(task.skills, task.document.file)
        names = {folder: name for name, folder in skills.items()}
        for path in task.answers:
            for folder in filter(names.__contains__, path.parents):
                if not path.is_relative_to(folder / "evals"):
                    raise UesError(
                        f"{path.name} would reach the agent with the skill {names[folder]}; "
                        "move it under that skill's evals/"
                    )
        return skills

    def _with_real_name(self, check: Grader, task: Task, skills: Mapping[str, Path]) -> Grader:
        if not isinstance(check, SkillCheck):
            return check
        name = self._names.skill(check.skill, task.document.file).name
        if name not in skills:
            raise UesError(f"a check names {name}, which is not among the task's skills")
        return check.model_copy(update={"skill": name})

    def _evals(self, document: Document) -> list[Task]:
        skill = self._subject(document)
        return read_evals(document, skill.id, skill.folder)

    def _subject(self, document: Document) -> Skill:
        if name := document.data.get("skill_name"):
            try:
                return self._names.skill(str(name), document.file)
            except UesError as error:
                raise document.error(str(error), "skill_name") from error
        if tie := self._names.tie(document.file):
            return tie[0]
        raise InputError(document.file, "does not say which skill it tests; add skill_name")

    @cached_property
    def _names(self) -> Names:
        return Names(self._skill_cases.catalog)


def skills_under_test(names: Names, wanted: Sequence[str] | None, file: Path) -> dict[str, Path]:
    """The folder of each; with none named, of all that ship with the skills nearest to `file`."""
    if wanted is None:
        return _folders(names.rivals_near(file))
    chosen = (names.skill(name, file) for name in wanted)
    return {skill.name: skill.folder.resolve() for skill in chosen}


def _leaked(task: Task, skills: Mapping[str, Path]) -> str | None:
    """A file of the fixture that is one of the skills, a copy of one, or one of its references."""
    references = {folder / "references" for folder in skills.values()}
    for name, source in task.fixture.sources.items():
        if source.name != "SKILL.md":
            # Only skill-creator's input files come from a skill's own folder.
            if task.fixture_folder is None and not references.isdisjoint(source.parents):
                return name
            continue
        declared = re.search(r"^name:\W*([\w:-]+)", task.fixture.text_of(name) or "", re.M)
        if source.parent.name in skills or (declared and declared[1] in skills):
            return name
    return None


def trial_id(name: str, mode: Mode, number: int) -> str:
    return f"{name}[{mode}-{number}]"


def _folders(catalog: Catalog) -> dict[str, Path]:
    return {skill.name: skill.folder.resolve() for skill in catalog.skills}
