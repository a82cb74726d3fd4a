"""The process that the shim starts. A request and its answer are each one line of JSON."""

import json
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from ues.errors import UesError
from ues.hosts.opencode.gateway import GATEWAY, PREFIX, described, unwrapped
from ues.hosts.opencode.plugin import Plugin
from ues.hosts.tools.table import tool_named
from ues.hosts.tools.tool import Call, Reply

_HOOKS = (
    *("tools", "gateway", "definition", "offered", "config", "prompt", "system"),
    *("before", "after", "compacting", "permissions"),
)
_SHUTDOWN_SECONDS = 10


class Server:
    """Hooks are answered in turn. Each helper tool has a thread, so that none holds them up."""

    def __init__(self, plugin: Plugin, answers: IO[str]) -> None:
        self._plugin = plugin
        self._answers = answers
        self._lock = threading.Lock()
        self._running: dict[int, tuple[Call, threading.Thread]] = {}

    def serve(self, requests: IO[bytes]) -> None:
        for line in requests:
            request = json.loads(line)
            number, method, given = request["id"], request["method"], request["params"]
            if method == "call":
                call = Call(self._plugin.root, given.pop("model", None))
                work = partial(self._answer, number, partial(_call, call, **given))
                thread = threading.Thread(target=work, name="ues-tool", daemon=True)
                self._running[number] = call, thread
                thread.start()
            elif method == "cancel":
                if running := self._running.get(number):
                    running[0].cancelled.set()
            else:
                self._answer(number, partial(self._hook, method, given))
        for call, thread in list(self._running.values()):
            call.cancelled.set()
            thread.join(_SHUTDOWN_SECONDS)

    def _hook(self, method: str, given: dict[str, Any]) -> object:
        if method not in _HOOKS:
            raise UesError(f"unknown hook {method!r}; run `ues install` again")
        return getattr(self._plugin, method)(**given)

    def _answer(self, number: int, work: Callable[[], object]) -> None:
        try:
            line = json.dumps({"id": number, "result": work()}, allow_nan=False)
        except Exception as error:  # whatever it was, the user's agent carries on
            kind = "" if isinstance(error, UesError) else f"{type(error).__name__}: "
            line = json.dumps({"id": number, "error": f"{kind}{error}"[:500]})
        with self._lock:
            self._running.pop(number, None)
            print(line, file=self._answers, flush=True)


def _call(call: Call, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    tool, arguments = unwrapped(tool, arguments)
    if tool == GATEWAY:
        return Reply(described(str(arguments.get("name"))))._asdict()
    return tool_named(tool.removeprefix(PREFIX)).run(call, arguments)._asdict()


def main() -> None:
    # Nothing that a library or a child prints or reads may touch the wire.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    # The first prompt needs it, and OpenCode is still starting.
    threading.Thread(target=import_module, args=["ues.routing.lexical"], daemon=True).start()
    Server(Plugin(Path.cwd()), answers).serve(requests)


if __name__ == "__main__":
    main()
