"""Registers the built-in agent, which runs inside our own process."""

from ues.agents.agent import Agent
from ues.agents.clients.client import Client
from ues.agents.profile import Profile
from ues.settings import Project


class Builtin(Client):
    own_settings = (
        "max_turns",
        "reengagements",
        "max_output_tokens",
        "reasoning_effort",
        "temperature",
        "command_timeout_seconds",
    )
    has_executable = False
    conversation_files = ()
    # fmt: off
    tool_names = (
        "read", "edit", "write", "bash", "grep", "glob", "skill", "evidence_get", "memory_read",
        "memory_search", "memory_write", "explore_tools", "use_tool",
    )
    # fmt: on

    @property
    def reports_events(self) -> bool:
        return True

    @classmethod
    def check_profile(cls, profile: Profile) -> None:
        if profile.executable or profile.args:
            raise ValueError("the built-in agent takes no executable and no args")

    def in_process_agent(self, project: Project) -> Agent:
        from ues.agents.builtin.agent import BuiltinAgent

        return BuiltinAgent(self.profile, project)
