"""The size and the hash of a text, the same on every machine."""

CHARS_PER_TOKEN = 4


def estimated_tokens(chars: int) -> int:
    return -(-chars // CHARS_PER_TOKEN)


def utf16_length(text: str) -> int:
    """As JavaScript counts."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def text_hash(text: str) -> str:
    from hashlib import sha256  # loads OpenSSL, which a lint can do without

    return sha256(text.encode(errors="replace")).hexdigest()


def without_crlf(content: bytes) -> bytes:
    """Undoes what git does to a text file on Windows. Like git, it takes a NUL for binary."""
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")
