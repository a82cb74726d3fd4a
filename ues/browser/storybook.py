"""The stories of a Storybook build, and how to tell that one has been drawn."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic import ConfigDict, Field

from ues.browser.site import Site
from ues.context.trust import Untrusted
from ues.documents import Document
from ues.errors import InputError, UesError
from ues.records import Record
from ues.redaction import redact
from ues.settings import Project
from ues.visual.baselines import owner_of
from ues.visual.capture import PAGE, collapse_spaces
from ues.visual.environment import Environment
from ues.visual.findings import PageFinding

if TYPE_CHECKING:
    from ues.browser.session import PageSession

DEFAULT_SIZE = (1280, 720)
_POLL_MS = 50
_MAX_MESSAGE_CHARS = 200
# Storybook catches what a story throws, and shows it or sends it on its channel.
_PROGRESS = """(() => {
  const phase = globalThis.__STORYBOOK_PREVIEW__?.currentRender?.phase;
  const thrown = ["playFunctionThrewException", "storyThrewException", "storyErrored"]
    .map((event) => globalThis.__STORYBOOK_ADDONS_CHANNEL__?.last(event)?.[0])
    .find(Boolean);
  const shown = document.querySelector(".sb-show-errordisplay #error-message");
  const missing = document.body.matches(".sb-show-nopreview") ? "no such story" : null;
  return {
    done: ["completed", "finished", "errored", "aborted"].includes(phase),
    error: thrown?.message ?? thrown?.title ?? shown?.textContent ?? missing,
  };
})()"""


class _Entry(Record):
    model_config = ConfigDict(extra="ignore")

    id: str
    type: str = "story"
    tags: list[str] = Field(default_factory=list)


class _Index(Record):
    model_config = ConfigDict(extra="ignore")

    entries: dict[str, _Entry]


@dataclass(frozen=True)
class Story:
    build: Path
    id: str

    @property
    def site(self) -> Site:
        return Site.of(f"iframe.html?viewMode=story&id={quote(self.id)}", self.build)

    def owner(
        self, project: Project, size: tuple[int, int], environment: Environment
    ) -> PurePosixPath:
        """The folder of its baseline, whichever interface checks it."""
        screen = "" if tuple(size) == DEFAULT_SIZE else f"{size[0]}x{size[1]}"
        words = (self.id, screen, environment.variant(Environment()))
        return owner_of(project, self.build, "--".join(filter(None, words)))


def stories_of(
    build: Path, include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> list[Story]:
    """Each pattern, in which `*` stands for any text, is tried on a story's id and its tags."""
    if not (index := build / "index.json").is_file():
        raise InputError(build, "has no index.json; make it with `storybook build` (7 or later)")

    def fits(entry: _Entry, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, one) for name in (entry.id, *entry.tags) for one in patterns)

    stories = [
        Story(build, entry.id)
        for entry in Document.load(index).validate(_Index).entries.values()
        if entry.type == "story" and fits(entry, include or ["*"]) and not fits(entry, exclude)
    ]
    if not stories:
        raise InputError(
            index, "has no story that matches" if include or exclude else "has no story"
        )
    return stories


def wait_for_story(session: "PageSession") -> list[PageFinding]:
    """Until it is rendered and its play function has ended. Returns what went wrong in them."""
    deadline = time.monotonic() + session.probe.timeout_ms / 1000
    while not ((progress := session.probe.evaluate(_PROGRESS))["done"] or progress["error"]):
        if time.monotonic() > deadline:
            raise UesError(f"the story was not rendered within {session.probe.timeout_ms} ms")
        session.settler.let_time_pass(_POLL_MS)
    session.wait_for_content()
    if (error := session.probe.evaluate(_PROGRESS)["error"]) is None:
        return []
    problem = Untrusted(collapse_spaces(redact(str(error), _MAX_MESSAGE_CHARS)), PAGE)
    return [PageFinding("interaction", "story", "error", problem, "repair the story or its play")]
