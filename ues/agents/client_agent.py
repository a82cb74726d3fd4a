"""Runs an agent client as a process, in a sandbox and a home of its own."""

import http.client
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.clients.client import (
    START_SECONDS,
    Launch,
    LaunchContext,
    isolated_environment,
    program_version,
    variables,
)
from ues.agents.confinement import policy_for, sandbox_for
from ues.agents.events import OnEvent, Said
from ues.agents.login import SharedLogin, login_secrets
from ues.agents.mcp_servers import failed_server, last_error, logging_errors, not_started
from ues.agents.observer import Observer
from ues.agents.profile import Profile, load_profile
from ues.agents.stream import StreamReader
from ues.agents.transcript import Failure, Transcript
from ues.agents.workspace_checks import leaks, require_fit
from ues.errors import counted
from ues.models.endpoint_failure import SCRIPTED_HEADER
from ues.models.prices import Pricing
from ues.process import Finished, LaunchError
from ues.redaction import Redactor
from ues.sandbox.backend import Box, Sandbox, SandboxUsed
from ues.sandbox.network import LOOPBACK_HOSTS, is_loopback
from ues.settings import Project
from ues.streams import Output


def load_agent(project: Project, name: str, model: str | None = None) -> Agent:
    return agent_for(load_profile(project, name, model), project)


def agent_for(profile: Profile, project: Project) -> Agent:
    return profile.new_client().in_process_agent(project) or ClientAgent(profile, project)


class ClientAgent:
    """Safe to run from several threads at once, each run in its own workspace."""

    def __init__(self, profile: Profile, project: Project | None = None) -> None:
        """`project` is kept out of the agent's reach; by default it is the current one."""
        self.profile = profile
        project = project or Project.find()
        self._project_root = project.root
        self._pricing = Pricing.of(project, profile.base_url)
        self._client = profile.new_client()
        self._checked: set[str] = set()

    def version(self) -> str | None:
        arguments, found = self._client.version_arguments, self._find_executable()
        return program_version(found, *arguments) if found and arguments else None

    def check(self, *, read_only: bool = False) -> SandboxUsed:
        relies_on_client = read_only and self._client.ends_probes
        sandbox = sandbox_for(self._client, read_only=relies_on_client)
        with ExitStack() as stack:
            workspace = stack.enter_context(tempfile.TemporaryDirectory(prefix="ues-"))
            request = RunRequest(prompt="", workspace=Path(workspace))
            box, launch = self._open(stack, sandbox, request)
            if arguments := self._client.version_arguments:
                command = [launch.arguments[0], *arguments]
                done = box.run(command, env=launch.env, timeout=START_SECONDS)
                if done.exit_code != 0:
                    raise LaunchError(
                        f"{command[0]} does not start with the sandbox {sandbox.label} "
                        f"({done.last_error_line}); list what it needs in the profile's read_paths"
                    )
            return sandbox.used(cuts_network=self.profile.network == "model")

    def run(
        self,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> AgentRun:
        client, workspace = self._client, request.workspace.resolve()
        require_fit(client, workspace)
        is_question = request.instructions is not None and client.answers_questions
        is_read_only = bool(request.probe and request.probe.read_only and client.ends_probes)
        sandbox = request.access.sandbox or sandbox_for(
            client, read_only=is_question or is_read_only
        )
        request_digest = request.digest()
        observer = Observer(on_event)
        transcript, conversation = (
            Transcript(observer, pricing=self._pricing, model=self.profile.model),
            request.conversation,
        )
        transcript.is_resumed = bool(conversation and conversation.turn > 1)
        done, stderr, used = None, "", None
        warnings: tuple[str, ...] = ()
        secrets: list[object] = []
        with ExitStack() as stack:
            try:
                # A question uses no tool, so it does not matter whether they work.
                box, launch = self._open(stack, sandbox, request, check_tools=not is_question)
                used = sandbox.used(cuts_network=self.profile.network == "model")
                found = leaks(client, workspace, request, is_confined=sandbox.confines)
                warnings = (*launch.warnings, *found)
                with client.place_skills(request, workspace):
                    done, stderr = self._execute(
                        box, launch, request, transcript, cancelled, secrets
                    )
                client.after_run(box.policy.home, transcript)
                if not (transcript.stopped or transcript.ended_early):
                    self._judge(done, stderr, transcript, request.limiting(self.profile))
                _explain_servers(request, box.policy.home, launch, stderr, transcript)
            except LaunchError as error:
                transcript.fail(str(error), "OTHER")
        observer.raise_if_failed()
        if conversation and client.totals_span_conversation:
            transcript.deduct(conversation.usage, conversation.cost_usd)
        receipt = transcript.receipt(
            **self.profile.receipt_facts,
            request_digest=request_digest,
            output_digest=(done.stdout if done else Output(0)).sha256,
            ending="turn-limit" if transcript.used_up_turns else done and done.ending,
            exit_code=done and done.exit_code,
            duration_ms=done and round(done.duration_ms, 1),
            warnings=warnings,
            client_version=self.version(),
            sandbox=used,
        )
        if conversation:
            conversation.end_turn(receipt, transcript.session_id)
        is_cut = bool(done and done.stdout.truncated and not client.reader)
        uses = tuple(observer.tools.uses)
        return AgentRun(
            receipt, transcript.text, uses, stderr, is_cut, transcript.model_id, (*secrets,)
        )

    def _find_executable(self) -> str | None:
        found = shutil.which(self.profile.executable or self.profile.client)
        return found and str(Path(found).absolute())

    def _open(
        self, stack: ExitStack, sandbox: Sandbox, request: RunRequest, *, check_tools: bool = True
    ) -> tuple[Box, Launch]:
        """Make the home and the sandbox. The launch has the whole command and environment."""
        profile = self.profile
        if not (executable := self._find_executable()):
            wanted = profile.executable or profile.client
            raise LaunchError(f"{wanted} is not installed, or cannot be run")
        if conversation := request.conversation:
            home = conversation.new_home()
        else:
            private = tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True)
            (home := Path(stack.enter_context(private)).resolve() / "home").mkdir()
        request = replace(request, mcp_servers=logging_errors(request.mcp_servers, home))
        policy = policy_for(profile, request, self._project_root, home, [Path(executable)])
        context = LaunchContext(
            executable=executable,
            home=home,
            workspace=policy.workspace,
            request=request,
            inside=Box(policy, sandbox.moved_folders(policy)).inside,
            is_confined=sandbox.confines,
            in_container=sandbox.runs_an_image,
        )
        launch = self._client.launch(context)
        if conversation:
            conversation.restore(home, self._client.conversation_files or ())
        wanted_env = variables(*profile.pass_env) | profile.env | dict(request.access.env)
        env = _bypassing_proxy(isolated_environment(home, wanted_env) | launch.env)
        launch = replace(launch, arguments=[executable, *launch.arguments], env=env)
        policy = replace(
            policy,
            programs=(*policy.programs, *launch.programs),
            model_urls=(*_base_urls(launch), *launch.model_urls),
        )
        if policy.network is not None:
            urls = (*policy.network, *policy.model_urls)
            if not urls and self._client.needs_model:
                raise LaunchError("the model's address is not known: list it in allow_urls")
            policy = replace(policy, network=urls)
        box = stack.enter_context(sandbox.open(policy))
        if check_tools and sandbox.label not in self._checked:
            self._client.check(context, partial(box.run, env=env, timeout=START_SECONDS))
            self._checked.add(sandbox.label)
        return box, launch

    def _execute(
        self,
        box: Box,
        launch: Launch,
        request: RunRequest,
        transcript: Transcript,
        cancelled: Callable[[], bool] | None,
        secrets: list[object],
    ) -> tuple[Finished, str]:
        """`secrets` is filled with the settings that hold the sign-in."""
        profile = request.limiting(self.profile)
        transcript.synthetic = any(map(is_scripted, _base_urls(launch)))
        reader = self._reader(request, transcript)
        # A plain command may well print nothing until it is done.
        has_idle_limit = reader or "idle_timeout_seconds" in profile.model_fields_set
        stdin = request.prompt if launch.stdin is None else launch.stdin
        secrets += [request.access.without_own(launch.env), *map(login_secrets, launch.sign_in)]
        logins: list[SharedLogin] = []
        mask: Callable[[str], str] = str

        def is_over() -> bool:
            nonlocal mask
            if renewed := [login_secrets(each.content) for each in logins if each.synchronise()]:
                secrets.extend(renewed)
                mask = Redactor(*secrets).mask_known
            _check_start(launch, transcript)
            has_ended = transcript.stopped or transcript.aborted
            return has_ended or (cancelled is not None and cancelled())

        def read(line: str) -> None:
            _check_start(launch, transcript)
            if reader and not transcript.stopped:
                reader.feed(mask(line).encode())

        with ExitStack() as stack:
            for copy, file in launch.login_files.items():
                if file.is_file():
                    limit = profile.timeout_seconds
                    login = SharedLogin(file, copy, launch.login_section, limit, is_over)
                    logins.append(stack.enter_context(login))
                    secrets.append(login_secrets(login.content))
            mask = Redactor(*secrets).mask_known
            done = box.run(
                launch.arguments,
                env=launch.env,
                stdin=stdin.encode(errors="replace"),
                timeout=profile.timeout_seconds,
                idle_timeout=profile.idle_timeout_seconds if has_idle_limit else None,
                last_progress=transcript.last_progress if reader else None,
                output_limit=profile.output_limit_bytes,
                on_line=read if reader else None,
                cancelled=is_over,
            )
        if reader is None and done.stdout.size:
            transcript.add(Said(mask(done.stdout.text).strip()))
        return done, mask(done.stderr.text)

    def _reader(self, request: RunRequest, transcript: Transcript) -> StreamReader | None:
        if reader := self._client.reader_for(request, transcript):
            reader.mcp_servers = request.mcp_servers
        return reader

    def _judge(self, done: Finished, stderr: str, transcript: Transcript, profile: Profile) -> None:
        plain, retrying = self._client.reader is None, transcript.retrying
        cause = f", while it retried after: {retrying.reason}" if retrying else ""
        match done.ending:
            case "exited" if done.exit_code:
                transcript.fail(f"exit code {done.exit_code}: {stderr[-400:] or 'no message'}")
            case "exited":
                transcript.finished |= plain
            case "timeout":
                reason = f"timed out after {profile.timeout_seconds:g} s{cause}"
                transcript.fail(reason, retrying.kind if retrying else "TIMEOUT")
            case "stalled":
                reason = f"stalled: no progress for {profile.idle_timeout_seconds:g} s{cause}"
                is_silent = not transcript.has_output and not (plain and done.stdout.size)
                transcript.fail(
                    reason, retrying.kind if retrying else "NO_TOKEN" if is_silent else "TIMEOUT"
                )
            case "output-limit":
                limit = counted(profile.output_limit_bytes, "byte")
                transcript.fail(f"printed more than its limit of {limit}", "OTHER")
            case "cancelled":
                transcript.fail("cancelled", "OTHER")


def _check_start(launch: Launch, transcript: Transcript) -> None:
    if launch.start_failure and not transcript.has_output and (reason := launch.start_failure()):
        transcript.abort(reason)


def _explain_servers(
    request: RunRequest, home: Path, launch: Launch, stderr: str, transcript: Transcript
) -> None:
    """A run that failed over an MCP server gets that server's own last words."""
    failure, servers = transcript.failure, request.mcp_servers
    if failure and (name := failed_server(servers, f"{failure.reason}\n{stderr}")):
        said = Redactor(launch.env).mask_known(last_error(name, home))
        transcript.failure = Failure(": ".join(filter(None, [not_started(name), said])), "OTHER")


def _bypassing_proxy(env: dict[str, str]) -> dict[str, str]:
    """A proxy cannot reach our loopback address, where a local model or a client's server is."""
    if not variables("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", source=env):
        return env
    listed = env.get("no_proxy") or env.get("NO_PROXY") or ""
    hosts = listed if listed == "*" else ",".join(filter(None, (listed, LOOPBACK_HOSTS)))
    return env | {"NO_PROXY": hosts, "no_proxy": hosts}


def _base_urls(launch: Launch) -> list[str]:
    named = (value for name, value in launch.env.items() if name.endswith("_BASE_URL"))
    return list(dict.fromkeys(filter(None, (launch.base_url, *named))))


def is_scripted(base_url: str | None) -> bool:
    """Asks the client's own model server, and only if it is on this machine."""
    try:
        url = urlsplit(base_url or "")
        host = "127.0.0.1" if url.hostname == "localhost" else url.hostname or ""
        if url.scheme != "http" or not is_loopback(host):
            return False
        with closing(http.client.HTTPConnection(host, url.port, timeout=5)) as connection:
            connection.request("GET", f"{url.path.rstrip('/')}/models")
            return connection.getresponse().getheader(SCRIPTED_HEADER) is not None
    except (OSError, ValueError, http.client.HTTPException):
        return False
