"""How the files of ocskill's installer and its repository are recognised."""

import re

PACKAGES = ("opencode-agent-skill", "@laivannha0202/opencode-agent-skill")
MANAGED_BY = re.compile(r"managed-by: (?:@laivannha0202/)?opencode-agent-skill(?![\w-])")
PLUGIN_FOLDER = "plugins/ues-router"
SKILLS_FOLDER = "/global-config/skills"
