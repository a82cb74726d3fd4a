"""A prompt and the skills that it must and must not fire, and cases that cannot be judged."""

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from ues.documents import Document
from ues.evals.case import Case
from ues.evals.outcome import Outcome
from ues.evals.triggers.accepted import objection
from ues.evals.triggers.entries import Entry
from ues.evals.triggers.judging import Baseline, Contest
from ues.evals.triggers.scoring import Score, score
from ues.evals.triggers.shapes import NOTHING
from ues.hashing import content_digest
from ues.routing.route import Route
from ues.skills.catalog import Catalog

PROMPT_CHARS_SHOWN = 400


@dataclass(frozen=True)
class Origin:
    """What the cases of one file have in common."""

    document: Document
    max_skills: int
    baseline: Baseline
    key: str
    """The file, as the baseline names it."""


@dataclass(frozen=True, kw_only=True)
class TriggerCase(Case):
    kind: ClassVar[str] = "trigger"

    include: tuple[str, ...]
    """Names as the catalog spells them."""
    exclude: tuple[str, ...]
    """Likewise; `*` stands for every skill that is not included."""
    entry: Entry
    origin: Origin
    contest: Contest
    tied_by: str = ""

    @property
    def prompt(self) -> str:
        return self.entry.prompt

    @property
    def rivals(self) -> Catalog:
        return self.contest.rivals

    def definition(self) -> object:
        return [self.prompt, sorted(self.include), sorted(self.exclude), self.origin.max_skills]

    def digest(self) -> str:
        """As the general one, but without JSON, which would cost more than judging the case."""
        limit = str(self.origin.max_skills)
        parts = (limit, *sorted(self.include), "", *sorted(self.exclude), "", self.prompt)
        return content_digest("\0".join(parts).encode(errors="surrogatepass"))[:16]

    def line(self) -> int | None:
        return self.origin.document.line(*self.entry.steps)

    def route(self) -> Route:
        return self.contest.route(self.prompt, self.origin.max_skills)

    def run(self, *, explain: bool = True, **fixtures: Any) -> Outcome:
        """Without `explain` a miss is told in one line, which costs far less."""
        route, router = self.route(), self.contest.router
        labels, key = self.contest.labels, self.origin.key
        result = score(self, route.skills)
        shown = Score(labels(result.missed), labels(result.misfired))
        evidence: dict[str, Any] = {
            "include": labels(self.include),
            "exclude": labels(self.exclude),
            "fired": labels(route.skills),
            "missed": shown.missed,
            "misfired": shown.misfired,
        }
        baseline, judge = self.origin.baseline, router.label
        evidence |= baseline.mark_if_outside(key)
        known = baseline.accepted.miss(judge, key, self.id)
        source = self.contest.source
        if result.passed:
            if known and not baseline.updating:
                evidence["wasAccepted"] = True
            return Outcome("passed", evidence=evidence, judge=judge, source=source)
        evidence |= {"prompt": self.prompt, "acceptable": baseline.applies}
        refusal = objection(known, self.digest(), shown) if known else ""
        accepted = baseline.updating or bool(known and not refusal)
        lines = [_headline(shown) + (f"; {refusal}" if refusal and not accepted else "")]
        if explain and not accepted:
            lines += self._explanation(route, result, evidence)
        message = "\n".join(lines)
        return Outcome("failed", message, evidence, judge=judge, source=source, accepted=accepted)

    def _explanation(self, route: Route, result: Score, evidence: dict[str, Any]) -> list[str]:
        prompt = self.prompt[:PROMPT_CHARS_SHOWN] + "..." * (len(self.prompt) > PROMPT_CHARS_SHOWN)
        tie = f" (tied by {self.tied_by})" if self.tied_by else ""
        rivals = len(self.rivals.skills)
        return [
            f"prompt: {json.dumps(prompt, ensure_ascii=False)}",
            f"wanted: {_wanted(evidence['include'], evidence['exclude'])}{tie}",
            f"fired:  {', '.join(evidence['fired']) or 'nothing'} "
            f"(judged by {self.contest.router.label}, among {rivals:,})",
            *(f"why:    {route.explain(name)}" for name in result.missed + result.misfired),
        ]


@dataclass(frozen=True, kw_only=True)
class RoutingCase(TriggerCase):
    kind: ClassVar[str] = "routing"


@dataclass(frozen=True, kw_only=True)
class BrokenCase(Case):
    """Stands for a case or a file that cannot be judged, so that it is never skipped in silence."""

    kind: ClassVar[str] = "trigger"

    cause: str
    entry: Entry | None = None
    document: Document | None = None
    known_line: int | None = None

    def definition(self) -> object:
        return [self.id, self.entry and self.entry.prompt]

    def line(self) -> int | None:
        if self.document and self.entry:
            return self.document.line(*self.entry.steps)
        return self.known_line

    def run(self, **fixtures: Any) -> Outcome:
        return Outcome("error", self.cause)


@dataclass(frozen=True, kw_only=True)
class BrokenRoutingCase(BrokenCase):
    kind: ClassVar[str] = "routing"


def _headline(result: Score) -> str:
    parts = [f"{', '.join(result.missed)} did not fire"] if result.missed else []
    if result.misfired:
        parts.append(f"{', '.join(result.misfired)} fired, and should not have")
    return "; ".join(parts)


def _wanted(include: list[str], exclude: list[str]) -> str:
    wanted = ", ".join(include)
    if NOTHING in exclude:
        return f"{wanted} and nothing else" if wanted else "nothing"
    unwanted = f"not {' or '.join(exclude)}" if exclude else ""
    return ", and ".join(filter(None, [wanted, unwanted]))
