"""Fit the weights in ues/context/repository/weights.py, and print them.

python benchmarks/retrieval/fit.py --work DIR --trees 3 --tasks 100 [NAME=]REPOSITORY...

Each stage reads the signals that today's weights lead to, so run it twice after a large change.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from commits import Task, is_source
from recall import named_trees

from ues.context.repository.index import Index
from ues.context.repository.roles import Role
from ues.context.repository.search import Repository, Survey

HISTORY_SIGNALS = ("like commits",)
SET_BY_JUDGEMENT = ("named", "imports", "traced definition", "exercises")
"""Commit messages hold too few paths and stack traces, and the answers hold no tests."""
SHRINKAGE = 0.0005


@dataclass
class Choice:
    """One task: the signals of all files or sections, and the share of its hunks in each."""

    signals: dict[str, np.ndarray]
    shares: np.ndarray


def file_choice(task: Task, survey: Survey, index: Index) -> Choice:
    hunks = Counter(path for path, _, _ in task.hunks)
    shares = np.array([hunks[path] for path in index.paths]) / len(task.hunks)
    kept = (index.roles == Role.SOURCE) & [is_source(path) for path in index.paths]
    return Choice({name: each[kept] for name, each in survey.files.signals.items()}, shares[kept])


def section_choice(task: Task, survey: Survey) -> Choice:
    shares, kept = [], []
    for candidate in survey.candidates:
        source = candidate.source
        lines = [(first + last) // 2 for path, first, last in task.hunks if path == source.path]
        places = np.searchsorted([section.end for section in source.sections], lines)
        shares += np.bincount(places, minlength=len(source.sections)).tolist()
        kept += [is_source(source.path)] * len(source.sections)
    signals = {name: each[kept] for name, each in survey.signals.items()}
    return Choice(signals, np.array(shares)[kept] / len(task.hunks))


def fit(choices: list[Choice], names: list[str], fixed: dict[str, float]) -> dict[str, float]:
    """A conditional logit, by Newton's method. The `fixed` weights take part and do not move."""
    choices = [choice for choice in choices if choice.shares.any()]
    tables = [np.array([choice.signals[name] for name in names]).T for choice in choices]
    offsets = [sum(fixed[name] * choice.signals[name] for name in fixed) for choice in choices]
    weights = np.zeros(len(names))
    for _ in range(12):
        slope = -SHRINKAGE * len(choices) * weights
        curve = SHRINKAGE * len(choices) * np.eye(len(names))
        for choice, table, offset in zip(choices, tables, offsets, strict=True):
            scores = table @ weights + offset
            shares = np.exp(scores - scores.max())
            shares /= shares.sum()
            centred = table - shares @ table
            slope += choice.shares @ centred
            curve += choice.shares.sum() * (centred.T * shares) @ centred
        step = np.linalg.solve(curve, slope)
        weights += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 0.02:
            break
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def main() -> None:
    files, sections = [], []
    for _, tree in named_trees(__doc__):
        repository = Repository(tree.folder)
        index = repository.index()
        for task in tree.tasks:
            files.append(file_choice(task, repository.survey(task.message), index))
            survey = repository.survey(task.message, history=False)
            if survey.candidates:
                sections.append(section_choice(task, survey))
    apart = (*HISTORY_SIGNALS, *SET_BY_JUDGEMENT)
    by_text = fit(files, [name for name in files[0].signals if name not in apart], {})
    print("files:", by_text | fit(files, list(HISTORY_SIGNALS), by_text))
    print(
        "sections:", fit(sections, [name for name in sections[0].signals if name not in apart], {})
    )


if __name__ == "__main__":
    main()
