"""Carries failure images from a remote worker to the same place in the controller's project."""

import base64
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_ues.visual import BASELINES, project_of
from ues.errors import UesError
from ues.evals.report.images import HASHES, name_of, place_of
from ues.files import CACHE_FOLDER, cache_folder, read_bytes, write_atomically


class Sender:
    """The images go with the report, so a worker that dies later loses none."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not report.passed:
            root = project_of(item.config).root
            report.ues_images = {  # type: ignore[attr-defined]
                name_of(file, root): base64.b64encode(read_bytes(file)).decode()
                for file in _images_of(item, root)
            }
        return report


class Receiver:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lost: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Taken off the report, which pytest keeps until the run ends.
        for name, content in vars(report).pop("ues_images", {}).items():
            try:
                project = project_of(self._config)
                file = place_of(name, project)
                if file.is_relative_to(project.root / CACHE_FOLDER):
                    cache_folder(project.root, "")
                write_atomically(file, base64.b64decode(content))
            except UesError as error:
                self._lost.append(f"{name} stays on its worker: {error}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self._lost:
            terminalreporter.line(line)


def _images_of(item: pytest.Item, root: Path) -> list[Path]:
    """A case names its images; a test of the user's own has a folder of them."""
    if outcome := getattr(item, "outcome", None):
        return [root / name for name in outcome.evidence.get(HASHES, ())]
    baselines = item.stash.get(BASELINES, None)
    return sorted(baselines.failure_folder.glob("*.png")) if baselines else []
