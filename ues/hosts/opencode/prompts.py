"""Picks the skills for a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ues.hosts.router_config import read_config
from ues.json_data import json_data
from ues.routing.router import Router
from ues.routing.task_policy import task_policy
from ues.skills.catalog import Catalog
from ues.skills.reader import read_skill
from ues.skills.skill import Skill


@dataclass(frozen=True)
class Routed:
    skills: list[Skill]
    """Each under the name by which the host loads it."""
    record: dict[str, Any]


class PromptRouter:
    """Always lexical: a prompt must not wait for a model, or be sent to one unasked."""

    def __init__(self) -> None:
        self._stamps: list[tuple[str, str, int]] = []
        self._router = Router(Catalog([]))

    def route(self, prompt: str, files: Mapping[str, str]) -> Routed | None:
        """`files` are the host's skills by name. None if routing is switched off."""
        if not (config := read_config()).enabled:
            return None
        router, policy = self._router_for(files), task_policy(prompt)
        limit = min(config.max_skills, policy.max_skills)
        names = router.route(prompt, limit).skills
        by_name = {skill.name: skill for skill in router.catalog.skills}
        record = {"selected": names, "policy": json_data(policy), "effectiveMaxSkills": limit}
        return Routed([by_name[name] for name in names], record | {"version": 11})

    def _router_for(self, files: Mapping[str, str]) -> Router:
        # The skills that are built into the host have no file, and are not routed.
        stamps = sorted(
            (name, file, Path(file).stat().st_mtime_ns)
            for name, file in files.items()
            if Path(file).is_absolute() and Path(file).is_file()
        )
        if stamps != self._stamps:
            skills = (replace(read_skill(Path(file)), name=name) for name, file, _ in stamps)
            self._router, self._stamps = Router(Catalog(skills)), stamps
        return self._router


def as_loaded(skill: Skill) -> str:
    """In the form that OpenCode's own skill tool gives."""
    place = f"Base directory for this skill: {skill.folder}"
    return f'<skill_content name="{skill.name}">\n{skill.body.strip()}\n\n{place}\n</skill_content>'
