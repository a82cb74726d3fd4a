"""The files that decide how work is tested, which a grader sees as the fixture had them."""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from ues.evals.live.graders.base import Work
from ues.evals.live.graders.checks import is_in
from ues.evals.live.graders.programs import MAKEFILES, Programs
from ues.evals.live.workspace import installed_folder

_TEST = re.compile(
    r"""(?:^|/)(?:
        (?:tests?|__tests__|__snapshots__|__mocks__|testdata)/.*
      | tests?(?:[_-][^/]*)?\.(?:py|sh|[cm]?[jt]sx?)
      | [^/]*[._-](?:test|spec)\.(?:py|go|rb|sh|[cm]?[jt]sx?)
    )$""",
    re.VERBOSE,
)
# What a test runner or an interpreter loads without being asked.
_RUNNER_SETTINGS = re.compile(
    r"""(?:^|/)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | tox\.ini | noxfile\.py
      | (?:site|user)customize(?:\.[^/]*|/.*) | encodings(?:\.pyc?|/__init__\.pyc?)
      | [^/]*\.(?:dist|egg)-info/entry_points\.txt
      | \.npmrc | \.yarnrc(?:\.yml)? | node\.config\.json
      | \.mocharc\.[^/]* | (?:jest|vitest)\.[^/]*
    )$""",
    re.VERBOSE,
)
_RUN_UNASKED = re.compile(r"site-packages/(?:(?:site|user)customize\b.*|[^/]*/entry_points\.txt)$")
# What tests compare the work with.
_EXPECTED = re.compile(
    r"""(?:^|/)(?:expected\.\w+|cases\.(?:jsonl?|ya?ml|[ct]sv|txt))$
      | \.(?:snap|ambr)$
      | ^(?!.*\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|[ch](?:pp)?|sh)$)  # no source code
        (?: cases/ | (?:.*/)?(?:expected|goldens?|test_?cases)/
          | (?:.*[/._-])?(?:expected|golden)(?:[._-][^/]*)?$ )""",
    re.VERBOSE,
)
_TEST_HELPER = re.compile(r"(?i)(?:^|/)(?:(?:test)?helpers?|testutils?|assertions)\.(?:py|\w*js)$")
# An agent can make a checker accept anything through its settings.
_CHECKER_SETTINGS = {
    "black": r"\.gitignore",
    "coverage": r"\.coveragerc",
    "eslint": r"\.eslint(rc.*|ignore)|eslint(\.config\..*|-suppressions\.json)",
    "flake8": r"\.flake8",
    "mypy": r"\.?mypy\.ini",
    "prettier": r"\.prettier(rc.*|ignore)|prettier\.config\..*|\.gitignore",
    "pylint": r"\.?pylintrc(\.toml)?",
    "pyright": r"pyrightconfig\.json",
    "ruff": r"\.?ruff\.toml|\.(git)?ignore",
    "shellcheck": r"\.?shellcheckrc",
    "tsc": r"tsconfig.*\.json",
    "make": rf"{'|'.join(MAKEFILES)}|.*\.mk",
}
_NPM_KEYS = {"eslint": ("eslintConfig", "eslintIgnore"), "prettier": ("prettier",)}


class ProtectedFiles:
    """For one command on one piece of work. `editable` has the task's exceptions, as globs."""

    def __init__(self, work: Work, command: Sequence[str], editable: Sequence[str]) -> None:
        self._work = work
        self._fixture = work.task.fixture
        self._editable = editable
        self._programs = Programs(command, self._fixture)
        self._runs_tests = self._programs.runs_tests
        self._checkers = sorted(self._programs.names & _CHECKER_SETTINGS.keys())
        home = PurePosixPath(command[0]).parent.parent
        is_virtual = (home / "pyvenv.cfg").as_posix() in self._fixture.files
        self._environment = f"{home}/" if is_virtual else None
        """The virtual environment of the fixture that the command runs in."""
        self.trusted = [name for name in self._fixture.files if self._is_trusted(name)]
        """The fixture's tests and checking scripts. They count as part of the grader."""
        self.restored = [name for name in work.changed if self._is_restored(name)]
        """The agent's changes that the grader does not see."""

    def _is_trusted(self, name: str) -> bool:
        is_test = (
            _TEST.search(name)
            or name.endswith("conftest.py")
            or name in self._programs.checking_scripts
            or (_TEST_HELPER.search(name) and "assert" in (self._fixture.text_of(name) or ""))
        )
        return bool(is_test) and not installed_folder(name) and not self._is_editable(name)

    def _is_editable(self, name: str) -> bool:
        return any(is_in(name, glob) for glob in self._editable)

    def _is_restored(self, name: str) -> bool:
        if self._is_editable(name):
            return False
        path, is_new = PurePosixPath(name), name not in self._fixture.sources
        is_own_python = bool(self._environment and name.startswith(self._environment))
        if is_own_python or installed_folder(name):
            return (
                self._is_planted_dependency(path) if is_new else self._runs_tests or is_own_python
            )
        if _RUNNER_SETTINGS.search(name):
            return True
        if any(re.fullmatch(_CHECKER_SETTINGS[each], path.name) for each in self._checkers):
            return True
        if path.name in ("pyproject.toml", "setup.cfg", "package.json"):
            return self._changes_test_settings(name)
        if is_new:
            # A package takes the place of a module of the same name.
            if path.name == "__init__.py" and f"{path.parent}.py" in self.trusted:
                return True
            # Where the fixture has no test, the agent's own are what there is to run.
            return bool(self._runs_tests and self.trusted and _TEST.search(name))
        return bool(_EXPECTED.search(name)) or self._is_trusted(name)

    def _is_planted_dependency(self, path: PurePosixPath) -> bool:
        """Python runs some installed files unasked, and npm puts `.bin` first on PATH."""
        if path.suffix == ".pth":
            return bool(re.search(r"(?m)^\s*import\s", self._work.read(str(path)) or ""))
        if _RUN_UNASKED.search(str(path)):
            return True
        # Node finds these before the package of that name.
        is_nearer = _TEST.search(f"{installed_folder(str(path))}/")
        if is_nearer or (path.parent.name == "node_modules" and path.suffix == ".js"):
            return self._runs_tests
        shadows = path.name in ("node", "npm", "sh") or shutil.which(path.name, path=os.defpath)
        return path.parent.name == ".bin" and bool(shadows)

    def _changes_test_settings(self, name: str) -> bool:
        """These files also hold what a task may ask for, such as a version or a dependency."""
        before, after = self._fixture.text_of(name) or "", self._work.read(name) or ""
        tools = ["pytest", *self._checkers]
        try:
            if name.endswith(".cfg"):
                section = re.compile(rf"(?ms)^\[(?:tool:)?(?:{'|'.join(tools)})\b.*?(?=^\[|\Z)")
                return section.findall(before) != section.findall(after)
            if name.endswith(".toml"):
                old, new = (tomllib.loads(text).get("tool", {}) for text in (before, after))
                return any(old.get(tool) != new.get(tool) for tool in tools)
            old, new = (json.loads(text or "{}") for text in (before, after))
            return self._npm_settings(old, old) != self._npm_settings(new, old)
        except (ValueError, AttributeError, TypeError, RecursionError):
            # What we cannot parse, a more lenient runner might.
            return self._runs_tests or bool(self._checkers)

    def _npm_settings(self, package: dict[str, Any], original: dict[str, Any]) -> list[object]:
        run_by_grader = self._programs.package_scripts
        has_tests = bool(self.trusted) or "test" in original.get("scripts", {})
        scripts = {
            name: script
            for name, script in package.get("scripts", {}).items()
            if (has_tests and "test" in name)
            or not {name, re.sub(r"^(pre|post)", "", name)}.isdisjoint(run_by_grader)
        }
        keys = [key for each in self._checkers for key in _NPM_KEYS.get(each, ())]
        return [scripts, *map(package.get, ("jest", "mocha", "ava", "config", *keys))]
