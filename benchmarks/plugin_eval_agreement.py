"""Compares our verdicts on `claude plugin eval` cases with those of the real command.

Both run the same plugin on the same scripted model. Run it as root, where it can be cut off from
the network: `python -m pytest benchmarks/plugin_eval_agreement.py -s`.
"""

import time

import pytest

from tests.evals.live.conftest import lab  # noqa: F401
from tests.evals.live.plugin_cases import CASES, our_verdicts, real_verdicts, scripted, write_plugin
from tests.real_clients import CLIENTS


@pytest.mark.parametrize("mode", ["both", "ues"])
def test_agreement(lab, installed_client, monkeypatch, mode):  # noqa: F811
    write_plugin(lab, CASES)
    with scripted() as model:
        started = time.monotonic()
        real = real_verdicts(lab, installed_client("claude"), model.url, mode)
        print(f"\n--ues-mode {mode}: the real command took {time.monotonic() - started:.0f} s")
        monkeypatch.setenv("UES_BASE_URL", model.url)
        for name in (*CLIENTS, "builtin") if mode == "both" else ("claude",):
            if name in CLIENTS:
                lab.write("ues.toml", installed_client(name).settings(model.url))
            started = time.monotonic()
            ours = our_verdicts(lab, name, mode)
            differing = [key for key in real if ours.get(key) != real[key]]
            print(f"{name}: {len(real) - len(differing)} of {len(real)} agree", end=" ")
            print(f"({time.monotonic() - started:.0f} s)")
            for key in differing:
                print(f"  {key}: real {real[key]}, ours {ours.get(key)}")
