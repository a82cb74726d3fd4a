"""Parses a shell command line. The parser is loaded only when one is read."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

GROUPS = ("subshell", "compound_statement")


def parse(line: str) -> "Node":
    from tree_sitter import Parser

    return Parser(_bash()).parse(line.encode(errors="replace")).root_node


def descendants(root: "Node", *, tokens: bool = False) -> Iterator["Node"]:
    """`root` and the nodes below it, in written order. `tokens` adds keywords and operators."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children if tokens else node.named_children)


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
