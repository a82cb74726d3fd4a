"""What `plugin.json` and `marketplace.json` say is shipped."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ues.documents import Document
from ues.errors import InputError
from ues.skills.walk import Tree

_MANIFEST_FOLDERS = (".claude-plugin", ".codex-plugin", ".cursor-plugin", ".plugin")


@dataclass(frozen=True)
class Plugin:
    name: str
    root: Path
    paths: tuple[str, ...]
    """Real paths, each of a skill or of a folder of skills."""


@dataclass
class Manifests:
    plugins: list[Plugin] = field(default_factory=list)
    unreadable: list[InputError] = field(default_factory=list)
    missing_paths: list[InputError] = field(default_factory=list)


def read_manifests(tree: Tree) -> Manifests:
    found = Manifests()
    own: list[Plugin] = []
    offered: list[Plugin] = []
    for file, root in _manifest_files(tree):
        try:
            (own if file.name == "plugin.json" else offered).extend(_plugins(file, root, found))
        except InputError as error:
            found.unreadable.append(error)
        except (OSError, ValueError):
            found.unreadable.append(InputError(file, "lists a path that no file can have"))

    # A plugin that lists no skills ships its `skills/`, unless a marketplace lists them for it.
    listed_by_marketplace = {plugin.root for plugin in offered if plugin.paths}
    with_manifest = {plugin.root for plugin in own}
    for plugin in (*own, *(p for p in offered if p.paths or p.root not in with_manifest)):
        if plugin.paths:
            found.plugins.append(plugin)
        elif plugin.root not in listed_by_marketplace:
            default = os.path.realpath(plugin.root / "skills")
            found.plugins.append(Plugin(plugin.name, plugin.root, (default,)))
    return found


def _plugins(file: Path, root: Path, found: Manifests) -> Iterator[Plugin]:
    document = Document.load(file)
    if not isinstance(document.data, dict):
        raise document.error("should be an object with keys")
    if rb"\u0000" in document.source:
        raise document.error("holds a NUL character, which no name or path may have")
    for steps, entry, source in _entries(document, root):
        name = entry.get("name")
        paths = tuple(_listed_paths(document, steps, entry, source, found))
        if not (paths or source.is_dir()):
            cause = f"it offers the plugin {name!r:.60}, whose source is no folder"
            found.missing_paths.append(document.error(cause, *steps, "source"))
        yield Plugin(name if isinstance(name, str) else source.name, source, paths)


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


def _entries(
    document: Document, root: Path
) -> Iterator[tuple[tuple[str | int, ...], dict[str, Any], Path]]:
    """Each plugin that a manifest declares: the steps to it, its keys and its folder."""
    if document.file.name == "plugin.json":
        yield (), document.data, root
        return
    metadata, entries = document.data.get("metadata"), document.data.get("plugins")
    plugin_root = str(metadata.get("pluginRoot", "")) if isinstance(metadata, dict) else ""
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        source = entry.get("source") if isinstance(entry, dict) else None
        if isinstance(source, dict) and source.get("source") == "local":
            source = source.get("path")
        if isinstance(source, str):  # any other source lies in another repository
            folder = root / source if source.startswith(".") else root / plugin_root / source
            yield ("plugins", index), entry, Path(os.path.realpath(folder))


def _listed_paths(
    document: Document,
    steps: tuple[str | int, ...],
    entry: dict[str, Any],
    source: Path,
    found: Manifests,
) -> Iterator[str]:
    listed = entry.get("skills")
    for index, typed in enumerate(listed if isinstance(listed, list) else [listed]):
        if not isinstance(typed, str):
            continue
        path = Path(os.path.realpath(source / typed))
        if not path.exists():
            cause = f"it lists {typed!r}, which does not exist"
            found.missing_paths.append(document.error(cause, *steps, "skills", index))
        yield str(path.parent if path.is_file() else path)
