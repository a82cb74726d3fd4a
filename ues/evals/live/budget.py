"""What a run has spent, shared by its workers through files, and the caps on it."""

import json
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ues.agents.events import Event, ModelAnswered, ToolReturned
from ues.agents.receipt import Receipt
from ues.errors import InputError, UesError
from ues.evals.live.journal import DAMAGED, SPENT_FILE
from ues.files import read_text, write_atomically
from ues.models.prices import SET_A_PRICE


class HaltedError(UesError):
    """The run may spend no more. The trial has no verdict, and a resumed run tries it again."""


class Spent(NamedTuple):
    tokens: int = 0
    cost: float = 0.0


class Budget:
    def __init__(self, folder: Path, *, max_tokens: int | None, max_cost: float | None) -> None:
        self.max_tokens = max_tokens
        self.max_cost = max_cost
        self._ledger = folder / SPENT_FILE
        self._halt = folder / "halted.txt"
        self._interrupt = folder / "interrupted.txt"
        self._lock = FileLock(folder / "spent.lock")

    @property
    def is_capped(self) -> bool:
        return self.max_tokens is not None or self.max_cost is not None

    def resume(self) -> None:
        """What was spent still counts, and why the run stopped does not."""
        self._halt.unlink(missing_ok=True)
        self._interrupt.unlink(missing_ok=True)
        # A damaged count stops the run here, and not once a trial is paid for.
        self.spent()

    def spent(self) -> Spent:
        if not self._ledger.exists():
            return Spent()
        try:
            tokens, cost = json.loads(read_text(self._ledger))
            return Spent(int(tokens), float(cost))
        except (ValueError, TypeError) as error:
            raise InputError(self._ledger, DAMAGED) from error

    def charge(self, tokens: int, cost: float = 0) -> None:
        if tokens or cost:
            with self._lock:
                before = self.spent()
                after = Spent(before.tokens + tokens, round(before.cost + cost, 9))
                write_atomically(self._ledger, json.dumps(after))

    def require_room(self) -> None:
        if self.is_interrupted():
            raise HaltedError("not run: the run was interrupted")
        if reason := self.halted() or self.reached():
            raise self.halt(reason, "not run")

    def reached(self) -> str | None:
        spent = self.spent() if self.is_capped else Spent()
        if self.max_tokens is not None and spent.tokens >= self.max_tokens:
            return f"the cap of {self.max_tokens:,} tokens was reached"
        if self.max_cost is not None and spent.cost >= self.max_cost:
            return f"the cap of ${self.max_cost:g} was reached"
        return None

    def halt(self, reason: str, effect: str) -> HaltedError:
        """No worker starts another trial."""
        if not self._halt.exists():
            write_atomically(self._halt, reason)
        return HaltedError(f"{effect}: {reason}")

    def halted(self) -> str | None:
        return read_text(self._halt) if self._halt.exists() else None

    def interrupt(self) -> None:
        """Every worker ends its agent at once."""
        write_atomically(self._interrupt, "")

    def is_interrupted(self) -> bool:
        return self._interrupt.exists()


class Meter:
    """Charges one agent's run as it goes."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._answers: dict[str, Spent] = {}
        self._cut_by: str | None = None

    def ends_run(self, event: Event) -> bool:
        """After a tool's result comes another request, so that is where a cap bites."""
        budget = self._budget
        if not budget.is_capped:
            return False
        if isinstance(event, ModelAnswered) and event.usage:
            before = self._answers.get(event.id, Spent())
            now = self._answers[event.id] = Spent(event.usage.total_tokens, event.cost_usd or 0)
            budget.charge(now.tokens - before.tokens, now.cost - before.cost)
        elif isinstance(event, ToolReturned):
            self._cut_by = self._cut_by or budget.reached()
        return self._cut_by is not None

    def settle(self, receipt: Receipt) -> HaltedError | None:
        """The receipt's totals replace the running ones. Gives why the trial does not count."""
        budget, usage = self._budget, receipt.usage
        tokens = sum(answer.tokens for answer in self._answers.values())
        cost = sum(answer.cost for answer in self._answers.values())
        budget.charge(
            usage.total_tokens - tokens if usage else 0,
            0 if receipt.cost_usd is None else receipt.cost_usd - cost,
        )
        if budget.is_interrupted() and receipt.status == "error":
            return HaltedError("stopped: the run was interrupted")
        if self._cut_by:
            return budget.halt(self._cut_by, "stopped")
        if unreported := self._unreported(receipt):
            reason = f"the cap cannot be kept, since the agent did not report {unreported}"
            return budget.halt(reason, receipt.error or "not graded")
        return None

    def _unreported(self, receipt: Receipt) -> str | None:
        if not self._budget.is_capped:
            return None
        if self._budget.max_cost is not None and receipt.cost_usd is None:
            return f"its cost ({SET_A_PRICE})" if receipt.usage else "its cost"
        # A run that broke off lacks its last request at most.
        is_partial = receipt.usage_coverage == "PARTIAL" and receipt.status == "completed"
        if receipt.usage is None or is_partial:
            return f"all its usage ({'; '.join(receipt.usage_gaps)})"
        return None
