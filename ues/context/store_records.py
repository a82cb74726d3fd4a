"""What the evidence store gives back. `json_data` turns each into the JSON that is shown."""

import base64
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ues.context.references import PREFIX
from ues.errors import NewerFormatError

SCHEMA_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class EvidenceRecord:
    schema_version: int = SCHEMA_VERSION
    sha256: str
    size: int = field(repr=False)
    is_text: bool = field(repr=False)
    media_type: str
    kind: str
    source: str | None
    summary: str | None
    created_at: datetime
    last_seen_at: datetime
    preview: str | None

    @property
    def ref(self) -> str:
        return PREFIX + self.sha256

    @property
    def bytes(self) -> int:
        return self.size

    @property
    def encoding(self) -> str:
        return "utf8" if self.is_text else "binary"

    @classmethod
    def load(cls, file: Path) -> "EvidenceRecord | None":
        """None if the file is missing or damaged."""
        try:
            data = json.loads(file.read_bytes())
            if data["schemaVersion"] > SCHEMA_VERSION:
                raise NewerFormatError(file, data["schemaVersion"], SCHEMA_VERSION)
            record = cls(
                sha256=data["sha256"],
                size=int(data["bytes"]),
                is_text=data["encoding"] != "binary",
                media_type=data["mediaType"],
                kind=data["kind"],
                source=data.get("source"),
                summary=data.get("summary"),
                created_at=datetime.fromisoformat(data["createdAt"]).astimezone(UTC),
                last_seen_at=datetime.fromisoformat(data["lastSeenAt"]).astimezone(UTC),
                preview=data.get("preview"),
            )
        except (FileNotFoundError, ValueError, KeyError, TypeError, OverflowError, RecursionError):
            return None
        return record if record.sha256 == file.stem else None


@dataclass(frozen=True)
class EvidenceSlice:
    record: EvidenceRecord = field(repr=False)
    start: int
    data: bytes = field(repr=False)

    @property
    def end(self) -> int:
        """Where the next slice starts."""
        return self.start + len(self.data)

    @property
    def truncated(self) -> bool:
        return self.end < self.record.size

    @property
    def content(self) -> str:
        """The text, or base64 for a binary record."""
        return self.data.decode() if self.record.is_text else base64.b64encode(self.data).decode()

    @property
    def returned_bytes(self) -> int:
        return len(self.data)


@dataclass(frozen=True)
class StoreStatus:
    root: Path
    records: list[EvidenceRecord] = field(repr=False)
    """The undamaged ones, newest first."""
    damaged: list[str]
    schema_version: int = SCHEMA_VERSION

    @property
    def entries(self) -> int:
        return len(self.records)

    @property
    def bytes(self) -> int:
        return sum(record.size for record in self.records)

    @property
    def oldest(self) -> datetime | None:
        return self.records[-1].last_seen_at if self.records else None

    @property
    def newest(self) -> datetime | None:
        return self.records[0].last_seen_at if self.records else None


@dataclass(frozen=True)
class GcReport:
    removed: list[str]
    spared: list[str]
    """Over a limit, but cited."""
    status: StoreStatus

    @property
    def removed_count(self) -> int:
        return len(self.removed)
