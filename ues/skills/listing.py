"""The list of skills that a host shows its model, within the host's budget."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from ues.skills.hosts import HOSTS, HostName
from ues.skills.skill import Skill


class Line(NamedTuple):
    skill: Skill
    description: str
    """All that the author wrote for this host."""
    shown: str

    @property
    def text(self) -> str:
        return f"- {self.skill.name}: {self.shown}" if self.shown else f"- {self.skill.name}"


class Listing(NamedTuple):
    lines: list[Line]
    wanted_chars: int
    """The room that it would take with no budget."""
    budget: int | None

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def fits(self) -> bool:
        return self.budget is None or self.wanted_chars <= self.budget

    @property
    def cut(self) -> list[Skill]:
        return [skill for skill, whole, shown in self.lines if shown and shown != whole]

    @property
    def dropped(self) -> list[Skill]:
        """Those that are listed by name alone."""
        return [skill for skill, whole, shown in self.lines if whole and not shown]


def listing(
    skills: Iterable[Skill], host: HostName = "claude", *, budget: int | None = None
) -> Listing:
    """`budget`, in characters, replaces the host's own. OpenCode has none."""
    limits = HOSTS[host]
    lines = []
    for skill in skills:
        description = listed_description(skill, host)
        # OpenCode knows no way to opt out of the listing.
        if description and (skill.invocable or host == "opencode"):
            lines.append(Line(skill, description, description[: limits.description_chars]))
    whole = Listing(lines, _chars(lines), budget or limits.listing_chars)
    if whole.budget is None or whole.fits:
        return whole
    room = whole.budget - _chars(line._replace(shown="") for line in lines)
    fit = _drop_last if host == "claude" else _shrink_all
    return whole._replace(lines=fit(lines, room))


def listed_description(skill: Skill, host: HostName) -> str:
    """On one line, and before any cut."""
    both = host == "claude" and skill.when_to_use
    return " ".join((f"{skill.description} {skill.when_to_use if both else ''}").split())


def _chars(lines: Iterable[Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)


def _drop_last(lines: list[Line], room: int) -> list[Line]:
    """Claude Code drops those of the least used skills; use is unknown here, so the last go."""
    kept = []
    for line in lines:
        room -= len(line.shown) + len(": ")
        kept.append(line if room >= 0 else line._replace(shown=""))
    return kept


def _shrink_all(lines: list[Line], room: int) -> list[Line]:
    lengths = [len(line.shown) for line in lines]

    def needed(cap: int) -> int:
        return sum(min(length, cap) + len(": ") for length in lengths)

    cap = bisect_right(range(1, max(lengths) + 1), room, key=needed)
    return [line._replace(shown=line.shown[:cap]) for line in lines]
