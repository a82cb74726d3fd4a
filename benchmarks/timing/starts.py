"""What does not grow with an input: small commands, and the main job."""

import shutil
import sys

from timing.interfaces import Command, pytest_run

from ues.bundled import FIXTURES

SMALL_COMMANDS = {
    "--help": "Commands",
    "--version": ".",
    "task-policy 'Fix the login'": '"risk"',
    "capabilities 'Match this screenshot'": "vision",
    "model-policy executor": "tier",
    "models status": "tiers",
    "store status": "entries",
    "route 'Fix the failing test'": '"ranked"',
    "visual viewports": "mobile",
    "visual spec shop.spec.json": '"valid": true',
    "browser plan": "steps",
    "task-graph gift-cards.json": '"valid": true',
    "router": "enabled",
    "status": "installed",
    "hermes status": "available",
    "perceive shop.png -q 'What is shown?' --dry-run": "shop.png",
}


def groups(folder):
    """In each group, the first call is the one that the others are set against."""
    for source in ("visual", "plans"):
        shutil.copytree(FIXTURES / source, folder, dirs_exist_ok=True)
    yield [
        Command(f"{sys.executable} -c 'import pydantic'", "", name="`import pydantic`"),
        Command(
            f"{sys.executable} -c 'from pydantic import BaseModel'", "", name="its `BaseModel`"
        ),
        *(
            Command(f"ues {line}", expect, name=f"`ues {line}`")
            for line, expect in SMALL_COMMANDS.items()
        ),
        Command(
            "ues install --client claude --project",
            '"create"',
            before="rm -rf .claude",
            name="`ues install`",
        ),
    ]
    yield [pytest_run("--ues-suite=v11", " passed", name="`pytest --ues-suite v11`")]
