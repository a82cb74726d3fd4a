"""The one interface behind which every agent runs."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Protocol

from ues.agents.conversation import Conversation
from ues.agents.events import OnEvent
from ues.agents.mcp_servers import McpServer
from ues.agents.probe import Probe
from ues.agents.profile import Profile
from ues.agents.receipt import Receipt
from ues.agents.skill_folders import skill_digest
from ues.context.features import Features
from ues.hashing import json_digest
from ues.sandbox.backend import NoSandbox, Sandbox, SandboxUsed


@dataclass(frozen=True, kw_only=True)
class Access:
    """What a run may reach besides its workspace, the toolchains and the profile's paths."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hide: tuple[Path, ...] = ()
    """Never reachable, whatever else is granted: solutions and graders."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables to add to the profile's."""
    same_paths: bool = False
    """Show the workspace and the home at the same paths in every run, where the sandbox can."""
    sandbox: Sandbox | None = None
    """The task's container, in place of the profile's sandbox."""

    def without_own(self, env: Mapping[str, str]) -> dict[str, str]:
        """Where to look for secrets. One that a task made up must stay visible to its checks."""
        return {name: value for name, value in env.items() if name not in self.env}


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """All that a suite or a plan has a say in."""

    prompt: str
    workspace: Path
    skills: Mapping[str, Path] = field(default_factory=dict)
    """The folder of each skill under test, by its name."""
    id: str = ""
    """Tells trials of one prompt apart. A store runs each id at most once."""
    features: Features = field(default_factory=Features)
    """Of the context runtime. Only the built-in agent runs on it."""
    probe: Probe | None = None
    """Set for a run that only finds out which skills load."""
    instructions: str | None = None
    """Set for a single question: the whole system prompt. The model then gets no tools."""
    access: Access = field(default_factory=Access)
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    conversation: Conversation | None = None
    """Set for each message of a conversation. Without it, a run is a fresh session."""
    added_instructions: str | None = None
    """Appended to the system prompt, by a client that sets `appends_instructions`."""
    timeout_seconds: float | None = None
    max_turns: int | None = None
    """Of the model. Only the built-in agent and Claude Code can count them."""

    def limiting(self, profile: Profile) -> Profile:
        """The profile with this request's limits, where they are the shorter."""
        asked = {"timeout_seconds": self.timeout_seconds, "max_turns": self.max_turns}
        shorter = {key: n for key, n in asked.items() if n and n < getattr(profile, key)}
        return profile.model_copy(update=shorter) if shorter else profile

    def digest(self) -> str:
        """Without the workspace, whose path differs from one trial to the next."""
        skills = {name: skill_digest(folder) for name, folder in self.skills.items()}
        features = asdict(self.features)
        return json_digest({"id": self.id, "prompt": self.prompt, "skills": skills, **features})


@dataclass(frozen=True)
class ToolUse:
    name: str
    arguments: str
    """As JSON, cut short if it is long."""
    ok: bool | None
    """None if the tool never returned."""

    def texts(self) -> list[str]:
        """The JSON, and each string in it without the escapes that would hide it from a search."""
        texts = [self.arguments]
        for written in re.findall(r'"((?:[^"\\]++|\\.)*+)"?', self.arguments):
            # The last may have been cut in the middle of an escape.
            with suppress(ValueError):
                texts.append(json.loads(f'"{written}"'))
        return texts


@dataclass(frozen=True)
class AgentRun:
    receipt: Receipt
    text: str
    """The agent's last words."""
    tool_uses: tuple[ToolUse, ...]
    stderr: str = ""
    is_text_cut: bool = False
    """Whether only the two ends of a command's output were kept."""
    model_id: str | None = None
    """The model's full name, where the client resolves an alias and says to what."""
    secrets: tuple[object, ...] = field(default=(), repr=False, compare=False)
    """The settings that held its sign-in, for a `Redactor` of the files that it wrote."""


class Agent(Protocol):
    @property
    def profile(self) -> Profile: ...

    def check(self, *, read_only: bool = False) -> SandboxUsed:
        """Prove, without calling a model, that the sandbox confines and the client runs in it.

        Raises `UesError` with the fix. `read_only`: only probes and questions will be run.
        """
        return NoSandbox().used(cuts_network=False)

    def version(self) -> str | None:
        """The client's version, if it tells one."""
        return None

    def run(
        self,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> AgentRun:
        """Whatever goes wrong with the agent is a receipt with status `error`."""
        ...
