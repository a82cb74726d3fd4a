"""What browser tooling a project has, and whether UES can really start a browser."""

from pathlib import Path
from typing import Any

from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.documents import Document
from ues.errors import UesError
from ues.settings import Project

_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_PLAYWRIGHT_PACKAGES = {"playwright", "playwright-core", "@playwright/test"}


def capability(folder: Path) -> dict[str, Any]:
    packages = _declared_packages(folder / "package.json")
    scripts = folder / "node_modules" / ".bin"
    installed = any((scripts / name).exists() for name in ("playwright", "playwright.cmd"))
    return {
        "schemaVersion": 1,
        "browser": _started(BrowserSettings.of(Project.find(folder))),
        "playwright": {
            "packageDeclared": not _PLAYWRIGHT_PACKAGES.isdisjoint(packages),
            "localBinary": installed,
            "available": installed,
        },
        "storybook": {
            "declared": any(name.split("/")[0] in ("storybook", "@storybook") for name in packages),
            "configPresent": (folder / ".storybook").is_dir(),
        },
        "modePreference": "cli-first",
        "rationale": (
            "A command returns less than a browser session does. `browser` is what UES's own "
            "commands need; `playwright` is the project's Node package."
        ),
    }


def _started(settings: BrowserSettings) -> dict[str, Any]:
    try:
        with chromium(settings) as browser:
            return {"available": True, "version": browser.version, "reason": None}
    except UesError as error:
        return {"available": False, "version": None, "reason": str(error)}


def _declared_packages(manifest: Path) -> set[str]:
    data = Document.load(manifest).data if manifest.is_file() else None
    tables = [data.get(key) for key in _DEPENDENCY_KEYS] if isinstance(data, dict) else []
    return {name for table in tables if isinstance(table, dict) for name in table}
