"""Answers the shim: a method for each of OpenCode's hooks, in plain JSON both ways."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ues.context.store import EvidenceStore
from ues.context.tools import FETCH
from ues.hosts.opencode import gateway
from ues.hosts.opencode.checkpoints import Checkpoint, save_checkpoints
from ues.hosts.opencode.definitions import short_definition
from ues.hosts.opencode.gateway import GATEWAY, PREFIX
from ues.hosts.opencode.loops import EXPLORING, WITHOUT_SIDE_EFFECTS, SessionLoopGuard
from ues.hosts.opencode.outputs import SHELLS, shortened
from ues.hosts.opencode.permissions import Rule, can_ask_user, effect, marked, with_ask_rule
from ues.hosts.opencode.prompts import PromptRouter, as_loaded
from ues.hosts.opencode.system_prompt import shorten_system_prompt, with_names_only
from ues.hosts.router_config import read_config
from ues.hosts.shell.risk import risk_of
from ues.hosts.tools.table import TOOLS, tool_named
from ues.hosts.tools.tool import Call, Permission

MAX_SESSIONS = 200
MAX_ATTACHED_CHARS = 40_000
"""A longer skill costs too much for a guess, and is left for the model to load."""
_FOCUS_CHARS = 4_000
_ALL_EXPLORING = (
    *EXPLORING,
    *(PREFIX + name for name in (FETCH, "semantic_search", "references", "view_file")),
)
_OUR_READ_ONLY = tuple(PREFIX + tool.name for tool in TOOLS if tool.read_only)

Json = dict[str, Any]


@dataclass
class Session:
    loop_guard: SessionLoopGuard
    rules: Sequence[Rule] = ()
    focus: str = ""
    routed: bool = False
    behind_gateway: Sequence[str] = ()
    skills_given: set[str] = field(default_factory=set)
    checkpoints: list[Checkpoint] = field(default_factory=list)


class Plugin:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._router = PromptRouter()
        self._store = EvidenceStore(root)
        self._sessions: dict[str, Session] = {}
        self._can_ask = True

    def tools(self) -> list[Json]:
        return [
            {
                "name": PREFIX + tool.name,
                "description": tool.description,
                "input": tool.schema(),
                "seconds": tool.seconds,
            }
            for tool in TOOLS
        ]

    def gateway(self) -> Json:
        seconds = max(tool.seconds for tool in TOOLS)
        return {"name": GATEWAY, **gateway.definition(), "seconds": seconds}

    def definition(self, description: str, arguments: Json | list[str]) -> Json | None:
        return short_definition(description, arguments) if self._shortens else None

    def offered(self, session: str, tools: Mapping[str, Json]) -> dict[str, Json | None]:
        """Version 2's changes to the tools that an agent is allowed. None removes a tool."""
        changes = {
            name: short
            for name, tool in tools.items()
            if (short := self.definition(tool["description"], tool["input"]))
        }
        is_open = self._shortens and GATEWAY in tools
        behind = [name for name in gateway.GATEWAY_TOOLS if name in tools and is_open]
        self._session(session).behind_gateway = behind
        gateway_tool = gateway.definition(behind) if behind else None
        return {**changes, **dict.fromkeys(behind), GATEWAY: gateway_tool}

    def config(
        self, tables: Sequence[Json | str | None], argv: Sequence[str] = ()
    ) -> list[Mapping[str, Any]]:
        """Version 1's tables of permissions with our rule: the general one, then the agents'."""
        self._can_ask = can_ask_user(argv)
        general, *agents = tables
        return [with_ask_rule(general, "allow"), *(with_ask_rule(own, "ask") for own in agents)]

    def prompt(
        self, session: str, text: str, skills: Mapping[str, str], rules: Sequence[Rule]
    ) -> Json | None:
        state = self._session(session)
        state.loop_guard.reset()
        state.rules, state.routed = rules, False
        # "Go on" says nothing of the task, so earlier prompts still count.
        state.focus = f"{text}\n{state.focus}"[:_FOCUS_CHARS]
        allowed = {
            name: file for name, file in skills.items() if effect(rules, "skill", name) == "allow"
        }
        if not (routed := self._router.route(text, allowed)):
            return None
        fresh = [
            skill
            for skill in routed.skills
            if skill.name not in state.skills_given and len(skill.body) <= MAX_ATTACHED_CHARS
        ]
        state.skills_given.update(skill.name for skill in fresh)
        state.routed = True
        return {
            "skills": {skill.name: as_loaded(skill) for skill in fresh},
            "record": routed.record,
        }

    def system(self, session: str, parts: list[str]) -> list[str]:
        if self._session(session).routed:
            parts = list(map(with_names_only, parts))
        return list(map(shorten_system_prompt, parts)) if self._shortens else parts

    def before(self, session: str, tool: str, arguments: Json) -> Json:
        """`refuse` stops the call and `ask` has the user asked; `command` and `call` change it."""
        state = self._session(session)
        while state.checkpoints:
            state.checkpoints.pop().mark_resumed()
        is_hidden = tool in state.behind_gateway
        tool, arguments = gateway.unwrapped(tool, arguments)
        if tool in _ALL_EXPLORING and (loop := state.loop_guard.before(tool, arguments)):
            return {"refuse": f"{loop.code}: {loop.hint}"}
        if is_hidden:
            return {"call": {"tool": GATEWAY, "input": {"name": tool, "arguments": arguments}}}
        command = str(arguments.get("command", ""))
        if tool not in SHELLS or not (risk := risk_of(command)):
            return {}
        reason = f"UES_RISKY_COMMAND: this command is classed as {risk}"
        if tool == "shell":
            return {"ask": reason}
        if self._can_ask and (asking := marked(command, risk, state.rules)):
            return {"command": asking}
        return {"refuse": f"{reason}, and the user cannot be asked here. Leave it for them to run."}

    def after(
        self, session: str, tool: str, arguments: Json, texts: list[str], metadata: Json
    ) -> list[str]:
        state = self._session(session)
        tool, arguments = gateway.unwrapped(tool, arguments)
        if tool in _ALL_EXPLORING:
            state.loop_guard.after(tool, arguments, "".join(texts))
        elif tool == "skill":
            state.skills_given.add(str(arguments.get("name") or arguments.get("id")))
        elif tool not in WITHOUT_SIDE_EFFECTS and tool not in _OUR_READ_ONLY:
            for other in self._sessions.values():
                other.loop_guard.reset()
        if tool.startswith(PREFIX) or effect(state.rules, PREFIX + FETCH) == "deny":
            return texts
        # Only the first text is the one that the host may have cut.
        return [
            shortened(text, tool, arguments, {} if later else metadata, state.focus, self._store)
            for later, text in enumerate(texts)
        ]

    def compacting(self, session: str) -> list[str]:
        """Save checkpoints before a compaction, and return what its summary must keep."""
        state = self._session(session)
        state.loop_guard.reset()
        state.skills_given.clear()
        state.checkpoints = list(save_checkpoints(self.root, session))
        return [checkpoint.note for checkpoint in state.checkpoints]

    def permissions(self, tool: str, arguments: Json, base: str) -> list[tuple[str, str]]:
        """What the host must allow before a helper tool runs, with paths taken from `base`."""
        tool, arguments = gateway.unwrapped(tool, arguments)
        if tool == GATEWAY:
            return []
        wanted = tool_named(tool.removeprefix(PREFIX)).parse(arguments).permissions()
        return [(tool, "*"), *(self._relative_to(permission, base) for permission in wanted)]

    @cached_property
    def _shortens(self) -> bool:
        """Read once, since a change in the tools would invalidate the provider's cache."""
        return read_config().short_tools

    def _relative_to(self, permission: Permission, base: str) -> tuple[str, str]:
        action, resource = permission
        if action in ("read", "edit") and resource != "*":
            file = Call(self.root).path(resource)
            resource = Path(os.path.relpath(file, os.path.realpath(base))).as_posix()
        return action, resource

    def _session(self, name: str) -> Session:
        state = self._sessions.pop(name, None) or Session(SessionLoopGuard(self.root))
        self._sessions[name] = state
        if len(self._sessions) > MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        return state
