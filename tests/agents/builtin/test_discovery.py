import re

import pytest

from ues.agents.scripted.script import Step


def use(name, /, **arguments):
    return "use_tool", {"name": name, "arguments": arguments}


@pytest.fixture
def skills(tmp_path, write_skill):
    minutes = write_skill(tmp_path / "minutes", "BODY: read references/form.md")
    for name, text in (("references/form.md", "THE FORM"), ("evals/evals.json", "ANSWERS")):
        (minutes / name).parent.mkdir()
        (minutes / name).write_text(text)
    return {"minutes": minutes, "baking": write_skill(tmp_path / "baking", "Knead.")}


@pytest.mark.parametrize("model", ["large", "small-1b"])
def test_a_skill_is_shown_a_level_at_a_time(play, skills, workspace, model):
    form = "$UES_SKILLS_DIR/minutes/references/form.md"
    steps = [{"skill": "minutes"}, ("read", {"path": form}), {"run": "cat $UES_SKILLS_DIR/*/*/*"}]
    played = play(steps, "Write up the minutes", skills=skills, model=model)
    levels = ("Use for minutes.", "BODY", "THE FORM")
    shown = [[level in request.text for level in levels] for request in played.requests[:3]]
    assert shown == [[True, False, False], [True, True, False], [True, True, True]]
    assert played.receipt.skills_loaded == ["minutes"]
    assert "$UES_SKILLS_DIR/minutes/" in played.hints[0]
    assert played.outputs[2] == "THE FORM"
    assert list(workspace.iterdir()) == []


def test_a_skill_that_was_not_listed_can_be_found_and_a_wrong_name_is_no_load(play, skills):
    steps = [("explore_tools", {}), use("skill", name="bakng"), use("skill", name="baking")]
    played = play(steps, "Write up the minutes", skills=skills)
    assert ["Use for baking" in request.text for request in played.requests[:2]] == [False, True]
    assert "did you mean 'baking'" in played.outputs[1]
    assert played.receipt.skills_loaded == ["baking"]
    assert 'P20 source="skill baking">\nKnead.' in played.requests[-1].text


def test_no_skill_but_those_under_test_is_seen(play, workspace, write_skill):
    write_skill(workspace / "skills" / "minutes")
    played = play([("skill", {"name": "minutes"})])
    assert (played.results[0].ok, played.receipt.skills_loaded) == (False, [])


def test_discovered_tools_count_as_themselves_and_leave_the_prefix_alone(play, workspace):
    played = play([("explore_tools", {}), use("memory_write", topic="db", content="port 5433")])
    assert "memory_write(topic, content)" in played.outputs[0]
    assert played.receipt.tools == {"explore_tools": 1, "memory_write": 1}
    assert played.requests[0].body["tools"] == played.requests[2].body["tools"]
    assert (workspace / ".ues-memory/db.md").read_text() == "port 5433\n"


def test_memory_outlasts_a_run_and_only_grows(play):
    notes = ("The port is 5433.", "Backups run at night.", "The port is 5433.")
    play([use("memory_write", topic="Data base", content=note) for note in notes])
    steps = [use("memory_read", topic="data-base.md"), use("memory_search", query="PORT number")]
    later = play([*steps, use("memory_read", topic="database")])
    assert "Topics in memory: Data-base." in later.requests[0].prompt
    assert later.outputs[:2] == [f"{notes[0]}\n{notes[1]}\n", f"Data-base: {notes[0]}"]
    assert "did you mean 'Data-base'" in later.outputs[2]


def test_long_output_is_shortened_and_can_be_fetched(play):
    def model(request):
        if request.turn == 0:
            return Step(run="seq 30000")
        ref = re.search(r"UES_EVIDENCE_REF (\S+?)\]", request.text)[1]
        fetch = Step(tool="evidence_get", arguments={"ref": ref, "start": 80_000})
        return fetch if request.turn == 1 else "Done."

    requests = play(model).requests
    assert ["\n15500\n" in request.text for request in requests] == [False, False, True]


@pytest.mark.parametrize(
    "settings", [("pyproject.toml", "[broken"), ("ues.toml", "[context]\ntier = 'small'")]
)
def test_a_workspace_has_no_say_in_the_settings(play, workspace, settings):
    (workspace / settings[0]).write_text(settings[1])
    assert "glob" in play([]).requests[0].tools


@pytest.mark.parametrize(
    ("step", "loaded"),
    [
        (("read", {"path": "$UES_SKILLS_DIR/minutes/SKILL.md"}), ["minutes"]),
        (("read", {"path": "$UES_SKILLS_DIR/absent/SKILL.md"}), []),
        ({"run": 'cat "$UES_SKILLS_DIR/minutes/SKILL.md"'}, ["minutes"]),
        ({"run": "cat minutes/SKILL.md"}, []),
    ],
)
def test_to_read_an_installed_skill_loads_it(play, workspace, write_skill, step, loaded):
    write_skill(workspace / "minutes")
    skills = {"minutes": write_skill(workspace.with_name("minutes"))}
    assert play([step], skills=skills).receipt.skills_loaded == loaded
