"""To read a SKILL.md, with a tool or in the shell, loads it as surely as the skill tool does."""

import re

_INSTALLED = r"(?:\.(?:claude|agents|opencode)[/\\]skills?|\.claude[/\\]plugins\S*|UES_SKILLS_DIR)"
_READ_COMMAND = re.compile(
    r"(?i)(?<![\w./-])(?:/usr)?(?:/bin/)?(?:cat|sed|head|tail|nl|awk|bat|less|more|get-content)\s"
    r"([^;&|>\n]*)"
)


def skill_at(path: object) -> str | None:
    found = re.search(rf"{_INSTALLED}[/\\]([^/\\]+)[/\\]SKILL\.md$", str(path))
    return found[1] if found else None


def names_installed_skill(command: str) -> bool:
    """A SKILL.md elsewhere is a file of the fixture."""
    return "SKILL.md" in command and bool(re.search(_INSTALLED, command))


def skills_printed(command: str, output: str, *, ok: bool) -> list[str]:
    if "SKILL.md" not in command:
        return []
    printed = dict.fromkeys(re.findall(r"(?m)^(?: *\d+\t)?name: *[\"']?([\w.:-]+)", output))
    missing = set(re.findall(r"(?<!\S)(\S+): No such file", output))
    skills: dict[str, None] = {}
    paths = (
        word
        for arguments in _READ_COMMAND.findall(command)
        for word in re.split(r"[\s'\"]+", arguments.replace("\\", "/"))
    )
    is_unnamed = False
    for path in paths:
        *folders, file = path.rstrip("/").split("/")
        if file != "SKILL.md":
            continue
        if not folders or not re.fullmatch(r"\w[\w.:-]*", folders[-1]):
            is_unnamed = True
        elif folders[-1] in printed or (ok and path not in missing):
            skills[folders[-1]] = None
    # After a `cd`, or with a pattern, only the front matter tells which skill it was.
    return [*skills, *(printed if is_unnamed else ())]
