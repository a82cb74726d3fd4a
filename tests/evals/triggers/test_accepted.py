"""Accepted misses: only new ones fail."""

import json

import pytest

from ues.errors import InputError
from ues.evals.options import RunOptions
from ues.evals.triggers.accepted import FILE, Accepted, accept
from ues.evals.triggers.figures import digest
from ues.evals.triggers.suite import SkillCases
from ues.settings import Project


@pytest.fixture
def misses(repo):
    cases = [
        {"id": "a", "prompt": repo.UNRELATED, "include": ["minutes"], "exclude": ["invoices"]},
        {"id": "b", "prompt": "wax a surfboard", "include": ["calendar"]},
    ]
    repo.cases(*cases)
    update(repo)
    return cases


def update(repo, keep=lambda row: True, **options):
    return accept(Project(repo.root), filter(keep, repo.results(update=True)), **options)


def stored(repo):
    return Accepted.load(Project(repo.root)).misses.get("lexical", {}).get("evals/cases.json", {})


def new_failures(repo):
    rows = repo.results()
    return {r.case: r.message for r in rows if r.status != "passed" and not r.accepted}


def test_an_accepted_miss_is_readable_and_still_failed(repo, misses):
    assert stored(repo)["a"]["prompt"] == repo.UNRELATED
    assert stored(repo)["a"]["missed"] == ["minutes"]
    assert [row.status for row in repo.results() if row.accepted] == ["failed", "failed"]
    assert new_failures(repo) == {}
    assert update(repo) == []


def test_a_password_that_is_a_plain_word_renames_no_case(repo, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    repo.cases({"prompt": "tune postgres", "include": ["minutes"]})
    assert repo.discover()[0][0].id.startswith("tune-postgres-")


def test_an_update_names_the_new_and_the_worse_misses(repo, misses):
    repo.skill("invoices", "Tell how tall a giraffe is, as a giraffe is tall.")
    repo.cases(*misses, {"id": "c", "prompt": "peel a mango", "include": ["calendar"]})
    assert [
        line.removeprefix("newly accepted: evals/cases.json: ") for line in update(repo)[1:]
    ] == [
        "'how tall is a giraffe': minutes did not fire, invoices misfired (lexical)",
        "'peel a mango': calendar did not fire (lexical)",
    ]
    repo.cases(*({"prompt": f"peel {n}", "include": ["calendar"]} for n in range(12)))
    assert update(repo)[-1].startswith("and 2 more")


def test_with_nothing_to_accept_nothing_is_written(repo):
    assert update(repo) == []
    assert not (repo.root / FILE).exists()


def test_a_miss_that_gets_worse_is_new(repo, misses):
    repo.skill("invoices", "Tell how tall a giraffe is, as a giraffe is tall.")
    assert "worse than the miss that was accepted" in new_failures(repo)["a"]


def test_a_miss_whose_case_changed_is_new(repo, misses):
    repo.cases(misses[0] | {"prompt": "how tall is a zebra"}, misses[1])
    [(case, message)] = new_failures(repo).items()
    assert (case, "has changed" in message) == ("a", True)


def test_another_judge_has_its_own_misses(repo, misses):
    file = repo.root / FILE
    file.write_text(file.read_text().replace('"lexical"', '"model:other"'))
    assert new_failures(repo).keys() == {"a", "b"}


def test_a_fixed_miss_is_pointed_out_and_dropped_by_the_next_update(repo, misses):
    repo.skill("calendar", "Wax a surfboard, with surfboard wax.")
    assert "now pass: 1" in digest(repo.results(), update_command="")[-1]
    assert "(0 added, 1 dropped)" in update(repo)[0]
    assert stored(repo).keys() == {"a"}


def test_a_filtered_run_keeps_the_entries_of_cases_that_did_not_run(repo, misses):
    update(repo, keep=lambda row: row.case == "a")
    assert stored(repo).keys() == {"a", "b"}


def test_a_complete_run_drops_deleted_cases_but_not_those_of_a_broken_file(repo, misses):
    repo.write("evals/cases.json", '{"cases": [{"prompt": ')
    update(repo, complete=True)
    assert stored(repo).keys() == {"a", "b"}
    repo.cases(misses[0])
    update(repo, complete=True)
    assert stored(repo).keys() == {"a"}


def test_an_error_is_never_accepted(repo):
    repo.cases({"id": "a", "prompt": "p", "include": ["unknown"]})
    assert update(repo) == []
    assert new_failures(repo).keys() == {"a"}


def test_a_miss_of_one_more_skill_is_new_and_an_accepted_misfire_is_not(repo):
    labels = {"include": ["minutes", "invoices"], "exclude": ["calendar"]}
    repo.cases({"id": "a", "prompt": f"{repo.MINUTES}, then {repo.CALENDAR}", **labels})
    update(repo)
    [row] = [row for row in repo.results() if row.accepted]
    assert row.message == "invoices did not fire; calendar fired, and should not have"
    repo.skill("minutes", "Sort stamps.", extra="disable-model-invocation: true\n")
    assert "worse than the miss" in new_failures(repo)["a"]
    assert not any("worse" in row.message for row in repo.results(update=True))


def test_entries_go_with_their_files_and_the_rest_stay_in_order(repo, misses):
    repo.cases({"prompt": "où", "include": ["minutes"]}, name="evals/a.json")
    for name in ("mail", "alarm", "zoo"):
        repo.skill(name, "")
        update(repo)
    (repo.root / "skills/zoo/SKILL.md").unlink()
    assert "(0 added, 1 dropped)" in update(repo, keep=lambda row: False)[0]
    text = (repo.root / FILE).read_text(encoding="utf-8")
    assert '"où"' in text
    assert [*json.loads(text)["misses"]["lexical"]] == ["evals/a.json", "evals/cases.json"]
    assert [*json.loads(text)["lint"]] == ["skills/alarm/SKILL.md", "skills/mail/SKILL.md"]
    (repo.root / "evals/cases.json").unlink()
    update(repo)
    assert stored(repo) == {}


def test_only_an_update_run_accepts_and_a_mended_lint_error_is_dropped(repo, misses):
    repo.skill("mail", "")
    assert accept(Project(repo.root), repo.results()) == []
    update(repo)
    assert new_failures(repo) == {}
    repo.skill("mail", "Send mail.")
    update(repo)
    repo.skill("mail", "")
    assert new_failures(repo).keys() == {"lint"}


def test_an_update_does_not_point_out_what_it_drops(repo, misses):
    repo.skill("calendar", "Wax a surfboard, with surfboard wax.")
    assert "now pass" not in "".join(digest(repo.results(update=True), update_command=""))


def test_a_bundled_suite_neither_reads_nor_writes_the_baseline(repo):
    repo.write(str(FILE), "damaged")
    file = repo.write("c.json", [{"prompt": repo.UNRELATED, "include": ["git-safety"]}])
    suite = SkillCases(RunOptions(project=Project(repo.root), update=True), bundled=True)
    outcome = suite.read(file)[0].judge()
    assert (outcome.status, outcome.accepted) == ("failed", False)


def test_lint_errors_are_accepted_one_by_one(repo, cli):
    file = repo.skill("mail", "")
    assert "fix:" in new_failures(repo)["lint"]
    update(repo)
    assert new_failures(repo) == {}
    assert cli("skills", "lint").code == 0
    file.write_text("\n" + file.read_text())
    assert "misplaced-frontmatter" in new_failures(repo)["lint"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": "1"}, "'version' is missing or damaged"),
        ({"misses": {"lexical": {"f": {"a": {"prompt": "p"}}}}}, "'missed' is missing"),
        ({"version": 2}, "a newer version than this UES reads"),
        (
            {"misses": {"j": {"f": {"a": {"prompt": "p", "missed": [[]]}}}}},
            "'missed' is missing or",
        ),
        ({"lint": {"f": 1}}, "should be an object"),
    ],
)
def test_a_damaged_or_newer_baseline_is_refused(repo, misses, change, complaint):
    repo.write(str(FILE), json.loads((repo.root / FILE).read_text()) | change)
    with pytest.raises(InputError, match=complaint):
        repo.results()
