"""The bundled skills, agents and slash commands, and the form in which they are installed."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

from ues.errors import UesError, suggestion
from ues.files import read_text
from ues.hosts.install.signatures import DIGEST_SLOT, MARK
from ues.skills.catalog import BUNDLED
from ues.skills.frontmatter import parse_frontmatter
from ues.skills.skill import ENTRYPOINT, INSTALL_PREFIX

Kind = Literal["skills", "agents", "commands"]
SIGNATURE = f"{MARK} {DIGEST_SLOT}"
"""It goes in a comment, so that it costs the model no tokens."""


@dataclass(frozen=True)
class BundledFile:
    name: str
    """With the prefix."""
    fields: dict[str, Any]
    body: str

    def with_fields(self, fields: dict[str, Any]) -> "BundledFile":
        return replace(self, fields=fields)

    @property
    def markdown(self) -> str:
        head = yaml.dump(
            self.fields, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=10_000
        )
        return f"---\n{head}# {SIGNATURE}\n---\n{self.body}"


@cache
def bundled(kind: Kind) -> tuple[BundledFile, ...]:
    pages = []
    for bare_name, file in _files(kind).items():
        parsed, name = parse_frontmatter(read_text(file), file), INSTALL_PREFIX + bare_name
        fields = parsed.fields | ({"name": name} if "name" in parsed.fields else {})
        pages.append(
            BundledFile(name, fields, _bare_names().sub(rf"{INSTALL_PREFIX}\g<0>", parsed.body))
        )
    return tuple(pages)


def chosen_skills(patterns: tuple[str, ...]) -> list[BundledFile]:
    """The bundled skills that match a name or a glob, prefixed or not. No pattern means all."""
    names, chosen = list(_files("skills")), set()
    for pattern in patterns or ("*",):
        bare = pattern.lower().removeprefix(INSTALL_PREFIX)
        if not (matching := {name for name in names if fnmatchcase(name, bare)}):
            raise UesError(f"no bundled skill is called {pattern!r}{suggestion(bare, names)}")
        chosen |= {INSTALL_PREFIX + name for name in matching}
    return [page for page in bundled("skills") if page.name in chosen]


def _files(kind: Kind) -> dict[str, Path]:
    if kind == "skills":
        return {file.parent.name: file for file in sorted(BUNDLED.glob(f"*/{ENTRYPOINT}"))}
    return {file.stem: file for file in sorted(BUNDLED.with_name(kind).glob("*.md"))}


@cache
def _bare_names() -> re.Pattern[str]:
    """A name of one word, such as `critic`, is also plain English, and is left as it is."""
    names = [name for name in (*_files("skills"), *_files("agents")) if "-" in name]
    return re.compile(rf"(?<![\w/-])(?:{'|'.join(names)})(?![\w/-])")
