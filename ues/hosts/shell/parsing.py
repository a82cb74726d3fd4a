"""The programs that a shell command line runs, whatever they are wrapped in."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from tree_sitter import Node

from ues.bash_syntax import GROUPS, descendants, parse, text_of
from ues.errors import UesError
from ues.hosts.shell.misreadings import fallback_fragments
from ues.hosts.shell.wrappers import SHELLS, operands, wrapped_commands

MAX_LINE_CHARS = 200_000
MAX_COMMANDS = 2_000
MAX_DEPTH = 16
MAX_PIPED = 64
_MAX_VALUE_CHARS = 1_000
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_PIPES_AND_REDIRECTS = ("pipeline", "redirected_statement", "heredoc_redirect")
_PRINTERS = ("echo", "printf")
_DOWNLOADERS = ("curl", "wget", "base64")


class UnreadableError(UesError):
    """The line does not show which commands it runs."""


@dataclass(frozen=True)
class Command:
    program: str
    """Without its folder."""
    arguments: Sequence[str]
    """Without their quotes. A variable from outside the line is left as it was written."""
    stdin: Callable[[], str]
    """The text that the command line itself feeds it."""


def commands(line: str, depth: int = 0) -> Iterator[Command]:
    """The commands of a line, in written order. A wrapper comes before what it runs."""
    if len(line) > MAX_LINE_CHARS:
        raise UnreadableError(f"a command line has more than {MAX_LINE_CHARS:,} characters")
    yield from _commands_in(root := parse(line), depth)
    for piece in fallback_fragments(line, root):
        yield from _commands_in(parse(piece), depth + 1)


def _commands_in(root: Node, depth: int) -> Iterator[Command]:
    nodes = [node for node in descendants(root) if node.type in ("command", "variable_assignment")]
    if sum(node.type == "command" for node in nodes) > MAX_COMMANDS:
        raise UnreadableError(f"a command line has more than {MAX_COMMANDS:,} commands")
    variables: dict[str, str] = {}
    for node in nodes:
        if node.type == "variable_assignment":
            name, value = map(node.child_by_field_name, ("name", "value"))
            if name and value:
                variables[text_of(name)] = _unquoted(value)[:_MAX_VALUE_CHARS]
            continue
        # Both readings count, since an assignment may lie in a branch that is not taken.
        yield from _unwrapped(words := _words(node), node, depth)
        if variables and (expanded := _expanded_words(node, variables)) != words:
            yield from _unwrapped(expanded, node, depth + 1)


def _expanded_words(command: Node, variables: dict[str, str]) -> list[str]:
    """Its words, with the values that the line itself gave to variables."""
    words: list[str] = []
    for node in _word_nodes(command):
        written, word = text_of(node), _unquoted(node)
        if not written.startswith("'"):
            word = _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word)
        words += word.split() if _VARIABLE.fullmatch(written) else [word]
    if sum(map(len, words)) > MAX_LINE_CHARS:
        raise UnreadableError(f"a command expands to more than {MAX_LINE_CHARS:,} characters")
    return words


def _unwrapped(words: Sequence[str], node: Node, depth: int) -> Iterator[Command]:
    if depth > MAX_DEPTH:
        raise UnreadableError(f"commands are nested more than {MAX_DEPTH} deep")
    if not words:
        return
    program, arguments, stdin = _program(words[0]), words[1:], partial(_stdin_of, node)
    yield Command(program, arguments, stdin)
    wrapped = list(wrapped_commands(program, arguments))
    if program in SHELLS and not wrapped:
        script = "".join(operands(arguments)[:1])
        is_fed = not script or script.startswith("<(") or "-s" in arguments
        if is_fed and any(name in _DOWNLOADERS for name, *_ in _upstream_commands(node)):
            raise UnreadableError("a shell runs text that is not in the line")
        wrapped = [stdin()]
    for inner in wrapped:
        if isinstance(inner, str):
            for command in commands(inner, depth + 1):
                fed = partial(_first_nonempty, command.stdin, stdin)
                yield Command(command.program, command.arguments, fed)
        else:
            yield from _unwrapped(inner, node, depth + 1)


def _program(word: str) -> str:
    if variable := _VARIABLE.fullmatch(word):  # By custom, `$GIT` holds git.
        word = variable[1] or variable[2]
    return re.sub(r"\.(exe|cmd|bat)$", "", re.split(r"[/\\]", word)[-1].lower())


def _first_nonempty(own: Callable[[], str], inherited: Callable[[], str]) -> str:
    return own() or inherited()


def _words(command: Node) -> list[str]:
    return [_unquoted(node) for node in _word_nodes(command)]


def _word_nodes(command: Node) -> list[Node]:
    nodes = command.children_by_field_name("name") + command.children_by_field_name("argument")
    # In `git push 2>&1 --force` the grammar gives the last word to the redirection.
    statement = command
    while (parent := statement.parent) and parent.type in ("list", "pipeline", "negated_command"):
        if parent.end_byte != command.end_byte:
            break
        statement = parent
    if parent and parent.type == "redirected_statement":
        for redirect in parent.children_by_field_name("redirect"):
            nodes += redirect.children_by_field_name("destination")[1:]
            nodes += redirect.children_by_field_name("argument")
    return nodes


def _unquoted(node: Node) -> str:
    text = text_of(node)
    if not re.search(r"""['"\\]""", text):
        return text
    try:
        return " ".join(shlex.split(text.replace("$'", "'") if text.startswith("$'") else text))
    except ValueError:
        return text


def _stdin_of(command: Node) -> str:
    """Here-documents, here-strings and piped `echo`s in the command's own pipeline."""
    texts = []
    for node in _pipeline_of(command):
        if node.type == "heredoc_body":
            texts.append(text_of(node))
        elif node.type == "herestring_redirect":
            texts += map(_unquoted, node.named_children)
    for name, *arguments in _upstream_commands(command):
        if name in _PRINTERS:
            said = [word for word in arguments if not re.fullmatch(r"-[neE]+|%s.{0,2}", word)]
            texts.append(" ".join(said).replace("\\n", "\n"))
    return "\n".join(texts)


def _upstream_commands(command: Node) -> Iterator[list[str]]:
    """The words of the commands before it in its pipeline, and of those in its arguments."""
    for node in _pipeline_of(command):
        if node.type == "command" and node != command and node.start_byte < command.end_byte:
            name, *arguments = _words(node) or [""]
            yield [_program(name), *arguments]


def _pipeline_of(command: Node) -> list[Node]:
    statement = command
    while (parent := statement.parent) and (
        parent.type in _PIPES_AND_REDIRECTS
        or (parent.type in GROUPS and parent.named_child_count == 1)
        or _ends_redirected(statement)
    ):
        statement = parent
    nodes = list(descendants(statement))
    if sum(node.type == "command" for node in nodes) > MAX_PIPED:
        raise UnreadableError(f"a pipeline has more than {MAX_PIPED} commands")
    return nodes


def _ends_redirected(node: Node) -> bool:
    """In `cd db && psql <<END` the grammar gives the redirection to the whole list."""
    parent = node.parent
    if not (parent and parent.type == "list" and parent.end_byte == node.end_byte):
        return False
    return parent.parent is not None and parent.parent.type == "redirected_statement"
