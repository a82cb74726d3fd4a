"""No output option destroys a file that UES did not write."""

import ast
import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from PIL import Image

from tests.git import git_in
from ues.cli import ablation
from ues.cli.main import ues
from ues.errors import InputError, NewerFormatError
from ues.outputs import BACKUP_FOLDER, SUMMARY, check_output, clear_output, write_output
from ues.visual.outputs import IMAGE
from ues.visual.raster import encode

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "tests/formats/samples/summary/deterministic.json"
FREE = json.dumps({"kind": "ues-summary", "provenance": {"source": "deterministic", "model": None}})
PAID = FREE.replace("deterministic", "live")
PYTEST = "pytest -q -p no:playwright -p no:xdist --ues-suite=mine"
CONTRACTS = json.dumps({"tasks": [{"id": "a", "objective": "o", "check": "checks.py::a"}]})

# Each option that names an output: a command that uses it, and the file that it writes.
OUTPUTS = {
    "pytest --ues-summary": (f"{PYTEST} --ues-summary=out.json", "out.json"),
    "pytest --ues-report": (f"{PYTEST} --ues-report=out.md", "out.md"),
    "ues-ablation report": ("ues-ablation one.json two.json --report out.html", "out.html"),
    "report out": ("ues report one.json --out out.md", "out.md"),
    "report summary": ("ues report one.json", "one.html"),
    "eval-report out": ("ues eval-report one.json --out out.json", "out.json"),
    "compare out": ("ues compare one.json two.json --out out.csv", "out.csv"),
    "schema out": ("ues schema plan --out .", "plan.schema.json"),
    "visual crop output": ("ues visual crop red.png out.png", "out.png"),
    "visual compare images": ("ues visual compare red.png blue.png --images .", "blue.actual.png"),
    "record-episodes files": ("ues record-episodes episodes/episodes.yaml", "episodes/out.json"),
}
# These need more set-up, so each has a test of its own below.
OUTPUTS_TESTED_ELSEWHERE = {
    "browser inspect chosen",
    "regrade out",
    "scripted-model record",
    "visual spec file",
    "visual verify baseline",
    "work gate-receipt out",
}
# Parameters that name only what is read, or a project whose own folders are written.
INPUTS = {
    *("actual", "boxes", "candidate", "expected", "folder", "folders", "image", "paths", "plan"),
    *("receipt_file", "reference", "root", "script", "skills", "spec", "spec_file"),
    *("stream", "stylesheet", "summary", "store put file", "pytest --ues-suite"),
    *("pytest --ues-skills", "work complete report", "work gate-receipt report"),
    *("work verify-integration report", "visual stories build", "mocks", "storage_state"),
}


def path_parameters(command, words=()):
    for parameter in command.params:
        if isinstance(parameter.type, click.Path | click.File) or "--out" in parameter.opts:
            yield " ".join([*words, parameter.name]), parameter.name
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from path_parameters(command.get_command(context, name), [*words, name])


def test_every_path_option_is_known_as_an_input_or_tested_as_an_output():
    found = [*path_parameters(ues), *path_parameters(ablation.command, ["ues-ablation"])]
    calls = ast.walk(ast.parse((ROOT / "pytest_ues/plugin.py").read_text()))
    for call in (node for node in calls if isinstance(node, ast.Call)):
        metavars = [ast.unparse(each.value) for each in call.keywords if each.arg == "metavar"]
        if any(word in "".join(metavars) for word in ("FILE", "DIR", "PATH")):
            found.append((f"pytest {call.args[0].value}", None))
    known = INPUTS | OUTPUTS.keys() | OUTPUTS_TESTED_ELSEWHERE
    assert [full for full, name in found if full not in known and name not in known] == []
    assert OUTPUTS.keys() | OUTPUTS_TESTED_ELSEWHERE <= {full for full, _ in found}


def test_no_command_option_or_tool_writes_or_deletes_a_file_by_itself():
    direct = {"write_atomically", "write_text", "write_bytes", "unlink", "rmtree", "rename"}
    folders = ("ues/cli", "pytest_ues", "ues/hosts/tools", "ues/evals/release", "ues/evals/report")
    writers = {
        file.relative_to(ROOT).as_posix()
        for folder in folders
        for file in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in direct
    }
    assert writers <= {
        "pytest_ues/transfer_images.py",  # only in the cache or the folder of failure images
        "pytest_ues/visual_chromium.py",  # only Playwright's artifacts of the running test
        "ues/hosts/tools/pages.py",  # only in the cache
    }


@pytest.fixture
def run(cli, tmp_path):
    """Run a command line in a folder that has inputs for every command."""
    for name in ("one.json", "two.json"):
        shutil.copy(SAMPLE, tmp_path / name)
    for colour in ("red", "blue"):
        Image.new("RGBA", (8, 8), colour).save(tmp_path / f"{colour}.png")
    (tmp_path / "suites/mine").mkdir(parents=True)
    (tmp_path / "suites/mine/tasks.json").write_text(CONTRACTS)
    (tmp_path / "suites/mine/checks.py").write_text("def a(s): s.check(True, 'holds')")
    episodes = shutil.copytree(SAMPLE.parents[1] / "episodes", tmp_path / "episodes")
    cases = episodes / "episodes.yaml"
    cases.write_text(cases.read_text().replace("wrong-rate.json", "out.json"))

    def run_line(line, **options):
        script, *arguments = line.split()
        return cli(*arguments, script=script, **options)

    return run_line


@pytest.mark.parametrize("option", OUTPUTS)
def test_an_output_replaces_only_its_own_earlier_self(run, tmp_path, option):
    line, name = OUTPUTS[option]
    file = tmp_path / name
    users = (tmp_path / "red.png").read_bytes() if name.endswith(".png") else b'{"cases": []}'
    file.write_bytes(users)
    refused = run(line)
    assert refused.code in (2, 4)
    assert f"{file.name}: is not a " in refused.err
    assert file.read_bytes() == users
    file.unlink()
    for _ in range(2):
        done = run(line)
        assert (done.code in (0, 1), "error" in done.err, file.exists()) == (True, False, True)


@pytest.mark.parametrize(
    "line",
    [
        "ues visual crop crop.png crop.png",
        "ues-ablation one.json two.json --report link.md",
        f"{PYTEST} --ues-summary=both.md --ues-report=both.md",
    ],
)
def test_an_input_cannot_be_the_output(run, tmp_path, line):
    run("ues visual crop red.png crop.png")
    os.link(tmp_path / "one.json", tmp_path / "link.md")
    assert "also uses it for something else" in run(line).err


@pytest.mark.parametrize(
    "flags",
    [
        *("--collect-only", "--help", "--fixtures", "--fixtures-per-test", "--markers"),
        *("--setup-plan", "--setup-only", "--cache-show", "--collect-only --bogus"),
    ],
)
def test_a_listing_touches_nothing(run, tmp_path, flags):
    earlier = {"s.json": PAID, "r.md": "## ✅ UES run: PASSED\n", "steps": ""}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    line = f"{PYTEST} --ues-summary=s.json --ues-report=r.md {flags}"
    run(line, env={"GITHUB_STEP_SUMMARY": "steps"})
    assert {name: (tmp_path / name).read_text(encoding="utf-8") for name in earlier} == earlier


@pytest.mark.parametrize("typo", ["--bogus", "--ues-runs=2", "--ues-without=typo"])
def test_a_mistyped_option_leaves_no_summary_to_gate(run, tmp_path, monkeypatch, typo):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    (tmp_path / "s.json").write_text(PAID, encoding="utf-8")
    assert run(f"{PYTEST} --ues-summary=s.json {typo}").code == pytest.ExitCode.USAGE_ERROR
    assert not (tmp_path / "s.json").exists()
    assert [file.read_text("utf-8") for file in tmp_path.glob(".ues-replaced/*.bak")] == [PAID]


@pytest.mark.parametrize(
    ("name", "text"),
    [("conftest.py", "1 / 0"), ("suites/mine/tasks.json", "{")],
)
def test_a_run_that_cannot_start_keeps_a_paid_summary_but_not_under_its_name(
    run, tmp_path, name, text
):
    (tmp_path / "s.json").write_text(PAID)
    (tmp_path / name).write_text(text)
    done = run(f"{PYTEST} --ues-summary=s.json")
    [backup] = (tmp_path / BACKUP_FOLDER).glob("s.json.*.bak")
    assert (done.code, (tmp_path / "s.json").exists(), backup.read_text()) == (4, False, PAID)
    assert backup.name in done.err


def test_a_refused_report_leaves_the_summary_too(run, tmp_path):
    (tmp_path / "NOTES.md").write_text("# Notes")
    assert run(f"{PYTEST} --ues-summary=one.json --ues-report=NOTES.md").code == 4
    assert (tmp_path / "one.json").read_bytes() == SAMPLE.read_bytes()


def test_each_paid_summary_that_is_replaced_is_kept(tmp_path):
    file = tmp_path / "s.json"
    backups = [write_output(file, text, SUMMARY) for text in (FREE, PAID, f"{PAID}\n", FREE)]
    assert [each and each.read_text() for each in backups] == [None, None, PAID, f"{PAID}\n"]
    assert list(tmp_path.rglob("*.json")) == [file]


def test_a_link_is_judged_by_its_target_and_stays_a_link(tmp_path):
    link, target = tmp_path / "latest.json", tmp_path / "run.json"
    link.symlink_to(target.name)
    target.write_text("notes")
    with pytest.raises(InputError, match="is not a summary"):
        clear_output(link, SUMMARY)
    target.write_text(PAID)
    clear_output(link, SUMMARY)
    write_output(link, FREE, SUMMARY)
    assert (link.is_symlink(), target.read_text()) == (True, FREE)


def test_another_name_of_the_earlier_file_keeps_its_content(tmp_path):
    write_output(tmp_path / "s.json", FREE, SUMMARY)
    os.link(tmp_path / "s.json", tmp_path / "archived.json")
    write_output(tmp_path / "s.json", PAID, SUMMARY)
    assert (tmp_path / "archived.json").read_text() == FREE


@pytest.mark.parametrize("name", ["tmp.a1B2c3", "touched.json"])
def test_an_empty_placeholder_is_filled_and_stays_private(tmp_path, name):
    (file := tmp_path / name).touch(mode=0o600)
    clear_output(file, SUMMARY)
    write_output(file, FREE, SUMMARY)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (FREE, 0o600)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("__init__.py", ""),
        (".gitkeep", ""),
        ("nested.json", f'{{"expected": {FREE}}}'),
        ("log.jsonl", f"{FREE}\n{FREE}\n"),
        ("deep.json", "[" * 100_000),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_only_resembles_an_output_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="is not a summary"):
        write_output(tmp_path / name, FREE, SUMMARY)


def test_a_folder_and_a_newer_format_are_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        clear_output(tmp_path, SUMMARY)
    (tmp_path / "s.json").write_text('{"kind": "ues-summary", "formatVersion": 99}')
    with pytest.raises(NewerFormatError):
        clear_output(tmp_path / "s.json", SUMMARY)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_summary_is_ours_however_it_was_saved(tmp_path, encoding):
    (file := tmp_path / "s.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    clear_output(file, SUMMARY)
    assert not file.exists()


def test_a_crop_with_no_stamp_is_ours_and_a_browsers_screenshot_is_not(tmp_path):
    (crop := tmp_path / "crop.png").write_bytes(encode(np.full((5, 5, 4), 9, np.uint8)))
    check_output(crop, IMAGE)
    with pytest.raises(InputError, match="is not a PNG image that UES wrote"):
        check_output(ROOT / "fixtures/visual/shop.taller.png", IMAGE)


def test_standard_output_is_written_to_and_never_replaced(run, tmp_path):
    (log := tmp_path / "log").write_text("before\n")
    with log.open("a") as stream:
        command = [Path(sys.executable).with_name("ues"), "report", "one.json", "-o", "/dev/stdout"]
        subprocess.run(command, cwd=tmp_path, stdout=stream, check=True)
    assert log.read_text(encoding="utf-8").startswith("before\n## ")
    assert '"kind": "ues-summary"' in run(f"{PYTEST} --ues-summary=/dev/stdout").out


def test_the_step_summary_is_added_to_once_even_if_it_is_named(run, tmp_path):
    (steps := tmp_path / "step_summary_1").write_text("another step\n")
    assert run(f"ues report one.json -o {steps}", env={"GITHUB_STEP_SUMMARY": str(steps)}).code == 0
    text = steps.read_text(encoding="utf-8")
    assert (text.startswith("another step\n"), text.count("UES run:")) == (True, 1)


def test_a_request_log_is_not_added_to_another_file(run, tmp_path):
    assert "is not a request log" in run("ues scripted-model two.json --record one.json").err


def test_a_gate_receipt_replaces_only_an_earlier_one(run, tmp_path):
    git_in(tmp_path, "init")
    assert run("ues work init shop --goal sell").code == 0
    line = "ues work gate-receipt shop integration --verdict FAIL --evidence seen --out"
    assert "is not a gate receipt" in run(f"{line} one.json").err
    assert [run(f"{line} receipt.json").code for _ in range(2)] == [0, 0]


def test_init_and_a_draft_spec_replace_nothing(run, tmp_path):
    for name in ("ues.toml", "spec.json"):
        (tmp_path / name).write_text("# mine")
    assert run("ues init").code == 0
    assert run("ues visual spec spec.json --from page.html").code == 2
    assert {(tmp_path / name).read_text() for name in ("ues.toml", "spec.json")} == {"# mine"}


@pytest.fixture
def page(run, tmp_path, require):
    from importlib.util import find_spec

    require(find_spec("playwright") and shutil.which("chromium"), "it needs Chromium")
    (tmp_path / "page.html").write_text("<h1 id=title>Shop</h1>")


@pytest.mark.usefixtures("page")
def test_a_screenshot_replaces_only_an_earlier_one(run, tmp_path):
    assert "is not a PNG image" in run("ues browser inspect page.html --screenshot red.png").err
    run("ues visual crop red.png shot.png")
    assert run("ues browser inspect page.html --screenshot shot.png").code == 0
    check_output(tmp_path / "shot.png", IMAGE)


@pytest.mark.usefixtures("page")
def test_a_named_baseline_is_backed_up_and_must_be_an_image(run, tmp_path):
    spec = {"elements": [{"id": "title"}], "pixels": {}}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    design = (tmp_path / "red.png").read_bytes()
    line = "ues visual verify spec.json page.html --ues-update --baseline"
    assert run(f"{line} one.json").code == 2
    assert run(f"{line} red.png").code == 0
    assert [file.read_bytes() for file in (tmp_path / BACKUP_FOLDER).glob("*.bak")] == [design]


@pytest.mark.usefixtures("page")
def test_the_browser_extra_removes_only_a_tests_own_earlier_artifacts(run, tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(output_path): ...\ndef test_b(): ...")
    results = tmp_path / "test-results"
    (results / "test-a-py-test-a").mkdir(parents=True)
    for name in ("junit.xml", "test-a-py-test-a/trace.zip", "test-a-py-test-a/notes.txt"):
        (results / name).write_text("earlier")
    assert run("pytest -q test_a.py").code == 0
    assert {file.name for file in results.rglob("*.*")} == {"junit.xml", "notes.txt"}
