"""Reads `opencode run --format json`, of either major version."""

from ues.agents.events import ModelAnswered, Said, SkillLoaded, ToolCalled, ToolReturned
from ues.agents.lost_lines import OpenCodeLosses
from ues.agents.mcp_servers import tool_name
from ues.agents.probe import END_MARK
from ues.agents.skill_reads import names_installed_skill, skill_at, skills_printed
from ues.agents.stream import Json, StreamReader, price, usage_of_parts
from ues.agents.transcript import Transcript
from ues.models.endpoint_failure import classify_failure
from ues.models.endpoint_usage import count

_REFUSALS = ("rejected permission", "cannot ask the user for permission")


class OpenCodeReader(StreamReader):
    loss_check = OpenCodeLosses
    event_types = frozenset({"step_start", "step_finish", "tool_use", "text", "error"})
    _last_step: str | None = None

    def __init__(self, transcript: Transcript, *, is_probe: bool = False) -> None:
        super().__init__(transcript)
        self._is_probe = is_probe
        self._was_refused = False

    def read(self, event: Json) -> None:
        self.belongs_to(event.get("sessionID"), event)
        match event["type"]:
            case "step_start":
                self.transcript.finished = False
                self.transcript.tool_may_be_running = True
            case "text":
                self.transcript.add(Said(str(event["part"]["text"])))
            case "tool_use":
                self._tool(event["part"])
            case "step_finish":
                self._step(event["part"])
            case "error":
                self._error(event.get("error") or event)

    def _tool(self, part: Json) -> None:
        name, state = str(part["tool"]), part["state"]
        call_id, arguments = str(part.get("callID") or part.get("id")), state.get("input") or {}
        # Version 1 reports a call to an unknown tool as a completed tool named `invalid`.
        ok = state["status"] == "completed" and name != "invalid"
        self.transcript.add(ToolCalled(call_id, self._common_name(name), arguments))
        output = str(state.get("output") or state.get("error") or "")
        self.transcript.add(ToolReturned(call_id, ok, output))
        is_refused = self._is_probe and not ok and any(words in output for words in _REFUSALS)
        self._was_refused |= is_refused
        if name == "skill" and not ok and "ripgrep" in output:
            self.transcript.fail(f"OpenCode could not load a skill: {output}", "OTHER")
        if name in ("task", "subagent") and not is_refused:
            self.transcript.gap("OpenCode leaves a subagent's tokens out of its stream")
        if name in ("bash", "shell"):
            if names_installed_skill(command := str(arguments.get("command"))):
                for printed in skills_printed(command, output, ok=ok):
                    self.transcript.add(SkillLoaded(printed))
        elif (ok or (is_refused and name == "skill")) and (
            skill := _skill_loaded_by(name, arguments)
        ):
            self.transcript.add(SkillLoaded(skill))

    def _common_name(self, tool: str) -> str:
        """OpenCode calls a server's tool `server_tool`."""
        for server in sorted(self.mcp_servers, key=len, reverse=True):
            if tool.startswith(f"{server}_") and tool != "apply_patch":
                return tool_name(server, tool.removeprefix(f"{server}_"))
        return tool

    def _step(self, part: Json) -> None:
        transcript, tokens = self.transcript, part.get("tokens") or {}
        cache = tokens.get("cache") or {}
        usage = usage_of_parts(
            tokens.get("input"),
            cache.get("read"),
            cache.get("write"),
            tokens.get("output"),
            tokens.get("reasoning"),
        )
        step = str(part.get("id") or self.line_number)
        if step != self._last_step and (cost := price(part.get("cost"))):
            transcript.cost_usd = (transcript.cost_usd or 0) + cost
        self._last_step = step
        transcript.tool_may_be_running = False
        # A refused permission ends version 1 after `tool-calls`, with exit code 0.
        reason = part.get("reason")
        transcript.ended_early = self._was_refused
        transcript.finished = reason in ("stop", None) or self._was_refused
        if not transcript.finished:
            transcript.unfinished_reason = (
                f"the run broke off after a step that ended in {reason!r}"
            )
        transcript.add(ModelAnswered(step, usage))

    def _error(self, error: Json | str) -> None:
        error = {"message": error} if isinstance(error, str) else error
        details = error.get("data") or error
        if self._is_probe and END_MARK in str(details):
            self.transcript.ended_early = self.transcript.finished = True
            return
        status = count(details.get("statusCode") or details.get("status"))
        reason = (
            f"{error.get('name') or error.get('type') or 'error'}: {details.get('message', '')}"
        )
        self.transcript.fail(
            f"{reason} (HTTP {status})" if status else reason, classify_failure(reason, status)
        )
        # A request that the provider refused spent nothing; one that broke off may have.
        self.transcript.accounted = status is not None


def _skill_loaded_by(tool: str, arguments: Json) -> str | None:
    if tool == "read":
        return skill_at(arguments.get("filePath") or arguments.get("path"))
    return str(arguments.get("name") or arguments["id"]) if tool == "skill" else None
