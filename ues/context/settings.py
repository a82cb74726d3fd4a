"""The settings section `context`."""

from pydantic import Field

from ues.context.budget import MAX_TOTAL, MIN_TOTAL
from ues.context.tiers import TierName
from ues.records import Record


class ContextSettings(Record):
    budget: int | None = Field(default=None, ge=MIN_TOTAL, le=MAX_TOTAL)
    """In place of the task policy's evidence budget."""
    tier: TierName | None = None
    """In place of the size in the model's name."""
    facts: tuple[str, ...] | None = None
    """Files of project knowledge for the stable prefix, in place of AGENTS.md."""
