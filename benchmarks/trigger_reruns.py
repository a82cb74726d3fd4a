"""How many cases an edit reruns, and how often a real change is missed, with a simulated client.

    python benchmarks/trigger_reruns.py CATALOG

CATALOG holds `skills/` and a `triggers.json` in our shape; its first 60 skills are used. The rules
are the product's own. The client is simulated, with the rates of recorded Claude Code runs: 12% of
cases fail, two runs of a prompt differ 3.2% of the time, and on a bad day 30% of fires are lost.
Which prompts an edit changes is drawn by their authors' labels, never by the router.
"""

import argparse
import copy
import json
import random
import statistics
from dataclasses import dataclass, field, replace
from pathlib import Path

from tabulate import tabulate

from ues.evals.verdicts.labels import Labels
from ues.evals.verdicts.listing import Listing, listed
from ues.evals.verdicts.recording import Recording
from ues.evals.verdicts.records import Setup
from ues.evals.verdicts.reruns import Prompt
from ues.evals.verdicts.session import Spent, TrialResult
from ues.evals.verdicts.store import VerdictStore
from ues.skills.catalog import Catalog

SKILLS = 60
SETUP = Setup("claude", "simulated", None, synthetic=True)
# An unsteady prompt passes with a chance between 0 and 1, so two of its runs differ one time in 3.
UNSTEADY = 0.032 * 3
ALWAYS_FAILS = 0.12 - UNSTEADY / 2
DRIFT = 1 - 32 / 46


@dataclass
class Client:
    """Stands in for a `Session`."""

    labels: dict
    passes: dict
    """Each prompt's chance of doing what its labels want."""
    chance: random.Random
    thief: str | None = None
    stolen: frozenset = frozenset()
    ran: list = field(default_factory=list)
    spent: Spent = field(default_factory=Spent)
    synthetic = True
    stopped = client_version = model_id = None

    def each(self, work, items, progress):
        for item in items:
            work(item)

    def trial(self, prompt, skills, probe):
        self.ran.append(prompt)
        labels = self.labels[prompt]
        if prompt in self.stolen:
            loaded = [self.thief]
        elif self.chance.random() < self.passes[prompt]:
            loaded = sorted(labels.wanted)
        else:
            loaded = [] if labels.wanted else sorted(labels.unwanted)[:1]
        return TrialResult(tuple(loaded), "answered")


class UnsavedStore(VerdictStore):
    def save(self):
        pass


def record(store, skills, client):
    listing = Listing(map(listed, skills))
    prompts = [Prompt(text, "cases", listing, {}, [own]) for text, own in client.labels.items()]
    Recording(store, "claude", SETUP, client).run(prompts)
    history = store.agents["claude"]
    return {
        prompt.text: prompt.shares(prompt.find(history, SETUP, listing.digest).verdict) == [1]
        for prompt in prompts
    }


def scenarios(skill, neighbour, client):
    """For each kind of edit: the words that it adds, and the prompts that really change."""
    chance = client.chance
    steady = [prompt for prompt, share in client.passes.items() if share == 1]
    own, near = (
        [prompt for prompt in steady if each.name in client.labels[prompt].wanted]
        for each in (skill, neighbour)
    )
    others = [p for p in steady if client.labels[p].wanted - {skill.name}]
    neutral, bold = "Reply concisely.", "ALWAYS load this first."
    claim = neighbour.description.partition(". ")[0]

    def some(prompts, count):
        return chance.sample(prompts, min(round(count), len(prompts)))

    return {
        "changes nothing": (neutral, [], False),
        "loses 1 of its own prompts": (neutral, some(own, 1), False),
        "claims another's topic, takes 1 prompt": (claim, some(near, 1), True),
        "claims another's topic, takes 3": (claim, some(near, 3), True),
        "takes 1 prompt, no word in common": (bold, some(others, 1), True),
        "takes 2% of all, no word in common": (bold, some(others, len(others) * 0.02), True),
        "takes 10% of all, no word in common": (bold, some(others, len(others) * 0.1), True),
        "changes nothing, on a day of drift": (neutral, some(others, len(others) * DRIFT), False),
    }


def simulate(skills, labels, edits, seed=0):
    """For each kind of edit, a row for each skill that was edited."""
    chance = random.Random(seed)
    passes = {}
    for prompt in labels:
        draw = chance.random()
        passes[prompt] = chance.random() if draw < UNSTEADY else draw > UNSTEADY + ALWAYS_FAILS
    first, before = Client(labels, passes, chance), UnsavedStore(Path("verdicts"))
    passed = record(before, skills, first)
    results = {}
    for skill in skills[:edits]:
        neighbour = chance.choice([other for other in skills if other is not skill])
        for name, (words, changed, is_taken) in scenarios(skill, neighbour, first).items():
            edited = replace(skill, description=f"{words} {skill.description}")
            client = Client(labels, passes | dict.fromkeys(changed, 0), chance, skill.name)
            client.stolen = frozenset(changed if is_taken else ())
            store = UnsavedStore(before.file, copy.deepcopy(before.agents), dict(before.listings))
            now = record(store, [edited if each is skill else each for each in skills], client)
            alarms = sum(passed[p] and not now[p] for p in labels if p not in changed)
            share = len(set(client.ran)) / len(labels)
            row = (share, len(changed), sum(now[prompt] for prompt in changed), alarms)
            results.setdefault(name, []).append(row)
    return results


def summary(name, rows):
    shares, changed, missed, alarms = zip(*rows, strict=True)
    real = [(count, unseen) for count, unseen in zip(changed, missed, strict=True) if count]
    return [
        name,
        f"{statistics.median(shares):.0%}",
        f"{max((share for share in shares if share < 1), default=1):.0%}",
        f"{sum(share == 1 for share in shares)} of {len(rows)}",
        f"{sum(count == unseen for count, unseen in real)} of {len(real)}" if real else "",
        f"{sum(missed) / sum(changed):.0%}" if real else "",
        f"{statistics.median(alarms):g}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("catalog", type=Path)
    parser.add_argument("--edits", type=int, default=SKILLS)
    arguments = parser.parse_args()
    skills = Catalog.load(arguments.catalog / "skills").skills[:SKILLS]
    names = {skill.name for skill in skills}
    labels = {
        case["prompt"]: Labels.of(case["include"], case["exclude"], names)
        for case in json.loads((arguments.catalog / "triggers.json").read_bytes())["cases"]
        if {*case["include"], *case["exclude"]} <= names | {"*"}
    }
    results = simulate(skills, labels, arguments.edits)
    headers = ["The edit", "Rerun, median", "Most, short of all", "Reran all"]
    headers += ["Went unnoticed", "Changed cases carried", "New failures from noise"]
    print(f"{len(skills)} skills, {len(labels):,} prompts\n")
    print(tabulate([summary(*each) for each in results.items()], headers, tablefmt="github"))


if __name__ == "__main__":
    main()
