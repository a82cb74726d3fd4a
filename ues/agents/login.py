"""Shares one of the user's login files with a run, and carries a renewed token back.

A refresh token is good for one use. Two trials that both use it would sign the user out, so a
trial during which the token could expire runs alone until it has renewed the token.
"""

import base64
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from ues.agents.clients.client import read_user_json
from ues.errors import UesError
from ues.files import MEGABYTE, read_bytes, write_atomically
from ues.hashing import content_digest
from ues.process import LaunchError

_RENEWAL_MARGIN_SECONDS = 360
"""Clients renew a token up to five minutes before it expires."""
_RENEWED_KEY = re.compile(r"(?i)token|access|refresh|expire")
_FIRST_MILLISECOND_TIME = 10**11

Login = dict[str, Any]


class SharedLogin:
    """The run gets a copy. `section` limits it to one top-level key of the file."""

    def __init__(
        self,
        users_file: Path,
        copy: Path,
        section: str | None,
        run_seconds: float,
        cancelled: Callable[[], bool],
    ) -> None:
        self._users_file = users_file.resolve()
        self._copy = copy
        self._section = section
        self._run_seconds = run_seconds
        self._cancelled = cancelled
        self._cleanup = ExitStack()
        name = f"ues-login-{content_digest(str(self._users_file))[:16]}.lock"
        self._lock = FileLock(Path(tempfile.gettempdir(), name), mode=0o600)
        self.content: Login = {}
        self._last_copied: object = None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.callback(self._lock.release)
            self.content = self._users_login()
            while self._is_due() and not self._lock.is_locked:
                if self._cancelled():
                    raise LaunchError("cancelled")
                with suppress(Timeout):
                    self._lock.acquire(timeout=0.2)
                self.content = self._users_login()
            write_atomically(self._copy, json.dumps(self.content), mode=0o600)
            # Later writes use this handle, since the run could put a link in the copy's place.
            self._handle = cleanup.enter_context(self._copy.open("r+b", buffering=0))
            self._cleanup = cleanup.pop_all()
        self.synchronise()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self.synchronise()

    def synchronise(self) -> bool:
        """Carry a renewal from either file to the other. True if there was one."""
        before = self.content
        # Either file may be half written just now.
        with suppress(OSError, ValueError, UesError, RecursionError):
            if (users := self._users_login()) and users != before:
                self._handle.seek(0)
                self._handle.truncate(self._handle.write(json.dumps(users).encode()))
                self.content = users
            elif self._copy.is_file() and not self._copy.is_symlink():
                self._take_renewal(json.loads(read_bytes(self._copy, limit=MEGABYTE)))
        if not self._is_due():
            self._lock.release()
        return self.content is not before

    def _take_renewal(self, copied: object) -> None:
        # A copy that the client has not changed may hold tokens that have since been spent.
        if copied == self._last_copied:
            return
        if (renewed := _with_renewed_tokens(self.content, copied)) != self.content:
            whole = json.dumps(read_user_json(self._users_file) | renewed, indent=2)
            write_atomically(self._users_file, whole, mode=0o600)
            self.content = renewed
        self._last_copied = copied

    def _users_login(self) -> Login:
        login = read_user_json(self._users_file)
        return {key: login[key] for key in login if self._section in (None, key)}

    def _is_due(self) -> bool:
        end = time.time() + self._run_seconds + _RENEWAL_MARGIN_SECONDS
        return any(expiry < end for expiry in _expiries(self.content))


def login_secrets(login: object) -> object:
    """For a `Redactor`, which elsewhere does not take a bare `key` or `access` for a credential."""
    if not isinstance(login, dict):
        return login
    return {
        f"{key}_token" if key in ("key", "access", "refresh") else key: login_secrets(value)
        for key, value in login.items()
    }


def _is_renewable(entry: Login) -> bool:
    return any("refresh" in key.lower() and value for key, value in entry.items())


def _with_renewed_tokens(old: Login, new: object) -> Login:
    """Only tokens and their times are taken, so that a run cannot plant a setting or a key."""
    merged = dict(old)
    for key, value in new.items() if isinstance(new, dict) else ():
        if isinstance(old.get(key), dict):
            merged[key] = _with_renewed_tokens(old[key], value)
        elif _is_renewable(old) and _RENEWED_KEY.search(key) and type(value) is type(old.get(key)):
            merged[key] = value or old.get(key)
    return merged


def _expiries(entry: Login) -> Iterator[float]:
    """When each token that can be renewed runs out, in seconds since the epoch."""
    for key, value in entry.items():
        if isinstance(value, dict):
            yield from _expiries(value)
        elif not value or not _is_renewable(entry):
            continue
        elif key in ("expires", "expiresAt", "expires_at") and isinstance(value, int | float):
            yield value / 1000 if value > _FIRST_MILLISECOND_TIME else value
        elif key == "access_token":
            with suppress(ValueError, LookupError, TypeError):
                claims = base64.urlsafe_b64decode(str(value).split(".")[1] + "==")
                yield float(json.loads(claims)["exp"])
