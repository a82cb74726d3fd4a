"""What the results of a run add up to."""

from ues.evals.triggers.figures import digest, percent, trigger_figures


def test_figures(repo):
    repo.cases(
        {"prompt": repo.MINUTES, "include": ["minutes"]},
        {"prompt": repo.CALENDAR, "include": ["minutes"]},
        {"prompt": repo.CALENDAR + ".", "exclude": ["*"]},
        {"prompt": repo.UNRELATED, "include": ["unknown"], "exclude": ["minutes"]},
    )
    results = repo.results()
    figures = trigger_figures(results)
    assert (figures["passed"], figures["failed"], figures["errors"]) == (1, 2, 1)
    assert (figures["recall"], figures["precision"], figures["unlabelledFires"]) == (0.5, 0.5, 1)
    assert figures["skills"]["calendar"]["precision"] == 0
    assert figures["skills"]["calendar"]["recall"] is None
    assert figures["skills"]["invoices"]["precision"] is None
    assert figures["steals"] == [{"by": "calendar", "from": "minutes", "prompts": 1}]
    assert figures["skillsWithoutCases"] == ["calendar", "invoices"]
    assert figures["skillsWithoutNegatives"] == ["minutes"]
    assert digest(results, update_command="AGAIN")[-1].endswith("only on new ones: AGAIN")


def test_when_nothing_fires_precision_is_undefined_and_the_set_up_is_doubted(repo):
    repo.cases(*({"prompt": f"giraffe {n}", "include": ["minutes"]} for n in range(300)))
    lines = digest(repo.results(), update_command="AGAIN")
    assert len(lines) < 12
    assert "precision undefined" in "\n".join(lines)
    assert "check the set-up" in "\n".join(lines)


def test_with_no_prompts_there_are_no_figures(repo):
    results = repo.results()
    assert trigger_figures(results) is None
    assert "triggers: not tested" in digest(results, update_command="")[-1]


def test_only_a_perfect_rate_shows_as_perfect():
    assert [*map(percent, (0.99999, 1, 0.29, None))] == ["99.9%", "100%", "29%", "undefined"]


def test_the_digest_of_a_mixed_run(repo):
    repo.skill("mail", "", extra="when-to-use: For mail.\n")
    both = f"{repo.CALENDAR}, and {repo.MINUTES}"
    invoices = "reconcile supplier invoices"
    repo.cases(
        *[{"prompt": repo.CALENDAR, "include": ["minutes"], "exclude": ["calendar"]}] * 2,
        {"prompt": repo.MINUTES, "include": ["invoices"], "exclude": ["minutes"]},
        {"prompt": repo.MINUTES, "include": ["minutes", "calendar"]},
        {"prompt": invoices, "include": ["calendar"]},
        {"prompt": both, "include": ["invoices"]},
        {"prompt": repo.UNRELATED, "include": ["minutes"]},
        {"prompt": repo.UNRELATED, "include": ["unknown"]},
    )
    assert digest(repo.results(update=True), update_command="AGAIN") == [
        "lint: 4 skills, 1 error, 1 warning",
        "  missing-description 1, misspelt-key 1; see them with: ues skills lint",
        "triggers, judged by lexical: 0 passed, 7 missed (7 accepted), 1 error",
        "  recall 12.5% (1 of 8), precision 14.2% to 57.1% "
        "(1 fire wanted, 3 excluded, 3 with no label)",
        "  missed most: minutes 3 of 4, calendar 2 of 2, invoices 2 of 2",
        "  misfired most: calendar 2, minutes 1",
        "  taken by another skill: 2 by calendar from minutes, "
        "2 by minutes from invoices, "
        "1 by invoices from calendar",
        "  no prompt that should fire: mail",
        "  no near miss: invoices",
    ]


def test_the_digest_of_a_clean_run_has_no_empty_parts(repo):
    repo.cases(*[{"prompt": repo.MINUTES, "include": ["minutes"], "exclude": ["*"]}] * 2)
    assert digest(repo.results(), update_command="AGAIN") == [
        "lint: 3 skills, 0 errors, 0 warnings",
        "triggers, judged by lexical: 2 passed, 0 missed",
        "  recall 100% (2 of 2), precision 100% (2 fires wanted, 0 excluded, 0 with no label)",
        "  no prompt that should fire: calendar, invoices",
        "  no near miss: minutes",
    ]
    assert digest([], update_command="AGAIN") == []


def test_the_set_up_is_doubted_only_when_several_prompts_fire_nothing_at_all(repo):
    def is_doubted(*cases):
        repo.cases(*cases)
        return "check the set-up" in "".join(digest(repo.results(), update_command=""))

    silent = {"prompt": repo.UNRELATED, "include": ["minutes"]}
    stray = silent | {"prompt": repo.CALENDAR}
    assert is_doubted(silent, silent)
    assert not is_doubted(silent)
    assert not is_doubted(silent, stray)
    assert not is_doubted(silent, stray | {"exclude": ["calendar"]})


def test_errors_alone_have_no_judge_and_no_rate(repo):
    repo.cases({"prompt": "a", "include": ["unknown"]})
    assert digest(repo.results(), update_command="")[1] == "triggers: 0 passed, 0 missed, 1 error"


def test_the_worst_thief_comes_first_and_a_run_without_lint_does_not_speak_of_it(repo):
    repo.cases(
        {"prompt": repo.MINUTES, "include": ["calendar"]},
        {"prompt": repo.CALENDAR, "include": ["minutes"]},
        *[{"prompt": repo.MINUTES, "include": ["invoices"]}] * 2,
    )
    rows = [row for row in repo.results() if row.kind != "lint"]
    steals = [(steal["by"], steal["from"]) for steal in trigger_figures(rows)["steals"]]
    assert steals == [("minutes", "invoices"), ("calendar", "minutes"), ("minutes", "calendar")]
    assert digest(rows, update_command="")[0].startswith("triggers")
