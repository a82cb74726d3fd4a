"""Registers the built-in agent clients. Each is imported only when a profile names it."""

from ues.plugins import hookimpl


@hookimpl
def ues_agent_clients() -> dict[str, str]:
    return {
        "opencode": "ues.agents.clients.opencode:OpenCode",
        "claude": "ues.agents.clients.claude:Claude",
        "codex": "ues.agents.clients.codex:Codex",
        "hermes": "ues.agents.clients.hermes:Hermes",
        "builtin": "ues.agents.clients.builtin:Builtin",
        "command": "ues.agents.clients.command:Command",
    }
