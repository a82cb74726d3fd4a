"""Finds the Claude Code plugin that ships a skill, and copies it without its tests."""

import json
import re
from collections.abc import Iterator, Mapping
from os.path import normpath
from pathlib import Path
from typing import Any

from ues.agents.skill_folders import copied_files, copy_files
from ues.documents import Document
from ues.files import read_bytes, write_atomically
from ues.hashing import file_digest, json_digest
from ues.skills.manifests import Plugin, read_manifests
from ues.skills.walk import walk

MANIFEST = ".claude-plugin/plugin.json"
_USUAL_FOLDERS = ("agents", "assets", "commands", "lib", "references", "scripts", "templates")
# These start programs without the model asking.
_ACTIVE_FILES = ("hooks", "monitors", ".mcp.json", ".lsp.json", "settings.json")
_ACTIVE_KEYS = ("hooks", "monitors", "mcpServers", "lspServers", "settings", "experimental")
# With these the client would wait for the user to install another plugin, or to switch this on.
_INSTALL_KEYS = ("dependencies", "defaultEnabled")
_NEVER_COPIED = {"evals", "skills", ".", "..", ".git", ".claude-plugin", *_ACTIVE_FILES}
_REFERENCE = re.compile(rb"CLAUDE_PLUGIN_ROOT\}?\"?/([\w.-]*\w)")
_NAMED_PATH = re.compile(rb'CLAUDE_PLUGIN_ROOT\}?\\?"?/([\w./-]*\w)')

Skills = Mapping[str, Path]
"""The folder of each skill, by its name."""


class PluginFinder:
    """Reads each repository's manifests once."""

    def __init__(self) -> None:
        self._plugins: dict[Path, list[Plugin]] = {}

    def by_plugin(self, skills: Skills) -> dict[Plugin | None, dict[str, Path]]:
        """Skills that no plugin ships are under None."""
        grouped: dict[Plugin | None, dict[str, Path]] = {}
        for name, folder in skills.items():
            grouped.setdefault(self._plugin_of(folder.resolve()), {})[name] = folder.resolve()
        return grouped

    def _plugin_of(self, folder: Path) -> Plugin | None:
        for above in (folder, *folder.parents):
            if (above / ".claude-plugin").is_dir():
                if above not in self._plugins:
                    self._plugins[above] = read_manifests(walk(above)).plugins
                for plugin in self._plugins[above]:
                    if any(folder.is_relative_to(path) for path in plugin.paths):
                        return plugin
            if (above / ".git").exists():
                break
        return None


def starts_programs(plugin: Plugin) -> bool:
    """Whether the plugin has hooks or servers, which run as soon as the client starts."""
    has_files = any((plugin.root / name).exists() for name in _ACTIVE_FILES)
    return has_files or not _manifest(plugin).keys().isdisjoint(_ACTIVE_KEYS)


def programs_digest(plugin: Plugin) -> str:
    """Of its hooks and servers, and of the files that their settings name."""
    keys = {key: value for key, value in _manifest(plugin).items() if key in _ACTIVE_KEYS}
    values = [
        each for value in keys.values() for each in (value if type(value) is list else [value])
    ]
    files = _files_at(plugin.root, [*_ACTIVE_FILES, *(v for v in values if isinstance(v, str))])
    settings = [read_bytes(file) for file in files.values() if file.suffix == ".json"]
    named = _NAMED_PATH.findall(b"\n".join([json.dumps(keys).encode(), *settings]))
    files |= _files_at(plugin.root, [path.decode() for path in named])
    digests = {name: file_digest(file, line_ends=False) for name, file in files.items()}
    return json_digest([keys, digests])


def _files_at(root: Path, names: list[str]) -> dict[str, Path]:
    places = [place for name in names if root in (place := Path(normpath(root / name))).parents]
    files = [place for place in places if place.is_file()]
    files += [Path(path) for place in places if place.is_dir() for _, path in copied_files(place)]
    return {file.relative_to(root).as_posix(): file for file in files}


def copy_plugin(plugin: Plugin, skills: Skills, target: Path, *, trusted: bool) -> dict[str, Path]:
    """Copy a plugin with just these of its skills, and return their new folders.

    A plugin's root is often a whole repository, with the answers to its tests. So only the usual
    folders are copied, and those that the plugin's files name. Hooks and servers need `trusted`.
    """
    places = {name: place_in(plugin, name, folder) for name, folder in skills.items()}
    for name, place in places.items():
        copy_files(skills[name], target / place)
    left_out = _INSTALL_KEYS if trusted else _INSTALL_KEYS + _ACTIVE_KEYS
    manifest = {key: value for key, value in _manifest(plugin).items() if key not in left_out}
    manifest |= {"name": plugin.name, "skills": [f"./{place}" for place in places.values()]}
    write_atomically(target / MANIFEST, json.dumps(manifest))
    done = _NEVER_COPIED | {place.partition("/")[0] for place in places.values()}
    wanted = {*_USUAL_FOLDERS, *_listed_folders(manifest)} - done
    if trusted:
        wanted |= {*_ACTIVE_FILES}
    while wanted := (wanted | _referenced(target)) - (done - wanted):
        for name in wanted:
            if (plugin.root / name).exists():
                copy_files(plugin.root / name, target / name)
        done, wanted = done | wanted, set()
    return {name: target / place for name, place in places.items()}


def place_in(plugin: Plugin, name: str, folder: Path) -> str:
    """Where a skill lies in the copy of its plugin."""
    if plugin.root in folder.parents:
        return folder.relative_to(plugin.root).as_posix()
    return f"skills/{name}"


def _manifest(plugin: Plugin) -> dict[str, Any]:
    file = plugin.root / MANIFEST
    return dict(Document.load(file).data) if file.is_file() else {}


def _listed_folders(manifest: dict[str, Any]) -> Iterator[str]:
    for key in ("commands", "agents", *_ACTIVE_KEYS):
        listed = manifest.get(key)
        for path in listed if isinstance(listed, list) else [listed]:
            if isinstance(path, str):
                yield path.removeprefix("./").partition("/")[0] or "."


def _referenced(copy: Path) -> set[str]:
    files = (file for file in copy.rglob("*") if file.suffix in (".md", ".json") and file.is_file())
    return {name.decode() for file in files for name in _REFERENCE.findall(read_bytes(file))}
