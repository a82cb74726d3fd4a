"""Sets up a run of the built-in agent, and gives its receipt."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Literal

from ues.agents.agent import AgentRun, RunRequest
from ues.agents.builtin.bounds import Bounds, Limit, LimitError
from ues.agents.builtin.commands import Commands, shell_environment
from ues.agents.builtin.container_files import ContainerFiles
from ues.agents.builtin.files import Files
from ues.agents.builtin.loop import ToolLoop
from ues.agents.builtin.memory import Memory
from ues.agents.builtin.model_calls import ModelCalls, Provider
from ues.agents.builtin.replies import Mask
from ues.agents.builtin.session import MaskingStore, Session, claimed
from ues.agents.builtin.skills import VARIABLE, Skills
from ues.agents.builtin.tool_calls import ToolCalls
from ues.agents.builtin.toolbox import USE, Toolbox
from ues.agents.confinement import ClientsOwnSandbox, policy_for, sandbox_for
from ues.agents.events import ContextAssembled, OnEvent
from ues.agents.loop_guard import LoopGuard
from ues.agents.observer import Observer
from ues.agents.profile import Profile
from ues.agents.receipt import ContextFigures
from ues.agents.transcript import Transcript
from ues.agents.workspace_checks import require_allowed
from ues.context.conversation import Conversation, Listener
from ues.context.engine import ContextEngine
from ues.context.telemetry import Telemetry
from ues.errors import UesError
from ues.models.endpoint import Endpoint, EndpointSettings
from ues.models.endpoint_failure import ProviderError
from ues.models.prices import Pricing
from ues.redaction import Redactor
from ues.routing.router import Router
from ues.sandbox.backend import Box, Sandbox, SandboxUsed
from ues.settings import Project
from ues.streams import Output
from ues.text import encodable

_INTERRUPTED = "error: the run was interrupted. This call may or may not have been carried out."


class BuiltinAgent:
    """Safe to run from several threads at once, each run in its own workspace."""

    def __init__(self, profile: Profile, project: Project) -> None:
        settings = project.section("endpoint", EndpointSettings)
        # Retries are ours, so that they end with the run.
        own: dict[str, object] = {"retries": 0}
        if profile.base_url:
            own |= {"base_url": profile.base_url, "api_key_env": profile.api_key_env}
        bound = bool(profile.base_url)
        endpoint = Endpoint(profile.model or "", settings.model_copy(update=own), bound=bound)
        sets_limit = "idle_timeout_seconds" in profile.model_fields_set
        timeout = profile.idle_timeout_seconds if sets_limit else settings.timeout_seconds
        self.profile = profile.model_copy(update={"base_url": endpoint.base_url})
        self._project = project
        self._pricing = Pricing.of(project, endpoint.base_url)
        self._provider = Provider(endpoint, settings.retries, timeout)

    def version(self) -> str | None:
        return installed_version("pytest-ues")

    def check(self, *, read_only: bool = False) -> SandboxUsed:
        return self._sandbox(read_only=read_only).used(cuts_network=self.profile.network == "model")

    def _sandbox(self, *, read_only: bool) -> Sandbox:
        """Its file tools keep to the workspace by themselves, so only the shell needs one."""
        has_shell = "shell" in self.profile.capabilities
        return sandbox_for(self.profile.new_client(), read_only=read_only or not has_shell)

    def run(
        self,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
        session: Path | None = None,
    ) -> AgentRun:
        """`session` is a folder in which the conversation is saved, and resumed if it is there."""
        workspace = request.workspace.resolve()
        require_allowed(self.profile, workspace)
        if request.conversation:
            session = request.conversation.folder
        is_probe = bool(request.probe and request.probe.read_only)
        is_read_only = is_probe or request.instructions is not None
        sandbox = request.access.sandbox or self._sandbox(read_only=is_read_only)
        request_digest, observer = request.digest(), Observer(on_event)
        transcript = Transcript(observer, pricing=self._pricing, model=self.profile.model)
        with ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True)
            private = Path(stack.enter_context(scratch)).resolve()
            kept = stack.enter_context(claimed(session, workspace)) if session else None
            skills = stack.enter_context(Skills.copied(request.skills, private))
            (home := private / "home").mkdir()
            policy = policy_for(self.profile, request, self._project.root, home, [])
            box = stack.enter_context(
                sandbox.open(replace(policy, read=(*policy.read, skills.files.root)))
            )
            bounds = Bounds(
                request.limiting(self.profile),
                lambda: transcript.stopped or (cancelled is not None and cancelled()),
            )
            loop = self._prepare(request, sandbox, box, kept, skills, transcript, bounds)
            ending = _run_to_its_end(loop)
            duration_ms = round(bounds.elapsed * 1000, 1)
        observer.raise_if_failed()
        receipt = transcript.receipt(
            **self.profile.receipt_facts,
            request_digest=request_digest,
            output_digest=loop.output.sha256,
            ending=ending,
            duration_ms=duration_ms,
            context=_figures(loop.conversation.telemetry),
            warnings=tuple(loop.model.warnings.values()),
            client_version=self.version(),
            sandbox=sandbox.used(cuts_network=policy.network is not None),
        )
        return AgentRun(receipt, transcript.text, tuple(observer.tools.uses))

    def _prepare(
        self,
        request: RunRequest,
        sandbox: Sandbox,
        box: Box,
        kept: Path | None,
        skills: Skills,
        transcript: Transcript,
        bounds: Bounds,
    ) -> ToolLoop:
        profile, files = request.limiting(self.profile), Files(box.policy.workspace, box.workspace)
        home, private = box.policy.home, box.policy.home.parent
        capabilities = profile.capabilities
        if isinstance(sandbox, ClientsOwnSandbox):
            capabilities = tuple(name for name in capabilities if name != "shell")
        key = self._provider.endpoint.key
        env = shell_environment(profile, home, key, request.access.env)
        env[VARIABLE] = str(skills.files.root)
        mask = _masking(Redactor({"api_key": key}, request.access.without_own(env)))
        prompt = mask(request.prompt)
        engine = ContextEngine(
            files.root,
            features=request.features,
            router=Router(skills.catalog),
            model=profile.model,
            store=MaskingStore(kept or private, mask),
            cache=False,
            project=self._project,
        )
        commands = Commands(files, box, env, bounds, profile.command_timeout_seconds)
        work = ContainerFiles(box) if box.holds_the_work else files
        toolbox = Toolbox(work, Memory(files), commands, skills, engine.store, capabilities)
        session = Session(kept, private, prompt, mask) if kept else None
        conversation, guard = _open_or_resume(
            engine, prompt, toolbox, session, lambda trace: transcript.add(ContextAssembled(trace))
        )
        model = ModelCalls(self._provider, profile, conversation, toolbox, transcript, bounds, mask)
        tools = ToolCalls(toolbox, guard, transcript, bounds, mask)
        return ToolLoop(
            profile, conversation, model, tools, guard, transcript, bounds, Output(0), session
        )


def _masking(redactor: Redactor) -> Mask:
    # JSON can spell half of a surrogate pair, which no file or request can then hold.
    return lambda text: encodable(redactor.mask_known(text))


def _open_or_resume(
    engine: ContextEngine, prompt: str, toolbox: Toolbox, session: Session | None, trace: Listener
) -> tuple[Conversation, LoopGuard]:
    if not (saved := session and session.load(engine, trace)):
        conversation = Conversation.open(engine, prompt, on_event=trace)
        if toolbox.memory.topics():
            conversation.tell(
                f"{toolbox.memory.listing()} Read one with {USE}: memory_read(topic)."
            )
        return conversation, LoopGuard()
    conversation, guard, is_news = saved
    for call in conversation.pending:
        conversation.add_result(call, _INTERRUPTED)
    if is_news:
        conversation.tell(prompt, lasting=True)
        guard.reset()
    return conversation, guard


def _run_to_its_end(loop: ToolLoop) -> Limit | Literal["exited"]:
    transcript = loop.transcript
    # Each request is counted as it ends, and one that did not end is noted as a gap.
    transcript.accounted = True
    try:
        loop.run()
    except ProviderError as error:
        transcript.fail(str(error), error.failure)
    except UesError as error:
        transcript.fail(str(error), "OTHER")
    except LimitError as error:
        if (cause := transcript.retrying) and error.limit == "timeout":
            transcript.fail(f"{error}, while it retried after: {cause.reason}", cause.kind)
        elif not transcript.stopped:
            transcript.fail(str(error), error.failure)
        return error.limit
    transcript.finished = not transcript.failure
    return "exited"


def _figures(telemetry: Telemetry) -> ContextFigures:
    return ContextFigures.model_validate(telemetry, from_attributes=True)
