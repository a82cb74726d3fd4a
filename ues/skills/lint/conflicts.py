"""Checks of skills against each other: names, descriptions and the room in a listing."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ues.errors import counted
from ues.skills.catalog import Catalog, group_of
from ues.skills.hosts import HOSTS, HostName
from ues.skills.layout import Place
from ues.skills.lint.collisions import similar_pairs
from ues.skills.lint.rules import COLLISION, Problem
from ues.skills.listing import Listing, listing
from ues.skills.options import LintOptions
from ues.skills.skill import Skill

_NAMES_SHOWN = 5
_DEEP_HOSTS = tuple(name for name, host in HOSTS.items() if host.max_depth != 1)


def check_names(catalog: Catalog, places: Mapping[Path, Place]) -> Iterator[tuple[Skill, Problem]]:
    first_in_group: dict[tuple[str, str], Skill] = {}
    first_anywhere: dict[str, Skill] = {}
    first_in_folder: dict[tuple[str, str, str], Skill] = {}
    # Copies last, so that each meets the skill that it repeats.
    for skill in sorted(catalog.all_skills, key=lambda skill: skill.role in ("copy", "nested")):
        if skill.role == "fragment":
            continue
        place, group = places.get(skill.file), group_of(skill)
        container = place.container if place else ""
        namesake = first_in_folder.setdefault((group, container, skill.name), skill)
        original = first_in_group.setdefault((group, skill.name), skill)
        if skill.plugin and original.plugin not in (skill.plugin, None):
            namesake = original  # plugins that the user has joined
        first_anywhere.setdefault(skill.name, skill)
        original = first_anywhere[skill.name] if original is skill else original
        if namesake is not skill and namesake.file.resolve() != skill.file.resolve():
            message = f"{_where(namesake, places)} is called {skill.name!r} too"
            hosts = _DEEP_HOSTS if "nested" in (skill.role, namesake.role) else None
            # Claude Code knows a skill by its folder, and Codex by its whole path.
            breaks: tuple[HostName, ...] = ("opencode",)
            breaks += ("claude",) if skill.folder.name == namesake.folder.name else ()
            line = _line(skill, "name")
            yield skill, Problem("duplicate-name", line, message, hosts, breaks=breaks)
        elif skill.role == "copy" and original.description.split() != skill.description.split():
            message = f"the description differs from that of {_where(original, places)}"
            yield skill, Problem("copies-differ", _line(skill, "description"), message)


def check_collisions(
    catalog: Catalog, labels: Mapping[Path, str], threshold: float
) -> Iterator[tuple[Skill, Problem]]:
    own = (catalog.rivals(skill) for skill in catalog.aside if skill.role == "maintainer")
    for group in dict.fromkeys((*catalog.groups.values(), *own)):
        skills = [skill for skill in group.skills if skill.invocable]
        for pair in similar_pairs([skill.description for skill in skills], threshold):
            skill = skills[pair.second]
            first, second = labels[skills[pair.first].file], labels[skill.file]
            details = {"a": first, "b": second, "score": round(pair.score, 3)}
            message = f"the description shares {pair.score:.0%} of its words with that of {first}"
            yield skill, Problem(COLLISION, _line(skill, "description"), message, details=details)


def check_budget(catalog: Catalog, options: LintOptions) -> Iterator[tuple[str, Skill, Problem]]:
    """One finding a group, at the first skill that loses text."""
    for name, group in catalog.groups.items():
        nested = [s for s in catalog.aside if s.role == "nested" and group_of(s) == name]
        listings = {
            host: listing(
                (*group.skills, *(nested if host in _DEEP_HOSTS else ())),
                host,
                budget=options.listing_chars,
            )
            for host in options.hosts
            if HOSTS[host].listing_chars
        }
        over = {host: shown for host, shown in listings.items() if not shown.fits}
        if over:
            first = next(iter(over.values()))
            skill = (first.dropped or group.skills)[0]
            message = "; ".join(_losses(host, shown) for host, shown in over.items())
            details = {"listings": {host: _losses_json(shown) for host, shown in over.items()}}
            line = _line(skill, "description")
            yield (
                name,
                skill,
                Problem("listing-over-budget", line, message, tuple(over), None, details),
            )


def _losses(host: HostName, shown: Listing) -> str:
    lost = counted(len(shown.dropped), "skill" if shown.left_out else "description")
    names = ", ".join(skill.name for skill in shown.dropped[:_NAMES_SHOWN])
    return (
        f"{HOSTS[host].title} has room for {shown.budget:,} of {shown.wanted_chars:,} characters "
        f"and drops {lost} (such as {names})"
    )


def _losses_json(shown: Listing) -> dict[str, object]:
    return {
        "chars": shown.wanted_chars,
        "budget": shown.budget,
        "cut": [skill.name for skill in shown.cut],
        "dropped": [skill.name for skill in shown.dropped],
    }


def _where(skill: Skill, places: Mapping[Path, Place]) -> str:
    place = places.get(skill.file)
    return f"{place.path}/{skill.file.name}".lstrip("/") if place else skill.id


def _line(skill: Skill, key: str) -> int:
    return skill.frontmatter.line(key) if skill.frontmatter else 1
