"""Checks of plugin manifests. A host that refuses one loads none of the plugin's skills."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ues.documents import Document
from ues.skills.lint.rules import Problem
from ues.skills.manifests import Declaration, Manifests, Steps, host_of

PATH_KEYS = ("skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles")

_SUFFIXES = {"agents": ".md", "hooks": ".json"}
_NAME = re.compile(r"[^\s@:/\\]+")
# Claude Code ignores most of these in a `plugin.json`, but refuses a marketplace's entry for them.
_ENTRY_TYPES: dict[str, type] = {
    "version": str,
    "description": str,
    "author": dict,
    "keywords": list,
}
_TYPE_NAMES: dict[type, str] = {str: "text", dict: "an object", list: "a list"}

Fault = tuple[str, Steps, str]
"""A code, the steps to the value, and the message."""


def check_manifests(manifests: Manifests) -> Iterator[Problem]:
    for error in manifests.unreadable:
        yield _problem("unreadable-manifest", error.file, error.line, error.cause)
    for document in manifests.documents:
        if host_of(document.file) == "claude" and document.file.name == "marketplace.json":
            yield from _placed(document, _check_marketplace(document.data))
    for plugin in manifests.declarations:
        yield from _placed(plugin.document, _check_paths(plugin))
        if host_of(plugin.document.file) == "claude":
            yield from _placed(plugin.document, _check_for_claude(plugin))
        elif host_of(plugin.document.file) == "codex" and not plugin.steps:
            yield from _placed(plugin.document, _check_for_codex(plugin))


def _placed(document: Document, faults: Iterator[Fault]) -> Iterator[Problem]:
    for code, steps, message in faults:
        problem = _problem(code, document.file, document.error(message, *steps).line, message)
        yield problem._replace(details={"at": steps})


def _problem(code: str, file: Path, line: int | None, message: str) -> Problem:
    host = host_of(file)
    return Problem(code, line or 1, message, breaks=(host,) if host else (), file=file)


def _check_paths(plugin: Declaration) -> Iterator[Fault]:
    listed = list(plugin.paths("skills"))
    for steps, typed in listed:
        if not (plugin.root / typed).exists():
            yield "manifest-path-missing", steps, f"it lists {typed!r}, which does not exist"
    if not (listed or plugin.root.is_dir()):
        message = f"it offers the plugin {plugin.keys.get('name')!r:.60}, whose source is no folder"
        yield "manifest-path-missing", (*plugin.steps, "source"), message


def _check_marketplace(data: dict[str, Any]) -> Iterator[Fault]:
    name, owner = data.get("name"), data.get("owner")
    if not isinstance(name, str) or not name or " " in name:
        yield "invalid-manifest", ("name",), "the marketplace needs a name with no spaces"
    if not isinstance(owner, dict) or not owner.get("name"):
        yield "invalid-manifest", ("owner",), 'the marketplace needs "owner": {"name": "..."}'
    if not isinstance(data.get("plugins"), list):
        yield "invalid-manifest", ("plugins",), 'the marketplace needs a list under "plugins"'


def _check_for_claude(plugin: Declaration) -> Iterator[Fault]:
    keys, name = plugin.keys, plugin.keys.get("name")
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        message = f"the plugin's name is {name!r:.60}; it must be text with no space, @, : or /"
        yield "invalid-manifest", (*plugin.steps, "name"), message
    yield from _check_types(plugin, _ENTRY_TYPES if plugin.steps else {"version": str})
    skills = keys.get("skills", [])
    if not all(
        isinstance(each, str) for each in (skills if isinstance(skills, list) else [skills])
    ):
        yield (
            "invalid-manifest",
            (*plugin.steps, "skills"),
            "skills must be a path or a list of paths",
        )
    for key in PATH_KEYS:
        for steps, typed in plugin.paths(key):
            yield from _check_claude_path(plugin, key, steps, typed)
    if plugin.steps:
        yield from _check_claude_entry(plugin)


def _check_claude_path(plugin: Declaration, key: str, steps: Steps, typed: str) -> Iterator[Fault]:
    is_address = key == "mcpServers" and "://" in typed
    if not (typed.startswith("./") or is_address or (key, typed) == ("skills", ".")):
        yield "manifest-path-prefix", steps, f"the path {typed!r:.80} does not start with ./"
    elif not typed.endswith(_SUFFIXES.get(key, "")):
        yield "invalid-manifest", steps, f"{key} lists {typed!r:.80}, not a {_SUFFIXES[key]} file"
    elif key == "skills" and Path(os.path.normpath(typed)).parts[:1] == ("..",):
        yield "invalid-manifest", steps, f"it lists {typed!r:.80}, which is outside the plugin"
    elif key == "skills" and (plugin.root / typed).is_file():
        yield "invalid-manifest", steps, f"it lists the file {typed!r:.80}, and not its folder"


def _check_claude_entry(plugin: Declaration) -> Iterator[Fault]:
    source, metadata = plugin.keys["source"], plugin.document.data.get("metadata")
    has_plugin_root = isinstance(metadata, dict) and "pluginRoot" in metadata
    if isinstance(source, str) and not (source.partition("/")[0] == "." or has_plugin_root):
        message = f"the source {source!r:.80} does not start with ./"
        yield "manifest-path-prefix", (*plugin.steps, "source"), message
    if (
        plugin.keys.get("strict") is False
        and any(plugin.keys.get(key) for key in ("skills", "commands", "agents"))
        and (plugin.root / ".claude-plugin/plugin.json").is_file()
    ):
        message = (
            f"{plugin.keys.get('name')!r:.60} has a plugin.json, so its entry cannot list "
            'components with "strict": false'
        )
        yield "invalid-manifest", (*plugin.steps, "strict"), message


def _check_for_codex(plugin: Declaration) -> Iterator[Fault]:
    yield from _check_types(plugin, {"version": str})
    for steps, typed in plugin.paths("skills"):
        # Codex ignores such a path and falls back on `skills/`.
        if not typed.startswith("./") and typed.strip("/") != "skills":
            yield "manifest-path-prefix", steps, f"the path {typed!r:.80} does not start with ./"


def _check_types(plugin: Declaration, types: dict[str, type]) -> Iterator[Fault]:
    for key, wanted in types.items():
        if key in plugin.keys and not isinstance(plugin.keys[key], wanted):
            message = f"the {key} of {plugin.keys.get('name')!r:.60} must be {_TYPE_NAMES[wanted]}"
            yield "invalid-manifest", (*plugin.steps, key), message
