"""Remote xdist workers. Any run with workers loads this; the rest waits for a remote one."""

from dataclasses import replace
from typing import Any

import pytest

IS_REMOTE = "ues_remote"


def is_remote(spec: Any) -> bool:
    """Whether a worker has files of its own."""
    return bool(spec.via or spec.chdir or not spec.popen)


def pytest_configure(config: pytest.Config) -> None:
    if getattr(config, "workerinput", {}).get(IS_REMOTE):
        from pytest_ues.transfer_images import Sender

        config.pluginmanager.register(Sender())


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config, specs: list[Any]) -> None:
    if not any(map(is_remote, specs)):
        return
    if config.option.ues_update:
        raise pytest.UsageError("--ues-update would write on the remote workers; run it locally")
    from pytest_ues.transfer_images import Receiver

    config.pluginmanager.register(Receiver(config))
    config.invocation_params = replace(config.invocation_params, args=_joined(config))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[IS_REMOTE] = is_remote(node.gateway.spec)


def _joined(config: pytest.Config) -> tuple[str, ...]:
    """xdist refuses a word that is a local path, as in `--ues-suite skills`, but not after `=`."""
    words: list[str] = []
    for word in map(str, config.invocation_params.args):
        follows_ours = words and words[-1].startswith("--ues-") and "=" not in words[-1]
        value = config.getoption(words[-1], None) if follows_ours else None
        if word in (value if isinstance(value, list) else [value]):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return tuple(words)
