"""Checks of where files lie: what a host would miss, and what it would load by mistake."""

import os
from collections.abc import Iterator
from pathlib import Path

from ues.skills.hosts import HOSTS, HostName
from ues.skills.layout import ORIGINAL_FOLDER, Layout, Place, host_paths
from ues.skills.lint.rules import Problem
from ues.skills.skill import ENTRYPOINT, Skill
from ues.skills.walk import FIXTURE, SKILL_FOLDERS, ancestors

# Folders that skills share, which nobody takes for a skill.
_SUPPORT_FOLDERS = {
    *("shared", "common", "references", "scripts", "assets", "templates", "docs", "evals"),
    *("tests", "examples", "lib", "agents", "commands"),
}


def check_place(skill: Skill, place: Place) -> Iterator[Problem]:
    if skill.file.name != ENTRYPOINT:
        message = f"the file is called {skill.file.name}, and hosts look for {ENTRYPOINT}"
        yield Problem("entrypoint-case", 1, message)
    if skill.file.is_symlink():
        yield Problem("symlinked-entrypoint", 1, "Codex does not follow a linked SKILL.md")
    if skill.role == "nested":
        return
    missing = [
        name
        for name, host in HOSTS.items()
        if any(folder in host.folders for folder, _ in place.host_paths)
        and name not in _loaders(place.host_paths)
    ]
    if place.plugin_depth is not None:
        missing = [name for name in missing if name != "claude"]
        missing += ["claude"] if place.plugin_depth > 1 else []
    if missing:
        titles = " and ".join(HOSTS[name].title for name in missing)
        message = f"the folder lies too deep, or is hidden, for {titles}"
        yield Problem("not-discovered", 1, message, tuple(missing))


def _loaders(paths: tuple[tuple[str, str], ...]) -> tuple[HostName, ...]:
    return tuple(
        name
        for name, host in HOSTS.items()
        if any(
            folder in host.folders
            and (host.max_depth is None or rest.count("/") < host.max_depth)
            and not (name == "codex" and "/." in f"/{rest}")
            for folder, rest in paths
        )
    )


def check_layout(layout: Layout) -> Iterator[tuple[Path, Problem]]:
    for error in layout.manifests.unreadable:
        yield error.file, Problem("unreadable-manifest", error.line or 1, error.cause)
    for error in layout.manifests.missing_paths:
        yield error.file, Problem("manifest-path-missing", error.line or 1, error.cause)
    for file, reason, _ in layout.left_out:
        if reason == FIXTURE and (hosts := _loaders(host_paths(layout.tree, str(file.parent)))):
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
        is_strict = parent.replace(os.sep, "/").endswith(ORIGINAL_FOLDER)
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
