"""Reads `claude -p --output-format stream-json --verbose`."""

import re
from collections.abc import Collection, Mapping

from ues.agents.events import Hinted, ModelAnswered, Said, SkillLoaded, ToolCalled, ToolReturned
from ues.agents.lost_lines import ClaudeLosses
from ues.agents.mcp_servers import not_started
from ues.agents.probe import END_MARK
from ues.agents.skill_reads import names_installed_skill, skill_at, skills_printed
from ues.agents.stream import Json, StreamReader, price, usage_of_parts
from ues.agents.transcript import MAX_NAMES, Failure, Transcript
from ues.models.endpoint_failure import classify_failure
from ues.models.endpoint_usage import Usage, count

_API_KEYS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)
_MODEL_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_PROBE_ENDINGS = ("hook_stopped", "aborted_tools", "max_turns")
_BUILT_IN = "built-in:"
_PLUGIN_SKILL = re.compile(r"Base directory for this skill: .*\.claude[/\\]plugins[/\\]")


class ClaudeReader(StreamReader):
    loss_check = ClaudeLosses
    event_types = frozenset({"system", "assistant", "user", "result"})

    def __init__(
        self,
        transcript: Transcript,
        invoked: str | None = None,
        names: Mapping[str, str] | None = None,
        *,
        plugins: Collection[str] = (),
        is_probe: bool = False,
    ) -> None:
        """`invoked` is the slash command that the prompt opens with, whose load no event tells.
        `names` gives the name of each skill under test, by what the model calls it."""
        super().__init__(transcript)
        self._invoked = invoked
        self._names = names or {}
        self._plugins = plugins
        self._is_probe = is_probe
        self._commands: Collection[str] = ()
        self._bare_calls: dict[str, str] = {}
        """By call: a plugin's skill, named without its plugin, whose text has not come yet."""
        self._awaited_skills: dict[str, str] = {}
        self._awaited_commands: dict[str, str] = {}
        self._used_subagent = False
        self._last_returned = ""
        self._last_call_worked = False
        self._answer = ""

    def read(self, event: Json) -> None:
        # The notices of a hook may come before a resumed session has its id.
        if event["type"] != "system" or event.get("subtype") == "init":
            self.belongs_to(event.get("session_id"), event)
        match event["type"]:
            case "system" if event.get("subtype") == "init":
                self.transcript.finished = False
                self.transcript.model_id = event.get("model")
                self._require_servers(event)
                self._require_plugins(event)
                self._commands = event.get("slash_commands", ())
                skill = self._invoked and self._name(self._invoked)
                if skill and skill in map(self._name, self._commands):
                    self.transcript.add(SkillLoaded(skill))
            case "assistant":
                self._assistant(event)
            case "user":
                self._tool_results(event)
            case "result":
                self._result(event)
            case "system" if event.get("subtype") == "api_retry":
                reason, status = str(event.get("error")), count(event.get("error_status"))
                self.transcript.retrying = Failure(reason, classify_failure(reason, status))

    def _require_servers(self, opening: Json) -> None:
        listed = opening.get("mcp_servers") or () if self.mcp_servers else ()
        connected = {each["name"] for each in listed if each["status"] == "connected"}
        for name in sorted({*self.mcp_servers} - connected):
            self.transcript.abort(not_started(name))

    def _require_plugins(self, opening: Json) -> None:
        """Without its plugin no skill can fire, so every case that excludes one would pass."""
        loaded = {each["name"] for each in opening.get("plugins") or ()}
        for name in sorted({*self._plugins} - loaded):
            errors = "; ".join(each["message"] for each in opening.get("plugin_errors") or ())
            reason = errors or "it gave no reason"
            self.transcript.abort(f"Claude Code did not load the plugin {name}: {reason}")

    def _assistant(self, event: Json) -> None:
        message, transcript = event["message"], self.transcript
        if message.get("model") == "<synthetic>":
            # The client's own words in the model's place.
            if event.get("is_api_error_message") or event.get("error"):
                self._fail(_text(message.get("content")), event)
            return
        is_subagent = bool(event.get("parent_tool_use_id"))
        transcript.finished = False
        if counts := message.get("usage"):
            usage = usage_of_parts(*map(counts.get, _API_KEYS))
            transcript.add(ModelAnswered(str(message.get("id") or self.line_number), usage))
        for block in _blocks(message):
            if block["type"] == "text" and not is_subagent:
                transcript.add(Said(str(block["text"])))
            elif block["type"] == "tool_use":
                self._tool_use(block)

    def _tool_use(self, block: Json) -> None:
        call_id = str(block.get("id") or f"{self.line_number}.{len(self._awaited_skills)}")
        name, arguments = str(block["name"]), block.get("input") or {}
        self._used_subagent |= name in ("Agent", "Task")
        skill = None
        if name == "Skill" and arguments.get("skill"):
            called = str(arguments["skill"]).strip().removeprefix("/")
            skill = self._name(called)
            if called not in self._names and skill in self._names.values():
                # It may yet be an unlisted alias of a built-in skill, as `review` is.
                self._bare_calls[call_id], skill = skill, _BUILT_IN + skill
        elif name == "Read":
            skill = skill_at(arguments.get("file_path"))
        if skill and len(self._awaited_skills) <= MAX_NAMES:
            self._awaited_skills[call_id] = skill
        command = str(arguments.get("command"))
        if names_installed_skill(command) and len(self._awaited_commands) < MAX_NAMES:
            self._awaited_commands[call_id] = command
        self.transcript.add(ToolCalled(call_id, name, arguments))

    def _name(self, called: str) -> str:
        if called in self._names:
            return self._names[called]
        # The client's own `verify` is not the plugin's skill of that name.
        is_shadowed = called in self._names.values() and called in self._commands
        return _BUILT_IN + called if is_shadowed else called

    def _tool_results(self, event: Json) -> None:
        for block in _blocks(event["message"]):
            if block["type"] == "text" and self._bare_calls:
                self._settle_bare_call(str(block["text"]), str(event.get("parent_tool_use_id")))
            if block["type"] == "text" and event.get("isSynthetic") and not self.is_recording:
                self.transcript.add(Hinted(str(block["text"])))  # such as a skill's text
            elif block["type"] == "tool_result":
                call_id, details = str(block.get("tool_use_id")), event.get("tool_use_result")
                refused = isinstance(details, dict) and details.get("success") is False
                ok = not block.get("is_error") and not refused
                output = _text(block.get("content"))
                self._last_returned, self._last_call_worked = call_id, ok
                self.transcript.add(ToolReturned(call_id, ok, output))
                for printed in skills_printed(
                    self._awaited_commands.pop(call_id, ""), output, ok=ok
                ):
                    self.transcript.add(SkillLoaded(printed))
                # Our hook is asked only about a call that the client found valid.
                would_load = ok or (self._is_probe and END_MARK in output)
                if ok and call_id in self._bare_calls:
                    continue
                self._bare_calls.pop(call_id, None)
                if (skill := self._awaited_skills.pop(call_id, None)) and would_load:
                    self.transcript.add(SkillLoaded(skill))

    def _settle_bare_call(self, text: str, parent: str) -> None:
        """Only the skill's text, which opens with its folder, tells whose skill a bare name was.
        It follows the call's result, or comes before it from a forked skill."""
        call_id = parent if parent in self._bare_calls else self._last_returned
        if skill := self._bare_calls.pop(call_id, None):
            self._awaited_skills.pop(call_id, None)
            is_ours = _PLUGIN_SKILL.match(text)
            self.transcript.add(SkillLoaded(skill if is_ours else _BUILT_IN + skill))

    def _result(self, event: Json) -> None:
        transcript = self.transcript
        subtype, ending = event.get("subtype", "success"), event.get("terminal_reason")
        if self._is_probe and ending in _PROBE_ENDINGS:
            transcript.ended_early = True
        elif event.get("is_error") or event.get("api_error_status") or subtype != "success":
            transcript.used_up_turns = subtype == "error_max_turns"
            reason = event.get("result") or "; ".join(event.get("errors") or ())
            self._fail(str(reason or f"the result is marked as an error ({subtype})"), event)
        elif ending not in (None, "completed") or event.get("stop_reason") == "max_tokens":
            transcript.fail(f"the run was cut short: {ending}, {event.get('stop_reason')}", "OTHER")
        elif tools := self._blocking_denials(event):
            transcript.fail(f"the client denied the agent permission to use {tools}", "OTHER")
        elif isinstance(event.get("result"), str):
            # A background task that ends late adds a turn, and the answer may be in either.
            is_late = (event.get("origin") or {}).get("kind") == "task-notification"
            earlier = self._answer if is_late else ""
            transcript.text = self._answer = "\n\n".join(filter(None, (earlier, event["result"])))
        transcript.finished = True
        self._totals(event)
        # Nothing said that these loads failed, and a forbidden skill must not go unseen.
        for skill in self._awaited_skills.values():
            transcript.add(SkillLoaded(skill))
        self._awaited_skills.clear()

    def _blocking_denials(self, result: Json) -> str:
        """The refused tools that make the run no measure of the agent. A trial's limits are its
        profile's, but a recorded run that ends on a refusal may have lacked a permission."""
        tools = {str(denial.get("tool_name")) for denial in result.get("permission_denials") or ()}
        if not self.is_recording or self._last_call_worked:
            tools &= set() if self._is_probe else {"Skill"}
        return ", ".join(sorted(tools))

    def _totals(self, event: Json) -> None:
        transcript, total = self.transcript, None
        by_model = event.get("modelUsage") or {}
        for model, counts in by_model.items():
            if usage := usage_of_parts(*map(counts.get, _MODEL_KEYS)):
                total = usage.plus(total)
                transcript.totals_by_model[model] = usage
            else:
                transcript.gap("one of the models reported no usage")
        if not by_model and self._used_subagent:
            transcript.gap("without modelUsage, the result leaves out a subagent's tokens")
        transcript.totals = total or _parent_usage(event)
        if transcript.totals is None:
            transcript.gap("the result has no totals, and a message's output count is not final")
        is_priced = all(counts.get("costBasis") != "unknown" for counts in by_model.values())
        transcript.cost_usd = price(event.get("total_cost_usd")) if is_priced else None

    def _fail(self, reason: str, event: Json) -> None:
        self.transcript.fail(reason, classify_failure(reason, count(event.get("api_error_status"))))


def _parent_usage(result: Json) -> Usage | None:
    return usage_of_parts(*map((result.get("usage") or {}).get, _API_KEYS))


def _blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content: object) -> str:
    return "\n".join(block.get("text", "") for block in _blocks({"content": content}))
