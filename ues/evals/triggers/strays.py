"""Tells labelled prompts in a file that UES cannot read, so that they are not passed over."""

import re
from collections.abc import Callable
from pathlib import Path

from ues.evals.triggers.screening import OF_CASES, Place, is_saved_run
from ues.files import MEGABYTE

_TEXT = (
    *(".txt", ".text", ".dat", ".list", ".lst", ".psv", ".tab", ".xml", ".ini", ".cfg", ".hjson"),
    *(".mdx", ".markdown", ".rst", ".adoc", "trigger"),  # `should-trigger` may have no ending
)
_SHEETS = (".xlsx", ".xls", ".ods", ".parquet")
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".ps1", ".rb", ".go", ".rs", ".cs")
SUFFIXES = (*_TEXT, *_SHEETS, *_CODE)

_WORTH_A_LOOK = re.compile(rf"{OF_CASES.pattern}|should|expected")
_OUTPUT = re.compile(r"results?|reports?|runs?|outputs?|logs?|transcripts?|summary")
_SAYS = r"should[ _-]?(?:not[ _-]?)?(?:trigger|activate|fire)|expected[ _-]?skills?"
_LABEL = re.compile(
    rf"(?m)(?:^\W{{0,8}}|[,;|\t<{{\"']\s?|\w\" )(?:{_SAYS})\W{{0,3}}(?:[:=,;|>\t]|$)"
)
_LABEL_IN_CODE = re.compile(rf"""(?:{_SAYS})["']?\s*[:=]\s*(?:true\b|[\[(]?\s*["'][\w-])""")
_PROMPT_IN_CODE = re.compile(
    r"""(?:(?:prompt|query)["']?\s*[:=]|(?:trigger|activate|fire)["']?\s*[:=]\s*[\[(])\s*["']\w+ """
)
_PROMPT_THEN_NAME = re.compile(
    r"""(?m)(?:^|")\w[^\s"]{0,40}(?: [^\s"]{1,40}){2,60}?"?"""
    r""" ?(?:[,;|\t:=→]|[-=]>)\s{0,20}"?([\w:-]{1,64})"?(?: *\r?$|\s{0,20}[],}])"""
)
_NAME_THEN_PROMPT = re.compile(r"(?m)^([\w:-]{1,64}) ?[|\t,;] ?\w\S* \S+ \S")


def is_stray(parts: tuple[str, ...], file: Path, is_skill: Callable[[str], object]) -> bool:
    """Whether a file, whose ending UES does not read, seems to hold labelled prompts."""
    name, stem = file.name.lower(), file.stem.lower()
    if not _WORTH_A_LOOK.search("/".join(parts).lower()) or stem == "readme":
        return False
    place = Place.of((*parts[:-1], f"{stem}.json"), is_skill)
    if place.is_look_alike:
        return False
    if name.endswith(_CODE):  # most are runners, or their tests, and only speak of labels
        text = _head(file) if place.is_usual and "test_" not in name else ""
        has_cases = _LABEL_IN_CODE.search(text) and _PROMPT_IN_CODE.search(text)
        return bool(has_cases) and not is_output(parts, is_skill)
    if is_output(parts, is_skill):
        return False
    # The folder alone does not tell: `evals/triggers/` may also hold a `requirements.txt`.
    if (
        re.search(_SAYS, stem)
        or (place.is_about_triggers and re.search("positive|negative|near.miss", stem))
        or (place.is_named_as_cases and (OF_CASES.search(stem) or is_skill(stem)))
    ):
        return bool(_head(file).strip())
    if name.endswith(_SHEETS) or not (
        place.is_usual or place.is_about_triggers or "tests" in parts
    ):
        return False
    return bool(_LABEL.search(_head(file))) or pairs_prompts_with_skills(file, is_skill)


def is_output(parts: tuple[str, ...], is_skill: Callable[[str], object]) -> bool:
    stem = Path(parts[-1]).stem.lower()
    return is_saved_run(stem, is_skill) or any(
        _OUTPUT.fullmatch(name.lower()) and not is_skill(name) for name in (*parts[:-1], stem)
    )


def pairs_prompts_with_skills(file: Path, is_skill: Callable[[str], object]) -> bool:
    """As a table with no header does. One such line may be chance."""
    text = _head(file)
    names = [*_PROMPT_THEN_NAME.findall(text), *_NAME_THEN_PROMPT.findall(text)]
    return sum(bool(is_skill(name)) for name in names) > 1


def _head(file: Path) -> str:
    if not file.is_file():  # reading a pipe would wait for ever
        return ""
    try:
        with file.open("rb") as stream:
            start = stream.read(MEGABYTE // 16)
    except OSError:
        return ""
    return start.replace(b"\0", b"").decode(errors="ignore").lower()
