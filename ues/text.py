"""Cuts a text to a length. Redact it first, or half a secret could be left unrecognised."""

ELLIPSIS = "..."


def cut_end(text: str, limit: int, marker: str = ELLIPSIS) -> str:
    """Keep the first `limit` characters, and mark the cut if there is one."""
    return text if len(text) <= limit else text[:limit] + marker


def cut_middle(text: str, limit: int, marker: str = f"\n{ELLIPSIS}\n") -> str:
    """Keep `limit` characters, half from each end, and mark the cut if there is one."""
    if len(text) <= limit:
        return text
    head = limit // 2
    return text[:head] + marker + text[len(text) - (limit - head) :]


def encodable(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can spell and UTF-8 cannot carry."""
    return text if text.isascii() else text.encode(errors="replace").decode()
