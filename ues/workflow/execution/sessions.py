"""Runs a fresh agent in a role, through provider failures, loops and compaction."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from ues.agents.agent import Access, Agent, AgentRun, RunRequest
from ues.agents.events import Compacting, Event, ToolCalled
from ues.agents.recovery import Ending, LoopWatch, Try, run_with_recovery
from ues.context.sections import Section
from ues.files import read_text
from ues.skills.catalog import BUNDLED
from ues.workflow.execution.agent_selection import AgentSelector, NoModelError
from ues.workflow.execution.attempt import Attempt, AttemptError, NextStep
from ues.workflow.items import progress
from ues.workflow.items.context_pack import Packer

_NEXT_STEP: dict[Ending, NextStep] = {
    "fail-task": "retry",
    "fail-retryable": "leave",
    "fail-fast": "stop",
}


@cache
def role_prompt(role: str) -> str:
    return read_text(BUNDLED.with_name("agents") / f"{role}.md").split("---\n", 2)[2].strip()


def _failed(run: AgentRun, error: str, failure_class: str) -> AgentRun:
    update = {"status": "error", "error": error, "failure_class": failure_class}
    return replace(run, receipt=run.receipt.model_copy(update=update))


@dataclass
class Sessions:
    """The sessions of one role within one attempt."""

    attempt: Attempt
    selector: AgentSelector
    packer: Packer
    workspace: Path
    role: str
    addendum: str = ""
    """What the role is told beyond the task's own pack."""
    access: Access = field(default_factory=Access)
    was_confined = True
    """Whether no session so far could have written outside the workspace."""
    _awaits_resumption = False

    def run(self) -> str:
        """Run the agent, and return its final message, which is a report and proves nothing."""
        attempt = self.attempt
        try:
            models = self.selector.models(self.role, attempt.task, attempt.record["failures"] + 1)
        except NoModelError as error:
            raise AttemptError(str(error), "leave") from error
        run, ending = run_with_recovery(self._session, *models)
        if ending:
            reason = f"the {self.role} failed ({run.receipt.failure_class}): {run.receipt.error}"
            raise AttemptError(reason, _NEXT_STEP[ending])
        return run.text

    def _session(self, this: Try) -> AgentRun:
        attempt = self.attempt
        agent = self.selector.agent(attempt.task, this.model)
        words = (self.role, this.model and f"on {this.model}", this.action and f"({this.action})")
        attempt.show_progress(" ".join(filter(None, words)))
        resumption = self._checkpoint() if this.compact else ""
        # The built-in agent refuses a repeated call itself, and gives up only if that is no help.
        watch = None if agent.profile.client == "builtin" else LoopWatch()

        def observe(event: Event) -> bool:
            if isinstance(event, Compacting):
                self._checkpoint()
            elif isinstance(event, ToolCalled) and self._awaits_resumption:
                self._awaits_resumption = False
                progress.checkpoint_resumed(attempt.item, attempt.task.id, attempt.run_id)
            return watch is not None and watch(event)

        request = self._request(agent, this, resumption)
        progress.cite(attempt.item, attempt.task.id, attempt.run_id, request.prompt)
        was_confined, self.was_confined = self.was_confined, False
        run = agent.run(request, on_event=observe, cancelled=attempt.is_over)
        if (sandbox := run.receipt.sandbox) and sandbox.confines_writes:
            self.was_confined = was_confined and not agent.profile.write_paths
            if not attempt.item.state.header["sandboxed"]:
                attempt.item.record("work.sandboxed", {"header": {"sandboxed": True}})
        attempt.require_current()
        shows_tools = agent.profile.new_client().reports_events
        if watch and watch.loop:
            run = _failed(run, f"{watch.loop.code}: {watch.loop.hint}", "OTHER")
        elif resumption and self._awaits_resumption and shows_tools and not run.receipt.error:
            run = _failed(run, "stalled: it did nothing after the checkpoint", "TIMEOUT")
        if run.receipt.source == "synthetic" and not attempt.item.state.header["synthetic"]:
            attempt.item.record("work.synthetic", {"header": {"synthetic": True}})
        attempt.record_event(
            "task.session",
            role=self.role,
            after=this.action,
            agent=run.receipt.model_dump(mode="json"),
        )
        return run

    def _request(self, agent: Agent, this: Try, resumption: str) -> RunRequest:
        # The built-in agent packs the repository's code by itself.
        compact = this.compact or agent.profile.client == "builtin"
        briefing = self.packer.briefing(
            self.attempt.task, this.model, compact=compact, workspace=self.workspace
        )
        opening = (self.selector.preamble, role_prompt(self.role))
        parts = (*opening, briefing.text, self.addendum, resumption)
        skills = {
            skill.name: skill.folder
            for skill in ([] if this.compact else briefing.skills)
            if not any(self.workspace.glob(f".*/skill*/{skill.name}"))
        }
        prompt = "\n\n".join(filter(None, parts))
        env = {name: v for name, v in self.access.env.items() if name not in agent.profile.env}
        access = replace(self.access, env=env)
        return RunRequest(prompt=prompt, workspace=self.workspace, skills=skills, access=access)

    def _checkpoint(self) -> str:
        attempt = self.attempt
        saved = progress.checkpoint(attempt.item, attempt.task.id, attempt.run_id)
        self._awaits_resumption = True
        lines = [saved["nextAction"]["instruction"], *saved["evidencePointers"]]
        return Section.state("checkpoint", "\n".join(lines)).text
