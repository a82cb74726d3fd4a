"""The reference arm of `--ues-against`: today's cases with a ref's skills and instructions."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ues.context.features import select_features
from ues.errors import UesError, first_few
from ues.evals.case import Case
from ues.evals.comparing.past import Past
from ues.evals.live.graders.base import Grader
from ues.evals.live.graders.checks import SkillCheck
from ues.evals.live.planning import trial_id
from ues.evals.live.plugin_eval.graders import ToolUsedGrader
from ues.evals.live.run import LiveRun
from ues.evals.live.task_trial import TaskTrial
from ues.evals.live.trial import Trial
from ues.evals.outcome import Outcome
from ues.evals.provenance import Against
from ues.git import commit_of, repository_root

PROFILE_PREFIX = "profile:"
"""No git ref has a colon in its name."""


def commit_against(ref: str, root: Path) -> str | None:
    """The commit that `--ues-against` names; None if it names a profile."""
    if ref.startswith(PROFILE_PREFIX):
        return None
    if not (repository_root(root) / ".git").exists():
        raise UesError(f"--ues-against {ref} needs a git repository, and {root} is in none")
    return commit_of(ref, root)


class ReferenceArm:
    """Adds a trial of the reference beside each trial with the skills."""

    def __init__(self, live: LiveRun, ref: str, commit: str | None) -> None:
        self._today, self._ref, self._commit = live, ref, commit
        self._options = options = live.options
        self._past = Past(live, ref, commit) if commit else None
        if self._past:
            self.live = live.other_arm(self._past.profile, options.profile, options.without)
        else:
            self._options = replace(options, profile=ref.removeprefix(PROFILE_PREFIX), without=())
            if self._options.profile not in ("v10", "v11"):
                raise UesError(f"--ues-against {ref}: the profiles are v10 and v11")
            self.live = live.other_arm(live.profile, self._options.profile, ())

    def close(self) -> None:
        if self._past:
            self._past.scratch.cleanup()

    def with_reference(self, cases: Sequence[Case]) -> list[Case]:
        planned: list[Case] = []
        firsts: dict[tuple[Path, str], tuple[int, Trial | None]] = {}
        for case in cases:
            if not (isinstance(case, Trial) and case.mode == "ues"):
                planned.append(case)
                continue
            if (case.file, case.name) not in firsts:
                firsts[case.file, case.name] = len(firsts), self._reference_trial(case)
            index, twin = firsts[case.file, case.name]
            both: list[Case] = [case]
            if twin:
                name = trial_id(case.name, "reference", case.number)
                both.append(replace(twin, id=name, number=case.number))
            # Neither arm always goes first, and finds the provider's cache cold.
            planned += both if (case.number + index) % 2 else reversed(both)
        return planned

    def note(self) -> str:
        """What is being tested. Raises `UesError` if that is a change which no trial would see."""
        if not self._past:
            self._require_other_features()
            return f"reference: the profile {self._options.profile}"
        changed, unseen = self._past.differences()
        if (unused := self._past.changed_unused_skills()) and not changed:
            raise UesError(
                f"{first_few(unused)} changed since {self._ref}, but no trial is given that skill: "
                "add a task or a trigger case that has it"
            )
        if unseen and not changed:
            raise UesError(
                f"{first_few(unseen)} changed since {self._ref}, but no trial is given that file: "
                "put it in a task's fixture, or name it in the agent's args"
            )
        untested, raised = self._past.shared_settings
        if shared := untested or ([] if changed else raised):
            raise UesError(
                f"{first_few(shared)} changed since {self._ref}, but both arms run with today's: "
                "write a summary of each version, and give the two to ues compare or ues-ablation"
                + (f", or test {first_few(changed)} against a ref with today's" if changed else "")
            )
        note = f"reference: {self._ref} ({self._commit:.10}), which differs in "
        note += first_few(changed) if changed else "no skill or instruction, so the arms are equal"
        note += f"; changed, but today's in both arms: {first_few(raised)}" if raised else ""
        if ignored := sorted(self._past.lent):
            note += f"; not in git, so today's in both arms: {first_few(ignored)}"
        unseen = unused + unseen
        return note + (f"; changed, but given to no trial: {first_few(unseen)}" if unseen else "")

    def provenance(self, outcomes: Iterable[Outcome]) -> Against:
        conditions = self.live.conditions.provenance(outcomes)
        return Against(
            ref=self._ref,
            commit=self._commit,
            profile=self._options.profile,
            without=sorted(set(self._options.without)),
            skill_digests=conditions["skill_digests"],
            agent_digest=conditions["agent_digest"],
            tolerance=self.live.live.tolerance,
        )

    def _require_other_features(self) -> None:
        today, name = self._today.options, self._options.profile
        if select_features(name, ()) == select_features(today.profile, today.without):
            raise UesError(f"--ues-against {self._ref}: the candidate has that profile too")
        if not self._today.profile.new_client().in_process_agent(today.project):
            raise UesError(f"--ues-against {self._ref}: a profile changes only the built-in agent")

    def _reference_trial(self, trial: Trial) -> Trial | None:
        """None if all that the task checks is the use of a skill that the ref lacks."""
        twin = replace(trial, mode="reference", must_pass=False, live=self.live)
        if past := self._past:
            skills = past.skills(trial)
            # A Harbor task keeps the skills in its image only in a trial with its very own.
            has_own = isinstance(trial, TaskTrial) and trial.grading.task.skill_folders is not None
            if not (has_own and past.digests(skills) == past.digests(trial.skills)):
                twin = replace(twin, skills=skills)
        self.live.conditions.add_skills(twin.skills)
        if not isinstance(twin, TaskTrial):
            return twin
        graders = tuple(
            grader
            for grader in twin.grading.graders
            if not _needs_new_skill(grader, trial.skills, twin.skills)
        )
        grading = replace(twin.grading, graders=graders, ask_judge=self.live.ask_judge)
        twin = replace(twin, grading=grading)
        if past:
            hidden = {*twin.access.hide, *past.copies_of(twin.access.hide), *twin.skills.values()}
            access = replace(twin.access, hide=tuple(sorted(hidden)))
            fixture = past.fixture(twin.fixture, grading.task.fixture_folder)
            twin = replace(twin, access=access, fixture=fixture)
        return twin if graders or grading.task.plan else None


def _needs_new_skill(grader: Grader, today: Iterable[str], then: Collection[str]) -> bool:
    """The reference would fail such a grader by definition, and the candidate look better."""
    if isinstance(grader, ToolUsedGrader):
        return any(map(grader.wants_load_of, today)) and not any(map(grader.wants_load_of, then))
    return isinstance(grader, SkillCheck) and grader.skill not in then
