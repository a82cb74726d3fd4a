"""Loads the named suites and registers the parts of the plugin that a run needs."""

import gc
from dataclasses import replace
from typing import TYPE_CHECKING

import pytest

from pytest_ues.collection import KINDS, SuiteCollection
from pytest_ues.options import run_options
from pytest_ues.outputs import Outputs
from pytest_ues.recorder import Recorder, WorkerImports
from pytest_ues.terminal import Terminal
from ues.errors import UesError
from ues.evals.options import RunOptions
from ues.evals.suites import Selection

if TYPE_CHECKING:
    from ues.evals.comparing.against import ReferenceArm
    from ues.evals.live.run import LiveRun

_MANY_CASES = 1000


class _LargeRun:
    """For many cases and no tests of the user's: the items live until the process ends.

    Scanning them again and again for garbage would add a quarter to the time of the run.
    """

    def pytest_collection_finish(self) -> None:
        gc.freeze()


def register(config: pytest.Config) -> None:
    for kind, meaning in KINDS.items():
        config.addinivalue_line("markers", f"ues_{kind}: {meaning}")
    is_controller = not hasattr(config, "workerinput")
    try:
        options, live, reference = run_options(config), None, None
        if is_controller:
            Outputs(config).remove_earlier()
        if options.live:
            from pytest_ues.live import PLUGIN_NAME, LiveSession

            session = LiveSession(config, options, options.live)
            live, reference = session.run, session.reference
            options = replace(options, model=live.profile.model)
        if config.option.ues_suite:
            _register_suites(config, options, live, reference, is_controller=is_controller)
    except (UesError, OSError) as error:
        raise pytest.UsageError(str(error)) from error
    if live:
        config.pluginmanager.register(session, PLUGIN_NAME)


def _register_suites(
    config: pytest.Config,
    options: RunOptions,
    live: "LiveRun | None",
    reference: "ReferenceArm | None",
    *,
    is_controller: bool,
) -> None:
    here = config.invocation_params.dir
    selection = Selection.load(config.option.ues_suite, options, here, live, reference)
    config.pluginmanager.register(SuiteCollection(config, selection))
    if len(selection.cases) >= _MANY_CASES and not config.args:
        config.pluginmanager.register(_LargeRun())
    if config.pluginmanager.has_plugin("pytest_ues.transfer"):  # a run with workers
        from pytest_ues.transfer_checkout import SameCheckout

        config.pluginmanager.register(SameCheckout(config, selection))
    arms = None
    if live:
        from pytest_ues.arms import register_arms

        arms = register_arms(config, selection, live, reference)
    if is_controller:
        recorder = Recorder(selection, Outputs(config), live, arms)
        config.pluginmanager.register(recorder)
        config.pluginmanager.register(Terminal(selection, recorder))
        if live:
            from pytest_ues.progress import Progress

            config.pluginmanager.register(Progress(selection, config))
        if live and live.live.records_triggers:
            from pytest_ues.verdicts import VerdictRecording

            config.pluginmanager.register(VerdictRecording(config, selection, recorder, live))
    elif config.option.ues_summary:
        config.pluginmanager.register(WorkerImports(options.project.root))
