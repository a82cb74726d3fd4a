"""Checks of one skill's frontmatter and size."""

import re
from collections.abc import Iterator
from unicodedata import normalize

from ues.errors import suggestion
from ues.measures import estimated_tokens, utf16_length
from ues.skills.frontmatter import MAX_NAME_CHARS, UNINDENTED_QUOTE, Frontmatter
from ues.skills.hosts import HOSTS, HostName
from ues.skills.lint.rules import Problem
from ues.skills.lint.vagueness import is_vague
from ues.skills.listing import listed_description
from ues.skills.reader import MAX_CLAUDE_BYTES, as_text
from ues.skills.skill import Skill

MAX_TOKENS = 5000
"""What the specification advises."""
OCSKILL_MAX_TOKENS = 1800
MAX_COMPATIBILITY_CHARS = 500

_SPECIFIED_KEYS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
_CLAUDE_KEYS = {
    *("when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable"),
    *("disallowed-tools", "model", "effort", "context", "agent", "background", "hooks", "paths"),
    "shell",
}
_KNOWN_KEYS = _SPECIFIED_KEYS | _CLAUDE_KEYS
# A slip in one of these changes what a host does, and so is worth a guess.
_DECISIVE_KEYS = ("description", "when_to_use", "disable-model-invocation", "allowed-tools")
_CLAUDE: tuple[HostName, ...] = ("claude",)
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_COMMENT_AFTER_TEXT = re.compile(r"\s(#.*)")


def check_syntax(skill: Skill, frontmatter: Frontmatter) -> Iterator[Problem]:
    """A flaw is an error only for the hosts that do not repair it."""
    failing = tuple(host for host, reading in skill.readings.items() if not reading.parsed)
    is_explained = False
    for flaw in frontmatter.flaws:
        if flaw.kind == "byte-order-mark":
            yield Problem(*flaw)
        else:
            is_explained = True
            yield Problem(*flaw, breaks=failing)
    inner = frontmatter.head.partition("---")[2].rpartition("---")[0]
    if failing and "---" in inner:
        line = frontmatter.head.count("\n", 0, frontmatter.head.index(inner) + inner.index("---"))
        message = "the frontmatter holds ---, and what follows it is lost"
        yield Problem("dashes-in-frontmatter", line + 1, message, breaks=failing)
    elif failing and not is_explained:
        quoted = UNINDENTED_QUOTE.search(frontmatter.head)
        line = frontmatter.head.count("\n", 0, quoted.end()) + 1 if quoted else 1
        message = "a quoted value goes on with no indent" if quoted else "a host cannot parse it"
        yield Problem("invalid-yaml", line, message, breaks=failing)
    for key in ("name", "description", "metadata"):
        hosts = tuple(host for host, each in skill.readings.items() if each.refused_key == key)
        if hosts and (key != "description" or skill.description):
            wanted = "a map of texts" if key == "metadata" else "text"
            yield Problem("value-type", frontmatter.line(key), f"{key} is not {wanted}", hosts)


def check_size(frontmatter: Frontmatter, max_tokens: int) -> Iterator[Problem]:
    tokens = estimated_tokens(frontmatter.chars)
    details = {"estimatedTokens": tokens}
    if frontmatter.size > MAX_CLAUDE_BYTES:
        message = f"Claude Code skips a file of more than {MAX_CLAUDE_BYTES:,} bytes"
        yield Problem("large-entrypoint", 1, message, details=details, breaks=("claude",))
    elif tokens > max_tokens:
        message = f"about {tokens:,} tokens, over the limit of {max_tokens:,}"
        yield Problem("large-entrypoint", 1, message, details=details)


def check_name(
    skill: Skill, frontmatter: Frontmatter, *, folder: str | None, is_strict: bool
) -> Iterator[Problem]:
    """`folder` is None where it may have any name."""
    name, line = as_text(frontmatter.fields.get("name")), frontmatter.line("name")
    if not name:
        message = "there is no name, so OpenCode skips the skill"
        yield Problem("missing-name", line, message, ("opencode",))
    if len(skill.name) > MAX_NAME_CHARS:
        message = f"the name has {len(skill.name):,} characters"
        yield Problem("invalid-name", line, message, breaks=("codex",))
    elif name and not _NAME.fullmatch(name):
        yield Problem(
            "invalid-name", line, f"the name {name!r} is not lower-case words and hyphens"
        )
    # macOS may store an accent in a folder's name apart from its letter.
    if name and folder is not None and normalize("NFKC", name) != normalize("NFKC", folder):
        message = f"the name is {skill.name!r:.80}, but the folder is {folder!r}"
        yield Problem(
            "frontmatter-name-mismatch", line, message, severity="error" if is_strict else None
        )


def check_description(skill: Skill, frontmatter: Frontmatter) -> Iterator[Problem]:
    line = frontmatter.line("description")
    if not skill.description:
        value = frontmatter.fields.get("description")
        is_nested = isinstance(value, list | dict)
        message = "the description is a list or a map" if is_nested else "there is no description"
        # Claude Code lists the first line of the body instead, which loses a list's or map's text.
        breaks = tuple(
            host
            for host in HOSTS
            if not skill.reading(host).description or (is_nested and host == "claude")
        )
        yield Problem("missing-description", line, message, breaks=breaks)
        return
    if not skill.is_hidden_from("claude") and is_vague(f"{skill.description} {skill.when_to_use}"):
        yield Problem("vague-description", line, f"the description is {skill.description!r:.100}")
    if "<" in skill.description or ">" in skill.description:
        yield Problem("angle-brackets", line, "the description holds < or >")
    length = len(skill.description) + len(skill.when_to_use)
    cuts = {
        name: f"{host.title} cuts it at {host.description_chars:,}"
        for name, host in HOSTS.items()
        if host.description_chars
        and 2 * length >= host.description_chars
        and _listed_length(skill, name) > host.description_chars
    }
    if cuts:
        together = " with when_to_use" if skill.when_to_use else ""
        message = f"the description{together} has {length:,} characters; {', '.join(cuts.values())}"
        yield Problem("long-description", line, message, tuple(cuts))


def _listed_length(skill: Skill, host: HostName) -> int:
    text = listed_description(skill, host, " - ")
    return utf16_length(text) if host == "claude" else len(text)


def check_comments(skill: Skill, frontmatter: Frontmatter) -> Iterator[Problem]:
    for key in ("description", "when_to_use"):
        entry = frontmatter.entries.get(key)
        if not entry or "#" not in entry.typed or not entry.is_plain:
            continue
        for comment in _COMMENT_AFTER_TEXT.finditer(entry.typed):
            before = entry.typed[: comment.start(1)]
            is_spaced = comment[1].lstrip("#")[:1].isspace() or not comment[1].strip("#")
            stands_alone = "\n" in before and not before.rpartition("\n")[2].strip()
            if before.endswith("\n") or (is_spaced and (stands_alone or not before.strip())):
                continue  # a comment on a line of its own is meant as one
            seen = " ".join(before.split())
            seen = seen if len(seen) <= 80 else f"...{seen[-77:]}"
            message = f"hosts see only {seen!r} of the {key}; {comment[1][:40]!r} is lost"
            line = entry.line + before.count("\n")
            # A host that repairs the line by quoting it keeps the rest.
            losing = tuple(
                host
                for host in (HOSTS if key == "description" else _CLAUDE)
                if comment[1].split()[0] not in listed_description(skill, host)
                or not skill.readings
            )
            yield Problem("description-cut", line, message, breaks=() if is_spaced else losing)
            break


def check_other_keys(frontmatter: Frontmatter) -> Iterator[Problem]:
    fields, line = frontmatter.fields, frontmatter.line
    unknown = []
    for key in (key for key in fields if key not in _KNOWN_KEYS):
        if meant := _meant_key(key, [known for known in _DECISIVE_KEYS if known not in fields]):
            message = f"no host reads the key {key!r:.60}{suggestion(key, [meant])}"
            yield Problem("misspelt-key", line(key), message, details={"meant": meant})
        else:
            unknown.append(key)
    if unknown:
        yield Problem("unknown-key", line(unknown[0]), f"no host reads {', '.join(unknown):.200}")
    metadata = fields.get("metadata", {})
    if not isinstance(metadata, dict):
        yield Problem("metadata-not-text", line("metadata"), "metadata is not a map")
    elif keys := [key for key, value in metadata.items() if not isinstance(value, str)]:
        yield Problem("metadata-not-text", line("metadata"), f"not text: {', '.join(keys):.200}")
    tools = fields.get("allowed-tools", "")
    if not isinstance(tools, str) or "," in tools:
        message = "only Claude Code reads allowed-tools as a list or with commas"
        yield Problem("allowed-tools-form", line("allowed-tools"), message)
    if "compatibility" in fields:
        length = len(as_text(fields["compatibility"]))
        if not 0 < length <= MAX_COMPATIBILITY_CHARS:
            message = f"compatibility has {length:,} characters of text"
            yield Problem("invalid-compatibility", line("compatibility"), message)


def _meant_key(key: str, candidates: list[str]) -> str:
    letters = set(key.lower().replace("_", "-"))
    near = [
        known
        for known in candidates
        if abs(len(known) - len(key)) <= 2 and len(letters ^ set(known.replace("_", "-"))) <= 2
    ]
    return next((known for known in near if suggestion(key, [known])), "")
