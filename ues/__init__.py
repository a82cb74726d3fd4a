"""A verification and eval harness for coding agents and their skills."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ues.agents.agent import Agent, AgentRun, RunRequest
    from ues.agents.client_agent import load_agent
    from ues.agents.clients.client import Client, Launch, LaunchContext
    from ues.agents.events import ModelAnswered, Said, SkillLoaded, ToolCalled, ToolReturned
    from ues.agents.receipt import Receipt
    from ues.agents.stream import StreamReader
    from ues.context.conversation import Conversation
    from ues.context.engine import ContextEngine
    from ues.context.store import EvidenceStore
    from ues.errors import UesError
    from ues.models.endpoint_usage import Usage
    from ues.plugins import hookimpl
    from ues.routing.router import Router
    from ues.skills.catalog import Catalog
    from ues.visual.pixels import compare_images

__all__ = [
    "Agent",
    "AgentRun",
    "Catalog",
    "Client",
    "ContextEngine",
    "Conversation",
    "EvidenceStore",
    "Launch",
    "LaunchContext",
    "ModelAnswered",
    "Receipt",
    "Router",
    "RunRequest",
    "Said",
    "SkillLoaded",
    "StreamReader",
    "ToolCalled",
    "ToolReturned",
    "UesError",
    "Usage",
    "compare_images",
    "hookimpl",
    "load_agent",
]

# Resolved on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Agent": "ues.agents.agent",
    "AgentRun": "ues.agents.agent",
    "Client": "ues.agents.clients.client",
    "Launch": "ues.agents.clients.client",
    "LaunchContext": "ues.agents.clients.client",
    "ModelAnswered": "ues.agents.events",
    "Receipt": "ues.agents.receipt",
    "RunRequest": "ues.agents.agent",
    "Said": "ues.agents.events",
    "SkillLoaded": "ues.agents.events",
    "StreamReader": "ues.agents.stream",
    "ToolCalled": "ues.agents.events",
    "ToolReturned": "ues.agents.events",
    "Usage": "ues.models.endpoint_usage",
    "hookimpl": "ues.plugins",
    "load_agent": "ues.agents.client_agent",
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
