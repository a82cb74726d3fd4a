"""Guards the shipped weights on the catalogs that they were tuned on; it measures nothing new."""

import json
from statistics import mean

from ues import Catalog, Router


def balanced_and_extra(folder, kind="lexical", project=None):
    cases = json.loads((folder / "triggers.json").read_bytes())["cases"]
    router = Router(Catalog.load(folder / "skills"), kind, project=project)
    hits, false_fires, extras = [], [], []
    for case, route in zip(cases, router.route_many([c["prompt"] for c in cases]), strict=True):
        fired, include, exclude = set(route.skills), set(case["include"]), set(case["exclude"])
        hits += [name in fired for name in include]
        if include:
            extras.append(len(fired - include))
        if exclude:
            false_fires.append(bool(fired if "*" in exclude else fired & exclude))
    return (mean(hits) + 1 - mean(false_fires)) / 2, mean(extras)


def test_lexical(shared_data):
    folders = [file.parent for file in (shared_data / "routing").glob("*/triggers.json")]
    balanced, extra = map(mean, zip(*map(balanced_and_extra, folders), strict=True))
    assert balanced >= 0.80
    assert extra <= 0.5


def test_semantic_on_the_smallest_catalog(shared_data, embedding_project):
    balanced, extra = balanced_and_extra(shared_data / "routing/amd", "semantic", embedding_project)
    assert balanced >= 0.84
    assert extra <= 0.5
