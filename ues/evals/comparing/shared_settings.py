"""Changes to a profile that `--ues-against` cannot show, since both arms get today's value."""

from typing import NamedTuple

from ues.agents.profile import Profile

_CHOICES = (
    *("client", "model", "base_url", "trust_workspace", "network", "image"),
    *("stream", "skills_folder"),
)
_LIMITS = (
    *("timeout_seconds", "idle_timeout_seconds", "command_timeout_seconds"),
    *("max_turns", "max_output_tokens", "output_limit_bytes"),
)
_GRANTS = ("pass_env", "mcp_servers", "read_paths", "write_paths", "allow_urls")
"""A new task often needs one more of these, so only a removal counts."""


class SharedSettings(NamedTuple):
    untested: list[str]
    """Each could make the agent worse, and the reference with it."""
    raised: list[str]
    """A higher limit can only help the reference, so the verdict holds."""


def shared_settings(name: str, then: Profile, now: Profile) -> SharedSettings:
    untested = [key for key in _CHOICES if getattr(then, key) != getattr(now, key)]
    untested += ["capabilities"] if {*then.capabilities} != {*now.capabilities} else []
    untested += [key for key in _GRANTS if {*getattr(then, key)} - {*getattr(now, key)}]
    raised: list[str] = []
    for key in _LIMITS:
        if (before := getattr(then, key)) != (after := getattr(now, key)):
            (raised if before and after and after > before else untested).append(key)
    return SharedSettings(
        *([f"agents.{name}.{key}" for key in keys] for keys in (untested, raised))
    )
