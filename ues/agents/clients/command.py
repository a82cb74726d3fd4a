"""Any program that takes a prompt on stdin and works in its current folder."""

from pathlib import Path

from ues.agents.clients.client import Client, Launch
from ues.agents.profile import Profile
from ues.agents.recording import READERS


class Command(Client):
    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        usual = ".claude/skills" if profile.stream == "claude" else ".agents/skills"
        self.skills_folder = profile.skills_folder or usual
        self.searched_folders = (self.skills_folder,)
        self.reader = READERS[profile.stream] if profile.stream else None

    def launch(self, executable: str, home: Path, workspace: Path) -> Launch:
        profile = self.profile
        env = {
            "UES_MODEL": profile.model or "",
            "UES_SKILLS_DIR": str(workspace / self.skills_folder),
            "UES_CAPABILITIES": ",".join(profile.capabilities),
        }
        if profile.base_url:
            env |= {"UES_BASE_URL": profile.base_url, "UES_API_KEY": self.key_for_base_url()}
        return Launch(arguments=list(profile.args), env=env)
