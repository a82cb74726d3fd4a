"""What a page takes its reader to have already: texts, and files or folders to copy, by path."""

import json
import shutil

from tests.docs.manual import ROOT, Page
from ues.files import write_atomically

FIXTURES = ROOT / "fixtures"


def skill(name, description, body="Be brief."):
    text = f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"
    return {f"skills/{name}/SKILL.md": text}


def shown_in(page, title):
    blocks = Page(ROOT / "docs" / page).blocks
    return {title: next(block.text for block in blocks if block.title == title)}


MINUTES = skill("minutes", "List the action items and to-dos in the minutes of a meeting.")
SKILLS = MINUTES | skill("calendar", "Schedule a call or book a room in the calendar.")
OFFLINE = {"ues.toml": '[router]\nkind = "lexical"\n'}
CASES = {
    "evals/triggers.json": '{"cases": [{"prompt": "list the to-dos", "include": ["minutes"]}]}',
    **OFFLINE,
}
LINK = "Follow the [style](references/style.md)."
SHOP = {"fixtures/repos/shop": FIXTURES / "repos/shop"}
PAGE = {"shop.html": FIXTURES / "pages/shop.html"}
SCREENSHOT = FIXTURES / "visual/shop.png"
TOKENS = {"input": 1800, "output": 150, "reasoning": 0, "cache": {"read": 1200, "write": 0}}
STREAM = [
    {"type": "step_start", "sessionID": "s", "part": {}},
    {"type": "text", "sessionID": "s", "part": {"text": "One task found."}},
    {"type": "step_finish", "sessionID": "s", "part": {"reason": "stop", "tokens": TOKENS}},
]

PROJECTS = {
    "README.md": SKILLS | CASES | {"fixtures/pages/shop.html": PAGE["shop.html"]},
    "agents.md": MINUTES,
    "browser.md": PAGE,
    "context.md": SHOP,
    "lint.md": skill("notes", "Posts release notes to #launch when a tag is pushed.", LINK)
    | MINUTES,
    "live.md": MINUTES | {"evals/fixtures/notes/monday.txt": "Ann will book the room.\n"},
    "graders.md": MINUTES,
    "tasks.md": MINUTES,
    "perception.md": {"docs/latency.png": SCREENSHOT},
    "pytest.md": SKILLS | CASES,
    "receipts.md": {"run.jsonl": "".join(json.dumps(event) + "\n" for event in STREAM)},
    "release.md": SKILLS
    | CASES
    | {"tests/test_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n"},
    "report.md": SKILLS | CASES,
    "repository-evidence.md": SHOP,
    "routing.md": skill(
        "recap", "Summarize a finished meeting, with its decisions, owners and action items."
    )
    | skill(
        "agenda", "Plan the topics, timing and owners of an upcoming meeting. Not for minutes."
    ),
    "test-a-skill.md": SKILLS,
    "trigger-cases.md": SKILLS | OFFLINE | skill("invoices", "Send an invoice to a customer."),
    "visual.md": PAGE
    | {"expected.png": SCREENSHOT, "actual.png": FIXTURES / "visual/shop.shifted.png"},
    "workflows.md": shown_in("reference/plans.md", "PLAN.json")
    | {
        "fixtures/workflow/bakery": FIXTURES / "workflow/bakery",
        "coupons.py": "def expired(last_day, today):\n    return last_day < today\n",
        "test_coupons.py": "import coupons\ndef test_it():\n    assert coupons.expired(1, 2)\n",
    },
}


def lay_out(page, folder):
    folder.mkdir()
    for path, content in PROJECTS.get(page.file.name, {}).items():
        if isinstance(content, str):
            write_atomically(folder / path, content)
        elif content.is_dir():
            shutil.copytree(content, folder / path, ignore=shutil.ignore_patterns(".ues-cache"))
        else:
            write_atomically(folder / path, content.read_bytes())
