"""Loads the named suites and registers the parts of the plugin that a run needs."""

import pytest

from pytest_ues.collection import SuiteCollection
from pytest_ues.options import output_file, run_options
from pytest_ues.recorder import Recorder
from pytest_ues.terminal import Terminal
from ues.errors import UesError
from ues.evals.suites import Selection


def register(config: pytest.Config) -> None:
    is_controller = not hasattr(config, "workerinput")
    summary_file = output_file(config, "ues_summary") if is_controller else None
    try:
        if summary_file:
            # A run that dies must leave no earlier summary to be gated.
            summary_file.unlink(missing_ok=True)
        here = config.invocation_params.dir
        selection = Selection.load(config.option.ues_suite, run_options(config), here)
        collection = SuiteCollection(config, selection)
    except (UesError, OSError) as error:
        raise pytest.UsageError(str(error)) from error
    config.pluginmanager.register(collection)
    if is_controller:
        recorder = Recorder(selection, summary_file)
        config.pluginmanager.register(recorder)
        config.pluginmanager.register(Terminal(selection, recorder))
