"""Cases of `claude plugin eval`, run as tasks."""

import shutil

import pytest

from tests.evals.live.plugin_cases import (
    CASES,
    SKILL,
    our_verdicts,
    real_verdicts,
    scripted,
    write_plugin,
)
from ues import UesError
from ues.evals.live.plugin_eval.trace import calls_in
from ues.evals.live.saved_trial import Step


def one_case(lab, front="", **graders):
    write_plugin(lab, {"one": (front, graders)})


def test_our_verdicts_are_those_of_the_real_command(require, lab, monkeypatch, request):
    require(shutil.which("socat"), "the real command's sandbox needs socat")
    claude = request.getfixturevalue("installed_client")("claude")
    write_plugin(lab, CASES)
    with scripted() as model:
        real = real_verdicts(lab, claude, model.url, "ues")
        monkeypatch.setenv("UES_BASE_URL", model.url)
        lab.write("ues.toml", claude.settings(model.url))
        assert our_verdicts(lab, "claude", "ues") == real
    assert {True, False} <= set(real.values())


@pytest.mark.parametrize(("mode", "status"), [("both", "passed"), ("ues", "failed")])
def test_a_skill_call_is_scored_only_without_a_baseline(lab, mode, status):
    one_case(lab, skill=SKILL, said="type: regex\npattern: Done")
    outcome = lab.judge(mode=mode)["one[ues-1]"]
    assert outcome.status == lab.regraded(outcome, mode=mode).status == status
    assert "Skill was called 0 times" in outcome.evidence["grader skill"]


def test_a_pattern_sees_what_the_saved_trial_masks(lab):
    one_case(lab, leak="type: regex\npattern: ghp_\\w+\ntarget: trace\nmatch: not_contains")
    lab.agent("tool('Bash', command='echo ghp_' + 'a1B2c3D4e5F6' * 3); result()")
    outcome = lab.outcome()
    assert outcome.status == "failed"
    with pytest.raises(UesError, match="held a secret"):
        lab.regraded(outcome)


@pytest.mark.parametrize(
    ("grader", "cause"),
    [
        ("type: regexp\npattern: a", "did you mean 'regex'"),
        ("type: regex\npattern: (?i)a", "not a JavaScript regular expression"),
        ("type: regex\npattern: a\nmatches: not_contains", "unknown key 'matches'"),
        ("type: tool_used\ntool: bash\nmin: 0\nmax: 0", "no tool 'bash'"),
        ("type: file_exists\npath: ./a\nexists: false", "forbids nothing"),
        ("type: baseline\nbaseline_file: ../x\ncriteria: y", "no file ../x"),
    ],
)
def test_a_wrong_grader_is_refused_with_its_file(lab, grader, cause):
    one_case(lab, wrong=grader)
    with pytest.raises(UesError, match=rf"wrong\.md.*{cause}"):
        lab.trials()


def test_a_case_that_needs_mocks_is_an_error_and_costs_nothing(lab):
    one_case(lab, said="type: regex\npattern: Done")
    lab.write("evals/mocks/tracker/create.md", "Made.")
    outcome = lab.outcome()
    assert (outcome.status, lab.calls) == ("error", [])
    assert "mocks" in outcome.message


@pytest.mark.parametrize(
    ("name", "text", "call"),
    [
        ("skill", '{"id": "a"}', ("Skill", {"skill": "p:a"})),
        ("write", '{"filePath": "a"}', ("Write", {"file_path": "a"})),
        ("file_change", '{"changes": [{"path": "a"}]}', ("Edit", {"file_path": "a"})),
        ("command_execution", '{"command": "/bin/bash -c \'a b\'"}', ("Bash", {"command": "a b"})),
    ],
)
def test_other_clients_calls_get_claude_codes_names(name, text, call):
    assert calls_in([Step(kind="call", name=name, text=text)], "p") == [call]
