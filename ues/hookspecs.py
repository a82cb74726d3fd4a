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
