"""Contracts: cases that run a scenario written in Python and check how the code behaves."""

import importlib.util
import inspect
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from pydantic import Field

from ues.documents import Document
from ues.errors import InputError, location, suggestion
from ues.evals.case import Case, ListedCase
from ues.evals.options import RunOptions
from ues.evals.outcome import Outcome, Status
from ues.evals.scenario import Scenario, missing_program
from ues.files import read_text
from ues.hashing import content_digest
from ues.records import Record


class Contract(Record):
    id: str = Field(min_length=1)
    """Unique in its file."""
    objective: str = Field(min_length=1)
    """What the contract shows."""
    category: str | None = None
    """A free label."""
    check: str | None = None
    """`file.py::function`, the file being relative to the case file."""
    required_files: list[str] = Field(default_factory=list)
    """Paths from the project's root that must exist too. They prove nothing alone."""


class ContractFile(Record):
    version: Literal[1] = 1
    description: str = ""
    tasks: list[Contract] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class ContractCase(ListedCase):
    kind = "contract"
    listed_under = "tasks"

    contract: Contract
    root: Path

    def run(self, **fixtures: Any) -> Outcome:
        function = self._function()
        # Windows cannot remove a file that a scenario left open, and that is no verdict.
        with tempfile.TemporaryDirectory(
            prefix="ues-contract-", ignore_cleanup_errors=True
        ) as folder:
            scenario = Scenario(Path(folder).resolve())
            try:
                function(scenario)
                checked_behaviour = bool(scenario.held)
                for name in self.contract.required_files:
                    scenario.check((self.root / name).exists(), f"{name} exists")
            except (Exception, SystemExit) as error:
                if not scenario.broken and (program := missing_program(error)):
                    cause = f"not judged: {program} is not installed, or is not on PATH"
                    return self._outcome("error", scenario, cause)
                return self._outcome("failed", scenario, _describe(error, function))
        if scenario.broken:
            return self._outcome("failed", scenario, scenario.broken[0])
        if not checked_behaviour:
            cause = "the scenario checked nothing; call its check, equal or raises"
            return self._outcome("error", scenario, cause)
        return Outcome("passed", evidence={"checks": len(scenario.held)})

    def definition(self) -> object:
        script = self.file.parent / (self.contract.check or "").partition("::")[0]
        code = read_text(script).splitlines() if script.is_file() else None
        return [self.contract.model_dump(), code]

    def _function(self) -> Callable[[Scenario], object]:
        script, _, name = (self.contract.check or "").partition("::")
        if not name or not script.endswith(".py"):
            cause = 'a contract needs "check": "file.py::function"; it checks nothing'
            raise self.error(cause, "check")
        module = _import(self.file.parent / script)
        function = getattr(module, name, None)
        if not inspect.isfunction(function):
            cause = f"{script} has no function {name!r}{suggestion(name, vars(module))}"
            raise self.error(cause, "check")
        return function

    def _outcome(self, status: Status, scenario: Scenario, cause: str) -> Outcome:
        message = f"{cause}\nobjective: {self.contract.objective}"
        return Outcome(status, message, {"checks": len(scenario.held)})


def read_cases(document: Document, options: RunOptions) -> list[Case]:
    contracts = document.validate(ContractFile).tasks
    document.require_unique((contract.id for contract in contracts), "tasks")
    return [
        ContractCase(
            id=contract.id,
            file=document.file,
            contract=contract,
            document=document,
            index=index,
            root=options.project.root,
        )
        for index, contract in enumerate(contracts)
    ]


def _import(script: Path) -> ModuleType:
    """Import a script under a name of its own, so that two suites may both have `checks.py`."""
    source = read_text(script)
    name = "ues_contract_" + content_digest(f"{script}\n{source}")[:12]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, script)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            # Compiled here, since the import system would leave __pycache__ in the user's suite.
            exec(compile(source, script, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise InputError(script, f"cannot be imported: {error!r}") from error
    return sys.modules[name]


def _describe(error: BaseException, function: Callable[..., object]) -> str:
    """What went wrong, with the scenario's own line, and the deepest one for a crash."""
    frames = traceback.extract_tb(error.__traceback__)
    shown = [frame for frame in frames if frame.filename == function.__code__.co_filename][-1:]
    if isinstance(error, AssertionError):
        cause = f"does not hold: {error}" if str(error) else "an assertion does not hold"
    else:
        cause = f"the scenario raised {type(error).__name__}: {error}"
        shown += [frame for frame in frames[-1:] if frame not in shown]
    places = [f"at {location(Path(at.filename), at.lineno)}: {at.line}" for at in shown]
    return "\n".join([cause, *places])
