"""A verification and eval harness for coding agents and their skills."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ues.context.conversation import Conversation
    from ues.context.engine import ContextEngine
    from ues.context.store import EvidenceStore
    from ues.errors import UesError
    from ues.routing.router import Router
    from ues.skills.catalog import Catalog
    from ues.visual.pixels import compare_images

__all__ = [
    "Catalog",
    "ContextEngine",
    "Conversation",
    "EvidenceStore",
    "Router",
    "UesError",
    "compare_images",
]

# Resolved on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Catalog": "ues.skills.catalog",
    "ContextEngine": "ues.context.engine",
    "Conversation": "ues.context.conversation",
    "EvidenceStore": "ues.context.store",
    "Router": "ues.routing.router",
    "UesError": "ues.errors",
    "compare_images": "ues.visual.pixels",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ues' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
