"""Runs the calls of one reply: those that only read side by side, the others in order."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import groupby

from ues.agents.builtin.bounds import Bounds
from ues.agents.builtin.replies import Mask
from ues.agents.builtin.tool import Result
from ues.agents.builtin.toolbox import Toolbox
from ues.agents.events import SkillLoaded, ToolCalled, ToolReturned
from ues.agents.loop_guard import Loop, LoopGuard
from ues.agents.skill_reads import names_installed_skill, skill_at, skills_printed
from ues.agents.transcript import Transcript
from ues.context.tools import SKILL
from ues.hashing import content_digest
from ues.models.reply import ToolRequest

SIDE_BY_SIDE = 8


class ToolCalls:
    """Events are all told on the calling thread."""

    def __init__(
        self, toolbox: Toolbox, guard: LoopGuard, transcript: Transcript, bounds: Bounds, mask: Mask
    ) -> None:
        self._toolbox = toolbox
        self._guard = guard
        self._transcript = transcript
        self._bounds = bounds
        self._mask = mask
        self._hints: dict[str, str] = {}

    def run(self, calls: Sequence[ToolRequest]) -> Iterator[tuple[ToolRequest, Result]]:
        """Each call as it was written, with its result, in the model's order."""
        written = {call.id: call for call in calls}
        meant = map(self._toolbox.unwrap, calls)
        for read_only, group in groupby(meant, self._toolbox.is_read_only):
            for batch in [list(group)] if read_only else [[call] for call in group]:
                results = self._run_together(batch)
                for call in batch:
                    self._note(call, results[call.id])
                    yield written[call.id], results[call.id]

    def take_hints(self) -> list[str]:
        hints, self._hints = self._hints, {}
        return list(hints.values())

    def _run_together(self, calls: list[ToolRequest]) -> dict[str, Result]:
        self._bounds.check()
        for call in calls:
            self._transcript.add(ToolCalled(call.id, call.name, call.arguments or {}))
        self._bounds.check()
        if len(calls) == 1:
            return {calls[0].id: self._reported(calls[0], self._toolbox.run(calls[0]))}
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            running = {pool.submit(self._toolbox.run, call): call for call in calls}
            try:
                return {
                    running[done].id: self._reported(running[done], done.result())
                    for done in as_completed(running)
                }
            except BaseException:
                self._bounds.abandoned = True
                raise

    def _reported(self, call: ToolRequest, result: Result) -> Result:
        result = replace(result, output=self._mask(result.output))
        self._bounds.output_bytes += len(result.output.encode())
        self._transcript.add(ToolReturned(call.id, result.ok, result.output))
        if call.name == SKILL and result.ok and call.arguments:
            skill = self._toolbox.skills.find(call.arguments["name"])
            self._transcript.add(SkillLoaded(skill.name))
            if note := self._toolbox.skills.note_on_files(skill):
                self._hints[f"skill {skill.name}"] = note
        for name in _skills_read(call, result):
            self._transcript.add(SkillLoaded(name))
        return result

    def _note(self, call: ToolRequest, result: Result) -> None:
        """An action counts as a change, unless it repeats the one before with the same result."""
        state = self._guard.workspace
        if result.acted:
            state = content_digest(json.dumps([call.name, call.arguments, result.output]))
        if state != self._guard.workspace:
            self._hints.pop("loop", None)
        repeated = self._guard.before(call.name, call.arguments, state)
        stuck: Loop | None = self._guard.after(result.output)
        if loop := repeated if repeated and repeated.code == "UES_DUPLICATE_TOOL" else stuck:
            self._hints["loop"] = loop.hint


def _skills_read(call: ToolRequest, result: Result) -> list[str]:
    arguments = call.arguments or {}
    if call.name == "read" and result.ok and (name := skill_at(arguments["path"])):
        return [name]
    if call.name == "bash" and names_installed_skill(command := str(arguments.get("command"))):
        return skills_printed(command, result.output, ok=result.ok)
    return []
