"""What an install manages: whole files, and marked blocks in the user's text files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from ues.hosts.install.signatures import DIGEST_SLOT, SkipFileError, author, signed, with_lf

BEGIN = "<!-- BEGIN OCSKILL UNIVERSAL ENGINEERING SYSTEM -->"
END = "<!-- END OCSKILL UNIVERSAL ENGINEERING SYSTEM -->"


class Revision(NamedTuple):
    text: str | None
    """The new content, or None to have no file."""
    backup: bool = False
    """Set when the Node tool wrote the old content, since edits to that cannot be detected."""


class ManagedPart(Protocol):
    @property
    def file(self) -> Path: ...

    def revise(self, current: str | None) -> Revision:
        """What the file should become, or `SkipFileError`."""


@dataclass(frozen=True)
class WholeFile:
    file: Path
    label: str
    wanted: str | None
    """With its `DIGEST_SLOT` unfilled. None removes the file."""

    def revise(self, current: str | None) -> Revision:
        wanted = self.wanted and signed(self.wanted, self.label)
        if current is None:
            return Revision(wanted)
        wrote = author(current, self.label)
        if with_lf(current) == wanted or (wrote == "foreign" and wanted is None):
            return Revision(current)
        if wrote == "foreign":
            raise SkipFileError("UES did not write it")
        if wrote == "edited":
            raise SkipFileError("it was edited")
        if self.file.is_symlink():
            raise SkipFileError("it was made a link")
        return Revision(wanted, backup=wrote == "ocskill")


@dataclass(frozen=True)
class InstructionBlock:
    file: Path
    wanted: str | None

    def revise(self, current: str | None) -> Revision:
        block = signed(f"{BEGIN}\n<!-- {DIGEST_SLOT} -->\n{self.wanted}{END}", "instructions")
        if current is None or not (span := _block_in(current)):
            if self.wanted is None:
                return Revision(current)
            if current and "\0" in current:
                raise SkipFileError("it is not UTF-8 text")
            return Revision(with_part_appended(current, block))
        wrote = author(current[span], "instructions")
        if wrote == "edited":
            raise SkipFileError("the marked block in it was edited")
        if self.wanted is None:
            return Revision(without_part(current, span), backup=wrote != "ours")
        if with_lf(current[span]) == block:
            return Revision(current)
        return Revision(with_part_replaced(current, span, block), backup=wrote != "ours")


def _block_in(text: str) -> slice | None:
    """A marker counts only on a line of its own, so that prose may mention it."""
    markers = list(re.finditer(rf"(?m)(?:^|(?<=\ufeff))(?:{BEGIN}|{END})(?=[ \t]*\r?$)", text))
    if not markers:
        return None
    if [marker[0] for marker in markers] != [BEGIN, END]:
        raise SkipFileError("its BEGIN and END markers are not one pair")
    return slice(markers[0].start(), markers[1].end())


def with_part_appended(text: str | None, part: str) -> str:
    """Append a part, after a line end unless the file is new. `without_part` relies on that."""
    if text is None:
        return f"{part}\n"
    return text + f"\n{part}\n".replace("\n", _line_end(text))


def with_part_replaced(text: str, span: slice, part: str) -> str:
    return text[: span.start] + part.replace("\n", _line_end(text[span])) + text[span.stop :]


def without_part(text: str, span: slice) -> str | None:
    """Undoes `with_part_appended`, byte for byte."""
    line_end = _line_end(text[span])
    before, after = text[: span.start], text[span.stop :].removeprefix(line_end)
    if not before:
        return after or None
    shorter = before.removesuffix(line_end)
    would_join_lines = after and shorter and not shorter.endswith("\n")
    return (before if would_join_lines else shorter) + after


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
