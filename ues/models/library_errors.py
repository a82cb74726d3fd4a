"""Turns whatever a request raised into a classed failure, in the server's own words."""

import json
from contextlib import suppress

import httpx2
from pydantic_ai import exceptions as raised

from ues.models.endpoint_failure import (
    SCRIPTED_HEADER,
    FailureClass,
    ProviderError,
    classify_failure,
)
from ues.models.endpoint_usage import count
from ues.models.http_client import proxy_note
from ues.models.providers import Target

_CLASSES: dict[type[Exception], FailureClass] = {
    raised.ModelAuthenticationError: "AUTH",
    raised.ModelContextWindowExceededError: "CONTEXT_TOO_LARGE",
    raised.ModelQuotaExceededError: "QUOTA",
    raised.ModelRequestTimeout: "TIMEOUT",
    raised.ModelTimeoutError: "TIMEOUT",
}
_NO_ANSWER = (raised.ModelConnectionError, raised.ModelRequestTimeout, httpx2.TransportError)


def provider_error(
    error: Exception, target: Target, response: httpx2.Response | None
) -> ProviderError:
    body, status = _body(response), response.status_code if response else None
    said = _message_in(body)
    if is_lost := isinstance(error, _NO_ANSWER):
        said = f"Connection error. {_root_cause(error)}{proxy_note(target)}"
    elif status == 200 and said:
        # Gateways report a failure that came after they sent their headers in the body.
        status = _status_in(body)
    elif status == 200:
        said = f"not a chat completion: {body or error}"
    elif status:
        said = f"HTTP {status}: {said or body}"
    said = said or str(error)
    known = (kind for family, kind in _CLASSES.items() if isinstance(error, family))
    kind = next(known, None) or classify_failure(f"{said} {_codes_in(body)}", status)
    failure = ProviderError.at(target, said, kind)
    failure.status = status
    is_busy = kind in ("RATE_LIMIT", "TIMEOUT", "PROVIDER_5XX")
    failure.is_passing = is_lost or is_busy
    failure.retry_after = getattr(error, "retry_after", None)
    failure.synthetic = response is not None and SCRIPTED_HEADER in response.headers
    return failure


def _body(response: httpx2.Response | None) -> object:
    """Gemini's compatible API puts its error in a list."""
    with suppress(httpx2.ResponseNotRead):
        text = response.text if response else ""
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            return text
        return body[0] if isinstance(body, list) and body else body
    return ""


def _message_in(body: object) -> str:
    match body:
        case {"error": {"message": str(said), "metadata": {"raw": str(upstream)}}}:
            return f"{said}: {upstream}"
        case {"error": {"message": str(said)}} | {"error": str(said)}:
            return said
        case {"message": str(said)} | {"detail": str(said)}:
            return said
        case {"choices": [{"error": dict()} as choice]}:
            return _message_in(choice)
    return ""


def _codes_in(body: object) -> str:
    match body:
        case {"error": dict(error)}:
            return " ".join(str(error.get(key) or "") for key in ("type", "code", "status"))
    return ""


def _status_in(body: object) -> int | None:
    match body:
        case {"error": {"code": code}} | {"choices": [{"error": {"code": code}}]}:
            return count(code)
    return None


def _root_cause(error: BaseException) -> str:
    """The deepest error that says anything, such as that of a certificate or a proxy."""
    deeper = error.__cause__ and _root_cause(error.__cause__)
    return deeper or str(error)
