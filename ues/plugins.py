"""Finds the plugins that extend UES: the built-in ones, and the entry-point group `ues`."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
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


def _merged(hook: str, tables: Iterable[Mapping[str, T]]) -> dict[str, T]:
    merged: dict[str, T] = {}
    for table in tables:
        if taken := sorted(merged.keys() & table.keys()):
            raise UesError(f"two UES plugins register {taken[0]!r} through {hook}")
        merged |= table
    return merged
