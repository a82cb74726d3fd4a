"""Warnings about what may stop an install from working, even with every file in place."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ues.documents import Document
from ues.errors import UesError, counted
from ues.hosts.install.bundled_files import BundledFile
from ues.hosts.install.plan import Plan
from ues.hosts.install.target import Target
from ues.hosts.router_config import read_config
from ues.ocskill import marks
from ues.skills.catalog import Catalog
from ues.skills.hosts import HOSTS
from ues.skills.listing import listing
from ues.skills.skill import Skill

CODEX_INSTRUCTION_BYTES = 32 * 1024
_CLAUDE_BUDGET = "SLASH_COMMAND_TOOL_CHAR_BUDGET"


def warnings_for(target: Target, skills: list[BundledFile], plan: Plan) -> Iterator[str]:
    yield from _listing_overflow(target, skills)
    if not shutil.which("ues"):
        yield "`ues` is not on the PATH, and the skills tell agents to run it"
    if target.client == "opencode":
        try:
            read_config()
        except UesError as error:
            yield f"the plugin routes no prompt until this is fixed: {error}"
    changes = {change.file: change for change in plan.changes}
    old_plugin = target.folder / marks.PLUGIN_FOLDER / "index.js"
    if old_plugin.exists() and old_plugin not in changes:
        yield f"{old_plugin} is a second router, and has no mark of ours: delete it yourself"
    instructions = target.instruction_files[0]
    if target.client == "opencode" and not instructions.exists():
        fallback = (target.project or Path.home() / ".claude") / "CLAUDE.md"
        if fallback.exists():
            yield f"OpenCode 1 reads {fallback} only if there is no AGENTS.md: copy what you need"
    is_limited = target.client == "codex" and target.project and instructions.is_file()
    if is_limited and instructions.stat().st_size > CODEX_INSTRUCTION_BYTES:
        yield f"Codex reads 32 KB of {instructions.name}: move our block up, or it is cut off"


def notes_for(target: Target) -> Iterator[str]:
    if target.client == "claude" and target.project:
        yield (
            "until you trust this project, Claude Code does not hold its agents to their shell "
            "patterns; it also asks once before it starts the helper tools"
        )
    if target.client == "codex":
        if target.project:
            yield "Codex loads the agents and helper tools only in a project that you trust"
        yield "Codex lists skills by name alone unless features.omit_skill_descriptions is false"


def _listing_overflow(target: Target, skills: list[BundledFile]) -> Iterator[str]:
    host = HOSTS[target.client]
    if (budget := host.listing_chars) is None:
        return
    ours = {page.name: Skill(page.name, page.fields["description"]) for page in skills}
    shown = listing((_other_skills(target) | ours).values(), target.client)
    wanted, own_skills, advice = shown.wanted_chars, "", "pick a subset with --skills"
    if target.client == "claude":
        variables = _claude_variables(target)
        if re.fullmatch("[0-9]{1,9}", given := str(variables.get(_CLAUDE_BUDGET))):
            budget = int(given)
        if not variables.get("CLAUDE_CODE_DISABLE_BUNDLED_SKILLS"):
            wanted, own_skills = wanted + host.own_chars, " and the client's own"
        advice += f", or set {_CLAUDE_BUDGET}={round(wanted + 1500, -3)}"
    if wanted > budget:
        yield (
            f"{counted(len(shown.lines), 'skill')}{own_skills} take about {wanted:,} characters to "
            f"list. On its current models {host.title} has room for {budget:,}, and "
            f"drops descriptions or skills to fit: {advice}"
        )


def _claude_variables(target: Target) -> dict[str, object]:
    variables: dict[str, object] = dict(os.environ)
    for folder in (Target("claude").folder, target.folder):
        with suppress(UesError, LookupError, TypeError, ValueError):  # not ours to check
            variables.update(Document.load(folder / "settings.json").data["env"])
    return variables


def _other_skills(target: Target) -> dict[str, Skill]:
    """The other skills in the listing, except those that this install replaces or removes."""
    own_folder = target.folder / "skills"
    folders = {own_folder, Target(target.client).folder / "skills"}
    for root in filter(None, (Path.home(), target.project)):
        folders |= {root / folder for folder in HOSTS[target.client].folders}
    found = {}
    for folder in sorted(filter(Path.is_dir, folders)):
        with suppress(UesError):  # A folder with no skills is fine here.
            for skill in Catalog.load(folder).skills:
                if not (folder == own_folder and skill.name.startswith("ues-")):
                    found[skill.name] = skill
    return found
