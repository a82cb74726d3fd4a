"""What to open: an http(s) address, or an HTML file that is served on loopback."""

import mimetypes
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

from ues.browser.origins import Origins
from ues.errors import InputError
from ues.paths import resolve_inside

LOOPBACK = "127.0.0.1"
PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".svg")
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]+:|localhost\b(?![.\w-])")
_STOP_POLL_SECONDS = 0.01
_TYPES = mimetypes.MimeTypes()


@dataclass(frozen=True)
class Site:
    target: str | Path
    root: Path | None = None
    """The folder that a file's page may read; by default the file's own."""
    query: str = ""
    """What follows a file's name, from its `?` or `#` on."""

    @classmethod
    def of(cls, target: str | Path, folder: Path = Path(), root: Path | None = None) -> "Site":
        """A path is taken from `folder`."""
        if isinstance(target, str) and _ADDRESS.match(target):
            Origins.of([target])
            return cls(target)
        file, query = folder / target, ""
        if not file.exists() and (start := re.search(r"[?#]", str(target))):
            file, query = folder / str(target)[: start.start()], str(target)[start.start() :]
        if not file.is_file() or file.suffix.lower() not in PAGE_SUFFIXES:
            raise InputError(file, "is neither an HTML file nor an http or https address")
        served = (folder / root if root else file.resolve().parent).resolve()
        if not _may_serve(file, served):
            raise InputError(file, f"is hidden, or lies outside the served folder {served}")
        return cls(file.resolve(), served, query)

    def name(self, folder: Path) -> str:
        """A file's path from `folder`, or a URL without its host and port, which may move."""
        if isinstance(self.target, Path):
            page, folder = self.target.with_suffix(""), folder.resolve()
            # On Windows no relative path leads to another drive.
            path = os.path.relpath(page, folder) if page.drive == folder.drive else page
            return Path(path).as_posix() + self.query
        parts = urlsplit(self.target)
        return urlunsplit(("", "", *parts[2:])).strip("/") or "index"

    @contextmanager
    def url(self) -> Iterator[str]:
        if isinstance(self.target, str) or self.root is None:
            yield str(self.target)
            return
        handler = partial(_FolderHandler, directory=str(self.root))
        with _QuietServer((LOOPBACK, 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=[_STOP_POLL_SECONDS]).start()
            try:
                path = quote(self.target.relative_to(self.root).as_posix())
                yield f"http://{LOOPBACK}:{server.server_port}/{path}{self.query}"
            finally:
                server.shutdown()


def _may_serve(file: Path, root: Path) -> bool:
    """No link leads out of the folder, and files such as `.env` stay private."""
    real = resolve_inside(root, file)
    return real is not None and not any(
        part.startswith(".") for part in real.relative_to(root).parts
    )


class _QuietServer(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser drops connections whenever a page closes."""


class _FolderHandler(SimpleHTTPRequestHandler):
    def guess_type(self, path: Any) -> str:
        """Not by the machine's table: Windows' may call a script text, which Chromium refuses."""
        return _TYPES.guess_type(Path(path).name)[0] or super().guess_type(path)

    def send_head(self) -> Any:
        file = Path(self.translate_path(self.path))
        file = file / "index.html" if file.is_dir() else file
        if file.is_file() and _may_serve(file, Path(self.directory)):
            return super().send_head()
        self.send_error(HTTPStatus.NOT_FOUND)
        return None

    def log_message(self, format: str, *args: Any) -> None:
        """The visit notes what failed to load."""
