"""Runs an agent client as a process, in a home of its own."""

import http.client
import ipaddress
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.clients.claude import Claude
from ues.agents.clients.client import Client, isolated_environment, variables
from ues.agents.clients.codex import Codex
from ues.agents.clients.command import Command
from ues.agents.clients.opencode import OpenCode
from ues.agents.events import Event, OnEvent, Said
from ues.agents.profile import Profile, load_profile
from ues.agents.redaction import secrets_in, without
from ues.agents.skill_folders import other_skills, placed
from ues.agents.tool_log import ToolLog
from ues.agents.transcript import Transcript
from ues.errors import InputError, UesError, counted
from ues.models.endpoint import SCRIPTED_HEADER
from ues.process import Finished, LaunchError, Output, run_process
from ues.settings import Project

_CLIENTS: dict[str, Callable[[Profile], Client]] = {
    "opencode": OpenCode,
    "claude": Claude,
    "codex": Codex,
    "command": Command,
}


def load_agent(project: Project, name: str, model: str | None = None) -> Agent:
    return ClientAgent(load_profile(project, name, model))


class ClientAgent:
    """Safe to run from several threads at once, each run in its own workspace."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._client = _CLIENTS[profile.client](profile)

    def run(
        self,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> AgentRun:
        workspace = request.workspace.resolve()
        self._require_fit(workspace)
        warnings, request_digest = self._leaks(workspace, request), request.digest()
        tools, raised = ToolLog(), []

        def observe(event: Event) -> bool | None:
            tools.add(event)
            try:
                return on_event and on_event(event)
            except Exception as error:
                # Kept from the reader, which would take it for a fault in the stream.
                raised.append(error)
                return True

        transcript = Transcript(observe)
        done, stderr = None, ""
        with (
            tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as private,
            placed(request.skills, workspace, self._client.skills_folder),
        ):
            home = Path(private).resolve() / "home"
            home.mkdir()
            try:
                done, stderr = self._execute(request.prompt, workspace, home, transcript, cancelled)
            except LaunchError as error:
                transcript.fail(str(error), "OTHER")
        if raised:
            raise raised[0]
        receipt = transcript.receipt(
            agent=self.profile.client,
            source="synthetic" if self.profile.synthetic else "live",
            model=self.profile.model,
            request_digest=request_digest,
            profile_digest=self.profile.digest,
            output_digest=(done.stdout if done else Output(0)).sha256,
            ending=done and done.ending,
            exit_code=done and done.exit_code,
            duration_ms=done and round(done.duration_ms, 1),
            warnings=warnings,
        )
        return AgentRun(receipt, transcript.text, tuple(tools.uses), stderr)

    def _execute(
        self,
        prompt: str,
        workspace: Path,
        home: Path,
        transcript: Transcript,
        cancelled: Callable[[], bool] | None,
    ) -> tuple[Finished, str]:
        profile, client = self.profile, self._client
        wanted = profile.executable or profile.client
        if not (executable := shutil.which(wanted)):
            raise LaunchError(f"{wanted} is not installed, or cannot be run")
        launch = client.launch(executable, home, workspace)
        env = isolated_environment(home) | variables(*profile.pass_env) | profile.env | launch.env
        secrets = {secret for data in (env, *launch.sign_in) for secret in secrets_in(data)}
        transcript.synthetic = _is_scripted(launch.base_url or env.get("OPENAI_BASE_URL"))
        reader = client.reader and client.reader(transcript)

        def read(line: str) -> None:
            if reader and not transcript.stopped:
                reader.feed(without(secrets, line))

        done = run_process(
            [Path(executable).absolute(), *launch.arguments],
            cwd=workspace,
            env=env,
            stdin=prompt.encode(errors="replace"),
            timeout=profile.timeout_seconds,
            idle_timeout=profile.idle_timeout_seconds,
            last_progress=transcript.last_progress if reader else None,
            output_limit=profile.output_limit_bytes,
            on_line=read if reader else None,
            cancelled=lambda: transcript.stopped or (cancelled is not None and cancelled()),
        )
        stderr = without(secrets, done.stderr.text)
        if not transcript.stopped:
            self._judge(done, stderr, transcript, plain=reader is None)
        if reader is None and done.stdout.size:
            transcript.add(Said(without(secrets, done.stdout.text).strip()))
        client.after_run(home, transcript)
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

    def _require_fit(self, workspace: Path) -> None:
        root = self.profile.workspace
        if not workspace.is_dir():
            raise InputError(workspace, "is not a folder")
        if root and not workspace.is_relative_to(root.resolve()):
            raise UesError(f"the profile keeps the agent inside {root}, and {workspace} is not")
        for name in () if self.profile.trust_workspace else self._client.settings_files:
            if (workspace / name).exists():
                raise UesError(
                    f"the workspace holds {name}, which could change what the profile binds; "
                    "remove it, or set trust_workspace in the profile"
                )

    def _leaks(self, workspace: Path, request: RunRequest) -> tuple[str, ...]:
        others = other_skills(workspace, self._client.searched_folders)
        for folder in others:
            if folder.name in request.skills:
                raise InputError(folder, "would be measured in place of the skill under test")
        if not others:
            return ()
        names = ", ".join(sorted({folder.name for folder in others})[:20])
        return (f"the agent could also see skills that lie in or above its workspace: {names}",)


def _is_scripted(base_url: str | None) -> bool:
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
