"""The finished trials of a run that is not over, so that it can resume without paying twice."""

import json
import os
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ues.agents.agent import RunRequest
from ues.agents.receipt_store import ReceiptStore
from ues.documents import Document
from ues.errors import InputError, UesError
from ues.evals.outcome import Outcome
from ues.files import read_text, remove_if_empty, write_atomically
from ues.hashing import json_digest
from ues.settings import Project

FORMAT_VERSION = 1
SPENT_FILE = "spent.json"
_INDEX = "index.txt"
DAMAGED = "is damaged, or was changed after it was written; --ues-fresh starts anew"


class Journal:
    """One process opens and closes it, and its workers join by `run_id`."""

    def __init__(self, project: Project, command: object) -> None:
        """`command` is JSON of all that makes two runs the same."""
        state = ReceiptStore.of(project).folder.parent.parent
        self.folder = state / "trials" / json_digest([str(project.root), command])[:24]
        self.run_id = ""
        self._held = ExitStack()

    @property
    def receipts(self) -> ReceiptStore:
        """They outlast the run, which may leave nothing in the user's project or home."""
        parent = os.environ.get("UES_RECEIPTS_DIR") or tempfile.gettempdir()
        return ReceiptStore(Path(parent, f"ues-receipts-{self.run_id}"))

    @property
    def set_ups(self) -> Path:
        """For the results of set-up, which the workers share until the run is finished."""
        return self.folder / "set-ups"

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
        try:
            earlier = None if fresh or not marker.exists() else _run_in(marker)
            if not fresh:
                self._require_whole()
        except UesError:
            self._held.close()
            raise
        if earlier and self._entries():
            self.run_id = earlier
        else:
            self._clear()
            self.run_id = os.urandom(8).hex()
            run = {"formatVersion": FORMAT_VERSION, "id": self.run_id}
            write_atomically(marker, json.dumps(run), durable=True)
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
        entry = _entry_in(file)
        request, outcome = replace(request, id=entry["request"]), Outcome(**entry["outcome"])
        return outcome if outcome.evidence["receipt"]["requestDigest"] == request.digest() else None

    def record(self, trial: object, request_id: str, outcome: Outcome) -> None:
        file, entry = self._file(trial), {"request": request_id, "outcome": asdict(outcome)}
        write_atomically(file, json.dumps({**entry, "seal": _seal(file, entry)}), durable=True)
        # A second record of what exists, so that the loss of a trial or of the count shows.
        names = [each.name for each in (file, self.folder / SPENT_FILE) if each.exists()]
        with (self.folder / _INDEX).open("a") as index:
            index.write("".join(f"\n{name}\n" for name in names))

    def amend(self, trial: object, outcome: Outcome) -> None:
        self.record(trial, _entry_in(self._file(trial))["request"], outcome)

    def _require_whole(self) -> None:
        """A trial that is run again in place of a lost one would get a second chance to pass."""
        index = self.folder / _INDEX
        names = set(read_text(index).split()) if index.exists() else set()
        for name in sorted(names):
            # A kill can leave half a name, and then nothing was lost.
            if name.endswith((".trial", SPENT_FILE)) and not (self.folder / name).exists():
                raise InputError(self.folder, f"has lost {name}; --ues-fresh starts anew")
        if names and not (self.folder / "run.json").exists():
            raise InputError(self.folder, "has lost run.json; --ues-fresh starts anew")

    def _file(self, trial: object) -> Path:
        # With the run's id in it, what a remote worker kept of a finished run is never found.
        return self.folder / f"{json_digest([self.run_id, trial])}.trial"

    def _entries(self) -> list[Path]:
        return list(self.folder.glob("*.trial"))

    def _clear(self) -> None:
        shutil.rmtree(self.set_ups, ignore_errors=True)
        for name in (_INDEX, "run.json"):
            (self.folder / name).unlink(missing_ok=True)
        for file in self.folder.glob("*.*"):
            file.unlink(missing_ok=True)


def _run_in(marker: Path) -> str:
    document = _read(marker)
    document.refuse_newer("formatVersion", FORMAT_VERSION)
    match document.data:
        case {"formatVersion": int(), "id": str(run_id)} if run_id.isalnum():
            return run_id
    raise InputError(marker, DAMAGED)


def _entry_in(file: Path) -> dict[str, Any]:
    entry = _read(file).data
    if not isinstance(entry, dict) or entry.pop("seal", None) != _seal(file, entry):
        raise InputError(file, DAMAGED)
    return entry


def _read(file: Path) -> Document:
    try:
        return Document.load(file)
    except InputError as error:
        raise InputError(file, DAMAGED) from error


def _seal(file: Path, entry: object) -> str:
    """Binds a verdict to its trial, so that an edit or a swap of two files shows."""
    return json_digest([file.name, entry])


def _make(folder: Path, variable: str) -> None:
    """Before anything is spent that could then not be kept."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = f"cannot be written ({error.strerror}); set {variable} to a writable folder"
        raise InputError(folder, cause) from error
