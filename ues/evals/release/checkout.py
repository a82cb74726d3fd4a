"""A clean checkout of the release's commit, so that no gate passes thanks to a file it lacks."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ues.git import git, untracked_paths
from ues.outputs import append_output
from ues.walking import DEPENDENCIES, GENERATED

_CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx")
_SUBMODULE_MODE = b"160000 "


@dataclass(frozen=True)
class Checkout:
    root: Path
    """The project's root in the checkout."""
    python_path: list[str]
    """PYTHONPATH and editable installs, with each folder of the project moved to the checkout."""
    left_out: list[str]
    """The untracked and ignored files of the working tree that the checkout lacks."""


@contextmanager
def clean_checkout(root: Path, commit: str, shared: Iterable[str]) -> Iterator[Checkout]:
    """Check `commit` out in a temporary folder, with links to `node_modules` and to `shared`."""
    root = root.resolve()
    top = Path(os.fsdecode(git("rev-parse", "--show-toplevel", cwd=root).stdout.strip())).resolve()
    others = [top / name for name in untracked_paths(top, ignored=True)]
    linked = [Path(os.path.normpath(root / name)) for name in shared]
    linked += [path for path in others if path.name == "node_modules"]
    with tempfile.TemporaryDirectory(prefix="ues-release-") as scratch:
        copy = Path(scratch).resolve() / top.name
        _clone(top, commit, copy)
        (copy / ".git/info").mkdir(exist_ok=True)
        for path in linked:
            if path.is_relative_to(top) and path != root and path.exists():
                _link(path, copy / path.relative_to(top), copy)
        missing = (path.relative_to(top) for path in others)
        yield Checkout(
            root=copy / root.relative_to(top),
            python_path=_python_path(top, copy),
            left_out=[
                name.as_posix()
                for name in missing
                if not (copy / name).exists() and not _is_generated(name)
            ],
        )


def untracked_code(root: Path) -> list[str]:
    """Source files that git neither tracks nor ignores.

    An editable install or a workspace link can import these even from a clean checkout.
    """
    names = (name for name in untracked_paths(root) if name.endswith(_CODE_SUFFIXES))
    return [name for name in names if not _is_generated(Path(name))]


def _python_path(top: Path, copy: Path) -> list[str]:
    imported = (Path(entry).resolve() for entry in sys.path if entry)
    moved = [copy / path.relative_to(top) for path in imported if path.is_relative_to(top)]
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    outside = [path for path in map(Path, given) if not path.resolve().is_relative_to(top)]
    return [str(path.resolve()) for path in [*moved, *outside] if path.exists()]


def _is_generated(path: Path) -> bool:
    return not (GENERATED | DEPENDENCIES).isdisjoint(path.parts)


def _clone(source: Path, commit: str, target: Path) -> None:
    """Submodules come from the local copies, so nothing is fetched."""
    git("clone", "--quiet", "--shared", "--no-checkout", source, target, cwd=source)
    git("checkout", "--quiet", "--detach", commit, cwd=target)
    for entry in git("ls-files", "--stage", "-z", cwd=target).stdout.split(b"\0"):
        if entry.startswith(_SUBMODULE_MODE):
            details, _, name = os.fsdecode(entry).partition("\t")
            if (source / name / ".git").exists():
                _clone(source / name, details.split()[1], target / name)


def _link(path: Path, link: Path, repository: Path) -> None:
    """Of a folder that has tracked files too, only the other entries are linked."""
    if not os.path.lexists(link):
        name = link.relative_to(repository).as_posix()
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path, target_is_directory=path.is_dir())
        # A pattern such as `node_modules/` matches no link, and a gate may ask git what is new.
        append_output(repository / ".git/info/exclude", os.fsencode(f"/{name}\n"))
    elif link.is_dir() and not link.is_symlink():
        for entry in path.iterdir():
            _link(entry, link / entry.name, repository)
