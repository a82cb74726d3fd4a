"""Perception through the real endpoint client, on the scripted server."""

import json
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError
from ues.models.policy import update_policy
from ues.models.policy_location import policy_file
from ues.models.reply import Reply
from ues.routing.perception import answer, delegation, media
from ues.routing.perception.delegation import Perceiver
from ues.routing.perception.handoff import Handoff, Locator
from ues.routing.perception.report import Input, Report
from ues.routing.perception.specialists import Specialist
from ues.settings import Project

PNG = b"\x89PNG\r\n\x1a\n pixels"
TOKEN = "ghp_" + "a1" * 18
SEEN = {"capability_status": "available", "basis": "native", "observations": ["A red bar."]}
SAYS_SEEN = {"say": json.dumps(SEEN)}


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    (root / "docs").mkdir(parents=True)
    (root / "docs/chart.png").write_bytes(PNG)
    (root / "ues.toml").write_text("")
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(tmp_path / "config"))
    for name in ("UES_BASE_URL", "UES_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    update_policy(
        lambda policy: policy.with_model("standard", "acme/eye#high").with_profile(
            "acme/eye", vision=True
        ),
        policy_file(),
    )
    return root


@pytest.fixture
def serve(monkeypatch):
    with ExitStack() as stack:

        def start(*steps):
            server = stack.enter_context(ScriptedModel(steps))
            monkeypatch.setenv("UES_BASE_URL", server.url)
            return server

        yield start


def ask(root, locator="docs/chart.png", modality="unknown", *, question="What is it?", retry=False):
    handoff = Handoff.of(locator, [question], modality)
    return Perceiver.of(Project(root)).perceive(handoff, retry=retry)


def test_the_command_delegates_once_from_a_subfolder(project, serve, cli, tmp_path):
    server = serve(SAYS_SEEN)
    done = cli(
        *("perceive", "chart.png", "-q", "Colour?", "-q", "Shape?", "--modality", "Chart"),
        cwd=project / "docs",
        env={"OPENCODE_CONFIG_DIR": str(tmp_path / "config")},
    )
    assert (done.code, done.json["observations"]) == (0, ["A red bar."])
    assert done.json["synthetic"] is True
    assert done.json["tools_used"] == ["chart / data-visualization analysis"]
    [request] = server.requests
    assert request.body["model"] == "eye"
    assert f"data:image/png;base64,{b64encode(PNG).decode()}" in request.text
    assert request.prompt.strip() == (
        "@file docs/chart.png\npath: docs/chart.png\nmodality: chart\n"
        "questions:\n- Colour?\n- Shape?"
    )


def test_the_command_calls_no_model_when_the_caller_can_look(cli):
    own = ("--modality", "image", "--can", "image", "--in-context")
    assert cli("perceive", "-q", "Colour?", *own).json["route"] == "in-context"
    planned = cli("perceive", "url: https://example.com/a", "-q", "Colour?", "--dry-run").json
    assert planned["handoff"].startswith("url: https://example.com/a\nmodality: unknown")


def test_the_command_exits_1_without_observations_and_2_without_a_question(cli, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    done = cli("perceive", "a.png", "-q", "Colour?")
    assert (done.code, done.json["failure_class"]) == (1, "unavailable_capability")
    assert cli("perceive", "a.png").code == 2


@pytest.mark.parametrize(
    ("step", "failure", "requests"),
    [
        ({"fail": 429}, "transient_transport", 2),
        ({"fail": 503}, "transient_transport", 2),
        ({"fail": 504}, "timeout", 2),
        ({"fail": 401}, "unavailable_capability", 1),
        ({"fail": 400, "message": "unsupported image"}, "invocation_failure", 1),
        ({"say": " "}, "unusable_output", 1),
        ({"say": "It is surely a chart."}, "unusable_output", 1),
        ({"say": json.dumps(SEEN)[:-3]}, "unusable_output", 1),
        ({"say": json.dumps(SEEN | {"observations": [" "]})}, "unusable_output", 1),
        ({"say": json.dumps(SEEN | {"observations": [{"a": 1}]})}, "unusable_output", 1),
        ({"say": json.dumps(SEEN | {"basis": "none"})}, "unusable_output", 1),
        ({"say": json.dumps(SEEN | {"observations": ["..."]})}, "unusable_output", 1),
        ({"say": '{"basis": "none", ' + json.dumps(SEEN)[1:]}, "unusable_output", 1),
        ({"say": f"<think>I might say {json.dumps(SEEN)}"}, "unusable_output", 1),
        ({"say": f"Say {json.dumps(SEEN)}?</think>I see no image."}, "unusable_output", 1),
    ],
)
def test_a_failure_is_classed_and_retried_only_if_it_may_pass(
    project, serve, step, failure, requests
):
    server = serve(step)
    report = ask(project, retry=True)
    assert (report.failure_class, len(server.requests)) == (failure, requests)
    assert report.observations == ()
    assert report.limitations[0].startswith(f"{failure}: ")
    assert ("Do not retry" in report.next_action[0]) == (requests == 2)


def test_a_reply_that_was_cut_short_is_not_grounded(project):
    cut = Reply(json.dumps(SEEN), (), "length", None, True, {})
    model = SimpleNamespace(chat=lambda _: cut)
    perceiver = replace(Perceiver.of(Project(project)), connect=lambda _: model)
    report = perceiver.perceive(Handoff.of("docs/chart.png", ["What is it?"]))
    [limitation] = report.limitations
    assert limitation.startswith("unusable_output: the reply was cut short (length)")
    assert "Raise max_output_tokens" in limitation


def test_a_retry_happens_only_on_request(project, serve):
    server = serve({"fail": 500, "times": 2}, SAYS_SEEN)
    assert (ask(project).failure_class, len(server.requests)) == ("transient_transport", 1)
    report = ask(project, retry=True)
    assert (report.grounded, report.attempts) == (True, 2)


def test_a_slow_model_is_a_timeout(project, serve):
    serve(SAYS_SEEN | {"delay_seconds": 5})
    (project / "ues.toml").write_text("[endpoint]\ntimeout_seconds = 0.1")
    assert ask(project).failure_class == "timeout"


def test_a_server_that_has_gone_is_a_transport_fault(project, monkeypatch):
    with ScriptedModel([]) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
    assert ask(project).failure_class == "transient_transport"


def test_no_endpoint_is_no_capability(project):
    report = ask(project)
    assert (report.capability_status, report.usage) == ("unavailable", None)
    assert "UES_BASE_URL" in report.limitations[0]


@pytest.mark.parametrize("wrap", ["```json\n{}\n```", "<think>a {{b}}</think>Here: {}"])
def test_a_report_is_found_in_its_wrapping(project, serve, wrap):
    serve({"say": wrap.format(json.dumps(SEEN | {"observations": "A bar.", "limitations": None}))})
    assert ask(project).observations == ("A bar.",)


@pytest.mark.parametrize(
    ("name", "content", "failure"),
    [
        ("../outside.png", PNG, "inaccessible_local"),
        (".ssh/key.png", PNG, "inaccessible_local"),
        ("keys.pdf", b"%PDF-1.4 " + TOKEN.encode(), "inaccessible_local"),
        ("notes.png", b"DATABASE=postgres", "invocation_failure"),
        ("empty.png", b"", "invocation_failure"),
    ],
)
def test_some_files_are_never_sent_nor_through_a_link(project, serve, name, content, failure):
    server = serve(SAYS_SEEN)
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_bytes(content)
    (project / "link.png").symlink_to(project / name)
    for locator in (name, "link.png", str(project / name)):
        assert ask(project, locator).failure_class == failure
    assert not server.requests


def test_media_over_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(media, "MAX_MEDIA_BYTES", 4)
    assert "larger than the limit" in ask(project).limitations[0]


def test_an_address_that_is_not_public_or_holds_a_secret_is_not_handed_over(project, serve):
    server = serve(SAYS_SEEN)
    for url in (
        f"{server.url}/a.png",
        f"{server.url.replace('127.0.0.1', 'localhost')}/a.png",
        (project / "docs/chart.png").as_uri(),
        "https://me:word@example.com/a.png",
        f"https://example.com/a.png?key={TOKEN}",
        "https://[",
    ):
        report = ask(project, url)
        assert report.failure_class == "inaccessible_remote"
        assert TOKEN not in report.limitations[0]
    with pytest.raises(UesError, match="nothing was sent"):
        ask(project, question=f"Does it show {TOKEN}?")
    assert not server.requests


def test_an_overlay_adds_a_specialist(project, serve):
    server = serve(SAYS_SEEN)
    (project / "call.wav").write_bytes(b"RIFF....WAVE")
    assert ask(project, "call.wav", "image").failure_class == "unavailable_capability"
    (project / "ues.toml").write_text(
        '[perception.specialists.ear]\nmodalities = ["audio"]\nmodel = "acme/ear"\n'
        'instructions = "Give times."'
    )
    assert ask(project, "call.wav").model == "acme/ear"
    [request] = server.requests
    assert "Give times." in request.text
    assert request.body["messages"][1]["content"][0]["input_audio"]["format"] == "wav"


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        ('a = {modalities = ["audio"]}', "needs a model"),
        ('a = {modalities = ["chart"]}\nb = {modalities = ["chart"]}', "both 'a' and 'b'"),
        ('a = {modalites = ["chart"]}', "did you mean 'modalities'"),
    ],
)
def test_a_faulty_overlay_is_refused(project, tables, complaint):
    (project / "ues.toml").write_text(f"[perception.specialists]\n{tables}")
    with pytest.raises(UesError, match=complaint):
        ask(project)


@pytest.mark.parametrize(
    ("locator", "route"), [("a.PNG", "in-context"), ("a.mp3", "delegate"), ("a", "delegate")]
)
def test_without_a_hint_the_choice_goes_by_the_files_name(locator, route):
    caller = delegation.Caller(frozenset({"image"}), has_media=True)
    assert delegation.choose(Handoff.of(locator, ["What is it?"]), caller).route == route


def test_a_hint_does_not_turn_sound_into_a_picture():
    caller = delegation.Caller(frozenset({"image"}), has_media=True)
    assert (
        delegation.choose(Handoff.of("a.mp3", ["What is it?"], "image"), caller).route == "delegate"
    )


def test_locators_are_read_with_or_without_a_label():
    assert Locator.parse("@file a.png") == Locator("path", "a.png")
    assert Locator.parse("Path:  a b.png ") == Locator("path", "a b.png")
    assert Locator.parse("C:\\shots\\a.png").kind == "path"
    assert Locator.parse("https://example.com/a").kind == "url"
    assert Locator.parse("path:") is None
    with pytest.raises(UesError, match="line break"):
        Locator.parse("a.png\nurl: https://example.com")


@pytest.mark.parametrize(("status", "basis"), [("available", "none"), ("uncertain", "native")])
def test_a_report_cannot_hold_a_baseless_observation(status, basis):
    with pytest.raises(ValueError, match="observations"):
        Report(
            capability_status=status,
            input=Input(locator=None, modality_hint="image"),
            basis=basis,
            observations=("A bar.",),
            next_action=("Go on.",),
        )


@pytest.mark.parametrize(
    ("name", "owner", "attribute", "broken"),
    [
        ("choice", delegation, "choose", lambda *_: delegation.Choice("delegate", "")),
        ("handoff", Handoff, "text", "path: chart.png"),
        ("grounding", delegation, "grounded_answer", answer._parse),
        ("failures", delegation, "RETRIABLE", {"timeout", "invocation_failure"}),
        ("overlay", delegation, "find_specialist", lambda *_: Specialist("acme/eye")),
    ],
)
def test_each_contract_fails_when_its_piece_is_broken(
    contract, monkeypatch, name, owner, attribute, broken
):
    monkeypatch.setattr(owner, attribute, broken)
    assert contract(f"perception-{name}").status == "failed"
