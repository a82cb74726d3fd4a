"""The evidence budget: how many characters each kind of context may take."""

from dataclasses import dataclass, replace
from functools import cached_property

from ues.errors import UesError
from ues.routing.task_policy import Signals

MIN_TOTAL = 4_000
DEFAULT_TOTAL = 20_000
MAX_TOTAL = 48_000
MAX_SKILLS = 5

_MIN_BUCKET = 256
# In per cent. Each shift adds up to zero, so the shares always add up to the whole.
_SHARES = {
    "instructions": 10,
    "task": 8,
    "declared": 34,
    "tests": 15,
    "references": 20,
    "history": 5,
    "tools": 8,
}
_DEBUGGING = {"declared": -5, "tests": 7, "references": -4, "history": 2}
_HIGH_RISK = {"task": -2, "declared": -5, "tests": 6, "references": 4, "tools": -3}
_RENDERED = {"declared": -4, "references": -4, "tools": 8}


@dataclass(frozen=True)
class EvidenceBudget:
    requested: int = DEFAULT_TOTAL
    signals: Signals = Signals()  # noqa: RUF009 (frozen)
    stage: int = 0
    """An index into `totals`. Only `after_failure` should raise it."""

    @property
    def totals(self) -> tuple[int, int, int]:
        """The total at each stage."""
        initial = min(max(self.requested, MIN_TOTAL), MAX_TOTAL)
        diagnose = min(_percent(initial, 135), MAX_TOTAL)
        return initial, diagnose, min(max(_percent(initial, 175), DEFAULT_TOTAL), MAX_TOTAL)

    @property
    def total(self) -> int:
        return self.totals[self.stage]

    @cached_property
    def buckets(self) -> dict[str, int]:
        """The seven buckets, which add up to exactly the total."""
        signals = self.signals
        conditions = (
            (_DEBUGGING, signals.debugging),
            (_HIGH_RISK, signals.high_risk),
            (_RENDERED, signals.visual or signals.browser),
        )
        shifts = [shift for shift, applies in conditions if applies]
        sizes = {}
        for name, share in _SHARES.items():
            share += sum(shift.get(name, 0) for shift in shifts)
            sizes[name] = max(_percent(self.total, share), _MIN_BUCKET)
        sizes["declared"] += self.total - sum(sizes.values())
        return sizes

    def after_failure(self, failure: str) -> "EvidenceBudget":
        """The next stage, which only a failure that was observed can open."""
        if not failure.strip():
            raise UesError("evidence expands only after an observed failure: say what failed")
        return replace(self, stage=min(self.stage + 1, len(self.totals) - 1))

    def skill_limit(self, initial: int) -> int:
        return min(initial + self.stage, MAX_SKILLS)


def _percent(amount: int, share: int) -> int:
    """Rounded half up."""
    return (amount * share + 50) // 100
