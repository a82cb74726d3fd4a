"""Takes an agent through a task's later messages, and keeps the work of each turn."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.combining import combined
from ues.agents.conversation import Conversation
from ues.errors import UesError
from ues.evals.live.budget import HaltedError
from ues.evals.live.graders.base import Gaps, Grade, Work
from ues.evals.live.grading import Grading
from ues.evals.live.run import LiveRun
from ues.evals.live.saved_files import SavedFiles
from ues.evals.live.saved_trial import SavedTurn, Step, run_fields
from ues.evals.live.staging import Stage
from ues.evals.live.workspace import Tree, fresh_workspace

_SERVICE_IS_GONE = Gaps((), answer=False, tool_uses=False, service=True)


@dataclass
class Turns:
    """What one trial has come to so far. Its copies of the workspace last until `stack` closes."""

    live: LiveRun
    grading: Grading
    stage: Stage
    stack: ExitStack
    works: list[Work] = field(default_factory=list)
    saved: list[SavedTurn] = field(default_factory=list)
    known: dict[str, Grade] = field(default_factory=dict)
    """Grades that could not wait for the end, since a service moves on."""
    failure: UesError | None = None
    """Why a turn cannot be graded."""
    transcript: Sequence[Step] | None = ()

    def run(self, request: RunRequest, agent: Agent) -> tuple[AgentRun, HaltedError | None]:
        live, prompts = self.live, (request.prompt, *self.grading.task.later_prompts)
        recorder = live.recorder(request)
        if len(prompts) == 1:
            run, halted = live.execute(request, agent=agent)
        else:
            run, halted = self._converse(request, prompts, agent)
        self.transcript = recorder.exact
        return run, halted

    def _converse(
        self, request: RunRequest, prompts: Sequence[str], agent: Agent
    ) -> tuple[AgentRun, HaltedError | None]:
        live, runs, halted = self.live, list[AgentRun](), None
        conversation = Conversation(self._new_folder())
        left, before = request.limiting(agent.profile).timeout_seconds, self.stage.start
        for number, prompt in enumerate(prompts, 1):
            turn = replace(request, prompt=prompt, conversation=conversation, timeout_seconds=left)
            if runs:
                live.recorder(request).add_prompt(prompt)
            try:
                run, halted = live.execute(turn, agent=agent, part=number)
                runs.append(run)
                if halted or run.receipt.status == "error":
                    break
                before = self._keep(number, run, before)
            except UesError as error:
                if not runs:
                    raise
                # What was spent so far must still reach the summary.
                self.failure = error
                halted = error if isinstance(error, HaltedError) else None
                break
            left = max(round(left - (run.receipt.duration_ms or 0) / 1000, 1), 0.001)
        return combined(runs, request_digest=request.digest()), halted

    def _keep(self, number: int, run: AgentRun, before: Tree) -> Tree:
        """Returns the files as the turn left them."""
        live, stage, grading = self.live, self.stage, self.grading
        changed, lately = stage.changes(), stage.changes(before)
        live.isolation.make_links_relative(grading.task, stage.workspace, changed)
        graders = [grader for grader in grading.graders if grader.turn == number]
        folder = self._new_folder() if graders else stage.workspace
        after = Tree.snapshot(stage.workspace, folder) if graders else Tree.of_workspace(folder)
        said = (run.text, run.tool_uses, run.receipt.skills_loaded, run.is_text_cut)
        self.works.append(Work(folder, changed, *said, changed_in_turn=lately))
        sharing = len(grading.task.later_prompts) + 1
        self.saved.append(
            SavedTurn(
                **run_fields(run, live.redact),
                skills_loaded=run.receipt.skills_loaded,
                files=SavedFiles.of(stage.start, stage.workspace, changed, live.redact, sharing),
                changed_in_turn=live.redact.data(lately),
            )
        )
        if stage.has_service:
            urgent = [
                g for g in graders if g.is_affected_by(_SERVICE_IS_GONE) and not g.needs_judge
            ]
            grades = grading.grade_by(urgent, Work(stage.workspace, turns=self.works))
            self.known |= {each.digest: each.grade for each in grades}
        return after

    def restore(self, saved: Sequence[SavedTurn]) -> None:
        """Build the work of saved turns again, where a grader looks at it."""
        wanted = {grader.turn for grader in self.grading.graders}
        for number, turn in enumerate(saved, 1):
            folder = self.stage.workspace
            if number in wanted:
                folder = self.stack.enter_context(fresh_workspace(self.stage.start))
                turn.files.apply_to(folder)
            said = (turn.answer, turn.tool_uses, turn.skills_loaded, turn.is_answer_cut)
            work = Work(folder, turn.files.changed, *said, changed_in_turn=turn.changed_in_turn)
            self.works.append(work)

    def added_to(self, work: Work) -> Work:
        """The work of the whole trial, with its transcript and its turns."""
        parts: list[list[Step]] = [[]]
        for step in self.transcript or ():
            parts += [[]] if step.kind == "prompt" else []
            parts[-1].append(step)
        turns = [
            replace(turn, transcript=self.transcript and parts[min(index, len(parts) - 1)])
            for index, turn in enumerate(self.works)
        ]
        return replace(work, transcript=self.transcript, turns=turns)

    def _new_folder(self) -> Path:
        return self.stack.enter_context(fresh_workspace())
