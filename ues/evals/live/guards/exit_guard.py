"""Runs a Python grader so that the code it imports cannot end it with exit code 0."""

import os
import runpy
import sys
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import NoReturn

WORKSPACE = os.environ["UES_EVAL_WORKSPACE"] + os.sep
ENDED = "the code under test ended the grader before its verdict"
hard_exit = os._exit


def reaches_workspace(frames: Iterable[tuple[FrameType, int]]) -> bool:
    # A name such as <frozen runpy> is no path, though it would resolve to one in the workspace.
    names = (frame.f_code.co_filename for frame, _ in frames)
    return any(os.path.realpath(name).startswith(WORKSPACE) for name in names if name[:1] != "<")


def guarded_exit(status: int, grader: int = os.getpid()) -> NoReturn:
    if os.getpid() == grader and reaches_workspace(traceback.walk_stack(sys._getframe())):
        print(ENDED, file=sys.stderr, flush=True)
        status = 1
    hard_exit(status)


if __name__ == "__main__":
    os._exit = guarded_exit
    del sys.argv[0]
    sys.path[0] = os.path.dirname(sys.argv[0])  # noqa: PTH120 - pathlib is slow to import
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        if reaches_workspace(traceback.walk_tb(ending.__traceback__)):
            sys.exit(ENDED)
        raise
