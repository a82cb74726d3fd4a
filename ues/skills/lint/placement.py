"""Checks of where files lie: what a host would miss, and what it would load by mistake."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ues.ocskill import marks
from ues.skills.hosts import HOSTS, HostName
from ues.skills.layout import RESERVED_FOLDER, Layout, Place, host_paths, loaders
from ues.skills.lint.rules import Problem
from ues.skills.skill import ENTRYPOINT, Skill
from ues.skills.walk import FIXTURE, SKILL_FOLDERS, ancestors

# Folders that skills share, which nobody takes for a skill.
_SUPPORT_FOLDERS = {
    *("shared", "common", "references", "scripts", "assets", "templates", "docs", "evals"),
    *("tests", "examples", "lib", "agents", "commands"),
}
_NEAR_HOST_FOLDER = re.compile(
    r"(?i)(?:^|/)(\.(?:claude|agents|codex))(?:/skills?)?/(?!skills?$)[^/]+$"
)


def check_place(skill: Skill, place: Place) -> Iterator[Problem]:
    if skill.file.name != ENTRYPOINT:
        message = f"the file is called {skill.file.name}, and hosts look for {ENTRYPOINT}"
        yield Problem("entrypoint-case", 1, message)
    if place.is_linked_for_codex or ("codex" in place.hosts and skill.file.is_symlink()):
        breaks: tuple[HostName, ...] = ("codex",) if place.is_linked_for_codex else ()
        message = "Codex does not follow a linked SKILL.md"
        yield Problem("symlinked-entrypoint", 1, message, breaks=breaks)
    if skill.folder.name.lower() == RESERVED_FOLDER and not place.in_plugin:
        message = f"Claude Code keeps the folder name {RESERVED_FOLDER!r} for itself"
        yield Problem("not-discovered", 1, message, ("claude",))
    if place.missed_by:
        titles = " and ".join(HOSTS[name].title for name in place.missed_by)
        message = f"the folder lies too deep, or is hidden, for {titles}"
        yield Problem("not-discovered", 1, message, place.missed_by)
    elif not (place.in_host_folder or place.in_plugin) and (meant := _host_folder_near(place)):
        hosts = tuple(name for name, host in HOSTS.items() if meant in host.folders)
        message = f"no host looks in this folder; did you mean {meant}?"
        yield Problem("not-discovered", 1, message, hosts)


def _host_folder_near(place: Place) -> str | None:
    """The host's folder that was meant by `.claude/skill`, `.claude/Skills` or `.claude` alone."""
    match = _NEAR_HOST_FOLDER.search(place.path)
    return f"{match[1].lower()}/skills" if match else None


def check_layout(layout: Layout) -> Iterator[tuple[Path, Problem]]:
    if layout.manifests.documents or layout.manifests.unreadable:
        from ues.skills.lint.manifests import check_manifests

        for problem in check_manifests(layout.manifests):
            yield problem.file or layout.tree.root, problem
    for file, reason, _ in layout.left_out:
        if reason == FIXTURE and (hosts := loaders(host_paths(layout.tree, str(file.parent)))):
            message = f"{' and '.join(HOSTS[name].title for name in hosts)} would load this fixture"
            yield file, Problem("fixture-loaded", 1, message, hosts)
    yield from _check_bare_folders(layout)
    yield from _check_unreachable(layout)


def _check_unreachable(layout: Layout) -> Iterator[tuple[Path, Problem]]:
    """A skill that cannot be reached is not linted, which must not count as valid."""
    for path, _, is_unreadable in layout.left_out:
        if is_unreadable and (_may_hold_skills(path) or path.name == "evals"):
            yield path, Problem("unreadable-file", 1, f"the folder {path.name} cannot be listed")
    for link in map(Path, layout.tree.dead_links):
        if _may_hold_skills(link) and str(link.parent) in layout.tree.folders:
            yield link, Problem("missing-skill-md", 1, f"{link.name} is a link that leads nowhere")


def _may_hold_skills(path: Path) -> bool:
    return path.name in SKILL_FOLDERS or (path.parent.name in SKILL_FOLDERS and not path.suffix)


def _check_bare_folders(layout: Layout) -> Iterator[tuple[Path, Problem]]:
    tree = layout.tree
    root = str(tree.root)
    files = [str(file) for file in (*layout.places, *(entry.path for entry in layout.left_out))]
    holding_skills = {above for file in files for above in ancestors(file)}
    parents = {folder.rpartition(os.sep)[0] for folder in tree.entrypoints}
    for folder, names in tree.folders.items():
        parent, _, name = folder.rpartition(os.sep)
        is_strict = parent.replace(os.sep, "/").endswith(marks.SKILLS_FOLDER)
        if folder in holding_skills or not (is_strict or parent in parents):
            continue
        among_skills = parent.rpartition(os.sep)[2] in SKILL_FOLDERS and not (
            parent == root and layout.is_repository
        )
        misnamed = [file for file in names if file.lower().startswith(("skill.md", "skills.md"))]
        if misnamed:
            message = f"{name} has {misnamed[0]}, but no {ENTRYPOINT}"
            yield Path(folder), Problem("missing-skill-md", 1, message)
        elif among_skills and name[0] not in "._" and (is_strict or name not in _SUPPORT_FOLDERS):
            problem = Problem("missing-skill-md", 1, f"{name} has no {ENTRYPOINT}")
            yield Path(folder), problem if is_strict else problem._replace(severity="warning")
