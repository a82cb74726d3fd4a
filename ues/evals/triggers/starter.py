"""What `ues init` writes: settings, a starter case file and a CI job."""

import json
import os
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ues.files import write_atomically
from ues.settings import SECTIONS, Project
from ues.skills.catalog import Catalog

SETTINGS = "ues.toml"
CASES = "evals/ues-triggers.yaml"
WORKFLOW = ".github/workflows/ues-skills.yml"
EXAMPLES = 5

_TEMPLATES = Path(__file__).with_name("templates")


class Start(NamedTuple):
    written: list[str]
    kept: list[str]
    """These were there already."""
    source: str | None
    """Where the CI job installs UES from; None if the user has to say."""


def start(project: Project) -> Start:
    source = install_source()
    names = [skill.name for skill in Catalog.find(project).skills if skill.invocable]
    examples = (
        _filled("example", NAME=json.dumps(name)) for name in names[:EXAMPLES] or ["my-skill"]
    )
    contents = {
        _settings_file(project): _filled("settings"),
        CASES: _filled("cases", EXAMPLES="".join(examples).rstrip()),
        WORKFLOW: _filled(
            "workflow", SOURCE=json.dumps(source) if source else "${{ vars.UES_SOURCE }}"
        ),
    }
    kept = [name for name in contents if os.path.lexists(project.root / name)]
    written = [name for name in contents if name not in kept]
    for name in written:
        write_atomically(project.root / name, contents[name])
    return Start(written, kept, source)


def install_source() -> str | None:
    """The URL that this UES was installed from, if another machine can use it. No credentials."""
    record = json.loads(metadata.distribution("pytest-ues").read_text("direct_url.json") or "{}")
    url = urlsplit(record.get("url", ""))
    if url.scheme not in ("https", "ssh") or not url.hostname or url.query:
        return None
    user = "git@" if url.scheme == "ssh" else ""
    address = f"{url.scheme}://{user}{url.netloc.rpartition('@')[2]}{url.path}"
    if vcs := record.get("vcs_info"):
        address = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    folder = record.get("subdirectory")
    return f"{address}#subdirectory={folder}" if folder else address


def _settings_file(project: Project) -> str:
    """Settings may stand in only one of the two files."""
    in_use = any(map(project.has_section, SECTIONS))
    return "pyproject.toml" if in_use and not (project.root / SETTINGS).exists() else SETTINGS


def _filled(template: str, **values: str) -> str:
    text = (_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8")
    for key, value in values.items():
        text = text.replace(f"@{key}@", value)
    return text
