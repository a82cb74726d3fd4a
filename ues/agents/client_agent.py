"""Runs an agent client as a process, in a home of its own."""

import http.client
import ipaddress
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.clients.client import (
    Launch,
    LaunchContext,
    isolated_environment,
    share_sign_in,
    variables,
)
from ues.agents.events import OnEvent, Said
from ues.agents.observer import Observer
from ues.agents.profile import Profile, load_profile
from ues.agents.transcript import Transcript
from ues.agents.workspace_checks import leaks, require_fit
from ues.errors import counted
from ues.models.endpoint import SCRIPTED_HEADER
from ues.process import Finished, LaunchError, run_process
from ues.redaction import Redactor
from ues.settings import Project
from ues.streams import Output


def load_agent(project: Project, name: str, model: str | None = None) -> Agent:
    return agent_for(load_profile(project, name, model), project)


def agent_for(profile: Profile, project: Project) -> Agent:
    return profile.new_client().in_process_agent(project) or ClientAgent(profile)


class ClientAgent:
    """Safe to run from several threads at once, each run in its own workspace."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._client = profile.new_client()

    def run(
        self,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> AgentRun:
        workspace = request.workspace.resolve()
        require_fit(self._client, workspace)
        request_digest = request.digest()
        observer = Observer(on_event)
        transcript = Transcript(observer)
        done, stderr = None, ""
        warnings: tuple[str, ...] = ()
        with tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as private:
            home = Path(private).resolve() / "home"
            home.mkdir()
            try:
                launch = self._launch(request, home, workspace)
                warnings = (*launch.warnings, *leaks(self._client, workspace, request))
                with self._client.place_skills(request, workspace):
                    done, stderr = self._execute(launch, request, workspace, transcript, cancelled)
                self._client.after_run(home, transcript)
                if not (transcript.stopped or transcript.ended_early):
                    self._judge(done, stderr, transcript, plain=self._client.reader is None)
            except LaunchError as error:
                transcript.fail(str(error), "OTHER")
        observer.raise_if_failed()
        receipt = transcript.receipt(
            **self.profile.receipt_facts,
            request_digest=request_digest,
            output_digest=(done.stdout if done else Output(0)).sha256,
            ending=done and done.ending,
            exit_code=done and done.exit_code,
            duration_ms=done and round(done.duration_ms, 1),
            warnings=warnings,
        )
        is_cut = bool(done and done.stdout.truncated and not self._client.reader)
        uses = tuple(observer.tools.uses)
        return AgentRun(receipt, transcript.text, uses, stderr, is_cut, transcript.model_id)

    def _launch(self, request: RunRequest, home: Path, workspace: Path) -> Launch:
        """The client's launch, with the whole command and the whole environment."""
        profile = self.profile
        wanted = profile.executable or profile.client
        if not (found := shutil.which(wanted)):
            raise LaunchError(f"{wanted} is not installed, or cannot be run")
        executable = str(Path(found).absolute())
        launch = self._client.launch(
            LaunchContext(executable=executable, home=home, workspace=workspace, request=request)
        )
        logins = [share_sign_in(users, own) for own, users in launch.login_files.items()]
        env = variables(*profile.pass_env) | profile.env
        env = isolated_environment(home, env) | launch.env
        return replace(
            launch,
            arguments=[executable, *launch.arguments],
            env=env,
            sign_in=[*launch.sign_in, *logins],
        )

    def _execute(
        self,
        launch: Launch,
        request: RunRequest,
        workspace: Path,
        transcript: Transcript,
        cancelled: Callable[[], bool] | None,
    ) -> tuple[Finished, str]:
        profile, env = self.profile, launch.env
        mask = Redactor(env, *launch.sign_in).mask_known
        addresses = {launch.base_url, *(env[name] for name in env if name.endswith("_BASE_URL"))}
        transcript.synthetic = any(map(is_scripted, addresses))
        reader = self._client.reader_for(request, transcript)
        # A plain command may well print nothing until it is done.
        asked_for_idle_limit = "idle_timeout_seconds" in profile.model_fields_set

        def read(line: str) -> None:
            if reader and not transcript.stopped:
                reader.feed(mask(line).encode())

        done = run_process(
            launch.arguments,
            cwd=workspace,
            env=env,
            stdin=(request.prompt if launch.stdin is None else launch.stdin).encode(
                errors="replace"
            ),
            timeout=profile.timeout_seconds,
            idle_timeout=profile.idle_timeout_seconds if reader or asked_for_idle_limit else None,
            last_progress=transcript.last_progress if reader else None,
            output_limit=profile.output_limit_bytes,
            on_line=read if reader else None,
            cancelled=lambda: transcript.stopped or (cancelled is not None and cancelled()),
        )
        stderr = mask(done.stderr.text)
        if reader is None and done.stdout.size:
            transcript.add(Said(mask(done.stdout.text).strip()))
        return done, stderr

    def _judge(self, done: Finished, stderr: str, transcript: Transcript, *, plain: bool) -> None:
        profile, retrying = self.profile, transcript.retrying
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


def is_scripted(base_url: str | None) -> bool:
    """Asks the client's own model server, and only if it is on this machine."""
    try:
        url = urlsplit(base_url or "")
        host = "127.0.0.1" if url.hostname == "localhost" else url.hostname or ""
        if url.scheme != "http" or not ipaddress.ip_address(host).is_loopback:
            return False
        with closing(http.client.HTTPConnection(host, url.port, timeout=5)) as connection:
            connection.request("GET", f"{url.path.rstrip('/')}/models")
            return connection.getresponse().getheader(SCRIPTED_HEADER) is not None
    except (OSError, ValueError, http.client.HTTPException):
        return False
