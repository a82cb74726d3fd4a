import sqlite3
from contextlib import closing

import pytest

from ues import Catalog, Router, UesError
from ues.routing import embeddings
from ues.routing.router import EMBEDDING_MODEL
from ues.settings import Project
from ues.skills.skill import Skill

SKILLS = [
    Skill("car-repair", "Diagnose and repair faults in an automobile engine."),
    Skill("commit-message", "Write a git commit message from the staged changes."),
    Skill("translate", "将文档翻译成英文。当用户需要翻译文章时使用。"),
]
PARAPHRASE = "troubleshoot and fix motor problems on my vehicle"


@pytest.fixture
def router(embedding_project):
    return Router(Catalog(SKILLS), "semantic", project=embedding_project)


def test_a_paraphrase_fires_with_no_word_in_common(router):
    assert Router(Catalog(SKILLS)).route(PARAPHRASE).ranked == []
    route = router.route(PARAPHRASE)
    assert route.skills == ["car-repair"]
    assert route.explain("car-repair").words == []
    assert router.label == f"semantic:{EMBEDDING_MODEL}"


def test_unrelated_and_empty_prompts_fire_nothing(router):
    prompts = ["what is the capital of Peru?", "", "the", "\ud800", "word " * 5000]
    assert [route.skills for route in router.route_many(prompts)] == [[]] * 5


def test_a_language_that_the_model_does_not_know_is_matched_by_words(router):
    assert router.route("帮我把这篇文章翻译一下").skills == ["translate"]
    assert router.route("今天中午吃什么比较好呢").ranked == []


def test_a_second_run_embeds_nothing(router, embedding_project, monkeypatch):
    first = router.route(PARAPHRASE).ranked
    monkeypatch.delattr(embeddings, "_load")
    again = Router(Catalog(SKILLS), "semantic", project=embedding_project)
    assert again.route(PARAPHRASE).ranked == first


def test_a_damaged_cache_is_named(embedding_project, tmp_path):
    embedder = embeddings.Embedder(EMBEDDING_MODEL, tmp_path)
    embedder.embed(["one"])
    [file] = tmp_path.glob(".ues-cache/router/*.sqlite")
    file.write_text("no database " * 100)
    with pytest.raises(UesError, match=r"sqlite: cannot be used .*delete it"):
        embedder.embed(["one"])


@pytest.mark.parametrize("damage", ["zeroblob(1536)", "substr(vector, 1, 400)", "NULL"])
def test_a_damaged_vector_is_computed_again(embedding_project, tmp_path, damage):
    embedder = embeddings.Embedder(EMBEDDING_MODEL, tmp_path)
    sound = embedder.embed(["one"]).tolist()
    [file] = tmp_path.glob(".ues-cache/router/*.sqlite")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(f"UPDATE vectors SET vector = {damage}")
    assert embedder.embed(["one"]).tolist() == sound


def test_a_folder_that_holds_no_model_is_refused(embedding_project, tmp_path):
    def route():
        Router(Catalog(SKILLS), "semantic", model="own", project=Project(tmp_path)).route("x")

    (tmp_path / "own/onnx").mkdir(parents=True)
    with pytest.raises(UesError, match=r"lacks onnx/model\.onnx"):
        route()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / "own" / name).write_text("neither")
    with pytest.raises(UesError, match="cannot be loaded as an embedding model"):
        route()
