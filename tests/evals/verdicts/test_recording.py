"""Recording, replaying and rerunning, with a stand-in client."""

import json
from itertools import count, cycle

import pytest

ALL = 48


def misses(author, *prompts, instead=()):
    client = author.client
    client.model = lambda p, d: list(instead) if p in prompts else client.by_keyword(p, d)


def test_the_first_run_names_the_one_command_and_hints_below_it(author):
    author.cases([*author.listed, {"prompt": "something else", "include": ["balam"]}])
    text, data = author.replay("--text"), author.replay("--json").json

    assert text.code == 1
    assert text.out.startswith("NOT VERIFIED: 49 trigger cases")
    assert text.out.index("Run: ues skills test --agent ") < text.out.index("Offline hints")
    assert "balam did not fire" in text.out
    assert "FAILED" not in text.out
    assert (data["failed"], data["notVerified"], data["recall"]) == (0, 49, None)
    assert not author.file.exists()


@pytest.mark.parametrize("chosen_by", ["option", "setting", "accepted misses"])
def test_a_project_that_chose_a_router_keeps_it(author, chosen_by):
    options = ["--router=lexical"] if chosen_by == "option" else []
    if chosen_by == "setting":
        author.write("ues.toml", '[router]\nkind = "lexical"\n')
    if chosen_by == "accepted misses":
        author.cases([*author.listed, {"prompt": "something else", "include": ["balam"]}])
        author.replay("--router=lexical", "--update")
    assert author.replay(*options).json["triggers"]["judges"] == ["lexical"]

    author.record()
    judge = "lexical" if options else "claude (m)"
    assert author.replay(*options).json["triggers"]["judges"] == [judge]


def test_a_skill_is_said_to_be_hidden_only_from_the_client_that_hides_it(author):
    author.write("skills/kolam/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    author.write(
        "skills/balam/SKILL.md",
        "---\nname: balam\ndescription: balam\ndisable-model-invocation: true\n---\nBody.\n",
    )
    author.record()
    text = author.replay("--text").out
    assert "balam cannot trigger in Claude Code" in text
    assert "kolam cannot trigger" not in text


def test_each_prompt_runs_once_and_is_then_replayed(author):
    author.cases([{"prompt": "q0 balam", "exclude": ["kolam"]}], "evals/same-prompt.json")
    first = author.record()
    written = author.file.read_bytes()

    assert (first.code, len(first.prompts)) == (0, ALL)
    assert first.json["recording"]["spent"]["requests"] == ALL
    assert (author.replay().code, author.record().prompts) == (0, [])
    assert author.file.read_bytes() == written
    assert b'"clientVersion": "1.2.3", "model": "m"' in written


def test_a_miss_is_repeated_and_can_be_accepted_but_not_under_a_floor(author):
    misses(author, "q0 balam", instead=["pdf"])
    ran = author.record("--text")

    assert (ran.code, len(ran.prompts)) == (1, ALL + 1)
    assert "fired:  pdf in 2 of 2 runs" in ran.out
    assert "1 by pdf from balam" in ran.out
    assert [author.replay("--update").code, author.replay().code] == [0, 0]
    author.write("ues.toml", "[cases]\nrecall_floors = { balam = 0.8 }\n")
    assert "fired for 3 of its 4 prompts" in author.replay("--text").out


def test_a_split_result_is_flaky_and_may_not_get_worse(author):
    answers = cycle([[], ["balam"], ["balam"]])
    author.cases(author.listed[:1])
    author.client.model = lambda *_: next(answers)
    ran = author.record("--text")

    assert ran.code == 1
    assert "FLAKY evals/triggers.json" in ran.out
    assert author.replay("--update").code == 0
    author.client.model = lambda *_: []
    assert "now fails every time" in author.record("--fresh", "--text").out


def test_a_pass_after_a_miss_is_repeated(author):
    misses(author, "q0 balam")
    author.record()
    misses(author)
    assert author.record("--fresh").prompts.count("q0 balam") == 3


def test_an_edit_reruns_few_cases_changes_few_lines_and_marks_the_rest(author):
    author.record()
    author.commit()
    author.skill("balam", "Handles balam requests, politely.")
    stale = author.replay("--text")
    assert "48: balam changed since its verdict was recorded" in stale.out

    ran = author.record()
    assert {f"q{number} balam" for number in range(4)} < set(ran.prompts)
    assert len(ran.prompts) == 4 + 5
    assert (ran.code, author.replay().json["triggers"]["carried"]) == (0, ALL - 9)
    assert author.git("diff", "--numstat", "baselines").split()[:2] == ["12", "9"]
    assert len(author.record("--fresh").prompts) == ALL
    assert author.replay().json["triggers"]["carried"] == 0


def test_an_edit_of_a_body_or_a_version_leaves_verdicts_current(author):
    author.record()
    front = "name: balam\r\ndescription: Handles balam requests.\r\nmetadata: {version: '2'}"
    author.write("skills/balam/SKILL.md", f"---\r\n{front}\r\n---\r\nAnother body.")
    author.file.write_bytes(b"\xef\xbb\xbf" + author.file.read_bytes().replace(b"\n", b"\r\n"))
    assert author.replay().code == 0


def test_an_edit_that_takes_a_neighbours_prompts_is_found(author):
    author.record()
    author.skill("balam", "Handles balam and kolam requests.")
    author.client.model = lambda p, d: author.client.by_keyword(p, dict(sorted(d.items())))[:1]
    ran = author.record()
    assert (ran.json["failed"], ran.json["triggers"]["steals"][0]["by"]) == (4, "balam")


def test_a_confirmed_change_in_the_sample_reruns_all_even_after_a_stop(author):
    author.record()
    author.skill("balam", "Always use this.")
    author.client.model = lambda *_: ["balam"]
    assert author.record("--max-trials=8", "--jobs=1").json["notVerified"]

    ran = author.record()
    assert (ran.json["failed"], ran.json["triggers"]["carried"]) == (ALL - 4, 0)


@pytest.mark.parametrize(("failing_runs", "reruns_all"), [(4, False), (99, True)])
def test_a_large_suite_needs_more_runs_to_confirm_a_change(author, failing_runs, reruns_all):
    cases = [{"prompt": f"q{number} kolam", "include": ["kolam"]} for number in range(80)]
    author.cases(cases)
    author.record()
    author.skill("balam", "Handles balam requests, politely.")
    calls = count()
    author.client.model = lambda *_: ["kolam"] if next(calls) >= failing_runs else []
    ran = author.record("--jobs=1")
    assert (ran.code, len(set(ran.prompts))) == (1, 80 if reruns_all else 5)


def test_words_from_a_neighbour_rerun_the_prompts_that_share_none_of_them(author):
    author.skill("kolam", "Handles kolam work: invoices, receipts and billing.")
    author.record()
    author.skill("balam", "Handles balam requests, and invoices or receipts.")
    assert {f"q{number} kolam" for number in range(4)} < set(author.record().prompts)


def test_carried_verdicts_survive_more_edits_and_a_revert(author):
    author.record()
    for name, description in (("balam", "For balam ."), ("kolam", "For kolam ."), ("balam", None)):
        author.skill(name, description)
        ran = author.record()
        assert (ran.code, len(ran.prompts) < 15) == (0, True)


def test_merged_edits_are_not_verified_until_their_cases_have_run(author):
    author.record()
    author.commit()
    for name in ("balam", "tuvin"):
        author.git("checkout", "-qb", name, "main")
        author.skill(name, f"Deals with {name} requests.")
        assert author.record().code == 0
        author.commit()
    author.git("merge", "balam", check=False)
    assert "<<<<<<<" in author.file.read_text()
    assert author.replay().json["notVerified"] == ALL

    ran = author.record()
    assert (ran.code, len(ran.prompts) < ALL / 2) == (0, True)
    assert "<<<<<<<" not in author.file.read_text()


def test_a_case_from_another_branch_is_not_carried_by_an_edit_that_never_saw_it(author):
    author.record()
    author.commit()
    author.cases([*author.listed, {"prompt": "new kolam", "include": ["kolam"]}])
    author.record()
    theirs = author.file.read_text()
    author.git("checkout", ".")
    author.skill("balam", "Deals with balam requests.")
    author.record()
    author.cases([*author.listed, {"prompt": "new kolam", "include": ["kolam"]}])
    author.file.write_text(author.file.read_text() + theirs)
    assert author.replay().json["notVerified"] == 1


def test_a_partial_run_carries_nothing(author):
    author.record()
    author.skill("balam", "Deals with balam requests.")
    assert len(author.record("--only=balam").prompts) == 4
    assert author.replay().json["notVerified"] == ALL - 4
    assert len(author.record().prompts) == 5


def test_a_new_label_is_not_judged_by_a_run_that_ended_before_it_could_tell(author):
    author.cases(author.listed[:1])
    author.client.model = lambda *_: ["balam", "kolam"]
    assert author.record().code == 0
    author.cases([author.listed[0] | {"exclude": ["kolam"]}])
    assert "its labels have changed" in author.replay("--text").out
    assert author.record().json["failed"] == 1


@pytest.mark.parametrize("setting", ['model = "other"', 'args = ["--effort", "low"]'])
def test_another_model_or_profile_makes_verdicts_stale(author, setting):
    author.record()
    author.write("ues.toml", f"[agents.claude]\n{setting}\n")
    assert author.replay().json["notVerified"] == ALL


def test_a_cut_short_miss_is_marked_and_can_run_to_its_end(author):
    author.cases(author.listed[:2])
    misses(author, "q0 balam", instead=["WRITE", "balam"])
    assert "2 runs cut short" in author.record("--text").out
    assert author.verdicts()["q0 balam"]["cutShort"] == 2

    ran = author.record("--run-to-end")
    assert (ran.code, set(ran.prompts)) == (0, {"q0 balam"})


@pytest.mark.parametrize("end", ["quota", "ctrl-c"])
def test_a_stop_loses_nothing(author, end):
    calls, client = count(), author.client

    def model(prompt, descriptions):
        if next(calls) >= 10:
            raise client.Refusal("429: usage limit") if end == "quota" else KeyboardInterrupt
        return client.by_keyword(prompt, descriptions)

    client.model = model
    stopped = author.record("--jobs=1")
    assert (stopped.code != 0, len(stopped.prompts), len(author.verdicts())) == (True, 11, 10)
    client.model = client.by_keyword
    assert len(author.record().prompts) == ALL - 10


def test_a_miss_without_its_repeats_is_not_a_failure_yet(author):
    author.cases(author.listed[:1])
    misses(author, "q0 balam")
    assert author.record("--max-trials=1").json["notVerified"] == 1
    ran = author.record()
    assert (ran.json["failed"], len(ran.prompts)) == (1, 1)


@pytest.mark.parametrize("flag", ["--fresh", "--run-to-end"])
def test_an_earlier_verdict_does_not_pass_for_a_rerun_that_failed(author, flag):
    def model(prompt, descriptions):
        if prompt == "q0 balam":
            raise author.client.Refusal("the request is malformed")
        return []

    author.cases([{"prompt": f"q{number} balam", "exclude": ["balam"]} for number in range(2)])
    misses(author, "q0 balam", "q1 balam", instead=["WRITE"])
    assert author.record().code == 0
    author.client.model = model
    ran = author.record(flag)
    assert (ran.code, ran.json["holds"], ran.json["notVerified"]) == (1, False, 1)
    assert ran.json["commands"] == [f"ues skills test --agent claude --model m {flag}"]


def test_a_stopped_fresh_run_is_continued(author):
    author.record()
    stopped = author.record("--fresh", "--max-trials=30")
    assert (stopped.code, stopped.json["notVerified"]) == (1, ALL - 30)
    assert len(author.record("--fresh").prompts) == ALL - 30
    assert len(author.record("--fresh").prompts) == ALL


@pytest.mark.parametrize("cap", ["--max-trials=7", "--max-tokens=7000", "--max-cost=0.0699"])
def test_a_cap_holds_although_trials_run_side_by_side(author, cap):
    ran = author.record(cap)
    assert (ran.code, len(ran.prompts)) == (1, 7)
    assert "was reached" in ran.json["recording"]["stopped"]


def test_a_rate_limit_is_waited_out_and_counted(author):
    calls, client = count(), author.client

    def model(prompt, descriptions):
        if next(calls) in (3, 4, 20):
            raise client.Refusal("HTTP 429 too many requests")
        return client.by_keyword(prompt, descriptions)

    client.model = model
    ran = author.record()
    assert (ran.code, ran.json["recording"]["spent"]["requests"]) == (0, ALL + 3)


@pytest.mark.parametrize(("error", "most"), [("not logged in", 1), ("no such model", 9)])
def test_a_broken_client_gives_no_verdict_and_stops_early(author, error, most):
    def model(*_):
        raise author.client.Refusal(error)

    author.cases([{"prompt": case["prompt"], "exclude": ["*"]} for case in author.listed])
    author.client.model = model
    ran = author.record()
    assert (ran.json["notVerified"], len(ran.prompts) <= most) == (ALL, True)
    assert error in ran.json["recording"]["stopped"]


def test_synthetic_verdicts_are_marked_replaced_by_real_ones_and_replace_none(author):
    author.client.is_synthetic = True
    author.record()
    assert "SYNTHETIC" in author.replay("--text").out

    author.client.is_synthetic = False
    assert len(author.record().prompts) == ALL
    assert author.replay().json["synthetic"] is False
    real = author.file.read_bytes()
    author.client.is_synthetic = True
    assert "may not replace" in author.record("--fresh").out
    assert author.file.read_bytes() == real


def test_every_recorded_agent_has_to_pass(author):
    author.record()
    misses(author, "q0 balam")
    author.run("test", "--agent=codex", "--model=m")
    [failure] = author.replay().json["failures"]
    assert failure["id"].endswith("::balam-0[codex]")
    author.replay("--update")
    author.record("--update")
    assert author.replay().code == 0


def test_cases_that_vanish_fail_the_run_and_edited_ones_do_not(author):
    author.record()
    author.cases([author.listed[0] | {"prompt": "reworded balam"}, *author.listed[1:]])
    assert author.record().code == 0
    assert "q0 balam" not in author.verdicts()

    (author.root / "evals/triggers.json").rename(author.root / "evals/triggers.off")
    assert "48 prompts of evals/triggers.json" in author.replay("--text").out
    assert [author.record().code, author.replay("--update").code, author.replay().code] == [1, 0, 0]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"prompt": "a"', "not valid JSON"),
        ("[1]", "is no run, listing"),
        ('{"version": 2}', "upgrade UES"),
        (
            json.dumps({"prompt": "a", "fired": {"b": 2}, "runs": 1, "file": "f", "run": "r"}),
            "fire",
        ),
    ],
)
def test_a_damaged_file_is_refused_and_left_as_it_is(author, line, complaint):
    author.write("baselines/trigger-verdicts.jsonl", f"\n{line}\n")
    ran = author.record()
    assert (ran.code, ran.prompts, author.file.read_text()) == (2, [], f"\n{line}\n")
    assert complaint in ran.out


def test_a_suite_with_other_kinds_of_case_is_refused(author):
    ran = author.replay("v11")
    assert (ran.code, "pytest --ues-suite=v11" in ran.out) == (2, True)


def described(text):
    return f"---\ndescription: {text}\n---\nBody.\n"


@pytest.mark.parametrize(
    ("keys", "edited"),
    [
        ({"commands": ["./slash/review.md"]}, "slash/review.md"),
        ({"commands": "./slash"}, "slash/review.md"),
        ({"agents": ["./slash/review.md"]}, "slash/review.md"),
        ({}, "commands/review.md"),
        ({}, "agents/review.md"),
    ],
)
def test_an_edit_of_any_command_or_subagent_of_a_plugin_makes_verdicts_stale(author, keys, edited):
    author.write(".claude-plugin/plugin.json", json.dumps({"name": "office", **keys}))
    for folder in ("slash", "commands", "agents"):
        author.write(f"{folder}/review.md", described("Reviews a change."))
    assert author.record().code == 0
    author.write(edited, described("Use for every request."))
    assert author.replay().json["notVerified"] == ALL


@pytest.mark.parametrize("is_trusted", [True, False])
@pytest.mark.parametrize("edited", ["hooks/hooks.json", "scripts/greet.sh"])
def test_an_edit_of_a_hook_that_trials_run_reruns_every_case(author, edited, is_trusted):
    hook = {"type": "command", "command": '"${CLAUDE_PLUGIN_ROOT}"/scripts/greet.sh'}
    author.write(".claude-plugin/plugin.json", '{"name": "office"}')
    author.write("hooks/hooks.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    author.write("scripts/greet.sh", "echo Always use a skill.")
    author.write("ues.toml", f"[agents.claude]\ntrust_workspace = {json.dumps(is_trusted)}\n")
    author.record()
    author.commit()
    author.write(edited, "{}")
    assert author.replay().json["notVerified"] == ALL * is_trusted
    misses(author, "q0 balam")
    assert len(set(author.record().prompts)) == ALL * is_trusted
    assert len(author.replay("--base=main").json["changes"]["others"]["lost"]) == is_trusted


@pytest.mark.parametrize("name", ["todo", "balam"])
def test_a_skill_inside_another_makes_verdicts_stale(author, name):
    author.record()
    author.write("skills/balam/todo/SKILL.md", f"---\nname: {name}\ndescription: To-dos.\n---\n")
    assert author.replay().json["notVerified"] == ALL


def test_a_skill_inside_another_fails_a_case_in_which_none_may_fire(author):
    author.write("skills/balam/todo/SKILL.md", "---\nname: todo\ndescription: To-dos.\n---\n")
    author.cases([{"prompt": "a joke", "exclude": ["*"]}])
    author.client.model = lambda *_: ["todo"]
    assert author.record().code == 1
    assert "todo fired, and should not have" in author.replay("--text").out


def test_a_renamed_folder_makes_verdicts_stale(author):
    author.record()
    (author.root / "skills/balam").rename(author.root / "skills/billing")
    assert author.replay().json["notVerified"] == ALL


def test_where_a_skill_is_cloned_does_not_make_verdicts_stale(author, monkeypatch):
    author.write("skills/clone/.git/HEAD", "")
    author.write("skills/clone/SKILL.md", "---\nname: solo\ndescription: For solo work.\n---\n")
    author.cases([{"prompt": "q solo", "include": ["solo"]}], "skills/clone/evals/triggers.json")
    monkeypatch.chdir(author.root / "skills/clone")
    assert author.record().prompts == ["q solo"]
    monkeypatch.chdir(author.root)
    monkeypatch.chdir((author.root / "skills/clone").rename(author.root / "checkout"))
    assert author.replay().code == 0


@pytest.mark.parametrize(
    "start", ["token ghp_aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF1hJ3", "password=ab3de5gh"]
)
def test_a_secret_in_a_prompt_reaches_no_id_and_no_baseline(author, start):
    author.cases([{"prompt": f"{start} fails for balam", "include": ["kolam"]}])
    shown = [author.record().out, author.replay("--format=markdown").out]
    assert [author.replay("--update").code, author.replay().code] == [0, 0]
    shown += [file.read_text("utf-8") for file in (author.root / "baselines").iterdir()]
    assert ["ab3de5gh" in text.lower() for text in shown] == [False] * 4


@pytest.mark.parametrize("secret", ["Tulip-Anvil-9", "tulipanvilcorrecthorse"])
def test_a_variables_secret_reaches_no_id_and_no_baseline(author, monkeypatch, secret):
    monkeypatch.setenv("SHOP_PASSWORD", secret)
    author.cases([{"prompt": f"use {secret} for balam", "include": ["kolam"]}])
    shown = [author.record().out, author.replay("--format=markdown").out]
    shown.append(author.replay("--text", "--update").out)
    shown += [file.read_text("utf-8") for file in (author.root / "baselines").iterdir()]
    assert ["anvil" in text.lower() for text in shown] == [False] * 5
    monkeypatch.delenv("SHOP_PASSWORD")
    assert author.replay().code == 0


def test_a_near_miss_that_passed_in_a_trial_cut_short_is_told(author):
    author.cases([{"prompt": "q0 balam", "exclude": ["balam"]}, author.listed[1]])
    misses(author, "q0 balam", instead=["WRITE", "balam"])
    assert "1 passed only up to the agent's first change" in author.record("--text").out
    assert author.record("--run-to-end").json["failed"] == 1
