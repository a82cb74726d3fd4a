import os

import pytest

from ues.errors import InputError
from ues.evals.options import RunOptions
from ues.evals.suites import Selection
from ues.files import write_atomically
from ues.settings import Project


def test_a_folder_that_cannot_be_read_is_not_left_out_in_silence(tmp_path, monkeypatch):
    for name in ("tasks.json", "locked/tasks.json"):
        write_atomically(tmp_path / "suites/s" / name, '{"tasks": [{"id": "a", "objective": "o"}]}')
    scandir = os.scandir

    def scandir_as_a_user(folder):  # no permission stops root, which CI is
        if str(folder).endswith("locked"):
            raise PermissionError(13, "Permission denied", folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", scandir_as_a_user)
    with pytest.raises(InputError, match="locked: cannot be read: Permission denied"):
        Selection.load(["s"], RunOptions(project=Project(tmp_path)), tmp_path)
