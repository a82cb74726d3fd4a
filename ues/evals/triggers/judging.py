"""What the cases of one run share: who judges, the competing skills, and accepted misses."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ues.errors import UesError
from ues.evals.options import RunOptions
from ues.evals.outcome import Source
from ues.evals.triggers.accepted import Accepted
from ues.evals.triggers.naming import Names
from ues.evals.verdicts.options import VERDICT_FILE
from ues.paths import Shortener
from ues.routing.route import Route
from ues.routing.router import Router
from ues.skills.catalog import BUNDLED, Catalog, group_of

if TYPE_CHECKING:
    from ues.evals.verdicts.listing import Listing


class Acceptance:
    """The accepted misses of a run. Those of bundled cases are not the project's to accept."""

    def __init__(self, options: RunOptions, *, applies: bool) -> None:
        self.applies = applies
        self.updating = applies and options.update
        self.accepted = Accepted.load(options.project) if applies else Accepted()
        self._paths = Shortener(options.project.root)

    def key(self, file: Path) -> str:
        return self._paths.always(file)

    def mark_if_outside(self, key: str) -> dict[str, str]:
        """A result names a file outside the project by its suite, which `accept` cannot use."""
        is_outside = key.startswith("../") or ":/" in key  # another drive has no relative path
        return {"outsideFile": key} if self.applies and is_outside else {}


def uses_router(options: RunOptions, catalog: Catalog, acceptance: Acceptance) -> bool:
    """Whether an offline router gives the verdicts. Otherwise only a real client does."""
    if not acceptance.applies:
        return True
    if options.live and options.live.records_triggers:
        return False
    if options.router or all(BUNDLED in skill.file.parents for skill in catalog.all_skills):
        return True
    project = options.project
    if (project.root / VERDICT_FILE).exists():
        return False
    if project.section_is("router", {"kind": "lexical"}):
        return True
    if project.has_section("router"):
        from ues.routing.settings import RouterSettings

        if "kind" in project.section("router", RouterSettings).model_fields_set:
            return True
    return "lexical" in acceptance.accepted.misses


class RivalGroup:
    """The prompts that one set of rivals competes for. All are routed when the first is needed."""

    def __init__(
        self, rivals: Catalog, whole: Catalog, names: Names, options: RunOptions, *, judges: bool
    ) -> None:
        """Unless it `judges`, the router only gives hints, and so is the free one."""
        self.rivals = rivals
        self._whole = whole
        self._names = names
        self._options = options
        if judges or (options.live and options.router):
            kind, model = options.router, options.router_model
            self.router = Router.for_project(rivals, options.project, kind, model)
        else:
            self.router = Router(rivals)
        self._waiting: dict[int, list[str]] = {}
        self._routes: dict[int, dict[str, Route]] = {}
        self._failure: UesError | None = None

    @property
    def source(self) -> Source:
        return "synthetic" if self.router.synthetic else "deterministic"

    @cached_property
    def listing(self) -> "Listing":
        from ues.evals.verdicts.listing import Listing

        return Listing.of(self.rivals, self._whole, self.name, self._options.project)

    @cached_property
    def folders(self) -> dict[str, Path]:
        return {skill.name: skill.folder.resolve() for skill in self.rivals.skills}

    @cached_property
    def name(self) -> str:
        """Tells this group from the project's others, whatever is edited in its skills."""
        skills = self.rivals.skills
        parts = {group_of(skill) for skill in skills}
        if len(parts) > 1:
            parts |= {skill.id for skill in skills if skill.name in self._names.repeated}
        parts |= {skill.role for skill in skills} - {"shipped", "unpublished"}
        parts |= {Shortener(self._options.project.root).always(f) for f in self._options.skills}
        return "+".join(sorted(parts - {""}))

    def enter(self, prompt: str, max_skills: int) -> None:
        self._waiting.setdefault(max_skills, []).append(prompt)

    def route(self, prompt: str, max_skills: int) -> Route:
        routes = self._routes.setdefault(max_skills, {})
        if prompt not in routes:
            waiting = self._waiting.get(max_skills, ()) if self.router.batches else ()
            prompts = list(dict.fromkeys([*waiting, prompt]))
            routes.update(zip(prompts, self._route_many(prompts, max_skills), strict=True))
            self._waiting.pop(max_skills, None)
        return routes[prompt]

    def _route_many(self, prompts: list[str], max_skills: int) -> list[Route]:
        """What fails a batch, such as a model that cannot be loaded, is not tried for each case."""
        if self._failure:
            raise self._failure.with_traceback(None)
        try:
            return self.router.route_many(prompts, max_skills)
        except UesError as error:
            self._failure = error if self.router.batches else None
            raise

    def labels(self, names: Sequence[str]) -> list[str]:
        qualified = self._qualified
        return [qualified.get(name, name) for name in names] if qualified else list(names)

    @cached_property
    def _qualified(self) -> dict[str, str]:
        repeated = (skill for skill in self.rivals.skills if skill.name in self._names.repeated)
        return {skill.name: self._names.label(skill) for skill in repeated}
