import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qsl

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
        path, _, query = self.path.partition("?")
        options = dict(parse_qsl(query))
        # `?delay=S` answers late, and `?hold=S` keeps the answer open.
        self.server.stopped.wait(float(options.get("delay", 0)))
        status, content, *more = self.server.routes.get(path, (200, "<h1 id=there>There</h1>"))
        self.send_response(status)
        redirects = 300 <= status < 400
        headers = {"Location": content} if redirects else {"Content-Type": "text/html"}
        for header in (headers | dict(*more)).items():
            self.send_header(*header)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(content.encode())
        self.server.stopped.wait(float(options.get("hold", 0)))

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Start a loopback server with `hits`. A route is (status, body or location[, headers])."""
    with ExitStack() as stack:

        def start(routes=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.routes, server.hits = routes or {}, []
            server.stopped = threading.Event()
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            stack.callback(server.stopped.set)
            return server

        yield start


@pytest.fixture(scope="module")
def tab(real_browser):
    with real_browser.new_page(viewport={"width": 300, "height": 200}) as opened:
        yield opened
