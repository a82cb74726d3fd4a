"""What lint can report. Codes are stable: settings and baselines name them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ues.skills.hosts import HOSTS, HostName
from ues.skills.skill import Skill

Severity = Literal["error", "warning", "note"]
"""With an error, a host drops or breaks a skill. A note only bends the specification."""

NO_SKILLS = "no-skills"
COLLISION = "description-collision"
SECRET = "secret"
_QUOTE = "Put the value in quotes, or write it as a block: `>-` and then indented lines."


class Rule(NamedTuple):
    severity: Severity
    summary: str
    fix: str
    hosts: tuple[HostName, ...] = tuple(HOSTS)


class Problem(NamedTuple):
    """What a check sees, before the settings apply. What it leaves out, its rule supplies."""

    issue: str
    line: int
    message: str
    """Holds no line number and no absolute path, since baselines know a finding by it."""
    hosts: tuple[HostName, ...] | None = None
    severity: Severity | None = None
    details: Mapping[str, Any] | None = None
    """Further keys for the JSON."""
    breaks: tuple[HostName, ...] | None = None
    """If given, it is an error for these hosts, and a warning where none of them is linted for."""
    file: Path | None = None
    """Where it is not the SKILL.md."""


@dataclass(frozen=True)
class Finding:
    skill: str
    """The skill's label, or else the folder or plugin that the finding is about."""
    issue: str
    file: Path
    line: int
    message: str
    cure: str
    hosts: tuple[HostName, ...]
    severity: Severity
    details: Mapping[str, Any] = field(repr=False, hash=False)
    path: str = field(repr=False)
    """`file` from the project's root, with forward slashes."""
    owner: Skill | None = field(repr=False)
    """None for a finding about the catalog as a whole."""

    @cached_property
    def key(self) -> tuple[str, str, str]:
        """The same on every machine, and after edits that only move lines."""
        return self.path, self.issue, self.message


RULES = {
    NO_SKILLS: Rule(
        "error",
        "There is no skill to check",
        "Name the folder that holds the skills, or set `paths` under `[skills]`.",
    ),
    "missing-skill-md": Rule(
        "error",
        "A folder among skills has no SKILL.md",
        "Add a SKILL.md, or start the folder's name with `_` if it is no skill.",
    ),
    "entrypoint-case": Rule(
        "error", "The file's name is not exactly SKILL.md", "Rename it to SKILL.md, with `git mv`."
    ),
    "unreadable-file": Rule(
        "error",
        "The file is empty, or cannot be read as text",
        "Make it readable UTF-8 text of under 5 MB.",
    ),
    "missing-frontmatter": Rule(
        "error",
        "The file has no frontmatter",
        "Start the file with `---`, a `name:` line, a `description:` line and `---`.",
    ),
    "misplaced-frontmatter": Rule(
        "error",
        "The frontmatter does not start the file",
        "Make the first line exactly `---`, with the keys right after it.",
    ),
    "unclosed-frontmatter": Rule(
        "error", "The frontmatter never ends", "Add a line of just `---` after the last key."
    ),
    "invalid-yaml": Rule(
        "error", "The frontmatter is not valid YAML", f"Indent with spaces. {_QUOTE}"
    ),
    "carriage-returns": Rule(
        "error", "The lines end in CR alone", "Save the file with LF or CRLF line ends."
    ),
    "dashes-in-frontmatter": Rule(
        "error", "A host ends the frontmatter early, at `---`", "Use fewer dashes, or an em dash."
    ),
    "value-type": Rule(
        "error",
        "A host skips the skill for the type of a value",
        "Put `name` and `description` in quotes, and make `metadata` a map of texts.",
    ),
    "unquoted-colon": Rule("error", "An unquoted value holds a colon and a space", _QUOTE),
    "unquoted-bracket": Rule("error", "An unquoted text starts with a bracket", _QUOTE),
    "duplicate-key": Rule("error", "A key is given twice", "Keep one of the two."),
    "description-cut": Rule("error", "YAML takes the rest of a description for a comment", _QUOTE),
    "missing-name": Rule("error", "There is no name", "Add `name:` with the folder's name."),
    "frontmatter-name-mismatch": Rule(
        "warning", "The name differs from the folder's", "Rename the folder or change the name."
    ),
    "missing-description": Rule(
        "error",
        "There is no description",
        "Add `description:`, a text that says what the skill does and when to use it.",
    ),
    "duplicate-name": Rule(
        "error", "Two skills that load together have one name", "Rename or remove one of them."
    ),
    "unreadable-manifest": Rule(
        "error", "A plugin's manifest cannot be read", "Make it a valid JSON object."
    ),
    "manifest-path-missing": Rule(
        "error", "A manifest lists a path that does not exist", "Correct the path or remove it."
    ),
    "manifest-path-prefix": Rule(
        "error", "A path in a manifest does not start with ./", "Put `./` before the path."
    ),
    "invalid-manifest": Rule(
        "error",
        "A host refuses a plugin's manifest, or a path in it",
        "Correct the value; `claude plugin validate .` checks Claude Code's whole format.",
    ),
    "byte-order-mark": Rule(
        "error",
        "Codex skips a file that starts with a byte order mark",
        "Save it as UTF-8 without a BOM.",
        ("codex",),
    ),
    "symlinked-entrypoint": Rule(
        "error",
        "SKILL.md is a symbolic link",
        "Link the skill's folder, not the file.",
        ("codex",),
    ),
    "not-discovered": Rule(
        "error",
        "The skill lies where a host does not look",
        "Move it straight into the folder of skills, or list its path in the plugin's manifest.",
    ),
    "fixture-loaded": Rule(
        "warning",
        "A host that searches deep loads a fixture as a skill",
        "Move the fixture out of the host's folder, or give its file another name.",
    ),
    "invalid-name": Rule(
        "warning",
        "The name breaks the specification",
        "Use 1 to 64 of a-z, 0-9 and single hyphens between them.",
    ),
    "long-description": Rule(
        "warning", "A host cuts the description", "Shorten it, and put the trigger words first."
    ),
    "misspelt-key": Rule("warning", "A key is nearly a known one", "Correct the key's spelling."),
    "large-entrypoint": Rule(
        "warning",
        "SKILL.md is large, and all of it is loaded on every use",
        "Move detail into files under references/ and link to them.",
    ),
    "broken-link": Rule("warning", "A link leads nowhere", "Correct the path, or add the file."),
    "link-case": Rule(
        "warning",
        "A link works only where letter case is ignored",
        "Spell the path as the file is spelt.",
    ),
    "copies-differ": Rule(
        "warning",
        "Copies of a skill have different descriptions",
        "Give them the same description, or replace the copy with a link to the folder.",
    ),
    COLLISION: Rule(
        "warning",
        "Two descriptions are nearly the same",
        "Say in each what sets it apart, or merge the skills.",
    ),
    "listing-over-budget": Rule(
        "warning",
        "The descriptions do not all fit in a host's listing",
        "Shorten descriptions, or split the skills into plugins that are installed apart.",
    ),
    "vague-description": Rule(
        "warning",
        "The description gives a model nothing to choose by",
        "Say what the skill does and when to use it, in the words that a user would type.",
    ),
    "hidden-characters": Rule(
        "warning",
        "The text has characters that a model reads and a reviewer does not see",
        "Remove them. In code that needs one, write it as an escape such as `\\u200b`.",
    ),
    "command-at-load": Rule(
        "warning",
        "Claude Code runs a command when it loads the skill, even from an example",
        "If it is only an example, put a space after the `!`, or move it to another file.",
        ("claude",),
    ),
    "download-to-shell": Rule(
        "warning",
        "Downloaded or encoded text is run without being checked",
        "Use a package manager, or download a fixed version and verify its checksum first.",
    ),
    "dangerous-instruction": Rule(
        "warning",
        "A line does what a malicious skill would",
        "Remove it. If it is an example of an attack, move it to a file under references/.",
    ),
    SECRET: Rule(
        "warning",
        "A file holds what looks like a real credential",
        "Revoke it, and read it from an environment variable. In an example, write `<YOUR_KEY>`.",
    ),
    "broad-tool-grant": Rule(
        "warning",
        "The skill lets the agent run any command without asking",
        "Grant only the commands that it needs, such as `Bash(git status *)`.",
        ("claude",),
    ),
    "file-not-scanned": Rule(
        "warning",
        "A script could not be checked for unsafe content",
        "Make it readable text of under 5 MB, or review it yourself.",
    ),
    "unknown-key": Rule(
        "note", "A key is not in the specification", "Move it under `metadata` if no host needs it."
    ),
    "metadata-not-text": Rule(
        "note", "`metadata` is not a map of strings to strings", "Quote each value."
    ),
    "allowed-tools-form": Rule(
        "note", "`allowed-tools` is not one space-separated string", "Write it as `Read Grep`."
    ),
    "invalid-compatibility": Rule(
        "note", "`compatibility` is not a text of 1 to 500 characters", "Write one short sentence."
    ),
    "angle-brackets": Rule(
        "note",
        "skill-creator's validator refuses < and > in a description",
        "Say it in words.",
        ("claude",),
    ),
}
