"""What the agent of a task, and its graders, may reach in the sandbox."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ues import bundled
from ues.agents.agent import Access
from ues.agents.confinement import ClientsOwnSandbox, container_for, named_paths, sandbox_for
from ues.agents.profile import Profile
from ues.evals.live.suite_files import SuiteFiles
from ues.evals.live.task import Task
from ues.files import CACHE_FOLDER
from ues.sandbox.backend import Box, NoSandbox, Sandbox
from ues.sandbox.containers.backend import ContainerSandbox
from ues.sandbox.containers.image import Image
from ues.sandbox.policy import Policy
from ues.sandbox.selection import NoSandboxError, choose_sandbox
from ues.skills.catalog import BUNDLED


class Isolation:
    """The project is closed to both. The paths here stay hidden even if a profile opens it."""

    def __init__(self, profile: Profile, project_root: Path) -> None:
        self._profile = profile
        self._root = project_root

    def for_agent(self, task: Task, skills: Mapping[str, Path]) -> Access:
        """`skills` are those under test. Only a trial with skills gets them, and then as copies."""
        return self._access(task, skills, task.environment.server_files)

    def for_set_up(self, task: Task, policy: Policy) -> AbstractContextManager[Box]:
        """A service may run the agent's code, so it reaches only what the agent and it need."""
        assert task.environment.set_up
        access = self._access(task, {}, task.environment.set_up.files)
        return self.like_agent(replace(access, sandbox=self.container_of(task)), policy)

    def container_of(self, task: Task) -> ContainerSandbox | None:
        """With its image built; None if neither the task nor the profile names one."""
        profile = self._profile
        image = task.environment.image or (Image(profile.image) if profile.image else None)
        return container_for(profile, image) if image else None

    def pythons_of(self, task: Task) -> Mapping[str, str] | None:
        """Those of its image, if it has one."""
        return container.pythons() if (container := self.container_of(task)) else None

    def like_agent(self, access: Access, policy: Policy) -> AbstractContextManager[Box]:
        """Open the sandbox for a command that may reach what an agent with `access` can."""
        profile = self._profile
        return (access.sandbox or self._sandbox).open(
            replace(
                policy,
                read=(*policy.read, *access.read, *profile.read_paths),
                write=(*policy.write, *profile.write_paths),
                hide=(bundled.SUITES, bundled.FIXTURES, *access.hide),
                private=(self._root,),
                network=profile.allow_urls if profile.network == "model" else None,
            )
        )

    def _access(self, task: Task, skills: Mapping[str, Path], files: SuiteFiles) -> Access:
        """`files` of the suite stay readable."""
        own = [Path(self._profile.executable or ""), *named_paths(self._profile.args)]
        own += filter(None, [self._profile.workspace])
        suite = {task.folder, *task.suite_files.roots, *task.suite_files.excluded}
        # The agent's own script may lie beside the tasks.
        hidden = {path for path in suite if not any(each.is_relative_to(path) for each in own)}
        hidden |= {*task.answers, *skills.values(), BUNDLED, self._root / CACHE_FOLDER}
        hidden = {path for each in hidden for path in self._around(each, files.readable)}
        outermost = (path for path in hidden if not self._is_covered(path, hidden))
        return Access(read=files.readable, hide=tuple(sorted(outermost)), same_paths=True)

    def _around(self, hidden: Path, kept: tuple[Path, ...]) -> Iterator[Path]:
        """What must be hidden in its place, so that `kept` is not."""
        if self._root.is_relative_to(hidden) or not any(p.is_relative_to(hidden) for p in kept):
            yield hidden
        elif hidden not in kept:
            for inner in hidden.iterdir():
                yield from self._around(inner, kept)

    def for_graders(self, task: Task, policy: Policy) -> AbstractContextManager[Box]:
        """Open the sandbox for a command, with the suite's files read-only and no solution."""
        profile, files = self._profile, task.suite_files
        outside = (path for path in files.excluded if set(files.closed).isdisjoint(path.parents))
        readable = (*files.readable, *filter(None, [task.fixture_folder]), *profile.read_paths)
        return (self.container_of(task) or self._sandbox).open(
            replace(
                policy,
                read=(*policy.read, *readable),
                write=(*policy.write, *profile.write_paths),
                # They lie in the Python environment, which every command can read.
                hide=(bundled.FIXTURES / "live/solutions",),
                private=(self._root, task.folder, *files.closed, *outside),
                network=profile.allow_urls if profile.network == "model" else None,
            )
        )

    def make_links_relative(self, task: Task, workspace: Path, changed: list[str]) -> None:
        """An absolute link into the workspace holds the path that the agent saw in its sandbox."""
        policy = Policy(workspace=workspace, home=workspace.with_name("home"), same_paths=True)
        sandbox = self.container_of(task) or self._sandbox
        seen = sandbox.moved_folders(policy).get(workspace, workspace)
        for link in (workspace / name for name in changed):
            is_own_link = os.path.islink(link) and link.parent.resolve() == link.parent  # noqa: PTH114
            if is_own_link and link.readlink().is_relative_to(seen):
                target = workspace / link.readlink().relative_to(seen)
                link.unlink()
                link.symlink_to(os.path.relpath(target, link.parent))

    def _is_covered(self, path: Path, hidden: set[Path]) -> bool:
        """A hidden project is only closed, and a grant inside it still holds."""
        above = (folder for folder in path.parents if not self._root.is_relative_to(folder))
        return not hidden.isdisjoint(above)

    @cached_property
    def _sandbox(self) -> Sandbox:
        sandbox = sandbox_for(self._profile.new_client(), read_only=False)
        if not isinstance(sandbox, ClientsOwnSandbox):
            return sandbox
        try:
            return choose_sandbox(self._profile.sandbox)
        except NoSandboxError:
            # The receipts of such a run already say that reads were not confined.
            return NoSandbox()
