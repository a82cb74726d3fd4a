"""The accepted baseline, and the seal that shows whether anything but `--promote` moved it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ues.documents import Document
from ues.errors import location
from ues.files import read_bytes
from ues.hashing import content_digest
from ues.outputs import SUMMARY, check_output, json_kind, write_output
from ues.records import Record

_SEAL = json_kind("seal", lambda data: {"sha256", "commit"} <= data.keys())


class Seal(Record):
    format_version: Literal[1] = 1
    sha256: str
    commit: str


@dataclass(frozen=True)
class Baseline:
    file: Path

    @property
    def seal_file(self) -> Path:
        return self.file.with_suffix(".seal.json")

    @property
    def was_promoted(self) -> bool:
        return self.file.exists() or self.seal_file.exists()

    def tampering(self) -> str | None:
        if not self.was_promoted:
            return None
        if not self.seal_file.exists():
            return f"{location(self.file)} has no seal, so --promote did not write it"
        if not self.file.exists():
            return f"{location(self.file)} was deleted"
        if self.seal().sha256 != _digest(read_bytes(self.file)):
            return f"{location(self.file)} has changed since --promote wrote it"
        return None

    def seal(self) -> Seal:
        document = Document.load(self.seal_file)
        document.refuse_newer("formatVersion", 1)
        return document.validate(Seal)

    def promote(self, summary: Path, commit: str) -> None:
        content = read_bytes(summary)
        seal = Seal(sha256=_digest(content), commit=commit)
        check_output(self.seal_file, _SEAL)
        write_output(self.file, content, SUMMARY)
        write_output(self.seal_file, seal.model_dump_json(indent=2) + "\n", _SEAL)


def _digest(content: bytes) -> str:
    """A checkout on Windows may change the line ends, and that is no edit."""
    return content_digest(content, line_ends=False)
