"""The only way out of a sandbox whose network is cut down to a few addresses."""

import base64
import ipaddress
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

LOOPBACK_HOSTS = "localhost,127.0.0.1,::1"
LISTENER = Path(__file__).with_name("listen_inside.py")
_CHUNK_BYTES = 65536
_CONNECT_SECONDS = 30
_REFUSAL = b"HTTP/1.1 403 The sandbox allows only the model's address\r\nContent-Length: 0\r\n\r\n"

Address = tuple[str, int]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Gateway:
    """A server on this machine is reached at its own port, and any other through our proxy."""

    def __init__(self, urls: Iterable[str]) -> None:
        self._allowed = set(map(_address, urls))
        self._local = {port: host for host, port in self._allowed if is_loopback(host)}
        self._proxy_port: int | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if not all(is_loopback(host) for host, _ in self._allowed):
            listener = socket.create_server(("127.0.0.1", 0))
            self._proxy_port = listener.getsockname()[1]
            self._serve(listener, self._proxy)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def ports(self) -> list[int]:
        """Those of the loopback address that the sandbox must leave open."""
        return [*self._local, *filter(None, [self._proxy_port])]

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, with our proxy in place of the user's."""
        own = {"NO_PROXY": LOOPBACK_HOSTS}
        if self._proxy_port:
            own |= dict.fromkeys(
                ("HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{self._proxy_port}"
            )
        rest = {name: value for name, value in env.items() if not name.upper().endswith("_PROXY")}
        return rest | own | {name.lower(): value for name, value in own.items()}

    def accept_listeners(self) -> Path:
        """For a sandbox with its own loopback: the Unix socket that `listen_inside.py` calls."""
        # Not under TMPDIR, which may be longer than a socket's path can be.
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ues-", dir="/tmp"))
        path = Path(folder, "gateway")
        if sys.platform != "win32":
            listener = socket.create_server(str(path), family=socket.AF_UNIX)
            self._serve(listener, self._take_listeners)
        return path

    def _take_listeners(self, handover: socket.socket) -> None:
        if sys.platform != "win32":
            # The order decides where a listener leads, since the sandbox could send any socket.
            for port in self.ports:
                for descriptor in socket.recv_fds(handover, 1, 1)[1]:
                    self._serve(socket.socket(fileno=descriptor), self._handler(port))

    def _handler(self, port: int) -> Callable[[socket.socket], None]:
        if port == self._proxy_port:
            return self._proxy
        return lambda client: _relay(client, (self._local[port], port))

    def _proxy(self, client: socket.socket) -> None:
        head = b""
        while b"\r\n\r\n" not in head and len(head) < _CHUNK_BYTES:
            if not (chunk := client.recv(_CHUNK_BYTES)):
                return
            head += chunk
        method, target, _ = head.decode("latin-1").split(" ", 2)
        address = _address(f"//{target}" if method == "CONNECT" else target)
        if address not in self._allowed:
            client.sendall(_REFUSAL)
        elif method != "CONNECT":
            path = urlsplit(target)._replace(scheme="", netloc="").geturl() or "/"
            _relay(client, address, head.replace(target.encode("latin-1"), path.encode(), 1))
        elif (upstream := getproxies().get("https")) and not proxy_bypass(address[0]):
            _relay(client, _address(upstream), _tunnel_request(address, upstream))
        else:
            _relay(client, address, reply=b"HTTP/1.1 200 OK\r\n\r\n")

    def _serve(self, listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
        def accept() -> None:
            with suppress(OSError):
                while True:
                    _in_background(answer, listener.accept()[0])

        def answer(client: socket.socket) -> None:
            with client, suppress(OSError, ValueError):
                handle(client)

        self._cleanup.callback(listener.close)
        # Closing alone does not wake a thread that waits in `accept`.
        self._cleanup.callback(_shut_down, listener, socket.SHUT_RDWR)
        _in_background(accept)


def _address(url: str) -> Address:
    parts = urlsplit(url if "//" in url else f"http://{url}")
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def _tunnel_request(address: Address, upstream: str) -> bytes:
    """Written afresh, so that the sandbox cannot name another host to the user's proxy."""
    target, proxy = "{}:{}".format(*address), urlsplit(upstream)
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.username:
        login = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode())
        lines.append(f"Proxy-Authorization: Basic {login.decode()}")
    return "\r\n".join([*lines, "", ""]).encode()


def _relay(client: socket.socket, address: Address, first: bytes = b"", reply: bytes = b"") -> None:
    with socket.create_connection(address, _CONNECT_SECONDS) as server:
        server.settimeout(None)
        server.sendall(first)
        client.sendall(reply)
        answering = _in_background(_copy, server, client)
        _copy(client, server)
        answering.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(_CHUNK_BYTES):
            target.sendall(chunk)
    _shut_down(target, socket.SHUT_WR)


def _shut_down(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)


def _in_background(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
