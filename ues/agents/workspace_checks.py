"""What in or above a workspace could change a run behind its profile's back."""

from pathlib import Path

from ues.agents.agent import RunRequest
from ues.agents.clients.client import Client
from ues.agents.profile import Profile
from ues.errors import InputError, UesError


def require_allowed(profile: Profile, workspace: Path) -> None:
    root = profile.workspace
    if not workspace.is_dir():
        raise InputError(workspace, "is not a folder")
    if root and not workspace.is_relative_to(root.resolve()):
        raise UesError(f"the profile keeps the agent inside {root}, and {workspace} is not")


def require_fit(client: Client, workspace: Path) -> None:
    require_allowed(client.profile, workspace)
    for name in () if client.profile.trust_workspace else client.settings_files:
        if (workspace / name).exists():
            raise UesError(
                f"the workspace holds {name}, which could change what the profile binds; "
                "remove it, or set trust_workspace in the profile"
            )


def leaks(
    client: Client, workspace: Path, request: RunRequest, *, is_confined: bool
) -> tuple[str, ...]:
    """Warnings of what the client will find by itself. A second copy of a skill is refused."""
    reach, skills = [workspace] if is_confined else client.reach(workspace), set()
    searched = (client.skills_folder, *client.other_skill_folders)
    for folder in (parent / name for parent in reach for name in searched):
        for file in folder.glob("*/SKILL.md"):
            if file.parent.name in request.skills:
                raise InputError(file.parent, "could be measured in place of the skill under test")
            skills.add(file.parent.name)
    files = {
        name
        for parent in reach[1:]
        for name in (*client.settings_files, "AGENTS.md")
        if (parent / name).exists()
    }
    found = {"skills in or above": skills, "files above": files}
    return tuple(
        f"NOT ISOLATED: the agent could also see {what} its workspace: "
        f"{', '.join(sorted(names)[:20])}"
        for what, names in found.items()
        if names
    )
