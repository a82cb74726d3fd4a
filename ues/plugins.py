"""Finds the plugins that extend UES: the built-in ones, and the entry-point group `ues`."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import pluggy

from ues import hookspecs
from ues.errors import UesError

ENTRY_POINT_GROUP = "ues"
# Every command that calls a hook imports all of these, so each must import next to nothing itself.
BUILT_IN_PLUGINS: tuple[str, ...] = (
    "ues.agents.plugin",
    "ues.sandbox.plugin",
    "ues.evals.plugin",
    "ues.evals.live.graders",
)

_MEASURING_HOOKS = frozenset({"ues_metrics", "ues_graders", "ues_case_formats"})

hookimpl = pluggy.HookimplMarker("ues")
"""Marks a function of a plugin as the implementation of a hook in `ues.hookspecs`."""

T = TypeVar("T")


@cache
def plugin_manager() -> pluggy.PluginManager:
    """The process's one manager, with every plugin loaded."""
    manager = pluggy.PluginManager("ues")
    manager.add_hookspecs(hookspecs)
    for module in BUILT_IN_PLUGINS:
        manager.register(import_module(module))
    try:
        manager.load_setuptools_entrypoints(ENTRY_POINT_GROUP)
        manager.check_pending()
    except Exception as error:
        # Going on without it could drop a grader or a gated metric in silence.
        raise UesError(f"an installed UES plugin cannot be loaded: {error!r}") from error
    return manager


def registered(hook: str) -> dict[str, Any]:
    """Everything that plugins register through a hook, by name, the built-in entries first."""
    return _merged(hook, reversed(getattr(plugin_manager().hook, hook)()))


def measuring_plugins() -> dict[str, str]:
    """Each installed plugin that adds a metric, a grader or a kind of case, with its version.

    That ends in a digest of its code, since an editable install changes under one version.
    """
    manager = plugin_manager()
    return {
        manager.get_name(plugin) or "": f"{package.version} ({_code_digest(plugin)})"
        for plugin, package in sorted(manager.list_plugin_distinfo(), key=lambda each: each[1].name)
        if any(hook.name in _MEASURING_HOOKS for hook in manager.get_hookcallers(plugin) or ())
    }


def _code_digest(plugin: object) -> str:
    """Of its module, or of the whole package that holds it."""
    import inspect

    from ues.hashing import file_digest, json_digest

    module = inspect.getmodule(plugin)
    file = Path(getattr(module, "__file__", None) or "")
    is_in_package = bool(module and module.__package__ and file.is_file())
    files = filter(Path.is_file, file.parent.rglob("*.py") if is_in_package else [file])
    return json_digest(sorted(file_digest(each, line_ends=False) for each in files))[:8]


def _merged(hook: str, tables: Iterable[Mapping[str, T]]) -> dict[str, T]:
    merged: dict[str, T] = {}
    for table in tables:
        if taken := sorted(merged.keys() & table.keys()):
            raise UesError(f"two UES plugins register {taken[0]!r} through {hook}")
        merged |= table
    return merged
