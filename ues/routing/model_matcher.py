"""Matching by a chat model, which is shown the listing that a host would show."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ues.errors import UesError, location
from ues.hashing import json_digest
from ues.models.reply import out_of_room
from ues.redaction import redact
from ues.routing.answers import Answer, AnswerFile
from ues.settings import Project
from ues.skills.hosts import HostName
from ues.skills.listing import listing
from ues.skills.skill import Skill

if TYPE_CHECKING:
    from ues.models.endpoint import Endpoint

_INSTRUCTIONS = """\
You are a coding agent. You can load skills, which hold instructions for particular tasks:

{listing}

The next message is a user's request. Do not carry it out. Decide which skills you would load for \
it: only those whose description fits, and none if none does. Answer with one JSON object and \
nothing else, best skill first: {{"skills": ["name"]}}, or {{"skills": []}} for none."""

_PICK = re.compile(r'\{\s*"skills"\s*:\s*\[[^][{}]*\]\s*\}')


class ModelMatcher:
    def __init__(
        self, skills: Sequence[Skill], host: HostName, model: str, project: Project, answers: str
    ) -> None:
        self.synthetic = False
        self._model = model
        self._project = project
        self._positions = {skill.name: position for position, skill in enumerate(skills)}
        self._instructions = _INSTRUCTIONS.format(listing=listing(skills, host).text)
        self._instructions_digest = _digest(self._instructions)
        self._answers = AnswerFile(project.root / answers, project.root)

    def match(self, prompts: Sequence[str], limit: int) -> list[list[int]]:
        return [self._pick(prompt)[:limit] if prompt.strip() else [] for prompt in prompts]

    def scores(self, prompt: str) -> None:
        return None

    def _pick(self, prompt: str) -> list[int]:
        key = _digest(self._instructions_digest, self._model, prompt)
        answer = self._answers.get(key) or self._answers.add(self._ask(key, prompt))
        self.synthetic |= answer.synthetic
        return self._find(answer.skills, f"{location(self._answers.file)}: an answer")

    def _ask(self, key: str, prompt: str) -> Answer:
        system = {"role": "system", "content": self._instructions}
        reply = self._endpoint.chat([system, {"role": "user", "content": prompt}])
        self.synthetic |= reply.synthetic
        if reply.finish_reason == "length":
            raise UesError(f"{self._model} gave no readable list of skills: {out_of_room()}")
        names = _names(reply.text)
        if names is None:
            raise UesError(f"{self._model} gave no readable list of skills: {reply.text!r:.200}")
        self._find(names, self._model)
        return Answer(redact(prompt), self._model, names, reply.synthetic, key)

    def _find(self, names: list[str], source: str) -> list[int]:
        for name in names:
            if name not in self._positions:
                raise UesError(f"{source} picks {name!r:.80}, which is not a listed skill")
        return [self._positions[name] for name in dict.fromkeys(names)]

    @cached_property
    def _endpoint(self) -> "Endpoint":
        """Made only when an answer is missing, so that a replay needs no address, key or extra."""
        from ues.models.endpoint import Endpoint

        try:
            return Endpoint.of(self._project, self._model)
        except UesError as error:
            missing = f"{location(self._answers.file)} has no answer for this listing and prompt"
            raise UesError(f"{missing}, and {self._model} cannot be asked: {error}") from error


def _digest(*parts: str) -> str:
    return json_digest(parts)[:32]


def _names(reply: str) -> list[str] | None:
    """The one pick in a reply. Some models think aloud first, or wrap it in a code fence."""
    said = reply.rpartition("</think>")[2]
    try:
        picks = [json.loads(pick)["skills"] for pick in _PICK.findall(said)]
    except ValueError:
        return None
    if not picks or "<think>" in said or any(pick != picks[0] for pick in picks):
        return None
    names: list[str] = picks[0]
    return names if all(isinstance(name, str) for name in names) else None
