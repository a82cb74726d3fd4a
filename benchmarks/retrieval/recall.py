"""The share of a commit's source hunks that a pack holds, given only the commit's message.

python benchmarks/retrieval/recall.py --work DIR [NAME=]REPOSITORY...
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev

from bm25 import Bm25
from commits import Hunk, Tree, trees
from tabulate import tabulate

from ues.context.repository.search import Repository

BUDGET = 12_000
BASELINE_BUDGETS = (12_000, 24_000, 48_000)
OURS = "UES 12k"
RULES = {"every line of a hunk": all, "any line of a hunk": any}


def recall(hunks: list[Hunk], pack: list[Hunk], rule=all) -> float:
    packed = {(path, line) for path, first, last in pack for line in range(first, last + 1)}
    held = [
        rule((path, line) in packed for line in range(first, last + 1))
        for path, first, last in hunks
    ]
    return sum(held) / len(held)


def our_pack(repository: Repository, message: str, *, history: bool) -> list[Hunk]:
    excerpts = repository.find(message, budget=BUDGET, history=history).excerpts
    assert sum(len(excerpt.text) for excerpt in excerpts) <= BUDGET
    return [(excerpt.path, excerpt.start_line, excerpt.end_line) for excerpt in excerpts]


def baseline_packs(tree: Tree) -> dict[str, list[list[Hunk]]]:
    """For each baseline, its pack for each task. They never change, so they are kept."""
    saved = tree.folder.with_suffix(f".bm25-{len(tree.tasks)}.json")
    if not saved.exists():
        packs = defaultdict(list)
        for name, source_only in (("BM25", False), ("source BM25", True)):
            bm25 = Bm25(tree.folder, source_only=source_only)
            for task in tree.tasks:
                each = bm25.packs(task.message, BASELINE_BUDGETS)
                for budget, pack in zip(BASELINE_BUDGETS, each, strict=True):
                    packs[f"{name} {budget // 1000}k"].append(pack)
        saved.write_text(json.dumps(packs))
    return json.loads(saved.read_text())


def measure(tree: Tree) -> list[dict[str, dict[str, float]]]:
    """For each task, its recall by rule and method."""
    repository = Repository(tree.folder)
    packs = {OURS: [], "with history": [], **baseline_packs(tree)}
    for task in tree.tasks:
        packs[OURS].append(our_pack(repository, task.message, history=False))
        packs["with history"].append(our_pack(repository, task.message, history=True))
    return [
        {
            title: {
                method: recall(task.hunks, each[number], rule) for method, each in packs.items()
            }
            for title, rule in RULES.items()
        }
        for number, task in enumerate(tree.tasks)
    ]


def named_trees(description: str) -> list[tuple[str, Tree]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("repositories", nargs="+", metavar="[NAME=]REPOSITORY")
    parser.add_argument("--work", type=Path, required=True, help="where trees are checked out")
    parser.add_argument("--trees", type=int, default=1, help="base trees for each repository")
    parser.add_argument("--tasks", type=int, default=40, help="most commits for each tree")
    options = parser.parse_args()
    return [
        (name or Path(path).resolve().name, tree)
        for name, _, path in (spelling.rpartition("=") for spelling in options.repositories)
        for tree in trees(Path(path), options.work, options.trees, options.tasks)
        if tree.tasks
    ]


def main() -> None:
    results = defaultdict(list)
    for name, tree in named_trees(__doc__):
        results[name] += measure(tree)
    everything = [task for tasks in results.values() for task in tasks]
    if len(everything) < 2:
        raise SystemExit("Too few commits in these repositories change source files.")
    for title in RULES:
        methods = list(everything[0][title])
        rows = [
            [name, len(tasks), *(fmean(task[title][each] for task in tasks) for each in methods)]
            for name, tasks in [*results.items(), ("all commits", everything)]
        ]
        print(f"\nA hunk counts if the pack holds {title}:\n")
        print(tabulate(rows, ["Repository", "Commits", *methods], "github", ".2f"), end="\n\n")
        for method in (each for each in methods if each.endswith(("24k", "48k"))):
            gaps = [task[title][OURS] - task[title][method] for task in everything]
            margin = 1.96 * stdev(gaps) / len(gaps) ** 0.5
            print(f"- {OURS} minus {method}: {fmean(gaps):+.3f} ± {margin:.3f} (95%)")


if __name__ == "__main__":
    main()
