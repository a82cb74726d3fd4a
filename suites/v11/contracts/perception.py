"""Contracts of media perception. The model is scripted; all else is the real code."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ues.evals.scenario import Scenario
from ues.models.endpoint_failure import ProviderError, classify_failure
from ues.models.policy import ModelPolicy
from ues.models.reply import Reply
from ues.routing.perception.delegation import Caller, Perceiver, choose
from ues.routing.perception.handoff import Handoff
from ues.routing.perception.report import Report
from ues.routing.perception.specialists import Overlay, PerceptionSettings

PNG = b"\x89PNG\r\n\x1a\n pixels"
URL = "https://example.com/chart.png"
QUESTIONS = ("What is the peak?", "In which week?")
SEEN = {"capability_status": "available", "basis": "native", "observations": ["The peak is 9."]}


@dataclass
class Session:
    """A project with two media files, and a model that always gives `reply`."""

    scenario: Scenario
    reply: Mapping[str, Any] | ProviderError = field(default_factory=lambda: SEEN)
    specialists: dict[str, Overlay] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)
    sent: list[Any] = field(default_factory=list)

    def ask(self, locator: str | None, *, retry: bool = False) -> Report:
        root = self.scenario.workspace / "project"
        root.mkdir(exist_ok=True)
        (root / "chart.png").write_bytes(PNG)
        (root / "call.wav").write_bytes(b"RIFF....WAVE")
        policy = ModelPolicy().with_model("standard", "acme/blind").with_model("heavy", "acme/eye")
        policy = policy.with_profile("acme/eye", vision=True)
        settings = PerceptionSettings(specialists=self.specialists)
        perceiver = Perceiver(root, policy, self.connect, settings)
        return perceiver.perceive(Handoff.of(locator, QUESTIONS), retry=retry)

    def connect(self, model: str) -> "Session":
        self.models.append(model)
        return self

    def chat(self, messages: Sequence[Mapping[str, Any]]) -> Reply:
        self.sent.append(messages[-1]["content"])
        if isinstance(self.reply, ProviderError):
            raise self.reply
        return Reply(json.dumps(self.reply), (), "stop", None, synthetic=True, message={})


def refusal(status: int, message: str) -> ProviderError:
    return ProviderError(message, classify_failure(message, status))


def choice(scenario: Scenario) -> None:
    chart = Handoff.of("chart.png", QUESTIONS, "chart")
    pasted = Handoff.of(None, QUESTIONS, "chart")
    for request, caller, route, claim in (
        (chart, Caller(frozenset({"chart"}), True), "in-context", "a capable caller looks itself"),
        (chart, Caller(frozenset({"audio"}), True), "delegate", "another class does not count"),
        (chart, Caller(frozenset({"chart"})), "delegate", "a locator alone cannot be looked at"),
        (chart, Caller(frozenset({"chart"}), True, True), "delegate", "heavy work is delegated"),
        (pasted, Caller(has_media=True), "ask-for-locator", "no path is invented"),
    ):
        scenario.equal(choose(request, caller).route, route, claim)


def handoff(scenario: Scenario) -> None:
    session = Session(scenario)
    (scenario.workspace / "private.png").write_bytes(PNG)
    for locator in ("chart.png", URL, "../private.png"):
        session.ask(locator)
    scenario.equal(session.models, ["eye", "eye"], "only the project's media goes, to one who sees")
    (picture, local), (link, remote) = session.sent
    scenario.check(b64encode(PNG).decode() in picture["image_url"]["url"], "the bytes are sent")
    scenario.check(
        local["text"].startswith("@file chart.png\npath: chart.png\n"), "both channels are named"
    )
    scenario.check(all(each in local["text"] for each in QUESTIONS), "every question is asked")
    scenario.equal(link["image_url"]["url"], URL, "remote media is left for the model to fetch")
    scenario.check(remote["text"].startswith(f"url: {URL}\n"), "remote media has no @file")


def grounding(scenario: Scenario) -> None:
    report = Session(scenario).ask("chart.png")
    scenario.equal(report.observations, ("The peak is 9.",), "what was seen is reported")
    scenario.check(report.synthetic, "a scripted answer says that it is one")
    for flaw in ({"basis": "none"}, {"basis": "tool"}, {"capability_status": "uncertain"}):
        report = Session(scenario, SEEN | flaw).ask("chart.png")
        scenario.equal((report.grounded, report.observations), (False, ()), f"{flaw} is dropped")


def failures(scenario: Scenario) -> None:
    for locator, reply, failure, status, requests in (
        (None, SEEN, "missing_locator", "uncertain", 0),
        ("gone.png", SEEN, "inaccessible_local", "uncertain", 0),
        (URL, refusal(400, "cannot download it"), "inaccessible_remote", "uncertain", 1),
        ("call.wav", SEEN, "unavailable_capability", "unavailable", 0),
        ("chart.png", refusal(504, "no reply"), "timeout", "uncertain", 2),
        ("chart.png", refusal(429, "slow down"), "transient_transport", "uncertain", 2),
        ("chart.png", refusal(400, "corrupt image"), "invocation_failure", "uncertain", 1),
        ("chart.png", {"guess": 9}, "unusable_output", "uncertain", 1),
    ):
        session = Session(scenario, reply)
        report = session.ask(locator, retry=True)
        scenario.equal(
            (report.failure_class, report.capability_status, len(session.sent)),
            (failure, status, requests),
            f"{failure} is {status} after {requests} requests",
        )
    unasked = Session(scenario, refusal(429, "slow down")).ask("chart.png")
    scenario.equal(unasked.attempts, 1, "there is no retry unless the caller asks for it")


def overlay(scenario: Scenario) -> None:
    ear = Overlay(modalities=("audio",), model="acme/ear")
    session = Session(scenario, specialists={"transcriber": ear})
    scenario.check(session.ask("call.wav").grounded, "the overlay makes audio available")
    session.ask("chart.png")
    scenario.equal(session.models, ["ear", "eye"], "each modality goes to its own model")
