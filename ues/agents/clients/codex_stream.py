"""Reads `codex exec --json`."""

from ues.agents.events import Said, SkillLoaded, ToolCalled, ToolReturned
from ues.agents.lost_lines import CodexLosses
from ues.agents.mcp_servers import tool_name
from ues.agents.skill_reads import skills_printed
from ues.agents.stream import Json, StreamReader
from ues.agents.transcript import MAX_NAMES, Failure, Transcript
from ues.models.endpoint_failure import classify_failure
from ues.models.endpoint_usage import Usage

_NOT_TOOLS = ("agent_message", "reasoning", "error", "todo_list")


class CodexReader(StreamReader):
    loss_check = CodexLosses
    event_types = frozenset(
        {"thread.started", "turn.started", "turn.completed", "turn.failed", "error"}
        | {"item.started", "item.completed"}
    )

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._started: set[str] = set()

    def read(self, event: Json) -> None:
        transcript = self.transcript
        match event["type"]:
            case "thread.started":
                self.belongs_to(event.get("thread_id"), event)
            case "turn.started":
                transcript.finished = False
            case "item.started" | "item.completed":
                self._item(event["item"], done=event["type"] == "item.completed")
            case "error":
                # Only a notice, unless the turn then fails or never ends.
                reason = transcript.unfinished_reason = str(event.get("message"))
                transcript.retrying = Failure(reason, classify_failure(reason))
            case "turn.failed":
                transcript.fail(str((event.get("error") or {}).get("message", "the turn failed")))
            case "turn.completed":
                transcript.finished = True
                if transcript.totals:
                    self.second_run()
                transcript.totals = codex_usage(event.get("usage") or {})

    def _item(self, item: Json, *, done: bool) -> None:
        kind, item_id = str(item["type"]), str(item.get("id"))
        if kind == "agent_message" and done:
            self.transcript.add(Said(str(item["text"])))
        if kind in _NOT_TOOLS:
            return
        if kind == "collab_tool_call":
            self.transcript.gap("Codex may leave a subagent's tokens out of its stream")
        if item_id not in self._started:
            arguments: Json = {
                key: item[key] for key in ("command", "changes", "query") if key in item
            }
            name = str(item.get("tool", kind))
            if item.get("server") in self.mcp_servers:
                name = tool_name(item["server"], name)
            self.transcript.add(ToolCalled(item_id, name, item.get("arguments") or arguments))
        if not done:
            if len(self._started) < MAX_NAMES:
                self._started.add(item_id)
            return
        self._started.discard(item_id)
        ok = item.get("status", "completed") == "completed" and not item.get("exit_code")
        output = str(item.get("aggregated_output") or "")
        if kind == "mcp_tool_call":
            parts = (item.get("result") or {}).get("content") or ()
            error = (item.get("error") or {}).get("message")
            output = str(error or "\n".join(str(part.get("text", "")) for part in parts))
        self.transcript.add(ToolReturned(item_id, ok, output))
        # Codex has no skill event.
        for skill in skills_printed(str(item.get("command")), output, ok=ok):
            self.transcript.add(SkillLoaded(skill))


def codex_usage(counts: Json) -> Usage | None:
    return Usage.reported(
        counts.get("input_tokens"),
        counts.get("output_tokens"),
        counts.get("cached_input_tokens"),
        counts.get("cache_write_input_tokens"),
        counts.get("reasoning_output_tokens"),
    )
