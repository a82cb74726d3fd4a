"""Where the parser reads a command line differently from Bash."""

import re
from itertools import pairwise

from tree_sitter import Node

from ues.bash_syntax import descendants, text_of

_SUBSTITUTION = re.compile(r"(?<!\\)(?:\\\\)*(?:`|\$\()")
_MISREAD_IF_IT_HOLDS = {
    **dict.fromkeys(("word", "regex"), re.compile(rf"\n|{_SUBSTITUTION.pattern}")),
    "simple_expansion": re.compile(r"\n"),
    "ansi_c_string": re.compile(r"\\\\'"),
}
_ON_ONE_LINE = ("command", "declaration_command", "unset_command", "file_redirect")


def fallback_fragments(line: str, root: Node) -> list[str]:
    """Split the line wherever a command could start, if the parser may have missed one.

    The grammar silently drops some. The split ignores quotes, so text may look like a command.
    """
    if not (root.has_error or any(map(_hides_a_command, descendants(root)))):
        return []
    pieces = re.split(r"[\n;|&()`]", line + "\n" + line.replace("\\\n", ""))
    return list(dict.fromkeys(piece.rstrip("\\").strip() for piece in pieces))


def _hides_a_command(node: Node) -> bool:
    if node.type == "command" and any(child.type == "regex" for child in node.children):
        return True  # After an argument `==`, it takes the rest of the line for a pattern.
    if node.type in _ON_ONE_LINE or node.type == "redirected_statement":
        # It runs two lines together, or splits a word at a continued line.
        source, start = node.text or b"", node.start_byte
        gaps = (
            source[a.end_byte - start : b.start_byte - start] for a, b in pairwise(node.children)
        )
        return any(gap == b"\\\n" or b"\n" in gap.replace(b"\\\n", b"") for gap in gaps)
    if misreading := _MISREAD_IF_IT_HOLDS.get(node.type):
        return bool(misreading.search(text_of(node)))
    if node.type == "heredoc_redirect":
        parts = {child.type: text_of(child) for child in node.children}
        expands = not re.search(r"""['"\\]""", parts.get("heredoc_start", ""))
        return expands and bool(_SUBSTITUTION.search(parts.get("heredoc_body", "")))
    if node.type == "command_substitution" and node.children[0].type == "`":
        return "`" in text_of(node).strip()[1:-1]
    return False
