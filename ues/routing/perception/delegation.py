"""Decides whether to delegate media to a capable model, and does so."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol

from ues.errors import UesError
from ues.models.endpoint import Endpoint, EndpointSettings
from ues.models.endpoint_failure import ProviderError
from ues.models.endpoint_usage import Usage
from ues.models.policy import ModelPolicy, load_policy
from ues.models.providers import general_address
from ues.models.reply import Reply, out_of_room
from ues.redaction import holds_secret
from ues.routing.perception.answer import INSTRUCTIONS, failure_of, grounded_answer
from ues.routing.perception.handoff import CAPABILITY_CLASSES, Handoff, Modality
from ues.routing.perception.media import Media, load_media, modality_by_name, with_hint
from ues.routing.perception.report import (
    CONSEQUENCES,
    NO_MORE_RETRIES,
    RETRIABLE,
    Input,
    PerceptionError,
    Report,
)
from ues.routing.perception.specialists import PerceptionSettings, Specialist, find_specialist
from ues.settings import Project


@dataclass(frozen=True)
class Caller:
    perceives: frozenset[Modality] = frozenset()
    """The capability classes of the caller's own model."""
    has_media: bool = False
    """The media itself is in the caller's context, and not just its locator."""
    heavy_work: bool = False


@dataclass(frozen=True)
class Choice:
    route: Literal["in-context", "delegate", "ask-for-locator"]
    reason: str


def choose(handoff: Handoff, caller: Caller) -> Choice:
    """Decides whether the caller should look at the media itself, or delegate."""
    named = modality_by_name(handoff.locator.value) if handoff.locator else None
    hinted = None if handoff.modality == "unknown" else handoff.modality
    modality = with_hint(named, handoff.modality) if named else hinted
    if modality is None:
        reason = "the modality is unknown, so the caller's model may lack it"
    elif modality not in caller.perceives:
        reason = f"the caller's model lacks {CAPABILITY_CLASSES[modality]}"
    elif not caller.has_media:
        reason = "the media is not in the caller's context"
    elif caller.heavy_work:
        reason = "the work is too heavy to do inline"
    else:
        return Choice("in-context", "the caller can perceive it, has it, and the work is light")
    if handoff.locator is None:
        return Choice("ask-for-locator", f"{reason}, and there is no path or URL to hand over")
    return Choice("delegate", reason)


class Chat(Protocol):
    def chat(self, messages: Sequence[Mapping[str, Any]]) -> Reply: ...


@dataclass
class _Progress:
    model: str | None = None
    attempts: int = 0
    usage: Usage | None = None
    synthetic: bool = False


@dataclass(frozen=True)
class Perceiver:
    root: Path
    """Paths are relative to this folder, and must stay inside it."""
    policy: ModelPolicy
    connect: Callable[[str], Chat]
    """Gives the client for a model's name. It must not retry by itself."""
    settings: PerceptionSettings = field(default_factory=PerceptionSettings)
    names_provider: bool = False
    """Whether `connect` gets `provider/name`. Else one address serves all, by the name alone."""

    @classmethod
    def of(cls, project: Project) -> "Perceiver":
        endpoint = project.section("endpoint", EndpointSettings).model_copy(update={"retries": 0})
        settings = project.section("perception", PerceptionSettings)
        address, _ = general_address(endpoint.base_url)
        connect = partial(Endpoint, settings=endpoint)
        return cls(project.root, load_policy(), connect, settings, names_provider=not address)

    def perceive(self, handoff: Handoff, *, retry: bool = False) -> Report:
        """Asks a model about the media. `retry` allows a second try after a transient error."""
        if holds_secret("\n".join((*handoff.questions, handoff.context))):
            raise UesError("a question or the context holds a key or a token; nothing was sent")
        locator = str(handoff.locator) if handoff.locator else None
        given = Input(locator=locator, modality_hint=handoff.modality)
        progress = _Progress()
        try:
            media = load_media(handoff.locator, handoff.modality, self.root)
            specialist = find_specialist(media.modality, self.settings, self.policy)
            progress.model = specialist.model
            reply = self._ask(specialist, handoff, media, progress, tries=2 if retry else 1)
            if reply.finish_reason in ("length", "content_filter"):
                cause = f"the reply was cut short ({reply.finish_reason})"
                cause += f": {out_of_room()}" if reply.finish_reason == "length" else ""
                raise PerceptionError("unusable_output", cause)
            answer = grounded_answer(reply.text)
        except PerceptionError as error:
            return _failed(error, given, progress)
        return Report(
            capability_status="available",
            input=given,
            basis="native",
            tools_used=(CAPABILITY_CLASSES[media.modality],),
            observations=answer.observations,
            limitations=answer.limitations,
            next_action=(next(iter(answer.next_action), "Go on with these observations."),),
            **vars(progress),
        )

    def _ask(
        self,
        specialist: Specialist,
        handoff: Handoff,
        media: Media,
        progress: _Progress,
        tries: int,
    ) -> Reply:
        request = replace(handoff, locator=media.locator, modality=media.modality)
        messages: list[dict[str, Any]] = [
            {"role": "system", "content": f"{INSTRUCTIONS}\n{specialist.instructions}".strip()},
            {"role": "user", "content": [media.part, {"type": "text", "text": request.text}]},
        ]
        model = specialist.model.partition("#")[0]
        try:
            client = self.connect(model if self.names_provider else model.partition("/")[2])
        except UesError as error:
            raise PerceptionError("unavailable_capability", str(error)) from error
        while True:
            progress.attempts += 1
            try:
                reply = client.chat(messages)
            except ProviderError as error:
                progress.usage = error.usage
                failure = failure_of(error, remote=media.locator.kind == "url")
                if failure not in RETRIABLE or progress.attempts == tries:
                    raise PerceptionError(failure, str(error)) from error
            else:
                progress.usage, progress.synthetic = reply.usage, reply.synthetic
                return reply


def _failed(error: PerceptionError, given: Input, progress: _Progress) -> Report:
    status, next_action = CONSEQUENCES[error.failure]
    retried = error.failure in RETRIABLE and progress.attempts > 1
    return Report(
        capability_status=status,
        input=given,
        basis="none",
        limitations=(str(error),),
        next_action=(NO_MORE_RETRIES if retried else next_action,),
        failure_class=error.failure,
        **vars(progress),
    )
