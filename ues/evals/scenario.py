"""What a contract's function is given: a folder to work in, and checks that are counted."""

from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, MethodType


@dataclass
class Scenario:
    """A failed check is recorded before it raises, so catching it cannot turn it into a pass."""

    workspace: Path
    """An empty folder, removed afterwards."""
    held: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    def check(self, condition: object, claim: str) -> None:
        # Each of these slips would hold whatever the code does.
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
        except error:
            self.held.append(claim)
        else:
            self.check(False, f"{claim}: no {error.__name__} was raised")
