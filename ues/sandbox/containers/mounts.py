"""What a container gets of this machine: its folders, the agent's program, and variables."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ues.errors import UesError
from ues.sandbox.policy import Policy, Rules
from ues.sandbox.toolchains import is_system_path, program_paths

PROGRAMS = Path("/ues/bin")
"""Last on the PATH, so that the image's own programs win."""
_HELPERS = ("node", "rg")
_CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")
# fmt: off
_ABOUT_THIS_MACHINE = (
    "USER", "LOGNAME", "SHELL", "LANG", "LC_", "TZ", "JAVA_HOME", "GOROOT", "SSL_CERT_DIR",
    "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAM",
)
# fmt: on
_TOOLCHAIN_HOMES = ("RUSTUP_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR", "VOLTA_HOME")


class Mounts:
    """Nothing is ever mounted over the image's own system folders."""

    def __init__(self, policy: Policy, own: Mapping[Path, Path], empty: Path) -> None:
        """`own` has the places of the workspace and the home. `empty` covers what is hidden."""
        self.moved = dict(own)
        self.programs: dict[str, str] = {}
        """How to start a program inside, where that is not by its path."""
        self._empty = empty
        self._mounts: dict[Path, tuple[Path, bool]] = {}
        toolchains: list[Path] = []
        for program in policy.programs:
            toolchains += self._add_program(program, policy)
        if policy.programs and sys.platform == "linux":
            for helper in filter(None, map(shutil.which, _HELPERS)):
                self._mounts[PROGRAMS / Path(helper).name] = (Path(helper).resolve(), False)
        for name in _CERTIFICATES:
            if os.path.isfile(file := os.environ.get(name, "")):  # noqa: PTH113
                place = self.moved[Path(file)] = Path("/ues/certificates", name)
                self._mounts[place] = (Path(file), False)
        self._add_rules(Rules(policy, {}, toolchains))

    @property
    def options(self) -> list[str]:
        return [
            option(source, place, is_writable)
            for place, (source, is_writable) in sorted(self._mounts.items())
        ]

    @property
    def places(self) -> list[str]:
        return [place.as_posix() for place in self._mounts]

    def _add_program(self, program: Path, policy: Policy) -> list[Path]:
        real = program.resolve()
        paths = [p for p in program_paths(program, policy.private) if not is_system_path(p)]
        if is_system_path(program) and "node_modules" not in real.parts:
            self.programs[str(program)] = program.name
            self._mounts[PROGRAMS / program.name] = (real, False)
        elif is_system_path(real) and "node_modules" in real.parts:
            packages = Path(*real.parts[: real.parts.index("node_modules") + 1])
            place = Path("/ues/node_modules")
            self._mounts[place] = (packages, False)
            self.programs[str(program)] = (place / real.relative_to(packages)).as_posix()
        return paths

    def _add_rules(self, rules: Rules) -> None:
        for path, permission in rules.by_path.items():
            hidden_by = self._empty if path.is_dir() else Path(os.devnull)
            source = hidden_by if permission == "deny" else path
            self._mounts[self._place(path)] = (source, permission == "write")
        for named in rules.granted:
            # A link inside a mounted folder leads on by itself.
            is_link = named.resolve() != named and self._mounts.keys().isdisjoint(named.parents)
            if is_link and named.is_file() and rules.permission(named.resolve()) != "deny":
                self._mounts[named] = (named.resolve(), False)

    def _place(self, path: Path) -> Path:
        for outside, inside in self.moved.items():
            if path.is_relative_to(outside.resolve()):
                return inside / path.relative_to(outside.resolve())
        return path


def option(source: Path, place: Path, is_writable: bool = False) -> str:
    if {",", '"'} & set(f"{source}{place}"):
        raise UesError(f'{source} cannot be mounted in a container, since its path has , or "')
    mode = "" if is_writable else ",readonly"
    return f"--mount=type=bind,source={source},target={place.as_posix()}{mode}"


def variables_for_image(env: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """`env` without what describes this machine, and the folders that it adds to the PATH."""
    own = {
        name: value
        for name, value in env.items()
        if name not in ("PATH", *_TOOLCHAIN_HOMES)
        and not (name.startswith(_ABOUT_THIS_MACHINE) and value == os.environ.get(name))
    }
    usual = {"", *os.environ.get("PATH", "").split(os.pathsep), *os.defpath.split(os.pathsep)}
    return own, [each for each in env.get("PATH", "").split(os.pathsep) if each not in usual]
