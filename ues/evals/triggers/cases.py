"""A prompt and the skills that it must and must not fire, and cases that cannot be judged."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ues.documents import Document
from ues.errors import counted
from ues.evals.case import Case
from ues.evals.outcome import Outcome, Source
from ues.evals.triggers.accepted import objection
from ues.evals.triggers.entries import Entry
from ues.evals.triggers.judging import Acceptance, RivalGroup
from ues.evals.triggers.scoring import Score, score
from ues.evals.triggers.shapes import NOTHING
from ues.hashing import content_digest
from ues.routing.route import Route
from ues.skills.catalog import Catalog
from ues.text import cut_end

if TYPE_CHECKING:
    from ues.evals.verdicts.labels import Labels
    from ues.evals.verdicts.replay import Replay
    from ues.evals.verdicts.store import Current

PROMPT_CHARS_SHOWN = 400


@dataclass(frozen=True)
class Origin:
    """What the cases of one file have in common."""

    document: Document
    max_skills: int
    acceptance: Acceptance
    key: str
    """The file, as the accepted misses and the verdicts name it."""
    is_named: bool = False
    """The user named the file or its folder, so a command that reruns it has to as well."""


class Observation(NamedTuple):
    fired: list[str]
    judge: str
    source: Source
    recorded: "Current | None" = None


@dataclass(frozen=True, kw_only=True)
class TriggerCase(Case):
    kind: ClassVar[str] = "trigger"

    include: tuple[str, ...]
    """Names as the catalog spells them."""
    exclude: tuple[str, ...]
    """Likewise; `*` stands for every skill that is not included."""
    either: tuple[str, ...] = ()
    """One of these may fire in place of the included skills."""
    entry: Entry
    origin: Origin
    group: RivalGroup
    tied_by: str = ""
    replay: "Replay | None" = None
    """None if the offline router judges."""

    @property
    def prompt(self) -> str:
        return self.entry.prompt

    @property
    def rivals(self) -> Catalog:
        return self.group.rivals

    def definition(self) -> object:
        labels = [sorted(self.include), sorted(self.exclude)]
        return [self.prompt, *labels, self.origin.max_skills, *sorted(self.either)]

    def digest(self) -> str:
        """As the general one, but without JSON, which would cost more than judging the case."""
        limit = str(self.origin.max_skills)
        parts = (limit, *sorted(self.include), "", *sorted(self.exclude), "", self.prompt)
        parts += self.either
        return content_digest("\0".join(parts).encode(errors="surrogatepass"))[:16]

    def line(self) -> int | None:
        return self.origin.document.line(*self.entry.steps)

    def route(self) -> Route:
        return self.group.route(self.prompt, self.origin.max_skills)

    @cached_property
    def labels(self) -> "Labels":
        from ues.evals.verdicts.labels import Labels

        rivals = (skill.name for skill in self.rivals.skills)
        return Labels.of(self.include, self.exclude, rivals, self.either)

    def observe(self) -> Observation | None:
        """What fired, according to the judge. None if no current verdict is recorded."""
        if self.replay is None:
            skills = self.route().skills
            return Observation(skills, self.group.router.label, self.group.source)
        found = self.replay.find(self.prompt, self.labels, self.group.listing)
        if found is None:
            return None
        verdict, ours = found.verdict, self.group.listing.skills
        # A wanted skill counts only if it fired every time, and any other if it ever did.
        fired = [
            name
            for name, count in verdict.fired.items()
            if name in ours and (count == verdict.runs or name not in self.include + self.either)
        ]
        source: Source = "synthetic" if found.run.synthetic else "deterministic"
        return Observation(fired, self.replay.label, source, found)

    def run(self, *, explain: bool = True, **fixtures: Any) -> Outcome:
        """Without `explain` a miss is told in one line, which costs far less."""
        if (seen := self.observe()) is None:
            return self._not_verified(explain=explain)
        labels, key = self.group.labels, self.origin.key
        result = score(self, seen.fired)
        shown = Score(labels(result.missed), labels(result.misfired))
        stand_ins = [name for name in self.either if name in seen.fired]
        is_replaced = stand_ins and not all(name in seen.fired for name in self.include)
        evidence: dict[str, Any] = {
            "prompt": self.prompt,
            "include": labels(stand_ins[:1] if is_replaced else self.include),
            "exclude": labels(self.exclude),
            "fired": labels(seen.fired),
            "missed": shown.missed,
            "misfired": shown.misfired,
        }
        if seen.recorded:
            evidence |= self._recorded_evidence(seen.recorded)
        acceptance, judge, source = self.origin.acceptance, seen.judge, seen.source
        evidence |= acceptance.mark_if_outside(key)
        known = acceptance.accepted.miss(judge, key, self.entry.id)
        if result.passed:
            if known and not acceptance.updating:
                evidence["wasAccepted"] = True
            return Outcome("passed", evidence=evidence, judge=judge, source=source)
        evidence["acceptable"] = acceptance.applies
        known = known or acceptance.accepted.same_miss(judge, key, self.digest())
        is_flaky = evidence.get("flaky", False)
        refusal = objection(known, self.digest(), shown, is_flaky=is_flaky) if known else ""
        accepted = acceptance.updating or bool(known and not refusal)
        lines = [_headline(shown)]
        if is_flaky:
            runs = evidence["runs"]
            lines[0] = f"flaky: in {runs - evidence['passes']} of {runs} runs, {lines[0]}"
        if refusal and not accepted:
            lines[0] += f"; {refusal}"
        if explain and not accepted:
            lines += self._explanation(seen, result)
        message = "\n".join(lines)
        return Outcome("failed", message, evidence, judge=judge, source=source, accepted=accepted)

    def hint(self, *, explain: bool = True) -> str:
        """What the offline router would hold against the case. Empty if nothing."""
        route = self.route()
        result = score(self, route.skills)
        if not explain:
            return _headline(result)
        return "\n".join(str(route.explain(name)) for name in result.missed + result.misfired)

    def _recorded_evidence(self, found: "Current") -> dict[str, Any]:
        verdict = found.verdict
        passes = self.labels.passes(verdict)
        return {
            "caseId": self.entry.id,
            "runs": verdict.runs,
            "passes": passes,
            "flaky": 0 < passes < verdict.runs,
            "cutShort": verdict.cut_short,
            "carried": found.is_carried,
            "firedOutside": [
                name for name in verdict.fired if name not in self.group.listing.skills
            ],
            "recordedOn": found.run.date,
            "clientVersion": found.run.client_version,
        }

    def _not_verified(self, *, explain: bool) -> Outcome:
        assert self.replay is not None
        why = self.replay.why_not_current(self.prompt, self.labels, self.group.listing)
        command = self.replay.command(*([self.file] if self.origin.is_named else []))
        lines = [f"not verified: {why}", f"run:   {command}"]
        if hint := self.hint(explain=explain):
            lines += [f"hint:  by word matching, {line}" for line in hint.splitlines()]
        evidence = {"notVerified": why, "command": command, "prompt": self.prompt, "hint": hint}
        evidence |= {
            "caseId": self.entry.id,
            **self.origin.acceptance.mark_if_outside(self.origin.key),
        }
        return Outcome("error", "\n".join(lines), evidence, judge=self.replay.label)

    def _explanation(self, seen: Observation, result: Score) -> list[str]:
        labels = self.group.labels
        prompt = json.dumps(cut_end(self.prompt, PROMPT_CHARS_SHOWN), ensure_ascii=False)
        tie = f" (tied by {self.tied_by})" if self.tied_by else ""
        wanted = _wanted(labels(self.include), labels(self.exclude), labels(self.either))
        lines = [f"prompt: {prompt}", f"wanted: {wanted}{tie}"]
        judged_by = f"judged by {seen.judge}, among {len(self.rivals.skills):,}"
        if seen.recorded is None:
            route = self.route()
            return [
                *lines,
                f"fired:  {', '.join(labels(seen.fired)) or 'nothing'} ({judged_by})",
                *(f"why:    {route.explain(name)}" for name in result.missed + result.misfired),
            ]
        verdict = seen.recorded.verdict
        fires = [
            f"{name} in {count} of {verdict.runs} runs" for name, count in verdict.fired.items()
        ]
        nothing = f"nothing in {counted(verdict.runs, 'run')}"
        lines.append(f"fired:  {', '.join(fires) or nothing} ({judged_by})")
        if seen.recorded.is_carried:
            lines.append(f"note:   carried from {seen.recorded.run.date}, before the last edit")
        if result.missed and verdict.cut_short:
            lines.append(
                f"note:   {counted(verdict.cut_short, 'run')} cut short at the agent's first "
                "change; with --run-to-end it may still load the skill later"
            )
        return lines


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


def _wanted(include: list[str], exclude: list[str], either: list[str]) -> str:
    wanted = " or ".join([", ".join(include), *either])
    if NOTHING in exclude:
        return f"{wanted} and nothing else" if wanted else "nothing"
    unwanted = f"not {' or '.join(exclude)}" if exclude else ""
    return ", and ".join(filter(None, [wanted, unwanted]))
