import pytest

from ues import UesError
from ues.routing.router import EMBEDDING_MODEL
from ues.settings import Project


@pytest.fixture(scope="session")
def embedding_project(tmp_path_factory, require):
    """A project to cache embeddings in, once the real model is known to load."""
    from ues.routing.embeddings import Embedder

    root = tmp_path_factory.mktemp("embeddings")
    try:
        Embedder(EMBEDDING_MODEL, root).embed(["ready"])
    except UesError as error:
        require(False, str(error))
    return Project(root)
