"""A trial of a task: the agent works on a fixture, and what it did is graded."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, ClassVar, Self

from ues.agents.agent import Access, Agent, AgentRun, RunRequest
from ues.agents.receipt import Receipt
from ues.errors import InputError, UesError, first_few
from ues.evals.live.budget import HaltedError
from ues.evals.live.graders.base import Gaps, Grade, Work
from ues.evals.live.graders.checks import SUBAGENT_TOOLS
from ues.evals.live.grading import Grading, outcome_of
from ues.evals.live.run import failure_of
from ues.evals.live.saved_files import SavedFiles
from ues.evals.live.saved_trial import EVIDENCE_KEY, NamedGrade, SavedTrial
from ues.evals.live.staging import NewWorkspace, Stage
from ues.evals.live.trial import AWAITS_JUDGE, Assessment, Trial
from ues.evals.live.turns import Turns
from ues.evals.live.workspace import fresh_workspace
from ues.evals.metrics import BUILT_IN_METRICS, SCORE
from ues.evals.outcome import Outcome
from ues.hashing import json_digest
from ues.redaction import Redactor

_LEEWAY_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class TaskTrial(Trial):
    kind: ClassVar[str] = "live"

    grading: Grading
    access: Access
    leaked_skill: str | None = None
    """For a trial without skills: a file of the fixture that is part of one."""
    turns: Turns | None = None
    """Set in the copy that `staged` gives."""

    @property
    def starting_point(self) -> str:
        return self.grading.task.starting_point(self.fixture)

    @property
    def judged_by(self) -> str:
        if any(grader.needs_judge for grader in self.grading.graders):
            return f"{self.live.label}, graded by {self.live.live.judge}"
        return self.live.label

    def definition(self) -> object:
        return self.grading.task.definition

    def earlier_digests(self) -> list[str]:
        definition = self.grading.task.first_version_definition
        return [json_digest(definition)[:16]] if definition else []

    def line(self) -> int | None:
        return self.grading.task.document.line(*self.grading.task.steps)

    def run(self, **fixtures: Any) -> Outcome:
        return with_score(super().run(**fixtures))

    def prepare(self) -> None:
        if self.leaked_skill:
            cause = f"its workspace would hold {self.leaked_skill}, a part of a skill under test"
            raise UesError(f"this is no trial without skills: {cause}")
        if not (self.grading.task.environment.image or self.grading.task.defect):
            self.live.require_sandbox()
        self.require_sound_grading()
        self.live.conditions.require_same_skills(self.skills)

    def require_sound_grading(self) -> None:
        if self.grading.defect:
            raise UesError(self.grading.defect)

    @contextmanager
    def staged(self) -> Iterator[tuple["TaskTrial", Path]]:
        with self._staged(self.live.workspace) as trial:
            yield trial, trial.stage.workspace

    @property
    def stage(self) -> Stage:
        assert self.turns
        return self.turns.stage

    def agent(self, model: str | None = None) -> Agent:
        watched = any(grader.needs_events for grader in self.grading.task.graders)
        return self.live.agent_with(watched=watched, model=model)

    def completed(self, request: RunRequest) -> RunRequest:
        """The request with all that the task adds to it."""
        task, env = self.grading.task, self.stage.env
        environment = task.environment
        sandbox = self.access.sandbox or self.live.isolation.container_of(task)
        return replace(
            request,
            access=replace(self.access, env={**self.access.env, **env}, sandbox=sandbox),
            mcp_servers=environment.servers_for(task, {**self.live.grader_env, **env}),
            timeout_seconds=environment.timeout_seconds,
            max_turns=environment.max_turns,
            added_instructions=environment.instructions,
        )

    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]:
        assert self.turns
        return self.turns.run(self.completed(request), self.agent())

    def assess(self, run: AgentRun, workspace: Path, *, has_events: bool) -> Assessment:
        assert self.turns
        receipt, stage = run.receipt, self.stage
        if self.turns.failure:
            raise self.turns.failure
        try:
            changed, files = self.collect_work()
        except (InputError, OSError) as error:
            reason = f"the agent left a workspace that cannot be read: {error}"
            return Assessment(Outcome("failed", reason))
        if self._is_graded(receipt):
            said = (run.text, run.tool_uses, receipt.skills_loaded, run.is_text_cut)
            assessment = self._graded(Work(workspace, changed, *said), receipt)
        elif _ran_out(receipt, has_worked=has_events or bool(changed)):
            assessment = Assessment(Outcome("failed", f"the agent did not finish: {receipt.error}"))
        else:
            failure = str(failure_of(receipt))
            assessment = Assessment(Outcome("error", failure, source=self.live.source))
        return replace(
            assessment, files=files, turns=self.turns.saved, had_service=stage.has_service
        )

    def collect_work(self) -> tuple[list[str], SavedFiles]:
        """The files that the agent changed, by name and as they are saved."""
        stage, changed = self.stage, self.stage.changes()
        self.live.isolation.make_links_relative(self.grading.task, stage.workspace, changed)
        return changed, SavedFiles.of(stage.start, stage.workspace, changed, self.live.redact)

    def restore_work(self, files: SavedFiles) -> None:
        files.apply_to(self.stage.workspace)

    def finish(self, earlier: Outcome) -> Outcome | None:
        try:
            saved = SavedTrial.load(self.live.store, earlier.evidence.get(EVIDENCE_KEY, ""))
            return self.regrade(earlier, saved)
        except UesError:
            return None

    def regrade(self, earlier: Outcome, saved: SavedTrial) -> Outcome:
        """Grade saved work with today's graders. Raises `UesError` if it cannot be built again."""
        if saved.starting_point != self.starting_point:
            raise UesError(
                "the task's prompt, fixture or set-up has changed since the agent worked on it"
            )
        self._require_same_time(saved.receipt)
        if saved.files is None or not self._is_graded(saved.receipt):
            return earlier
        self.require_sound_grading()
        standing = self._grades_that_stand(saved)
        with self._staged(fresh_workspace) as trial:
            assert trial.turns
            trial.turns.restore(saved.turns)
            trial.turns.known, trial.turns.transcript = standing, saved.transcript
            trial.restore_work(saved.files)
            workspace = trial.stage.workspace
            said = (saved.answer, saved.tool_uses, saved.receipt.skills_loaded, saved.is_answer_cut)
            assessment = trial._graded(Work(workspace, saved.files.changed, *said), saved.receipt)
        verdict, message = assessment.outcome, self.live.redact(assessment.outcome.message)
        stale = {AWAITS_JUDGE, *(key for each in saved.grades for key in each.grade.details)}
        outcome = replace(
            earlier,
            status=verdict.status,
            message=message,
            evidence={k: v for k, v in earlier.evidence.items() if k not in stale}
            | verdict.evidence,
            metrics={k: v for k, v in earlier.metrics.items() if k in BUILT_IN_METRICS}
            | verdict.metrics,
            judge=self.judged_by,
            source="synthetic" if "synthetic" in (saved.receipt.source, verdict.source) else "live",
        )
        update = {"status": verdict.status, "message": message, "grades": assessment.grades}
        return self.saved(outcome, saved.model_copy(update=update))

    @contextmanager
    def _staged(self, new_workspace: NewWorkspace) -> Iterator[Self]:
        with ExitStack() as stack:
            stage = stack.enter_context(self.grading.stager.of(self.fixture).stage(new_workspace))
            grading = self.grading.on(stage)
            yield replace(self, grading=grading, turns=Turns(self.live, grading, stage, stack))

    def _require_same_time(self, receipt: Receipt) -> None:
        """The outcome gets today's digest, so it must be one that today's time limit could give."""
        task, taken = self.grading.task, (receipt.duration_ms or 0) / 1000
        limit = min(self.live.profile.timeout_seconds, task.environment.timeout_seconds or inf)
        # Starting and ending a client take a while.
        leeway = max(_LEEWAY_SECONDS, limit / 10)
        missed_by = limit - taken if receipt.ending == "timeout" else taken - limit
        if missed_by > leeway and not task.plan:
            raise UesError(f"the time limit is now {limit:g} s, and the agent ran for {taken:.0f}")

    def _is_graded(self, receipt: Receipt) -> bool:
        is_cut_short = receipt.ending == "turn-limit" and self.grading.task.is_graded_as_it_is
        return receipt.status != "error" or is_cut_short

    def _grades_that_stand(self, saved: SavedTrial) -> dict[str, Grade]:
        """Those that needed a service, whose state is gone. Raises if a grader lacks its input."""
        earlier, standing = {each.digest: each.grade for each in saved.grades}, {}
        has_hidden_calls = self.live.profile.new_client().hides_subagent_events and any(
            use.name.lower() in SUBAGENT_TOOLS for use in saved.tool_uses
        )
        for grader in self.grading.graders:
            is_new = self.grading.task.digest_of(grader) not in earlier
            if grader.needs_events and is_new and has_hidden_calls:
                raise UesError(f"the grader {grader.type} cannot see what the agent's subagent did")
            part = saved.turns[grader.turn - 1] if grader.turn else saved
            files = part.files.missing if part.files else []
            masked = {*part.masked, *({"transcript"} & {*saved.masked})}
            gaps = Gaps(files, *(name in masked for name in ("answer", "toolUses", "transcript")))
            if grader.is_affected_by(gaps):
                raise UesError(
                    f"the grader {grader.type} needs what was too large to save or held a secret: "
                    f"{first_few([*files, *sorted(masked)])}"
                )
            if grader.is_affected_by(gaps._replace(service=saved.had_service)):
                if (digest := self.grading.task.digest_of(grader)) not in earlier:
                    cause = "has changed, and may need the trial's service, whose state is gone"
                    raise UesError(f"the grader {grader.type} {cause}")
                standing[digest] = earlier[digest]
        return standing

    def _graded(self, work: Work, receipt: Receipt) -> Assessment:
        assert self.turns
        live = self.live
        try:
            if not (receipt.sandbox and receipt.sandbox.confines_reads):
                self._require_no_peeking(work)
            grades = self.grading.grade(self.turns.added_to(work), self.turns.known)
        except UesError as error:
            awaits = {AWAITS_JUDGE: True} if isinstance(error, HaltedError) else {}
            evidence = awaits | live.judge_spending()
            return Assessment(Outcome("error", str(error), evidence, source=live.source))
        grades = [_redacted(each, live.redact) for each in grades]
        outcome = outcome_of(self.grading.task, work, grades)
        evidence = live.redact.data(outcome.evidence) | live.judge_spending()
        return Assessment(replace(outcome, evidence=evidence, source=live.source), grades=grades)

    def _require_no_peeking(self, work: Work) -> None:
        """Where nothing stops an agent from reading the answers, this notices the plainest way."""
        said = "\n".join(text for use in work.tool_uses for text in use.texts())
        for path in self.grading.task.answers:
            if str(path) in said or path.as_posix() in said:
                raise UesError(f"the agent reached for {path.name}, which holds the answers")


def with_score(outcome: Outcome) -> Outcome:
    """A trial that failed before it was graded scores 0, and an error has no score."""
    score = outcome.metrics.get(SCORE.name, float(outcome.status == "passed"))
    known = None if outcome.status == "error" else score
    return replace(outcome, metrics=outcome.metrics | {SCORE.name: known})


def _ran_out(receipt: Receipt, *, has_worked: bool) -> bool:
    """Whether the agent itself used up its turns, its time or its output.

    A timeout with no sign of work, or while the client retried a request, is the provider's.
    """
    is_out_of_time = receipt.ending == "timeout" and receipt.failure_class == "TIMEOUT"
    return receipt.ending in ("turn-limit", "output-limit") or (is_out_of_time and has_worked)


def _redacted(named: NamedGrade, redact: Redactor) -> NamedGrade:
    grade = named.grade
    texts = {"reason": redact(grade.reason), "details": redact.data(grade.details)}
    return named.model_copy(update={"grade": grade.model_copy(update=texts)})
