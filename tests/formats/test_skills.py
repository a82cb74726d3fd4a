"""Files that an earlier UES wrote for skills and their triggers still open."""

import shutil
from pathlib import Path

import pytest

from ues import Catalog, Router, UesError
from ues.errors import NewerFormatError
from ues.routing import embeddings
from ues.routing.router import EMBEDDING_MODEL
from ues.settings import Project
from ues.skills.skill import Skill

SAMPLES = Path(__file__).with_name("samples")
MINUTES = "Extract action items from meeting minutes."


def made_newer(file):
    newer = file.read_bytes().replace(b'"version": 1', b'"version": 2')
    file.write_bytes(newer)
    return newer


def test_accepted_misses(tmp_path, cli):
    skills = {"minutes": MINUTES, "calendar": "Book rooms, and post them to #team."}
    for name, description in skills.items():
        (tmp_path / "skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: {description}\n---\n"
        (tmp_path / "skills" / name / "SKILL.md").write_text(text)
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/cases.csv").write_text("id,prompt,include\nowes,who owes what?,minutes\n")
    file = shutil.copytree(SAMPLES / "accepted-misses", tmp_path / "baselines")
    file /= "accepted-misses.json"
    run = cli("skills", "test").json
    assert (run["holds"], run["failed"], run["accepted"]) == (True, 2, 2)

    newer = made_newer(file)
    refused = cli("skills", "test", "--update")
    assert (refused.code, file.read_bytes()) == (2, newer)
    assert "a newer version than this UES reads" in refused.err


def test_router_answers(tmp_path):
    def routes():
        catalog = Catalog([Skill("minutes", MINUTES)])
        router = Router(catalog, "model", model="scripted", project=Project(tmp_path))
        found = router.route_many(["who owes what?", "how tall is a giraffe?"])
        return [route.skills for route in found], router.synthetic

    file = Path(shutil.copy(SAMPLES / "router-answers/ues-router-answers.jsonl", tmp_path))
    assert routes() == ([["minutes"], []], True)

    newer = made_newer(file)
    with pytest.raises(NewerFormatError):
        routes()
    assert file.read_bytes() == newer


def test_embedding_cache(tmp_path, require, monkeypatch):
    """Its version is in its name, so a newer one is never opened and ours is built beside it."""
    sample = SAMPLES / "embedding-cache/embeddings-v1.sqlite"
    try:
        embedder = embeddings.Embedder(EMBEDDING_MODEL, tmp_path)
        fresh = embedder.embed(["who owes what?"])
    except UesError as error:
        require(False, str(error))
    [file] = tmp_path.glob(".ues-cache/router/embeddings-v1-*.sqlite")
    newer = file.rename(file.with_name(file.name.replace("-v1-", "-v2-")))
    newer.write_bytes(b"another layout")
    assert embedder.embed(["who owes what?"]) == pytest.approx(fresh)
    assert newer.read_bytes() == b"another layout"

    shutil.copy(sample, file)
    monkeypatch.delattr(embeddings, "_load")
    assert embedder.embed(["who owes what?"]) == pytest.approx(fresh, abs=1e-4)
