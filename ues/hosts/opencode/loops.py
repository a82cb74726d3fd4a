"""The loop guard, as it applies to OpenCode's tools."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ues.agents.loop_guard import MAX_TRACKED_CALLS, Loop, LoopGuard
from ues.hashing import content_digest, json_digest

EXPLORING = ("read", "grep", "glob", "list")
WITHOUT_SIDE_EFFECTS = ("skill", "todowrite", "webfetch", "websearch")


class SessionLoopGuard:
    """One session's reads and searches since anything last changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._guard = LoopGuard()
        self._results: dict[str, str] = {}

    def before(self, tool: str, arguments: Mapping[str, Any]) -> Loop | None:
        loop = self._guard.before(tool, [arguments, self._stamp(arguments)])
        if loop and loop.code == "UES_LOOP_DETECTED":
            # An agent that may only read could never lift a lasting block.
            self._guard.same_results = 0
        return loop

    def after(self, tool: str, arguments: Mapping[str, Any], output: str) -> None:
        call, result = json_digest([tool, arguments]), content_digest(output)
        # Another answer to the same call means that somebody else has changed the workspace.
        if self._results.get(call, result) != result or len(self._results) > MAX_TRACKED_CALLS:
            self.reset()
        self._results[call] = result
        self._guard.after(output)

    def reset(self) -> None:
        self._guard.reset()
        self._results.clear()

    def _stamp(self, arguments: Mapping[str, Any]) -> int | None:
        path = arguments.get("filePath") or arguments.get("path") or arguments.get("file")
        with suppress(OSError, ValueError):
            return (self._root / str(path or "")).stat().st_mtime_ns
        return None
