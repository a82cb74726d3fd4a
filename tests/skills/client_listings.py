"""Starts a real client in a project, and reads the skills that it shows to a scripted model."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

from ues.agents.scripted.server import ScriptedModel

FOLDERS = {"claude": ".claude/skills", "codex": ".agents/skills", "opencode": ".opencode/skills"}


class Launcher:
    """The model names are those of current models, since the listing's budget depends on them."""

    def __init__(self, client, project):
        self.client, self.project = client, project

    def manage(self, *arguments):
        """Run a subcommand, such as `plugin install`, and say whether it succeeded."""
        return self._run(arguments, "http://127.0.0.1:9/v1").returncode == 0

    def sent(self, *arguments, prompt="hi"):
        start = {
            "claude": ["-p", "--model", "sonnet"],
            "codex": ["exec", "--skip-git-repo-check", "-m", "gpt-6.2-sol", "-"],
            "opencode1": ["run", "-m", "mock/m", "--title", "t"],
            "opencode2": ["run", "-m", "mock/m", "--title", "t", "--standalone"],
        }[self.client.name]
        with ScriptedModel(lambda _: "Done.") as model:
            done = self._run([*start, *arguments], model.url, prompt)
        assert model.requests, done.stderr
        return model.requests[0].text

    def listed(self, *arguments):
        """The description that is shown for each skill, by the name of its folder."""
        sent = self.sent(*arguments)
        if self.client.name == "claude":
            block = sent.partition("for use with the Skill tool:\n\n")[2].partition("\n\n")[0]
            pairs = re.findall(r"(?m)^- (.+?)(?: \(\S+\))?(?:: (.*))?$", block)
        elif self.client.name == "codex":
            found = re.findall(r"(?m)^- .+?: (.*?) ?\(file: r[1-9]\d*/(.*)/SKILL.md\)$", sent)
            pairs = [(path.rpartition("/")[2], text) for text, path in found]
        else:
            pairs = [_opencode_skill(each) for each in re.findall(r"(?s)<skill>.*?</skill>", sent)]
        return {folder: " ".join(html.unescape(text).split()) for folder, text in pairs}

    def _run(self, arguments, url, prompt=""):
        options = {"baseURL": url, "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        env = {
            "claude": {
                "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
                "ANTHROPIC_API_KEY": "dummy",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            },
            "codex": {"DUMMY_KEY": "dummy"},
            "opencode": {
                "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"mock": provider}}),
                "OPENCODE_DISABLE_MODELS_FETCH": "1",
                "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
                "npm_config_offline": "true",
            },
        }[self.client.client]
        if self.client.name == "codex":
            _configure_codex(url)
        return subprocess.run(
            [self.client.executable, *map(str, arguments)],
            cwd=self.project,
            env={**os.environ, **env, "PWD": str(self.project)},
            input=prompt.encode(),
            capture_output=True,
            timeout=180,
            check=False,
        )


def _opencode_skill(block):
    place = re.search(
        r"<id>(.*)</id>|([^/]*)/SKILL.md</location>|<name>(.*)</name>(?!(?s:.*)/SKILL.md<)", block
    )
    description = re.search(r"(?s)<description>(.*)</description>", block)
    return html.unescape(place[1] or place[2] or place[3]), description[1]


def _configure_codex(url):
    """Installed plugins are recorded in the same file, so it is written only once."""
    file = Path.home() / ".codex/config.toml"
    file.parent.mkdir(exist_ok=True)
    first = (
        'model_provider = "m"\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n'
        "features.apps = false\n"
        '[model_providers.m]\nname = "m"\nenv_key = "DUMMY_KEY"\nbase_url = ""\n'
    )
    text = file.read_text() if file.exists() else first
    file.write_text(re.sub(r"base_url = .*", f'base_url = "{url}"', text))
