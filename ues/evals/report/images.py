"""Failure images, which a summary names by their place in the project and by their hash.

The hash keeps a report from showing what a later run wrote in that place, and keeps a summary
from naming a file whose content its author does not have.
"""

import base64
import os
from pathlib import Path
from typing import Any

from ues.errors import InputError, UesError, seen_from
from ues.files import CACHE_FOLDER, MEGABYTE, read_bytes
from ues.hashing import content_digest
from ues.paths import resolve_inside
from ues.settings import Project

HASHES = "imageHashes"
MAX_IMAGE_BYTES = 32 * MEGABYTE
MAX_EMBEDDED_BYTES = 48 * MEGABYTE
_PATH_KEYS = ("expected", "actual", "diff", "crop")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def pinned(evidence: dict[str, Any], root: Path) -> dict[str, Any]:
    """The evidence of a visual failure, made the same on every machine."""
    hashes: dict[str, str] = {}

    def pin(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: pin(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [pin(inner) for inner in value]
        if key not in _PATH_KEYS or not value:
            return value
        name = name_of(Path(value), root)
        hashes[name] = content_digest(read_bytes(Path(value)))
        return name

    return {**pin(evidence), HASHES: hashes}


def name_of(file: Path, root: Path) -> str:
    return seen_from(root, file).as_posix()


def place_of(name: str, project: Project) -> Path:
    """Where a failure image of this name belongs. Any other place is refused."""
    from ues.visual.settings import VisualSettings

    folder = project.root / (VisualSettings.of(project).failures or CACHE_FOLDER)
    file = Path(os.path.normpath(project.root / name))
    # By its name first, so that nothing outside is even looked at; then by where links lead.
    is_inside = name.isprintable() and file.is_relative_to(os.path.normpath(folder))
    if not (is_inside and file.suffix == ".png" and resolve_inside(folder, file)):
        raise UesError("it is not a PNG in the project's folder of failure images")
    return file


def read_pinned(name: str, sha256: str | None, project: Project) -> bytes:
    file = place_of(name, project)
    if not os.path.isfile(file):  # noqa: PTH113 (Path's raises on a name that is too long)
        raise UesError("it is not on this machine")
    content = read_bytes(file, limit=MAX_IMAGE_BYTES)
    if content_digest(content) != sha256 or not content.startswith(_PNG_SIGNATURE):
        raise UesError("it is not the image that this run wrote")
    return content


class EmbeddedImages:
    """The images of a page, each once."""

    def __init__(self, project: Project) -> None:
        self.by_hash: dict[str, dict[str, Any]] = {}
        self._project = project
        self._room = MAX_EMBEDDED_BYTES

    def add(self, name: str, sha256: str) -> dict[str, str]:
        """Its key in `by_hash`, or why it is not there."""
        if sha256 in self.by_hash:
            return {"key": sha256}
        if self._room <= 0:
            limit = MAX_EMBEDDED_BYTES // MEGABYTE
            return {"missing": f"the report already has {limit} MB of images"}
        try:
            png = read_pinned(name, sha256, self._project)
        except UesError as error:
            return {"missing": error.cause if isinstance(error, InputError) else str(error)}
        self._room -= len(png)
        size = {"width": int.from_bytes(png[16:20]), "height": int.from_bytes(png[20:24])}
        self.by_hash[sha256] = {"base64": base64.b64encode(png).decode(), **size}
        return {"key": sha256}
