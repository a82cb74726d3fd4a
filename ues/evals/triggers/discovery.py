"""Which of a repository's files are trigger cases. Shape decides, and not a file's name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ues.errors import InputError
from ues.evals.triggers import formats, plugin_evals, reading
from ues.evals.triggers.options import CaseOptions
from ues.evals.triggers.reading import CaseFile
from ues.evals.triggers.recognition import how_to_map, nearly_ours, recognise, was_emptied
from ues.evals.triggers.shapes import PLUGIN_EVAL, SHAPES, TRIGGERS
from ues.files import MEGABYTE, read_bytes
from ues.ignoring import IgnoreRules
from ues.skills.skill import ENTRYPOINT
from ues.skills.walk import walk

MAX_UNNAMED_BYTES = 16 * MEGABYTE
"""A larger file is searched for cases only if it lies where they usually do."""

CANDIDATES = (*formats.SUFFIXES, plugin_evals.PROMPT_FILE, "task.toml")
"""How the names of the files worth a look end."""

_PROMPT_KEYS = {path for shape in SHAPES for path in shape.prompt}
_TELLING_LABELS = {
    word for shape in SHAPES for word in shape.marks[1] if "skill" in word or "trigger" in word
}
_CASE_KEYS = _PROMPT_KEYS | _TELLING_LABELS
_USUAL_FOLDERS = {"eval", "evals", "evaluations", "activation"}
_USUAL_NAME = re.compile(r"cases|triggers|(.*\.)?evals?")
_CASES_BY_NAME = re.compile(
    r"skillseal|eval_set|(eval|train|validation)_queries"
    r"|(.*[._-])?(router-triggers|trigger[_-](evals?|tests|cases|fixtures))"
)
_TEMPLATE = re.compile(r"_?template|.*\.(template|schema)")
_SAVED_RUN = re.compile(r"result|baseline|report")
_TASK_KEYS = ("initial_prompt", "prompt", "query", "q", "task", "input", "text", "request")
_TASKS_BY_NAME = ("criteria.json", "task.toml")


@dataclass
class Found:
    case_files: list[CaseFile] = field(default_factory=list)
    broken: list[InputError] = field(default_factory=list)
    live_only: list[Path] = field(default_factory=list)
    """Tasks and rubrics: they have no trigger labels, and need an agent."""
    unreadable: list[Path] = field(default_factory=list)
    """These speak of prompts and labels, but lie where cases seldom do."""
    ignored: list[Path] = field(default_factory=list)
    unknown: list[Path] = field(default_factory=list)
    """These lie where cases usually do, and have neither prompts nor labels that we know."""


def is_authors_folder(folder: Path, root: Path) -> bool:
    """Among skills, and in their folders of evals, cases lie beside files that are none."""
    within = [each for each in (folder, *folder.parents) if root in each.parents] or [folder]
    return any(
        each.name.lower() in _USUAL_FOLDERS or (each / ENTRYPOINT).is_file() for each in within
    ) or bool(walk(folder).entrypoints)


class Finder:
    def __init__(self, root: Path, options: CaseOptions) -> None:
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
        if self._mapped and (shape := self._mapped.get(file.resolve())):
            return reading.read(formats.load(file, shape.marks[0]), shape)
        if plugin_evals.is_case(file):
            return reading.read(plugin_evals.load(file), PLUGIN_EVAL)
        document = formats.load(file, _PROMPT_KEYS)
        if not (shape := recognise(document.data) or nearly_ours(document.data)):
            raise InputError(file, how_to_map(document.data))
        return reading.read(document, shape)

    def find(self, files: Iterable[Path]) -> Found:
        """The cases among `files`, and in every file that the settings map."""
        found = self.search(list(dict.fromkeys([*files, *sorted(self._mapped)])))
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
                if file in self._mapped:
                    found.case_files.append(self.read(file))
                else:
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

    def _examine(self, file: Path, found: Found) -> None:
        place = _Place.of(self._parts(file))
        # Reading a pipe would wait for ever.
        if place.is_look_alike or not (place.expects_cases or _is_small(file)) or file.is_fifo():
            return
        if place.is_named_as_cases or (place.is_usual and plugin_evals.is_case(file)):
            found.case_files.append(self.read(file))
            return
        words = _Words(file)
        is_suspect = file.stem == "promptfooconfig"
        is_suspect |= place.is_usual and (words.is_blank or words.has_any(_CASE_KEYS))
        is_suspect |= place.is_among_evals and not words.is_yaml_stream
        if file.suffix.lower() in formats.SUFFIXES and (is_suspect or words.has_labelled_prompts()):
            try:
                document = formats.load(file, _PROMPT_KEYS)
            except InputError:
                if is_suspect or words.are_surely_cases():
                    raise
                found.unreadable += [file] if words.has_any({"prompt", "query"}) else []
                return
            if shape := recognise(document.data):
                found.case_files.append(reading.read(document, shape))
                return
            if is_suspect and was_emptied(document.data):
                raise InputError(file, "has no cases")
        if file.name in _TASKS_BY_NAME or words.has_any(place.task_keys):
            found.live_only.append(file)
        elif place.is_usual:
            found.unknown.append(file)


class _Place(NamedTuple):
    """What a file's path alone suggests."""

    is_usual: bool
    is_among_evals: bool
    """JSON or YAML right in a usual folder, and so no input of a task."""
    is_named_as_cases: bool
    is_look_alike: bool
    task_keys: tuple[str, ...]
    """A file that is no cases, but has one of these, holds prompts that were not run."""

    @classmethod
    def of(cls, parts: tuple[str, ...]) -> "_Place":
        *folders, name = map(str.lower, parts)
        stem = name.rpartition(".")[0]
        is_usual = not _USUAL_FOLDERS.isdisjoint(folders)
        in_triggers = is_usual and "triggers" in (stem, folders[-1]) and not _SAVED_RUN.search(stem)
        is_named = name.endswith(formats.SUFFIXES) and (
            in_triggers or bool(_CASES_BY_NAME.fullmatch(stem))
        )
        is_look_alike = folders[:2] == [".github", "workflows"] or bool(_TEMPLATE.fullmatch(stem))
        is_look_alike |= name.endswith(".md") and name != plugin_evals.PROMPT_FILE
        is_among_evals = not _USUAL_FOLDERS.isdisjoint(folders[-1:])
        is_among_evals &= not name.endswith(formats.TABLE_SUFFIXES)
        is_usual |= bool(_USUAL_NAME.fullmatch(stem))
        task_keys = _TASK_KEYS if is_usual else _TASK_KEYS[:2] if "tasks" in folders else ()
        return cls(is_usual, is_among_evals, is_named, is_look_alike, task_keys)

    @property
    def expects_cases(self) -> bool:
        return self.is_usual or self.is_named_as_cases


def _is_small(file: Path) -> bool:
    return file.is_file() and file.stat().st_size <= MAX_UNNAMED_BYTES


class _Words:
    """Whether a file seems to have a key. Most files are ruled out so, with no parsing."""

    def __init__(self, file: Path) -> None:
        # Without its zero bytes UTF-16 is searched too, and so is reported rather than missed.
        self._text = read_bytes(file).replace(b"\0", b"")
        self.is_blank = not self._text.strip()
        self.is_yaml_stream = b"\n---" in self._text
        if file.suffix.lower() in formats.TABLE_SUFFIXES:
            cells = re.split(r"[,;|\t\r\n\"]", self._text[:4096].decode("ascii", "ignore"))
            self._text = "".join(f" {formats.column_key(cell)}:" for cell in cells).encode()

    def has_any(self, words: Iterable[str]) -> bool:
        return any(_key_pattern(word).search(self._text) for word in words)

    def has_labelled_prompts(self) -> bool:
        return any(all(map(self.has_any, shape.marks)) for shape in SHAPES)

    def are_surely_cases(self) -> bool:
        """Other files have a `prompt` and an `include`, but not a label that speaks of skills."""
        is_ours = self.has_any(TRIGGERS.cases[:1]) and all(map(self.has_any, TRIGGERS.marks))
        return is_ours or self.has_any(_TELLING_LABELS)


@cache
def _key_pattern(word: str) -> re.Pattern[bytes]:
    """The word comes first in the pattern, which lets `re` skip to it quickly."""
    is_value = "-" in word
    text = re.escape(word)
    return re.compile((text if is_value else rf"""{text}(?<!\w{text})["']?\s*:""").encode())
