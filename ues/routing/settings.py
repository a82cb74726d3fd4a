"""The settings section `router`."""

from typing import Literal

from ues.records import Record
from ues.skills.hosts import HostName


class RouterSettings(Record):
    kind: Literal["lexical", "semantic", "model"] = "lexical"
    host: HostName = "claude"
    """Whose listing of the skills is matched."""
    embedding_model: str | None = None
    model: str | None = None
    answers: str | None = None
    """The file of a model's recorded answers, from the project's root."""
