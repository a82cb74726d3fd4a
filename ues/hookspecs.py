"""The hooks through which plugins, the built-in ones included, extend UES.

Each hook returns a table by name. A name may be registered only once.
"""

import pluggy

hookspec = pluggy.HookspecMarker("ues")
