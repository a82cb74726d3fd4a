"""Decides which prompts have to run again, and which verdicts an edit leaves standing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ues.evals.verdicts.labels import Labels
from ues.evals.verdicts.listing import Listing
from ues.evals.verdicts.records import PromptVerdict, Setup
from ues.evals.verdicts.store import AgentVerdicts, Current
from ues.hashing import content_digest
from ues.routing.router import Router
from ues.skills.hosts import HOSTS, HostName
from ues.skills.listing import listing as shown_listing

SHORTLIST = 5
SAMPLE_SHARE = 0.05
SMALLEST_SAMPLE = 5


@dataclass(eq=False)
class Prompt:
    """One prompt among one set of rivals. It is run once, however many cases share it."""

    text: str
    file: str
    listing: Listing
    skills: Mapping[str, Path]
    labels: list[Labels] = field(default_factory=list)

    def find(self, history: AgentVerdicts, setup: Setup, listing: str) -> Current | None:
        """The verdict that serves all of its cases."""
        found = [history.find(self.text, each, setup, listing) for each in self.labels]
        return found[0] if all(found) else None

    def lacks_repeats(self, verdict: PromptVerdict) -> bool:
        return any(each.lacks_repeats(verdict) for each in self.labels)

    def shares(self, verdict: PromptVerdict) -> list[float]:
        return [each.share(verdict) for each in self.labels]


@dataclass
class RerunPlan:
    """For the prompts of one listing."""

    listing: Listing
    needed: list[Prompt] = field(default_factory=list)
    """They have no verdict, or the edit can affect them."""
    sample: list[Prompt] = field(default_factory=list)
    rest: list[Prompt] = field(default_factory=list)
    """Their verdicts are carried, unless the sample changes."""
    edited: set[str] = field(default_factory=set)
    earlier_listings: set[str] = field(default_factory=set)


def plan_reruns(
    prompts: Sequence[Prompt], history: AgentVerdicts, setup: Setup, known: Mapping[str, Listing]
) -> RerunPlan:
    """`prompts` share one listing. `known` holds the earlier listings, by digest."""
    listing = prompts[0].listing
    plan = RerunPlan(listing)
    runs = [run for run in reversed(history.runs.values()) if run.catalog == listing.catalog]
    earlier = dict.fromkeys(run.listing for run in runs if run.listing in known)
    standing: dict[Prompt, PromptVerdict] = {}
    stale: set[Prompt] = set()
    interrupted: list[Prompt] = []
    for prompt in prompts:
        matches = ((d, prompt.find(history, setup, d)) for d in (listing.digest, *earlier))
        digest, found = next((match for match in matches if match[1]), ("", None))
        if not found or prompt.lacks_repeats(found.verdict):
            plan.needed.append(prompt)
            if found and found.verdict.unfinished:
                interrupted.append(prompt)
            continue
        standing[prompt] = found.verdict
        if digest != listing.digest:
            stale.add(prompt)
            plan.earlier_listings.add(digest)
    if not stale:
        return plan
    if not _may_carry(plan, prompts, history, setup):
        plan.needed += [prompt for prompt in prompts if prompt in stale]
        return plan
    before = [known[digest] for digest in plan.earlier_listings]
    host: HostName = setup.client if setup.client in HOSTS else "opencode"
    plan.edited = {name for each in before for name in _edited(each, listing, host)}
    shortlists = [Router(each.as_catalog()) for each in (*before, listing)]
    _split(plan, standing, stale, shortlists)
    for prompt in interrupted:
        last = history.last(prompt.text, listing.catalog)
        if last and not _is_affected(prompt, last, plan.edited, shortlists):
            plan.needed.remove(prompt)
            plan.sample.append(prompt)
    return plan


def is_confirmed_change(prompt: Prompt, before: PromptVerdict, after: PromptVerdict) -> bool:
    """Whether every run now contradicts every earlier run. Less than that is ordinary noise."""
    pairs = zip(prompt.shares(before), prompt.shares(after), strict=True)
    return not after.unfinished and any(abs(old - new) == 1 for old, new in pairs)


def shortlist(router: Router, prompt: str) -> list[str]:
    """The skills that are most like a prompt. The wanted one is nearly always among them."""
    return [entry.name for entry in router.route(prompt).ranked[:SHORTLIST]]


def _split(
    plan: RerunPlan,
    standing: Mapping[Prompt, PromptVerdict],
    stale: set[Prompt],
    shortlists: Sequence[Router],
) -> None:
    """Sort the stale prompts into those that the edit can affect, a sample, and the rest."""
    others = []
    for prompt, verdict in standing.items():
        if not _is_affected(prompt, verdict, plan.edited, shortlists):
            others.append(prompt)
        elif prompt in stale:
            plan.needed.append(prompt)
    # Drawn from those that already ran too, so that a resumed run draws the same sample.
    others.sort(key=lambda prompt: content_digest(plan.listing.digest + prompt.text))
    size = max(SMALLEST_SAMPLE, math.ceil(SAMPLE_SHARE * len(others)))
    plan.sample = [prompt for prompt in others[:size] if prompt in stale]
    plan.rest = [prompt for prompt in others[size:] if prompt in stale]


def _may_carry(
    plan: RerunPlan, prompts: Sequence[Prompt], history: AgentVerdicts, setup: Setup
) -> bool:
    """A run is carried as a whole, so none of its prompts may be missing from the plan."""
    if any(run.sample_changed for run in history.runs_of(setup, plan.listing.digest)):
        return False
    runs = {run for digest in plan.earlier_listings for run in history.reached(setup, digest)}
    return {verdict.prompt for verdict in history if verdict.run in runs} <= {
        prompt.text for prompt in prompts
    }


def _edited(before: Listing, after: Listing, host: HostName) -> set[str]:
    """A longer description can also push another out of the client's budget."""
    old, new = (
        {
            line.skill.name: line.shown
            for line in shown_listing(each.as_catalog().skills, host).lines
        }
        for each in (before, after)
    )
    return before.differences(after) | {name for name in new if old.get(name) != new[name]}


def _is_affected(
    prompt: Prompt, verdict: PromptVerdict, edited: set[str], routers: Iterable[Router]
) -> bool:
    named = (name for labels in prompt.labels for name in labels.named)
    if not edited.isdisjoint((*named, *verdict.fired)):
        return True
    return any(not edited.isdisjoint(shortlist(router, prompt.text)) for router in routers)
