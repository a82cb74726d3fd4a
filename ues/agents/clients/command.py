"""Any program that takes a prompt on stdin and works in its current folder."""

from ues.agents.clients.client import Client, Launch, LaunchContext
from ues.agents.mcp_servers import write_mcp_json
from ues.agents.profile import Profile
from ues.agents.registry import client_class, stream_readers


class Command(Client):
    own_settings = ("stream", "skills_folder")
    needs_model = False
    takes_mcp_servers = True
    conversation_files = ("*",)

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        imitated = client_class(profile.stream) if profile.stream else Client
        self.reader = imitated.reader
        self.tool_names = imitated.tool_names
        self.hides_subagent_events = imitated.hides_subagent_events
        self.skills_folder = profile.skills_folder or imitated.skills_folder

    @classmethod
    def check_profile(cls, profile: Profile) -> None:
        if not profile.executable:
            raise ValueError("a command needs an executable")
        if profile.stream and profile.stream not in (readers := stream_readers()):
            raise ValueError(f"stream should be one of {', '.join(readers)}, not {profile.stream}")

    def launch(self, context: LaunchContext) -> Launch:
        profile = self.profile
        env = {
            "UES_MODEL": profile.model or "",
            "UES_SKILLS_DIR": str(context.workspace / self.skills_folder),
            "UES_CAPABILITIES": ",".join(profile.capabilities),
        }
        if conversation := context.request.conversation:
            env["UES_TURN"] = str(conversation.turn)
        if servers := context.request.mcp_servers:
            env["UES_MCP_CONFIG"] = str(write_mcp_json(servers, context.home))
        if profile.base_url:
            env |= {"UES_BASE_URL": profile.base_url, "UES_API_KEY": self.key_for_base_url()}
        return Launch(arguments=list(profile.args), env=env)
