"""The list of skills that a host shows its model, within the host's budget."""

from collections.abc import Iterable
from typing import NamedTuple

from ues.measures import CHARS_PER_TOKEN, estimated_tokens, utf16_length
from ues.skills.hosts import HOSTS, HostName
from ues.skills.skill import Skill


class Line(NamedTuple):
    skill: Skill
    description: str
    """What the host would show if it had no limits. Codex shows names alone."""
    shown: str

    @property
    def text(self) -> str:
        return f"- {self.skill.name}: {self.shown}" if self.shown else f"- {self.skill.name}"


class Listing(NamedTuple):
    lines: list[Line]
    wanted_chars: int
    """The room that it would take with no budget."""
    budget: int | None
    left_out: tuple[Skill, ...] = ()
    """Those for which there was no room at all."""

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
        """Those that the budget costs their description, or their whole line."""
        bare = [skill for skill, whole, shown in self.lines if whole and not shown]
        return [*bare, *self.left_out]


def listing(
    skills: Iterable[Skill], host: HostName = "claude", *, budget: int | None = None
) -> Listing:
    """What a host, with its default settings, shows its model of these skills.

    `budget` is the room in characters. By default it is what the host's built-in skills leave.
    """
    limits = HOSTS[host]
    if limits.listing_chars and not budget:
        budget = limits.listing_chars - limits.own_chars
    lines = [
        _line(skill, host)
        for skill in skills
        if skill.reading(host).description and not skill.is_hidden_from(host)
    ]
    costs = [_cost(line, host) for line in lines]
    whole = Listing(lines, sum(costs), budget)
    if budget is None or whole.fits:
        return whole
    if host == "claude":
        return whole._replace(lines=_drop_descriptions(lines, budget))
    kept, left_out = [], []
    for line, cost in zip(lines, costs, strict=True):
        if cost <= budget:
            budget -= cost
            kept.append(line)
        else:
            left_out.append(line.skill)
    return whole._replace(lines=kept, left_out=tuple(left_out))


def listed_description(skill: Skill, host: HostName, separator: str = " ") -> str:
    """The description and `when_to_use` that a host reads, on one line and before any cut."""
    reading = skill.reading(host)
    description, when_to_use = reading.description or skill.description, reading.when_to_use
    return " ".join((description + separator + when_to_use if when_to_use else description).split())


def _line(skill: Skill, host: HostName) -> Line:
    whole = "" if host == "codex" else listed_description(skill, host, " - ")
    limit = HOSTS[host].description_chars
    if limit is None or utf16_length(whole) <= limit:
        return Line(skill, whole, whole)
    start = whole.encode("utf-16-le", "replace")[: 2 * (limit - 1)]
    return Line(skill, whole, start.decode("utf-16-le", "ignore") + "…")


def _cost(line: Line, host: HostName) -> int:
    if host != "codex":
        return utf16_length(line.text) + 1
    # Codex adds the path, and counts each line in whole tokens.
    text = f"{line.text}: (file: r1/{line.skill.name}/SKILL.md)\n"
    return estimated_tokens(len(text.encode(errors="replace"))) * CHARS_PER_TOKEN


def _drop_descriptions(lines: list[Line], budget: int) -> list[Line]:
    """Claude Code lists every name, and then each description that still fits.

    It starts with the most used skills. Their use is unknown here, as in a fresh install.
    """
    room = budget - sum(len(f"- {line.skill.name}\n") for line in lines)
    kept = []
    for line in lines:
        needed = utf16_length(line.shown) + len(": ")
        kept.append(line if needed <= room else line._replace(shown=""))
        room -= needed if needed <= room else 0
    return kept
