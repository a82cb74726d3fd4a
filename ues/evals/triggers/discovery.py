"""Which of a repository's files are trigger cases. Structure decides, and not a file's name."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

from ues.documents import Document
from ues.errors import InputError
from ues.evals.triggers import formats, plugin_evals, reading
from ues.evals.triggers.fields import keys_of
from ues.evals.triggers.naming import Names
from ues.evals.triggers.options import CaseOptions
from ues.evals.triggers.reading import CaseFile
from ues.evals.triggers.recognition import ABOUT_TRIGGERS, HOW_TO_MAP, Evidence, Recognition
from ues.evals.triggers.shapes import PLUGIN_EVAL, Shape
from ues.evals.triggers.vocabulary import PROMPTS
from ues.files import MEGABYTE, read_bytes
from ues.ignoring import IgnoreRules
from ues.skills.skill import ENTRYPOINT
from ues.skills.walk import walk

MAX_UNNAMED_BYTES = 16 * MEGABYTE
"""A larger file is searched for cases only if it lies where they usually do."""

CANDIDATES = (*formats.SUFFIXES, ".md", "task.toml")
"""How the names of the files worth a look end."""

_USUAL_FOLDER = re.compile(r"(.*[._-])?evals?|evals[._-].*|evaluations?|activation")
_USUAL_NAME = re.compile(r"cases|triggers|(.*\.)?evals?")
_OF_TESTS = re.compile(r"test|eval|cases|corpus|queries|prompts")
_OF_CASES = re.compile(f"{_OF_TESTS.pattern}|{ABOUT_TRIGGERS.pattern}")
_CASES_BY_NAME = re.compile(
    r"skillseal|eval_set|(eval|train|validation)_queries"
    r"|(.*[._-])?(router-triggers|trigger[_-](evals?|tests|cases|fixtures))"
)
_TEMPLATE = re.compile(r"_?template|.*[._-](template|schema)")
_SAVED_RUN = re.compile(r"result|baseline|report")
_TASKS_BY_NAME = ("criteria.json", "task.toml")

_PROMPT_KEYS = (*PROMPTS, "prompts", "queries", "turns")
_TELLING_LABELS = ("should_trigger", "should_not_trigger", "expected_skill", "skill_triggered")
_LABEL_WORDS = ("expect", "skill", "trigger", "activat", "fire", "invo", "clude", "rout", "label")
_LABEL_KEYS = tuple(rf"{word}[\w-]{{0,24}}" for word in (*_LABEL_WORDS, "positive", "gold"))
_LIST_OF_PROMPTS = re.compile(rb"should[_-]?(not[_-]?)?(trigger|activate|fire|invoke|load)")

_NO_CASES = "has no cases"
_NO_LABELS = f"has no prompts and labels that UES recognises; {HOW_TO_MAP}"
_NoCases = Literal["blank", "results", "unreadable", "other"]


@dataclass
class Found:
    case_files: list[CaseFile] = field(default_factory=list)
    broken: list[InputError] = field(default_factory=list)
    live_only: list[Path] = field(default_factory=list)
    """Tasks and rubrics: they have no trigger labels, and need an agent."""
    blank: list[Path] = field(default_factory=list)
    """Empty files and templates."""
    unreadable: list[Path] = field(default_factory=list)
    """These speak of prompts and labels, but lie where cases seldom do."""
    ignored: list[Path] = field(default_factory=list)
    unknown: list[Path] = field(default_factory=list)
    """These lie where cases usually do, and have neither prompts nor labels that we know."""


def is_authors_folder(folder: Path, root: Path) -> bool:
    """Among skills, and in their folders of evals, cases lie beside files that are none."""
    within = [each for each in (folder, *folder.parents) if root in each.parents] or [folder]
    return any(
        _USUAL_FOLDER.fullmatch(each.name.lower()) or (each / ENTRYPOINT).is_file()
        for each in within
    ) or bool(walk(folder).entrypoints)


class Finder:
    def __init__(self, root: Path, options: CaseOptions, names: Names) -> None:
        self._names = names
        self._root = root
        self._options = options
        # Reversed, so that the first mapping that fits a file is its shape.
        self._mapped = {
            file.resolve(): shape
            for shape in reversed(options.shapes)
            for file in sorted(root.glob(shape.files))
            if file.is_file()
        }

    def read(self, file: Path) -> CaseFile:
        """A file that must be cases."""
        found = self._read(file, Evidence(is_usual=True, is_about_triggers=True))
        if not isinstance(found, CaseFile):
            raise InputError(file, _NO_CASES if found == "blank" else _NO_LABELS)
        return found

    def _read(self, file: Path, evidence: Evidence) -> CaseFile | _NoCases:
        if self._mapped and (shape := self._mapped.get(file.resolve())):
            return self._read_mapped(file, shape, evidence)
        if plugin_evals.is_case(file):
            document = plugin_evals.load(file, partial(self._names.shipped_near, file))
            return reading.read(document, PLUGIN_EVAL)
        return self._recognise(formats.load(file), evidence)

    def _read_mapped(self, file: Path, shape: Shape, evidence: Evidence) -> CaseFile | _NoCases:
        """A glob often fits files of several shapes. Those that the mapping misses get a search."""
        document = formats.load(file, [keys_of(path)[0] for path in shape.prompt])
        case_file = reading.read(document, shape)
        if case_file.live_only or any(entry.prompt for entry in case_file.entries):
            return case_file
        if (found := self._recognise(document, evidence)) == "other":
            cause = f"has no prompts where the mapping of {shape.files!r} in cases.shapes says"
            raise InputError(file, f"{cause}; correct it, or narrow its `files`")
        return found

    def _recognise(self, document: Document, evidence: Evidence) -> CaseFile | _NoCases:
        shape = reading.own_shape(document.data, is_expected=evidence.is_usual)
        if shape and not evidence.is_set_aside:
            case_file = reading.read(document, shape)
        elif (found := Recognition(document, self._names, evidence)).is_saved_run:
            return "results"
        elif found.holds_cases():
            case_file = reading.read_recognised(document, found)
        else:
            return "blank" if _is_empty(document.data) else "other"
        return "blank" if case_file.is_blank else case_file

    def find(self, files: Iterable[Path], set_aside: Collection[Path] = ()) -> Found:
        """The cases among `files`, in every file that the settings map, and in docs or fixtures."""
        found = self.search(list(dict.fromkeys([*files, *sorted(self._mapped)])))
        wanted = [f for f in set_aside if _OF_CASES.search(f"{f.parent.name}/{f.name}".lower())]
        wanted = [file for file in wanted if not _SAVED_RUN.search(file.stem)]
        for file in sorted({*wanted} - self._ignored(wanted) - self._mapped.keys()):
            with suppress(InputError):  # they are often broken on purpose
                aside = Found()
                self._examine(file, aside, is_set_aside=True)
                found.case_files += aside.case_files
        for shape in self._options.shapes:
            if shape not in self._mapped.values():
                cause = f"cases.shapes: no file is left to match {shape.files!r}"
                found.broken.append(InputError(self._root, cause))
        return found

    def search(self, files: list[Path]) -> Found:
        ignored = self._ignored(files)
        found = Found(ignored=sorted(ignored))
        for file in (file for file in files if file not in ignored):
            try:
                self._examine(file, found)
            except InputError as error:
                found.broken.append(error)
        return found

    def _ignored(self, files: list[Path]) -> set[Path]:
        if not self._options.ignore:
            return set()
        rules = IgnoreRules().adding(self._options.ignore)
        return {file for file in files if rules.hides_path("/".join(self._parts(file)))}

    def _parts(self, file: Path) -> tuple[str, ...]:
        parts, root = file.parts, self._root.parts
        return parts[len(root) :] if parts[: len(root)] == root else parts[-3:]

    def _examine(self, file: Path, found: Found, *, is_set_aside: bool = False) -> None:
        place = _MAPPED if file in self._mapped else _Place.of(self._parts(file))
        # Reading a pipe would wait for ever.
        if place.is_look_alike or (file.is_fifo() if place.is_usual else not _is_small(file)):
            return
        words = _Words(file)
        is_sure = place.is_named_as_cases or (place.is_usual and plugin_evals.is_case(file))
        if file.suffix.lower() == ".md" and not (is_sure or words.has_markdown_label):
            return
        evidence = Evidence(place.is_usual, place.is_about_triggers, is_set_aside)
        match self._try(file, place, words, evidence, is_sure=is_sure):
            case CaseFile() as case_file:
                found.case_files.append(case_file)
            case "other" if place.is_named_as_cases:
                raise InputError(file, _NO_LABELS)
            case "other" if file.name in _TASKS_BY_NAME or words.has_key(place.task_keys):
                found.live_only.append(file)
            case "blank" if place.is_usual:
                found.blank.append(file)
            case "unreadable" if words.has_key(["prompt", "query"]):
                found.unreadable.append(file)
            case _ if place.is_usual and file.suffix.lower() != ".md":
                found.unknown.append(file)

    def _try(
        self, file: Path, place: "_Place", words: "_Words", evidence: Evidence, *, is_sure: bool
    ) -> CaseFile | _NoCases:
        if is_sure or file.stem == "promptfooconfig":
            try:
                return self._read(file, evidence)
            except InputError:
                if not words.is_blank:
                    raise
        if words.is_blank:
            return "blank"
        if file.suffix == ".toml" or words.has_key(["initial_prompt"]):
            return "other"
        is_telling = words.has_key(_TELLING_LABELS)
        must_parse = is_telling or (place.is_among_evals and not words.is_yaml_stream)
        may_be_cases = must_parse or place.is_about_triggers or words.may_be_cases
        may_be_cases |= file.suffix.lower() == ".md"
        must_parse |= place.is_usual and words.has_key([*PROMPTS[:4], "task"])
        if not (must_parse or may_be_cases):
            return "other"
        try:
            document = formats.load(file)
        except InputError:
            if must_parse or all(words.has_key([key]) for key in ("cases", "prompt", "include")):
                raise
            return "unreadable"
        if may_be_cases or file.stem in ("cases", "triggers", "eval"):
            return self._recognise(document, evidence)
        return "blank" if _is_empty(document.data) else "other"


class _Place(NamedTuple):
    """What a file's path alone suggests."""

    is_usual: bool = False
    is_among_evals: bool = False
    """JSON or YAML right in a usual folder, and so no input of a task."""
    is_named_as_cases: bool = False
    is_about_triggers: bool = False
    is_look_alike: bool = False
    task_keys: tuple[str, ...] = ()
    """A file that is no cases, but has one of these, holds prompts that were not run."""

    @classmethod
    def of(cls, parts: tuple[str, ...]) -> "_Place":
        if parts[-1].endswith(".md") and not _OF_CASES.search("/".join(parts).lower()):
            return cls(is_look_alike=True)  # as most files are, so this is told first
        *folders, name = map(str.lower, parts)
        stem, parent = name.rpartition(".")[0], folders[-1] if folders else ""
        in_usual = any(map(_USUAL_FOLDER.fullmatch, folders))
        is_about = bool(ABOUT_TRIGGERS.search(f"{parent}/{stem}")) and not _SAVED_RUN.search(stem)
        is_about &= in_usual or bool(_OF_TESTS.search("/".join([*folders, stem])))
        is_data = name.endswith(formats.SUFFIXES)
        is_template = _TEMPLATE.fullmatch(stem) or parent in ("_template", "templates")
        if is_template or folders[:2] == [".github", "workflows"] or name == ENTRYPOINT.lower():
            return cls(is_look_alike=True)
        in_triggers = in_usual and "triggers" in (stem, parent) and is_about
        is_named = is_data and (in_triggers or bool(_CASES_BY_NAME.fullmatch(stem)))
        is_among_evals = parent in ("eval", "evals", "evaluations", "activation") and is_data
        is_among_evals &= not name.endswith(formats.TABLE_SUFFIXES)
        is_usual = in_usual or is_named or (is_data and bool(_USUAL_NAME.fullmatch(stem)))
        task_keys = PROMPTS if is_usual else PROMPTS[:1] if "tasks" in folders else ()
        is_prose = name.endswith(".md") and not (is_usual or is_about or "tests" in folders)
        return cls(is_usual, is_among_evals, is_named, is_about, is_prose, task_keys)


_MAPPED = _Place(is_usual=True, is_named_as_cases=True, is_about_triggers=True)


def _is_small(file: Path) -> bool:
    return file.is_file() and file.stat().st_size <= MAX_UNNAMED_BYTES


def _is_empty(data: object) -> bool:
    """It has only a header, and lists with nothing in them."""
    if not isinstance(data, dict):
        return not data
    inner = [value for value in data.values() if isinstance(value, dict | list | None)]
    return not data or (bool(inner) and all(map(_is_empty, inner)))


class _Words:
    """Whether a file seems to have a key. Most files are ruled out so, with no parsing."""

    def __init__(self, file: Path) -> None:
        self._file = file

    @cached_property
    def _text(self) -> bytes:
        # Without its zero bytes UTF-16 is searched too, and so is reported rather than missed.
        text = read_bytes(self._file).replace(b"\0", b"").removeprefix(BOM_UTF8).lower()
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
        return bool(
            is_in_head or re.search(rb"(# +|\*\*)should (not )?(trigger|activate|fire)", self._text)
        )


@cache
def _key_pattern(ending: str) -> re.Pattern[bytes]:
    """The word comes first in the pattern, which lets `re` skip to it quickly."""
    word = ending.replace("_", "[_-]?") + ("(?<!\\wq)" if ending == "q" else "")
    return re.compile(rf"""{word}(?:_text|_prompts)?["']?\s*:""".encode())
