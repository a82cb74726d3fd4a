"""What a file's path and words suggest. Most files are ruled out so, with no parsing."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from ues.evals.triggers import formats
from ues.evals.triggers.labelling import ABOUT_TRIGGERS
from ues.evals.triggers.vocabulary import PROMPTS
from ues.files import read_bytes

USUAL_FOLDER = re.compile(r"(.*[._-])?evals?|evals[._-].*|evaluations?|activation")
_USUAL_NAME = re.compile(r"cases|triggers|(.*\.)?evals?")
_OF_TESTS = re.compile(r"test|eval|cases|corpus|queries|prompts")
OF_CASES = re.compile(f"{_OF_TESTS.pattern}|{ABOUT_TRIGGERS.pattern}")
_CASES_BY_NAME = re.compile(
    r"skillseal|eval_set|(eval|train|validation)_queries"
    r"|(.*[._-])?(router-triggers|trigger[_-](evals?|tests|cases|fixtures))"
)
_TEMPLATE = re.compile(r"_?template|.*[._-](template|schema)")
_SETTINGS = ("ues.toml", "pyproject.toml")  # `cases.shapes` there speaks of labels
_SAVED_RUN = re.compile(r"result|baseline|report")
_PROMPT_KEYS = (*PROMPTS, "prompts", "queries", "turns")
_LABEL_WORDS = ("expect", "skill", "trigger", "activat", "fire", "invo", "clude", "rout", "label")
_LABEL_KEYS = tuple(rf"{word}[\w-]{{0,24}}" for word in (*_LABEL_WORDS, "positive", "gold"))
_LIST_OF_PROMPTS = re.compile(rb"should[_-]?(not[_-]?)?(trigger|activate|fire|invoke|load)")
_MARKDOWN_LABEL = re.compile(
    rb"(# +|\*\*|\| *)should (not )?(trigger|activate|fire)"
    rb"|^(?=.*\|)(?=.*(prompt|query|question|utterance|request|input))"
    rb"(?=.*(skill|should|expect)).*\n[-:| ]+\r?$",
    re.MULTILINE,
)


class Place(NamedTuple):
    """What a file's path alone suggests."""

    is_usual: bool = False
    is_among_evals: bool = False
    """JSON or YAML right in a usual folder, and so no input of a task."""
    is_named_as_cases: bool = False
    is_about_triggers: bool = False
    is_look_alike: bool = False
    task_keys: tuple[str, ...] = ()
    """A file that is no cases, but has one of these, holds prompts that were not run."""
    is_template: bool = False

    @classmethod
    def of(cls, parts: tuple[str, ...], is_skill: Callable[[str], object]) -> "Place":
        if parts[-1].endswith(".md") and not OF_CASES.search("/".join(parts).lower()):
            return cls(is_look_alike=True)  # as most files are, so this is told first
        *folders, name = map(str.lower, parts)
        stem, parent = name.rpartition(".")[0], folders[-1] if folders else ""
        in_usual = any(map(USUAL_FOLDER.fullmatch, folders))
        is_about = bool(ABOUT_TRIGGERS.search(f"{parent}/{stem}")) and not is_saved_run(
            stem, is_skill
        )
        is_about &= in_usual or bool(_OF_TESTS.search("/".join([*folders, stem])))
        is_data = name.endswith(formats.SUFFIXES)
        is_template = _says(_TEMPLATE.fullmatch, stem, is_skill)
        is_template |= parent in ("_template", "templates") and not is_skill(parent)
        if name in _SETTINGS:
            return cls(is_look_alike=True)
        if is_template or folders[:2] == [".github", "workflows"]:
            return cls(in_usual and is_data, is_look_alike=True, is_template=is_template)
        in_triggers = in_usual and "triggers" in (stem, parent) and is_about
        is_named = is_data and (in_triggers or bool(_CASES_BY_NAME.fullmatch(stem)))
        is_among_evals = parent in ("eval", "evals", "evaluations", "activation") and is_data
        is_among_evals &= not name.endswith(formats.TABLE_SUFFIXES)
        is_usual = in_usual or is_named or (is_data and bool(_USUAL_NAME.fullmatch(stem)))
        task_keys = PROMPTS if is_usual else PROMPTS[:1] if "tasks" in folders else ()
        is_prose = name.endswith(".md") and not (is_usual or is_about or "tests" in folders)
        return cls(is_usual, is_among_evals, is_named, is_about, is_prose, task_keys)


def is_cases_in_settings_format(file: Path) -> bool:
    """Most TOML and JSONC files are some tool's settings."""
    has_format = file.suffix.lower() in (".toml", ".jsonc")
    return has_format and file.name not in _SETTINGS and Words(file).may_be_cases


def is_saved_run(stem: str, is_skill: Callable[[str], object]) -> bool:
    return _says(_SAVED_RUN.search, stem, is_skill)


def _says(match: Callable[[str], object], stem: str, is_skill: Callable[[str], object]) -> bool:
    """Whether a name matches apart from a skill's name in it, such as `db-schema`."""
    if not match(stem) or is_skill(stem):
        return False
    words = re.split(r"[._-]", stem)
    return all(
        match("-".join([*words[:first], "skill", *words[last + 1 :]]))
        for first, last in combinations(range(len(words)), 2)
        if is_skill("-".join(words[first : last + 1]))
    )


class Words:
    """Whether a file seems to have a key. Most files are ruled out so, with no parsing."""

    def __init__(self, file: Path) -> None:
        self._file = file

    @cached_property
    def _text(self) -> bytes:
        # Without its zero bytes UTF-16 is searched too, and so is reported rather than missed.
        text = read_bytes(self._file).replace(b"\0", b"").removeprefix(BOM_UTF8).lower()
        if self._file.suffix.lower() == ".toml":
            return text.replace(b"=", b":").replace(b"]]", b":")
        if self._file.suffix.lower() not in formats.TABLE_SUFFIXES or not text.strip():
            return text
        cells = re.split(r"[,;|\t\r\n\"]", text[:4096].decode("ascii", "ignore"))
        return "".join(f" {formats.column_key(cell)}:" for cell in cells).encode()

    @property
    def is_blank(self) -> bool:
        return not self._text or self._text.isspace()

    @property
    def is_yaml_stream(self) -> bool:
        return b"\n---" in self._text

    def has_key(self, endings: Iterable[str]) -> bool:
        return any(_key_pattern(word).search(self._text) for word in endings)

    @property
    def may_be_cases(self) -> bool:
        if b"should" in self._text and _LIST_OF_PROMPTS.search(self._text):
            return True
        return self.has_key(_PROMPT_KEYS) and (b"skill-" in self._text or self.has_key(_LABEL_KEYS))

    @property
    def has_markdown_label(self) -> bool:
        head = self._text.partition(b"\n---")[0] if self._text.startswith(b"---") else b""
        is_in_head = re.search(rb"\n(should|expect)[\w-]*:", head)
        return bool(is_in_head or _MARKDOWN_LABEL.search(self._text))


@cache
def _key_pattern(ending: str) -> re.Pattern[bytes]:
    """The word comes first in the pattern, which lets `re` skip to it quickly."""
    word = ending.replace("_", "[_-]?") + ("(?<!\\wq)" if ending == "q" else "")
    return re.compile(rf"""{word}(?:_text|_prompts)?["']?\s*:""".encode())
