"""The container of one Harbor trial. It outlasts the agent, since the verifier runs in it too."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ues.agents.profile import Profile
from ues.errors import UesError
from ues.evals.live.harbor.config import Healthcheck
from ues.evals.live.workspace import fresh_workspace
from ues.files import MEGABYTE
from ues.process import Finished, LaunchError
from ues.sandbox.backend import Box, Sandbox, SandboxUsed
from ues.sandbox.containers.backend import (
    WORKSPACE,
    ContainerBox,
    ContainerSandbox,
    ContainerSettings,
)
from ues.sandbox.containers.engine import Engine
from ues.sandbox.policy import Policy
from ues.sandbox.selection import choose_container, prepare_container
from ues.walking import walk

if TYPE_CHECKING:
    from ues.evals.live.harbor.task import HarborTask

_VARIABLE = re.compile(r"\${(\w+)(?::-(.*))?}")
_OUTPUT_LIMIT_BYTES = 256 * MEGABYTE
_OUTPUT_BYTES_KEPT = 12_000
# Shell built-ins only, so that the listing adds no process of its own.
_LIST_PROCESSES = """
for file in /proc/[0-9]*/stat; do
    read -r id rest 2>/dev/null < $file || continue
    case "$id ${rest##*) }" in "$$ "*|*" Z "*) ;; *) echo $id;; esac
done
"""
_PREPARE = f"""
rm -rf -- "$@" && mkdir -p /logs/agent /logs/verifier /logs/artifacts || exit
chmod 777 /logs/agent /logs/verifier /logs/artifacts
{_LIST_PROCESSES}"""
_ADD_SKILLS = f"""
to=$1; shift
for skill; do
    [ -e "$to/$skill" ] && continue
    mkdir -p "$to/${{skill%/*}}" && cp -R "{WORKSPACE.as_posix()}/$skill" "$to/$skill" || exit
    echo "$skill"
done
"""
_REMOVE_SKILLS = f"""
if cd "$1"; then shift; for skill; do rm -rf "$skill"; rmdir -p "${{skill%/*}}"; done; fi
{_LIST_PROCESSES}"""


class TaskContainer(Sandbox):
    """Starts when it is first opened, and is removed at the end of its own `with`."""

    runs_an_image = True
    allows_nesting = False

    def __init__(
        self, task: "HarborTask", profile: Profile, variables: Mapping[str, str], *, skills: bool
    ) -> None:
        """`variables` are those that the profile passes on. Without `skills`, the image's
        copies of the skills under test are removed."""
        self.task = task
        self.box: ContainerBox | None = None
        self.changes_at_start: dict[str, str] = {}
        self.has_left_processes = False
        """Whether the agent left something running."""
        self._profile = profile
        self._variables = variables
        self._has_skills = skills
        self._first_processes: set[str] = set()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def label(self) -> str:
        return self.backend.label

    @cached_property
    def backend(self) -> ContainerSandbox:
        """With its image built."""
        assert self.task.environment.image
        environment = self.task.config.environment
        settings = ContainerSettings(
            holds_the_work=True,
            workdir=environment.workdir,
            env=self.expanded(environment.env),
            cpus=environment.cpus,
            memory_mb=environment.megabytes,
        )
        backend = choose_container(self._profile.sandbox, self.task.environment.image, settings)
        prepare_container(backend)
        self.name = backend.name
        return backend

    @property
    def running(self) -> ContainerBox:
        """Starts it without an agent, if none has."""
        if self.box is None:
            workspace = self._stack.enter_context(fresh_workspace())
            (home := workspace.with_name("home")).mkdir()
            network = self._profile.allow_urls if self._profile.network == "model" else None
            self.box = self._start(Policy(workspace=workspace, home=home, network=network))
        return self.box

    def moved_folders(self, policy: Policy) -> dict[Path, Path]:
        return self.backend.moved_folders(policy)

    def used(self, *, cuts_network: bool) -> SandboxUsed:
        is_cut = cuts_network or self.task.config.allowed_urls is not None
        return self.backend.used(cuts_network=is_cut)

    @contextmanager
    def open(self, policy: Policy) -> Iterator[Box]:
        self.box = self._start(policy)
        agents_box = _AgentsBox(self.box, self.task.config.agent.user)
        yield agents_box
        # An agent can break its container. The verifier will say so.
        with suppress(LaunchError):
            listed = self.box.shell(
                _REMOVE_SKILLS, self.box.workspace.as_posix(), *agents_box.skills
            )
            self.has_left_processes = not self._first_processes.issuperset(listed.split())

    def changes(self) -> dict[str, str]:
        """`A`, `C` or `D` for each path that was added to the image, changed or deleted."""
        box = self.running
        lines = box.engine.call("diff", box.name).splitlines()
        return {line[2:]: line[0] for line in lines if line[1:3] == " /"}

    def run_script(
        self, script: str, *, env: Mapping[str, str], user: str | None, timeout: float
    ) -> Finished:
        """Copy a folder of the task to the root, in place of what is there, and run its script."""
        box, folder = self.running, script.partition("/")[0]
        box.shell(
            'rm -rf "/$1" /logs/verifier; mkdir -p "/$1"; mkdir -pm 777 /logs/verifier', folder
        )
        box.engine.call("cp", f"{self.task.folder / folder}/.", f"{box.name}:/{folder}")
        line = f"exec 2>&1; chmod +x /{script} 2>/dev/null; /{script}"
        if user or box.default_user not in ("0", "root"):
            box.shell('chmod -R a+rX "/$1"; chmod a+x "/$2"', folder, script)
        return box.run(
            box.bash(line),
            env=self.expanded(env),
            user=user,
            timeout=timeout,
            output_limit=_OUTPUT_LIMIT_BYTES,
            keep_bytes=_OUTPUT_BYTES_KEPT,
        )

    def expanded(self, env: Mapping[str, str]) -> dict[str, str]:
        """With `${NAME}` filled in. A task gets none of the user's variables by just asking."""
        filled = dict(env)
        for name, text in env.items():
            if found := _VARIABLE.fullmatch(text):
                if (value := self._variables.get(found[1], found[2])) is None:
                    cause = "export it, and name it in the profile's pass_env"
                    raise UesError(f"the task needs the variable {found[1]}: {cause}")
                filled[name] = value
        return filled

    def _start(self, policy: Policy) -> ContainerBox:
        config = self.task.config
        if config.allowed_urls is not None and policy.network is None:
            policy = replace(policy, network=(*policy.model_urls, *config.allowed_urls))
        box = self._stack.enter_context(self.backend.open(replace(policy, same_paths=True)))
        self.box = box
        if config.environment.healthcheck:
            _await_health(box, config.environment.healthcheck)
        unwanted = () if self._has_skills else self._skills_in_image()
        self._first_processes = set(box.shell(_PREPARE, *unwanted).split())
        self.changes_at_start = self.changes()
        return box

    def _skills_in_image(self) -> list[str]:
        """A Dockerfile often copies them to where each client looks."""
        names = set(self.task.skill_folders or ())
        files = _skill_files(self.backend.engine, self.backend.local_image.id) if names else ()
        return [file.parent.as_posix() for file in files if file.parent.name in names]


class _AgentsBox(Box):
    """The agent's view. Skills that UES put in the workspace are copied to the working folder."""

    runs_an_image = holds_the_work = True

    def __init__(self, box: ContainerBox, user: str | None) -> None:
        super().__init__(box.policy, box.moved)
        self.skills: list[str] = []
        self._box = box
        self._user = user

    def bash(self, line: str) -> list[str]:
        return self._box.bash(line)

    def run(self, command: Sequence[str | Path], **options: Any) -> Finished:
        marks = ("SKILL.md", ".claude-plugin")
        placed = {
            Path(name).parent for name, each in walk(self.policy.workspace) if each.name in marks
        }
        names = sorted(each.as_posix() for each in placed if placed.isdisjoint(each.parents))
        if names and not self.skills:
            added = self._box.shell(_ADD_SKILLS, self.workspace.as_posix(), *names)
            self.skills = added.splitlines()
        return self._box.run(command, user=self._user, **options)


def _await_health(box: ContainerBox, check: Healthcheck) -> None:
    patience = check.start_period_sec + max(check.retries - 1, 0) * check.interval_sec
    deadline, attempts = time.monotonic() + patience, 0
    while (
        done := box.run(box.bash(check.command), env={}, timeout=check.timeout_sec)
    ).exit_code != 0:
        attempts += 1
        if attempts >= check.retries and time.monotonic() > deadline:
            raise LaunchError(f"the task's healthcheck failed ({done.last_error_line})")
        time.sleep(min(check.interval_sec, 0.5))


@cache
def _skill_files(engine: Engine, image_id: str) -> list[Path]:
    options = (*engine.run_options(), "--network=none", "--user=0", "--entrypoint=find")
    found = engine.call("run", *options, image_id, "/", "-xdev", "-name", "SKILL.md")
    return [Path(line) for line in found.splitlines()]
