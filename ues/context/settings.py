"""The settings section `context`."""

from pydantic import Field

from ues.context.budget import MAX_TOTAL, MIN_TOTAL
from ues.context.tiers import TierName
from ues.records import Record


class ContextSettings(Record):
    budget: int | None = Field(default=None, ge=MIN_TOTAL, le=MAX_TOTAL)
    """Characters of evidence, from 4,000 to 48,000, in place of the task policy's budget."""
    tier: TierName | None = None
    """The model's size, in place of the size in its name."""
    facts: tuple[str, ...] | None = None
    """Files of project knowledge for the stable prefix, in place of AGENTS.md."""
