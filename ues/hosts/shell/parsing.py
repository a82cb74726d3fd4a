"""The programs that a shell command line runs, whatever they are wrapped in."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ues.errors import UesError
from ues.hosts.shell.wrappers import SHELLS, carried_by

MAX_DEPTH = 16
MAX_PIPED = 64
_PLUMBING = ("pipeline", "redirected_statement", "heredoc_redirect")


class TooDeepError(UesError):
    """More wrappers, shells or pipes than anyone writes."""


@dataclass(frozen=True)
class Command:
    program: str
    """Without its folder."""
    arguments: Sequence[str]
    """Without their quotes. Variables are left as they were written."""
    stdin: Callable[[], str]
    """The text that the command line itself feeds it."""


def commands(line: str, depth: int = 0) -> Iterator[Command]:
    """In the order in which they are written. A wrapper comes before what it runs."""
    tree = Parser(_bash()).parse(line.encode(errors="replace"))
    for node in _descendants(tree.root_node):
        if node.type == "command":
            yield from _unwrapped(_words(node), partial(_fed_to, node), depth)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _unwrapped(words: Sequence[str], stdin: Callable[[], str], depth: int) -> Iterator[Command]:
    if depth > MAX_DEPTH:
        raise TooDeepError(f"commands are nested more than {MAX_DEPTH} deep")
    if not words:
        return
    program = words[0].rpartition("/")[2].lower().removesuffix(".exe")
    yield Command(program, words[1:], stdin)
    carried = list(carried_by(program, words[1:]))
    if program in SHELLS and not carried:
        carried = [stdin()]
    for inner in carried:
        if isinstance(inner, str):
            for command in commands(inner, depth + 1):
                fed = partial(_either, command.stdin, stdin)
                yield Command(command.program, command.arguments, fed)
        else:
            yield from _unwrapped(inner, stdin, depth + 1)


def _either(own: Callable[[], str], inherited: Callable[[], str]) -> str:
    return own() or inherited()


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def _words(command: Node) -> list[str]:
    nodes = command.children_by_field_name("name") + command.children_by_field_name("argument")
    # In `git push 2>&1 --force` the grammar gives the last word to the redirection.
    statement = command
    while (parent := statement.parent) and parent.type in ("list", "pipeline"):
        if parent.end_byte != command.end_byte:
            break
        statement = parent
    if parent and parent.type == "redirected_statement":
        for redirect in parent.children_by_field_name("redirect"):
            nodes += redirect.children_by_field_name("destination")[1:]
            nodes += redirect.children_by_field_name("argument")
    return [_unquoted(node) for node in nodes]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(node: Node) -> str:
    text = _text(node)
    if not re.search(r"""['"\\]""", text):
        return text
    try:
        return " ".join(shlex.split(text.replace("$'", "'") if text.startswith("$'") else text))
    except ValueError:
        return text


def _fed_to(command: Node) -> str:
    """Here-documents, here-strings and piped `echo`s in the command's own pipeline."""
    statement = command
    while (parent := statement.parent) and (
        parent.type in _PLUMBING or _ends_redirected(statement)
    ):
        statement = parent
    nodes, texts = list(_descendants(statement)), []
    if sum(node.type == "command" for node in nodes) > MAX_PIPED:
        raise TooDeepError(f"a pipeline has more than {MAX_PIPED} commands")
    for node in nodes:
        if node.type == "heredoc_body":
            texts.append(_text(node))
        elif node.type == "herestring_redirect":
            texts += map(_unquoted, node.named_children)
        elif node.type == "command" and node.parent and node.parent.type == "pipeline":
            name, *arguments = _words(node) or [""]
            if name in ("echo", "printf") and node.start_byte < command.start_byte:
                said = [word for word in arguments if not re.fullmatch(r"-[neE]+|%s.{0,2}", word)]
                texts.append(" ".join(said).replace("\\n", "\n"))
    return "\n".join(texts)


def _ends_redirected(node: Node) -> bool:
    """In `cd db && psql <<END` the grammar gives the redirection to the whole list."""
    parent = node.parent
    if not (parent and parent.type == "list" and parent.end_byte == node.end_byte):
        return False
    return parent.parent is not None and parent.parent.type == "redirected_statement"
