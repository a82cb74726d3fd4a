"""One task from its first request to its last, under either profile."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ues.context.conversation_state import ConversationState
from ues.context.engine import ContextEngine
from ues.context.pack import Pack, Retry, notes_section
from ues.context.results import Presenter, lines_read
from ues.context.sections import Section, assembly_event, joined
from ues.context.telemetry import Telemetry
from ues.context.tiers import TIERS
from ues.context.tools import FETCH, SKILL, tool_set
from ues.context.transcript import Turn, as_text
from ues.context.trust import Priority, Untrusted
from ues.errors import InputError, UesError, suggestion
from ues.models.reply import ToolRequest
from ues.redaction import Redactor

Listener = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Request:
    """In the shapes of an OpenAI-compatible chat API."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    max_output_tokens: int


class Conversation:
    """Builds each request of a task. The transcript only grows, until compaction or a retry."""

    def __init__(
        self, engine: ContextEngine, state: ConversationState, on_event: Listener | None
    ) -> None:
        self._engine = engine
        self._state = state
        self._on_event = on_event

    @classmethod
    def open(
        cls,
        engine: ContextEngine,
        task: str,
        *,
        declared: Iterable[str] = (),
        risk: str | None = None,
        on_event: Listener | None = None,
    ) -> "Conversation":
        """Start a conversation about a task. `on_event` gets the trace of every request."""
        files = list(declared)
        pack = engine.pack(task, declared=files, risk=risk)
        state = ConversationState(
            task=task,
            declared=files,
            risk=risk,
            features=engine.features,
            tier=pack.tier.name,
            tools=list(pack.tools),
            stable=pack.stable,
        )
        conversation = cls(engine, state, on_event)
        conversation._start(pack)
        return conversation

    @classmethod
    def restore(
        cls, engine: ContextEngine, file: Path, *, on_event: Listener | None = None
    ) -> "Conversation":
        state = ConversationState.load(file)
        if state.features != engine.features:
            raise InputError(file, "was saved under another profile, or with other features off")
        return cls(engine, state, on_event)

    def save(self, file: Path) -> None:
        self._state.save(file)

    @property
    def telemetry(self) -> Telemetry:
        return self._state.telemetry

    @property
    def attempt(self) -> int:
        return self._state.attempt

    @property
    def pending(self) -> list[ToolRequest]:
        """The calls of the last assistant turn that have no result yet."""
        answered = []
        for turn in reversed(self._state.turns):
            if turn.role == "assistant":
                return [call for call in turn.calls if call.id not in answered]
            answered += [call.id for call in turn.calls]
        return []

    def request(self) -> Request:
        """The next request, counted as sent."""
        state, tier = self._state, TIERS[self._state.tier]
        if state.features.compaction and state.compactable_chars > tier.transcript_chars:
            self.compact()
        messages = self.messages()
        dynamic = [*state.opening, *(turn.section() for turn in state.turns)]
        state.telemetry.count_request(state.stable, dynamic)
        if self._on_event:
            self._on_event(assembly_event(state.stable, dynamic, state.attempt))
        return Request(messages, tool_set(state.tools), tier.output_tokens)

    def messages(self) -> list[dict[str, Any]]:
        """The transcript as it stands, without counting it."""
        self._require_answered()
        system = (section for section in self._state.stable if section.name != "tools")
        # The task comes last: a small model forgets one that pages of excerpts follow.
        task, *evidence = self._state.opening
        return [
            {"role": "system", "content": joined(system)},
            {"role": "user", "content": joined([*evidence, task])},
            *(turn.message() for turn in self._state.turns),
        ]

    def add_assistant(
        self, text: str, calls: Sequence[ToolRequest] = (), reasoning: dict[str, Any] | None = None
    ) -> None:
        """Add the model's turn. `reasoning` is that of its `Reply`."""
        self._require_answered()
        if len({call.id for call in calls}) < len(calls):
            raise UesError("two tool calls of one turn have the same id")
        turn = Turn("assistant", text, list(calls), reasoning=reasoning)
        self._state.turns.append(turn)
        self.telemetry.output_chars += len(turn.section().text)
        self.telemetry.tool_calls += len(calls)

    def add_result(self, call: ToolRequest, output: str | Untrusted) -> None:
        """Add a tool call's output. For `read`, pass the lines without line numbers."""
        self._require_pending(call)
        text = output.reveal() if isinstance(output, Untrusted) else output
        # Before it is stored or sent: a command can print what `read` would have refused.
        if not lines_read(call, text):
            text = Redactor().mask_likely(text)
        turn = self._presenter().result(call, text, self._focus())
        self._state.turns.append(turn)
        if lines_read(call, text):
            self._state.explored.setdefault(turn.subject, []).extend(turn.shown)

    def answer(self, call: ToolRequest) -> bool:
        """Add the result of `evidence_get` or `skill`. False leaves any other to the caller."""
        self._require_pending(call)
        if call.name not in self._state.tools or call.name not in (FETCH, SKILL):
            return False
        if call.name == FETCH:
            subjects = {turn.ref: turn.subject for turn in self._state.turns if turn.ref}
            self._state.turns.append(self._presenter().fetched(call, subjects))
            self.telemetry.fetches += 1
        else:
            self._state.turns.append(Turn("tool", self._skill(call).fenced(), [call]))
        return True

    def tell(self, text: str, *, lasting: bool = False) -> None:
        """Add a user message. A lasting one is a decision, and survives compaction and retries."""
        self._require_answered()
        self._state.turns.append(Turn("user", Section.state("state", text).text))
        if lasting:
            self._state.decisions.append(text)

    def compact(self) -> bool:
        """Archive the opening evidence and all but the latest turns. False if there is nothing."""
        self._require_answered()
        state = self._state
        limit = TIERS[state.tier].transcript_chars
        split = state.archivable_turns(limit // 3)
        if not split and not state.excerpts:
            return False
        self._archive(split)
        state.turns = [turn.alone or turn for turn in state.turns]
        notes = state.notes.text(limit // 16)
        state.opening = [*state.lasting_opening(), notes_section(notes)]
        state.excerpts = {}
        self.telemetry.compactions += 1
        return True

    def retry(self, failure: str | Untrusted) -> Pack:
        """Start the next attempt afresh behind the same prefix, from a failure that was seen."""
        text = failure.reveal() if isinstance(failure, Untrusted) else failure
        if not text.strip():
            raise UesError("a retry needs the failure that was observed")
        state = self._state
        self._archive(len(state.turns))
        shown = self._presenter().failure(Redactor().mask_likely(text), state.task)
        notes = state.notes.text(state.buckets["history"])
        retry = Retry(state.attempt + 1, shown, state.explored, notes)
        pack = self._engine.pack(state.task, declared=state.declared, risk=state.risk, retry=retry)
        self._start(pack)
        self.telemetry.expansions += state.features.expansion and bool(pack.excerpts)
        return pack

    def _start(self, pack: Pack) -> None:
        state = self._state
        state.attempt, state.buckets = pack.attempt, pack.budget.buckets
        state.opening = [pack.dynamic[0], *state.decision_sections(), *pack.dynamic[1:]]
        state.excerpts = {}
        for excerpt in pack.excerpts:
            state.excerpts.setdefault(excerpt.path, []).append(excerpt.text)
            state.explored.setdefault(excerpt.path, []).append(excerpt.text)
        if self._engine.store:
            self.telemetry.count_evidence(len(pack.excerpts), pack.reused)

    def _archive(self, count: int) -> None:
        state = self._state
        old, state.turns = state.turns[:count], state.turns[count:]
        state.notes.take(old)
        if self._engine.store:
            # The opening holds the notes that name the archive before this one.
            text = f"{as_text(old)}[opening]\n{joined(state.opening[1:])}\n"
            state.notes.archive = self._engine.store.put(text, kind="transcript").ref

    def _presenter(self) -> Presenter:
        state = self._state
        return Presenter(
            state.features,
            self._engine.store,
            state.telemetry,
            state.buckets,
            TIERS[state.tier].result_chars,
            state.in_view(),
        )

    def _focus(self) -> str:
        """The task, and what the assistant last said that it was after."""
        said = (turn.text for turn in reversed(self._state.turns) if turn.role == "assistant")
        return f"{self._state.task}\n{next(filter(None, said), '')}"

    def _skill(self, call: ToolRequest) -> Untrusted:
        catalog, name = self._engine.router.catalog, str((call.arguments or {}).get("name", ""))
        if (skill := catalog.resolve(name)) and skill.invocable:
            return Untrusted(skill.body, f"skill {skill.name}", Priority.KNOWLEDGE)
        known = (skill.name for skill in catalog.skills if skill.invocable)
        return Untrusted(f"error: no skill {name!r:.80}{suggestion(name, known)}", SKILL)

    def _require_pending(self, call: ToolRequest) -> None:
        if call not in self.pending:
            raise UesError(f"the call {call.id!r} is not waiting for a result")

    def _require_answered(self) -> None:
        if waiting := self.pending:
            raise UesError(f"the call {waiting[0].id!r} to {waiting[0].name} has no result yet")
