"""Takes in a stream of any length, a chunk at a time, in bounded memory."""

from collections.abc import Callable

from ues.hashing import hasher

MAX_LINE_BYTES = 16 * 1024 * 1024
CHUNK_BYTES = 256 * 1024


class Output:
    """The size and digest of a whole stream, and its two ends."""

    def __init__(self, keep_bytes: int) -> None:
        self.size = 0
        self._keep = keep_bytes
        self._hash = hasher()
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._hash.update(chunk)
        room = self._keep // 2 - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: max(0, len(self._head) + len(self._tail) - self._keep)]

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    @property
    def truncated(self) -> bool:
        return self.size > self._keep

    @property
    def text(self) -> str:
        gap = f"\n[{self.size - self._keep:,} bytes left out]\n" if self.truncated else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")


class Lines:
    """Hands over each line of a chunked stream, without its newline, cut at `MAX_LINE_BYTES`."""

    def __init__(self, on_line: Callable[[str], object]) -> None:
        self._on_line = on_line
        self._open = bytearray()

    def add(self, chunk: bytes) -> None:
        first, *rest = chunk.split(b"\n")
        self._open += first[: MAX_LINE_BYTES - len(self._open)]
        if rest:
            rest.insert(0, bytes(self._open))
            self._open = bytearray(rest.pop())
            for line in rest:
                self._on_line(line.decode(errors="replace"))

    def close(self) -> None:
        if self._open:
            self._on_line(self._open.decode(errors="replace"))
