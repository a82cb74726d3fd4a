"""A Claude Code hook that holds an agent to its shell patterns, read as OpenCode reads them.

The one argument is the ordered map of patterns, as JSON. The call to judge comes on stdin.
"""

import json
import sys
from collections.abc import Mapping

from ues.bash_syntax import descendants, parse, text_of
from ues.hosts.opencode.permissions import effect
from ues.hosts.shell.misreadings import fallback_fragments

_STRICTNESS = ("allow", "ask", "deny")
_CHECKED_NODES = {
    *("command", "declaration_command", "variable_assignment"),
    *("redirected_statement", "file_redirect"),
}


def effect_of(line: str, rules: Mapping[str, str]) -> str:
    """The strictest effect on any command of the line, at any depth."""
    root = parse(line)
    commands = [text_of(node) for node in descendants(root) if node.type in _CHECKED_NODES]
    # What may have been misread is also judged as an unknown command.
    if pieces := fallback_fragments(line, root):
        commands += ["", line, *pieces]
    table = [("bash", pattern, verdict) for pattern, verdict in rules.items()]
    # With the space, `git status *` also matches a command that has no arguments.
    effects = (effect(table, "bash", f"{command} ") for command in commands or [line])
    return max(effects, key=_STRICTNESS.index)


def main() -> None:
    rules = json.loads(sys.argv[1])
    verdict = effect_of(json.load(sys.stdin.buffer)["tool_input"]["command"], rules)
    # On `allow` we say nothing, so that the user's own permission rules still decide.
    if verdict != "allow":
        decision = {
            "hookEventName": "PreToolUse",
            "permissionDecision": verdict,
            "permissionDecisionReason": f"This agent's shell patterns are {json.dumps(rules)}",
        }
        print(json.dumps({"hookSpecificOutput": decision}))


if __name__ == "__main__":
    main()
