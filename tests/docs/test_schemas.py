import json
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from ues import schemas, settings
from ues.documents import Document
from ues.evals.triggers import shapes

ROOT = Path(__file__).parents[2]
SAMPLES = {
    "contracts": "suites/v11/contracts/*.json",
    "episodes": "suites/v11/episodes/*.yaml",
    "live-tasks": "suites/live/*.json",
    "model-policy": "tests/formats/samples/model-policy/*.json",
    "model-script": "fixtures/workflow/bakery/script.yaml",
    "pages": "suites/browser/*.json",
    "plan": "fixtures/plans/*.json",
    "triggers": "suites/v11/[rt]*.json",
    "visual-cases": "suites/v11/visual.json",
    "visual-spec": "fixtures/pages/*.json",
}


def published(name):
    return json.loads((ROOT / "docs" / "schemas" / f"{name}.schema.json").read_text())


def faults(name, data):
    return [error.message for error in Draft202012Validator(published(name)).iter_errors(data)]


@pytest.mark.parametrize("name", schemas.MODELS)
def test_the_published_schema_is_current(name):
    Draft202012Validator.check_schema(published(name))
    assert published(name) == schemas.schema_of(name), "run: python -m tests.docs.generate"


@pytest.mark.parametrize(("name", "pattern"), SAMPLES.items())
def test_our_own_files_fit_and_may_name_their_schema(name, pattern):
    files = list(ROOT.glob(pattern))
    assert files
    for file in files:
        data = {"$schema": f"{name}.json", **yaml.safe_load(file.read_bytes())}
        assert faults(name, data) == []
        Document(file, data).validate(schemas.MODELS[name])


def test_the_settings_in_the_manual_fit():
    pages = "".join(file.read_text("utf-8") for file in ROOT.glob("docs/**/*.md"))
    tables = list(map(tomllib.loads, re.findall(r"```toml.*\n((?s:.*?))```", pages)))
    assert tables
    for table in tables:
        is_pyproject = table.keys() & {"tool", "project"}
        settings = table.get("tool", {}).get("ues", {}) if is_pyproject else table
        assert faults("settings", settings) == []


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("settings", {"lint": {"max_token": 1}}),
        ("triggers", {"cases": [{"prompt": "a", "includes": ["b"]}]}),
        ("visual-spec", {"elements": [{"id": "a", "x": "left"}]}),
        ("plan", {"tasks": [{"id": "a", "files": {"modifies": []}}]}),
    ],
)
def test_a_slip_does_not_fit(name, data):
    assert faults(name, data)


def test_what_is_described_apart_has_the_keys_of_its_reader():
    triggers = published("triggers")
    assert set(triggers["properties"]) == shapes.FILE_KEYS
    assert set(triggers["$defs"]["TriggerCase"]["properties"]) == shapes.TRIGGERS.own_keys
    assert set(triggers["$defs"]["RoutingScenario"]["properties"]) == shapes.ROUTING.own_keys
    assert tuple(schemas.SECTIONS) == settings.SECTIONS


def test_the_command_lists_prints_and_refuses(cli):
    assert cli("schema").out.split() == list(schemas.MODELS)
    assert cli("schema", "plan").json == published("plan")
    refused = cli("schema", "plans")
    assert refused.code == 2
    assert "did you mean 'plan'" in refused.err


@pytest.mark.parametrize("folder", ["evals", "checks"])
def test_schemas_beside_a_case_file_are_no_cases(cli, tmp_path, folder):
    cli("schema", "--out", folder)
    case = {"prompt": "tell me a joke", "exclude": ["*"]}
    cases = {"$schema": "./triggers.schema.json", "cases": [case]}
    (tmp_path / folder / "mine.json").write_text(json.dumps(cases))
    assert "1 passed" in cli(f"--ues-suite={folder}", script="pytest").out
