import pytest

from ues.errors import InputError
from ues.paths import is_plainly_relative, resolve_for_model, resolve_inside


@pytest.fixture
def root(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/out").symlink_to(tmp_path)
    (tmp_path / "real/notes").symlink_to(".env")
    (tmp_path / "real/id_rsa").symlink_to("plain")
    (tmp_path / "root").symlink_to("real")
    return tmp_path / "root"


def test_a_path_inside_a_linked_root_is_resolved(root):
    assert resolve_inside(root, "a/../new") == root.resolve() / "new"


@pytest.mark.parametrize("path", ["../x", "/x", "out/x", "a\0b"])
def test_a_path_that_leaves_the_root_is_refused(root, path):
    assert resolve_inside(root, path) is None
    with pytest.raises(InputError, match=r"is outside the project|is not a path"):
        resolve_for_model(root, path)


@pytest.mark.parametrize("path", [".env", "notes", "id_rsa"])
def test_both_names_of_a_link_are_checked_for_secrets(root, path):
    with pytest.raises(InputError, match="named like a file of secrets"):
        resolve_for_model(root, path)


def test_a_written_path_is_read_alike_on_every_system():
    assert is_plainly_relative("a\\b/c..d")
    assert not any(map(is_plainly_relative, ["/a", "C:a", "a\\..\\b", "\\\\host\\share", "a\0"]))
