"""Which of a repository's files are trigger cases. Structure decides, and not a file's name."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from ues.documents import Document
from ues.errors import InputError
from ues.evals.triggers import formats, plugin_evals, reading, strays
from ues.evals.triggers.fields import keys_of
from ues.evals.triggers.labelling import PathHints
from ues.evals.triggers.naming import Names
from ues.evals.triggers.options import CaseOptions
from ues.evals.triggers.reading import CaseFile
from ues.evals.triggers.recognition import HOW_TO_MAP, Recognition
from ues.evals.triggers.screening import OF_CASES, USUAL_FOLDER, Place, Words, is_saved_run
from ues.evals.triggers.shapes import PLUGIN_EVAL, Shape
from ues.evals.triggers.vocabulary import PROMPTS
from ues.files import MEGABYTE
from ues.ignoring import IgnoreRules
from ues.skills.skill import ENTRYPOINT
from ues.skills.walk import walk

MAX_UNNAMED_BYTES = 16 * MEGABYTE
"""A larger file is searched for cases only if it lies where they usually do."""

_READABLE = (*formats.SUFFIXES, ".md")
CANDIDATES = (*_READABLE, *strays.SUFFIXES)
"""How the names of the files worth a look end."""

_TASKS_BY_NAME = ("criteria.json", "task.toml")

_TELLING_LABELS = ("should_trigger", "should_not_trigger", "expected_skill", "skill_triggered")

_NO_CASES = "has no cases"
_NO_LABELS = f"has no prompts and labels that UES recognises; {HOW_TO_MAP}"
_NOT_READ = (
    "seems to hold labelled prompts, {}; save them as YAML, JSON, TOML or CSV with the keys "
    "`prompt`, `include` and `exclude`, or list it in cases.ignore"
)
_MAPPED = Place(is_usual=True, is_named_as_cases=True, is_about_triggers=True)
_NoCases = Literal["blank", "results", "unreadable", "prose", "other"]


@dataclass
class Found:
    case_files: list[CaseFile] = field(default_factory=list)
    broken: list[InputError] = field(default_factory=list)
    live_only: list[Path] = field(default_factory=list)
    """Tasks and rubrics: they have no trigger labels, and need an agent."""
    blank: list[Path] = field(default_factory=list)
    """Empty files, and those with only placeholders."""
    templates: list[Path] = field(default_factory=list)
    """These lie where cases usually do, and are named as templates or schemas."""
    unreadable: list[Path] = field(default_factory=list)
    """These speak of prompts and labels, but lie where cases seldom do."""
    ignored: list[Path] = field(default_factory=list)
    unknown: list[Path] = field(default_factory=list)
    """These lie where cases usually do, and have neither prompts nor labels that we know."""


def is_authors_folder(folder: Path, root: Path) -> bool:
    """Among skills, and in their folders of evals, cases lie beside files that are none."""
    within = [each for each in (folder, *folder.parents) if root in each.parents] or [folder]
    return any(
        USUAL_FOLDER.fullmatch(each.name.lower()) or (each / ENTRYPOINT).is_file()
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
        found = self._read(file, PathHints(is_usual=True, is_about_triggers=True))
        if not isinstance(found, CaseFile):
            raise InputError(file, _NO_CASES if found == "blank" else _NO_LABELS)
        return found

    def _read(self, file: Path, path_hints: PathHints) -> CaseFile | _NoCases:
        if self._mapped and (shape := self._mapped.get(file.resolve())):
            return self._read_mapped(file, shape, path_hints)
        if plugin_evals.is_case(file):
            document = plugin_evals.load(file, partial(self._names.shipped_near, file))
            return reading.read(document, PLUGIN_EVAL)
        return self._recognise(formats.load(file), path_hints)

    def _read_mapped(self, file: Path, shape: Shape, path_hints: PathHints) -> CaseFile | _NoCases:
        """A glob often fits files of several shapes. Those that the mapping misses get a search."""
        document = formats.load(file, [keys_of(path)[0] for path in shape.prompt])
        case_file = reading.read(document, shape)
        if case_file.live_only or any(entry.prompt for entry in case_file.entries):
            return case_file
        if (found := self._recognise(document, path_hints)) == "other":
            cause = f"has no prompts where the mapping of {shape.files!r} in cases.shapes says"
            raise InputError(file, f"{cause}; correct it, or narrow its `files`")
        return found

    def _recognise(self, document: Document, path_hints: PathHints) -> CaseFile | _NoCases:
        shape = reading.own_shape(document.data, is_expected=path_hints.is_usual)
        if shape and not path_hints.is_set_aside:
            case_file = reading.read(document, shape)
        elif (found := Recognition(document, self._names, path_hints)).is_saved_run:
            return "results"
        elif found.holds_cases():
            case_file = reading.read_recognised(document, found)
        else:
            return "blank" if _is_empty(document.data) else "other"
        return "blank" if case_file.is_blank else case_file

    def find(self, files: Iterable[Path], set_aside: Collection[Path] = ()) -> Found:
        """The cases among `files`, in every file that the settings map, and in docs or fixtures."""
        found = self.search(list(dict.fromkeys([*files, *sorted(self._mapped)])))
        wanted = [f for f in set_aside if OF_CASES.search(f"{f.parent.name}/{f.name}".lower())]
        wanted = [f for f in wanted if not is_saved_run(f.stem, partial(self._names.find, near=f))]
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
        files = [file for file in files if self._is_readable(file) or self._is_stray(file)]
        ignored = self._ignored(files)
        found = Found(ignored=sorted(ignored))
        for file in (file for file in files if file.name != ENTRYPOINT and file not in ignored):
            try:
                if not self._is_readable(file):
                    raise InputError(file, _NOT_READ.format("but UES reads no such file"))
                self._examine(file, found)
            except InputError as error:
                found.broken.append(error)
        return found

    def _is_readable(self, file: Path) -> bool:
        return file.name.lower().endswith(_READABLE) or file in self._mapped

    def _is_stray(self, file: Path) -> bool:
        return strays.is_stray(self._parts(file), file, partial(self._names.find, near=file))

    def _ignored(self, files: list[Path]) -> set[Path]:
        if not self._options.ignore:
            return set()
        rules = IgnoreRules().adding(self._options.ignore)
        return {file for file in files if rules.hides_path("/".join(self._parts(file)))}

    def _parts(self, file: Path) -> tuple[str, ...]:
        parts, root = file.parts, self._root.parts
        return parts[len(root) :] if parts[: len(root)] == root else parts[-3:]

    def _examine(self, file: Path, found: Found, *, is_set_aside: bool = False) -> None:
        is_skill = partial(self._names.find, near=file)
        place = _MAPPED if file in self._mapped else Place.of(self._parts(file), is_skill)
        if place.is_template and place.is_usual:
            found.templates.append(file)
        # Reading a pipe would wait for ever.
        if place.is_look_alike or (file.is_fifo() if place.is_usual else not _is_small(file)):
            return
        words = Words(file)
        is_sure = place.is_named_as_cases or (place.is_usual and plugin_evals.is_case(file))
        path_hints = PathHints(place.is_usual, place.is_about_triggers, is_set_aside)
        match self._try(file, place, words, path_hints, is_sure=is_sure):
            case CaseFile() as case_file:
                found.case_files.append(case_file)
            case "other" if place.is_named_as_cases:
                raise InputError(file, _NO_LABELS)
            case "other" if file.name in _TASKS_BY_NAME or words.has_key(place.task_keys):
                found.live_only.append(file)
            case "blank" if place.is_usual:
                found.blank.append(file)
            case "other" | "unreadable" if place.is_usual and self._has_bare_pairs(file):
                raise InputError(file, _NOT_READ.format("but no key or heading says so"))
            case "unreadable" if words.has_key(["prompt", "query"]):
                found.unreadable.append(file)
            case _ if place.is_usual and file.suffix.lower() != ".md":
                found.unknown.append(file)

    def _has_bare_pairs(self, file: Path) -> bool:
        is_skill = partial(self._names.find, near=file)
        is_output = strays.is_output(self._parts(file), is_skill)
        return not is_output and strays.pairs_prompts_with_skills(file, is_skill)

    def _try(
        self, file: Path, place: Place, words: Words, path_hints: PathHints, *, is_sure: bool
    ) -> CaseFile | _NoCases:
        if is_sure or file.stem == "promptfooconfig":
            try:
                return self._read(file, path_hints)
            except InputError:
                if not words.is_blank:
                    raise
        if file.suffix.lower() == ".md" and not is_sure:
            return self._read(file, path_hints) if words.has_markdown_label else "prose"
        if words.is_blank or file.name == "task.toml" or words.has_key(["initial_prompt"]):
            return "blank" if words.is_blank else "other"
        is_telling = words.has_key(_TELLING_LABELS)
        must_parse = is_telling or (place.is_among_evals and not words.is_yaml_stream)
        may_be_cases = must_parse or place.is_about_triggers or words.may_be_cases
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
            return self._recognise(document, path_hints)
        return "blank" if _is_empty(document.data) else "other"


def _is_small(file: Path) -> bool:
    return file.is_file() and file.stat().st_size <= MAX_UNNAMED_BYTES


def _is_empty(data: object) -> bool:
    """It has only a header, and lists with nothing in them."""
    if not isinstance(data, dict):
        return not data
    inner = [value for value in data.values() if isinstance(value, dict | list | None)]
    return not data or (bool(inner) and all(map(_is_empty, inner)))
