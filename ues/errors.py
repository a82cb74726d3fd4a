"""Errors that are the user's to fix, each shown as one line, and the phrases of any message."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_NAMES_SHOWN = 3


class UesError(Exception):
    """Bad input or usage."""


class InputError(UesError):
    """Something is wrong in a file; `place` narrows it down, as in `cases[3].prompt`."""

    def __init__(self, file: Path, cause: str, *, line: int | None = None, place: str = "") -> None:
        super().__init__(file, cause)
        self.file = file
        self.cause = cause
        self.line = line
        self.place = place

    def __str__(self) -> str:
        parts = (location(self.file, self.line), self.place, self.cause)
        return ": ".join(part for part in parts if part)


class NewerFormatError(InputError):
    """A later UES wrote the file. Reading on could misjudge it, and writing could lose data."""

    def __init__(self, file: Path, version: int, known: int) -> None:
        cause = f"has format version {version}, a newer version than this UES reads ({known})"
        super().__init__(file, f"{cause}; upgrade UES")


def location(file: Path, line: int | None = None) -> str:
    """A path as an editor opens it from the current folder, with its line if known."""
    shown = seen_from(Path.cwd(), file)
    return f"{shown}:{line}" if line else str(shown)


def seen_from(folder: Path, file: Path) -> Path:
    """Relative to `folder` if it lies inside, and else as it is."""
    return file.relative_to(folder) if file.is_relative_to(folder) else file


def suggestion(word: str, known: Iterable[str]) -> str:
    """A clause to append to a message about an unknown word; empty if nothing is near."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" (did you mean {by_folded[nearest[0]]!r}?)" if nearest else ""


def misspells(word: object, known: Collection[str]) -> bool:
    """Whether `word` is so near one of `known`, without being it, that it is no other word."""
    from difflib import get_close_matches

    folded = [each.casefold() for each in known]
    return word not in known and bool(get_close_matches(str(word).casefold(), folded, cutoff=0.8))


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 case`, `2 cases`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str]) -> str:
    """`a, b, c and 2 more`."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that a missing one says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        cause = f"{feature} needs the '{extra}' extra ({error.name} is missing)"
        raise UesError(f"{cause}: {install_command(extra)}") from error


def install_command(extra: str) -> str:
    """How to add an extra, from where this copy came. By name alone, pip would ask PyPI for UES."""
    import json
    from importlib.metadata import distribution

    origin = json.loads(distribution("pytest-ues").read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        return f'pip install -e "{Path(__file__).parents[1]}[{extra}]"'
    source = origin.get("url", "URL_OF_YOUR_COPY")
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    if folder := origin.get("subdirectory"):
        source += f"#subdirectory={folder}"
    return f'pip install "pytest-ues[{extra}] @ {source}"'
