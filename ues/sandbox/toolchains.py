"""Finds what the programs on PATH need to read in order to run, and no more of their owner's files.

The folder above a `bin` is not granted as a rule: `~/.cargo` and `~/.local` also hold credentials.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# fmt: off
_SYSTEM = (
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap",
    "/etc/resolv.conf", "/nix/store", "/run/current-system", "/var/cache/fontconfig",
)
_MACOS = (
    "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library", "/Applications",
    "/var/db", "/var/select",
)
SYSTEM_SECRETS = tuple(map(Path, (
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/ssh",
)))
"""Within the system's folders, and readable in a run as root."""
_VARIABLES_THAT_NAME_PATHS = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE",
    "RUSTUP_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR", "VOLTA_HOME", "JAVA_HOME", "GOROOT",
    "PLAYWRIGHT_BROWSERS_PATH", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY",
    "CODEX_CA_CERTIFICATE",
)
# fmt: on
_MARKS_OF_AN_INSTALLATION = ("pyvenv.cfg", "conda-meta", "Cellar", "pkg/tool", "lib/modules")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include")
OUR_PACKAGES = Path(__file__).resolve().parents[2]
_MAX_LINKS = 40


def toolchain_paths(
    env: Mapping[str, str], programs: Iterable[Path], private: frozenset[Path]
) -> list[Path]:
    """The system's folders, our own Python, the toolchains on PATH and those of `programs`."""
    paths = [*_system_and_ours(private)]
    paths += [Path(env[name]) for name in _VARIABLES_THAT_NAME_PATHS if env.get(name)]
    for folder in filter(Path.is_absolute, map(Path, env.get("PATH", "").split(os.pathsep))):
        with suppress(OSError):
            paths += _folder_on_path(folder, folder.stat().st_mtime_ns, private)
    for program in programs:
        paths += _program(program, private)
    return [path for path in dict.fromkeys(paths) if path.is_absolute() and path.name]


def program_paths(program: Path, private: Iterable[Path]) -> list[Path]:
    """What one program needs in order to run."""
    return _program(program, frozenset(path.resolve() for path in (*private, Path.home())))


def is_system_path(path: Path) -> bool:
    """Whether it lies where every system keeps programs and libraries of its own."""
    return path.parts[1:2] in [("usr",), ("bin",), ("sbin",), ("lib",), ("lib64",), ("etc",)]


def links_on_the_way(path: Path) -> dict[Path, Path]:
    """Each symbolic link that is followed to reach `path`, by its real place, with its target."""
    links: dict[Path, Path] = {}
    here, rest = Path(path.anchor), list(path.parts[1:])
    for _ in range(_MAX_LINKS):
        while rest:
            part = rest.pop(0)
            here = here.parent if part == ".." else here / part
            if os.path.islink(here):  # noqa: PTH114 - Path raises where it may not look
                break
        else:
            break
        links[here] = target = here.readlink()
        rest = [*target.parts[target.is_absolute() :], *rest]
        here = Path(target.anchor) if target.is_absolute() else here.parent
    return links


@lru_cache(maxsize=32)
def _system_and_ours(private: frozenset[Path]) -> tuple[Path, ...]:
    system = (*_SYSTEM, *(_MACOS if sys.platform == "darwin" else ()), sys.prefix, sys.base_prefix)
    # pytest loads our plugin wherever it runs, and a checkout lies outside the environment.
    ours = (OUR_PACKAGES / "ues", OUR_PACKAGES / "pytest_ues")
    return (*map(Path, system), *ours, *_program(Path(sys.executable), private))


@lru_cache(maxsize=256)
def _folder_on_path(folder: Path, _modified: int, private: frozenset[Path]) -> tuple[Path, ...]:
    if folder.resolve() in (Path("/usr/bin"), Path("/usr/sbin"), Path("/bin"), Path("/sbin")):
        return ()
    paths = [folder, *_around(folder.resolve(), private)]
    for entry in os.scandir(folder):
        if entry.is_symlink():
            paths += _program(Path(entry.path), private)
    return tuple(path for path in dict.fromkeys(paths) if path.parent != folder)


def _program(program: Path, private: frozenset[Path]) -> list[Path]:
    """The file, the installation that it belongs to, and that of its interpreter."""
    paths = []
    for file in (program, *_interpreter(program)):
        # A virtual environment's `python` is a link, and both of its ends matter.
        for folder in {file.parent, Path(os.path.realpath(file)).parent}:
            paths += _around(Path(os.path.realpath(folder)), private)
        paths += [file, Path(os.path.realpath(file))]
    return paths


def _interpreter(script: Path) -> Iterator[Path]:
    with suppress(OSError):
        if script.is_file():
            with script.open("rb") as stream:
                if named := re.match(rb"#!\s*(/\S+)", stream.read(512)):
                    yield Path(os.fsdecode(named[1]))


def _around(folder: Path, private: frozenset[Path]) -> list[Path]:
    """What the programs in `folder` load from near it."""
    if "node_modules" in folder.parts:
        return [Path(*folder.parts[: folder.parts.index("node_modules") + 1])]
    prefix = folder.parent
    if folder.name not in ("bin", "sbin", "shims") or prefix in private:
        return []
    marks = (prefix / mark for mark in _MARKS_OF_AN_INSTALLATION)
    if folder.name == "shims" or any(map(os.path.exists, marks)):
        return [prefix]
    return [folder, *filter(os.path.isdir, (prefix / name for name in _BESIDE_BIN))]
