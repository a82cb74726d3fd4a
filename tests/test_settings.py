import pytest

from ues.errors import InputError
from ues.records import Record
from ues.settings import Project


class Lint(Record):
    max_lines: int = 500


@pytest.mark.parametrize(
    ("name", "text", "max_lines"),
    [
        ("ues.toml", "[lint]\nmax_lines = 9", 9),
        ("ues.toml", "\ufeff[tool.ues.lint]\r\nmaxLines = 9", 9),
        ("pyproject.toml", "[tool.ues.lint]\nmax_lines = 9", 9),
        ("pyproject.toml", "[lint]\nmax_lines = 9", 500),
    ],
)
def test_settings_are_found_from_a_folder_below(tmp_path, name, text, max_lines):
    (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "deep").mkdir()
    assert Project.find(tmp_path / "deep").section("lint", Lint).max_lines == max_lines


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ues.toml": "[lnt]"}, "did you mean 'lint'"),
        ({"ues.toml": "[lint]\nmax_line = 1"}, "lint.max_line: unknown key"),
        ({"ues.toml": "[lint"}, "not valid TOML"),
        ({"ues.toml": "[lint]", "pyproject.toml": "[tool.ues]"}, "keep the settings in one"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Project(tmp_path).section("lint", Lint)


def test_a_broken_pyproject_is_refused_only_if_it_speaks_of_us(tmp_path):
    file = tmp_path / "pyproject.toml"
    file.write_bytes(b"[project\nvalues = '\xff'")
    assert Project(tmp_path).section("lint", Lint).max_lines == 500
    file.write_text("[project\n[tool.ues.lint]")
    with pytest.raises(InputError, match="not valid TOML"):
        Project(tmp_path).section("lint", Lint)
