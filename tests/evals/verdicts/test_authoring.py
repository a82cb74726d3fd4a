"""`ues skills draft` and `ues skills improve`, with a stand-in client."""

import json
import random
import re
from itertools import count

import pytest

from ues.agents.profile import Profile
from ues.evals.authoring.descriptions import with_description
from ues.evals.authoring.improving import sign_test
from ues.skills.reader import read_skill

AGENT = ("--agent=claude", "--model=m")
BETTER = "Handles balam and zorp requests."


def answers(author, *proposals, drafted=("balam", "zorp")):
    """Drafts prompts that end in each of `drafted` in turn, and proposes these descriptions."""
    numbers = count()

    def answer(instructions, question):
        if "<results>" in question:
            return json.dumps({"diagnosis": "It omits zorp.", "descriptions": proposals})
        fires, near = map(int, re.search(r"Write (\d+) .* and (\d+) near", question).groups())
        reply = {
            "should_fire": [f"w{next(numbers)} {drafted[n % len(drafted)]}" for n in range(fires)],
            "near_misses": [{"prompt": f"w{next(numbers)} kolam"} for _ in range(near)],
        }
        return f"Here you are:\n```json\n{json.dumps(reply)}\n```"

    author.client.answer = answer


def changed(author):
    return author.git("status", "--porcelain").split()[1::2]


def test_draft_drops_echoes_marks_the_rest_and_writes_only_when_asked(author):
    author.skill("balam", "Reconcile supplier invoices against purchase orders and the ledger.")
    author.commit()
    kept = "Acme billed us $4,200: but we only signed off on $3,900 #urgent"
    reply = {
        "should_fire": ["Reconcile my supplier invoices", "use the balam skill", "q0 balam", kept],
        "near_misses": [{"prompt": "design an invoice logo", "belongs_to": "kolam"}],
    }
    author.client.answer = lambda *_: json.dumps(reply)
    shown = author.run("draft", "balam", *AGENT).json

    assert [case["prompt"] for case in shown["cases"]] == [kept, "design an invoice logo"]
    assert (len(shown["dropped"]), changed(author)) == (3, [])
    assert author.run("draft", "balam", *AGENT, "--write").json["cases"] == shown["cases"]
    assert len(author.client.questions) == 1
    assert (author.root / "evals/balam.drafted.yaml").read_text().count("model-written by") == 2
    assert kept in author.record().prompts


def test_a_reply_that_is_no_json_is_asked_for_once_more(author):
    author.client.answer = lambda *_: "I would rather not."
    ran = author.run("draft", "balam", *AGENT)
    assert (ran.code, len(author.client.questions)) == (2, 2)
    assert "I would rather not." in ran.out


def test_a_real_gain_is_proved_on_cases_that_the_proposer_never_saw(author):
    author.commit()
    answers(author, "Handles balam matters.", BETTER)
    shown = author.run("improve", "balam", *AGENT).json
    result = shown["result"]

    assert (result["status"], result["description"], changed(author)) == ("improved", BETTER, [])
    assert f"+description: {BETTER}\n" in shown["diff"]
    assert (len(result["heldOut"]["won"]) >= 5, result["neighbours"]["cases"]) == (True, 20)
    seen = "".join(question for question in author.client.questions if "<results>" in question)
    assert not [prompt for prompt in result["heldOut"]["won"] if f": {prompt}\n" in seen]

    again = author.run("improve", "balam", *AGENT, "--write")
    assert (again.prompts, changed(author)) == ([], ["skills/balam/SKILL.md"])
    assert read_skill(author.root / "skills/balam/SKILL.md").description == BETTER


def test_a_gain_at_a_neighbours_cost_is_refused(author):
    answers(author, "Handles balam and zorp and tuvin requests.")
    author.client.model = lambda p, d: author.client.by_keyword(p, dict(sorted(d.items())))[:1]
    shown = author.run("improve", "balam", *AGENT, "--write").json

    assert (shown["diff"], shown["written"]) == (None, False)
    assert "takes 4 prompts from other skills" in shown["result"]["reason"]


@pytest.mark.parametrize(
    ("broken", "drafted", "status"),
    [("q0 balam", ["balam"], "nothing-to-improve"), ("q0 tuvin", ["balam", "zorp"], "improved")],
)
def test_a_case_that_gave_an_error_is_not_taken_for_unharmed(author, broken, drafted, status):
    def model(prompt, descriptions):
        if prompt == broken:
            raise author.client.Refusal("the request is malformed")
        return author.client.by_keyword(prompt, descriptions)

    author.cases(author.listed[:4] + author.listed[-8:])
    answers(author, BETTER, drafted=drafted)
    author.client.model = model
    ran = author.run("improve", "balam", *AGENT, "--write")
    assert (ran.code, ran.json["result"]["status"], ran.json["written"]) == (1, "stopped", False)

    author.client.model = author.client.by_keyword
    resumed = author.run("improve", "balam", *AGENT)
    assert (resumed.json["result"]["status"], set(resumed.prompts)) == (status, {broken})


def test_a_gain_on_the_seen_cases_alone_is_refused(author):
    answers(author)
    draft = author.client.answer

    def memorise(instructions, question):
        wrong = re.findall(r"WRONG .*: (w\d+)", question)
        if not wrong:
            return draft(instructions, question)
        return json.dumps({"descriptions": [f"Handles balam and {' '.join(wrong)} too."]})

    author.client.answer = memorise
    author.client.model = lambda p, d: [n for n in d if {*p.split()} & {*d[n].split()}]
    result = author.run("improve", "balam", *AGENT).json["result"]
    assert (result["status"], result["heldOut"]["won"]) == ("not-proved", [])


def test_noise_is_not_taken_for_a_gain(author):
    chance = random.Random(1)
    answers(author, "Handles balam things.", "Does balam work.", drafted=["balam"])
    author.client.model = lambda p, d: author.client.by_keyword(p, d) * (chance.random() < 0.7)
    shown = author.run("improve", "balam", *AGENT, "--jobs=1").json
    assert (shown["result"]["status"], shown["diff"]) == ("not-proved", None)


def test_a_skill_that_passes_everything_costs_one_trial_a_case(author):
    answers(author, drafted=["balam"])
    ran = author.run("improve", "balam", *AGENT)
    assert (ran.json["result"]["status"], len(ran.prompts)) == ("nothing-to-improve", 42)


def test_a_skill_that_cannot_load_is_a_fault_of_the_setup_and_not_a_recall_of_zero(author):
    answers(author, BETTER)
    author.client.model = lambda *_: []
    ran = author.run("improve", "balam", *AGENT)
    assert (ran.code, len(ran.prompts)) == (2, 43)
    assert "even when a prompt asks for it by name" in ran.out


def test_nothing_is_spent_on_a_client_that_shows_no_descriptions(author, monkeypatch):
    monkeypatch.setattr(type(author.client), "profile", Profile(client="codex", model="m"))
    ran = author.run("improve", "balam", *AGENT)
    assert (ran.code, ran.prompts, author.client.questions) == (2, [], [])
    assert "only the names of skills" in ran.out


def test_a_cap_stops_the_search_and_nothing_is_paid_for_twice(author):
    answers(author, BETTER)
    whole = len(author.run("improve", "balam", *AGENT).prompts)
    for file in (author.root / ".ues-cache/authoring").iterdir():
        file.unlink()
    stopped = author.run("improve", "balam", *AGENT, "--max-trials=50")
    assert (stopped.code, stopped.json["result"]["status"]) == (1, "stopped")

    resumed = author.run("improve", "balam", *AGENT)
    assert (resumed.json["result"]["status"], len(resumed.prompts)) == ("improved", whole - 50)


def test_the_sign_test():
    assert [sign_test(5, 0), sign_test(4, 0), sign_test(0, 0)] == [1 / 32, 1 / 16, 1]


@pytest.mark.parametrize("typed", ["Old.", '"Old."', ">-\n  Old\n\n  text.", "Old\n  text."])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_only_the_description_is_rewritten(tmp_path, typed, ending):
    layout = "\ufeff---\nname: a\ndescription: {}\n\n# why\nlicense: MIT\n---\ndescription: body\n"
    file = tmp_path / "SKILL.md"
    file.write_bytes(layout.format(typed).replace("\n", ending).encode())
    edited = with_description(read_skill(file), "Use when: é #1")
    assert edited == layout.format('"Use when: é #1"').replace("\n", ending)
