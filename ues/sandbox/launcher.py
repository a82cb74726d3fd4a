"""Restricts its own process and then becomes the command: `launcher.py RULES COMMAND...`.

Neither Landlock nor Seatbelt can be lifted again, so they are applied here and never in UES.
It imports nothing of UES, so that it starts quickly.
"""

import ctypes
import json
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from py_landlock import Landlock

_GRANTS = ("list", "read", "write")
_CAPABILITY_VERSION_3 = 0x20080522
# What ordinary programs need beyond nono's profile: to look at the folders on the way to theirs,
# to manage their children, and to use semaphores and terminals.
_SEATBELT_RULES = (
    "(allow file-read-metadata)",
    "(allow signal (target same-sandbox))",
    "(allow process-info* (target same-sandbox))",
    "(allow ipc-posix-sem)",
    '(allow file-read* file-write* (regex #"^/dev/ttys[0-9]+$"))',
)


def apply_landlock(rules: dict[str, Any]) -> None:
    from py_landlock import PathError

    # With its capabilities, root could still read other processes' environment through /proc.
    header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None).capset(header, none) != 0:
        sys.exit("the process's capabilities could not be dropped")
    # The files in /tmp are granted one by one, and any of them may go while that is done.
    while True:
        try:
            return _landlock_for(rules).apply()
        except (PathError, FileNotFoundError) as error:
            gone = error.path if isinstance(error, PathError) else error.filename
            if not (listings := [rules[name] for name in _GRANTS if gone in rules[name]]):
                raise
            listings[0].remove(gone)


def _landlock_for(rules: dict[str, Any]) -> "Landlock":
    from py_landlock import AccessFs, AccessNet, Landlock

    on_files = AccessFs.READ_FILE | AccessFs.EXECUTE
    rights = {
        "list": AccessFs.READ_DIR,
        "read": on_files | AccessFs.READ_DIR,
        "write": ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK),
    }
    on_files |= AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV
    # An older kernel lacks some rights. Without TRUNCATE, any of the user's files could be emptied.
    landlock = Landlock(strict=False)
    if landlock.abi_version < (3 if rules["ports"] is None else 4):
        sys.exit(
            "this kernel's Landlock is too old: Linux 6.2 is needed, or 6.7 to cut the network"
        )
    for permission, access in rights.items():
        rules[permission] = list(filter(os.path.exists, rules[permission]))
        for path in rules[permission]:
            is_folder = os.path.isdir(path)  # noqa: PTH112
            landlock.add_path_rule(path, access=access if is_folder else access & on_files)
    if rules["ports"] is None:
        landlock.allow_all_network()
    else:
        landlock.add_net_rule(*rules["ports"], access=AccessNet.CONNECT_TCP)
    return landlock


def apply_seatbelt(rules: dict[str, Any]) -> None:
    import nono_py

    capabilities = nono_py.CapabilitySet()
    modes = {"read": nono_py.AccessMode.READ, "write": nono_py.AccessMode.READ_WRITE}
    for permission, mode in modes.items():
        for path in filter(os.path.exists, rules[permission]):
            is_folder = os.path.isdir(path)  # noqa: PTH112
            with suppress(FileNotFoundError):
                (capabilities.allow_path if is_folder else capabilities.allow_file)(path, mode)
    for rule in _SEATBELT_RULES:
        capabilities.platform_rule(rule)
    for path in rules["list"]:
        literal = json.dumps(path, ensure_ascii=False)
        capabilities.platform_rule(f"(allow file-read-data (literal {literal}))")
    if rules["ports"] is not None:
        capabilities.block_network()
        for port in rules["ports"]:
            capabilities.allow_localhost_port(port)
    nono_py.apply(capabilities)


if __name__ == "__main__" and sys.platform != "win32":
    with open(sys.argv[1], encoding="utf-8") as file:  # noqa: PTH123
        given = json.load(file)
    (apply_seatbelt if sys.platform == "darwin" else apply_landlock)(given)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        sys.exit(f"cannot start {sys.argv[2]}: {error.strerror}")
