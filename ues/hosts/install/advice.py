"""What may keep an install from working, though every file is in place."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ues.errors import UesError, counted
from ues.hosts.install.pages import Page
from ues.hosts.install.plan import ORIGINAL_PLUGIN, Plan
from ues.hosts.install.target import Target
from ues.skills.catalog import Catalog
from ues.skills.hosts import HOSTS
from ues.skills.listing import listing
from ues.skills.skill import Skill

CODEX_INSTRUCTION_BYTES = 32 * 1024
_MORE_ROOM = {"claude": ", or raise SLASH_COMMAND_TOOL_CHAR_BUDGET", "codex": ""}


def warnings_for(target: Target, skills: list[Page], plan: Plan) -> Iterator[str]:
    yield from _overflow(target, skills)
    if not shutil.which("ues"):
        yield "`ues` is not on the PATH, and the skills tell agents to run it"
    changes = {change.file: change for change in plan.changes}
    old_plugin = target.folder / ORIGINAL_PLUGIN / "index.js"
    if old_plugin.exists() and old_plugin not in changes:
        yield f"{old_plugin} is a second router, and has no mark of ours: delete it yourself"
    instructions = target.instruction_files[0]
    if target.client == "opencode" and not instructions.exists():
        fallback = (target.project or Path.home() / ".claude") / "CLAUDE.md"
        if fallback.exists():
            yield f"OpenCode reads {fallback} only without an AGENTS.md: copy what you need of it"
    is_limited = target.client == "codex" and target.project and instructions.is_file()
    if is_limited and instructions.stat().st_size > CODEX_INSTRUCTION_BYTES:
        yield f"Codex reads 32 KB of {instructions.name}: move our block up, or it is cut off"


def notes_for(target: Target) -> Iterator[str]:
    if target.client == "claude" and target.project:
        yield "Claude Code asks once before it starts the helper tools of a project"
    if target.client == "codex":
        if target.project:
            yield "Codex loads the agents and helper tools only in a project that you trust"
        yield "Codex lists skills by name alone unless features.omit_skill_descriptions is false"


def _overflow(target: Target, skills: list[Page]) -> Iterator[str]:
    host = HOSTS[target.client]
    if host.listing_chars is None:
        return
    others = _other_skills(target)
    ours = {page.name: Skill(page.name, page.fields["description"]) for page in skills}
    shown = listing((others | ours).values(), target.client)
    if not shown.fits:
        yield (
            f"{counted(len(shown.lines), 'skill')} take {shown.wanted_chars:,} characters to list, "
            f"and {host.title} has room for {shown.budget:,}, so it will cut or drop descriptions: "
            f"pick a subset with --skills{_MORE_ROOM[target.client]}"
        )


def _other_skills(target: Target) -> dict[str, Skill]:
    """Those that share the listing, but for any that this install replaces or takes away."""
    own_folder = target.folder / "skills"
    folders = {own_folder, Target(target.client).folder / "skills"}
    for root in filter(None, (Path.home(), target.project)):
        folders |= {root / folder for folder in HOSTS[target.client].folders}
    found = {}
    for folder in sorted(filter(Path.is_dir, folders)):
        with suppress(UesError):  # A folder with no skills is no fault here.
            for skill in Catalog.load(folder).skills:
                if not (folder == own_folder and skill.name.startswith("ues-")):
                    found[skill.name] = skill
    return found
