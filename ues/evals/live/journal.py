"""The finished trials of a run that is not over, so that it can resume without paying twice."""

import json
import os
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from ues.agents.agent import RunRequest
from ues.agents.receipt import digest
from ues.agents.receipt_store import ReceiptStore
from ues.documents import Document
from ues.errors import InputError, UesError
from ues.evals.outcome import Outcome
from ues.files import remove_if_empty, write_atomically
from ues.settings import Project

FORMAT_VERSION = 1


class Journal:
    """One process opens and closes it, and its workers join by `run_id`."""

    def __init__(self, project: Project, command: object) -> None:
        """`command` is JSON of all that makes two runs the same."""
        state = ReceiptStore.of(project).folder.parent.parent
        self.folder = state / "trials" / digest([str(project.root), command])[:24]
        self.run_id = ""
        self._held = ExitStack()

    @property
    def receipts(self) -> ReceiptStore:
        """They outlast the run, which may leave nothing in the user's project or home."""
        parent = os.environ.get("UES_RECEIPTS_DIR") or tempfile.gettempdir()
        return ReceiptStore(Path(parent, f"ues-receipts-{self.run_id}"))

    def open(self, *, fresh: bool) -> int:
        """Gives the number of trials that an earlier, unfinished run left."""
        for parent in reversed(self.folder.parents):
            if not parent.exists():
                self._held.callback(remove_if_empty, parent)
        self.join("")
        try:
            self._held.enter_context(FileLock(self.folder / "lock", timeout=0))
        except Timeout:
            raise UesError("the same live run is in progress in another process") from None
        marker = self.folder / "run.json"
        if fresh or not (marker.exists() and self._entries()):
            self._clear()
            run = {"formatVersion": FORMAT_VERSION, "id": os.urandom(8).hex()}
            write_atomically(marker, json.dumps(run), durable=True)
        match Document.load(marker).data:
            case {"formatVersion": version, "id": str(run_id)} if version == FORMAT_VERSION:
                self.run_id = run_id
            case _:
                raise InputError(marker, "is of another version of UES; --ues-fresh starts anew")
        return len(self._entries())

    def join(self, run_id: str) -> None:
        self.run_id = run_id
        _make(self.folder, "XDG_STATE_HOME")
        _make(self.receipts.folder.parent, "UES_RECEIPTS_DIR")

    def close(self, *, finished: bool) -> int:
        """A finished run is forgotten, so that to ask again is to measure again."""
        with self._held:
            kept = 0 if finished else len(self._entries())
            if not kept:
                self._clear()
                shutil.rmtree(self.folder, ignore_errors=True)
        return kept

    def recall(self, trial: object, request: RunRequest) -> Outcome | None:
        """The outcome of `trial`, if it came of this very prompt and these very skills."""
        file = self._file(trial)
        if not file.exists():
            return None
        try:
            entry = Document.load(file).data
            request, outcome = replace(request, id=entry["request"]), Outcome(**entry["outcome"])
            paid_for = outcome.evidence["receipt"]["requestDigest"]
        except (KeyError, TypeError) as error:
            raise InputError(file, "is damaged; --ues-fresh starts anew") from error
        return outcome if paid_for == request.digest() else None

    def record(self, trial: object, request: RunRequest, outcome: Outcome) -> None:
        entry = {"request": request.id, "outcome": asdict(outcome)}
        write_atomically(self._file(trial), json.dumps(entry), durable=True)

    def _file(self, trial: object) -> Path:
        # With the run's id in it, what a remote worker kept of a finished run is never found.
        return self.folder / f"{digest([self.run_id, trial])}.trial"

    def _entries(self) -> list[Path]:
        return list(self.folder.glob("*.trial"))

    def _clear(self) -> None:
        (self.folder / "run.json").unlink(missing_ok=True)
        for file in self.folder.glob("*.*"):
            file.unlink(missing_ok=True)


def _make(folder: Path, variable: str) -> None:
    """Before anything is spent that could then not be kept."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = f"cannot be written ({error.strerror}); set {variable} to a writable folder"
        raise InputError(folder, cause) from error
