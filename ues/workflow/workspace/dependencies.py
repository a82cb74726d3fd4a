"""Gives a worktree its own copy of the project's installed packages.

A link would let `npm ci` empty the user's folder, and so would hard links for a file that is
edited in place. Links and scripts in the copy that point into the project are pointed into the
worktree, so that workspace packages and editable installs resolve to the code under test.
"""

import ctypes
import os
import re
import shutil
import site
import stat
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ues.walking import walk

DEPENDENCY_NAMES = (
    *("node_modules", ".venv", "venv"),
    *(".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json", ".yarn"),
)
"""Ignored files and folders with these names are copied, at any depth."""

_MAX_FILES = 5_000_000
_MAX_SCRIPT_BYTES = 1 << 20
_EDITABLE = r"[^/]*\.(?:pth|egg-link)|_+editable_[^/]*\.py"
# The files in which pip, uv, npm, pnpm and Yarn record absolute paths.
_NAMES_THE_PROJECT = re.compile(
    rf"(?:^|/)(?:{_EDITABLE}|direct_url\.json|\.modules\.yaml|\.pnpm-workspace-state[^/]*)$"
    r"|^(?:bin|Scripts)/[^/]+$"
)

Stamp = tuple[int, ...]


def is_virtual_environment(folder: Path) -> bool:
    """Whether `folder` is an installed Python environment, whatever its name."""
    has_python = any(os.path.lexists(folder / name) for name in ("bin/python", "Scripts"))
    return has_python and any((folder / name).exists() for name in ("pyvenv.cfg", "conda-meta"))


class DependencyCopy:
    """The copy in `worktree` of one ignored file or folder of `project`."""

    def __init__(self, project: Path, worktree: Path, path: str) -> None:
        self._project = project
        self._worktree = worktree
        self._path = path
        self._copied: dict[str, tuple[Stamp, Stamp]] = {}
        """The stamps of each entry's source and copy, when it was copied."""
        self._link_targets: dict[str, Path] = {}

    @property
    def outside_targets(self) -> set[Path]:
        """Where its links lead out of the project, as those of `npm link` do."""
        return set(self._link_targets.values())

    def refresh(self, versioned: Collection[str]) -> None:
        """Copy again whatever changed on either side, except the `versioned` paths."""
        source, copy = self._project / self._path, self._worktree / self._path
        if copy.parent.resolve() != copy.parent:
            return
        wanted, found = _stamps(Path(os.path.realpath(source))), _stamps(copy)
        prefix = f"{self._path}/"
        spared = {path.removeprefix(prefix) for path in versioned if path.startswith(prefix)}
        if self._path in versioned:
            spared.add("")
        # Children come first, so that a folder is empty by the time that it is reached.
        for name in reversed(list(found)):
            if name in spared or (_is_folder(found[name]) and _is_folder(wanted.get(name))):
                continue
            if self._copied.get(name) != (wanted.get(name), found[name]):
                # A folder that holds a versioned file stays.
                with suppress(OSError):
                    (Path.rmdir if _is_folder(found[name]) else Path.unlink)(copy / name)
                    del found[name]
        for name, stamp in wanted.items():
            if name not in found and name not in spared:
                # The user may be installing packages, and a versioned file may be in the way.
                with suppress(FileNotFoundError, FileExistsError, NotADirectoryError):
                    self._copy(name, stamp[0], spared)
                    self._copied[name] = stamp, _stamp(os.lstat(copy / name))

    def _copy(self, name: str, mode: int, spared: Collection[str]) -> None:
        # Plain strings, since pathlib would be most of the cost for small files.
        relative = f"{self._path}/{name}" if name else self._path
        source, copy = f"{self._project}/{relative}", f"{self._worktree}/{relative}"
        if spared and os.path.realpath(parent := Path(copy).parent) != str(parent):
            return
        if not name:
            Path(copy).parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISDIR(mode):
            Path(copy).mkdir()
        elif stat.S_ISLNK(mode):
            Path(copy).symlink_to(self._link_target(name, Path(source)))
        elif stat.S_ISREG(mode):
            _clone(source, copy)
            if "/.bin/" in relative or _NAMES_THE_PROJECT.search(name):
                self._relocate(Path(copy))

    def _link_target(self, name: str, link: Path) -> Path:
        written, folder = link.readlink(), link.parent.resolve()
        absolute = Path(os.path.normpath(folder / written))
        if written.is_absolute():
            absolute = absolute.parent.resolve() / absolute.name
        # The dependency folder may itself be a link to a place outside the project.
        own = (self._project / self._path).resolve()
        for source, copy in ((own, self._worktree / self._path), (self._project, self._worktree)):
            if absolute.is_relative_to(source):
                return copy / absolute.relative_to(source)
        self._link_targets[name] = absolute
        return absolute

    def _relocate(self, file: Path) -> None:
        if file.stat().st_size > _MAX_SCRIPT_BYTES or b"\0" in (text := file.read_bytes()):
            return
        project = re.escape(os.fsencode(self._project))
        worktree = os.fsencode(self._worktree)
        moved = re.sub(rb"(?<![\w.-])%s(?![\w.-])" % project, lambda _: worktree, text)
        if moved != text:
            mode = file.stat().st_mode
            file.unlink()
            file.write_bytes(moved)
            file.chmod(mode)


def worktree_environment(project: Path, worktree: Path) -> dict[str, str]:
    """The variables to override, so that programs run in `worktree` use its code and packages."""

    def moved(entry: str) -> str:
        if not Path(entry).is_absolute() or not (real := Path(entry).resolve()).is_relative_to(
            project
        ):
            return entry
        copy = worktree / real.relative_to(project)
        return str(copy) if copy.exists() else entry

    names = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX")
    variables = {name: os.environ[name] for name in names if name in os.environ}
    # An editable install in an environment outside the project cannot be changed, only outranked.
    first = [str(folder) for folder in _editable_folders(project, variables)]
    if any((worktree / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg")):
        first.append(str(worktree / "src" if (worktree / "src").is_dir() else worktree))
    if first:
        variables["PYTHONPATH"] = os.pathsep.join(
            [*first, *filter(None, [os.getenv("PYTHONPATH")])]
        )
    return {
        name: os.pathsep.join(dict.fromkeys(map(moved, value.split(os.pathsep))))
        for name, value in variables.items()
    }


def _editable_folders(project: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    """The folders of the project that environments on PATH, and our own, import from."""
    programs = variables.get("PATH", "").split(os.pathsep)
    prefixes = {Path(folder).parent for folder in programs if Path(folder).is_absolute()}
    layout = "Lib/site-packages" if sys.platform == "win32" else "lib/python*/site-packages"
    sites = {found for prefix in prefixes for found in prefix.glob(layout)}
    sites |= {Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())}
    mention = re.compile(rf"(?:^|['\"])({re.escape(str(project))}(?:/[^'\"\n]*)?)(?:$|['\"])", re.M)
    for folder in sorted(each for each in sites if not each.resolve().is_relative_to(project)):
        with suppress(OSError):
            for file in sorted(folder.iterdir()):
                if re.fullmatch(_EDITABLE, file.name):
                    for path in map(Path, mention.findall(os.fsdecode(file.read_bytes()))):
                        # An import hook names each package, and a path file the folder above.
                        yield path.parent if file.suffix == ".py" and path != project else path


def _stamps(top: Path) -> dict[str, Stamp]:
    """Of `top`, under the name "", and of everything in it, each folder before its content."""
    try:
        stamps = {"": _stamp(top.lstat())}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    if _is_folder(stamps[""]):
        for name, entry in walk(top, skip=(), on_error=lambda _: None, limit=_MAX_FILES):
            with suppress(FileNotFoundError):
                stamps[name] = _stamp(entry.stat(follow_symlinks=False))
    return stamps


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_folder(stamp: Stamp | None) -> bool:
    return stamp is not None and stat.S_ISDIR(stamp[0])


def _clone(source: str, copy: str) -> None:
    """Copy a file with its mode and time. Btrfs, XFS, ZFS and APFS share the content."""
    if sys.platform == "linux":
        with suppress(OSError), open(source, "rb", 0) as old, open(copy, "xb", 0) as new:  # noqa: PTH123
            status = os.fstat(old.fileno())
            left = status.st_size
            while left > 0 and (count := os.copy_file_range(old.fileno(), new.fileno(), left)):
                left -= count
            os.fchmod(new.fileno(), status.st_mode)
            os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
            if not left:
                return
    elif sys.platform == "darwin":
        if ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(copy), 0) == 0:
            return
    with suppress(PermissionError):
        shutil.copy2(source, copy)
