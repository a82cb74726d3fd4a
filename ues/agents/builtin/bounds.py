"""What ends a run before the model does."""

import time
from collections.abc import Callable
from typing import Literal

from ues.agents.profile import Profile
from ues.errors import counted
from ues.models.endpoint_failure import FailureClass

Limit = Literal["timeout", "output-limit", "cancelled", "turn-limit"]

TICK_SECONDS = 0.05


class LimitError(Exception):
    def __init__(self, limit: Limit, reason: str) -> None:
        super().__init__(reason)
        self.limit = limit
        self.failure: FailureClass = "TIMEOUT" if limit == "timeout" else "OTHER"


class Bounds:
    def __init__(self, profile: Profile, cancelled: Callable[[], bool]) -> None:
        self._profile = profile
        self._cancelled = cancelled
        self._started = time.monotonic()
        self.output_bytes = 0
        self.abandoned = False
        """Tells tools on other threads that nobody waits for them any more."""

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self._profile.timeout_seconds - self.elapsed

    @property
    def bytes_left(self) -> int:
        return self._profile.output_limit_bytes - self.output_bytes

    def is_cancelled(self) -> bool:
        return self.abandoned or self._cancelled()

    def check(self) -> None:
        if self.is_cancelled():
            raise LimitError("cancelled", "cancelled")
        if self.seconds_left <= 0:
            raise LimitError("timeout", f"timed out after {self._profile.timeout_seconds:g} s")
        if self.bytes_left < 0:
            limit = counted(self._profile.output_limit_bytes, "byte")
            raise LimitError("output-limit", f"replies and tool output passed the limit of {limit}")

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, TICK_SECONDS))
