import pytest
from pydantic.alias_generators import to_snake

from ues.evals.outcome import Outcome
from ues.evals.provenance import Provenance
from ues.evals.summary import Summary

STATUSES = {"P": "passed", "F": "failed", "E": "error"}


@pytest.fixture
def make_runs():
    """`make_runs("t", "PPF", totalTokens=9)`: a task's results, a letter for each trial."""

    def make(task, trials="P", *, suite="s", source="deterministic", fields=None, **metrics):
        task_id = f"{suite}/cases.json::{task}"
        return [
            {
                "id": f"{task_id}[{number}]" if len(trials) > 1 else task_id,
                "case": task,
                "task": task_id,
                "mode": "ues",
                "mustPass": False,
                "file": "cases.json",
                "suite": suite,
                "kind": "episode" if source == "deterministic" else "live",
                "digest": task,
                "status": STATUSES[letter],
                "accepted": False,
                "source": source,
                "judge": None,
                "message": "",
                "tokenBasis": "measured" if metrics else None,
                "metrics": metrics,
                "evidence": {},
                **(fields or {}),
            }
            for number, letter in enumerate(trials, 1)
        ]

    return make


@pytest.fixture
def make_summary(tmp_path):
    """Write a summary of these tasks' results, and give its path."""

    def make(name, *tasks, **origin):
        results = [run for runs in tasks for run in runs]
        sources = {run["source"] for run in results} - {"deterministic"}
        provenance = {
            "uesVersion": "0",
            "suites": sorted({run["suite"] for run in results}),
            "suiteDigest": "same",
            "profile": "v11",
            "without": [],
            "model": None,
            "judges": [],
            "commit": None,
            "uncommittedChanges": None,
            "complete": True,
            "filtered": False,
            "updated": False,
            "source": max(sources, default="deterministic"),
            **origin,
        }
        outcomes = [Outcome(**{to_snake(key): run[key] for key in run}) for run in results]
        Summary.of(outcomes, Provenance(**provenance)).write(tmp_path / name)
        return tmp_path / name

    return make
