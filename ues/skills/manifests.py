"""What `plugin.json` and `marketplace.json` say is shipped."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ues.documents import Document
from ues.errors import InputError
from ues.files import read_bytes
from ues.skills.hosts import HostName
from ues.skills.skill import ENTRYPOINT
from ues.skills.walk import Tree

Steps = tuple[str | int, ...]

_MANIFEST_FOLDERS = (".claude-plugin", ".codex-plugin", ".cursor-plugin", ".plugin")
_HOST_OF_FOLDER: dict[str, HostName] = {
    ".claude-plugin": "claude",
    ".codex-plugin": "codex",
    "plugins": "codex",
}


@dataclass(frozen=True)
class Plugin:
    name: str
    root: Path
    paths: tuple[str, ...]
    """Real paths, each of a skill or of a folder of skills."""
    host: HostName | None = None
    """The host whose manifest declares it; None for another client's."""


class Declaration(NamedTuple):
    """A plugin as a manifest has it: a whole `plugin.json`, or one entry of a marketplace."""

    document: Document
    steps: Steps
    keys: dict[str, Any]
    root: Path

    def paths(self, key: str) -> Iterator[tuple[Steps, str]]:
        """Each path under a key that takes one path or a list, with the steps to it."""
        listed = self.keys.get(key)
        if isinstance(listed, str):
            yield (*self.steps, key), listed
        for index, typed in enumerate(listed if isinstance(listed, list) else ()):
            if isinstance(typed, str):
                yield (*self.steps, key, index), typed


@dataclass
class Manifests:
    plugins: list[Plugin] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    unreadable: list[InputError] = field(default_factory=list)


def host_of(manifest: Path) -> HostName | None:
    """The host that a manifest is written for, if it is one of ours."""
    return _HOST_OF_FOLDER.get(manifest.parent.name)


def read_manifests(tree: Tree) -> Manifests:
    found = Manifests()
    declared: list[tuple[Declaration, tuple[str, ...]]] = []
    for file, root in _manifest_files(tree):
        try:
            document = _load(file)
            declared += [(each, _listed_paths(each)) for each in _declarations(document, root)]
            found.documents.append(document)
        except InputError as error:
            found.unreadable.append(error)
        except (OSError, ValueError):
            found.unreadable.append(InputError(file, "lists a path that no file can have"))

    found.declarations = [each for each, _ in declared]
    listed_by_marketplace = {each.root for each, paths in declared if each.steps and paths}
    with_manifest = {
        (each.root, host_of(each.document.file)) for each, _ in declared if not each.steps
    }
    for each, listed in declared:
        host, name = host_of(each.document.file), each.keys.get("name")
        is_covered = each.steps and (each.root, host) in with_manifest
        if not listed and (is_covered or each.root in listed_by_marketplace):
            continue
        # In Claude Code a list adds to `skills/`, except where a marketplace's entries share its
        # own folder and so must pick. In the others it replaces `skills/`.
        picks = each.steps and each.root == each.document.file.parent.parent
        default = () if listed and (picks or host != "claude") else (_default_path(each.root),)
        name = name if isinstance(name, str) else each.root.name
        found.plugins.append(Plugin(name, each.root, (*dict.fromkeys(listed + default),), host))
    return found


def _load(file: Path) -> Document:
    try:
        document = Document.load(file)
    except InputError as error:
        with suppress(ValueError, RecursionError):  # hosts take a key that is given twice
            source = read_bytes(file)
            if isinstance(data := json.loads(source.decode("utf-8-sig")), dict):
                return _checked(Document(file, data, source))
        raise error
    return _checked(document)


def _checked(document: Document) -> Document:
    if not isinstance(document.data, dict):
        raise document.error("should be an object with keys")
    if rb"\u0000" in document.source:
        raise document.error("holds a NUL character, which no name or path may have")
    return document


def _default_path(root: Path) -> str:
    is_one_skill = (root / ENTRYPOINT).is_file() and not (root / "skills").is_dir()
    return os.path.realpath(root if is_one_skill else root / "skills")


def _manifest_files(tree: Tree) -> list[tuple[Path, Path]]:
    """Each manifest with the folder that its paths start at; a plugin's own come first."""
    files = []
    for name in ("plugin.json", "marketplace.json"):
        for folder in (Path(folder) for folder, names in tree.folders.items() if name in names):
            if folder.name in _MANIFEST_FOLDERS:
                files.append((folder / name, folder.parent))
            elif folder.parts[-2:] in ((".agents", "plugins"), (".github", "plugin")):
                files.append((folder / name, folder.parent.parent))
    return files


def _declarations(document: Document, root: Path) -> Iterator[Declaration]:
    if document.file.name == "plugin.json":
        yield Declaration(document, (), document.data, root)
        return
    metadata, entries = document.data.get("metadata"), document.data.get("plugins")
    plugin_root = str(metadata.get("pluginRoot", "")) if isinstance(metadata, dict) else ""
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        source = entry.get("source") if isinstance(entry, dict) else None
        if isinstance(source, dict) and source.get("source") == "local":
            source = source.get("path")
        if isinstance(source, str):  # any other source lies in another repository
            folder = root / source if source.startswith(".") else root / plugin_root / source
            folder.is_dir()  # raises for a name that no folder can have
            yield Declaration(document, ("plugins", index), entry, Path(os.path.realpath(folder)))


def _listed_paths(plugin: Declaration) -> tuple[str, ...]:
    paths = (Path(os.path.realpath(plugin.root / typed)) for _, typed in plugin.paths("skills"))
    return tuple(str(path.parent if path.is_file() else path) for path in paths)
