"""Where one test keeps its accepted screenshots, and where its failure images go."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ues.errors import UesError, location
from ues.files import CACHE_FOLDER, cache_folder, cache_is_linked, write_atomically
from ues.hashing import content_digest
from ues.outputs import write_output
from ues.settings import Project
from ues.visual.settings import VisualSettings

_FAILURES = "visual-failures"
_MAX_NAME_CHARS = 60
_FAILURE_FILE = re.compile(r"\.((expected|actual|diff|(region|element)-\d+)\.png|trace\.zip)$")
_SAFE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]*")


def file_name(text: str) -> str:
    """A name that is valid everywhere, and that no other text gets, even where case is ignored."""
    if len(text) <= _MAX_NAME_CHARS and _SAFE_NAME.fullmatch(text):
        return text
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:_MAX_NAME_CHARS]
    digest = content_digest(text.encode(errors="backslashreplace"))[:8]
    return f"{readable}~{digest}"


def owner_of(project: Project, file: Path, test: str) -> PurePosixPath:
    """The folder of one test: its file's path in the project, then its name."""
    file = file.resolve()
    root = project.root.resolve()
    if file.is_relative_to(root):
        return PurePosixPath(*file.relative_to(root).parts, file_name(test))
    return PurePosixPath(file_name(str(file.parent)[-_MAX_NAME_CHARS:]), file.name, file_name(test))


@dataclass
class Baselines:
    """A test touches only folders of its own, so that workers never clean up after each other."""

    project: Project
    owner: PurePosixPath
    update: bool = False
    used: list[Path] = field(default_factory=list)
    written: list[Path] = field(default_factory=list)
    is_parametrized: bool = False

    def __post_init__(self) -> None:
        self.settings = VisualSettings.of(self.project)
        self._cleared = False

    def file(self, name: str, browser: str, owner: PurePosixPath | None = None) -> Path:
        """The file of a screenshot, which may not exist yet. `owner` is by default this test."""
        folder = self.project.root / self.settings.baselines / f"{browser}-{sys.platform}"
        return folder / (owner or self.owner) / f"{file_name(name)}.png"

    def claim(self, name: str, browser: str) -> Path:
        """The same, for a screenshot that this test takes."""
        return self.use(self.file(name, browser))

    def use(self, file: Path) -> Path:
        if file in self.used:
            name = file.stem.partition("~")[0]
            raise UesError(f"two screenshots are called {name!r}, and would share {location(file)}")
        self.used.append(file)
        return file

    def kept(self, owner: PurePosixPath | None = None) -> list[Path]:
        """This test's baselines, or those of `owner`, for every browser and platform."""
        browsers = (self.project.root / self.settings.baselines).glob("*")
        folders = (folder / (owner or self.owner) for folder in browsers)
        return sorted(file for folder in folders for file in folder.glob("*.png"))

    def accept(self, file: Path, screenshot: bytes) -> None:
        """The bytes stay as the browser wrote them, so that an unchanged page needs no decoding."""
        if file in self.used:  # a name that we chose, in a folder of ours
            write_atomically(file, screenshot)
        else:
            from ues.visual.outputs import NAMED_BASELINE

            write_output(file, screenshot, NAMED_BASELINE)
        self.written.append(file)

    def clear_failures(self) -> None:
        """Remove what an earlier run of this test left, once."""
        if not self._cleared:
            self._cleared = True
            own_part = f"{_FAILURES}/{self.owner}"
            if not self.settings.failures and cache_is_linked(self.project.root, own_part):
                return
            for stale in self.failure_folder.glob("*"):
                if _FAILURE_FILE.search(stale.name):
                    stale.unlink(missing_ok=True)

    def failure_stem(self, name: str) -> Path:
        self.clear_failures()
        if not self.settings.failures:
            cache_folder(self.project.root, f"{_FAILURES}/{self.owner}")
        return self.failure_folder / file_name(name)

    @property
    def failure_folder(self) -> Path:
        folder = self.settings.failures or f"{CACHE_FOLDER}/{_FAILURES}"
        return self.project.root / folder / self.owner


def unused(
    project: Project,
    used: set[Path],
    passed: Mapping[PurePosixPath, bool],
    whole_files: set[PurePosixPath],
) -> Iterator[Path]:
    """Baselines that no test wants any more, for the browsers that ran.

    `passed` has the owners that ran. `whole_files` has the test files of which every test did.
    """
    root = project.root / VisualSettings.of(project).baselines
    for browser in sorted({file.relative_to(root).parts[0] for file in used}):
        for file in sorted(set((root / browser).rglob("*.png")) - used):
            owner = PurePosixPath(*file.parent.relative_to(root / browser).parts)
            gone = owner.parent in whole_files or not (project.root / owner.parent).exists()
            if passed.get(owner, gone):
                yield file
