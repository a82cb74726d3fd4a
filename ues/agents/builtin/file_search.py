"""grep and glob. They run as a program, since nothing else can stop a runaway pattern."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ues.context.repository.safety import MAX_FILE_BYTES, read_for_prompt
from ues.context.repository.walk import walk
from ues.errors import UesError
from ues.files import read_text
from ues.ignoring import IgnoreRules
from ues.paths import is_secret_path

MAX_MATCHES = 2000
_LINE_CHARS = 300


def grep(root: Path, pattern: str, under: str) -> Iterator[str]:
    wanted = re.compile(pattern)
    for name in _files(root, under):
        with suppress(UesError):
            lines = read_text(root / name, limit=MAX_FILE_BYTES).replace("\r\n", "\n").split("\n")
            found = [(number, line) for number, line in enumerate(lines, 1) if wanted.search(line)]
            # The check for secrets costs more than the search, so only a file that matches has it.
            if found and read_for_prompt(root, name):
                yield from (f"{name}:{number}:{line[:_LINE_CHARS]}" for number, line in found)


def glob(root: Path, pattern: str, under: str) -> Iterator[str]:
    globs = IgnoreRules().adding(_alternatives(pattern.removeprefix("./")))
    for name in _files(root, under):
        if globs.hides_path(name.removeprefix(f"{under}/")) or globs.hides_path(name):
            yield name


def _alternatives(pattern: str) -> list[str]:
    """`*.{js,ts}` as two patterns."""
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        return [pattern]
    head, tail = pattern[: braces.start()], pattern[braces.end() :]
    return [each for word in braces[1].split(",") for each in _alternatives(head + word + tail)]


def _files(root: Path, under: str) -> list[str]:
    """A folder that is asked for by name is searched even if git ignores it."""
    if (root / under).is_file():
        return [under]
    prefix = "" if under == "." else f"{under}/"
    return [prefix + name for name in walk(root / under) if not is_secret_path(prefix + name)]


def _main() -> None:
    tool, root, pattern, under = json.load(sys.stdin)
    search = grep if tool == "grep" else glob
    try:
        lines = list(islice(search(Path(root), pattern, under), MAX_MATCHES + 1))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        sys.exit(f"error: the pattern is not valid: {error}")
    except UesError as error:
        sys.exit(f"error: {error}")
    if len(lines) > MAX_MATCHES:
        lines[-1] = f"[more than {MAX_MATCHES:,} matches: narrow the search]"
    sys.stdout.buffer.write(("\n".join(lines) or "no match").encode())


if __name__ == "__main__":
    _main()
