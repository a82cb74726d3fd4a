"""The router knows the bundled skills only through their front matter."""

import ast
import json
from dataclasses import replace
from pathlib import Path

import ues
from ues import Catalog, Router
from ues.bundled import SUITES
from ues.models.subjects import REPLACES
from ues.routing.policy import COMPANIONS

PACKAGE = Path(ues.__file__).parent
SOURCES = [*PACKAGE.glob("routing/*.py"), *PACKAGE.glob("models/*.py")]


def test_no_string_in_the_code_names_a_bundled_skill():
    names = {skill.name for skill in Catalog.bundled().skills}
    subjects = {name.removesuffix("-engineering") for name in names}
    strings = {
        node.value
        for file in SOURCES
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    assert not strings & subjects
    assert not [name for name in names for text in strings if name in text]


def test_the_same_declarations_route_alike_under_other_names():
    """The suffix is a stop word, so it changes each name and no score."""

    def renamed(skill):
        metadata = dict(skill.metadata)
        for key in {COMPANIONS, REPLACES} & metadata.keys():
            metadata[key] = [f"{name}-the" for name in metadata[key].split(", ")]
        return replace(skill, name=f"{skill.name}-the", metadata=metadata)

    bundled = Catalog.bundled()
    cases = json.loads((SUITES / "v11/triggers.json").read_bytes())["cases"]
    original, other = Router(bundled), Router(Catalog(map(renamed, bundled.skills)))
    for case in cases:
        expected = [f"{name}-the" for name in original.route(case["prompt"]).skills]
        assert other.route(case["prompt"]).skills == expected
