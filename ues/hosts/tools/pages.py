"""Checks pages, boxes, pictures and stylesheets."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field

from ues.errors import InputError, UesError
from ues.files import CACHE_FOLDER, write_atomically
from ues.hosts.tools.tool import Arguments, Call, Result, Words
from ues.json_data import json_data
from ues.settings import Project

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Geometry(Arguments):
    spec_file: str
    actual_file: str


class Comparison(Arguments):
    expected_file: str
    actual_file: str
    threshold: int | None = None
    max_diff_ratio: float | None = None


class Layout(Arguments):
    boxes_file: str
    width: float | None = Field(default=None, ge=1)
    height: float | None = Field(default=None, ge=1)
    min_touch: float | None = Field(default=None, ge=0)
    overlap_ratio: float | None = Field(default=None, ge=0, le=1)


class Stylesheet(Arguments):
    css_file: str


class Visit(Arguments):
    url: str | None = None
    target: str | None = None


class Inspection(Arguments):
    url: Words
    selector: str | None = None
    width: int = Field(default=1440, ge=240, le=7680)
    height: int = Field(default=900, ge=240, le=4320)
    max_elements: int | None = Field(default=None, ge=1, le=250)
    screenshot: str | None = None


def visual_geometry(call: Call, given: Geometry) -> Result:
    from ues.visual.capture import Capture
    from ues.visual.elements import check_capture
    from ues.visual.spec import VisualSpec

    spec, actual = call.file(given.spec_file), call.file(given.actual_file)
    receipt = check_capture(VisualSpec.load(spec), Capture.load(actual), semantics=False)
    return receipt.model_dump(mode="json") | _warning(spec, actual)


def visual_compare(call: Call, given: Comparison) -> Result:
    from ues.visual.pixels import compare_images

    files = call.file(given.expected_file), call.file(given.actual_file)
    limits = given.chosen("threshold", "max_diff_ratio")
    report = compare_images(*files, **limits).report()
    return {**json_data(report), **_warning(*files)}


def ui_layout(call: Call, given: Layout) -> Result:
    from ues.visual.layout import check_layout_file

    limits = given.chosen("min_touch", "overlap_ratio")
    report = check_layout_file(call.file(given.boxes_file), given.width, given.height, **limits)
    return report.model_dump(mode="json")


def ui_tokens(call: Call, given: Stylesheet) -> Result:
    from ues.visual.tokens import DesignTokens

    return dict(json_data(DesignTokens.load(call.file(given.css_file)).report()))


def browser_plan(_: Call, given: Visit) -> Result:
    from ues.browser.evidence import browser_plan

    return browser_plan(given.url, given.target)


def browser_inspect(call: Call, given: Inspection) -> Result:
    from ues.browser.launch import chromium, require_playwright

    require_playwright()
    from ues.browser.evidence import screenshot_file
    from ues.browser.inspection import inspect_page, screenshot
    from ues.browser.session import open_page
    from ues.browser.settings import BrowserSettings
    from ues.browser.site import Site
    from ues.visual.spec import Viewport

    # This tool only looks, so it starts no program.
    settings = BrowserSettings.of(Project(call.root)).model_copy(update={"server": None})
    site = Site.of(given.url, call.root)
    if isinstance(site.target, str):
        _require_allowed(site.target, settings.allow_origins)
    else:
        call.path(str(site.target))
    picture = screenshot_file(call.root, f"{given.url} {given.width}x{given.height}", None)
    boxes = picture.with_suffix(".json")
    if given.screenshot:
        picture = screenshot_file(call.root, given.url, call.path(given.screenshot))
        # Else an agent that may not edit could replace the picture that it is judged against.
        if not picture.is_relative_to(call.root / CACHE_FOLDER):
            raise InputError(Path(given.screenshot), f"a screenshot goes under {CACHE_FOLDER}/")
    viewport = Viewport(width=given.width, height=given.height)
    with chromium(settings) as browser, open_page(browser, site, viewport, settings) as session:
        seen = inspect_page(session, **given.chosen("selector", "max_elements"))
        write_atomically(picture, screenshot(session, viewport_only=False))
    seen = replace(seen, screenshot=picture.relative_to(call.root).as_posix())
    write_atomically(boxes, seen.report(full=True).model_dump_json())
    return f"boxes: {boxes.relative_to(call.root).as_posix()}\n{seen.for_prompt()}"


def _warning(wanted: Path, actual: Path) -> dict[str, str]:
    same = wanted.samefile(actual)
    return {"warning": "a file was compared with itself, which proves nothing"} if same else {}


def _require_allowed(url: str, allowed: list[str]) -> None:
    """A model chose the address, perhaps on the word of a page that it read."""
    from ues.browser.origins import Origins, origin_of

    if urlsplit(url).hostname not in _LOOPBACK and origin_of(url) not in Origins.of(allowed).named:
        raise UesError(
            f"{origin_of(url)} is not on this machine; "
            "the user can add it to allow_origins in the settings section 'browser'"
        )
