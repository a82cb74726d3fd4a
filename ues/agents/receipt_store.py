"""Keeps receipts privately, so that no request is ever run, or paid for, twice."""

import json
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.events import OnEvent
from ues.agents.receipt import RECEIPT_VERSION, Receipt
from ues.documents import Document, parse_json
from ues.errors import InputError, UesError
from ues.files import MEGABYTE
from ues.hashing import json_digest
from ues.settings import Project

MAX_RECEIPT_BYTES = MEGABYTE


class UnfinishedRequestError(UesError):
    """The request began and left no receipt. That is no permission to run it again."""


@dataclass(frozen=True)
class Execution:
    receipt: Receipt
    run: AgentRun | None
    """None on a replay: the store keeps no text."""


class ReceiptStore:
    """Safe across threads and processes: of all who bring one id, just one runs it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    @classmethod
    def of(cls, project: Project) -> "ReceiptStore":
        """The project's store, in the user's state folder."""
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        return cls(Path(state, "ues", "receipts", json_digest(str(project.root))[:16]))

    def execute(
        self,
        agent: Agent,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> Execution:
        """Run the request, or give the receipt that its id already has."""
        if not request.id:
            raise UesError("a request needs an id to be stored")
        if self.folder.resolve().is_relative_to(request.workspace.resolve()):
            raise InputError(self.folder, "receipts must be kept outside the agent's workspace")
        if receipt := self.get(request.id):
            binding = (receipt.request_digest, receipt.profile_digest)
            if binding != (request.digest(), agent.profile.digest):
                raise UesError(f"the id {request.id!r} was used for another request or profile")
            return Execution(receipt, None)
        if not self._insert(self._file(request.id, "started"), b""):
            raise UnfinishedRequestError(
                f"the request {request.id!r} was started and has no receipt: it is still running, "
                "or was interrupted; to try again, give it a new id"
            )
        run = agent.run(request, on_event=on_event, cancelled=cancelled)
        self.put(request.id, run.receipt)
        return Execution(run.receipt, run)

    def put(self, request_id: str, receipt: Receipt) -> None:
        file = self._file(request_id, "json")
        content = json.dumps(receipt.model_dump(mode="json")).encode()
        if len(content) > MAX_RECEIPT_BYTES:
            raise InputError(file, "would be larger than a receipt's limit of 1 MB")
        if not self._insert(file, content):
            raise InputError(file, "exists, and a receipt is never replaced")

    def get(self, request_id: str) -> Receipt | None:
        file = self._file(request_id, "json")
        if not os.path.lexists(file):
            return None
        self._require_private_folder()
        with self._locked():
            seen = file.lstat()
        if not stat.S_ISREG(seen.st_mode) or seen.st_nlink != 1:
            raise InputError(file, "is a link or a special file, and not a receipt of this store")
        with file.open("rb") as stream:
            if not os.path.samestat(seen, os.fstat(stream.fileno())):
                raise InputError(file, "was replaced while it was read")
            content = stream.read(MAX_RECEIPT_BYTES + 1)
        if len(content) > MAX_RECEIPT_BYTES:
            raise InputError(file, "is larger than a receipt's limit of 1 MB")
        document = Document(file, parse_json(content, file))
        document.refuse_newer("schemaVersion", RECEIPT_VERSION)
        try:
            return Receipt.verified(document.data)
        except ValueError as error:
            raise InputError(file, str(error)) from error

    def _file(self, request_id: str, suffix: str) -> Path:
        return self.folder / f"{json_digest(request_id)}.{suffix}"

    def _locked(self) -> FileLock:
        """Hides the moment in which a new receipt has two names, and would pass for a hard link."""
        return FileLock(self.folder / ".lock", mode=0o600)

    def _require_private_folder(self) -> None:
        seen = self.folder.lstat()
        if not stat.S_ISDIR(seen.st_mode):
            raise InputError(self.folder, "is a link or a file, and not a folder for receipts")
        if sys.platform != "win32" and (seen.st_mode & 0o077 or seen.st_uid != os.geteuid()):
            raise InputError(self.folder, "must be yours alone to hold receipts: chmod 700 it")

    def _insert(self, file: Path, content: bytes) -> bool:
        """False if the file is there already."""
        try:
            self._link(file, content)
        except FileExistsError:
            return False
        except OSError as error:
            raise InputError(self.folder, f"cannot be written: {error.strerror}") from error
        return True

    def _link(self, file: Path, content: bytes) -> None:
        """Whole, synced and never over another file: a link fails where a rename would replace."""
        if not os.path.lexists(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._require_private_folder()
        handle, draft = tempfile.mkstemp(dir=self.folder, prefix=".draft-")
        with os.fdopen(handle, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(handle)
        with self._locked():
            try:
                os.link(draft, file)
            finally:
                Path(draft).unlink()
        if sys.platform != "win32":
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
