"""Keeps the shell from hiding the failure of a command in a check.

`sh -e` drops the exit code of a command that feeds a pipe or a `$(...)`. Those commands are
instrumented, so that their failures are logged. `pipefail` would not do: dash lacks it, and it
turns `! pytest | grep failed` into a pass. Every other known way to lose a failure is refused.
"""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ues.bash_syntax import GROUPS, descendants, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_NEEDS_PARSING = re.compile(r"[|&;\n!`]|\$\(")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_ALWAYS_SUCCEED = (
    *(":", "true", "echo", "printf", "cat", "head", "tail", "tee", "sleep", "touch", "ls", "date"),
    *("break", "continue"),
)
_HOUSEKEEPING = ("rm", "rmdir", "mkdir", "kill", "pkill", "wait")
# Their exit code 1 is an answer, "no match" or "they differ", and not an error.
_SEARCHES = ("grep", "egrep", "fgrep", "rg", "pgrep", "diff", "git grep")
_BLOCKS = ("program", "do_group", "command_substitution", "else_clause", "case_item", *GROUPS)
_BRANCHES = ("if_statement", "elif_clause")
_PRELUDE = """_ues_log() {{ [ "$1" -le "$2" ] || echo "$1" >>{log}; }}
_ues_watch() {{ trap "_ues_log \\$? $1" EXIT; }}
"""
# Reads on when the next command stops early, as `grep -q` does, so that the writer can finish.
_DRAIN = "{ cat || cat >/dev/null; } 2>/dev/null"


def instrumented(check: str, log: Path) -> str:
    """The check as a script that appends to `log` each failing exit code that `sh -e` drops."""
    if not _NEEDS_PARSING.search(check):
        return check
    edits: list[tuple[int, int, str]] = []
    for node in descendants(parse(check), tokens=True):
        if node.type == "command_substitution" and _is_dropped(node) and not _may_fail(node):
            start = node.children[0].end_byte
            edits.append((start, start, _watch(_statements(node)[-1], is_question=True)))
        elif node.type == "|" and _parent(node).type == "pipeline" and not _may_fail(node):
            # After a here-document's opening, the pipeline is parsed as a part of that.
            writer = _last_command(node.prev_sibling or _parent(_parent(_parent(node))))
            if not _is_endless(writer, _parent(node)):
                watch = _watch(writer, is_question=_is_question(node))
                edits.append((writer.start_byte, writer.start_byte, f" ( {watch}"))
                edits.append((node.start_byte, node.end_byte, f") | {_DRAIN} |"))
    script = check.encode()
    for start, end, text in sorted(edits, key=lambda edit: edit[0])[::-1]:
        script = script[:start] + text.encode() + script[end:]
    return _PRELUDE.format(log=shlex.quote(log.as_posix())) + script.decode() if edits else check


@lru_cache(maxsize=1024)
def hidden_failure(check: str) -> str | None:
    """How the check could pass though one of its commands failed; None if no way is known."""
    if not _NEEDS_PARSING.search(check):
        return None
    root = parse(check)
    if root.has_error and re.search(r"[|`]|\$\(", check):
        return "it cannot be parsed; correct it, or move it into a script"
    return next(
        filter(None, (_how_hidden(node, check) for node in descendants(root, tokens=True))), None
    )


def expects_failure(check: str) -> bool:
    """Whether the check may pass because a command fails, as `! pytest` does."""
    return any(
        node.type in ("negated_command", "if_statement") or text_of(node) == "$?"
        for node in descendants(parse(check))
    )


def _how_hidden(node: "Node", check: str) -> str | None:
    if node.type == "command":
        return _how_command_hides(node, check)
    if node.type == "||" and _swallows_failure(node, check):
        return "what follows `||` always succeeds"
    if node.type == "&" and _parent(node).type in _BLOCKS:
        later = [each for each in _statements(_parent(node)) if each.start_byte > node.start_byte]
        if _parent(node).type == "program" and all(map(_always_succeeds, later)):
            return "nothing waits for a command in the background"
    if node.type == "if_statement" and _always_succeeds(node) and not _is_set_up(node):
        return "every branch of the `if` succeeds"
    if node.type in GROUPS and len(_statements(node)) > 1 and _is_tested(node):
        return "`sh -e` is off in a group before `&&` or `||`; join its commands with `&&`"
    if node.type in _BLOCKS or node.type in _BRANCHES:
        statements = _statements(node)
        # The last statement gives the block its exit code, unless a loop or a later one goes on.
        if statements and node.type != "do_group" and _is_last(node):
            statements.pop()
        if any(map(_is_ignored_by_errexit, statements)):
            return (
                "`sh` goes on after a failure before `&&` or after `!`; "
                "give that part an entry of its own"
            )
    return None


def _swallows_failure(operator: "Node", check: str) -> bool:
    left, right = _parent(operator).children[0], operator.next_named_sibling
    if right and right.type == "variable_assignment":
        return not re.search(rf"\$\{{?{re.escape(text_of(right.children[0]))}\b", check)
    is_optional = _is_one_of(left, _HOUSEKEEPING) or (
        _is_one_of(left, _SEARCHES) and _is_question(operator)
    )
    return bool(right and not is_optional and _always_succeeds(right))


def _is_set_up(branch: "Node") -> bool:
    """Whether an `if` only tests files or variables, ahead of the commands that matter."""
    condition = branch.named_children[0]
    commands = [_words(node)[:1] for node in descendants(condition) if node.type == "command"]
    return not _is_last(branch) and all(words == ["test"] for words in commands)


def _how_command_hides(node: "Node", check: str) -> str | None:
    name, *arguments = _words(node) or [""]
    turns_errexit_off = re.search(r"\+\w*e|\+o errexit", " ".join(arguments))
    if name == "set" and turns_errexit_off and "$?" not in check:
        return "after `set +e` only the last command counts"
    if name == "trap" and arguments and re.search(r"\bexit 0\b", arguments[0]):
        return "the trap exits 0"
    if name == "wait" and not arguments and "kill" not in check:
        return "a bare `wait` always succeeds; wait for each process id"
    is_exec = name == "find" and arguments[-1:] == [";"] and "rm" not in arguments
    if is_exec and _parent(node).type not in ("pipeline", "command_substitution"):
        return "`find` ignores the exit code of `-exec ... ;`; end it with `+`, or use xargs"
    if name == "eval":
        return _how_inner_shell_hides(" ".join(arguments), ["-e"])
    words = [name, *arguments]
    for start in (index for index, word in enumerate(words) if Path(word).name in _SHELLS):
        for index in range(start + 1, len(words) - 1):
            if re.fullmatch(r"-[a-z]*c[a-z]*", words[index]):
                return _how_inner_shell_hides(words[index + 1], words[start + 1 : index + 1])
    return None


def _how_inner_shell_hides(script: str, options: list[str]) -> str | None:
    """An inner shell is not instrumented, and does not inherit `-e`."""
    root = parse(script)
    sets = [_words(node) for node in descendants(root) if _words(node)[:1] == ["set"]]
    options = [*options, *(word for words in sets for word in words)]
    if "pipefail" not in options and any(node.type == "pipeline" for node in descendants(root)):
        return "in an inner shell only the last command of a pipe counts; drop the inner shell"
    has_errexit = any(re.fullmatch(r"-[a-z]*e[a-z]*|errexit", option) for option in options)
    if not has_errexit and len(_statements(root)) > 1 and "$?" not in script:
        return "in an inner shell only the last command counts; give it `-e`"
    return hidden_failure(script)


def _always_succeeds(node: "Node") -> bool:
    if node.type == "redirected_statement":
        return _always_succeeds(node.children[0])
    if node.type in ("list", "pipeline"):
        return all(map(_always_succeeds, node.named_children))
    if node.type in (*GROUPS, *_BRANCHES, "else_clause"):
        return all(map(_always_succeeds, _statements(node)))
    words = _words(node)
    return words in (["exit", "0"], ["return", "0"]) or _is_one_of(node, _ALWAYS_SUCCEED)


def _is_ignored_by_errexit(node: "Node") -> bool:
    """Whether `sh -e` goes on when this statement fails."""
    if node.next_sibling and node.next_sibling.type == "&":
        return False
    while node.type in ("redirected_statement", "pipeline"):
        node = node.children[0]
    if node.type != "list":
        return node.type == "negated_command"
    last = node.children[-1]
    # `condition && exit 1` and `condition && break` are guards, whose condition may fail.
    ends = _statements(last)[-1] if last.type in GROUPS else last
    is_guard = _is_one_of(ends, ("exit", "return", "break", "continue"))
    if _words(ends) == ["exit", "0"] and _parent(node).type == "program":
        is_guard = not _always_succeeds(_statements(_parent(node))[-1])
    return node.children[1].type == "&&" and not is_guard


def _is_last(node: "Node") -> bool:
    """Whether the exit code of the block `node` is not simply followed by another statement."""
    for each in (node, *_ancestors(node)):
        if each.type in ("subshell", "command_substitution", "function_definition", "program"):
            break
        parent = _parent(each)
        if parent.type == "do_group" or (
            parent.type in _BLOCKS and _statements(parent)[-1] != each
        ):
            return False
    return True


def _is_tested(node: "Node") -> bool:
    """Whether the exit code of a group, or of a call of the function that it is, is tested."""
    if (function := _parent(node)).type == "function_definition":
        name = text_of(function.named_children[0])
        calls = (each for each in descendants(_parent(function)) if _words(each)[:1] == [name])
        return any(map(_is_tested, calls))
    if _parent(node).type == "redirected_statement":
        node = _parent(node)
    if _parent(node).type == "list" and not node.next_sibling:
        node = _parent(node)
    return bool(node.next_sibling and node.next_sibling.type in ("&&", "||", "then"))


def _is_dropped(substitution: "Node") -> bool:
    """In a plain assignment, `x=$(command)`, the shell keeps the exit code by itself."""
    owner = _parent(substitution)
    if owner.type == "string" and owner.named_child_count == 1:
        owner = _parent(owner)
    is_kept = owner.type == "variable_assignment" and _parent(owner).type not in (
        "command",
        "declaration_command",
        "variable_assignments",
    )
    return bool(_statements(substitution)) and not is_kept


def _may_fail(node: "Node") -> bool:
    """A background server may be killed, and the condition of a loop is polled until it holds."""
    return any(
        (each.next_sibling and each.next_sibling.type == "&")
        or (_parent(each).type == "while_statement" and each.type != "do_group")
        for each in _ancestors(node)
    )


def _is_endless(writer: "Node", pipeline: "Node") -> bool:
    """Whether it writes until its reader stops, so that it must be allowed to fail."""
    name, *arguments = _words(writer) or [""]
    reads_device = re.search(r"/dev/(?:u?random|zero)\b", text_of(pipeline))
    is_filter = name in ("cat", "tr", "base64", "fold", "od")
    follows = name == "tail" and not {"-f", "-F"}.isdisjoint(arguments)
    return name == "yes" or follows or bool(reads_device and is_filter)


def _is_question(node: "Node") -> bool:
    """Whether `node` lies where "no match" is a valid answer: in a condition or a `$(...)`."""
    return any(
        each.type in ("command_substitution", "negated_command")
        or (_parent(each).type in _BRANCHES and each not in _statements(_parent(each)))
        or (each.type == "pipeline" and text_of(each).startswith("!"))
        for each in _ancestors(node)
    )


def _watch(command: "Node", *, is_question: bool) -> str:
    highest_success = 1 if is_question and _is_one_of(command, _SEARCHES) else 0
    return f"_ues_watch {highest_success}; "


def _is_one_of(node: "Node", names: tuple[str, ...]) -> bool:
    words = _words(_last_command(node))
    return bool(words) and (Path(words[0]).name in names or " ".join(words[:2]) in names)


def _last_command(node: "Node") -> "Node":
    """The grammar lets a redirection take in the whole list before it, which the shell does not."""
    while node.type in ("redirected_statement", "list", "pipeline", "negated_command"):
        node = node.children[0 if node.type == "redirected_statement" else -1]
    return node


def _statements(block: "Node") -> list["Node"]:
    """Those of a block; for a branch or a `case` item, without its condition or pattern."""
    children = block.children
    if opening := next((each for each in children if each.type == "then"), None):
        children = children[children.index(opening) :]
    return [each for each in children if each.is_named and each.type != "comment"]


def _words(node: "Node") -> list[str]:
    if node.type != "command":
        return []
    parts = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
    with suppress(ValueError):
        return shlex.split(" ".join(text_of(part) for part in parts if part))
    return []


def _ancestors(node: "Node") -> Iterator["Node"]:
    while node.parent:
        yield (node := node.parent)


def _parent(node: "Node") -> "Node":
    return node.parent or node
