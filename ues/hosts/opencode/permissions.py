"""OpenCode's permission rules: what they decide, and how to make version 1 ask the user."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

Rule = Sequence[str]
"""An action, a resource and an effect. The first two may hold `*` and `?`."""

_MARK = "ues-risky-"
# Version 1 reads keys in order, and the last match wins. A key of our own always comes last.
_ASK_RULE = {"bash*": {f"{_MARK}*": "ask"}}
_INTERACTIVE_FLAGS = (
    "--auto",
    "--yolo",
    "--dangerously-skip-permissions",
    "-i",
    "--interactive",
    "--mini",
)


def effect(rules: Sequence[Rule], action: str, resource: str = "*") -> str:
    for rule_action, rule_resource, verdict in reversed(rules):
        if _matches(rule_action, action) and _matches(rule_resource, resource):
            return verdict
    return "allow"


def rules_in(table: Mapping[str, Any]) -> list[Rule]:
    """Version 1's table of permissions, in order."""
    return [
        (action, resource, verdict)
        for action, entry in table.items()
        for resource, verdict in ({"*": entry} if isinstance(entry, str) else entry).items()
    ]


def with_ask_rule(permission: Mapping[str, Any] | str | None, inherited: str) -> Mapping[str, Any]:
    """Version 1 has no hook that asks, so it is set to ask about commands that carry our mark.

    `inherited` is the effect on the mark before this table is read.
    """
    table = {"*": permission} if isinstance(permission, str) else dict(permission or {})
    # Only where it is needed: it would bring back a shell tool that the user has hidden.
    is_needed = effect([("*", "*", inherited), *rules_in(table)], "bash", _MARK) == "allow"
    return table | _ASK_RULE if is_needed else table


def can_ask_user(argv: Sequence[str]) -> bool:
    """Whether a question can be answered. A plain `opencode run` of version 1 ends at one."""
    return "run" not in argv[:1] or any(
        word.partition("=")[0] in _INTERACTIVE_FLAGS for word in argv
    )


def marked(command: str, risk: str, rules: Sequence[Rule]) -> str | None:
    """The command behind a mark that runs nothing; None if the mark would not stop it."""
    if effect(rules, "bash", _MARK + risk) == "allow":
        return None
    mark = f"false && {_MARK}{risk}; "
    return mark + command.removeprefix(mark)


@lru_cache(maxsize=4096)
def _matches(pattern: str, text: str) -> bool:
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, text, re.DOTALL) is not None
