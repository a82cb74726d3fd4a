"""What code that is written into a command line, as for `python -c`, plainly does."""

import re
import shlex
from collections.abc import Iterator

from ues.hosts.shell.parsing import Command

_INTERPRETER = re.compile(r"py|python[\d.]*|node|bun|deno|ruby|perl|php")
_CODE_OPTION = re.compile(r"-[A-Za-z]{0,3}[ceEpr]|--eval|--print|eval")
_REMOVES_A_TREE = re.compile(
    r"\b(?:rmtree|remove_tree|removeSync|rimraf(?:Sync)?)\(|\bFileUtils\.rm_rf?\b"
    r"|\b(?:rm|rmdir|remove)(?:Sync)?\([^;\n]{0,500}?\brecursive: ?true"
)
_STRING = r""""[^"\n]*"|'[^'\n]*'|`[^`\n]*`"""
_STARTS_A_COMMAND = re.compile(
    r"\b(?:system|[pP]open|run|call|check_call|check_output|shell_exec"
    r"|(?:exec|execFile|spawn)(?:Sync)?)"
    rf"\(((?:[\s\[,]*+f?(?:{_STRING}))++)"
)


def inline_code(command: Command) -> str:
    """The program that an interpreter is given as an argument or on its input; else empty."""
    if not _INTERPRETER.fullmatch(command.program):
        return ""
    for word in (words := iter(command.arguments)):
        if _CODE_OPTION.fullmatch(word):
            return next(words, "")
        if word == "-":
            break
        if not word.startswith("-"):  # a script, whose input is data
            return ""
    return command.stdin()


def removes_a_tree(code: str) -> bool:
    return bool(_REMOVES_A_TREE.search(code))


def started_lines(code: str) -> Iterator[str]:
    """The command lines that it starts from literal text, as in `os.system("...")`."""
    for arguments in _STARTS_A_COMMAND.findall(code):
        first, *rest = (text[1:-1] for text in re.findall(_STRING, arguments))
        yield f"{first} {shlex.join(rest)}"
