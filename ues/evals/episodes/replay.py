"""Play an episode's calls through a conversation, and pay for every fact that went missing."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from ues.context.conversation import Conversation, Request
from ues.context.engine import ContextEngine
from ues.context.references import references_in
from ues.context.store import EvidenceStore
from ues.context.tools import FETCH
from ues.context.trust import escape_markers
from ues.errors import UesError
from ues.evals.episodes.script import Episode, Recording, Step
from ues.models.reply import ToolRequest

_LINES_AROUND = 20
"""What a call that is made again, narrowed to a lost fact, gives on either side of it."""


class LostFactError(Exception):
    """The runtime left the agent no way to a fact that it needs."""


class Replay:
    """Stands in for the agent. It alone knows the facts; the conversation is never told."""

    def __init__(self, episode: Episode, recording: Recording, engine: ContextEngine) -> None:
        self._episode = episode
        self._recording = recording
        self._engine = engine
        self._ids = count(1)
        self._outputs: list[tuple[str, dict[str, Any], str]] = []
        self._known = [episode.task]
        self.conversation = Conversation.open(engine, episode.task)
        self.extra_calls = 0
        self.facts = 0

    def run(self) -> None:
        attempts = zip(self._episode.attempts, self._recording.attempts, strict=True)
        for number, (attempt, recorded) in enumerate(attempts, 1):
            steps = zip(attempt.steps, recorded.outputs, strict=True)
            for index, (step, output) in enumerate(steps, 1):
                self._require(step.facts, f"attempt {number}, step {index}")
                self._take(step, output)
            self._require(attempt.answer.needs, f"attempt {number}, the answer")
            self.conversation.add_assistant(attempt.answer.say)
            if number < len(self._episode.attempts):
                self._remember("bash", {"command": attempt.check}, recorded.check)
                self.conversation.retry(recorded.check)

    def _take(self, step: Step, output: str) -> None:
        if change := step.edit or step.write:
            change.apply(self._engine.root)
        self.conversation.add_result(self._call(step.tool, step.arguments, step.say), output)
        self._known += [step.say, *map(str, step.arguments.values())]
        self._remember(step.tool, step.arguments, output)

    def _remember(self, tool: str, arguments: dict[str, Any], output: str) -> None:
        self._outputs.append((tool, arguments, output))
        self._known.append(output)

    def _call(self, tool: str, arguments: dict[str, Any], say: str = "") -> ToolRequest:
        call = ToolRequest(f"call_{next(self._ids)}", tool, arguments)
        self.conversation.add_assistant(say, [call])
        return call

    def _require(self, facts: Sequence[str], where: str) -> None:
        """Make requests until one holds every fact. The caller answers that last request."""
        self.facts += len(facts)
        lines = [line.strip() for fact in facts for line in fact.splitlines() if line.strip()]
        for line in lines:
            if not any(line in text for text in self._known):
                raise UesError(f"{where} needs {line!r}, which no earlier step gave")
        tried: set[tuple[str, int]] = set()
        while True:
            sent = _text_of(self.conversation.request())
            missing = [
                line for line in lines if line not in sent and escape_markers(line) not in sent
            ]
            if not missing:
                return
            store = self._engine.store
            if not (
                self._fetch(store, sent, missing[0], tried)
                if store
                else self._call_again(missing[0], tried)
            ):
                way = "behind a reference in it" if store else "to be had by calling a tool again"
                raise LostFactError(
                    f"{where} needs {missing[0]!r}, which is neither in the request nor {way}"
                )
            self.extra_calls += 1

    def _fetch(
        self, store: EvidenceStore, sent: str, fact: str, tried: set[tuple[str, int]]
    ) -> bool:
        """Page from the start of the record, since the agent cannot know where the fact lies."""
        for ref in _leading_to(store, sent, fact):
            # The conversation ends a page with where the next one starts.
            for start in (0, *_next_starts(sent)):
                if (ref, start) not in tried:
                    tried.add((ref, start))
                    arguments = {"ref": ref} | ({"start": start} if start else {})
                    return self.conversation.answer(self._call(FETCH, arguments))
        return False

    def _call_again(self, fact: str, tried: set[tuple[str, int]]) -> bool:
        """With no store, the tool runs again, narrowed to the lines around the fact."""
        sources = [each for each in self._outputs if fact in each[2]]
        around = next((n for n in (_LINES_AROUND, 0) if (fact, n) not in tried), None)
        if not sources or around is None:
            return False
        tried.add((fact, around))
        tool, arguments, output = sources[-1]
        lines = output.splitlines(keepends=True)
        at = next(index for index, line in enumerate(lines) if fact in line)
        first = max(at - around, 0)
        narrowed = lines[first : at + around + 1]
        if tool == "read":
            offset = arguments.get("offset", 1) + first
            arguments = arguments | {"offset": offset, "limit": len(narrowed)}
        self.conversation.add_result(self._call(tool, arguments), "".join(narrowed))
        return True


def _text_of(request: Request) -> str:
    """Everything that the model reads, with the arguments of its own calls decoded."""
    parts = []
    for message in request.messages:
        parts.append(message["content"])
        for call in message.get("tool_calls", ()):
            parts += map(str, json.loads(call["function"]["arguments"]).values())
    return "\n".join(parts)


def _next_starts(sent: str) -> list[int]:
    return [int(start) for start in re.findall(r"\[more from start=(\d+)\]", sent)[-1:]]


def _leading_to(store: EvidenceStore, sent: str, fact: str) -> Iterator[str]:
    """The references in view that hold the fact, smallest first, then those that lead to one."""

    def text(ref: str) -> str:
        try:
            return store.read(ref).decode(errors="replace")
        except UesError:
            return ""

    def leads(ref: str) -> bool:
        # A record cannot hold its own hash, so there are no cycles.
        return any(fact in text(inner) or leads(inner) for inner in references_in(text(ref)))

    refs = sorted(references_in(sent), key=lambda ref: len(text(ref)))
    yield from (ref for ref in refs if fact in text(ref))
    yield from filter(leads, refs)
