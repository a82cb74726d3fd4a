"""What the evidence store gives back, and the original tool's JSON for each."""

import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ues.context.references import PREFIX
from ues.documents import json_time
from ues.errors import NewerFormatError

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class EvidenceRecord:
    sha256: str
    size: int
    is_text: bool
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

    def to_json(self) -> dict[str, Any]:
        return {
            "schemaVersion": SCHEMA_VERSION,
            "ref": self.ref,
            "sha256": self.sha256,
            "bytes": self.size,
            "encoding": "utf8" if self.is_text else "binary",
            "mediaType": self.media_type,
            "kind": self.kind,
            "source": self.source,
            "summary": self.summary,
            "createdAt": json_time(self.created_at),
            "lastSeenAt": json_time(self.last_seen_at),
            "preview": self.preview,
        }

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
    record: EvidenceRecord
    start: int
    data: bytes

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

    def to_json(self) -> dict[str, Any]:
        return self.record.to_json() | {
            "start": self.start,
            "returnedBytes": len(self.data),
            "truncated": self.truncated,
            "content": self.content,
        }


@dataclass(frozen=True)
class StoreStatus:
    root: Path
    records: list[EvidenceRecord]
    """The sound ones, newest first."""
    damaged: list[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "schemaVersion": SCHEMA_VERSION,
            "root": str(self.root),
            "entries": len(self.records),
            "bytes": sum(record.size for record in self.records),
            "oldest": json_time(self.records[-1].last_seen_at) if self.records else None,
            "newest": json_time(self.records[0].last_seen_at) if self.records else None,
            "damaged": self.damaged,
        }


@dataclass(frozen=True)
class GcReport:
    removed: list[str]
    spared: list[str]
    """Over a limit, but cited."""
    status: StoreStatus

    def to_json(self) -> dict[str, Any]:
        return {
            "removed": self.removed,
            "removedCount": len(self.removed),
            "spared": self.spared,
            "status": self.status.to_json(),
        }
