"""Where each client looks, for the user or in a project."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ues.hosts.opencode import shim
from ues.models.policy_location import config_folder, folder_from
from ues.paths import resolve_inside
from ues.skills.hosts import HOSTS, HostName


@dataclass(frozen=True)
class Target:
    client: HostName
    project: Path | None = None
    """The project to install into, or None for the user's own configuration."""

    @property
    def title(self) -> str:
        return f"{HOSTS[self.client].title} for {self.project or 'the user'}"

    @property
    def flags(self) -> str:
        """What selects this target on the command line, with a space before it."""
        client = "" if self.client == "opencode" else f" --client {self.client}"
        return client + (" --project" if self.project else "")

    @cached_property
    def folder(self) -> Path:
        if self.project:
            return self.project / f".{self.client}"
        if self.client != "opencode":
            variable = "CLAUDE_CONFIG_DIR" if self.client == "claude" else "CODEX_HOME"
            return folder_from(variable, f"~/.{self.client}")
        return config_folder()

    @property
    def state_file(self) -> Path:
        return self.folder / ".ues" / "state.json"

    @property
    def has_install(self) -> bool:
        """Whether UES is installed, even if a clone lacks the ignored state file."""
        return os.path.lexists(self.state_file) or (self.folder / shim.FILE).is_file()

    @property
    def instruction_files(self) -> list[Path]:
        """Every file that may hold our block. The first is the one that the client reads."""
        if self.client == "claude":
            # A new CLAUDE.md would stop Claude Code from reading the project's AGENTS.md.
            return [self.folder / "rules" / "ues.md"]
        usual = (self.project or self.folder) / "AGENTS.md"
        if self.client == "opencode":
            return [usual]
        override = usual.with_name("AGENTS.override.md")
        in_force = override.is_file() and override.stat().st_size
        return [override, usual] if in_force else [usual, override]

    @property
    def mcp_file(self) -> Path | None:
        """OpenCode has none: its helper tools come with the plugin."""
        if self.client == "opencode":
            return None
        if self.client == "codex":
            return self.folder / "config.toml"
        if self.project:
            return self.project / ".mcp.json"
        return (
            self.folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        ) / ".claude.json"

    @property
    def siblings(self) -> list["Target"]:
        return [Target(client, self.project) for client in HOSTS if client != self.client]

    def may_touch(self, path: Path) -> bool:
        """Whether install may write here. A link in a cloned project could point anywhere."""
        if self.project is None:
            return True
        if (real := resolve_inside(self.project, path)) is None:
            return False
        # Where case does not count, `.GIT` is the same folder.
        return ".git" not in map(str.lower, real.relative_to(self.project.resolve()).parts)

    def name_of(self, path: Path) -> str:
        """A relative name for a path, so that a project's state holds no absolute path."""
        return Path(os.path.relpath(path, self.project or self.folder)).as_posix()
