"""The page in Firefox, driven through Marionette: Playwright drives only its own build."""

import json
import shutil
import socket
import subprocess
import time

import pytest

from tests.evals.report.scripts import BROKEN_WORDS, CLICK_EVERY_COUNT, PLACE

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
HOME_KEY, END_KEY = "\ue011", "\ue010"


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # its greeting
        self.send("NewSession")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)).isdigit():
            length += byte
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters])
        self._stream.write(f"{len(message)}:{message}".encode())
        self._stream.flush()
        *_, error, result = self._receive()
        assert error is None, error
        return (result or {}).get("value")

    def evaluate(self, function):
        return self.send("ExecuteScript", script=f"return ({function})()", args=[])

    def use(self, selector, keys=None):
        [element] = self.send("FindElement", using="css selector", value=selector).values()
        self.send("ElementSendKeys" if keys else "ElementClick", id=element, text=keys)


@pytest.fixture
def firefox(require, sealed):
    """Sealed, since Firefox calls its maker's services when it starts."""
    require(FIREFOX, "Firefox is not installed")
    (sealed / "user.js").write_text('user_pref("marionette.port", 0);')
    port = sealed / "MarionetteActivePort"
    with subprocess.Popen([FIREFOX, "--headless", "--marionette", "--profile", sealed]) as process:
        try:
            deadline = time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address, 120) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def test_the_page_works_in_firefox(real_run, firefox):
    def halves():
        return firefox.evaluate("() => document.querySelector('.halves').innerText.split(/\\s+/)")

    firefox.send("Navigate", url=(real_run / "r.html").as_uri())
    start = firefox.evaluate(PLACE)
    for key, role in ((HOME_KEY, "actual"), (END_KEY, "expected")):
        firefox.use(".stage input", key)
        assert halves() == [role]
    firefox.use(".findings button")
    firefox.use("dialog button")

    firefox.use("#outcome [value=passed]")
    firefox.use("#search", "routing")
    searched = firefox.evaluate(PLACE)
    firefox.use(".case > summary")
    opened = firefox.evaluate(PLACE)
    assert (opened[:2], len(opened[3])) == (["routing", "passed"], 1)
    firefox.send("Refresh")
    assert firefox.evaluate(PLACE) == opened
    firefox.use("#clear")
    assert firefox.evaluate(PLACE) == start
    for earlier in (opened, searched):
        firefox.send("Back")
        assert firefox.evaluate(PLACE) == earlier

    counts = firefox.evaluate(CLICK_EVERY_COUNT)
    assert len(counts) > 50
    assert [pair for pair in counts if pair[0] != pair[1]] == []
    # The window cannot be made as narrow as a phone.
    firefox.send("SetWindowRect", width=500, height=800)
    firefox.evaluate("() => { document.body.style.width = '320px'; }")
    assert firefox.evaluate(BROKEN_WORDS) == []
