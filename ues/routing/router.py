"""The skill router: a matching step of one of three kinds, then the catalog's policy."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from ues.errors import UesError, suggestion
from ues.routing.policy import Policy
from ues.routing.route import Matcher, Route
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.hosts import HostName
from ues.skills.listing import listing

KINDS = ("lexical", "semantic", "model")
MAX_SKILLS = 6
EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
ANSWERS_FILE = "ues-router-answers.jsonl"

_CALL = re.compile(r"\s*([/$])([\w.:-]*\w)[,.:]?(?!\S)")


class Router:
    """Routes among all of a catalog's skills; `Catalog.rivals` narrows it to one plugin."""

    def __init__(
        self,
        catalog: Catalog,
        kind: str = "lexical",
        *,
        model: str | None = None,
        project: Project | None = None,
        host: HostName | None = None,
        answers: str = ANSWERS_FILE,
    ) -> None:
        """`model` names the embedding or chat model. `project` holds caches and the endpoint."""
        if kind not in KINDS:
            hint = suggestion(kind, KINDS) or f"; the routers are {', '.join(KINDS)}"
            raise UesError(f"unknown router {kind!r}{hint}")
        if kind == "model" and not model:
            raise UesError(
                "the model router needs a model: name one with --model (--ues-model in pytest), "
                "or as model in the settings section 'router'"
            )
        if kind == "lexical" and model:
            raise UesError(
                f"the lexical router takes no model, so {model!r} would judge nothing; "
                "choose the router semantic or model"
            )
        self.catalog = catalog
        self.kind = kind
        self._model = model or EMBEDDING_MODEL
        self._project = project
        self._host: HostName = host or "claude"
        self._answers = answers
        uses = Counter(skill.name for skill in catalog.skills)
        self._shared_names = {name for name, count in uses.items() if count > 1}
        distinct = [
            replace(skill, name=skill.id) if skill.name in self._shared_names else skill
            for skill in catalog.skills
        ]
        # Only Claude Code reads `user-invocable`.
        self._without_slash_command = {
            skill.name for skill in distinct if self._host == "claude" and not skill.user_invocable
        }
        # With no host, this router is the one that picks, and it honours every host's opt-out.
        self._listed = (
            [line.skill for line in listing(distinct, host).lines]
            if host
            else [skill for skill in distinct if skill.invocable and skill.description]
        )
        self.names = [skill.name for skill in self._listed]
        """The skills that a prompt can match; `plugin:name` where two plugins share a name."""
        self.positions = {name: position for position, name in enumerate(self.names)}
        self._policy = Policy(self._listed)

    @classmethod
    def for_project(
        cls, catalog: Catalog, project: Project, kind: str | None = None, model: str | None = None
    ) -> "Router":
        """The project's settings fill in what `kind` and `model` leave open."""
        if not project.has_section("router") or project.section_is("router", {"kind": "lexical"}):
            return cls(catalog, kind or "lexical", model=model, project=project)
        from ues.routing.settings import RouterSettings

        settings = project.section("router", RouterSettings)
        kind = kind or settings.kind
        models = {"model": settings.model, "semantic": settings.embedding_model}
        return cls(
            catalog,
            kind,
            model=model or models.get(kind),
            project=project,
            host=settings.host,
            answers=settings.answers or ANSWERS_FILE,
        )

    @property
    def label(self) -> str:
        """The router's name: `lexical`, `semantic:<model>` or `model:<id>`."""
        return self.kind if self.kind == "lexical" else f"{self.kind}:{self._model}"

    @property
    def synthetic(self) -> bool:
        """Whether a scripted endpoint gave any of the answers so far."""
        return "matcher" in vars(self) and self.matcher.synthetic

    @property
    def batches(self) -> bool:
        """Whether to route a whole file up front. A model is paid by the prompt, and may fail."""
        return self.kind != "model"

    @cached_property
    def matcher(self) -> Matcher:
        if self.kind == "lexical":
            from ues.routing.lexical import LexicalMatcher

            return LexicalMatcher(self._listed, self._host)
        project = self._project or Project.find()
        if self.kind == "semantic":
            from ues.routing.embeddings import Embedder
            from ues.routing.semantic import SemanticMatcher

            return SemanticMatcher(self._listed, self._host, Embedder(self._model, project.root))
        from ues.routing.model_matcher import ModelMatcher

        return ModelMatcher(self._listed, self._host, self._model, project, self._answers)

    def route(self, prompt: str, max_skills: int = MAX_SKILLS) -> Route:
        return self.route_many([prompt], max_skills)[0]

    def route_many(self, prompts: Sequence[str], max_skills: int = MAX_SKILLS) -> list[Route]:
        if max_skills < 1:
            raise UesError(f"the limit of skills must be at least 1, not {max_skills}")
        split = [self.split_calls(prompt) for prompt in prompts]
        # The policy may replace some matches, so it is given them all.
        limit = len(self.names) if self._policy else max_skills
        requests = [request for _, request in split]
        matches = self.matcher.match(requests, limit) if self.names else [[] for _ in prompts]
        return [
            self._decide(request, calls, [self.names[position] for position in found], max_skills)
            for (calls, request), found in zip(split, matches, strict=True)
        ]

    def resolve(self, name: str) -> str:
        """A skill's name as routes give it, from any spelling that the catalog knows."""
        found = name if name in self.positions else self._known(name)
        if found is None:
            raise UesError(f"unknown skill {name!r}{suggestion(name, self.names)}")
        return found

    def split_calls(self, prompt: str) -> tuple[dict[str, bool], str]:
        """Splits a prompt into its leading `/name` or `$name` calls, and the rest.

        Each called skill maps to whether the host accepts the call.
        """
        calls, unknown, end = {}, [], 0
        while call := _CALL.match(prompt, end):
            end = call.end()
            if name := self._known(call[2]):
                calls[name] = call[1] == "$" or name not in self._without_slash_command
            else:
                unknown.append(call[0])
        return calls, "".join((*unknown, prompt[end:])) if calls else prompt

    def _known(self, name: str) -> str | None:
        skill = self.catalog.resolve(name)
        if skill is None:
            return None
        return skill.id if skill.name in self._shared_names else skill.name

    def _matched_words(self, request: str, name: str) -> list[str]:
        scores = self.matcher.scores(request)
        weights = scores.words(self.positions[name]) if scores and name in self.positions else {}
        return [word for word, weight in weights.items() if weight > 0]

    def _decide(
        self, request: str, calls: dict[str, bool], matched: list[str], limit: int
    ) -> Route:
        called = [name for name, accepted in calls.items() if accepted]
        reasons: dict[str, str] = {}
        if self._policy:
            words = partial(self._matched_words, request)
            decision = self._policy.decide(request, [*called, *matched], limit, words)
            matched = [pick.name for pick in decision.picks]
            reasons = {pick.name: pick.reason for pick in decision.picks if pick.reason}
            reasons |= decision.dropped
        if calls:
            wanted = [name for name in dict.fromkeys([*called, *matched]) if calls.get(name, True)]
            matched = wanted[:limit]
            reasons |= dict.fromkeys(calls, "it has user-invocable: false, so no slash command")
            reasons |= dict.fromkeys(called, "the prompt calls it by name")
            reasons |= dict.fromkeys(wanted[limit:], f"the limit of {limit} was reached")
        return Route(self, request, matched, reasons)
