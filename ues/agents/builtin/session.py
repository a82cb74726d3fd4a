"""A folder in which a run keeps its conversation, so that a later run can take it up."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ues.agents.builtin.replies import Mask
from ues.agents.loop_guard import LoopGuard
from ues.context.conversation import Conversation, Listener
from ues.context.engine import ContextEngine
from ues.context.store import Content, EvidenceStore
from ues.context.store_records import EvidenceRecord
from ues.documents import Document
from ues.errors import InputError, UesError
from ues.files import read_text, write_atomically
from ues.hashing import content_digest
from ues.records import Record

VERSION = 1


class MaskingStore(EvidenceStore):
    """A file of the workspace may hold the provider's key in a shape that no pattern knows."""

    def __init__(self, root: Path, mask: Mask) -> None:
        super().__init__(root)
        self._mask = mask

    def put(self, content: Content, **details: Any) -> EvidenceRecord:
        return super().put(self._mask(content) if isinstance(content, str) else content, **details)


class Saved(Record):
    version: int
    prompt_digest: str
    finished: bool
    guard: LoopGuard
    conversation: dict[str, Any]


class Session:
    def __init__(self, folder: Path, scratch: Path, prompt: str, mask: Mask) -> None:
        self._file = folder / "session.json"
        self._draft = scratch / "conversation.json"
        self._prompt_digest = content_digest(prompt)
        self._mask = mask

    def load(
        self, engine: ContextEngine, on_event: Listener
    ) -> tuple[Conversation, LoopGuard, bool] | None:
        """The last is whether this run's prompt is news to the conversation."""
        if not self._file.exists():
            return None
        document = Document.load(self._file)
        document.refuse_newer("version", VERSION)
        saved = document.validate(Saved)
        write_atomically(self._draft, json.dumps(saved.conversation))
        try:
            conversation = Conversation.restore(engine, self._draft, on_event=on_event)
        except InputError as error:
            raise InputError(self._file, error.cause, place=error.place) from None
        is_news = saved.finished or saved.prompt_digest != self._prompt_digest
        return conversation, saved.guard, is_news

    def save(self, conversation: Conversation, guard: LoopGuard, *, finished: bool) -> None:
        conversation.save(self._draft)
        saved = {
            "version": VERSION,
            "promptDigest": self._prompt_digest,
            "finished": finished,
            "guard": asdict(guard),
            "conversation": json.loads(self._mask(read_text(self._draft))),
        }
        write_atomically(self._file, json.dumps(saved), durable=True)


@contextmanager
def claimed(folder: Path, workspace: Path) -> Iterator[Path]:
    folder = folder.resolve()
    if folder.is_relative_to(workspace):
        raise UesError(f"the session {folder} is in the workspace, where the agent could edit it")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(folder / "lock", timeout=0).acquire()
    except Timeout:
        raise InputError(folder, "is in use by another run") from None
    except OSError as error:
        raise InputError(folder, f"cannot hold a session: {error.strerror}") from error
    with lock:
        yield folder
