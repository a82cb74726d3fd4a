"""What a contract's function is given: a folder to work in, and checks that are counted."""

import shutil
import traceback
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, MethodType


class MissingProgramError(Exception):
    """Its argument is the name of a program that a contract needs."""


@dataclass
class Scenario:
    """A failed check is recorded before it raises, so catching it cannot turn it into a pass."""

    workspace: Path
    """An empty folder, removed afterwards."""
    held: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    def needs(self, *programs: str) -> None:
        """Make the contract an error, not a failure, where one of the programs is missing."""
        for program in programs:
            if not shutil.which(program):
                raise MissingProgramError(program)

    def check(self, condition: object, claim: str) -> None:
        # Each of these mistakes would pass whatever the code does.
        if not isinstance(claim, str):
            raise TypeError("check takes the condition first, and then its claim as text")
        if isinstance(condition, Iterator | Coroutine | FunctionType | MethodType):
            raise TypeError(f"a {type(condition).__name__} is always true: {claim}")
        if not condition:
            self.broken.append(claim)
            raise AssertionError(claim)
        self.held.append(claim)

    def equal(self, actual: object, expected: object, claim: str) -> None:
        if actual != expected:
            self.check(False, f"{claim}: wanted {expected!r:.200}, got {actual!r:.200}")
        self.held.append(claim)

    @contextmanager
    def raises(self, error: type[Exception], claim: str) -> Iterator[None]:
        try:
            yield
        except error as raised:
            if missing_program(raised):
                raise
            self.held.append(claim)
        else:
            self.check(False, f"{claim}: no {error.__name__} was raised")


def missing_program(error: BaseException | None) -> str | None:
    """The name of the program whose absence from PATH caused `error`, if that was the cause."""
    while error:
        if isinstance(error, MissingProgramError):
            return str(error)
        if isinstance(error, FileNotFoundError) and isinstance(name := error.filename, str):
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            # A missing path, unlike a bare name, may be something that the code failed to make.
            if frame.f_globals.get("__name__") == "subprocess" and Path(name).name == name:
                return name
        error = error.__cause__
    return None
