"""A run that only finds out which skills the agent loads, and ends as soon as that is known."""

import shlex
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

END_MARK = "UES ended this trial"
"""What a client's hook says when it ends a probe, so that the end is not taken for a failure."""


@dataclass(frozen=True)
class Probe:
    """The client shows its model all that it ordinarily does, and sends nothing after the end."""

    decided_by: tuple[frozenset[str], ...] = ()
    """The run ends once every skill of any one of these sets has loaded."""
    read_only: bool = True
    """The run also ends at the agent's first attempt to change something, which is refused."""

    def is_decided(self, loaded: Collection[str]) -> bool:
        return any(all(name in loaded for name in names) for names in self.decided_by)

    def shell_test(self, signs: Callable[[str], Iterable[str]]) -> str:
        """Shell code for a client's hook, which succeeds once the probe is decided.

        A skill counts as loaded when `$call` holds one of its `signs`. Loads are remembered as
        files in the folder `$state`.
        """
        names = sorted(frozenset().union(*self.decided_by))
        mark = {name: f'"$state/loaded-{number}"' for number, name in enumerate(names)}
        lines = []
        for name in names:
            patterns = "|".join(f"*{shlex.quote(sign)}*" for sign in signs(name))
            lines.append(f"case $call in {patterns}) : > {mark[name]};; esac")
        tests = (
            " && ".join(f"[ -e {mark[name]} ]" for name in sorted(group))
            for group in self.decided_by
        )
        return "\n".join([*lines, " || ".join(f"{{ {test}; }}" for test in tests) or "false"])
