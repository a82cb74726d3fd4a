import pytest


def test_a_command_of_the_original_names_what_replaces_it(cli):
    done = cli("eval", script="ocskill")
    assert (done.code, done.out) == (2, "")
    assert "ues skills test" in done.err


@pytest.mark.parametrize("command", ["task-policy", "capabilities"])
def test_a_flag_in_a_task_is_part_of_its_text(cli, command):
    words = ["add", "a", "--force", "flag", "to", "the", "payment", "screenshot"]
    assert cli(command, *words).json == cli(command, " ".join(words)).json


def test_help_groups_the_commands_by_user(cli):
    sections = {part.split(":")[0]: part for part in cli("--help").out.split("\n\n")}
    assert "\n  skills " in sections["For skill authors"]
    assert "\n  release-gate " in sections["For evals and release gates"]
