"""Decides which sandbox a run gets, and what the run may reach in it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ues import bundled
from ues.agents.agent import RunRequest
from ues.agents.clients.client import Client
from ues.agents.profile import Profile
from ues.sandbox.backend import NoSandbox, Sandbox, SandboxUsed
from ues.sandbox.containers.backend import ContainerSandbox
from ues.sandbox.containers.image import Image
from ues.sandbox.policy import Policy
from ues.sandbox.selection import (
    AUTO,
    NoSandboxError,
    choose_container,
    choose_sandbox,
    prepare_container,
)


class ClientsOwnSandbox(NoSandbox):
    """The client is trusted to refuse writes. It can read whatever the user can."""

    name = "client"

    def used(self, *, cuts_network: bool) -> SandboxUsed:
        return SandboxUsed(name=self.name, confines_reads=False, confines_writes=True)


def container_for(profile: Profile, image: Image) -> ContainerSandbox:
    """With its image built. Raises `UesError`."""
    sandbox = choose_container(profile.sandbox, image)
    prepare_container(sandbox)
    return sandbox


def sandbox_for(client: Client, *, read_only: bool) -> Sandbox:
    """`read_only`: the client itself will refuse every change. Raises `NoSandboxError`."""
    profile = client.profile
    if profile.image:
        return container_for(profile, Image(profile.image))
    may_fall_back = profile.network == "open" and profile.sandbox == AUTO
    try:
        sandbox = choose_sandbox(profile.sandbox)
    except NoSandboxError:
        if may_fall_back and (read_only or client.has_own_sandbox):
            return ClientsOwnSandbox()
        raise
    if sandbox.runs_an_image:
        raise NoSandboxError(
            f"the sandbox {sandbox.name} needs an image, in the task or the profile"
        )
    if sandbox.allows_nesting or not client.has_own_sandbox:
        return sandbox
    if may_fall_back:
        return ClientsOwnSandbox()
    raise NoSandboxError(
        f"{profile.client} has a sandbox of its own, which cannot start inside {sandbox.name}; "
        "use bubblewrap, or remove sandbox and network from the profile"
    )


def policy_for(
    profile: Profile, request: RunRequest, project_root: Path, home: Path, programs: Iterable[Path]
) -> Policy:
    """With the network cut, only `allow_urls` are allowed; the caller adds the model's."""
    access = request.access
    return Policy(
        workspace=request.workspace.resolve(),
        home=home,
        read=(*profile.read_paths, *access.read),
        write=(*profile.write_paths, *access.write),
        programs=(*programs, *named_paths(profile.args)),
        hide=(bundled.SUITES, bundled.FIXTURES, *access.hide),
        # A skill's own folder holds the answers to its evals.
        private=(project_root, *request.skills.values()),
        network=profile.allow_urls if profile.network == "model" else None,
        same_paths=access.same_paths,
    )


def named_paths(arguments: Iterable[str]) -> list[Path]:
    """A folder counts only as a whole argument; a file also within one, such as a shell line."""
    paths = []
    for argument in arguments:
        whole = argument.partition("=")[2] if argument.startswith("-") else argument
        paths += [whole, *filter(os.path.isfile, re.split(r"[\s\"';|&<>()=,]+", argument))]
    return [Path(path) for path in paths if os.path.isabs(path) and os.path.exists(path)]  # noqa: PTH110, PTH117
