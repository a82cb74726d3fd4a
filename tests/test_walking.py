import pytest

from ues.errors import InputError
from ues.files import write_atomically
from ues.walking import walk


@pytest.fixture
def root(tmp_path):
    for name in ("b/2", "b/1", "a/x", "c", ".git/HEAD", "a/__pycache__/x.pyc"):
        write_atomically(tmp_path / "root" / name, "")
    return tmp_path / "root"


def names(root, **options):
    return [name for name, _ in walk(root, **options)]


def test_the_order_is_fixed_and_generated_folders_are_skipped(root):
    assert names(root) == ["a", "b", "c", "a/x", "b/1", "b/2"]
    assert ".git/HEAD" in names(root, skip=())


def test_a_rejected_folder_is_not_entered(root):
    assert names(root, keep=lambda name, _: name != "b") == ["a", "c", "a/x"]


def test_links_are_followed_only_on_request_and_never_in_a_circle(root):
    (root / "a/to-b").symlink_to(root / "b")
    (root / "b/up").symlink_to(root)
    assert "a/to-b/1" not in names(root)
    followed = names(root, follow_links=True)
    assert "a/to-b/1" in followed
    assert "b/up/c" not in followed


def test_too_many_files_and_an_unreadable_folder_are_errors(root):
    with pytest.raises(InputError, match="limit of 5 files"):
        names(root, limit=5)
    with pytest.raises(InputError, match="cannot be read"):
        names(root / "missing")
    errors = []
    assert names(root / "missing", on_error=errors.append) == []
    assert len(errors) == 1
