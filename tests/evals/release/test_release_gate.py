import json
from pathlib import Path

import pytest

from tests.git import git_in
from ues.errors import InputError, UesError
from ues.evals.release.collecting import collect
from ues.evals.release.decisions import decide
from ues.settings import Project

OWN_SETTINGS = (Path(__file__).parents[3] / "ues.toml").read_text()
SETTINGS = """
[release]
evidence = "out"
summaries = { new = "pytest --ues-suite mine -p no:playwright" }

[[release.gates]]
name = "Builds"
command = "python build.py"

[[release.gates]]
name = "Contracts"
cases = { new = ["mine/*::a"] }

[[release.gates]]
name = "No regression"
ablation = { reference = "accepted", first_reference = "first.json", candidate = "new", checks = ["pass-rate"] }
"""  # noqa: E501


class Repository:
    def __init__(self, root):
        self.root = root
        self.git("init")

    def git(self, *arguments):
        return git_in(self.root, *arguments)

    def commit(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "change")
        return {"commit": self.git("rev-parse", "HEAD").strip(), "uncommittedChanges": False}

    def decide(self, promote=False, accept_changed_cases=False):
        project = Project(self.root)
        return decide(project, promote=promote, accept_changed_cases=accept_changed_cases)

    def statuses(self, **options):
        return [found.status for found in self.decide(**options).gates]


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path)
    repository.commit({".gitignore": "out/\nreports/\n"})
    return repository


@pytest.fixture
def project(repository, make_summary, make_runs):
    """Has gates of its own, and `.summarise()` writes the candidate's summary."""
    make_summary("first.json", make_runs("a", suite="mine"), make_runs("b", suite="mine"))
    origin = repository.commit({"ues.toml": SETTINGS, "build.py": ""})

    def summarise(trials="PP", fields=None, **changes):
        a = make_runs("a", trials[0], suite="mine")
        b = make_runs("b", trials[1], suite="mine", fields=fields)
        make_summary("out/new.json", a, b, **origin | changes)

    repository.summarise = summarise
    return repository


def test_with_no_gates_the_command_says_how_to_declare_some(repository, cli):
    run = cli("release-gate", "--collect")
    assert (run.code, run.out, "Add a [[release.gates]] table" in run.err) == (2, "", True)


def test_with_no_evidence_this_projects_ten_gates_are_missing(repository, cli):
    repository.commit({"ues.toml": OWN_SETTINGS})
    run = cli("release-gate", "--promote")
    gates = run.json["gates"]
    assert (run.code, run.json["promoted"]) == (1, False)
    assert [gate["status"] for gate in gates] == ["missing"] * 10
    assert gates[0]["evidence"] == "it has not been run"
    assert gates[3]["evidence"].endswith("v11.json: does not exist")
    assert gates[3]["next"] == "pytest --ues-suite=v11 --ues-summary=reports/release/v11.json"


def test_one_command_collects_real_runs_and_promotes(repository, cli):
    task = {"id": "a", "objective": "o", "check": "checks.py::a"}
    suite = {
        "suites/mine/tasks.json": json.dumps({"tasks": [task]}),
        "suites/mine/checks.py": "def a(scenario):\n    scenario.check(True, 'holds')",
    }
    repository.commit({"ues.toml": SETTINGS, "build.py": "", **suite})
    cli("--ues-suite=mine", "--ues-summary=first.json", "-p", "no:playwright", script="pytest")
    repository.commit({})
    run = cli("release-gate", "--collect", "--promote", "--text")
    assert run.code == 0, run.out + run.err
    assert ": 4 gates passed" in run.out
    assert (repository.root / "baselines/accepted.json").exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"commit": "0" * 40},
        {"commit": None},
        {"uncommittedChanges": True},
        {"filtered": True},
        {"complete": False},
        {"updated": True},
        {"suites": ["v11"]},
        {"suites": ["mine", "v11"]},
        {"profile": "v10"},
        {"without": ["compaction"]},
        {"model": "m"},
        {"options": {"router": ["semantic"]}},
        {"options": {"agent": ["builtin"]}},
    ],
)
def test_evidence_that_is_not_a_whole_run_of_this_commit_is_missing(project, changes):
    project.summarise()
    assert project.statuses()[1:3] == ["passed", "passed"]
    project.summarise(**changes)
    assert project.statuses()[1:3] == ["missing", "missing"]


def test_a_folder_with_no_commit_has_no_release(tmp_path):
    (tmp_path / "ues.toml").write_text(SETTINGS)
    with pytest.raises(UesError, match="a release is a commit"):
        Repository(tmp_path).decide()


def test_a_summary_with_means_only_is_no_evidence(project):
    project.summarise()
    (project.root / "out/new.json").write_text('{"modes": {"ues": {"passRate": 1}}}')
    assert "has means only" in project.decide().gates[1].evidence


def test_only_the_named_cases_decide_a_gate_and_each_must_pass(project):
    project.summarise("PF")
    assert project.decide().gates[1].evidence.startswith("1 case in ")
    assert project.decide().gates[1].evidence.endswith("new.json")
    for trials in ("FP", "EP"):
        project.summarise(trials)
        assert project.statuses()[1] == "failed"


def test_once_promoted_the_baseline_is_the_reference(project, make_summary, make_runs):
    make_summary("first.json", make_runs("a", suite="mine"), make_runs("b", "F", suite="mine"))
    origin = project.commit({})
    collect(Project(project.root), lambda _: None)
    project.summarise("PF", **origin)
    assert project.statuses()[2] == "passed"
    project.summarise(**origin)
    assert project.decide(promote=True).promoted
    project.summarise("PF", **origin)
    assert project.statuses()[2] == "failed"


def test_every_case_may_change_at_once(project, make_summary, make_runs):
    make_summary("first.json", make_runs("a", suite="mine", fields={"digest": "earlier"}))
    project.summarise(**project.commit({}))
    assert project.statuses(accept_changed_cases=True)[2] == "passed"


@pytest.fixture
def compare(repository, make_summary, make_runs):
    """What a gate with these settings finds of two runs that each have one case."""

    def find(settings, before=None, after=None, source="deterministic", **options):
        gate = f"[[release.gates]]\nname = 'n'\nablation = {{ candidate = 'new', {settings} }}"
        summaries = "release.summaries = { old = 'x --ues-profile v11', new = 'x' }"
        origin = repository.commit({"ues.toml": f"{summaries}\n{gate}"})
        for name, changes in (("old", before), ("new", after)):
            fields, more = changes or ({}, {})
            runs = make_runs(
                "a", source=source, fields=fields, initialInputTokens=9, cacheableRatio=0.5
            )
            make_summary(f"reports/release/{name}.json", runs, **origin, **more)
        return repository.decide(**options).gates[0]

    return find


@pytest.mark.parametrize(
    ("settings", "status", "ending"),
    [
        (
            "reference = 'old'",
            "failed",
            "json: initial input tokens (<= 0.9 x reference): 1.000 x reference",
        ),
        ("reference = 'old', limits.min_initial_reduction = 0", "passed", "1.000 x reference"),
        ("reference = 'new', checks = ['targets']", "missing", "no target is set"),
        (
            "reference = 'new', checks = ['targets'], limits.min_cacheable_ratio = 0.5",
            "passed",
            "to spare",
        ),
        (
            "reference = 'new', checks = ['targets'], limits.min_evidence_reuse_ratio = 0",
            "missing",
            "MISSING (>= 0): the candidate did not measure it",
        ),
        (
            "reference = 'new', checks = ['targets'], limits.maximums.initialInputTokens = 8",
            "failed",
            "",
        ),
        (
            "reference = 'accepted'",
            "missing",
            "accepted.json: cannot be read: No such file or directory",
        ),
    ],
)
def test_a_comparison_holds_to_its_own_checks_and_limits(compare, settings, status, ending):
    found = compare(settings)
    assert (found.status, found.evidence.endswith(ending)) == (status, True), found
    assert "synthetic" not in found.evidence


def test_two_sides_of_one_commit_must_be_what_was_declared(compare):
    settings = "reference = 'old', checks = ['pass-rate']"
    assert (
        "made with --ues-profile v10, and the settings declare --ues-profile v11"
        in compare(settings, before=({}, {"profile": "v10"})).evidence
    )
    changed = compare(settings, after=({"digest": "edited"}, {}), accept_changed_cases=True)
    assert (changed.status, changed.next_step) == (
        "failed",
        "x --ues-summary=reports/release/new.json",
    )


def test_scripted_evidence_is_called_so(compare, project):
    project.summarise(
        fields={"source": "synthetic", "task": "mine/other.json::a"}, source="synthetic"
    )
    assert project.decide().gates[1].evidence.endswith("(synthetic)")
    assert "old.json (synthetic)" in compare("reference = 'old'", source="synthetic").evidence


def test_a_command_counts_only_for_the_commit_that_it_passed_on(project):
    project.summarise()
    collect(Project(project.root), print)
    assert project.statuses()[0] == "passed"
    project.summarise(**project.commit({"build.py": "raise SystemExit(3)"}))
    assert project.statuses()[0] == "missing"
    collect(Project(project.root), print)
    assert "exit 3" in project.decide().gates[0].evidence
    project.summarise(**project.commit({"build.py": "open('build.py', 'w')"}))
    collect(Project(project.root), print)
    assert project.statuses()[0] == "missing"


def test_the_baseline_moves_only_when_all_else_passes_and_an_edit_is_caught(project):
    project.summarise()
    collect(Project(project.root), print)
    project.summarise("PF")
    assert project.statuses(promote=True) == ["passed", "passed", "failed", "missing"]
    project.summarise()
    (project.root / "build.py").write_text("# not committed")
    assert not project.decide(promote=True).promoted
    project.git("checkout", "build.py")
    assert project.decide(promote=True).passed

    project.summarise("PF")
    (project.root / "baselines/accepted.json").write_text(
        (project.root / "out/new.json").read_text()
    )
    release = project.decide(promote=True)
    assert (release.gates[3].status, release.promoted) == ("failed", False)


def test_changed_cases_need_a_flag_and_must_then_pass(project):
    project.summarise(fields={"digest": "edited"})
    changed = project.decide().gates[2]
    assert (changed.status, "--accept-changed-cases" in changed.next_step) == ("failed", True)
    assert project.statuses(accept_changed_cases=True)[2] == "passed"
    project.summarise("PF", fields={"digest": "edited"})
    assert project.statuses(accept_changed_cases=True)[2] == "failed"


@pytest.mark.parametrize(
    ("source", "before", "after", "status"),
    [
        ("live", "PPPPF", "PPPPP", "passed"),
        ("synthetic", "PPPPF", "PPPPP", "missing"),
        ("live", "PPPPP", "PPPPP", "missing"),  # one run, copied
        ("live", "FFFFF", "FFFFFF", "missing"),  # inconclusive
        ("live", "PPPPF", "PPPP", "missing"),  # fewer runs than declared
        ("live", "PPPPP", "PFFFF", "failed"),
    ],
)
def test_a_real_model_gate_needs_a_real_model(
    repository, make_summary, make_runs, source, before, after, status
):
    settings = """
[release.summaries]
real-v10 = { suite = ["live"], agent = "builtin", model = "MODEL", runs = 5, profile = "v10" }
real-v11 = { suite = ["live"], agent = "builtin", model = "MODEL", runs = 5, profile = "v11" }

[[release.gates]]
name = "A real model shows no regression"

[release.gates.ablation]
reference = "real-v10"
candidate = "real-v11"
checks = ["pass-rate"]
real_model = true
"""
    origin = repository.commit({"ues.toml": settings})
    for name, trials in (("real-v10", before), ("real-v11", after)):
        tasks = [make_runs(f"t{number}", trials, source=source) for number in range(30)]
        made = {"suites": ["live"], "model": "small-1", "options": {"agent": ["builtin"]}}
        make_summary(f"reports/release/{name}.json", *tasks, profile=name[-3:], **made, **origin)
    assert repository.statuses() == [status]


def test_a_pattern_that_matches_no_case_is_missing(repository, make_summary, make_runs):
    origin = repository.commit({"ues.toml": OWN_SETTINGS})
    make_summary("reports/release/v11.json", make_runs("compaction", suite="v11"), **origin)
    assert "has no case *::timeout" in repository.decide().gates[5].evidence


def test_an_install_that_lacks_its_script_fails(repository):
    backend = """
import zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        metadata = "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1"
        wheel.writestr("tiny-1.dist-info/METADATA", metadata)
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    return "tiny-1-py3-none-any.whl"
"""
    pyproject = """
build-system = { requires = [], build-backend = "backend", backend-path = ["."] }
tool.ues.release.gates = [{ name = "Installs", install = ["python -m tiny", "ues --help"] }]
"""
    repository.commit({"backend.py": backend, "pyproject.toml": pyproject})
    collect(Project(repository.root), print)
    [found] = repository.decide().gates
    assert found.status == "failed"
    assert found.evidence.startswith("wheel: ues --help")


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("", "exactly one of"),
        ("cases = { nwe = ['*'] }", "did you mean 'new'"),
        ("command = 'true && false'", "wrap it in sh"),
        ("command = 'true x; false'", "wrap it in sh"),
        ('command = "true\\nfalse"', "wrap it in sh"),
        ('install = ["true x|false"]', "wrap it in sh"),
        ("command = 'true \"x'", "No closing quotation"),
        ("ablation = { reference = 'new', candidate = 'new' }", "with itself"),
        (
            "ablation = { reference = 'accepted', candidate = 'new', checks = ['pass-rate'], "
            "limits = { min_cacheable_ratio = 0.7 } }",
            "add 'targets' to checks",
        ),
    ],
)
def test_a_gate_that_could_not_be_trusted_is_refused(repository, gate, message):
    settings = f"release.summaries.new = 'x'\n[[release.gates]]\nname = 'n'\n{gate}"
    repository.commit({"ues.toml": settings})
    with pytest.raises(InputError, match=message):
        collect(Project(repository.root), print)


def test_shell_syntax_may_be_quoted(repository):
    command = json.dumps("""sh -c 'true; false' ";" \\;\n""")
    repository.commit({"ues.toml": f"[[release.gates]]\nname = 'n'\ncommand = {command}"})
    collect(Project(repository.root), print)
    assert repository.statuses() == ["failed"]


def test_a_run_during_which_a_commit_was_made_speaks_for_neither(repository, cli):
    task = {"id": "a", "objective": "o", "check": "checks.py::a"}
    commit = f"git -C {repository.root} -c user.name=t -c user.email=t commit --allow-empty -m x"
    suite = {
        "suites/mine/tasks.json": json.dumps({"tasks": [task]}),
        "suites/mine/checks.py": f"import os\ndef a(s): s.equal(os.system({commit!r}), 0, 'ran')",
    }
    before = repository.commit({"ues.toml": SETTINGS, **suite})
    cli("--ues-suite=mine", "--ues-summary=out/new.json", "-p", "no:playwright", script="pytest")
    origin = json.loads((repository.root / "out/new.json").read_text())["provenance"]
    assert (origin["commit"], origin["uncommittedChanges"]) == (before["commit"], True)
    assert repository.statuses()[1] == "missing"


def one_gate(command):
    gate = "[[release.gates]]\nname = 'n'\ncases = { new = ['*'] }"
    return f"release.summaries.new = {json.dumps(command)}\n{gate}"


def test_a_summary_must_be_of_the_declared_catalog(repository, cli):
    skill = "---\nname: a\ndescription: Sorts mail. Use when mail piles up.\n---\nSort it.\n"
    repository.commit({"skills/a/SKILL.md": skill, "old/a/SKILL.md": skill})

    def found(declared):
        origin = repository.commit({"ues.toml": one_gate(f"pytest --ues-suite skills {declared}")})
        summary["provenance"] |= origin
        file.write_text(json.dumps(summary))
        return repository.decide().gates[0]

    file = repository.root / "reports/release/new.json"
    options = ["--ues-suite=skills", "--ues-skills=old", f"--ues-summary={file}"]
    cli(*options, "-p", "no:playwright", script="pytest")
    summary = json.loads(file.read_text())
    assert found("").evidence.endswith(
        "with --ues-skills old, and the settings declare no --ues-skills"
    )
    assert found("--ues-skills skills").status == "missing"
    assert found("--ues-skills=./old/").status == "passed"


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("pytest --ues-suite suites/mine/cases.json", "passed"),
        ("pytest --ues-suite mine", "missing"),  # it has a second file
        ("./evals.sh", "missing"),
        ("./evals.sh --ues-suite mine/cases.json", "passed"),
        ("./evals.sh --ues-model GPT-4", "missing"),
    ],
)
def test_a_summary_must_be_of_all_that_its_command_names(
    repository, make_summary, make_runs, command, status
):
    tasks = json.dumps({"tasks": [{"id": "a", "objective": "o", "check": "checks.py::a"}]})
    files = {"cases.json": tasks, "more.json": tasks, "checks.py": "def a(scenario): ..."}
    suite = {f"suites/mine/{name}": text for name, text in files.items()}
    origin = repository.commit({"ues.toml": one_gate(command), **suite})
    parts = {"mine": ["mine/cases.json"]}
    make_summary("reports/release/new.json", make_runs("a", suite="mine"), parts=parts, **origin)
    assert repository.statuses() == [status]


def test_the_callers_pytest_options_do_not_reach_a_command(repository, monkeypatch):
    gate = "[[release.gates]]\nname = 'n'\ncommand = 'pytest -p no:playwright test_a.py'"
    repository.commit({"ues.toml": gate, "test_a.py": "def test_a(): assert False"})
    monkeypatch.setenv("PYTEST_ADDOPTS", "--collect-only")
    collect(Project(repository.root), print)
    assert "exit 1" in repository.decide().gates[0].evidence


def test_a_first_reference_must_be_committed(project):
    project.git("rm", "--cached", "first.json")
    project.summarise(**project.commit({".gitignore": "out/\nfirst.json"}))
    release = project.decide(promote=True)
    found = release.gates[2]
    assert (found.status, "is not committed" in found.evidence) == ("missing", True)


@pytest.mark.parametrize("left_out", ["accepted.json", "accepted.seal.json", "*"])
def test_a_promotion_counts_at_a_later_commit_only_if_it_was_committed(project, left_out):
    project.summarise()
    collect(Project(project.root), print)
    assert project.decide(promote=True).promoted
    assert project.decide().passed
    project.commit({".gitignore": f"out/\nbaselines/{left_out}"})
    assert project.statuses()[3] == "failed"
    project.commit({".gitignore": "out/"})
    assert project.statuses()[3] == "passed"


def test_accepted_changes_are_named(project, make_summary, make_runs):
    make_summary("first.json", *(make_runs(task, suite="mine") for task in "abcdef"))
    project.summarise(fields={"digest": "edited"}, **project.commit({}))
    found = project.decide(accept_changed_cases=True).gates[2]
    dropped = ", ".join(f"mine/cases.json::{task}" for task in "cdef")
    assert found.status == "passed"
    assert f"4 dropped of 6 cases: {dropped};" in found.evidence
    assert found.evidence.endswith("1 changed of 6 cases: mine/cases.json::b")


def test_the_verdict_says_what_blocks_and_a_regression_what_to_do(project, cli):
    project.summarise("PF")
    (project.root / "build.py").write_text("# not committed")
    out = cli("release-gate", "--text").out
    assert ": 2 gates missing; 1 gate failed; tracked files have uncommitted changes" in out
    assert "next: fix what is named above and commit; then pytest" in out


@pytest.mark.parametrize(("model", "status"), [("small", "passed"), ("large", "missing")])
def test_an_agents_model_may_come_from_the_settings(
    repository, make_summary, make_runs, model, status
):
    gate = one_gate("pytest --ues-suite s --ues-agent builtin")
    origin = repository.commit({"ues.toml": f"agents.builtin.model = 'small'\n{gate}"})
    made = {"model": model, "options": {"agent": ["builtin"]}}
    make_summary("reports/release/new.json", make_runs("a", source="live"), **made, **origin)
    assert repository.statuses() == [status]


def command_gate(command, settings=""):
    return f"[release]\n{settings}\n[[release.gates]]\nname = 'n'\ncommand = {json.dumps(command)}"


def collected(repository):
    collect(Project(repository.root), print)
    return repository.decide().gates[0]


@pytest.mark.parametrize(
    ("command", "test", "cause"),
    [
        ("pytest -qq -p no:playwright", "pytest.importorskip('absent')", "but no test ran"),
        ("sh -c 'pytest -p no:playwright | tail'", "assert False", "but it reported '1 failed"),
    ],
)
def test_exit_0_is_no_pass_if_no_test_ran_or_one_failed(repository, command, test, cause):
    tests = f"import pytest\ndef test_a(): {test}"
    repository.commit({"ues.toml": command_gate(command), "test_a.py": tests})
    found = collected(repository)
    assert (found.status, cause in found.evidence) == ("failed", True), found


@pytest.mark.parametrize("ignored", ["", "rates.csv"])
def test_a_command_cannot_use_a_file_that_the_commit_lacks(repository, ignored):
    repository.commit(
        {"ues.toml": command_gate("cat rates.csv"), ".gitignore": f"reports\n{ignored}"}
    )
    (repository.root / "rates.csv").write_text("19")
    found = collected(repository)
    assert (found.status, "without rates.csv" in found.evidence) == ("failed", True)
    allowed = command_gate("cat rates.csv", "allow_untracked = ['rates.csv']")
    (repository.root / "ues.toml").write_text(allowed)
    repository.git("commit", "-am", "allow")
    assert collected(repository).status == "passed"


def test_untracked_code_blocks_and_other_untracked_files_do_not(repository):
    repository.commit({"ues.toml": command_gate("true")})
    (repository.root / "gate.log").write_text("")
    collected(repository)
    assert repository.decide().passed
    (repository.root / "rates.py").write_text("")
    release = repository.decide()
    assert (release.passed, "rates.py" in release.blockers[0]) == (False, True)
    with pytest.raises(UesError, match=r"commit or ignore rates\.py"):
        collected(repository)


def test_an_editable_install_is_imported_from_the_checkout(repository, monkeypatch):
    gate = command_gate("python -c 'import shop.local'")
    repository.commit({"ues.toml": gate, "src/shop/__init__.py": "", ".gitignore": "local.py"})
    (repository.root / "src/shop/local.py").write_text("")
    monkeypatch.syspath_prepend(repository.root / "src")
    monkeypatch.setenv("PYTHONPATH", str(repository.root / "src"))
    assert collected(repository).status == "failed"
    repository.commit({".gitignore": "reports"})
    assert collected(repository).status == "passed"


def test_a_command_cannot_import_an_ignored_module_from_the_project(repository):
    # As the .pth file of an editable install does.
    script = f"import sys\nsys.path.append({str(repository.root)!r})\nimport rates"
    files = {"build.py": script, ".gitignore": "reports\nrates.py"}
    repository.commit({"ues.toml": command_gate("sh -c 'python build.py'"), **files})
    (repository.root / "rates.py").write_text("")
    found = collected(repository)
    assert (found.status, "imported rates.py, not in git" in found.evidence) == ("failed", True)
    allowed = command_gate("python build.py", "allow_untracked = ['rates.py']")
    repository.commit({"ues.toml": allowed})
    assert collected(repository).status == "passed"


def test_a_projects_own_sitecustomize_still_runs(repository, monkeypatch):
    gate = command_gate("python -c 'import sys; sys.customized'")
    repository.commit({"ues.toml": gate, "src/sitecustomize.py": "import sys; sys.customized = 1"})
    monkeypatch.syspath_prepend(repository.root / "src")
    assert collected(repository).status == "passed"


def test_the_checkout_has_dependencies_and_submodules_and_is_clean(repository, tmp_path_factory):
    library = Repository(tmp_path_factory.mktemp("library"))
    library.commit({"data": "1"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib")
    command = 'sh -ec "cat lib/data web/node_modules/a; test -z \\"$(git status --porcelain)\\""'
    files = {".gitignore": "reports/\nnode_modules/", "web/app": "", "web/node_modules/a": ""}
    repository.commit({"ues.toml": command_gate(command), **files})
    assert collected(repository).status == "passed"
    assert (repository.root / "web/node_modules/a").exists()


@pytest.fixture
def two_files(repository, cli):
    """A suite of two files, and a function that runs pytest by hand and decides its gate."""
    tasks = json.dumps({"tasks": [{"id": "a", "objective": "o", "check": "checks.py::a"}]})
    files = {"easy.json": tasks, "hard.json": tasks, "checks.py": "def a(s): s.check(True, 'ok')"}
    gate = "[[release.gates]]\nname = 'n'\ncases = { new = ['*'] }"
    settings = f"release.summaries.new = {{ suite = ['mine'] }}\n{gate}"
    suite = {f"suites/mine/{name}": text for name, text in files.items()}
    repository.commit({"ues.toml": settings, ".gitignore": "reports\nlocal.json", **suite})

    def decide_after(arguments):
        options = ["--ues-summary=reports/release/new.json", "-p", "no:playwright"]
        assert cli(*options, *arguments.split(), script="pytest").code == 0
        return repository.decide().gates[0]

    return decide_after


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--ues-suite=mine --ues-suite=mine/easy.json", "passed"),
        ("--ues-suite=mine/easy.json", "missing"),
        ("--ues-suite=mine --deselect=mine/hard.json", "missing"),
        ("--ues-suite=mine --ues-case=mine/easy.json::a", "missing"),
    ],
)
def test_part_of_a_suite_is_no_evidence(two_files, arguments, status):
    assert two_files(arguments).status == status


def test_merging_does_not_hide_that_a_run_was_of_one_file(two_files, repository, cli):
    two_files("--ues-suite=mine/easy.json")
    file = "reports/release/new.json"
    assert cli("eval-report", file, "--out", file).code == 0
    assert "made with --ues-suite mine/easy.json" in repository.decide().gates[0].evidence


def test_a_summary_remembers_an_input_that_was_not_in_git(two_files, repository):
    folder = repository.root / "suites/mine"
    (folder / "local.json").write_text((folder / "easy.json").read_text())
    two_files("--ues-suite=mine")
    (folder / "local.json").unlink()
    assert "used suites/mine/local.json, not in git" in repository.decide().gates[0].evidence


def test_an_option_hidden_in_a_command_is_refused(repository):
    repository.commit({"ues.toml": one_gate("""sh -c 'pytest --ues-suite a "$@"' sh""")})
    with pytest.raises(InputError, match="use the key suite"):
        repository.decide()


def test_collecting_deletes_no_other_file_in_the_evidence_folder(project):
    (project.root / "out").mkdir()
    (project.root / "out/new.json").write_text('{"name": "mine"}')
    with pytest.raises(InputError, match="is not a summary that UES wrote"):
        collect(Project(project.root), print)


def test_a_suites_linked_folder_is_part_of_it(two_files, repository):
    shared = repository.root / "shared"
    repository.commit({"shared/more.json": (repository.root / "suites/mine/easy.json").read_text()})
    (repository.root / "suites/mine/linked").symlink_to(shared)
    repository.commit({"shared/checks.py": "def a(s): s.check(True, 'ok')"})
    assert two_files("--ues-suite=mine").evidence.startswith("3 cases")


@pytest.mark.parametrize("workers", ["", "-n1"])
def test_a_summary_remembers_an_ignored_module_that_it_imported(two_files, repository, workers):
    checks = "def a(s): s.check(__import__('rates').VAT == 19, 'ok')"
    repository.commit({"suites/mine/checks.py": checks, ".gitignore": "reports\nrates.py"})
    (repository.root / "rates.py").write_text("VAT = 19")
    found = two_files(f"--ues-suite=mine -o pythonpath=. {workers}")
    assert "used rates.py, not in git" in found.evidence


@pytest.mark.usefixtures("two_files")
def test_a_collected_summary_remembers_what_a_child_process_imported(repository):
    child = f"subprocess.call([sys.executable, '-c', 'import rates'], cwd={str(repository.root)!r})"
    checks = f"import subprocess, sys\ndef a(s): s.equal({child}, 0, 'ok')"
    repository.commit({"suites/mine/checks.py": checks, ".gitignore": "reports\nrates.py"})
    (repository.root / "rates.py").write_text("")
    assert "used rates.py, not in git" in collected(repository).evidence


def test_a_summary_remembers_material_outside_the_cases_folder(two_files, repository):
    task = {"id": "a", "objective": "o", "check": "checks.py::a"}
    tasks = json.dumps({"tasks": [task | {"objective": "It reads ../../data/rates.csv, too"}]})
    repository.commit(
        {"suites/mine/easy.json": tasks, "data/a": "", ".gitignore": "reports\n*.csv"}
    )
    for name in ("rates.csv", "other.csv"):
        (repository.root / "data" / name).write_text("19")
    assert "used data/rates.csv, not in git" in two_files("--ues-suite=mine").evidence


def test_a_reference_of_one_file_does_not_cover_its_suite(cli, make_summary, make_runs):
    easy = [make_runs(f"easy{number}", "PPPPP", source="live") for number in range(30)]
    make_summary("old.json", *easy, parts={"s": ["s/easy.json"]})
    make_summary("new.json", *easy, make_runs("hard", "FFFFF", source="live"))
    line = ["old.json", "new.json", "--pass-rate-only", "--require-gate"]
    blocked = cli(*line, script="ues-ablation")
    assert (blocked.code, "ran only s/easy.json" in blocked.err) == (1, True)
    assert cli(*line, "--allow-filtered", script="ues-ablation").code == 0
