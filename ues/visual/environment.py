"""The conditions that a page is opened under: login, clock, mocks, device and dev server."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from ues.hashing import json_digest
from ues.records import Record

Text = Annotated[str, Field(min_length=1)]
_CHANGE_THE_LOOK = ("device", "color_scheme", "locale", "timezone")
_CHANGE_THE_CONTENT = ("storage_state", "clock", "mocks")


def _pattern(text: str) -> str:
    if not text.startswith(("/", "*", "http://", "https://")):
        raise ValueError(f"an address should start with /, * or http, not {text!r:.60}")
    return text


def _moment(value: object) -> str:
    """YAML and TOML parse a date themselves. Without a zone it is UTC, on every machine."""
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"should be a time like 2030-01-31T09:00:00Z, not {value!r:.60}") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


UrlPattern = Annotated[str, AfterValidator(_pattern)]


def matches_url(pattern: str, url: str) -> bool:
    """`*` stands for any text. The host and the query count only if the pattern has them."""
    parts = urlsplit(url)
    origin = "" if pattern.startswith("/") else f"{parts.scheme}://{parts.netloc}"
    query = f"?{parts.query}" if "?" in pattern else ""
    expression = ".*".join(map(re.escape, re.split(r"\*+", pattern)))
    return re.fullmatch(expression, origin + parts.path + query) is not None


class Mock(Record):
    """The answer to the requests that match `url`, which then never reach a server."""

    url: UrlPattern
    method: Text | None = None
    status: int = Field(default=200, ge=200, le=599)
    headers: dict[str, str] | None = None
    data: Any = Field(default=None, alias="json")
    body: str | None = None
    file: Path | None = None
    abort: bool = False

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        if sum(one is not None for one in (self.data, self.body, self.file)) + self.abort > 1:
            raise ValueError("give at most one of json, body, file and abort")
        return self

    def shadows(self, later: "Mock") -> bool:
        """Whether it answers every request that `later` could."""
        same_method = not self.method or self.method.upper() == (later.method or "").upper()
        return same_method and matches_url(self.url, later.url)

    def resolved(self, folder: Path) -> "Mock":
        return self.model_copy(update={"file": self.file and folder / self.file})


class Server(Record):
    command: Text
    url: Text | None = None
    """Where it will answer; by default at the page's address."""
    cwd: Path = Path()
    timeout_ms: int = Field(default=60_000, ge=1, le=600_000)


def _server(value: object) -> object:
    return {"command": value} if isinstance(value, str) else value


class Environment(Record):
    """The keys that settings, specs, cases, flags and the fixture's arguments share."""

    storage_state: Path | None = None
    """A login that Playwright saved: cookies and local storage."""
    clock: Annotated[str, PlainValidator(_moment, str)] | None = None
    """A fixed date and time, in UTC unless it has a zone. Timers still run."""
    mocks: list[Mock] | None = None
    """Answers to requests. Each has a `url` pattern, at most one of `json`, `body`, `file` and
    `abort`, and optionally `method`, `status` and `headers`. The first match answers."""
    color_scheme: Literal["light", "dark"] | None = None
    """The scheme that the page is told to prefer."""
    device: Text | None = None
    """One of Playwright's, such as `Pixel 7`, in place of the viewport."""
    locale: Text | None = None
    """Such as `de-DE`."""
    timezone: Text | None = None
    """Such as `Europe/Berlin`."""
    background_requests: list[UrlPattern] | None = None
    """Patterns of requests that are never waited for."""
    server: Annotated[Server, BeforeValidator(_server, Server | str)] | None = None
    """A shell command to run if nothing answers at a local URL, or a table of `command`, `url`,
    `cwd` and `timeoutMs` (60000). It is stopped afterwards, and xdist workers share it."""
    trace: bool | None = None
    """Keep a Playwright trace of a failure. It holds cookies and typed text unmasked."""

    def given(self) -> dict[str, Any]:
        """The keys of the environment that have a value, without those of a subclass."""
        values = {name: getattr(self, name) for name in Environment.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def resolved(self, folder: Path) -> Self:
        """The same, with its paths taken from `folder`."""
        server = self.server and self.server.model_copy(update={"cwd": folder / self.server.cwd})
        paths = {
            "storage_state": self.storage_state and folder / self.storage_state,
            "mocks": self.mocks and [mock.resolved(folder) for mock in self.mocks],
            "server": server,
        }
        return self.model_copy(update=paths)

    def overridden_by(self, other: "Environment") -> Self:
        """Lists are joined, with the entries of `other` first."""
        update = other.given()
        for name in ("mocks", "background_requests"):
            if name in update:
                update[name] = [*update[name], *(getattr(self, name) or ())]
        return self.model_copy(update=update)

    def variant(self, of: "Environment") -> str:
        """What sets these baselines apart from those of `of`; empty if they are the same."""
        given = {key: one for key, one in self.given().items() if one != getattr(of, key)}
        words = [given[name] for name in _CHANGE_THE_LOOK if name in given]
        if content := {name for name in _CHANGE_THE_CONTENT if name in given}:
            # Only the names of files count, since each interface spells their paths its own way.
            data = self.model_dump(include=content)
            words.append(json_digest(_with_file_names(data))[:8])
        return "-".join(words)

    def files(self) -> list[Path]:
        """Those that hold the answers of mocks."""
        return [mock.file for mock in self.mocks or () if mock.file]


def _with_file_names(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_file_names(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_with_file_names, value)]
    return value.name if isinstance(value, Path) else value
