"""Browser cases: a spec and a page, checked in Chromium."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ues.browser.site import Site
from ues.browser.visual import Visual
from ues.documents import Document
from ues.evals.case import Case, ListedCase
from ues.evals.options import RunOptions
from ues.evals.outcome import Outcome
from ues.evals.visual_cases import material_digest, outcome_of
from ues.records import Record
from ues.settings import Project
from ues.visual.baselines import Baselines, owner_of
from ues.visual.spec import Text, VisualSpec


class PageEntry(Record):
    id: Text
    description: str = ""
    page: Text
    spec: Text
    reference: Text | None = None
    root: Path | None = None
    allow_origins: list[str] = Field(default_factory=list)
    catches: list[Text] = Field(default_factory=list)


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

    def run(self, **fixtures: Any) -> Outcome:
        visual: Visual = fixtures["ues_visual"]
        entry, folder = self.entry, self.file.parent
        visual.settings = visual.settings.extended(entry.allow_origins)
        # A page that is wrong on purpose must not become its own baseline.
        visual.baselines.update &= not entry.catches
        verification = visual.check(
            VisualSpec.load(folder / entry.spec),
            Site.of(entry.page, folder, entry.root),
            reference=Site.of(entry.reference, folder, entry.root) if entry.reference else None,
        )
        return outcome_of(verification, entry.catches, visual.baselines)

    def definition(self) -> object:
        reference = self.entry.reference and re.split("[?#]", self.entry.reference)[0]
        named = (self.entry.spec, reference)
        entry = self.entry.model_dump(mode="json")
        baselines = Baselines(self.project, owner_of(self.project, self.file, self.id))
        digests = [material_digest(self.file.parent / name) if name else None for name in named]
        kept = [material_digest(file) for file in baselines.kept()]
        return [entry, digests, kept, baselines.settings.options()]


def read_cases(document: Document, options: RunOptions) -> list[Case]:
    document.refuse_newer("version", 1)
    entries = document.validate(PagesFile).pages
    document.require_unique((entry.id for entry in entries), "pages")
    return [
        BrowserCase(
            id=entry.id,
            file=document.file,
            entry=entry,
            document=document,
            index=index,
            project=options.project,
        )
        for index, entry in enumerate(entries)
    ]
