"""Makes each Python process of a gate's command list the modules that it imported, as it exits.

It is put on PYTHONPATH, and runs in the user's interpreter, so it imports nothing of UES.
"""

import atexit
import os
import sys
from contextlib import suppress
from importlib import import_module


def _write_log(folder: str) -> None:
    # Not by attribute, which would load a lazy module.
    files = [getattr(each, "__dict__", {}).get("__file__") for each in sys.modules.copy().values()]
    environment = sys.prefix + os.sep
    own = [file for file in files if isinstance(file, str) and not file.startswith(environment)]
    with suppress(OSError), open(f"{folder}/{os.getpid()}", "ab") as log:  # noqa: PTH123
        log.write(b"".join(os.fsencode(file) + b"\0" for file in own))


def _run_the_shadowed_one() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120 - pathlib would slow down every start
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    if log_folder := os.environ.get("UES_IMPORT_LOG"):
        atexit.register(_write_log, log_folder)
    _run_the_shadowed_one()
