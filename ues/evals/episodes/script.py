"""An episode as its author writes it, and the recording of what its tools printed."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from ues.context.tiers import TierName
from ues.documents import Document
from ues.errors import UesError
from ues.files import read_bytes, read_text, write_atomically
from ues.hashing import content_digest, hasher, without_crlf
from ues.paths import resolve_inside
from ues.records import Record
from ues.walking import walk

Fact = Annotated[str, StringConstraints(pattern=r"\S")]
_TOOLS = ("read", "grep", "glob", "edit", "write", "bash")


class Read(Record):
    path: str
    offset: int | None = Field(default=None, ge=1)
    limit: int | None = Field(default=None, ge=1)


class Search(Record):
    pattern: str
    path: str | None = None


class Edit(Record):
    path: str
    old: Fact
    new: str

    def apply(self, root: Path) -> None:
        file = inside(root, self.path)
        text = read_text(file) if file.is_file() else ""
        if (found := text.count(self.old)) != 1:
            raise UesError(f"{self.old!r:.60} is in {self.path} {found} times, and must be once")
        write_atomically(file, text.replace(self.old, self.new))


class Write(Record):
    path: str
    content: str

    def apply(self, root: Path) -> None:
        write_atomically(inside(root, self.path), self.content)


class Bash(Record):
    command: str


class Turn(Record):
    say: str = ""
    needs: tuple[Fact, ...] = ()
    """What the agent must have seen to take this turn. The runtime is never told."""


class Step(Turn):
    read: Read | None = None
    grep: Search | None = None
    glob: Search | None = None
    edit: Edit | None = None
    write: Write | None = None
    bash: Bash | None = None

    @model_validator(mode="after")
    def _calls_one_tool(self) -> Self:
        if sum(getattr(self, tool) is not None for tool in _TOOLS) != 1:
            raise ValueError(f"a step calls exactly one of {', '.join(_TOOLS)}")
        return self

    @property
    def tool(self) -> str:
        return next(tool for tool in _TOOLS if getattr(self, tool))

    @property
    def arguments(self) -> dict[str, Any]:
        call: Record = getattr(self, self.tool)
        return call.model_dump(exclude_none=True)

    @property
    def facts(self) -> tuple[str, ...]:
        """Nobody can edit text that they have not seen."""
        return (*self.needs, self.edit.old) if self.edit else self.needs


class Attempt(Record):
    steps: tuple[Step, ...] = Field(min_length=1)
    answer: Turn
    check: str
    """A command that judges the attempt. Its output is the failure that opens the next one."""


class Episode(Record):
    id: Fact
    """Unique in its file."""
    task: Fact
    """What the agent is asked."""
    repository: str
    """The folder that the task is done in."""
    recording: str
    """The file into which `ues record-episodes` writes what the tools printed."""
    tier: TierName = "large"
    """The size of the model."""
    setup: tuple[Edit, ...] = ()
    """Edits made before the task starts, such as planting a bug."""
    attempts: tuple[Attempt, ...] = Field(min_length=1)
    """Each has `steps`, an `answer`, and a `check`: a command that must fail for every attempt but
    the last, and whose output opens the next."""

    @model_validator(mode="after")
    def _needs_something(self) -> Self:
        if not any(a.answer.needs or any(step.facts for step in a.steps) for a in self.attempts):
            raise ValueError("no step needs a fact, so the episode could never fail")
        return self

    def files(self, case_file: Path) -> dict[str, bytes]:
        """The repository's own, without history or what running and installing leave."""
        source = case_file.parent / self.repository
        files = {
            name: without_crlf(read_bytes(Path(entry)))
            for name, entry in (walk(source) if source.is_dir() else ())
            if entry.is_file(follow_symlinks=False)
        }
        return dict(sorted(files.items()))

    def check_out(self, case_file: Path, root: Path) -> None:
        """Lay out the repository at `root` as the task finds it."""
        if not (files := self.files(case_file)):
            raise UesError(f"the repository {self.repository} is missing or empty")
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        # Marks the top, so that no repository around the temporary folder adds its ignore rules.
        (root / ".git").mkdir()
        for edit in self.setup:
            edit.apply(root)

    def files_digest(self, case_file: Path) -> str:
        digest = hasher()
        for name, content in self.files(case_file).items():
            digest.update(os.fsencode(f"{name}\0{len(content)}\0") + content)
        return digest.hexdigest()[:16]

    def calls_digest(self) -> str:
        """Changes with whatever would make the tools print something else."""
        calls = [
            (attempt.check, [(step.tool, step.arguments) for step in attempt.steps])
            for attempt in self.attempts
        ]
        setup = [edit.model_dump() for edit in self.setup]
        return content_digest(ascii((setup, calls)))[:16]


class EpisodeFile(Record):
    version: Literal[1] = 1
    description: str = ""
    episodes: tuple[Episode, ...] = Field(min_length=1)

    @classmethod
    def read(cls, document: Document) -> tuple[Episode, ...]:
        document.refuse_newer("version", 1)
        episodes = document.validate(cls).episodes
        document.require_unique((episode.id for episode in episodes), "episodes")
        return episodes


class RecordedAttempt(Record):
    outputs: tuple[str, ...]
    check: str


class Recording(Record):
    version: Literal[1] = 1
    calls: str
    files: str
    """The episode's `calls_digest` and `files_digest` when it was recorded."""
    attempts: tuple[RecordedAttempt, ...]

    @classmethod
    def load(cls, file: Path) -> Self:
        document = Document.load(file)
        document.refuse_newer("version", 1)
        return document.validate(cls)


def inside(root: Path, path: str) -> Path:
    if not (file := resolve_inside(root, path)):
        raise UesError(f"{path} is outside the episode's repository")
    return file
