"""Which requests a page may make. Only the user's words go into that decision."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from ues.errors import UesError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_READS = ("GET", "HEAD")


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
        """What kind of request this is, if it is refused. A read too can carry data away."""
        if origin_of(url) in self.named:
            return None
        if navigation:
            return "navigation"
        return "read" if method in _READS else "write"

    def bypass_rules(self) -> list[str]:
        """Each origin and its WebSockets, as Chromium's list of what needs no proxy takes them."""
        rules = []
        for origin in sorted(self.named):
            parts = urlsplit(origin)
            # Without a port, a rule would fit them all.
            rule = origin if parts.port else f"{origin}:{_DEFAULT_PORTS[parts.scheme]}"
            rules += [rule, rule.replace("http", "ws", 1)]
        return rules
