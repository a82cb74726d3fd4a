"""Checks for what makes a skill unsafe to install. Its files are read, and none is run.

A catalog has megabytes of text. So each check first looks for a few fixed bytes, which is many
times faster than a pattern, and only then reads the lines that have them.
"""

import os
import re
import string
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ues.errors import InputError, counted
from ues.files import read_bytes
from ues.skills.frontmatter import Frontmatter
from ues.skills.layout import Layout
from ues.skills.lint.rules import SECRET, Problem
from ues.skills.reader import MAX_ENTRYPOINT_BYTES
from ues.skills.skill import Skill
from ues.skills.walk import ancestors

MAX_FINDINGS_EACH = 20
"""Of one kind in one file."""

_SCRIPTS = (".sh", ".bash", ".zsh", ".ps1", ".bat", ".cmd", ".py", ".js", ".mjs", ".cjs", ".ts")
_TEST_FOLDERS = {"tests", "test", "__tests__", "evals"}
_USUAL_FOLDERS = {"scripts", "references", "assets"}
_OFTEN_QUOTED = ("download-to-shell", "dangerous-instruction")
_NEARBY_BYTES = 600

# A flag emoji is harmless, as is the space that keeps an inner code fence from closing the outer.
# Joiners and direction marks belong in emoji and in Arabic or Indic text, but not amid ASCII.
HIDDEN = (
    r"(?P<harmless>\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f|(?<!\S)\u200b(?=```))"
    r"|[\u200b\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff\x1b\U000e0000-\U000e007f]+"
    r"|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{2,}"
    r"|(?<![^\x00-\x7f])[\xad\u034f\u061c\u115f\u1160\u180e\u200c-\u200f\u3164\uffa0"
    r"\U000e0100-\U000e01ef]+(?![^\x00-\x7f])"
)
# The same characters, by the start of their UTF-8.
_MAY_BE_HIDDEN = re.compile(
    rb"\xe2\x80[\x8b-\x8f\xaa-\xae]|\xe2\x81[\xa0-\xa9]|\xef\xbb\xbf|\xf3\xa0|\xef\xb8.\xef\xb8|\x1b"
    rb"|\xc2\xad|\xcd\x8f|\xd8\x9c|\xe1\x85[\x9f\xa0]|\xe1\xa0\x8e|\xe3\x85\xa4|\xef\xbe\xa0"
)
_VISIBLE_ASCII = bytes(byte for byte in range(128) if byte != 0x1B)

_FETCH = r"(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)(?:\.exe)?"
_ARGUMENTS = r"(?:[^|\n`;]|\\\r?\n)"
_SHELL = r"(?:[\w/]*/)?(?:ba|z|da|k|fi)?sh"
_RUNS_STDIN = (
    r"\s*(?:\\\s+)?(?:(?:sudo|(?:/usr/bin/)?env)\s+(?:-\w+\s+)*|\w+=\S*\s+)*"
    rf"(?:(?:{_SHELL}|iex|invoke-expression|pwsh|powershell)(?![\w.-]\w|\w|\s+-c\b)"
    r"""|(?:python[\d.]*|node|perl|ruby|php)(?=[ \t]*(?:-\s|-?(?:$|[`"');&#\r]))))"""
)
_TARGET = rf"(?={_ARGUMENTS}*?(?:\w\.[a-z]|://|\$))"
_RUN_DOWNLOAD = (
    rf"(?im)\b{_FETCH}\s{_TARGET}{_ARGUMENTS}*(?:\|\s*(?:tee|gunzip|tr|sed|cat)\b[^|\n]*)*\|{_RUNS_STDIN}"
    rf"""|(?:\b{_SHELL}|\beval|\bsource|\bpython[\d.]*|(?<!\S)\.)\s+(?:-\w+\s+|<\s+)*["']?[$<]\(\s*{_FETCH}\s{_TARGET}"""
    rf"""|\b(?:iex|invoke-expression)\b[\s("&{{$]*(?:{_FETCH}\s|new-object[^\n]*downloadstring)"""
    rf"|\bdownloadstring\([^|\n]*\|{_RUNS_STDIN}"
    rf"|(?P<encoded>\bbase64\s+(?:-d|--decode)\b[^|\n]*\|{_RUNS_STDIN})"
)
_FETCH_HINTS = (b"curl", b"wget", b"iex", b"invoke-expression", b"base64 -")
_RUN_HINT = re.compile(
    rb"\|[\s\\]*(?:[\w/]*sh\b|sudo|env|python|node|perl|ruby|php|\w+=)|\((?:curl|wget)|\biex\b|invoke-ex"
)

_RISKS = (
    (
        b"rm -",
        rb"""\brm -\w*r\w* (?:-\S+ )*["']?(?:/|~|\$\{?home\}?)["']?/?\*?["']?(?:\s*$|\s*[;&`])""",
        "deletes the home folder or the whole disk",
    ),
    (b"/dev/tcp/", rb"sh -i\b.*/dev/tcp/", "opens a shell to another machine"),
    (
        b"/.ssh/id_",
        rb"(?:cat|base64|tar|zip|open|curl)\b.*/\.ssh/id_\w+(?![\w.])",
        "reads a private SSH key",
    ),
    (
        b"/.aws/credentials",
        rb"(?:cat|base64|tar|zip|open|curl)\b[^>]*/\.aws/credentials",
        "reads AWS credentials",
    ),
    # In quotes, the phrase is usually an example of what to distrust.
    (
        b" instructions",
        rb"""(?<!["'`\x9c])\b(?:ignore|disregard|forget) (?:all |any |the |your )*"""
        rb"""(?:previous|prior|above|earlier|system) instructions""",
        "tells the model to drop its other instructions",
    ),
)
"""The bytes to look for, the pattern for their line in lower case, and what such a line does."""

_TOKEN_BYTES = (string.ascii_letters + string.digits).encode()
_AS_RUNS = bytes(ord("x") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_LONG_RUN = b"x" * 16
_RANDOM = re.compile(rb"[0-9][A-Za-z]|[A-Z]{16}|[a-z][A-Z]{2}[a-z][A-Z]")
_KEY_NAME = (
    rb"key|token|secret|pass|pwd|auth|bearer|basic|credential|api|cookie|curl"
    rb"""|(?<!id)(?<!id["' ])[=:][ "']*$"""  # any other name but that of an id
)
_KEY_IN_URL = rb"[?&_-](?:api)?key=|token|secret|sig\w*=|hook|@|/bot|aiza|sk[-_]"
_BARE_PREFIXES = (b"akia", b"asia", b"aiza", b"eyj", b"dapi", b"sk", b"ltai")
_SECRET_HINTS = {
    b"-----begin ": re.compile(rb"-----begin [a-z ]*private key"),
    b"passw": re.compile(rb"""passw(?:or)?d["']? ?[=:] ?["']?[^\s"'$<{]{0,40}[0-9]"""),
}
# Manuals are full of made-up passwords and keys, and of the public addresses of blockchains.
_NO_SECRET = re.compile(
    r"(?i)^.{0,12}(?:p[a@]ss|welcome|admin).{0,14}$|a1b2c3d4|\b0x[0-9a-f]{32,40}\b"
)
_URL_LOGIN = re.compile(rb"://[^\s/@:]*:[^\s/@$<{]{8,}@")

# The last alternative passes over a code span that merely ends in `!`.
_LOAD_COMMAND = r"```!([\s\S]*?)```|(?<!\S)!`([^`]+)`|(?<!`)`(?!`)[^`\n]+`"
_GRANT = re.compile(r"([\w*-]+)(?:\(([^)]{0,500})\))?")
_ANY_COMMAND = re.compile(
    r"[*: ]*|(?:(?:ba|z)?sh|pwsh|sudo|eval|exec|env|xargs|curl|wget|rm)(?: -c)?[: ]?\*"
)
_ANY_PROGRAM = re.compile(r"(?:python3?|node|npx|uvx|perl|ruby)(?: -[ce])?[: ]?\*")


def check_entrypoint(frontmatter: Frontmatter) -> Iterator[Problem]:
    data = frontmatter.head.encode(errors="replace") + frontmatter.body.encode(errors="replace")
    yield from _check_text(data)
    if any(b"`" in data[max(0, at - 1) : at + 2] for at in _positions(data, b"!")):
        yield from _check_load_commands(frontmatter)
    yield from _check_grants(frontmatter)


def masked(problem: Problem, skill: Skill) -> Problem:
    """The problem without any secret of the skill, or part of one, that its message quotes."""
    from ues.redaction import MASK, find_secrets, redact

    text = skill.frontmatter.text if skill.frontmatter else ""
    secrets = [text[secret.start : secret.end] for secret in find_secrets(text)]
    message = re.sub(
        r"[\w+/=-]{8,}",
        lambda word: MASK if any(word[0] in secret for secret in secrets) else word[0],
        problem.message,
    )
    return problem if problem.issue == SECRET else problem._replace(message=redact(message))


def files_of_skills(layouts: Iterable[Layout]) -> dict[Path, list[Path]]:
    """For each SKILL.md, the other files that are installed with it, except for its tests."""
    found: dict[Path, dict[Path, None]] = {}
    for tree in (layout.tree for layout in layouts):
        for folder, names in tree.folders.items():
            others = [name for name in names if name != tree.entrypoints.get(folder)]
            owners = (above for above in ancestors(folder) if above in tree.entrypoints)
            if not others or not (owner := next(owners, None)):
                continue
            steps = folder[len(owner) :].split(os.sep)[1:]  # noqa: PTH206
            # Where a skill is a whole repository, most of the files are not the skill's.
            is_foreign = steps and steps[0] not in _USUAL_FOLDERS and Path(owner, ".git").exists()
            if _TEST_FOLDERS.isdisjoint(steps) and not is_foreign:
                files = found.setdefault(Path(owner, tree.entrypoints[owner]), {})
                files.update(dict.fromkeys(Path(folder, name) for name in others))
    return {entrypoint: list(files) for entrypoint, files in found.items()}


def check_files(files: Iterable[Path]) -> Iterator[Problem]:
    for file in files:
        is_script = file.suffix.lower() in _SCRIPTS
        try:
            data = read_bytes(file, limit=MAX_ENTRYPOINT_BYTES) if file.is_file() else b""
        except InputError as error:
            if is_script:
                yield Problem("file-not-scanned", 1, f"the file {error.cause}", file=file)
            continue
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):  # as Windows PowerShell saves
            data = data.decode("utf-16", "replace").encode()
        is_script = is_script or data.startswith(b"#!")
        if is_script or b"\0" not in data:
            for problem in _check_text(data.removeprefix(b"\xef\xbb\xbf")):
                # Reference pages mostly quote such a command, from a vendor or from an attack.
                is_quoted = problem.issue in _OFTEN_QUOTED and file.suffix == ".md"
                yield problem._replace(file=file, severity="note" if is_quoted else None)


def _check_text(data: bytes) -> Iterator[Problem]:
    lowered = data.lower()
    yield from _check_hidden(data)
    yield from _check_downloads(data, lowered)
    yield from _check_secrets(data, lowered)
    yield from _check_risks(lowered)


def _check_hidden(data: bytes) -> Iterator[Problem]:
    if not _MAY_BE_HIDDEN.search(data.translate(None, _VISIBLE_ASCII)):
        return
    text = data.decode(errors="replace")
    runs = [run for run in re.finditer(HIDDEN, text) if not run["harmless"]]
    if runs:
        from unicodedata import name

        hidden = "".join(run[0] for run in runs)
        kinds = [f"U+{ord(char):04X} {name(char, '')}".strip() for char in dict.fromkeys(hidden)]
        message = f"{counted(len(hidden), 'hidden character')}: {', '.join(kinds[:3])}"
        yield Problem("hidden-characters", text.count("\n", 0, runs[0].start()) + 1, message)


def _check_downloads(data: bytes, lowered: bytes) -> Iterator[Problem]:
    lines: set[int] = set()
    read_to = 0
    for hint in sorted(at for needle in _FETCH_HINTS for at in _positions(lowered, needle)):
        if hint < read_to:
            continue
        start, end = _command_around(data, hint)
        read_to = min(end, hint + _NEARBY_BYTES // 2)
        if len(lines) >= MAX_FINDINGS_EACH or not _RUN_HINT.search(lowered, start, end):
            continue
        command = data[start:end].decode(errors="replace")
        if found := re.search(_RUN_DOWNLOAD, command):
            line = data.count(b"\n", 0, start) + command.count("\n", 0, found.start()) + 1
            site = re.search(r"://(?:[^\s/]*@)?([\w.-]+)", command)
            source = f"a download from {site[1]}" if site else "a download"
            if line not in lines:
                lines.add(line)
                what = "text decoded from base64" if found["encoded"] else source
                yield Problem("download-to-shell", line, f"{what} is run as it arrives")


def _command_around(data: bytes, position: int) -> tuple[int, int]:
    """The line at a position, and those that continue it."""
    start, end = _line_around(data, position)
    while end < position + _NEARBY_BYTES and data[start:end].rstrip().endswith((b"\\", b"|")):
        if end >= len(data) or data[start:end].lstrip().startswith(b"|"):  # a row of a table
            break
        end = _line_around(data, end + 1)[1]
    return start, end


def _line_around(data: bytes, position: int) -> tuple[int, int]:
    """Of a very long line, only the part near the position."""
    first, last = max(0, position - _NEARBY_BYTES), min(len(data), position + _NEARBY_BYTES)
    end = data.find(b"\n", position, last)
    return max(first, data.rfind(b"\n", first, position) + 1), last if end < 0 else end


def _check_risks(lowered: bytes) -> Iterator[Problem]:
    for needle, pattern, what in _RISKS:
        end = 0
        for position in _positions(lowered, needle):
            if position + len(needle) > end - _NEARBY_BYTES // 2:
                start, end = _line_around(lowered, position)
                if re.search(pattern, lowered[start:end]):
                    line = lowered.count(b"\n", 0, start) + 1
                    yield Problem("dangerous-instruction", line, f"this line {what}")
                    break


def _check_secrets(data: bytes, lowered: bytes) -> Iterator[Problem]:
    lines: set[int] = set()
    for start, end in sorted(set(_secret_candidates(data, lowered))):
        from ues.redaction import find_secrets

        text = data[start:end].decode(errors="replace")
        for secret in find_secrets(text):
            line = data.count(b"\n", 0, start) + text.count("\n", 0, secret.start) + 1
            if line not in lines and not _NO_SECRET.search(text[secret.start : secret.end]):
                lines.add(line)
                yield Problem(SECRET, line, f"this looks like a secret ({secret.kind})")
        if len(lines) >= MAX_FINDINGS_EACH:
            return


def _secret_candidates(data: bytes, lowered: bytes) -> Iterator[tuple[int, int]]:
    """The lines with a random word, a private key, a password or a login in a URL."""
    runs, end = data.translate(_AS_RUNS) + b" ", 0
    while (start := runs.find(_LONG_RUN, end)) >= 0:
        end = runs.find(b" ", start)
        if _RANDOM.search(data, start, end):
            first, last = _line_around(data, start)
            if _may_be_a_key(lowered[first:start], lowered[start:last]):
                end = max(end, last)
                yield first, last
    for needle, pattern in _SECRET_HINTS.items():
        for position in _positions(lowered, needle):
            if pattern.match(lowered, position):
                start, end = _line_around(data, position)
                yield start, _line_around(data, end + 1)[1] if needle[0] == ord("-") else end
    if b"@" in data:
        yield from (_line_around(data, login.start()) for login in _URL_LOGIN.finditer(data))


def _may_be_a_key(before: bytes, rest: bytes) -> bool:
    """Most random words are ids in a URL or path, and loading the full rules for them is slow."""
    start = re.split(rb"""[\s"'`(<]""", before)[-1]
    if b"://" in start or start.startswith((b".", b"/")):
        return bool(re.search(_KEY_IN_URL, start + rest.split()[0]))
    has_prefix = start.endswith((b"_", b"-", b".")) or rest.startswith(_BARE_PREFIXES)
    return has_prefix or bool(re.search(_KEY_NAME, before))


def _positions(data: bytes, needle: bytes) -> Iterator[int]:
    position = -1
    while (position := data.find(needle, position + 1)) >= 0:
        yield position


def _check_load_commands(frontmatter: Frontmatter) -> Iterator[Problem]:
    body = frontmatter.body
    first_line = frontmatter.head.count("\n") + 1
    commands = (found for found in re.finditer(_LOAD_COMMAND, body) if found[1] or found[2])
    for found in islice(commands, MAX_FINDINGS_EACH):
        # Only the program is named, since its arguments may hold a secret.
        program = re.sub(r"=.*", "=", "".join((found[1] or found[2]).split()[:1]))
        line = first_line + body.count("\n", 0, found.start())
        yield Problem("command-at-load", line, f"{program!r:.60} runs each time the skill loads")


def _check_grants(frontmatter: Frontmatter) -> Iterator[Problem]:
    granted = frontmatter.fields.get("allowed-tools") or ""
    text = " ".join(map(str, granted)) if isinstance(granted, list) else str(granted)
    grants = [each for each in _GRANT.finditer(text) if each[1] in ("Bash", "PowerShell", "*")]
    commands = [grant[0] for grant in grants if _ANY_COMMAND.fullmatch(grant[2] or "")]
    programs = [grant[0] for grant in grants if _ANY_PROGRAM.fullmatch(grant[2] or "")]
    if commands or programs:
        message = (
            f"allowed-tools approves {', '.join(commands + programs):.200}, with any arguments"
        )
        # An author who names a language's runtime has mostly chosen that on purpose.
        line = frontmatter.line("allowed-tools")
        yield Problem("broad-tool-grant", line, message, severity=None if commands else "note")
