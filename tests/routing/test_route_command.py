import pytest

PROMPT = "summarize the meeting with its decisions and owners"


@pytest.fixture
def skills(tmp_path):
    for name, description in [
        ("recap", "Summarize a finished meeting, with its decisions, owners and action items."),
        ("agenda", "Plan the topics, timing and owners of an upcoming meeting."),
    ]:
        (tmp_path / "skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: {description}\n---\nSteps.\n"
        (tmp_path / "skills" / name / "SKILL.md").write_text(text)


def test_json_has_what_fires_and_the_ranking(cli, skills):
    result = cli("route", "-", stdin=PROMPT)
    assert result.code == 0
    assert result.json["skills"] == ["recap"]
    assert [entry["name"] for entry in result.json["ranked"]] == ["recap", "agenda"]
    assert (result.json["router"], result.json["catalog"]) == ("lexical", "project")
    assert "explanations" not in result.json


def test_explain(cli, skills):
    _, loser = cli("route", PROMPT, "--explain").json["explanations"]
    assert (loser["skill"], loser["rank"], loser["rival"]) == ("agenda", 2, "recap")
    text = cli("route", "bake bread", "--why", "agenda", "--text").out
    assert "fires: nothing\njudged by lexical, among 2 skills" in text
    assert "agenda did not fire: unranked" in text


def test_a_project_with_no_skills_gets_the_bundled_ones_and_is_told(cli, tmp_path):
    assert "bundled skills" in cli("route", PROMPT, "--text").out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "the prompt is empty"),
        (["x", "--skills", "empty"], "no skill to route in empty"),
        (["x", "--why", "agnda"], "did you mean 'agenda'"),
        (["x", "--router", "model"], "needs a model"),
        (["x", "--model", "m"], "takes no model"),
    ],
)
def test_bad_input_gets_one_line(cli, skills, tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    result = cli("route", *arguments)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert cause in result.err


def test_a_mistyped_setting_is_named(cli, skills, tmp_path):
    (tmp_path / "ues.toml").write_text('[router]\nknid = "lexical"\n')
    assert "did you mean 'kind'" in cli("route", PROMPT).err
