"""Registers the built-in sandbox backends, in the order in which `auto` tries them."""

from ues.plugins import hookimpl


@hookimpl
def ues_sandboxes() -> dict[str, str]:
    return {
        "bubblewrap": "ues.sandbox.bubblewrap:Bubblewrap",
        "landlock": "ues.sandbox.kernel:Landlock",
        "seatbelt": "ues.sandbox.kernel:Seatbelt",
        "podman": "ues.sandbox.containers.backend:Podman",
        "docker": "ues.sandbox.containers.backend:Docker",
    }
