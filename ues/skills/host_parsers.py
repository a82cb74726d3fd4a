"""What each host reads from an irregular SKILL.md.

Each finds the frontmatter in its own way, and each retries invalid YAML with its own repairs. So
one slip can be harmless in one host and cost the whole skill in another.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import yaml

from ues.skills.frontmatter import BYTE_ORDER_MARK, MAX_NAME_CHARS, NOT_TEXT, UNINDENTED_QUOTE
from ues.skills.hosts import HostName, Reading
from ues.yaml_reader import check_limits

Keys = dict[str, yaml.Node]

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_SURROGATE_ESCAPES = re.compile(r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_NULL = ("", "~", "null", "Null", "NULL")
_BOOLEANS = ("true", "false")
_FIRST_LINE_CHARS = 100


def read_as_hosts(text: str, folder_name: str) -> dict[HostName, Reading]:
    """`text` is the whole file, with its byte order mark and line ends as they were saved."""
    bare = text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n")
    codex = _codex(bare, folder_name)
    if text.startswith(BYTE_ORDER_MARK):
        codex = codex._replace(description="")
    return {"claude": _claude(bare), "opencode": _opencode(bare), "codex": codex}


def _claude(text: str) -> Reading:
    # The frontmatter ends at the first three dashes, even in the middle of a line.
    opening = re.match(r"---[^\S\n]*\n", text)
    source, closing, body = text[opening.end() :].partition("---") if opening else ("", "", "")
    if not closing:
        return Reading(_first_line(text), parsed=not re.search(r"[\r\n]description:", text[:500]))
    source = _join_surrogates(_CONTROL.sub(" ", source))
    keys = _first_parse(source, _repair_as_claude, lambda _: not UNINDENTED_QUOTE.search(source))
    description = _text((keys or {}).get("description")) or _first_line(body)
    when = (keys or {}).get("when_to_use")
    when_to_use = ",".join(
        map(_text, when.value if isinstance(when, yaml.SequenceNode) else [when])
    )
    last_line = source.rpartition("\n")[2]
    lost, true_closing, _ = body.partition("\n---")
    loses_text = not last_line.lstrip().startswith("#") or re.search(r"\n[ \t]*[^#\s]", lost)
    is_cut = last_line and true_closing and loses_text
    return Reading(description, when_to_use, parsed=keys is not None and not is_cut)


def _repair_as_claude(source: str) -> str:
    def quote(line: re.Match[str]) -> str:
        value = line[2]
        is_quoted = value[0] == value[-1] and value[0] in "\"'"
        is_list = value[0] == "[" and value[-1] == "]" and _compose(value) is not None
        if is_quoted or is_list or not re.search(r"[{}\[\]*&#!|>%@`]|: |^,", value):
            return line[0]
        return f"{line[1]}: {json.dumps(value, ensure_ascii=False)}"

    quoted = re.sub(r"(?m)^([a-zA-Z_-]+):[ \t]+(\S.*)", quote, source)
    return re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), quoted)


def _first_line(body: str) -> str:
    """What Claude Code lists in place of a description."""
    line = re.sub(r"^#+\s+", "", body.lstrip().partition("\n")[0].strip()) or "Skill"
    return line if len(line) <= _FIRST_LINE_CHARS else f"{line[: _FIRST_LINE_CHARS - 3]}..."


def _opencode(text: str) -> Reading:
    opening = re.match(r"---[ \t]*(?:ya?ml)?\n", text)
    source = text[opening.end() - 1 :].partition("\n---")[0] if opening else ""
    source = _join_surrogates(re.sub(r"(?m)^\t+", "", source))
    keys = _first_parse(source, _repair_as_opencode, _opencode_accepts) if opening else None
    if keys is None:
        return Reading(parsed=False)
    for key in ("name", "description"):
        node = keys.get(key)
        is_plain = isinstance(node, yaml.ScalarNode) and not node.style
        if is_plain and NOT_TEXT.fullmatch(_text(node)):
            return Reading(refused_key=key)
    return Reading(_text(keys.get("description")) if _text(keys.get("name")) else "")


def _opencode_accepts(root: yaml.MappingNode) -> bool:
    """It refuses a repeated key at any depth, and a tag that it cannot apply."""
    for node in _nodes(root):
        if node.tag.startswith("!") or (node.tag.endswith(":bool") and node.value not in _BOOLEANS):
            return False
        if isinstance(node, yaml.MappingNode) and len(_keys(node)) < len(node.value):
            return False
    return True


def _repair_as_opencode(source: str) -> str:
    return re.sub(r"""(?m)^([a-zA-Z_]\w*)[ \t]*:[ \t]*(?![\s"'])(.*:.*)""", r"\1: |-\n  \2", source)


def _codex(text: str, folder_name: str) -> Reading:
    lines = text.split("\n")
    end = next((n for n, line in enumerate(lines) if n and line.strip() == "---"), None)
    if lines[0].strip() != "---" or end is None:
        return Reading(parsed=False)
    source = "\n".join(lines[1:end]) + "\n"
    keys = _first_parse(
        source, _repair_as_codex, lambda root: _has_no_repeat(root) and not _refused_by_codex(root)
    )
    if keys is None:
        root = _compose(source) or _compose(_repair_as_codex(source))
        if isinstance(root, yaml.MappingNode) and _has_no_repeat(root):
            return Reading(refused_key=_refused_by_codex(root))
        return Reading(parsed=False)
    is_too_long = len(_text(keys.get("name")) or folder_name) > MAX_NAME_CHARS
    description = "" if is_too_long else _text(keys.get("description"))
    # Indented dashes, as in a block of text, end the frontmatter too.
    is_cut = lines[end][0] != "-" and "---" in map(str.rstrip, lines[end:])
    return Reading(description, parsed=not is_cut)


def _has_no_repeat(root: yaml.MappingNode) -> bool:
    """Codex minds only a repeat of the keys that it reads."""
    names = [_text(key) for key, _ in root.value]
    return all(names.count(name) <= 1 for name in ("name", "description", "metadata"))


def _refused_by_codex(root: yaml.MappingNode) -> str | None:
    keys = _keys(root)
    for key in ("name", "description"):
        if isinstance(keys.get(key), yaml.CollectionNode):
            return key
    metadata = keys.get("metadata")
    if isinstance(metadata, yaml.MappingNode):
        is_refused = isinstance(_keys(metadata).get("short-description"), yaml.CollectionNode)
    else:
        is_refused = isinstance(metadata, yaml.SequenceNode) or bool(_text(metadata))
    return "metadata" if is_refused else None


def _repair_as_codex(source: str) -> str:
    lines, block_indent = source.split("\n"), None
    for index, line in enumerate(lines):
        indent = len(line) - len(line.lstrip(" "))
        if block_indent is not None and (indent > block_indent or not line.strip()):
            continue
        key, _, typed = line.partition(":")
        value = re.split(r"\s#", typed, maxsplit=1)[0].strip() if typed[:1].isspace() else ""
        block_indent = indent if value.startswith(("|", ">")) else None
        if not value or value[0] in "|>'\"":
            continue
        if re.search(r":\s", value) or (value[0] in "[{@`" and _compose(value) is None):
            lines[index] = f"{key}: {json.dumps(value, ensure_ascii=False)}"
    return "\n".join(lines)


def _first_parse(
    source: str, repair: Callable[[str], str], accepts: Callable[[yaml.MappingNode], bool]
) -> Keys | None:
    """The keys of the source as typed, or else as repaired."""
    if not re.search(r"(?m)^[ \t]*[^#\s]", source):
        return {}
    for attempt in (source, repair(source)):
        root = _compose(attempt)
        if isinstance(root, yaml.MappingNode) and accepts(root):
            return _keys(root)
    return None


def _compose(source: str) -> yaml.Node | None:
    with suppress(yaml.YAMLError, ValueError):
        check_limits(source)
        node: yaml.Node | None = yaml.compose(source, yaml.CBaseLoader)
        return node
    return None


def _nodes(node: yaml.Node) -> Iterator[yaml.Node]:
    yield node
    for child in node.value if isinstance(node, yaml.CollectionNode) else ():
        yield from _nodes(child[1] if isinstance(child, tuple) else child)


def _keys(mapping: yaml.MappingNode) -> Keys:
    return {_text(key): value for key, value in mapping.value}


def _text(node: yaml.Node | None) -> str:
    if not isinstance(node, yaml.ScalarNode) or (not node.style and node.value in _NULL):
        return ""
    return str(node.value).strip()


def _join_surrogates(source: str) -> str:
    """JavaScript's parsers take an emoji that is escaped as JSON does it; libyaml does not."""
    return _SURROGATE_ESCAPES.sub(lambda pair: json.loads(f'"{pair[0]}"'), source)
