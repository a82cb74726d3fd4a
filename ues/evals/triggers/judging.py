"""What the cases of one run share: routers, the routes found so far, and accepted misses."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ues.errors import UesError
from ues.evals.options import RunOptions
from ues.evals.outcome import Source
from ues.evals.triggers.accepted import Accepted
from ues.evals.triggers.naming import Names
from ues.routing.route import Route
from ues.routing.router import Router
from ues.skills.catalog import Catalog
from ues.skills.lint.paths import Shortener


class Baseline:
    """Bundled cases have none: their misses are not the project's to accept."""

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


class Contest:
    """The prompts that one set of rivals competes for. All are routed when the first is needed."""

    def __init__(self, rivals: Catalog, names: Names, options: RunOptions) -> None:
        self.rivals = rivals
        self._names = names
        self.router = Router.for_project(
            rivals, options.project, options.router, options.router_model
        )
        self._waiting: dict[int, list[str]] = {}
        self._routes: dict[int, dict[str, Route]] = {}
        self._failure: UesError | None = None

    @property
    def source(self) -> Source:
        return "synthetic" if self.router.synthetic else "deterministic"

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
