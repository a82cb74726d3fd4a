"""Finding case files in a repository, and the skills that they mean."""

import os

import pytest

from ues.errors import UesError

BARE_LIST = [{"query": "a", "should_trigger": True}]


@pytest.mark.parametrize(
    ("name", "content", "skill", "how"),
    [
        ("skills/minutes/calendar.json", [BARE_LIST[0] | {"skill": "invoices"}], "invoices", ""),
        (
            "skills/minutes/calendar.json",
            {"skill": "invoices", "queries": BARE_LIST},
            "invoices",
            "the file's field",
        ),
        ("skills/minutes/evals/calendar.json", BARE_LIST, "minutes", "the enclosing skill"),
        ("evals/minutes/calendar.json", BARE_LIST, "calendar", "the file's name"),
        ("evals/calendar.trigger_eval.json", BARE_LIST, "calendar", "the file's name"),
        ("evals/minutes/trigger_eval.json", BARE_LIST, "minutes", "its folder's name"),
        ("evals/trigger-cases.json", BARE_LIST, "whole", "the enclosing skill"),
        ("minutes-workspace/run/eval_set.json", BARE_LIST, "minutes", "its folder's name"),
    ],
)
def test_ties_in_their_order(repo, name, content, skill, how):
    repo.skill("whole", "The repository's own entry.").rename(repo.root / "SKILL.md")
    repo.write(name, content)
    [case], notes = repo.discover()
    assert (case.include, case.tied_by) == ((skill,), how)
    assert how in notes


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("evals/other.json", BARE_LIST, "but not which"),
        ("evals/other.json", {"skill": "minuts", "queries": BARE_LIST}, "did you mean 'minutes'"),
        ("evals/minutes.json", '[{"query": "a", "should_tr', "not valid JSON"),
        ("evals/minutes.csv", "query,should_trigger\na,1".encode("utf-16"), "not UTF-8"),
        ("skills/minutes/skillseal.yaml", "routing: [", "not valid YAML"),
        ("evals/triggers.json", {"rows": [{"say": "a", "to": "minutes"}]}, "cases.shapes"),
        ("ues.toml", '[[cases.shapes]]\nfiles = "gone/*"\nwinner = "w"', "gone/*"),
    ],
)
def test_a_file_that_cannot_be_read_or_tied_is_an_error_and_hides_no_other(
    repo, name, content, complaint
):
    repo.write(name, content)
    repo.cases({"prompt": repo.MINUTES, "include": ["minutes"]})
    broken, sound = (case.judge() for case in repo.discover()[0])
    assert (broken.status, sound.status) == ("error", "passed")
    assert complaint in broken.message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("evals/TEMPLATE.json", BARE_LIST),
        ("evals/cases.schema.json", {"properties": {"prompt": {}, "include": {}}}),
        ("evals/triggers/results.json", [BARE_LIST[0] | {"trigger_rate": 1.0}]),
        ("evals/baseline.json", {"cases": [{"id": "a", "expected_owner": "minutes"}]}),
        (".github/workflows/evals.yaml", "prompt: a\ninclude: {{ b"),
        ("evals/files/cluster.yaml", "kind: Pod\n---\nkind: Service\n"),
        ("app/triggers.json", {"cron": "daily"}),
        ("testdata/minutes.json", BARE_LIST),
        ("data/prices.csv", "item,price\ntea,3\n"),
    ],
)
def test_look_alikes_are_no_cases(repo, name, content):
    repo.write(name, content)
    cases, notes = repo.discover()
    assert cases == []
    assert "triggers were not tested" in notes


def test_files_that_are_not_run_are_counted(repo):
    repo.write("skills/minutes/evals/evals.json", {"evals": [{"id": 1, "prompt": "a"}]})
    repo.write("skills/minutes/evals/one/criteria.json", {"checklist": []})
    repo.write("tests/tasks/one.yaml", {"initial_prompt": "a"})
    repo.write("tasks/harbor/task.toml", "[agent]")
    repo.write("config/bot.yaml", "prompt: a\ninclude: [")
    repo.write("evals/old/other.json", BARE_LIST)
    repo.write("ues.toml", '[cases]\nignore = ["evals/old/"]')
    cases, notes = repo.discover()
    assert cases == []
    assert "4 files of live tasks" in notes
    assert "1 file with prompts that could not be parsed" in notes
    assert "1 file listed in cases.ignore" in notes


def test_naming_some_skills_keeps_their_cases_and_counts_the_others(repo):
    repo.write("evals/minutes.json", BARE_LIST)
    repo.write("evals/calendar.json", BARE_LIST)
    [case], notes = repo.discover(skills=(repo.root / "skills/minutes",))
    assert case.include == ("minutes",)
    assert "about other skills 1" in notes


def test_a_project_with_no_skills_has_no_skills_suite(repo):
    for file in repo.root.glob("skills/*/SKILL.md"):
        file.unlink()
    with pytest.raises(UesError, match=r"no SKILL\.md was found"):
        repo.discover()


@pytest.fixture
def plugins(repo):
    for plugin, other in (("home", "garden"), ("work", "payroll")):
        repo.write(f"plugins/{plugin}/.claude-plugin/plugin.json", {"name": plugin})
        for name in ("notes", other):
            repo.skill(name, f"Keeps {name} at {plugin}.", folder=f"plugins/{plugin}/skills")
    return repo


def rivals(case):
    return sorted(skill.id for skill in case.rivals.skills)


def test_a_name_and_its_rivals_are_those_of_the_files_own_plugin(plugins):
    cases = [{"prompt": "a", "include": ["notes"]}, {"prompt": "b", "exclude": ["*"]}]
    named, nothing = plugins.read("plugins/work/evals/cases.json", cases)
    assert rivals(named) == rivals(nothing) == ["work:notes", "work:payroll"]
    assert named.judge().evidence["include"] == ["work:notes"]


def test_an_excluded_skill_of_another_plugin_competes_so_that_it_could_fire(plugins):
    [case] = plugins.read("c.json", [{"prompt": "a", "include": "payroll", "exclude": "garden"}])
    assert {"home:garden", "work:payroll"} <= set(rivals(case))


def test_a_namesake_never_stands_in_for_the_skill_that_a_case_names(plugins):
    labels = {"include": ["payroll"], "exclude": ["home:notes"]}
    [case] = plugins.read("c.json", [{"prompt": "a", **labels}])
    assert "home:notes" in rivals(case)
    assert "work:notes" not in rivals(case)


def test_an_excluded_name_that_a_nested_skill_repeats_can_still_fire(plugins):
    plugins.skill("notes", "Sorts stamps.", folder="plugins/work/skills/payroll/parts")
    plugins.write("ues.toml", "[skills]\nnested = true")
    [case] = plugins.read("c.json", [{"prompt": "keeps notes at work", "exclude": "work:notes"}])
    assert case.judge().status == "failed"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_not_waited_for_and_a_dead_link_is_an_error(repo):
    (repo.root / "evals").mkdir()
    os.mkfifo(repo.root / "evals/pipe.json")
    (repo.root / "evals/minutes.json").symlink_to("gone.json")
    [case], _ = repo.discover()
    assert "cannot be read" in case.judge().message


@pytest.mark.parametrize(
    ("skill", "name"),
    [
        ("db-schema", "evals/db-schema.json"),
        ("pr-template", "evals/triggers/pr-template.yaml"),
        ("pr-template", "evals/triggers_pr_template.json"),
        ("templates", "skills/templates/triggers.json"),
        ("weekly-report", "docs/evals/weekly-report.json"),
    ],
)
def test_cases_named_after_a_skill_are_no_template_or_result(repo, skill, name):
    repo.skill(skill, "Draw a diagram of the tables.")
    repo.cases({"id": "giraffe", "prompt": repo.UNRELATED, "include": [skill]}, name=name)
    assert [(case.id, case.judge().status) for case in repo.discover()[0]] == [
        ("giraffe", "failed")
    ]


def test_a_template_among_the_evals_is_named_as_not_run(repo):
    repo.skill("db-schema", "Draw a diagram of the tables.")
    for name in ("evals/db-schema.template.json", "docs/evals/db-schema-results.json"):
        repo.cases({"prompt": repo.MINUTES, "include": ["minutes"]}, name=name)
    cases, header = repo.discover()
    assert cases == []
    assert "not run: 1 file named as a template or schema" in header
