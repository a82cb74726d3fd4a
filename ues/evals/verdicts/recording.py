"""Runs the prompts that have no current verdict, and records what loaded."""

import os
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ues.agents.probe import Probe
from ues.errors import UesError, counted, first_few, location
from ues.evals.verdicts.labels import deciding_loads
from ues.evals.verdicts.listing import Listing
from ues.evals.verdicts.options import Progress
from ues.evals.verdicts.records import PromptVerdict, RecordedRun, Setup
from ues.evals.verdicts.reruns import Prompt, RerunPlan, plan_reruns
from ues.evals.verdicts.session import Session, TrialError, TrialResult
from ues.evals.verdicts.store import AgentVerdicts, VerdictStore

_SAVE_SECONDS = 1.0
_TRIALS_PER_PROMPT = 1.2
"""With the repeats of one miss in eight, and of a few flaky prompts."""
_TOKENS_PER_REQUEST = 13_000


@dataclass
class Recording:
    """Call `run` once. Whatever ends it, every finished trial is in the file."""

    store: VerdictStore
    agent: str
    setup: Setup
    session: Session
    progress: Progress = field(default_factory=Progress)
    fresh: bool = False
    run_to_end: bool = False

    due: set[Prompt] = field(default_factory=set, init=False)
    """All that had to run."""
    measured: set[Prompt] = field(default_factory=set, init=False)
    carried: int = field(default=0, init=False)
    errors: dict[Prompt, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._history = self.store.agents.setdefault(self.agent, AgentVerdicts())
        self._run_ids: dict[str, str] = {}
        self._sampled: dict[Prompt, RerunPlan] = {}
        self._lock = threading.Lock()
        self._saved_at = 0.0
        self._is_dirty = False
        self._refuse_synthetic_over_real(self.setup.synthetic)

    def run(self, prompts: Sequence[Prompt]) -> None:
        by_listing: dict[str, list[Prompt]] = {}
        for prompt in prompts:
            by_listing.setdefault(prompt.listing.digest, []).append(prompt)
        plans = [self._plan(group) for group in by_listing.values()]
        self._sampled = {prompt: plan for plan in plans for prompt in plan.sample}
        edited = sorted({name for plan in plans for name in plan.edited})
        reason = f"that the edit of {first_few(edited)} can affect, with a sample of the others"
        try:
            self._run_batch(
                [prompt for plan in plans for prompt in (*plan.needed, *plan.sample)],
                reason if edited else "" if self.fresh else "with no current verdict",
            )
            remaining = [prompt for plan in plans for prompt in self._carry(plan)]
            self._run_batch(remaining, "more, since the sample or the model changed")
            if self.fresh and not self.session.stopped and not self.errors:
                self._finish_fresh(list(by_listing))
        finally:
            if self._is_dirty:
                self.store.save()

    def run_each(self, prompts: list[Prompt], reason: str) -> None:
        """Run exactly these prompts, and carry nothing."""
        try:
            self._run_batch(prompts, reason)
        finally:
            if self._is_dirty:
                self.store.save()

    def _plan(self, prompts: list[Prompt]) -> RerunPlan:
        history, listing = self._history, prompts[0].listing
        if self.fresh:
            runs = history.runs_of(self.setup, listing.digest)
            resumed = {run.run for run in runs if run.unfinished_fresh}
            found = {prompt: self._current(prompt) for prompt in prompts}
            needed = [
                prompt
                for prompt, verdict in found.items()
                if not verdict or verdict.run not in resumed or verdict.unfinished
            ]
            return RerunPlan(listing, needed)
        plan = plan_reruns(prompts, history, self.setup, self.store.listings)
        if self.run_to_end:
            planned = {*plan.needed, *plan.sample}
            again = {p for p in prompts if p not in planned and self._was_cut_short(p)}
            plan.needed += [prompt for prompt in prompts if prompt in again]
            plan.rest = [prompt for prompt in plan.rest if prompt not in again]
        return plan

    def _was_cut_short(self, prompt: Prompt) -> bool:
        last = self._history.last(prompt.text, prompt.listing.catalog)
        return bool(last and last.cut_short)

    def _current(self, prompt: Prompt) -> PromptVerdict | None:
        found = prompt.find(self._history, self.setup, prompt.listing.digest)
        return found.verdict if found and not found.is_carried else None

    def _run_batch(self, prompts: list[Prompt], reason: str) -> None:
        self.due.update(prompts)
        if not prompts or self.session.stopped:
            return
        trials = round(len(prompts) * _TRIALS_PER_PROMPT)
        spent = self.session.spent
        each = spent.tokens // spent.trials if spent.tokens and spent.trials else None
        tokens = trials * (each or _TOKENS_PER_REQUEST)
        what = f"{counted(len(prompts), 'prompt')} {reason}".strip()
        estimate = f"about {counted(trials, 'trial')} and {round(tokens, -3):,} tokens"
        self.progress.announce(f"running {what}: {estimate}", trials)

        def work(prompt: Prompt) -> None:
            try:
                self._measure(prompt)
            except TrialError as error:
                self.errors[prompt] = str(error)

        self.session.each(work, prompts, self.progress)

    def _measure(self, prompt: Prompt) -> None:
        """One run, and more if it disagrees with its label or its last verdict."""
        with self._lock:
            last, verdict = self._history.last(prompt.text, prompt.listing.catalog), None
            if (current := self._current(prompt)) and self._continues(prompt, current):
                verdict = current
        probe = Probe(deciding_loads(prompt.labels), read_only=not self.run_to_end)
        while verdict is None or prompt.lacks_repeats(verdict):
            result = self.session.trial(prompt.text, prompt.skills, probe)
            with self._lock:
                verdict = self._added(verdict, result, prompt, last)
                self._history.put(verdict)
                self._is_dirty = True
                if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                    self.store.save()
                    self._saved_at = time.monotonic()
        self.measured.add(prompt)

    def _continues(self, prompt: Prompt, verdict: PromptVerdict) -> bool:
        """Whether the runs of an earlier recording only need their repeats."""
        if self.run_to_end and verdict.cut_short:
            return False
        return verdict.unfinished or (not self.fresh and prompt.lacks_repeats(verdict))

    def _added(
        self,
        so_far: PromptVerdict | None,
        result: TrialResult,
        prompt: Prompt,
        last: PromptVerdict | None,
    ) -> PromptVerdict:
        fired = Counter(so_far.fired if so_far else ()) + Counter(result.loaded)
        verdict = PromptVerdict(
            prompt=prompt.text,
            fired=dict(sorted(fired.items())),
            runs=(so_far.runs if so_far else 0) + 1,
            decided=bool(so_far and so_far.decided) or result.ending == "decided",
            cut_short=(so_far.cut_short if so_far else 0) + (result.ending == "cut-short"),
            file=prompt.file,
            run=self._update_run(prompt.listing).run,
        )
        runs, plan = prompt.runs(verdict, last), self._sampled.get(prompt)
        if plan and last and (confirming := plan.confirming_runs(prompt, last, verdict)):
            if verdict.runs >= confirming:
                self._update_run(prompt.listing, sample_changed=True)
            elif not self._update_run(prompt.listing).sample_changed:
                runs = confirming
        return verdict.model_copy(update={"unfinished": verdict.runs < runs})

    def _carry(self, plan: RerunPlan) -> list[Prompt]:
        """Let the verdicts of the plan's rest stand, or else return the prompts to run."""
        if not plan.rest or not self.measured.issuperset((*plan.needed, *plan.sample)):
            return []
        history, session = self._history, self.session
        earlier = [
            run for digest in plan.earlier_listings for run in history.runs_of(self.setup, digest)
        ]
        model_ids = {run.model_id for run in earlier} | {session.model_id}
        if len(model_ids - {None}) > 1 or self._update_run(plan.listing).sample_changed:
            self._update_run(plan.listing, sample_changed=True)
            return plan.rest
        carries = tuple(sorted(run.run for run in earlier))
        self._update_run(plan.listing, edited=tuple(sorted(plan.edited)), carries=carries)
        self.carried += len(plan.rest)
        return []

    def _finish_fresh(self, listings: list[str]) -> None:
        for listing in listings:
            for run in self._history.runs_of(self.setup, listing):
                self._history.put_run(run.model_copy(update={"unfinished_fresh": False}))
                self._is_dirty = True

    def _update_run(self, listing: Listing, **changes: object) -> RecordedRun:
        """This recording's run for a listing, which is made when it is first needed."""
        session = self.session
        if session.synthetic and not self.setup.synthetic:
            self._refuse_synthetic_over_real(True)
            self.setup = self.setup._replace(synthetic=True)
        run_id = self._run_ids.setdefault(listing.digest, os.urandom(4).hex())
        run = self._history.runs.get(run_id) or RecordedRun(
            run=run_id,
            date=datetime.now(UTC).date().isoformat(),
            agent=self.agent,
            client_version=session.client_version,
            model_id=session.model_id if session.model_id != self.setup.model else None,
            catalog=listing.catalog,
            listing=listing.digest,
            unfinished_fresh=self.fresh,
            **self.setup._asdict(),
        )
        run = run.model_copy(update={"synthetic": self.setup.synthetic, **changes})
        if run != self._history.runs.get(run_id):
            self._history.put_run(run)
            self.store.listings[listing.digest] = listing
            self._is_dirty = True
        return run

    def _refuse_synthetic_over_real(self, is_synthetic: bool) -> None:
        if is_synthetic and not all(run.synthetic for run in self._history.runs.values()):
            raise UesError(
                f"{location(self.store.file)} holds real verdicts of {self.agent}, which those "
                "of a scripted model may not replace; give its profile another name"
            )
