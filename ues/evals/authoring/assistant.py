"""Puts questions and trials to the author's client, and never pays for the same one twice."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ues.agents.probe import Probe
from ues.errors import UesError
from ues.evals.options import RunOptions
from ues.evals.verdicts.options import Limits
from ues.evals.verdicts.replay import recording_setup
from ues.evals.verdicts.updating import open_session
from ues.files import cache_folder, write_atomically
from ues.hashing import json_digest
from ues.records import Record
from ues.text import cut_end

Reply = TypeVar("Reply", bound=BaseModel)

_FENCED = re.compile(r"```(?:json)?\s*(\{.*\})\s*```|(\{.*\})", re.DOTALL)


class _Remembered(Record):
    value: str
    synthetic: bool


class Assistant:
    """Results are cached, so a stopped command continues and `--write` applies what was shown."""

    def __init__(self, options: RunOptions, agent: str, limits: Limits, *, fresh: bool) -> None:
        project, model = options.project, options.model
        self.session = open_session(project, agent, model, limits)
        self.label = f"{agent} ({model})" if model else agent
        self._setup = recording_setup(project, agent, model)
        self._folder = cache_folder(project.root, "authoring")
        self._fresh = fresh

    @property
    def is_synthetic(self) -> bool:
        return self._setup.synthetic or self.session.synthetic

    def ask(self, instructions: str, question: str, shape: type[Reply]) -> Reply:
        """The model's answer as JSON of this shape. One that does not fit is asked for again."""

        def answer() -> str:
            for reminder in ("", "\n\nReply with the JSON object alone."):
                text = self.session.ask(instructions, question + reminder)
                if found := _FENCED.search(text):
                    with suppress(ValidationError):
                        return shape.model_validate_json(found[1] or found[2]).model_dump_json()
            raise UesError(
                f"the model did not answer in the JSON asked for: {cut_end(text, 200)!r}"
            )

        return shape.model_validate_json(self._cached([instructions, question], answer))

    def loads(
        self, prompt: str, skills: Mapping[str, Path], probe: Probe, *, listing: str, repeat: int
    ) -> list[str]:
        """The skills that load for a prompt. `listing` is a digest of what `skills` show."""
        key = [prompt, listing, [sorted(names) for names in probe.decided_by], repeat]
        trial = self.session.trial
        return list(
            json.loads(self._cached(key, lambda: json.dumps(trial(prompt, skills, probe).loaded)))
        )

    def _cached(self, key: object, work: Callable[[], str]) -> str:
        file = self._folder / f"{json_digest([self._setup, self.session.client_version, key])}.json"
        with suppress(OSError, ValidationError):
            kept = _Remembered.model_validate_json(file.read_bytes())
            if not self._fresh and kept.synthetic == self._setup.synthetic:
                return kept.value
        value = work()
        write_atomically(
            file, _Remembered(value=value, synthetic=self.is_synthetic).model_dump_json()
        )
        return value
