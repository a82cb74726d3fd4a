"""Turns a locator into the part of a request that carries the media."""

import ipaddress
import mimetypes
import os
import re
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ues.errors import InputError
from ues.files import MEGABYTE, read_bytes
from ues.paths import resolve_for_model
from ues.redaction import holds_secret
from ues.routing.perception.handoff import Hint, Locator, Modality
from ues.routing.perception.report import PerceptionError

MAX_MEDIA_BYTES = 20 * MEGABYTE
PICTURES: tuple[Modality, ...] = ("image", "diagram", "chart", "document")
"""What a picture can be; a scanned page is a document."""

# Detected by content, so that a name alone never gets a file sent.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb"%PDF-",
    "audio/wav": rb"RIFF....WAVE",
    "audio/mp3": rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/m4a": rb"....ftypM4A ",
    "video/mp4": rb"....ftyp(?:iso.|mp4.|avc1|M4V )",
    "video/quicktime": rb"....ftypqt  ",
    "video/webm": rb"\x1a\x45\xdf\xa3",
}
_FAMILIES: dict[str, Modality] = {"image": "image", "audio": "audio", "video": "video"}


@dataclass(frozen=True)
class Media:
    locator: Locator
    """A path is from the project's root."""
    modality: Modality
    part: dict[str, Any]
    """In the shape of the chat completions API."""


def load_media(locator: Locator | None, hint: Hint, root: Path) -> Media:
    if locator is None:
        raise PerceptionError("missing_locator", "neither a path nor a URL was given")
    if locator.kind == "url":
        return _remote(locator, hint)
    path, data = _read(root, locator.value)
    kind = next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, data, re.S)), "")
    if not (family := _family(kind)):
        formats = ", ".join(kind.partition("/")[2] for kind in _SIGNATURES)
        raise PerceptionError("invocation_failure", f"{path} is none of {formats}")
    if holds_secret(data.decode("latin-1")):
        raise PerceptionError("inaccessible_local", f"{path} holds a private key or a token")
    encoded = b64encode(data).decode()
    if family == "audio":
        sound = {"data": encoded, "format": kind.partition("/")[2]}
        part = {"type": "input_audio", "input_audio": sound}
    else:
        part = _linked(family, f"data:{kind};base64,{encoded}")
    return Media(Locator("path", path), with_hint(family, hint), part)


def _read(root: Path, path: str) -> tuple[str, bytes]:
    try:
        real = resolve_for_model(root, path)
        if not os.path.isfile(real):  # noqa: PTH113 (Path.is_file raises for a very long name)
            raise InputError(real, "is not a file")
        data = read_bytes(real, limit=MAX_MEDIA_BYTES)
    except InputError as error:
        raise PerceptionError("inaccessible_local", f"{path} {error.cause}") from error
    return real.relative_to(os.path.realpath(root)).as_posix(), data


def _remote(locator: Locator, hint: Hint) -> Media:
    """The model's server fetches it, so an address that means something else there is refused."""
    try:
        url = urlsplit(locator.value)
    except ValueError as error:
        raise PerceptionError("inaccessible_remote", "the URL is malformed") from error
    if url.scheme not in ("http", "https") or not url.hostname:
        raise PerceptionError("inaccessible_remote", "only an http or https URL can be handed over")
    if "@" in url.netloc or holds_secret(locator.value):
        raise PerceptionError("inaccessible_remote", "the URL holds a password or a token")
    if not _is_public(url.hostname):
        raise PerceptionError("inaccessible_remote", f"{url.hostname} is not a public host")
    family = modality_by_name(url.path) or (
        hint if hint in ("document", "audio", "video") else "image"
    )
    return Media(locator, with_hint(family, hint), _linked(family, locator.value))


def modality_by_name(path: str) -> Modality | None:
    return _family(mimetypes.guess_type(path)[0] or "")


def _is_public(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        name, _, last = host.rstrip(".").rpartition(".")
        return bool(name) and last[:1].isalpha() and last not in ("localhost", "local", "internal")


def _family(mime_type: str) -> Modality | None:
    is_pdf = mime_type == "application/pdf"
    return "document" if is_pdf else _FAMILIES.get(mime_type.partition("/")[0])


def with_hint(family: Modality, hint: Hint) -> Modality:
    """A hint says what a picture shows. For the rest, the format outranks it."""
    return hint if family == "image" and hint != "unknown" and hint in PICTURES else family


def _linked(family: Modality, url: str) -> dict[str, Any]:
    if family == "document":
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return {"type": f"{family}_url", f"{family}_url": {"url": url}}
