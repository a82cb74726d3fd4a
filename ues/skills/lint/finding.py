"""One thing that lint found."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from ues.skills.hosts import HostName
from ues.skills.lint.rules import Severity
from ues.skills.skill import Skill


class Fault(NamedTuple):
    """What a check sees, before the settings apply. What it leaves out, its rule supplies."""

    issue: str
    line: int
    message: str
    """Holds no line number and no absolute path, since baselines know a finding by it."""
    hosts: tuple[HostName, ...] | None = None
    severity: Severity | None = None
    details: Mapping[str, object] = MappingProxyType({})
    """Further keys for the JSON."""


class Finding(NamedTuple):
    issue: str
    severity: Severity
    skill: str
    """The skill's label, or else the folder or plugin that the finding is about."""
    file: Path
    line: int
    message: str
    cure: str
    hosts: tuple[HostName, ...]
    details: Mapping[str, object]
    path: str
    """`file` from the project's root, with forward slashes."""
    owner: Skill | None
    """None for a finding about the catalog as a whole."""

    @property
    def key(self) -> tuple[str, str, str]:
        """The same on every machine, and after edits that only move lines."""
        return self.path, self.issue, self.message
