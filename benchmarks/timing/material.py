"""Real code and prose that UES was never tuned on: those of Python's standard library."""

import json
import re
import subprocess
import sysconfig
from functools import cache
from pathlib import Path

from ues.files import write_atomically

STAND_IN_PROFILE = """\
[agents.quick]
executable = "./agent.sh"
stream = "claude"
synthetic = true
"""


@cache
def sources():
    root = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "test", "tests", "idle_test"}
    files = (file for file in sorted(root.rglob("*.py")) if left_out.isdisjoint(file.parts))
    return [file for file in files if 1_000 < file.stat().st_size < 60_000]


@cache
def sentences():
    texts = (file.read_text(encoding="utf-8", errors="replace") for file in sources())
    found = (line for text in texts for line in re.findall(r'"""([A-Z][a-zA-Z ,]{30,})\.', text))
    return sorted(set(found))


def write_json(file, value):
    write_atomically(file, json.dumps(value))


def write_repository(folder, size, chance):
    for number, source in enumerate(chance.choices(sources(), k=size)):
        file = folder / f"src/part{number // 40}/{source.stem}_{number}.py"
        write_atomically(file, source.read_bytes() + f"\nCOPY_{number} = 1\n".encode())
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)


def commit_all(folder):
    author = "-c user.name=UES -c user.email=ues@example.com"
    line = f"git init -q -b main && git add . && git {author} commit -qm start"
    subprocess.run(line, shell=True, cwd=folder, check=True)


def write_skills(folder, size, chance):
    """Gives each skill's name, and the sentences of its description."""
    skills = {f"job-{number}": chance.sample(sentences(), 3) for number in range(size)}
    for name, said in skills.items():
        description = f"{said[0]}. Use when asked to {said[1].lower()}, or to {said[2].lower()}."
        body = "".join(f"- {line}.\n" for line in chance.sample(sentences(), 60))
        front = f"---\nname: {name}\ndescription: {description}\n---\n"
        write_atomically(folder / "skills" / name / "SKILL.md", f"{front}\n# Steps\n\n{body}")
    return skills


def write_cases(file, skills, size, chance):
    names, cases = list(skills), []
    for number in range(size):
        wanted, other = chance.sample(names, 2)
        prompt = f"{chance.choice(skills[wanted])}, for ticket {number}"
        cases.append({"id": str(number), "prompt": prompt, "include": [wanted], "exclude": [other]})
    write_json(file, {"cases": cases})
    write_atomically(file.with_name("ues.toml"), '[router]\nkind = "lexical"\n')
