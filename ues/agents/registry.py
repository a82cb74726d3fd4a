"""Looks up the agent clients that plugins register through `ues_agent_clients`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ues.errors import UesError, suggestion
from ues.plugins import registered

if TYPE_CHECKING:
    from ues.agents.clients.client import Client
    from ues.agents.stream import StreamReader


def client_names() -> list[str]:
    return list(registered("ues_agent_clients"))


def client_class(name: str) -> "type[Client]":
    clients = registered("ues_agent_clients")
    if name not in clients:
        hint = suggestion(name, clients) or f" (there are: {', '.join(clients)})"
        raise UesError(f"unknown client {name!r}{hint}")
    found = clients[name]
    client: type[Client] = resolve_name(found) if isinstance(found, str) else found
    return client


def stream_readers() -> "dict[str, type[StreamReader]]":
    """The reader of each client that prints a stream of events, by the client's name."""
    return {name: reader for name in client_names() if (reader := client_class(name).reader)}
