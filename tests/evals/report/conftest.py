import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from ues import UesError, bundled
from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate
from ues.evals.report.content import Report
from ues.evals.summary import Summary

HOSTILE = (
    "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!-- {{ 7 * 7 }}"
    "\n```\n# Heading | [link](https://a.example) ![i](https://a.example/i.png)"
    " @someone www.a.example"
)


@pytest.fixture(autouse=True)
def no_step_summary(monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture
def report_of():
    """Of one summary, or of a gate between two."""

    def build(*files, **rules):
        runs = [Summary.load(file) for file in files]
        return Report(runs[-1], ablate(*runs, Rules(**rules)) if len(runs) > 1 else None)

    return build


@pytest.fixture
def data_in():
    """What a page's script is given."""
    return lambda page: json.loads(re.search('type="application/json">(.*)</script>', page)[1])


@pytest.fixture
def prompt(make_runs):
    """The result of a trigger case. A string stands for a list of one-letter skills."""

    def make(name, include, fired, misfired="", **more):
        missed = [skill for skill in include if skill not in fired]
        labels = {"include": include, "exclude": misfired, "fired": fired, "misfired": misfired}
        evidence = {key: list(names) for key, names in labels.items()}
        evidence |= {"missed": missed, "prompt": f"Ask {name}", **more}
        fields = {"kind": "trigger", "evidence": evidence}
        return make_runs(name, "F" if missed or misfired else "P", fields=fields)

    return make


@pytest.fixture
def hostile():
    return HOSTILE


@pytest.fixture
def saying(make_runs, make_summary):
    """A reference and a candidate that have `text` wherever a summary can have text."""

    def make(text):
        labels = {key: [text] for key in ("include", "exclude", "missed")}
        evidence = {
            **labels,
            **{key: [f"other {text}"] for key in ("fired", "misfired")},
            "firedOutside": [f"outside {text}"],
            "prompt": text,
            "answer": text,
            text: {text: [text]},
            "inputTokensBySection": {text: 5},
            "toolCalls": [{"name": text, "arguments": text, "ok": False}],
            "findings": [
                {
                    "key": text,
                    "problem": text,
                    "fix": text,
                    "crop": text,
                    "boxes": [{"name": text, "box": {}}],
                }
            ],
            "screenshots": [
                {
                    "id": text,
                    "images": {"actual": text},
                    "regions": [{"box": {}, "elements": [text], "crop": text}],
                }
            ],
            "receipt": {
                "usage": {"totalTokens": 9},
                "usageCoverage": "COMPLETE",
                "costUsd": None,
                "failureClass": text,
                "warnings": [text],
            },
        }
        fields = {"kind": "trigger", "judge": text, "message": text, "evidence": evidence}
        origin = {"model": text, "profile": text, "judges": [text], "uesVersion": text}
        return [
            make_summary(
                f"{trials}.json",
                make_runs(text, trials, suite=text, source="live", fields=fields, totalTokens=9),
                make_runs("b", trials, source="live", fields={"kind": text, "message": text}),
                **origin,
            )
            for trials in ("PP", "FF")
        ]

    return make


@pytest.fixture(scope="session")
def real_run(tmp_path_factory):
    """A project after a real run of v11 and a visual case that fails: s.json, r.html, step.md."""
    root = tmp_path_factory.mktemp("real-run")
    shutil.copytree(bundled.FIXTURES / "visual", root / "evals" / "fixtures")
    names = {
        "spec": "spec.json",
        "capture": "shifted.json",
        "expected": "png",
        "actual": "shifted.png",
    }
    case = {"id": "shop"} | {key: f"fixtures/shop.{name}" for key, name in names.items()}
    (root / "evals" / "visual.json").write_text(json.dumps({"visual": [case]}))
    (root / "ues.toml").touch()
    (root / "step.md").write_text("An earlier step.\n")
    options = [
        "--ues-suite=v11",
        "--ues-suite=evals",
        "--ues-summary=s.json",
        "--ues-report=r.html",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GITHUB_STEP_SUMMARY", str(root / "step.md"))
        command = [sys.executable, "-m", "pytest", "-p", "no:playwright", *options]
        assert subprocess.run(command, cwd=root).returncode == 1
    return root


@pytest.fixture(scope="module")
def browser(require):
    with ExitStack() as stack:
        try:
            yield stack.enter_context(chromium(BrowserSettings()))
        except UesError as error:
            require(False, str(error))


@pytest.fixture
def open_page(browser):
    """Opens a file with no network, and fails if it asks for anything or logs anything."""
    complaints = []
    with browser.new_context(offline=True) as context:

        def open_file(file):
            page = context.new_page()
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", complaints.append)
            page.on(
                "request", lambda it: it.url.startswith(file.as_uri()) or complaints.append(it.url)
            )
            page.goto(file.as_uri())
            return page

        yield open_file
    assert complaints == []
