"""A pack: all that opens one attempt at a task, as prompt sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ues.context.budget import EvidenceBudget
from ues.context.envelope import Envelope, canonical_json
from ues.context.repository.evidence import BUCKETS, Evidence, Excerpt, Lines, Pointer, Withheld
from ues.context.sections import Section, assembly_event
from ues.context.tiers import ModelTier
from ues.context.tools import tool_set
from ues.context.trust import Priority, Untrusted
from ues.models.requirements import Requirements
from ues.routing.task_policy import TaskPolicy
from ues.skills.skill import Skill

if TYPE_CHECKING:
    from ues.models.selection import Selection

_NO_EVIDENCE = Evidence((), (), ())
_BUCKET_OF_SECTION = {
    "rules": "instructions",
    "facts": "instructions",
    "skills": "instructions",
    "task": "task",
    "state": "history",
    "notes": "history",
    "failure": "tests",
    "pointers": "tools",
    "withheld": "tools",
}


@dataclass(frozen=True)
class Retry:
    """What an attempt that failed hands to the next."""

    attempt: int
    """The number of the attempt that starts now."""
    failure: str
    explored: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By path, the stretches of text that earlier attempts were shown."""
    notes: str = ""


@dataclass(frozen=True, kw_only=True)
class Pack:
    task: str
    role: str
    policy: TaskPolicy
    requirements: Requirements
    model: "Selection | None"
    """None when the caller named the model, or there is no model policy."""
    tier: ModelTier
    budget: EvidenceBudget
    tools: tuple[str, ...]
    facts: Mapping[str, str]
    skills: tuple[Skill, ...]
    late_skills: tuple[Skill, ...]
    """Added by a retry. They go in the tail, so that the prefix keeps its bytes."""
    retry: Retry | None
    withheld_facts: tuple[Withheld, ...] = ()
    evidence: Evidence = _NO_EVIDENCE
    refs: Mapping[str, str] = field(default_factory=dict)
    """By path, the stored copy of each file that is quoted or pointed at."""
    reused: int = 0
    """How many of the excerpts the store already had."""

    @property
    def excerpts(self) -> tuple[Excerpt, ...]:
        return self.evidence.excerpts

    @property
    def pointers(self) -> tuple[Pointer, ...]:
        return self.evidence.pointers

    @property
    def withheld(self) -> tuple[Withheld, ...]:
        return tuple(dict.fromkeys((*self.withheld_facts, *self.evidence.withheld)))

    @property
    def attempt(self) -> int:
        return self.retry.attempt if self.retry else 1

    @cached_property
    def stable(self) -> list[Section]:
        """What differs least between tasks comes first, for providers that cache a prefix."""
        return [
            Section("tools", Priority.RULES, canonical_json(tool_set(self.tools))),
            Section("rules", Priority.RULES, self.tier.rules.format(role=self.role)),
            *(_knowledge("facts", text, source=path) for path, text in self.facts.items()),
            *_skill_list(sorted(self.skills, key=lambda skill: skill.name)),
        ]

    @cached_property
    def dynamic(self) -> list[Section]:
        sections = [Section.state("task", self.task), *_skill_list(list(self.late_skills))]
        if self.retry:
            state = f"This is attempt {self.attempt}. The last one failed as shown below, and its "
            sections.append(Section.state("state", state + "edits are still in place."))
            sections.append(Section.fenced("failure", Untrusted(self.retry.failure, "failure")))
            if self.retry.notes:
                sections.append(notes_section(self.retry.notes))
        if self.excerpts:
            blocks = (f"## {place(each)}\n{each.text.rstrip()}\n" for each in self.excerpts)
            sections.append(_knowledge("evidence", "".join(blocks), source="repository excerpts"))
        if self.pointers:
            sections.append(_knowledge("pointers", self._pointer_list(), source="also related"))
        if self.withheld:
            listing = "\n".join(f"{each.path} {each.cause}" for each in self.withheld)
            sections.append(_knowledge("withheld", listing, source="left out of this pack"))
        return sections

    @property
    def envelope(self) -> Envelope:
        return Envelope(
            invariants=self.tier.rules.format(role=self.role),
            role=self.role,
            skills=[skill.name for skill in self.skills],
            project_facts=self.facts,
            tool_policy={"tools": sorted(self.tools)},
            task=self.task,
            evidence=[self._located(each) | {"text": each.text} for each in self.excerpts]
            + [self._located(each) for each in self.pointers],
            recent_failure=self.retry.failure if self.retry else None,
            recent_messages=[self.retry.notes] if self.retry and self.retry.notes else [],
        )

    @property
    def used(self) -> dict[str, int]:
        """The characters that went into each bucket of the budget."""
        used = dict.fromkeys(self.budget.buckets, 0)
        for section in (*self.stable, *self.dynamic):
            if bucket := _BUCKET_OF_SECTION.get(section.name):
                used[bucket] += len(section.text)
        for excerpt in self.excerpts:
            used[excerpt.bucket] += len(excerpt.text)
        return used

    def excerpt_room(self, *, declared: bool) -> dict[str, int]:
        """The buckets for code, less whatever the rest of the pack takes beyond its own.

        With no declared file, nothing else gets that bucket. A long task crowds nothing out.
        """
        buckets = self.budget.buckets
        room = {name: buckets[name] for name in BUCKETS if declared or name != "declared"}
        taken = self.used | {"task": buckets["task"], "tools": buckets["tools"]}
        wanted = sum(room.values())
        free = min(max(self.budget.total - sum(taken.values()), 0), wanted)
        return {name: size * free // wanted for name, size in room.items()}

    @property
    def trace(self) -> dict[str, Any]:
        return assembly_event(self.stable, self.dynamic, self.attempt)

    def _located(self, lines: Lines) -> dict[str, Any]:
        return {
            "path": lines.path,
            "startLine": lines.start_line,
            "endLine": lines.end_line,
            "evidenceRef": self.refs.get(lines.path),
        }

    def _pointer_list(self) -> str:
        """By path and lines, which `read` takes: a hash would be longer, and could be stale."""
        by_path: dict[str, list[str]] = {}
        for each in self.pointers:
            entry = f"{each.start_line}-{each.end_line} {each.symbol}".rstrip()
            by_path.setdefault(each.path, []).append(entry)
        return "\n".join(f"{path}: {', '.join(entries)}" for path, entries in by_path.items())


def place(lines: Lines) -> str:
    return f"{lines.path}:{lines.start_line}-{lines.end_line}"


def notes_section(notes: str) -> Section:
    """Fenced, since the agent's own words may repeat what a tool told it to say."""
    return _knowledge("notes", notes, source="your earlier work")


def _knowledge(name: str, text: str, *, source: str) -> Section:
    return Section.fenced(name, Untrusted(text, source, Priority.KNOWLEDGE))


def _skill_list(skills: list[Skill]) -> list[Section]:
    listing = "\n".join(f"{skill.name}: {skill.description}" for skill in skills)
    return [_knowledge("skills", listing, source="skills for this task")] if skills else []
