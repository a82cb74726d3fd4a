"""What a grader's command runs, followed through shell scripts, `make` and package scripts."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePath

from ues.errors import InputError
from ues.evals.live.workspace import Tree, text_in

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SHELLS = ("sh", "bash", "dash", "zsh", "source", ".")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|tsx|ruby|bun")
# These stand before the program that they start.
_LAUNCHER = re.compile(
    r"""\w+=.* | -.* | [\d.]+[smh] | \d+ | [!{] | if | then | else | do | exec | env | time
    | timeout | nice | xvfb-run | npx | uvx? | poetry | pipenv | run""",
    re.VERBOSE,
)
_TEST_RUNNERS = {"pytest", "py.test", "unittest", "--test", "test", "jest", "vitest", "mocha"}
_TAKE_A_TEST_WORD = ("node", "go", "cargo", "mvn", "gradle", "make", *_PACKAGE_MANAGERS)
_CHECKING = re.compile(r"grade|check|verif|validat|test", re.IGNORECASE)
_PLAINLY_CHECKING = re.compile(
    r"(?<![a-z])(grader?|checks?|lint|typecheck|verify|validate|(run|self)?tests?)(?![a-z])", re.I
)
_SCRIPT_SUFFIXES = ("", ".py", ".sh", ".js", ".mjs", ".cjs")
_MAKE_RULE = re.compile(r"^([^\s:=#.][^:=\n]*):(?!=)(.*)((?:\n+\t.*)*)", re.M)


class Programs:
    """A script may run the very program that the agent is to fix.

    So below the command itself, only what is plainly a check counts as a part of the grader.
    """

    def __init__(self, command: Sequence[str], fixture: Tree) -> None:
        self._fixture = fixture
        self._seen: set[tuple[str, ...]] = set()
        self.names: set[str] = set()
        """Of programs and of Python's modules, such as `ruff`."""
        self.checking_scripts: set[str] = set()
        self.package_scripts: set[str] = set()
        """Those that it may run of `package.json`."""
        self.runs_tests = False
        self._follow(command, is_nested=False)

    def _follow(self, command: Sequence[str], *, is_nested: bool) -> bool:
        """Returns whether the command runs tests."""
        start = next((n for n, word in enumerate(command) if not _LAUNCHER.fullmatch(word)), None)
        if start is None or (words := tuple(command[start:])) in self._seen:
            return False
        self._seen.add(words)
        program = PurePath(words[0]).name.removesuffix(".exe") or words[0]
        operands = [word for word in words[1:] if word[:1] not in "-<>" and "=" not in word]
        if program in ("make", *_PACKAGE_MANAGERS) and is_nested:
            operands = [*filter(_PLAINLY_CHECKING.search, operands)]
            if not operands:
                return False
        self.names.add(program)
        if any(word.startswith("--cov") for word in words):
            self.names.add("coverage")
        runs_tests = _names_a_test_runner(program, words[1:], is_nested=is_nested)
        if program == "make":
            runs_tests |= self._follow_all(self._recipes(operands))
        elif program in _PACKAGE_MANAGERS:
            runs_tests |= self._follow_all(self._package_scripts(operands, is_nested=is_nested))
        if program in _SHELLS and any(re.fullmatch(r"-\w*c", word) for word in words):
            runs_tests |= self._follow_all(words[1:], is_nested=is_nested)
        elif program in _SHELLS or _INTERPRETER.fullmatch(program):
            if "-m" in words and operands:
                self.names.add(operands[0])
                operands[0] = f"{operands[0].replace('.', '/')}.py"
            runs_tests |= self._follow_script(operands, is_nested=is_nested)
        else:
            runs_tests |= self._follow_script([words[0], *operands], is_nested=is_nested)
        self.runs_tests |= runs_tests
        return runs_tests

    def _follow_script(self, words: Sequence[str], *, is_nested: bool) -> bool:
        if not words or (script := PurePath(words[0])).suffix not in _SCRIPT_SUFFIXES:
            return False
        name, text = script.as_posix(), ""
        with suppress(InputError):  # too large to be a script
            if not script.is_absolute():
                text = self._fixture.text_of(name) or ""
            elif script.suffix == ".sh":
                text = text_in(Path(script.parent), script.name) or ""
        is_shell = script.suffix == ".sh" or re.match(r"#!.*sh\b", text)
        runs_tests = bool(is_shell) and self._follow_all([text])
        if is_nested:
            is_check = len(words) == 1 and _PLAINLY_CHECKING.search(script.name)
        else:
            is_check = _CHECKING.search(script.name)
        if is_check or runs_tests:
            self.checking_scripts.add(name)
        return runs_tests

    def _follow_all(self, texts: Iterable[str], *, is_nested: bool = True) -> bool:
        commands = (command for text in texts for command in _commands(text))
        return any([self._follow(each, is_nested=is_nested) for each in commands])  # noqa: C419

    def _recipes(self, targets: Sequence[str]) -> Iterator[str]:
        text = next(filter(None, map(self._fixture.text_of, MAKEFILES)), "")
        rules = _MAKE_RULE.findall(text)
        wanted = [*targets] or [names.split()[0] for names, _, _ in rules[:1]]
        for target in wanted:
            for names, needed, recipe in rules:
                if target in names.split():
                    wanted += sorted({*needed.split()} - {*wanted})
                    yield re.sub(r"\t[@+-]*", "", recipe.replace("$(PYTHON)", "python"))

    def _package_scripts(self, names: Sequence[str], *, is_nested: bool) -> Iterator[str]:
        wanted = {f"{prefix}{name}" for name in names for prefix in ("", "pre", "post")}
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            scripts = json.loads(self._fixture.text_of("package.json") or "")["scripts"]
            # One script may run any other.
            self.package_scripts |= wanted if is_nested else {*scripts}
            yield from (str(script) for name, script in scripts.items() if name in wanted)


def _names_a_test_runner(program: str, arguments: Sequence[str], *, is_nested: bool) -> bool:
    if is_nested and program not in _TAKE_A_TEST_WORD:
        # A script may as well install a test runner, or print its name.
        arguments = [after for word, after in pairwise(arguments) if word == "-m"]
    return program != "test" and not _TEST_RUNNERS.isdisjoint([program, *arguments])


def _commands(text: str) -> Iterator[list[str]]:
    """Roughly: quotes are dropped, and so are redirections."""
    text = re.sub(r"(?m)(^|\s)#.*|\\\n|\d?[<>]+&?\s*\S+|[\"']", " ", text)
    return (part.split() for part in re.split(r"[\n;&|()`]", text))
