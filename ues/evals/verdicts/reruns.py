"""Decides which prompts have to run again, and which verdicts an edit leaves standing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ues.evals.verdicts.labels import REPEATED_RUNS, RUNS_OF_A_MISS, Labels
from ues.evals.verdicts.listing import HOOKS, Listing
from ues.evals.verdicts.records import PromptVerdict, Setup
from ues.evals.verdicts.store import AgentVerdicts, Current
from ues.hashing import content_digest
from ues.routing.router import Router
from ues.skills.hosts import HOSTS, HostName
from ues.skills.listing import listing as shown_listing

SHORTLIST = 5
_SHORTLISTED_SCORE = 1 / 3
"""Of the best score. Below it, the top five only fill up with skills that share a common word."""
_NOTICED_CHARS = 20
SAMPLE_SHARE = 0.05
SMALLEST_SAMPLE = 5
RERUN_SHARE = 0.2
"""The sample shrinks, as far as half, where it would take a rerun past this share."""
MOST_CONFIRMING_RUNS = 12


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

    def runs(self, so_far: PromptVerdict, last: PromptVerdict | None) -> int:
        """How many runs it needs in all."""
        shares = self.shares(so_far)
        if any(0 < share < 1 for share in shares) or (last and self.shares(last) != shares):
            return REPEATED_RUNS
        return RUNS_OF_A_MISS if min(shares) < 1 else 1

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

    def confirming_runs(self, prompt: Prompt, before: PromptVerdict, after: PromptVerdict) -> int:
        """How many runs like these would confirm that a sampled prompt changed; 0 if none would.

        Of dozens of sampled prompts, one often turns three times in a row by chance. So the more
        a rerun of all would cost, the more runs it takes, unless an edited skill is the cause.
        """
        if prompt.shares(before) == prompt.shares(after):
            return 0
        if any(after.fired.get(name, 0) * 2 > after.runs for name in self.edited):
            return REPEATED_RUNS
        pairs = zip(prompt.shares(before), prompt.shares(after), strict=True)
        if any(abs(old - new) == 1 for old, new in pairs):
            return min(max(len(self.rest) // 10, REPEATED_RUNS), MOST_CONFIRMING_RUNS)
        return 0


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
    before = [known[digest] for digest in plan.earlier_listings]
    has_new_hooks = any(n.endswith(HOOKS) for each in before for n in each.differences(listing))
    if has_new_hooks or not _may_carry(plan, prompts, history, setup):
        plan.needed += [prompt for prompt in prompts if prompt in stale]
        return plan
    host: HostName = setup.client if setup.client in HOSTS else "opencode"
    plan.edited = {name for each in before for name in _edited(each, listing, host)}
    reach = _Reach(plan.edited, before, listing)
    _split(plan, standing, stale, reach)
    for prompt in interrupted:
        last = history.last(prompt.text, listing.catalog)
        if last and not reach.affects(prompt, last):
            plan.needed.remove(prompt)
            plan.sample.append(prompt)
    return plan


def shortlist(router: Router, prompt: str) -> list[str]:
    """The skills that are most like a prompt. The wanted one is nearly always among them."""
    ranked = router.route(prompt).ranked[:SHORTLIST]
    least = (ranked[0].score or 0) * _SHORTLISTED_SCORE if ranked else 0
    return [entry.name for entry in ranked if (entry.score or 0) >= least]


def _split(
    plan: RerunPlan,
    standing: Mapping[Prompt, PromptVerdict],
    stale: set[Prompt],
    reach: "_Reach",
) -> None:
    """Sort the stale prompts into those that the edit can affect, a sample, and the rest."""
    others = []
    for prompt, verdict in standing.items():
        if not reach.affects(prompt, verdict):
            others.append(prompt)
        elif prompt in stale:
            plan.needed.append(prompt)
    affected = len(standing) - len(others)
    # Drawn from those that already ran too, so that a resumed run draws the same sample.
    others.sort(key=lambda prompt: content_digest(plan.listing.digest + prompt.text))
    usual, room = SAMPLE_SHARE * len(others), int(RERUN_SHARE * len(standing)) - affected
    size = max(SMALLEST_SAMPLE, math.ceil(usual / 2), min(math.ceil(usual), room))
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
    moved = (name for name in new if abs(len(old.get(name, "")) - len(new[name])) > _NOTICED_CHARS)
    return before.differences(after).union(moved, old.keys() ^ new.keys())


class _Reach:
    """Which prompts an edit can affect."""

    def __init__(self, edited: set[str], before: Sequence[Listing], after: Listing) -> None:
        self._edited = edited
        self._routers = [Router(each.as_catalog()) for each in (*before, after)]
        # A model reads the added words by their meaning, so it may give the edited skill prompts
        # that share none of them. Those belong to the skill that the words are most like.
        self._rivals: set[str] = set()
        for earlier, router in zip(before, self._routers, strict=False):
            for name in edited & after.skills.keys():
                known = _words(earlier, name)
                added = " ".join(word for word in _words(after, name) if word not in known)
                likely = router.route(added).skills if added else []
                self._rivals.update([rival for rival in likely if rival not in edited][:1])

    def affects(self, prompt: Prompt, verdict: PromptVerdict) -> bool:
        named = (name for labels in prompt.labels for name in labels.named)
        if not self._edited.isdisjoint((*named, *verdict.fired)):
            return True
        shortlisted = (name for router in self._routers for name in shortlist(router, prompt.text))
        return not (self._rivals.isdisjoint(verdict.fired) and self._edited.isdisjoint(shortlisted))


def _words(listing: Listing, name: str) -> list[str]:
    skill = listing.skills.get(name)
    return f"{skill.description} {skill.when_to_use}".split() if skill else []
