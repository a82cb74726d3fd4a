"""Applies the fixes that need no judgement, and leaves every other byte as it is."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from ues.errors import InputError
from ues.files import read_bytes
from ues.skills.frontmatter import BYTE_ORDER_MARK, NOT_TEXT, Frontmatter, parse_frontmatter
from ues.skills.lint.report import Report
from ues.skills.lint.rules import Finding
from ues.skills.lint.safety import HIDDEN
from ues.skills.skill import ENTRYPOINT

_MAX_ROUNDS = 10
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_REMARK = re.compile(r"\s+#+(?:\s[^\r\n]*)?\Z")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[][{},:]')


def fix(run_lint: Callable[[], Report]) -> Report:
    """Fix what `run_lint` finds, and return its report of what remains.

    One fix can uncover another finding, so it lints again until nothing changes.
    """
    report = run_lint()
    roots = [layout.tree.root for layout in report.catalog.layouts]
    fixed: list[Finding] = []
    for _ in range(_MAX_ROUNDS):
        # From the bottom up, so that an added line moves none that is still to be fixed.
        findings = sorted(report.findings, key=lambda each: (each.issue == _RENAME, -each.line))
        applied = [finding for finding in findings if _apply(finding, roots)]
        if not applied:
            break
        fixed += applied
        report = run_lint()
    return report.after_fixing(sorted(fixed, key=lambda each: (each.path, each.line)))


def _apply(finding: Finding, roots: list[Path]) -> bool:
    file, edit = finding.file, _EDITS.get(finding.issue)
    # A link may lead to a file that is not the project's to change.
    if not (edit or finding.issue == _RENAME) or not any(map(file.resolve().is_relative_to, roots)):
        return False
    try:
        if not edit:
            file.rename(file.with_name(ENTRYPOINT))
            return True
        before = read_bytes(file).decode(errors="surrogateescape")
        if (after := edit(before, finding)) == before:
            return False
        # In place, which keeps the file's mode, owner and links.
        with file.open("r+b") as stream:
            stream.write(after.encode(errors="surrogateescape"))
            stream.truncate()
    except OSError as error:
        raise InputError(file, f"cannot be fixed: {error.strerror}") from error
    return True


def _remove_leading_space(text: str, _: Finding) -> str:
    return re.sub(r"\A(\ufeff?)\s+(?=---[ \t]*[\r\n])", r"\1", text)


def _remove_hidden(text: str, finding: Finding) -> str:
    """Only in SKILL.md, since code may need such a character."""
    if not finding.owner or finding.file != finding.owner.file:
        return text
    mark = BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK)
    return mark + re.sub(HIDDEN, lambda run: run["harmless"] or "", text.removeprefix(mark))


def _add_name(text: str, finding: Finding) -> str:
    name, lines = finding.file.parent.name, _LINE.findall(text)
    before = parse_frontmatter(text, finding.file)
    # A repository's folder may be called anything.
    if "name" in before.entries or (finding.file.parent / ".git").exists():
        return text
    is_plain = re.fullmatch(r"[a-z][\w-]*", name) and not NOT_TEXT.fullmatch(name)
    opening = next(index for index, line in enumerate(lines) if "---" in line)
    line_end = lines[opening][len(lines[opening].rstrip("\r\n")) :]
    lines.insert(opening + 1, f"name: {name if is_plain else _quoted(name)}{line_end}")
    return _if_sound(text, "".join(lines), finding, before, "name")


def _quote_value(text: str, finding: Finding) -> str:
    """Put quotes around the text of the top-level key in which the finding lies."""
    before = parse_frontmatter(text, finding.file)
    entries = [entry for entry in before.entries.values() if entry.line <= finding.line]
    is_remark = finding.issue == "description-cut" and finding.severity != "error"
    if not entries or is_remark:
        return text
    entry, lines = max(entries, key=lambda each: each.line), _LINE.findall(text)
    first, last = entry.line - 1, entry.line + entry.typed.count("\n") - 1
    # A comment at the start of a line, or with a space after its `#`, is meant as one.
    while last > first + 1 and re.match(r"#|\s*(?:#+\s|$)", lines[last - 1]):
        last -= 1
    parts = re.fullmatch(r"(?s)([^:]*:\s+)(\S.*?)(\s*)", "".join(lines[first:last]))
    if not parts:
        return text
    value = _REMARK.sub("", parts[2])
    if not _is_text(entry.key, value, starts_beside_key=not re.search("[\r\n]", parts[1])):
        return text
    lines[first:last] = [parts[1], _quoted(value), parts[2][len(value) :], parts[3]]
    return _if_sound(text, "".join(lines), finding, before, entry.key)


def _is_text(key: str, value: str, *, starts_beside_key: bool) -> bool:
    """Whether a value is surely prose, and not a mistyped list, map, block or quoted text."""
    if re.search(r"[\r\n][^\s]|[\r\n]\s*# ", value) or re.match(r"[\"']|[|>][-+]?\s*[\r\n]", value):
        return False
    if re.search(r"[\r\n]\s*[\w-]+:\s", value) and key not in ("description", "when_to_use"):
        return False
    if re.search(r"[\r\n]\s*(?:name|description|license|metadata|[a-z]+[-_][a-z_-]+):\s", value):
        return False  # a key that is indented by mistake
    is_prose_key = key in ("name", "description", "when_to_use", "argument-hint", "compatibility")
    return is_prose_key or (key != "metadata" and starts_beside_key and value[0] not in "[{")


def _quoted(value: str) -> str:
    """Line breaks stay, as YAML folds them alike with and without quotes."""
    if '"' in value or "\\" in value:
        return "'" + value.replace("'", "''") + "'"
    return f'"{value}"'


def _if_sound(text: str, edited: str, finding: Finding, before: Frontmatter, key: str) -> str:
    """The edited text if it makes `key` a text, changes no other key and adds no flaw."""
    after = parse_frontmatter(edited, finding.file)
    keeps_others = all(after.fields.get(k) == v for k, v in before.fields.items() if k != key)
    is_better = isinstance(after.fields.get(key), str) and len(after.flaws) <= len(before.flaws)
    return edited if keeps_others and is_better else text


def _remove_repeat(text: str, finding: Finding) -> str:
    """Only a one-line repeat of the very same value."""
    lines = _LINE.findall(text)
    repeat, following = lines[finding.line - 1], "".join(lines[finding.line : finding.line + 1])
    earlier = lines[: finding.line - 1]
    if repeat in earlier and not following[:1].isspace():
        first = earlier.index(repeat)
        if not lines[first + 1][0].isspace() and not lines[first + 1].startswith("- "):
            return "".join(earlier + lines[finding.line :])
    return text


def _respell_key(text: str, finding: Finding) -> str:
    """Only where letter case, `-` or `_` is all that is wrong."""
    lines = _LINE.findall(text)
    typed, colon, rest = lines[finding.line - 1].partition(":")
    meant = finding.details["meant"]
    is_taken = meant in parse_frontmatter(text, finding.file).entries
    if typed.lower().replace("_", "-") == meant.replace("_", "-") and not is_taken:
        lines[finding.line - 1] = meant + colon + rest
    return "".join(lines)


def _respell_link(text: str, finding: Finding) -> str:
    lines = _LINE.findall(text)
    typed, spelt = finding.details["typed"], finding.details["spelt"]
    for space in (" ", "%20"):
        before = r"(\]\(\s*<?|\]:\s+<?|\}/)" + re.escape(typed.replace(" ", space)) + r"(?![\w./-])"
        after = r"\g<1>" + spelt.replace(" ", space).replace("\\", r"\\")
        lines[finding.line - 1] = re.sub(before, after, lines[finding.line - 1])
    return "".join(lines)


def _prefix_path(text: str, finding: Finding) -> str:
    """Finds the string by its steps, since writing the JSON again would lose its layout."""
    wanted, steps = list(finding.details["at"]), list[str | int]()
    previous = ""
    for token in _JSON_TOKEN.finditer(text):
        match token[0]:
            case "{" | "[":
                steps.append(0 if token[0] == "[" else "")
            case "}" | "]":
                steps.pop()
            case ",":
                steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else ""
            case ":":
                pass
            case _ if isinstance(steps[-1], str) and previous != ":":
                steps[-1] = json.loads(token[0])
            case _ if steps == wanted and re.fullmatch(r'"(?!\.\.?/)[\w.][^:\\]*"', token[0]):
                return f"{text[: token.start() + 1]}./{text[token.start() + 1 :]}"
        previous = token[0]
    return text


_RENAME = "entrypoint-case"
_EDITS: dict[str, Callable[[str, Finding], str]] = {
    "byte-order-mark": lambda text, _: text.removeprefix(BYTE_ORDER_MARK),
    "carriage-returns": lambda text, _: re.sub(r"\r(?!\n)", "\n", text),
    "misplaced-frontmatter": _remove_leading_space,
    "hidden-characters": _remove_hidden,
    "missing-name": _add_name,
    "duplicate-key": _remove_repeat,
    "misspelt-key": _respell_key,
    "link-case": _respell_link,
    "manifest-path-prefix": _prefix_path,
    **dict.fromkeys(
        ("unquoted-colon", "unquoted-bracket", "description-cut", "invalid-yaml", "value-type"),
        _quote_value,
    ),
}
