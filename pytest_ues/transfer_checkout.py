"""Keeps a remote worker from judging other files than the controller has.

The summary names the controller's commit and suites, so it must be true of every worker.
"""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

import ues
from pytest_ues.items import CaseItem
from pytest_ues.outputs import Outputs
from pytest_ues.transfer import is_remote
from ues.errors import first_few
from ues.evals.suites import Selection
from ues.evals.triggers import accepted
from ues.git import GitError, git
from ues.hashing import file_digest, json_digest
from ues.skills.catalog import Catalog
from ues.walking import GENERATED, walk

_SHARED = "ues_checkout"
_ALWAYS = ("ues.toml", "pyproject.toml", accepted.FILE.as_posix())
_CODE_SUFFIXES = (".py", ".js", ".md")

Digests = dict[str, str | None]


class SameCheckout:
    def __init__(self, config: pytest.Config, selection: Selection) -> None:
        self._config = config
        self._selection = selection
        self._root = selection.options.project.root
        self._differences: list[str] = []
        self._starting: set[Any] = set()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if is_remote(node.gateway.spec):
            node.workerinput[_SHARED] = self._own
            self._starting.add(node)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        self._starting.discard(node)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        """xdist would start a worker that lacks a suite again and again, without end."""
        if error and node in self._starting:
            cause = str(error).strip().rpartition("\n")[2]
            message = f"the worker {node.gateway.id} could not load the suites: {cause}"
            pytest.exit(message, returncode=pytest.ExitCode.USAGE_ERROR)

    def pytest_sessionstart(self) -> None:
        if shared := getattr(self._config, "workerinput", {}).get(_SHARED):
            names, theirs = shared
            ours = self._digests(names)
            self._differences = [key for key in theirs | ours if ours.get(key) != theirs.get(key)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._differences and isinstance(item, CaseItem):
            differing = first_few(self._differences)
            cause = f"the worker's copy differs from the controller's in {differing}"
            pytest.fail(cause, pytrace=False)

    @cached_property
    def _own(self) -> tuple[list[str], Digests]:
        outputs = Outputs(self._config)
        removed = (outputs.summary, outputs.report)
        names = [name for name in _tracked(self._root) if self._root / name not in removed]
        return names, self._digests(names)

    def _digests(self, tracked: list[str]) -> Digests:
        """A worker needs no git, since the controller says which files are tracked."""
        options, cases = self._selection.options, self._selection.cases.values()
        files = {name: self._root / name for name in (*_ALWAYS, *tracked)}
        files |= {planned.file: planned.case.file for planned in cases}
        for skill in Catalog.find(options.project, *options.skills).all_skills:
            inside = skill.file.is_relative_to(self._root)
            name = skill.file.relative_to(self._root).as_posix() if inside else skill.id
            files[name] = skill.file
        digests = {name: _digest([file]) for name, file in files.items()}
        # A case's own digest also covers its material, such as a check or a grader.
        digests |= {planned.task: planned.case.digest() for planned in cases}
        return digests | {"the installed UES": _digest(_code())}


def _tracked(root: Path) -> list[str]:
    try:
        listed = git("ls-files", "-z", cwd=root).stdout
    except GitError:
        return []
    # Only UTF-8 crosses to a worker.
    return listed.decode(errors="replace").split("\0")[:-1]


def _code() -> list[Path]:
    """Its version does not tell two commits apart."""
    entries = walk(Path(ues.__file__).parent, skip=GENERATED | {"_bundled"})
    return [Path(entry.path) for name, entry in entries if name.endswith(_CODE_SUFFIXES)]


def _digest(files: Iterable[Path]) -> str | None:
    """None if one cannot be read. Line endings do not count, since git may change them."""
    try:
        return json_digest([file_digest(file, line_ends=False) for file in files])[:16]
    except OSError:
        return None
