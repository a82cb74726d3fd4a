"""Adds up the events of one run, in bounded memory, and judges how it ended."""

import time
from collections import Counter, OrderedDict
from dataclasses import astuple, dataclass
from typing import Any

from ues.agents.events import (
    SCRIPTED_ID,
    Event,
    ModelAnswered,
    OnEvent,
    Said,
    SkillLoaded,
    ToolCalled,
    ToolReturned,
)
from ues.agents.receipt import Coverage, Receipt, Source, Status
from ues.models.endpoint_failure import FailureClass, classify_failure
from ues.models.endpoint_usage import Usage
from ues.models.prices import Cost, Pricing
from ues.redaction import redact

MAX_NAMES = 1000
"""Of tools, and of skills."""
MAX_NAME_CHARS = 200
_REVISABLE_ANSWERS = 256


@dataclass(frozen=True)
class Failure:
    reason: str
    kind: FailureClass


class Transcript:
    """A run is an error unless `finished` was set and nothing failed."""

    def __init__(
        self,
        on_event: OnEvent | None = None,
        *,
        pricing: Pricing | None = None,
        model: str | None = None,
    ) -> None:
        """`model` is the one to price, unless the client names its own."""
        self.text = ""
        self.finished = False
        self.unfinished_reason = "the stream ends before the run does"
        self.stopped = False
        self.ended_early = False
        """The client itself ended a probe, and still accounted for every request."""
        self.aborted = False
        """The run has failed and must be ended, though the client would go on."""
        self.used_up_turns = False
        self.is_resumed = False
        self.session_id: str | None = None
        self.model_id: str | None = None
        self.synthetic = False
        self.failure: Failure | None = None
        self.totals: Usage | None = None
        """The client's own sum for the run, which replaces ours."""
        self.accounted = False
        """Whether every request's usage is in, even though the run failed."""
        self.totals_by_model: dict[str, Usage] = {}
        self.cost_usd: float | None = None
        """The client's own estimate."""
        self.tool_may_be_running = False
        """For clients that tell of a tool only once it is done."""
        self.retrying: Failure | None = None
        self.has_output = False
        self._on_event = on_event
        self._pricing, self._model = pricing, model
        self._settled_cost = 0.0
        self._progress = time.monotonic()
        self._running: set[str] = set()
        self._tools: Counter[str] = Counter()
        self._skills: dict[str, None] = {}
        self._gaps: dict[str, None] = {}
        self._answers: OrderedDict[str, ModelAnswered] = OrderedDict()
        self._settled: Usage | None = None
        self._first: ModelAnswered | None = None
        self._unmeasured = False

    def add(self, event: Event) -> None:
        self._progress, self.retrying, self.has_output = time.monotonic(), None, True
        # Several times as fast as `match`.
        if type(event) is ModelAnswered:
            self._note_answer(event)
        elif type(event) is ToolCalled:
            self._note_call(event)
        elif type(event) is ToolReturned:
            self._running.discard(event.id)
        elif type(event) is Said:
            self.text = event.text
        elif type(event) is SkillLoaded:
            self._note_skill(event.name[:MAX_NAME_CHARS])
        if self._on_event and not self.stopped:
            self.stopped = self._on_event(event) is True

    def fail(self, reason: str, kind: FailureClass | None = None) -> None:
        """The first failure is the cause, and no later success undoes it."""
        self.failure = self.failure or Failure(reason, kind or classify_failure(reason))

    def abort(self, reason: str) -> None:
        self.fail(reason, "OTHER")
        self.aborted = True

    def deduct(self, usage: Usage | None, cost_usd: float | None) -> None:
        """Take what earlier runs spent out of totals that span a whole conversation."""
        if self.totals and usage:
            self.totals_by_model = {}
            pairs = zip(astuple(self.totals), astuple(usage), strict=True)
            self.totals = Usage.reported(*(now and now - (before or 0) for now, before in pairs))
            if self.totals is None:
                self.gap("the client's totals do not include the earlier turns")
        if self.cost_usd and cost_usd:
            self.cost_usd = round(self.cost_usd - cost_usd, 9) if self.cost_usd > cost_usd else None

    def gap(self, reason: str) -> None:
        """Some tokens were spent that the usage lacks."""
        self._gaps[reason] = None

    def last_progress(self) -> float:
        """In `time.monotonic()`. A retry is no progress, and a running tool is never a stall."""
        return time.monotonic() if self._running or self.tool_may_be_running else self._progress

    def receipt(self, *, source: Source, **facts: Any) -> Receipt:
        """`facts` are the fields of `Receipt` that events do not tell."""
        if not self.finished and not self.stopped:
            self.fail(self.unfinished_reason, "OTHER")
        is_stopped = self.stopped or self.ended_early
        status: Status = "error" if self.failure else "stopped" if is_stopped else "completed"
        usage, gaps = self._usage()
        coverage: Coverage = "UNAVAILABLE" if not usage else "PARTIAL" if gaps else "COMPLETE"
        cost = self._cost(usage) if usage else None
        first = self._first and self._first.usage
        return Receipt(
            source="synthetic" if self.synthetic else source,
            status=status,
            error=" ".join(redact(self.failure.reason, 500).split()) if self.failure else None,
            failure_class=self.failure.kind if self.failure else None,
            usage=usage,
            usage_coverage=coverage,
            usage_gaps=gaps if usage else ["no usage was reported"],
            first_input_tokens=first.input_tokens if first else None,
            cost_usd=cost.usd if cost else None,
            cost_source=cost.source if cost else None,
            tools=dict(self._tools),
            skills_loaded=list(self._skills),
            **facts,
        )

    def _note_call(self, call: ToolCalled) -> None:
        self.synthetic |= SCRIPTED_ID in call.id
        name = call.name[:MAX_NAME_CHARS]
        is_room = name in self._tools or len(self._tools) < MAX_NAMES
        self._tools[name if is_room else "(others)"] += 1
        if len(self._running) < MAX_NAMES:
            self._running.add(call.id)

    def _note_skill(self, name: str) -> None:
        if name in self._skills or len(self._skills) < MAX_NAMES:
            self._skills[name] = None
        else:
            self.fail(f"more than {MAX_NAMES:,} different skills were loaded", "OTHER")

    def _note_answer(self, answer: ModelAnswered) -> None:
        self.synthetic |= SCRIPTED_ID in answer.id
        if self._first is None or self._first.id == answer.id:
            self._first = answer
        if self._pricing and (cost := self._price(answer.usage)):
            answer.cost_usd = cost.usd
        self._answers[answer.id] = answer
        if len(self._answers) > _REVISABLE_ANSWERS:
            self._settle_oldest()

    def _settle_oldest(self) -> None:
        answer = self._answers.popitem(last=False)[1]
        if answer.usage:
            self._settled = answer.usage.plus(self._settled)
            self._settled_cost += answer.cost_usd or 0
        else:
            self._unmeasured = True

    def _price(
        self, usage: Usage | None, model: str | None = None, *, is_sum: bool = False
    ) -> Cost | None:
        if not self._pricing:
            return None
        # The user may have named the main model by an alias, in the profile and in the prices.
        names = (self._model, self.model_id) if model in (None, self.model_id) else (model,)
        costs = (self._pricing.cost(name, usage, is_sum=is_sum) for name in names)
        return min(filter(None, costs), key=lambda cost: cost.source != "settings", default=None)

    def _cost(self, usage: Usage) -> Cost | None:
        """The user's prices come first, then the client's own estimate, then the price list."""
        shares = [*self.totals_by_model.items()] or [(self.model_id or "", usage)]
        costs = [self._price(share, model or None, is_sum=True) for model, share in shares]
        known = [cost for cost in costs if cost]
        is_users = any(cost.source == "settings" for cost in known)
        if self.cost_usd is not None and not (is_users and all(costs)):
            return Cost(self.cost_usd, "client")
        if not all(costs):
            return None
        # Each request's own price is better, since a long one may have a higher rate.
        is_itemised = self._settled and self._settled.total_tokens == usage.total_tokens
        is_by_request = is_itemised and len(known) == 1 and self._settled_cost
        total = self._settled_cost if is_by_request else sum(cost.usd for cost in known)
        return Cost(round(total, 9), "settings" if is_users else "price-list")

    def _usage(self) -> tuple[Usage | None, list[str]]:
        while self._answers:
            self._settle_oldest()
        gaps = list(self._gaps)
        if self._unmeasured:
            gaps.append("a model request reported no usage")
        if not self.finished and not self.accounted:
            gaps.append("the run did not reach its end")
        return self.totals or self._settled, gaps
