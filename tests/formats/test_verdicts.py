"""The verdict file, as its first version was written by Claude Code on the scripted model."""

import json
import shutil
from pathlib import Path

from ues.evals.verdicts.store import VerdictStore
from ues.files import write_atomically

SAMPLE = Path(__file__).with_name("samples") / "trigger-verdicts/trigger-verdicts.jsonl"
SKILLS = {
    "minutes": "Use for meeting minutes. KEYS todo END",
    "calendar": "Use for booking. KEYS room call END",
}
CASES = [
    {"prompt": "list TOPIC todo", "include": ["minutes"]},
    {"prompt": "who owes TOPIC call", "include": ["minutes"], "exclude": ["calendar"]},
    {"prompt": "book TOPIC room", "include": ["calendar"]},
    {"prompt": "TOPIC write a file", "exclude": ["*"]},
]


def test_its_verdicts_are_still_current(tmp_path, cli):
    write_atomically(tmp_path / ".claude-plugin/plugin.json", '{"name": "office"}')
    for name, description in SKILLS.items():
        text = f"---\nname: {name}\ndescription: {description}\n---\nBody.\n"
        write_atomically(tmp_path / "skills" / name / "SKILL.md", text)
    write_atomically(tmp_path / "evals/t.json", json.dumps({"cases": CASES}))
    shutil.copytree(SAMPLE.parent, tmp_path / "baselines")
    run = cli("skills", "test").json
    assert (run["triggers"]["passed"], run["failed"], run["synthetic"]) == (3, 1, True)


def test_it_is_written_back_whole(tmp_path):
    store = VerdictStore.load(SAMPLE)
    store.file = tmp_path / SAMPLE.name
    store.save()
    assert store.file.read_text("utf-8") == SAMPLE.read_text("utf-8")
