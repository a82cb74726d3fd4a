"""The settings section `router`."""

from typing import Literal

from ues.records import Record
from ues.skills.hosts import HostName


class RouterSettings(Record):
    kind: Literal["lexical", "semantic", "model"] = "lexical"
    """The offline router. Setting it also makes it the judge of trigger cases, as long as no
    verdicts are recorded."""
    host: HostName = "claude"
    """Whose listing of the skills is matched."""
    embedding_model: str | None = None
    """For `semantic`: a name on the Hugging Face Hub, or a folder. By default
    `Xenova/all-MiniLM-L6-v2`."""
    model: str | None = None
    """For `model`: the chat model. There is no default."""
    answers: str | None = None
    """For `model`: the file of recorded answers. By default `ues-router-answers.jsonl`."""
