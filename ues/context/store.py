"""The evidence store: records addressed by the SHA-256 of their bytes."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ues.context.references import PREFIX, digest_of
from ues.context.store_records import EvidenceRecord, EvidenceSlice, GcReport, StoreStatus
from ues.errors import InputError, UesError
from ues.files import (
    CACHE_FOLDER,
    MAX_FILE_BYTES,
    MEGABYTE,
    cache_folder,
    read_bytes,
    write_atomically,
)
from ues.hashing import content_digest
from ues.json_data import json_data
from ues.redaction import redact

if TYPE_CHECKING:
    from filelock import BaseFileLock

STORE_FOLDER = "evidence-v1"
SLICE_BYTES = 24_000
TRIAL_KIND = "trial"
MAX_ENTRIES = 2_000
MAX_AGE_DAYS = 30
_PREVIEW_BYTES = 600
_SECONDS_A_DAY = 86_400

Content = bytes | str | dict[str, Any] | list[Any]


class MissingEvidenceError(UesError):
    """No record has that hash."""


class DamagedEvidenceError(UesError):
    """A record is not what its hash says. Putting the same content again repairs it."""


class EvidenceStore:
    """The store of the project at `root`. Any number of processes may use it at once."""

    def __init__(self, root: Path | str = ".") -> None:
        self.root = Path(root).resolve()
        self.folder = self.root / CACHE_FOLDER / STORE_FOLDER

    def put(
        self,
        content: Content,
        *,
        kind: str = "tool-output",
        source: str | None = None,
        summary: str | None = None,
    ) -> EvidenceRecord:
        """Keep `content`. A repeat keeps `created_at`, moves `last_seen_at` and repairs damage."""
        data = _encode(content)
        if len(data) > MAX_FILE_BYTES:
            raise UesError(f"evidence is larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB")
        record = _describe(data, kind, source, summary)
        if not isinstance(content, bytes | str):
            record = replace(record, media_type="application/json")
        blob, description = self._files(record.sha256)
        with self._lock:
            if known := EvidenceRecord.load(description):
                summary = summary or known.summary
                record = replace(record, created_at=known.created_at, summary=summary)
            if not _is_copy(blob, data):
                write_atomically(blob, data)
            write_atomically(description, json.dumps(json_data(record)) + "\n")
        return record

    def holds(self, content: Content) -> bool:
        """Whether these very bytes are stored already."""
        data = _encode(content)
        blob, _ = self._files(content_digest(data))
        return _is_copy(blob, data)

    def read(self, ref: str) -> bytes:
        """All the bytes of a record, checked against their hash."""
        digest = digest_of(ref)
        blob, description = self._files(digest)
        if not blob.is_file():
            if description.exists():
                raise _damaged(digest, "its content is missing")
            raise MissingEvidenceError(f"{PREFIX}{digest} is not in {self.folder}")
        data = read_bytes(blob)
        if content_digest(data) != digest:
            raise _damaged(digest, "its content does not match its hash")
        return data

    def get(self, ref: str, *, start: int = 0, max_bytes: int = SLICE_BYTES) -> EvidenceSlice:
        """At most `max_bytes` from `start`. In text both ends move inward to a whole character."""
        if start < 0 or max_bytes < 1:
            raise UesError("a slice starts at 0 or later, and has room for at least 1 byte")
        data = self.read(ref)
        digest = digest_of(ref)
        record = EvidenceRecord.load(self._files(digest)[1])
        if record is None or record.size != len(data):
            raise _damaged(digest, "its description is missing or unreadable")
        start = min(start, len(data))
        # ocskill calls every file text, so the bytes decide.
        if not (record.is_text and _is_text(data)):
            binary = replace(record, is_text=False)
            return EvidenceSlice(binary, start, data[start : start + max_bytes])
        while _splits_character(data, start):
            start += 1
        piece = _whole_characters(data, start, max_bytes)
        if not piece and start < len(data):
            raise UesError(f"the character at byte {start} is longer than {max_bytes} bytes")
        return EvidenceSlice(record, start, piece)

    def status(self, *, verify: bool = False) -> StoreStatus:
        """Count the records. Damage is found by size, and with `verify` by hash too."""
        if not self.folder.is_dir():
            return StoreStatus(self.folder, [], [])
        with self._lock:
            files = self.folder.glob("??/" + "[0-9a-f]" * 64 + ".*")
            digests = sorted({file.name[:64] for file in files})
            found = {digest: self._intact_record(digest, verify) for digest in digests}
        records = [record for record in found.values() if record]
        records.sort(key=lambda record: record.last_seen_at, reverse=True)
        damaged = [PREFIX + digest for digest, record in found.items() if not record]
        return StoreStatus(self.folder, records, damaged)

    def gc(
        self,
        cited: Iterable[str] = (),
        *,
        max_entries: int = MAX_ENTRIES,
        max_age_days: float = MAX_AGE_DAYS,
        trials: bool = False,
    ) -> GcReport:
        """Remove what is damaged or over a limit, unless it is cited. An age of 0 is no limit.

        Saved trials go only with `trials`: they were paid for, and a summary anywhere may cite one.
        """
        if max_entries < 0 or max_age_days < 0:
            raise UesError("the limits of gc cannot be negative")
        keep = {PREFIX + digest_of(ref) for ref in cited}
        if not self.folder.is_dir():
            return GcReport([], [], self.status())
        now = datetime.now(UTC)
        with self._lock:
            before = self.status()
            counted = [each for each in before.records if trials or each.kind != TRIAL_KIND]
            unwanted = before.damaged + [
                record.ref
                for rank, record in enumerate(counted)
                if rank >= max_entries
                or 0 < max_age_days < (now - record.last_seen_at).total_seconds() / _SECONDS_A_DAY
            ]
            removed = [ref for ref in unwanted if ref not in keep]
            files = [file for ref in removed for file in self._files(digest_of(ref))]
            # No put is under way while we hold the lock, so any draft is from one that was killed.
            for file in (*files, *self.folder.glob("??/.*.tmp")):
                file.unlink(missing_ok=True)
        gone = set(removed)
        after = StoreStatus(
            self.folder,
            [record for record in before.records if record.ref not in gone],
            [ref for ref in before.damaged if ref not in gone],
        )
        return GcReport(removed, [ref for ref in unwanted if ref in keep], after)

    def _intact_record(self, digest: str, verify: bool) -> EvidenceRecord | None:
        blob, description = self._files(digest)
        record = EvidenceRecord.load(description)
        if record is None or not blob.is_file() or blob.stat().st_size != record.size:
            return None
        if verify and content_digest(blob.read_bytes()) != digest:
            return None
        return record

    def _files(self, digest: str) -> tuple[Path, Path]:
        shard = self.folder / digest[:2]
        if shard.is_symlink():
            raise InputError(shard, "is a link; no evidence is kept through one")
        return shard / f"{digest}.blob", shard / f"{digest}.json"

    @cached_property
    def _lock(self) -> "BaseFileLock":
        """Keeps gc from removing a record between a put's check and its return."""
        from filelock import FileLock

        return FileLock(cache_folder(self.root, STORE_FOLDER) / ".lock")


def _encode(content: Content) -> bytes:
    if isinstance(content, bytes):
        return content
    if not isinstance(content, str):
        content = json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False)
    return content.encode(errors="replace")


def _describe(data: bytes, kind: str, source: str | None, summary: str | None) -> EvidenceRecord:
    now = datetime.now(UTC)
    is_text = _is_text(data)
    return EvidenceRecord(
        sha256=content_digest(data),
        size=len(data),
        is_text=is_text,
        media_type="text/plain; charset=utf-8" if is_text else "application/octet-stream",
        kind=kind,
        source=source and redact(source),
        summary=summary,
        created_at=now,
        last_seen_at=now,
        preview=_whole_characters(data, 0, _PREVIEW_BYTES).decode() if is_text else None,
    )


def _is_copy(file: Path, data: bytes) -> bool:
    return file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data


def _is_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _splits_character(data: bytes, offset: int) -> bool:
    return offset < len(data) and data[offset] & 0xC0 == 0x80


def _whole_characters(data: bytes, start: int, max_bytes: int) -> bytes:
    end = start + max_bytes
    while _splits_character(data, end):
        end -= 1
    return data[start:end]


def _damaged(digest: str, cause: str) -> DamagedEvidenceError:
    return DamagedEvidenceError(f"{PREFIX}{digest} is damaged: {cause}; put it again to repair it")
