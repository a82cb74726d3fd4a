"""The HTTP client under every provider's SDK."""

import json
import re
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from ues.errors import UesError
from ues.models.compatible import fill_in
from ues.models.providers import Target

received: ContextVar[list[httpx2.Response]] = ContextVar("received")
"""The responses to the current task's requests, whose headers and text the SDKs do not pass on."""

_LOOPBACK = re.compile(r"(?:.*\.)?localhost|127(?:\.\d+){3}|::1|0\.0\.0\.0")


def _is_local(target: Target) -> bool:
    return bool(_LOOPBACK.fullmatch(urlsplit(target.base_url).hostname or ""))


def proxy_note(target: Target) -> str:
    """For a failure to connect, whose own message does not tell that a proxy was involved."""
    url = urlsplit(target.base_url)
    if _is_local(target) or proxy_bypass(url.hostname or ""):
        return ""
    scheme = next(filter(getproxies().get, (url.scheme, "all")), None)
    return f" (through the proxy in {scheme.upper()}_PROXY)" if scheme else ""


class HttpClient(httpx2.AsyncClient):
    def __init__(self, target: Target) -> None:
        self._is_openai_api = target.provider.api in ("chat", "responses")
        # A proxy cannot reach this machine's servers. With a transport, no proxy variable is read.
        try:
            transport = httpx2.AsyncHTTPTransport() if _is_local(target) else None
            # A redirect to another host drops `Authorization`, but not the other APIs' headers.
            super().__init__(
                timeout=None, transport=transport, follow_redirects=self._is_openai_api
            )
        except (ValueError, httpx2.InvalidURL):
            # The library's message would show the proxy's address, which may hold a password.
            raise UesError(
                "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY cannot be read: a proxy's address "
                "starts with http://, https://, socks5:// or socks5h://"
            ) from None
        except OSError as error:
            raise UesError(f"the certificates in SSL_CERT_FILE cannot be read: {error}") from None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        received.get().append(response)
        if self._is_openai_api and response.status_code == 200 and not options.get("stream"):
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                fill_in(body := response.json())
                headers = {"content-type": "application/json"}
                return httpx2.Response(200, text=json.dumps(body), headers=headers, request=request)
        return response
