"""Workloads for a skill author: lint, trigger cases and recorded verdicts."""

import json
import subprocess

from timing import material
from timing.interfaces import Command, Peer, Python, environment, pytest_run
from timing.registry import workload

from ues.files import write_atomically

SKILLS = 60
LOAD = {"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "%s"}}
LOADED = {"type": "tool_result", "tool_use_id": "1", "content": "Loaded"}
STREAM = [
    {"type": "assistant", "message": {"id": "1", "content": [LOAD]}},
    {"type": "user", "message": {"content": [LOADED]}},
    {"type": "result", "usage": {"input_tokens": 100, "output_tokens": 40}},
]
# Loads the skill that the prompt's first word names.
STAND_IN = "#!/bin/sh\nread -r name rest\nprintf '{}\\n' \"$name\"\n".format(
    "\\n".join(map(json.dumps, STREAM))
)


@workload("lint, skills", 10, 5_000)
def lint(folder, size, chance):
    material.write_skills(folder, size, chance)
    setup = "from ues import Catalog, Project, lint"
    return [
        Command("ues skills lint skills", f'"skillCount": {size}'),
        pytest_run("--ues-suite=skills", f"lint: {size:,} skills"),
        Python(setup, "len(lint(Catalog.load('skills'), Project.find()).errors)", "0"),
        Peer("agnix --format json skills", "files_checked", name="peer: agnix"),
    ]


@workload("triggers, cases on 100 skills", 20, 20_000)
def triggers(folder, size, chance):
    skills = material.write_skills(folder, 100, chance)
    material.write_cases(folder / "cases.json", skills, size, chance)
    bare = f"import pytest\n@pytest.mark.parametrize('n', range({size}))\ndef test(n): pass\n"
    write_atomically(folder / "test_bare.py", bare)
    setup = "import json\nfrom ues import Catalog, Router\n"
    setup += "prompts = [case['prompt'] for case in json.load(open('cases.json'))['cases']]"
    return [
        Command("ues skills test cases.json", '"errors": 0'),
        pytest_run("--ues-suite=cases.json", " passed"),
        Python(setup, "len(Router(Catalog.load('skills')).route_many(prompts))", str(size)),
        pytest_run("-p no:ues test_bare.py", f"{size} passed", name="floor: empty tests"),
    ]


@workload("lint --fix, skills", 10, 5_000)
def fix(folder, size, chance):
    material.write_skills(folder / "broken", size, chance)
    for file in folder.glob("broken/skills/*/SKILL.md"):
        file.write_text(file.read_text().replace(". Use when", ": use when", 1))
    anew = "rm -rf skills && cp -r broken/skills ."
    return [Command("ues skills lint --fix skills", "unquoted-colon", before=anew)]


def write_recordable_cases(folder, size, chance):
    skills = material.write_skills(folder, SKILLS, chance)
    cases = [
        {"prompt": f"{name} {chance.choice(skills[name])}, ticket {number}", "include": [name]}
        for number, name in enumerate(chance.choices(list(skills), k=size))
    ]
    material.write_json(folder / "evals/triggers.json", {"cases": cases})
    write_atomically(folder / "agent.sh", STAND_IN, mode=0o755)
    write_atomically(folder / "ues.toml", material.STAND_IN_PROFILE)


@workload("record verdicts of a stand-in, cases", 10, 1_000)
def record(folder, size, chance):
    write_recordable_cases(folder, size, chance)
    anew = "rm -rf baselines"
    pytest = "pytest -q -p no:playwright --ues-suite=skills --ues-agent=quick"
    return [
        Command("ues skills test --agent quick", '"holds": true', before=anew),
        Command(pytest, f"{size + SKILLS + 1} passed", before=anew, name="pytest"),
    ]


@workload("replay verdicts, cases", 10, 3_000)
def replay(folder, size, chance):
    write_recordable_cases(folder, size, chance)
    recording = ["ues", "skills", "test", "--agent", "quick"]
    subprocess.run(recording, cwd=folder, env=environment(folder), check=True, capture_output=True)
    material.commit_all(folder)
    return [
        Command("ues skills test", '"holds": true'),
        Command("ues skills test --base main", '"holds": true', name="CLI: --base"),
        Command("ues skills test --router lexical", '"errors": 0', name="CLI: offline"),
        pytest_run("--ues-suite=skills", f"{size + SKILLS + 1} passed"),
    ]
