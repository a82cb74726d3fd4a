"""What `ues init` writes: settings, a starter case file and a CI job."""

import json
import os
import re
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ues.errors import UesError
from ues.files import write_atomically
from ues.git import GitError, git, repository_root
from ues.paths import Shortener
from ues.settings import SECTIONS, Project
from ues.skills.catalog import Catalog

SETTINGS = "ues.toml"
CASES = "evals/ues-triggers.yaml"
EXAMPLES = 5

_TEMPLATES = Path(__file__).with_name("templates")
_SERVE_HTTPS = ("github.com", "gitlab.com", "codeberg.org")
"""A CI job has no ssh key."""


class Start(NamedTuple):
    written: list[str]
    """Relative to the project."""
    kept: list[str]
    """These were there already."""
    source: str | None
    """Where the CI job installs UES from; None if the user has to say."""
    workflow: str


def start(project: Project, source: str | None = None) -> Start:
    """`source` is a URL that pip can install UES from. By default, where this one came from."""
    if source and not re.fullmatch(
        r"(git\+)?(https://[^@/\s]+|ssh://[^:/\s]+(:\d+)?)/[^\s{}]+", source
    ):
        raise UesError(
            "--source should be a URL without a password, as git+https://HOST/PATH@COMMIT"
        )
    source = source or install_source()
    names = [skill.name for skill in Catalog.find(project).skills if skill.invocable]
    examples = (
        _filled("example", NAME=json.dumps(name)) for name in names[:EXAMPLES] or ["my-skill"]
    )
    workflows = _workflows(project.root, source)
    contents = {
        _settings_file(project): _filled("settings"),
        CASES: _filled("cases", EXAMPLES="".join(examples).rstrip()),
        **workflows,
    }
    kept = [name for name in contents if os.path.lexists(project.root / name)]
    job, for_forks = workflows
    if job in kept and for_forks not in kept:
        del contents[for_forks]  # it would wait for a summary that the user's job does not write
    written = [name for name in contents if name not in kept]
    for name in written:
        write_atomically(project.root / name, contents[name])
    return Start(written, kept, source, job)


def install_source() -> str | None:
    """The URL that this UES came from, if another machine can use it. No credentials."""
    record = json.loads(metadata.distribution("pytest-ues").read_text("direct_url.json") or "{}")
    url, vcs = record.get("url", ""), record.get("vcs_info", {})
    commit = vcs.get("commit_id")
    if url.startswith("file:"):
        url, commit = _origin_of(Path(url2pathname(urlsplit(url).path)), commit)
    parts = urlsplit(re.sub(r"^([\w.-]+@[\w.-]+):(?!\d+/)", r"ssh://\1/", url))
    if parts.scheme not in ("https", "ssh") or not parts.hostname or parts.query:
        return None
    address = f"{parts.netloc.rpartition('@')[2]}{parts.path}"
    if parts.scheme == "ssh" and parts.hostname not in _SERVE_HTTPS:
        address = f"ssh://git@{address}"
    else:
        address = f"https://{address}"
    if commit:
        address = f"{vcs.get('vcs', 'git')}+{address}@{commit}"
    folder = record.get("subdirectory")
    return f"{address}#subdirectory={folder}" if folder else address


def _origin_of(clone: Path, commit: str | None) -> tuple[str, str | None]:
    """The remote of a local clone, and the latest of its commits that the remote has too."""
    if not (clone / ".git").exists():
        return "", None
    try:
        url = git("config", "remote.origin.url", cwd=clone).stdout.decode().strip()
        refs = git("for-each-ref", "--format=%(objectname)", "refs/remotes/origin", cwd=clone)
        pushed = git("merge-base", commit or "HEAD", *refs.stdout.decode().split(), cwd=clone)
    except GitError:
        return "", None
    return url, pushed.stdout.decode().strip()


def _workflows(root: Path, source: str | None) -> dict[str, str]:
    """GitHub runs only those at the repository's root, where each project gets its own."""
    top = repository_root(root)
    folder = root.relative_to(top).as_posix()
    slug = "" if root == top else "-" + re.sub(r"[^\w.-]+", "-", folder, flags=re.ASCII)
    name = f"Skills of {slug[1:]}" if slug else "Skills"
    values = {
        "NAME": json.dumps(name),
        "OWN_NAME": json.dumps(f"{name}, comment for forks"),
        "FOLDER": json.dumps(folder),
        "SOURCE": json.dumps(source) if source else "${{ vars.UES_SOURCE }}",
        "COMMENT": _filled("comment", MARK=json.dumps(f"<!-- ues-skills{slug} -->")).rstrip(),
    }
    stem = Shortener(root).always(top / ".github" / "workflows" / f"ues-skills{slug}")
    return {
        f"{stem}.yml": _filled("workflow", **values),
        f"{stem}-forks.yml": _filled("forks", **values),
    }


def _settings_file(project: Project) -> str:
    """Settings may stand in only one of the two files."""
    in_use = any(map(project.has_section, SECTIONS))
    return "pyproject.toml" if in_use and not (project.root / SETTINGS).exists() else SETTINGS


def _filled(template: str, **values: str) -> str:
    text = (_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8")
    for key, value in values.items():
        text = text.replace(f"@{key}@", value)
    return text
