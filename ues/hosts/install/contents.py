"""What an install holds for one client."""

import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from ues.errors import install_command
from ues.files import read_text
from ues.hosts.install import agent_formats
from ues.hosts.install.agent_formats import VISUAL_VERIFIER
from ues.hosts.install.bundled_files import SIGNATURE, BundledFile, bundled
from ues.hosts.opencode import shim
from ues.models.policy import bare_role, load_policy
from ues.models.selection import select_model
from ues.routing.perception.specialists import GENERALIST, select_generalist
from ues.skills.hosts import HostName
from ues.skills.skill import ENTRYPOINT


@dataclass
class Contents:
    """The files and settings to install. An empty one describes a client without UES."""

    files: dict[str, str] = field(default_factory=dict)
    """By their paths in the client's folder."""
    instructions: str | None = None
    mcp_python: str | None = None
    notes: list[str] = field(default_factory=list)
    """What this client does not get, and why."""
    warnings: list[str] = field(default_factory=list)

    def names(self, folder: str) -> tuple[str, ...]:
        paths = (path.split("/") for path in self.files)
        return tuple(Path(parts[1]).stem for parts in paths if parts[0] == folder)


def contents_for(
    client: HostName, skills: list[BundledFile], opencode_major: int | None
) -> Contents:
    contents = Contents(
        files={f"skills/{skill.name}/{ENTRYPOINT}": skill.markdown for skill in skills},
        instructions=read_text(Path(__file__).with_name("instructions.md")),
    )
    if client == "opencode":
        _add_opencode(contents, opencode_major or 1)
        return contents
    if find_spec("mcp"):
        contents.mcp_python = sys.executable
    else:
        contents.warnings.append(
            f"the helper tools are left out: {install_command('mcp')}, and install again"
        )
    (_add_claude if client == "claude" else _add_codex)(contents)
    return contents


def _add_opencode(contents: Contents, major: int) -> None:
    policy = load_policy()
    for agent in bundled("agents"):
        perceives = bare_role(agent.name) == GENERALIST
        selection = select_generalist(policy) if perceives else select_model(policy, agent.name)
        if selection.blocked:
            contents.warnings.append(
                f"{agent.name} uses OpenCode's own model: {selection.why_blocked}"
            )
        page = agent_formats.for_opencode(agent, major, selection.model)
        contents.files[f"agents/{agent.name}.md"] = page
    for command in _usable_commands(contents):
        contents.files[f"commands/{command.name}.md"] = command.markdown
    contents.files[shim.FILE] = f"// {SIGNATURE}\n{shim.source(sys.executable)}"


def _add_claude(contents: Contents) -> None:
    for agent in bundled("agents"):
        if agent.name == VISUAL_VERIFIER and not contents.mcp_python:
            contents.notes.append(f"{agent.name} is left out: it measures with the helper tools")
        else:
            contents.files[f"agents/{agent.name}.md"] = agent_formats.for_claude(agent)
    for command in _usable_commands(contents):
        # Otherwise commands are listed to the model, and take room from the skills.
        fields = command.fields | {"disable-model-invocation": True}
        if fields.pop("subtask", False):
            fields["context"] = "fork"
        contents.files[f"commands/{command.name}.md"] = command.with_fields(fields).markdown


def _add_codex(contents: Contents) -> None:
    for agent in bundled("agents"):
        if agent.name != VISUAL_VERIFIER:
            contents.files[f"agents/{agent.name}.toml"] = agent_formats.for_codex(agent)
    contents.notes += [
        f"{VISUAL_VERIFIER} is left out: Codex cannot limit one agent's tools or commands, so it "
        "would be read-only by request alone, as the other agents are",
        "the slash commands are left out: in Codex, name a skill as $ues-NAME instead",
    ]


def _usable_commands(contents: Contents) -> list[BundledFile]:
    absent = {skill.name for skill in bundled("skills")} - set(contents.names("skills"))
    usable = []
    for command in bundled("commands"):
        if needed := sorted(name for name in absent if name in command.body):
            contents.notes.append(f"/{command.name} is left out: it needs {', '.join(needed)}")
        else:
            usable.append(command)
    return usable
