import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath

import pytest

from ues import UesError
from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.browser.visual import Visual
from ues.settings import Project
from ues.visual.baselines import Baselines


# Not for the session: while Playwright runs, other tests could not start an event loop.
@pytest.fixture(scope="module")
def real_browser(require):
    with ExitStack() as stack:
        try:
            browser = stack.enter_context(chromium(BrowserSettings()))
        except UesError as error:
            require(False, str(error))
        yield browser


@pytest.fixture
def visual(real_browser, tmp_path):
    """Each call is a new run of one test: `visual(update=True).assert_matches(...)`."""

    def make(*, update=False, **settings):
        baselines = Baselines(Project(tmp_path), PurePosixPath("test"), update)
        return Visual(baselines, lambda: real_browser, BrowserSettings(**settings))

    return make


@pytest.fixture
def html(tmp_path):
    def write(body, name="page.html"):
        (tmp_path / name).write_text(f"<!doctype html><meta charset=utf-8>{body}", encoding="utf-8")
        return tmp_path / name

    return write


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits.append(f"{self.command} {self.path}")
        status, content = self.server.routes.get(self.path, (200, "<h1 id=there>There</h1>"))
        self.send_response(status)
        redirects = 300 <= status < 400
        self.send_header(*(("Location", content) if redirects else ("Content-Type", "text/html")))
        self.end_headers()
        self.wfile.write(content.encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Start a loopback server with `routes` of path -> (status, body or location) and `hits`."""
    with ExitStack() as stack:

        def start(routes=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.routes, server.hits = routes or {}, []
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return server

        yield start
