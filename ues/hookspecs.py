"""The hooks through which plugins, the built-in ones included, extend UES.

Each hook returns a table by name. A name may be registered only once.
"""

from collections.abc import Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("ues")


@hookspec
def ues_agent_clients() -> Mapping[str, Any]:
    """Add agent clients: subclasses of `ues.Client`, by the name that a profile's `client` gives.

    A value may also be a `"module:Class"` string, which is imported on first use.
    """
    raise NotImplementedError


@hookspec
def ues_metrics() -> Mapping[str, Any]:
    """Add metrics: `ues.Metric` objects, by the key that they have in an outcome's `metrics`.

    Each gets a mean in the summary and a row in the report, and the gate can limit it.
    """
    raise NotImplementedError


@hookspec
def ues_case_formats() -> Mapping[str, Any]:
    """Add kinds of case file: `ues.CaseFormat` objects, by name.

    If several match one file, the one registered last reads it, so a plugin's comes before ours.
    """
    raise NotImplementedError


@hookspec
def ues_graders() -> Mapping[str, Any]:
    """Add graders: subclasses of `ues.Grader`, by the `type` that a task's check gives."""
    raise NotImplementedError


@hookspec
def ues_sandboxes() -> Mapping[str, Any]:
    """Add sandbox backends: subclasses of `ues.Sandbox`, by the name that a profile gives.

    A value may also be a `"module:Class"` string, which is imported on first use.
    """
    raise NotImplementedError
