"""Browser cases: a spec and a page, or each story of a Storybook build, checked in Chromium."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ues.browser.site import Site
from ues.browser.spec_pixels import spec_owner
from ues.browser.storybook import DEFAULT_SIZE, Story, stories_of
from ues.browser.visual import Visual
from ues.documents import Document
from ues.errors import UesError
from ues.evals.case import Case, ListedCase
from ues.evals.options import RunOptions
from ues.evals.outcome import Outcome
from ues.evals.visual_cases import material_digest, outcome_of
from ues.records import Record
from ues.settings import Project
from ues.visual.baselines import Baselines, owner_of
from ues.visual.environment import Environment, Text
from ues.visual.spec import Viewport, VisualSpec

_OF_STORIES = ("storybook", "include", "exclude", "viewport", "masks")


class PageEntry(Environment):
    id: Text
    description: str = ""
    page: Text | None = None
    spec: Text | None = None
    reference: Text | None = None
    root: Path | None = None
    allow_origins: list[str] = Field(default_factory=list)
    catches: list[Text] = Field(default_factory=list)
    storybook: Text | None = None
    """The folder of a build, each of whose stories is a case."""
    include: list[Text] | None = None
    exclude: list[Text] | None = None
    viewport: Viewport | None = None
    masks: list[Text] | None = None

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if self.storybook:
            if self.page or self.spec or self.reference or self.root:
                raise ValueError("storybook takes the place of page, spec, reference and root")
        elif not (self.page and self.spec):
            raise ValueError("give a page and a spec, or a storybook")
        elif any(getattr(self, key) is not None for key in _OF_STORIES):
            raise ValueError("include, exclude, viewport and masks go with storybook")
        return self


class PagesFile(Record):
    version: Literal[1] = 1
    description: str = ""
    pages: list[PageEntry] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class BrowserCase(ListedCase):
    kind = "browser"
    listed_under = "pages"
    fixtures = ("ues_visual",)

    entry: PageEntry
    project: Project
    story: Story | None = None

    def run(self, **fixtures: Any) -> Outcome:
        visual: Visual = fixtures["ues_visual"]
        entry, folder = self.entry, self.file.parent
        visual.settings = visual.settings.extended(entry.allow_origins)
        # A page that is wrong on purpose must not become its own baseline.
        visual.baselines.update &= not entry.catches
        environment = entry.resolved(folder).given()
        if self.story:
            verification = visual.check_story(
                self.story, viewport=self._story_size, masks=entry.masks or (), **environment
            )
        else:
            verification = visual.check(
                VisualSpec.load(folder / (entry.spec or "")),
                Site.of(entry.page or "", folder, entry.root),
                reference=Site.of(entry.reference, folder, entry.root) if entry.reference else None,
                **environment,
            )
        return outcome_of(verification, entry.catches, visual.baselines)

    def definition(self) -> object:
        reference = self.entry.reference and re.split("[?#]", self.entry.reference)[0]
        named = (self.entry.spec, reference)
        # A key that is not used must not change the digest of a case.
        optional = (*Environment.model_fields, *_OF_STORIES)
        unused = {key for key in optional if getattr(self.entry, key) is None}
        entry = self.entry.model_dump(mode="json", exclude=unused)
        baselines = Baselines(self.project, owner_of(self.project, self.file, self.id))
        digests = [material_digest(self.file.parent / name) if name else None for name in named]
        files = baselines.kept()
        with suppress(UesError):  # running the case reports it
            owner, answers = self._shared_material()
            files = (files or ([] if reference else baselines.kept(owner))) + answers
        return [entry, digests, [*map(material_digest, files)], baselines.settings.options()]

    @property
    def _story_size(self) -> tuple[int, int]:
        size = self.entry.viewport
        return (size.width, size.height) if size else DEFAULT_SIZE

    def _shared_material(self) -> tuple[PurePosixPath, list[Path]]:
        """The folder of the baselines that the command line uses too, and the files of mocks."""
        folder = self.file.parent
        entry = self.entry.resolved(folder)
        if self.story:
            return self.story.owner(self.project, self._story_size, entry), entry.files()
        spec = VisualSpec.load(spec_file := folder / (entry.spec or ""))
        owner = spec_owner(self.project, spec, Site.of(entry.page or "", folder, entry.root), entry)
        return owner, entry.files() + spec.resolved(spec_file.parent).files()


def read_cases(document: Document, options: RunOptions) -> list[Case]:
    document.refuse_newer("version", 1)
    entries = document.validate(PagesFile).pages
    document.require_unique((entry.id for entry in entries), "pages")
    return [
        BrowserCase(
            id=f"{entry.id}/{story.id}" if story else entry.id,
            file=document.file,
            entry=entry,
            story=story,
            document=document,
            index=index,
            project=options.project,
        )
        for index, entry in enumerate(entries)
        for story in _stories(entry, document.file.parent)
    ]


def _stories(entry: PageEntry, folder: Path) -> Iterator[Story | None]:
    if entry.storybook:
        yield from stories_of(folder / entry.storybook, entry.include or (), entry.exclude or ())
    else:
        yield None
