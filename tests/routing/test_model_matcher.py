import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle

import pytest

from ues import Catalog, Router, UesError
from ues.agents.scripted.server import ScriptedModel
from ues.routing.route import Ranked
from ues.settings import Project
from ues.skills.listing import listing
from ues.skills.skill import Skill

SKILLS = [Skill("recap", "Summarize a meeting.", body="THE BODY"), Skill("agenda", "Plan one.")]
RECAP = '{"skills": ["recap"]}'


@pytest.fixture(autouse=True)
def no_endpoint(monkeypatch):
    for name in ("UES_BASE_URL", "UES_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def answers(tmp_path):
    return tmp_path / "ues-router-answers.jsonl"


@pytest.fixture
def router(tmp_path):
    def build(skills=SKILLS, model="m"):
        return Router(Catalog(skills), "model", model=model, project=Project(tmp_path))

    return build


@pytest.fixture
def ask(router, monkeypatch):
    """Route one prompt while an endpoint is up that gives `reply`."""

    def run(reply, prompt="sum it up"):
        step = reply if isinstance(reply, dict) else {"say": reply}
        with ScriptedModel([step]) as server, monkeypatch.context() as patch:
            patch.setenv("UES_BASE_URL", server.url)
            return router().route(prompt), server.requests

    return run


def test_no_model_is_called_unless_one_is_named():
    with pytest.raises(UesError, match="needs a model"):
        Router(Catalog(SKILLS), "model")


def test_the_model_sees_the_hosts_listing_and_no_body(ask):
    route, [request] = ask(RECAP)
    system, user = (message["content"] for message in request.body["messages"])
    assert listing(SKILLS).text in system
    assert "THE BODY" not in system
    assert user == "sum it up"
    assert route.skills == ["recap"]
    assert route.ranked == [Ranked("recap", score=None, fired=True)]
    assert str(route.explain("agenda")) == "agenda did not fire: recap won"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"skills": []}', []),
        ('```json\n{\n "skills": ["agenda", "recap", "agenda"]\n}\n```', ["agenda", "recap"]),
        (f'<think>Not {{"skills": []}}.</think>{RECAP}', ["recap"]),
    ],
)
def test_replies_as_models_write_them(ask, reply, expected):
    assert ask(reply)[0].skills == expected


@pytest.mark.parametrize(
    "reply",
    [
        "None of them fits.",
        '{"skills": ["recap"',
        '{"skills": [1]}',
        '{"skills": null}',
        '{"skills": ["invented"]}',
        f'{RECAP} or {{"skills": []}}',
        '<think>Perhaps {"skills": []}',
        {"fail": 401},
    ],
)
def test_a_failed_or_unreadable_answer_is_an_error_and_is_not_recorded(ask, answers, reply):
    with pytest.raises(UesError):
        ask(reply)
    assert not answers.exists()


def test_an_answer_replays_with_no_endpoint_and_stays_marked_synthetic(ask, router):
    ask(RECAP, "résumé \u2028 它")
    replaying = router()
    assert replaying.route("résumé \u2028 它").skills == ["recap"]
    assert replaying.synthetic


def test_an_answer_to_another_listing_prompt_or_model_is_never_used(ask, router):
    ask(RECAP)
    edited = [SKILLS[0], replace(SKILLS[1], description="Plan a meeting.")]
    for stale, prompt in [
        (router(edited), "sum it up"),
        (router(model="other"), "sum it up"),
        (router(), "Sum it up"),
    ]:
        with pytest.raises(UesError, match="has no answer for this listing and prompt"):
            stale.route(prompt)


def test_a_call_by_name_asks_no_model(router):
    assert router().route("/agenda").skills == ["agenda"]


def test_many_writers_lose_nothing_and_agree(router, answers, monkeypatch):
    replies = cycle([RECAP, '{"skills": []}', '{"skills": ["agenda"]}'])
    prompts = [f"prompt {n}" for n in range(8)]

    def work(_):
        return [route.skills for route in router().route_many(prompts)]

    with ScriptedModel(lambda _: next(replies)) as server, ThreadPoolExecutor(4) as pool:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        first, *others = pool.map(work, range(4))
    recorded = [json.loads(line) for line in answers.read_text().splitlines()]
    assert others == [first] * 3
    assert [(line["prompt"], line["skills"]) for line in recorded] == [
        *zip(prompts, first, strict=True)
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"version": 1, "prompt": "x"}', "not a recorded answer"),
        ("<<<<<<< HEAD", "not valid JSON"),
    ],
)
def test_a_damaged_answer_file_is_named_with_its_line(router, answers, line, cause):
    answers.write_text(f"\n{line}\n")
    with pytest.raises(UesError, match=f"answers.jsonl:2: .*{cause}"):
        router().route("sum it up")


def test_a_secret_in_a_prompt_is_not_recorded_and_the_answer_still_replays(
    ask, router, answers, monkeypatch
):
    monkeypatch.setenv("SERVICE_API_KEY", key := "q7Lx92mVbT04zKpWe81s")
    ask(RECAP, prompt := f"sum it up with {key}")
    assert key not in answers.read_text()
    assert router().route(prompt).skills == ["recap"]
