"""Holds a page to the named origins, and notes what it tried."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from playwright.sync_api import CDPSession, Dialog, Error, Page, Response, WebSocket

from ues.browser.origins import Origins, origin_of
from ues.browser.probe import listening
from ues.context.trust import Untrusted
from ues.redaction import redact
from ues.visual.capture import PAGE, collapse_spaces
from ues.visual.findings import PageFinding
from ues.visual.verification import NOT_NAMED

MAX_NOTES = 10
MAX_NOTE_CHARS = 200


class Guard:
    def __init__(self, origins: Origins, allowed_errors: Sequence[str] = ()) -> None:
        self.origins = origins
        self.notes: list[Untrusted] = []
        self.stopped: dict[str, str] = {}
        """By frame id, the origin of the last navigation that was refused."""
        self.errors: list[Untrusted] = []
        """Uncaught ones that are not allowed."""
        self._allowed_errors = allowed_errors
        self._reported_errors = 0

    def new_faults(self) -> list[PageFinding]:
        """The finding for errors that were thrown since this was last asked."""
        new, self._reported_errors = self.errors[self._reported_errors :], len(self.errors)
        if not new:
            return []
        problem = Untrusted("\n  ".join(error.reveal() for error in new), PAGE)
        fix = "repair what throws; the user can allow an error in browser.allowPageErrors"
        return [PageFinding("interaction", "page", "error", problem, fix)]

    def allows(self, error: str) -> bool:
        return any(words in error for words in self._allowed_errors)

    @contextmanager
    def intercepting(self, session: CDPSession) -> Iterator[None]:
        """Playwright's routes never see a redirect, so this asks Chromium itself.

        On a session of the browser, it also covers pop-ups, workers and frames of other sites.
        """
        session.on("Fetch.requestPaused", lambda event: self._decide(session, event))
        session.send("Fetch.enable")
        try:
            yield
        finally:
            with suppress(Error):
                session.detach()

    def watching(self, page: Page) -> AbstractContextManager[None]:
        listeners = {
            "dialog": self._dismiss,
            "download": lambda file: self._note(f"refused download: {file.suggested_filename}"),
            "pageerror": self._note_error,
            "popup": self._close,
            "response": self._note_failure,
            "websocket": self._note_socket,
        }
        return listening(page, listeners)

    def watching_errors(self, page: Page) -> AbstractContextManager[None]:
        """For a caller's page: those since it was loaded count too."""
        for error in page.page_errors(filter="since-navigation"):
            self._note_error(error)
        return listening(page, {"pageerror": self._note_error})

    def _decide(self, session: CDPSession, event: dict[str, Any]) -> None:
        url, method = event["request"]["url"], event["request"]["method"]
        navigation = event["resourceType"] == "Document"
        refused = self.origins.refusal(url, method, navigation=navigation)
        reply = {"requestId": event["requestId"]}
        # A request is gone if its page closed meanwhile.
        with suppress(Error):
            if not refused:
                session.send("Fetch.continueRequest", reply)
                return
            origin = origin_of(url) or "another scheme"
            self._note(f"refused {refused}: {origin} {NOT_NAMED}")
            if navigation:
                self.stopped[event["frameId"]] = origin
            session.send("Fetch.failRequest", {**reply, "errorReason": "Aborted"})

    def _dismiss(self, dialog: Dialog) -> None:
        self._note(f"dismissed {dialog.type}: {dialog.message}")
        with suppress(Error):
            dialog.dismiss()

    def _close(self, popup: Page) -> None:
        self._note("closed a pop-up")
        with suppress(Error):
            popup.close()

    def _note_error(self, error: Error) -> None:
        text = f"{error.name or 'error'}: {error.message}"
        _keep(f"uncaught {text}", self.notes if self.allows(text) else self.errors)

    def _note_failure(self, response: Response) -> None:
        if response.status >= 400 and not response.url.endswith("/favicon.ico"):
            self._note(f"status {response.status}: {response.url}")

    def _note_socket(self, socket: WebSocket) -> None:
        """It is the tab's proxy that stops it."""
        if (origin := origin_of(socket.url.replace("ws", "http", 1))) not in self.origins.named:
            self._note(f"refused WebSocket: {origin} {NOT_NAMED}")

    def _note(self, text: str) -> None:
        _keep(text, self.notes)


def _keep(text: str, notes: list[Untrusted]) -> None:
    note = Untrusted(collapse_spaces(redact(text, MAX_NOTE_CHARS)), PAGE)
    if len(notes) < MAX_NOTES and note not in notes:
        notes.append(note)
