"""The committed file of verdicts, and which of them are current."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ues.documents import Document, parse_json
from ues.errors import InputError
from ues.evals.verdicts.labels import Labels
from ues.evals.verdicts.listing import Listing
from ues.evals.verdicts.records import (
    VERSION,
    Header,
    ListedSkill,
    PromptVerdict,
    RecordedListing,
    RecordedRun,
    Setup,
)
from ues.files import read_text, write_atomically
from ues.hashing import content_digest
from ues.records import Record

_SHORT = 6
_KEPT_LISTINGS = 20
"""More than the latest: after a merge, each branch's listing needs the other's old skills."""
_CONFLICT_MARK = re.compile(r"([<=>|])\1{6}(?: .*)?")
# The first of these keys that a line has says what it is.
_KINDS: dict[str, type[Record]] = {
    "version": Header,
    "prompt": PromptVerdict,
    "run": RecordedRun,
    "listing": RecordedListing,
    "skill": ListedSkill,
}


class Current(NamedTuple):
    verdict: PromptVerdict
    run: RecordedRun
    is_carried: bool
    """It was measured before an edit that is unlikely to affect it, and not since."""


@dataclass
class AgentVerdicts:
    """All that one agent profile has recorded."""

    runs: dict[str, RecordedRun] = field(default_factory=dict)
    """By id, the oldest first."""
    by_prompt: dict[str, list[PromptVerdict]] = field(default_factory=dict)
    _reached: dict[tuple[Setup, str], dict[str, frozenset[str]]] = field(default_factory=dict)

    @property
    def latest(self) -> RecordedRun | None:
        return next(reversed(self.runs.values()), None)

    def __iter__(self) -> Iterator[PromptVerdict]:
        return (verdict for verdicts in self.by_prompt.values() for verdict in verdicts)

    def put_run(self, run: RecordedRun) -> None:
        self.runs[run.run] = run
        self._reached.clear()

    def put(self, verdict: PromptVerdict) -> None:
        """Replace the prompt's verdict. The last finished one stays until this one is finished."""
        new = self.runs[verdict.run]

        def is_replaced(old: PromptVerdict) -> bool:
            run = self.runs[old.run]
            is_same_case = run.catalog == new.catalog or run.listing == new.listing
            return is_same_case and (old.unfinished or not verdict.unfinished)

        kept = [old for old in self.by_prompt.get(verdict.prompt, ()) if not is_replaced(old)]
        self.by_prompt[verdict.prompt] = [*kept, verdict]

    def drop(self, unwanted: Callable[[PromptVerdict], bool]) -> int:
        before = sum(1 for _ in self)
        for verdicts in self.by_prompt.values():
            verdicts[:] = [verdict for verdict in verdicts if not unwanted(verdict)]
        return before - sum(1 for _ in self)

    def runs_of(self, setup: Setup, listing: str) -> list[RecordedRun]:
        return [run for run in self.runs.values() if run.listing == listing and run.setup == setup]

    def reached(self, setup: Setup, listing: str) -> dict[str, frozenset[str]]:
        """The runs whose verdicts count for a listing, each with the skills edited since."""
        if (setup, listing) not in self._reached:
            pending = self.runs_of(setup, listing)
            edited = {run.run: frozenset[str]() for run in pending}
            for run in pending:
                for earlier in run.carries:
                    if earlier not in edited and earlier in self.runs:
                        edited[earlier] = edited[run.run].union(run.edited)
                        pending.append(self.runs[earlier])
            self._reached[setup, listing] = edited
        return self._reached[setup, listing]

    def find(self, prompt: str, labels: Labels, setup: Setup, listing: str) -> Current | None:
        """The prompt's verdict for this listing. It may still lack its repeats."""
        edited = self.reached(setup, listing)
        found = [
            Current(verdict, run := self.runs[verdict.run], run.listing != listing)
            for verdict in self.by_prompt.get(prompt, ())
            if verdict.run in edited
            and labels.can_judge(verdict)
            # A merge or a new label can bring in a case that the edit did concern.
            and edited[verdict.run].isdisjoint((*labels.named, *verdict.fired))
        ]
        # After a merge there may be several: a measured one goes first, and then the worst.
        return min(
            found,
            key=lambda each: (
                each.is_carried,
                not each.verdict.unfinished,
                labels.share(each.verdict),
            ),
            default=None,
        )

    def last(self, prompt: str, catalog: str) -> PromptVerdict | None:
        """The prompt's latest finished verdict, current or not."""
        verdicts = reversed(self.by_prompt.get(prompt, ()))
        return next(
            (v for v in verdicts if not v.unfinished and self.runs[v.run].catalog == catalog), None
        )

    def needed_runs(self) -> list[RecordedRun]:
        """Those that have a verdict, or carry one."""
        needed = {verdict.run for verdict in self}
        while more := {
            run.run
            for run in self.runs.values()
            if run.run not in needed and not needed.isdisjoint(run.carries)
        }:
            needed |= more
        return [run for run in self.runs.values() if run.run in needed]


@dataclass
class VerdictStore:
    """One JSON object a line, so that an edit changes few lines and git can merge the rest."""

    file: Path
    agents: dict[str, AgentVerdicts] = field(default_factory=dict)
    """By the name of the profile, in the order of their first recording."""
    listings: dict[str, Listing] = field(default_factory=dict)
    """By digest."""

    @classmethod
    def load(cls, file: Path) -> "VerdictStore":
        """Both sides of a merge conflict are read, since each line holds by itself."""
        store = cls(file)
        lines = list(_read_lines(file)) if file.exists() else []
        owners: dict[str, AgentVerdicts] = {}
        for run in (record for record in lines if isinstance(record, RecordedRun)):
            owners[run.run] = store.agents.setdefault(run.agent, AgentVerdicts())
            owners[run.run].put_run(run)
        skills = {r.digest[:_SHORT]: r for r in lines if isinstance(r, ListedSkill)}
        for record in lines:
            # A merge may have dropped a run's line. Its verdicts then vouch for nothing.
            if isinstance(record, PromptVerdict) and record.run in owners:
                owners[record.run].by_prompt.setdefault(record.prompt, []).append(record)
            elif isinstance(record, RecordedListing):
                listing = Listing(skills[each] for each in record.skills.split() if each in skills)
                if listing.digest == record.listing:
                    store.listings[listing.digest] = listing
        return store

    def unmask(self, prompts: Iterable[str]) -> None:
        """Give the verdicts whose secrets are masked their prompts back, from among these."""
        if not any(verdict.masked for agent in self.agents.values() for verdict in agent):
            return
        whole = {_prompt_digest(prompt): prompt for prompt in prompts}
        for agent in self.agents.values():
            verdicts, agent.by_prompt = list(agent), {}
            for verdict in verdicts:
                if prompt := whole.get(verdict.masked or ""):
                    verdict = verdict.model_copy(update={"prompt": prompt, "masked": None})
                agent.by_prompt.setdefault(verdict.prompt, []).append(verdict)

    def save(self) -> None:
        runs = [run for agent in self.agents.values() for run in agent.needed_runs()]
        if not runs and not self.file.exists():
            return
        by_catalog: dict[tuple[str, str], list[str]] = {}
        for run in runs:
            by_catalog.setdefault((run.agent, run.catalog), []).append(run.listing)
        kept = {digest for each in by_catalog.values() for digest in each[-_KEPT_LISTINGS:]}
        listings = [self.listings[digest] for digest in sorted(kept & self.listings.keys())]
        skills = {skill.digest: skill for each in listings for skill in each.skills.values()}
        sections: list[Iterable[Record]] = [
            [Header(kind="ues-trigger-verdicts", version=1)],
            runs,
            map(_listing_line, listings),
            sorted(skills.values(), key=lambda s: (s.plugin or "", s.skill, s.digest)),
            *(
                sorted(map(_masked, agent), key=lambda v: (v.file, v.prompt, v.unfinished))
                for agent in self.agents.values()
            ),
        ]
        text = "\n".join(filter(None, ("".join(map(_line, records)) for records in sections)))
        write_atomically(self.file, text.encode(errors="backslashreplace"))


def _masked(verdict: PromptVerdict) -> PromptVerdict:
    if verdict.masked or (shown := _without_secrets(verdict.prompt)) == verdict.prompt:
        return verdict
    return verdict.model_copy(update={"prompt": shown, "masked": _prompt_digest(verdict.prompt)})


@cache
def _without_secrets(prompt: str) -> str:
    from ues.redaction import redact

    return redact(prompt)


def _prompt_digest(prompt: str) -> str:
    return content_digest(prompt.encode(errors="surrogatepass"))[:16]


def _listing_line(listing: Listing) -> RecordedListing:
    digests = (skill.digest[:_SHORT] for skill in listing.skills.values())
    return RecordedListing(listing=listing.digest, skills=" ".join(digests))


def _line(record: Record) -> str:
    return json.dumps(record.model_dump(exclude_defaults=True), ensure_ascii=False) + "\n"


def _read_lines(file: Path) -> Iterator[Record]:
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if not line.strip() or _CONFLICT_MARK.fullmatch(line.strip()):
            continue
        document = Document(file, parse_json(line, file, first_line=number))
        document.refuse_newer("version", VERSION)
        keys = document.data if isinstance(document.data, dict) else ()
        if not (kind := next((_KINDS[key] for key in _KINDS if key in keys), None)):
            raise InputError(file, "is no run, listing, skill or verdict", line=number)
        try:
            yield document.validate(kind)
        except InputError as error:
            raise InputError(file, error.cause, line=number, place=error.place) from error
