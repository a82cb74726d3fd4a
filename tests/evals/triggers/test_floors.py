"""Recall floors."""

import pytest


@pytest.mark.parametrize(
    ("floors", "verdicts"),
    [
        ("minutes = 0.5", ["passed"]),
        ("minutes = 0.51", ["failed"]),
        ('"*" = 0.9', ["passed", "failed"]),
        ('"*" = 0.9, ues-minutes = 0.5', ["passed", "passed"]),
        ("minutes = 0.9, ues-minutes = 0.1, MINUTES = 0.2", ["failed"]),
        ("invoices = 0.1", ["error"]),
        ("minuts = 0.1", ["error"]),
    ],
)
def test_recall_floors_hold_even_while_misses_are_accepted(repo, floors, verdicts):
    repo.write("ues.toml", f"[cases]\nrecall_floors = {{ {floors} }}")
    repo.cases(
        {"prompt": repo.MINUTES, "include": ["minutes"]},
        {"prompt": repo.UNRELATED, "include": ["minutes"]},
        {"prompt": repo.CALENDAR, "include": ["calendar"]},
    )
    rows = [row for row in repo.results(update=True) if row.kind == "recall"]
    assert [row.status for row in rows] == verdicts
    assert not any(row.accepted for row in rows)


@pytest.mark.parametrize(
    ("floor", "message"),
    [
        ("minutes = 0.5", ""),
        (
            "minutes = 0.6",
            "minutes fired for 1 of its 2 prompts: a recall of 50%, under its floor of 60%",
        ),
        ("calendar = 0.5", "calendar has a recall floor, and no case to count"),
        ("zebra = 0.5", "cases.recall_floors: unknown skill 'zebra'"),
    ],
)
def test_a_floor_says_why_it_does_not_hold(repo, floor, message):
    repo.write("ues.toml", f"[cases]\nrecall_floors = {{ {floor} }}")
    repo.cases(*({"prompt": p, "include": ["minutes"]} for p in (repo.MINUTES, repo.UNRELATED)))
    [row] = [row for row in repo.results() if row.kind == "recall"]
    assert (row.file, row.message) == ("ues.toml", message)


def test_a_floor_for_all_skills_is_an_error_when_the_cases_are_gone(repo):
    (repo.root / "ues.toml").unlink()
    repo.write("pyproject.toml", '[tool.ues.cases]\nrecall_floors = { "*" = 0.5 }')
    [row] = [row for row in repo.results() if row.kind == "recall"]
    assert (row.file, row.status) == ("pyproject.toml", "error")


def test_a_named_floor_is_an_error_when_the_cases_are_gone(repo):
    repo.write("ues.toml", "[cases]\nrecall_floors = { minutes = 0.5 }")
    rows = [(row.case, row.status) for row in repo.results() if row.kind == "recall"]
    assert rows == [("recall-of-minutes", "error")]
