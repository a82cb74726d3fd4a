import json
from importlib import metadata

import pytest

from ues.errors import install_command

GIT = {"url": "https://example.test/ues", "vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("origin", "ending"),
    [
        (GIT, '"pytest-ues[mcp] @ git+https://example.test/ues@abc"'),
        ({"url": "file:///src/ues", "dir_info": {}}, '"pytest-ues[mcp] @ file:///src/ues"'),
        ({}, '"pytest-ues[mcp] @ URL_OF_YOUR_COPY"'),
    ],
)
def test_an_extra_is_installed_from_where_ues_came_and_never_by_name(monkeypatch, origin, ending):
    monkeypatch.setattr(metadata.PathDistribution, "read_text", lambda *_: json.dumps(origin))
    assert install_command("mcp") == f"pip install {ending}"
