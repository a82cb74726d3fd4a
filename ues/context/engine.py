"""The pipeline from a task to the pack that opens an attempt at it."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from ues.context.budget import EvidenceBudget
from ues.context.features import Features
from ues.context.joining import joined_up
from ues.context.pack import Pack, Retry
from ues.context.references import PREFIX
from ues.context.repository.evidence import Evidence, Lines, Withheld
from ues.context.repository.outline import split_lines
from ues.context.repository.safety import read_for_prompt
from ues.context.repository.search import Repository
from ues.context.store import STORE_FOLDER, EvidenceStore
from ues.context.tiers import LARGE, ModelTier, tier_named, tier_of
from ues.context.tools import FETCH, SKILL
from ues.errors import InputError, UesError
from ues.files import cache_is_linked
from ues.hashing import content_digest
from ues.models.policy_location import policy_file
from ues.models.requirements import Requirements, infer_requirements
from ues.redaction import Redactor
from ues.routing.router import Router
from ues.routing.task_policy import TaskPolicy, task_policy
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.skill import Skill

if TYPE_CHECKING:
    from ues.models.policy import ModelPolicy
    from ues.models.selection import Selection

MAX_TASK_CHARS = 1_000_000
FACT_FILES = ("AGENTS.md",)
_FULL = 0.9
_LEAST_WORTH = (0.07, 0.035, 0.015)
"""By stage: a section worth less than this share of the best is pointed at, not packed."""


class ContextEngine:
    """Builds packs for the repository at `root`.

    `router` defaults to the project's own skills, or the bundled ones if it has none. `models`,
    by default the user's model policy, picks the model unless `model` names one. With
    `history=False` git is not consulted, and with `cache=False` no index is written. `project`
    gives the settings, in place of the repository's own. No excerpt comes from a file in `exclude`.
    """

    def __init__(
        self,
        root: Path | str = ".",
        *,
        features: Features | None = None,
        role: str = "executor",
        router: Router | None = None,
        models: "ModelPolicy | None" = None,
        model: str | None = None,
        tier: str | None = None,
        store: EvidenceStore | None = None,
        history: bool = True,
        cache: bool = True,
        project: Project | None = None,
        exclude: Iterable[str] = (),
    ) -> None:
        self.repository = Repository(root, cache=cache)
        self.root = self.repository.root
        self.features = features or Features()
        self.store = (store or _own_store(self.root)) if self.features.evidence_store else None
        self._stored: set[str] = set()
        self._excluded = [Lines(path, 1, sys.maxsize) for path in exclude]
        self._role = role
        self._router = router
        self._models = models
        self._model = model
        self._history = history
        self._project = project or Project(self.root)
        self._budget: int | None = None
        self._fact_files: tuple[str, ...] | None = None
        if self._project.has_section("context"):
            from ues.context.settings import ContextSettings

            settings = self._project.section("context", ContextSettings)
            self._budget, self._fact_files = settings.budget, settings.facts
            tier = tier or settings.tier
        self._tier = tier_named(tier) if tier else None

    @cached_property
    def router(self) -> Router:
        if self._router:
            return self._router
        own = Catalog.find(self._project)
        return Router(own if own.skills else Catalog.bundled())

    def pack(
        self,
        task: str,
        *,
        budget: int | None = None,
        declared: Iterable[str] = (),
        risk: str | None = None,
        retry: Retry | None = None,
    ) -> Pack:
        """Build the prompt sections that open an attempt at a task.

        `budget` is the room for the excerpts' text alone, in place of the evidence budget's.
        `declared` and `risk` are the files and the risk that a plan gives the task.
        """
        if not task.strip():
            raise UesError("the task is empty: say what is to be done")
        if len(task) > MAX_TASK_CHARS:
            raise UesError(f"the task is longer than the limit of {MAX_TASK_CHARS:,} characters")
        declared = tuple(declared)
        if retry:
            mask = Redactor().mask_likely
            retry = replace(retry, failure=mask(retry.failure), notes=mask(retry.notes))
        policy = task_policy(task, risk=risk, changed_files=len(declared))
        requirements = infer_requirements(task)
        selection = self._select_model(policy, requirements, retry.attempt if retry else 1)
        tier = self._tier_for(selection.model if selection else self._model)
        total = min(self._budget or policy.context_budget, tier.budget_chars)
        shares = EvidenceBudget(total, policy.signals)
        if retry:
            shares, retry = self._expand(shares, retry)
        skills = self._skills(task, policy.max_skills)
        tools = tier.tools + ((FETCH,) if self.store else ())
        if skills and SKILL not in tools:
            tools += (SKILL,)
        more = self._skills(task, shares.skill_limit(policy.max_skills)) if skills and retry else ()
        facts, withheld_facts = self._facts(tier)
        frame = Pack(
            task=task,
            role=self._role,
            policy=policy,
            requirements=requirements,
            model=selection,
            tier=tier,
            budget=shares,
            tools=tools,
            facts=facts,
            withheld_facts=withheld_facts,
            skills=skills,
            late_skills=tuple(skill for skill in more if skill not in skills),
            retry=retry,
        )
        evidence = self._find(frame, budget, declared)
        reused, refs = self._keep(evidence)
        return replace(frame, evidence=evidence, refs=refs, reused=reused)

    def _select_model(
        self, policy: TaskPolicy, needs: Requirements, attempt: int
    ) -> "Selection | None":
        # Reading a policy imports pydantic, which a quick query should not pay for nothing.
        if self._model or not (self._models or os.path.lexists(policy_file())):
            return None
        from ues.models.policy import load_policy
        from ues.models.selection import select_model

        models = self._models or load_policy()
        return select_model(
            models, self._role, attempt=attempt, task_tier=policy.model_tier, task_needs=needs
        )

    def _tier_for(self, model: str | None) -> ModelTier:
        return (self._tier or tier_of(model)) if self.features.model_tiers else LARGE

    def _expand(self, shares: EvidenceBudget, retry: Retry) -> tuple[EvidenceBudget, Retry]:
        expanded = shares
        for _ in range(retry.attempt - 1):
            expanded = expanded.after_failure(retry.failure)
        if self.features.expansion:
            return expanded, retry
        return shares, replace(retry, explored={}, notes="")

    def _find(self, frame: Pack, budget: int | None, declared: tuple[str, ...]) -> Evidence:
        task, shares, retry = frame.task, frame.budget, frame.retry
        query = f"{task}\n{retry.failure}" if retry and shares.stage else task
        seen = _seen_lines(self.root, retry.explored) if retry else []
        find = partial(
            self.repository.find,
            query,
            declared=declared,
            seen=[*seen, *self._excluded],
            history=self._history,
        )
        if budget is not None:
            found = find(budget=budget)
            # The search leaves out what is nearly worthless, but this room was asked for.
            is_full = sum(len(each.text) for each in found.excerpts) >= _FULL * budget
            return found if is_full else find(budget=budget, least_worth=0)
        if not self.features.adaptive_budget:
            return replace(find(budget=shares.total, least_worth=0), pointers=())
        room = frame.excerpt_room(declared=bool(declared))
        found = find(budget=room, least_worth=_LEAST_WORTH[shares.stage])
        # After a failure, a hole may be what was explored, and must stay one.
        return found if seen else joined_up(found, sum(room.values()))

    def _keep(self, evidence: Evidence) -> tuple[int, dict[str, str]]:
        """Store each file that is quoted or pointed at, so that its line numbers stay true."""
        if not self.store:
            return 0, {}
        places = (*evidence.excerpts, *evidence.pointers)
        texts = {each.path: evidence.texts[each.path] for each in places}
        known = {path for path in texts if self.store.holds(texts[path])}
        refs = {path: PREFIX + content_digest(text) for path, text in texts.items()}
        for path, ref in refs.items():
            if path not in known or ref not in self._stored:
                self._stored.add(self.store.put(texts[path], kind="file", source=path).ref)
        return sum(each.path in known for each in evidence.excerpts), refs

    def _skills(self, task: str, limit: int) -> tuple[Skill, ...]:
        found = map(self.router.catalog.resolve, self.router.route(task, limit).skills)
        return tuple(filter(None, found))

    def _facts(self, tier: ModelTier) -> tuple[dict[str, str], tuple[Withheld, ...]]:
        """Bounded by the tier and not by the task, so that every task gets the same bytes."""
        names = FACT_FILES if self._fact_files is None else self._fact_files
        room = EvidenceBudget(tier.budget_chars).buckets["instructions"]
        facts, withheld = {}, []
        for name in names:
            try:
                text = read_for_prompt(self.root, name)
            except InputError as error:
                if self._fact_files:  # the user asked for this very file
                    raise
                if os.path.lexists(self.root / name):
                    withheld.append(Withheld(name, error.cause))
                continue
            if len(text) > room:
                from ues.context.shortening import shorten

                text = shorten(text, room, tool="read", store=self.store).text
            facts[name] = text
        return facts, tuple(withheld)


def _own_store(root: Path) -> EvidenceStore | None:
    """None in a tree that is read-only, or whose cache is a link."""
    is_writable = os.access(root, os.W_OK) and not cache_is_linked(root, STORE_FOLDER)
    return EvidenceStore(root) if is_writable else None


def _seen_lines(root: Path, explored: Mapping[str, Sequence[str]]) -> list[Lines]:
    """Where the explored text lies now. It is found by content, since edits move lines."""
    seen = []
    for path, stretches in explored.items():
        try:
            lines = split_lines(read_for_prompt(root, path))
        except InputError:
            continue
        known = {pair for text in stretches for pair in pairwise(split_lines(text))}
        first = 1
        for was_seen, run in groupby(pair in known for pair in pairwise(lines)):
            last = first + len(list(run))
            if was_seen:
                seen.append(Lines(path, first, last))
            first = last
    return seen
