"""Asks a capable model about media that the agent cannot perceive itself."""

import json

from ues.context.trust import Untrusted
from ues.hosts.tools.tool import Arguments, Call, Permission
from ues.settings import Project


class Questions(Arguments):
    locator: str
    questions: list[str]
    context: str = ""

    def permissions(self) -> list[Permission]:
        from ues.routing.perception.handoff import Locator

        if not (locator := Locator.parse(self.locator)):
            return []
        return [Permission("webfetch" if locator.kind == "url" else "read", locator.value)]


def perceive(call: Call, given: Questions) -> Untrusted:
    from ues.routing.perception.delegation import Perceiver
    from ues.routing.perception.handoff import Handoff

    handoff = Handoff.of(given.locator, given.questions, context=given.context)
    report = Perceiver.of(Project(call.root)).perceive(handoff)
    return Untrusted(json.dumps(report.model_dump(mode="json"), ensure_ascii=False), given.locator)
