"""The skill that an author is working on, with its rivals and the cases that it already has."""

from dataclasses import dataclass
from functools import cached_property

from ues.errors import UesError
from ues.evals.options import RunOptions
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.judging import RivalGroup
from ues.evals.triggers.suite import SkillCases
from ues.skills.skill import Skill

NEIGHBOURS = 5


@dataclass(frozen=True)
class Subject:
    skill: Skill
    group: RivalGroup
    cases: list[TriggerCase]
    """Of all the skills that compete with it."""

    @classmethod
    def find(cls, name: str, options: RunOptions) -> "Subject":
        suite = SkillCases(options)
        cases = suite.discover()
        skill, group = suite.skill_and_group(name)
        if not skill.description:
            raise UesError(f"{skill.name} has no description to work from; see: ues skills lint")
        if not skill.invocable:
            raise UesError(f"no prompt can fire {skill.name}, since only people may call it")
        own = [case for case in cases if isinstance(case, TriggerCase) and case.group is group]
        return cls(skill, group, own)

    @property
    def label(self) -> str:
        """Its name as a case file has to spell it."""
        return self.group.labels([self.skill.name])[0]

    @cached_property
    def neighbours(self) -> list[Skill]:
        """The skills that are most like it."""
        others = {
            s.name: s for s in self.group.rivals.skills if s is not self.skill and s.invocable
        }
        ranked = self.group.router.route(self.skill.description).ranked
        names = dict.fromkeys([*(each.name for each in ranked if each.name in others), *others])
        return [others[name] for name in names][:NEIGHBOURS]

    @property
    def own_cases(self) -> list[TriggerCase]:
        """Those that want the skill, or exclude it by name."""
        return [case for case in self.cases if self.skill.name in case.labels.named]
