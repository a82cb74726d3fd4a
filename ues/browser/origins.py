"""Which requests a page may make. Only the user's words go into that decision."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from ues.errors import UesError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_READS = ("GET", "HEAD")
_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def origin_of(url: str) -> str | None:
    """None for anything but an http(s) address."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    # A browser reads a backslash as a slash, and would then see another host than we do.
    if parts.scheme not in _DEFAULT_PORTS or not host or "\\" in parts.netloc:
        return None
    address = f"{parts.scheme}://[{host}]" if ":" in host else f"{parts.scheme}://{host}"
    return address if port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{address}:{port}"


@dataclass(frozen=True)
class Origins:
    named: frozenset[str]

    @classmethod
    def of(cls, urls: Iterable[str]) -> "Origins":
        named = set()
        for url in urls:
            if not (origin := origin_of(url)):
                raise UesError(
                    f"{url!r} is no http or https address, such as http://localhost:3000"
                )
            named.add(origin)
        return cls(frozenset(named))

    def refusal(self, url: str, method: str, *, navigation: bool) -> str | None:
        """What kind of request this is, if it is refused.

        Beyond the named origins a page may only read from public hosts, as it does for its fonts.
        """
        origin = origin_of(url)
        if origin in self.named:
            return None
        if navigation:
            return "navigation"
        if method not in _READS:
            return "write"
        return None if origin and _is_public(urlsplit(origin).hostname or "") else "local request"


def _is_public(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." in name and not name.endswith(_LOCAL_SUFFIXES)
