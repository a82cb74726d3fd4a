"""What a case file names counts as an input of its run, however the file is written."""

import pytest

from ues.evals.untracked_inputs import _named_material


@pytest.mark.parametrize(
    ("folder", "text"),
    [
        ("", '{"fixture": "my shop"}'),
        ("", "tasks:\r\n  - fixture: my shop\r\n    prompt: run the build\r\n"),
        ("", "\ufefffixture: my shop  # the old one"),
        ("", "tasks: [{id: a, fixture: my shop}]"),
        ("", "fixtures: [my shop, gone]"),
        ("evals", "fixture: '../my shop'\nprompt: build"),
        ("evals", "- fixture: ../my shop"),
    ],
)
def test_a_path_is_found_and_a_word_of_a_prompt_is_not(tmp_path, folder, text):
    for name in ("my shop", "build", "evals"):
        (tmp_path / name).mkdir()
    (file := tmp_path / folder / "cases.yaml").write_bytes(text.encode())
    assert set(_named_material(file, tmp_path)) == {tmp_path / "my shop"}
