import pytest

from ues.context.store import EvidenceStore
from ues.errors import InputError
from ues.files import cache_folder


@pytest.mark.parametrize("link", [".ues-cache", ".ues-cache/evidence-v1"])
@pytest.mark.parametrize("target", ["outside", "project/src", "nowhere"])
def test_nothing_is_stored_through_a_link_in_the_cache(tmp_path, link, target):
    root = tmp_path / "project"
    for folder in (tmp_path / "outside", root / "src", (root / link).parent):
        folder.mkdir(parents=True, exist_ok=True)
    (root / link).symlink_to(tmp_path / target)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="is a link, or holds one"):
        EvidenceStore(root).put("output")
    assert set(tmp_path.rglob("*")) == before


def test_a_project_that_is_reached_by_a_link_has_a_cache(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "project")
    assert cache_folder(tmp_path / "link", "router").is_dir()
    assert (tmp_path / "project" / ".ues-cache" / ".gitignore").read_text() == "*\n"
