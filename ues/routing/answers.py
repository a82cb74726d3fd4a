"""A model's recorded picks: a file of JSON Lines, sorted so that it merges and diffs well."""

import json
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ues.documents import parse_json
from ues.errors import InputError, NewerFormatError
from ues.files import cache_folder, read_text, write_atomically

VERSION = 1


class Answer(NamedTuple):
    prompt: str
    model: str
    skills: list[str]
    synthetic: bool
    key: str
    """A digest of all that the model was sent, and of its name."""


class AnswerFile:
    def __init__(self, file: Path, project_root: Path) -> None:
        self.file = file
        self._project_root = project_root

    def get(self, key: str) -> Answer | None:
        return self._by_key.get(key)

    def add(self, answer: Answer) -> Answer:
        """Records an answer and returns it, or the one that another process recorded first."""
        from filelock import FileLock

        with FileLock(cache_folder(self._project_root, "router") / "answers.lock"):
            lines = self._lines()
            recorded = [
                self._read(line, number) for number, line in lines.items() if answer.key in line
            ]
            if not recorded:
                line = json.dumps({"version": VERSION, **answer._asdict()})
                write_atomically(self.file, "\n".join(sorted([*lines.values(), line])) + "\n")
        return self._by_key.setdefault(answer.key, recorded[0] if recorded else answer)

    @cached_property
    def _by_key(self) -> dict[str, Answer]:
        answers = [self._read(line, number) for number, line in self._lines().items()]
        return {answer.key: answer for answer in reversed(answers)}

    def _lines(self) -> dict[int, str]:
        lines = read_text(self.file).split("\n") if self.file.exists() else []
        return {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}

    def _read(self, line: str, number: int) -> Answer:
        match parse_json(line, self.file, first_line=number):
            case {"version": int(version)} if version > VERSION:
                raise NewerFormatError(self.file, version, VERSION)
            case {
                "version": 1,
                "prompt": str(prompt),
                "model": str(model),
                "skills": list(skills),
                "synthetic": bool(synthetic),
                "key": str(key),
            } if all(isinstance(name, str) for name in skills):
                return Answer(prompt, model, skills, synthetic, key)
        cause = "is not a recorded answer; delete the line to ask again"
        raise InputError(self.file, cause, line=number)
