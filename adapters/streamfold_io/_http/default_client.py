"""The transports for a call that names no client: httpcore2's connections, on our own sockets.

httpcore2's pool walks all its connections at the start and end of each request, which is quadratic
for many streams at once. So it only makes the connections here. An attempt has one to itself, and
only idle ones are pooled. The proxy and the certificates are those that the environment names.
"""

import atexit
import functools
import importlib.util
import ipaddress
import os
import re
import socket
import ssl
import threading
from collections.abc import AsyncGenerator, Generator, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, aclosing, closing, contextmanager, suppress
from typing import Any, Self
from urllib.request import getproxies

import attrs
import httpcore2
import httpx2
from anyio.lowlevel import current_token

from streamfold import MisuseError, find_secrets

from ..transport import AsyncResponse, Attempt, Response
from .over_httpx2 import HTTPX2Errors, decompress, decompress_async, parse_url, sending, shut_down

_MAX_IDLE_CONNECTIONS = 100
_HEADERS = {"accept": "*/*", "user-agent": "streamfold"}
# Seconds until the first probe, as macOS and the others call it; seconds between probes; and
# probes. A NAT may forget a silent connection after a few minutes, while a model still thinks.
_KEEP_ALIVE = {"TCP_KEEPALIVE": 60, "TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}
_IDLE_SECONDS = 5.0
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# RFC 6761's names, and those in the hosts files of Debian and Red Hat.
_LOOPBACK_NAME = re.compile(
    r"(.+\.)?localhost|localhost[46]?(\.localdomain[46]?)?|ip6-(localhost|loopback)"
)


@attrs.frozen(repr=False)
class Route:
    """All that a connection is made from, so one connection can serve equal routes."""

    origin: httpcore2.Origin
    authority: str
    """The value of the `Host` header."""
    proxy: str | None
    """The proxy's URL, if one is set for this server. It may hold a login."""
    cert_file: str | None
    cert_dir: str | None

    def connect(self, pool_type: Any, backend: object) -> Any:
        """A connection that opens on first use. Raises `MisuseError` for an unusable variable."""
        proxy = None
        if self.proxy is not None:
            for url in _proxy_variables().values():
                _read_proxy(url)
            given = _read_proxy(self.proxy)
            context = self._tls_context_for(given.url.raw_scheme)
            proxy = httpcore2.Proxy(_for_httpcore2(given.url), given.raw_auth, ssl_context=context)
        context = self._tls_context_for(self.origin.scheme)
        maker = pool_type(context, proxy, keepalive_expiry=_IDLE_SECONDS, network_backend=backend)
        return maker.create_connection(self.origin)

    def _tls_context_for(self, scheme: bytes) -> ssl.SSLContext | None:
        return _tls_context(self.cert_file, self.cert_dir) if scheme == b"https" else None


class DefaultTransport(HTTPX2Errors):
    def send(self, attempt: Attempt) -> Response:
        pool = _process_pool(os.getpid())
        url, route = find_route(attempt.url)
        while True:  # Until a connection takes the request. The server may have closed a kept one.
            with ExitStack() as cleanup, suppress(httpcore2.ConnectionNotAvailable):
                link = pool.take(route) or _BlockingLink(route, httpcore2.ConnectionPool)
                cleanup.callback(pool.give_back, link)
                link.limit_reads(None)
                attempt.on_interrupt(link.interrupt)
                cleanup.callback(attempt.on_interrupt, None)
                with _prepare(attempt, url, route, attempt.timeouts.read) as request:
                    response = link.connection.handle_request(request)
                cleanup.callback(response.close)
                chunks = _read(response.stream)
                cleanup.callback(chunks.close)
                headers = httpx2.Headers(response.headers)
                body, close = decompress(chunks, headers), cleanup.pop_all().close
                return Response(response.status, headers, body, close, limit_reads=link.limit_reads)


class AsyncDefaultTransport(HTTPX2Errors):
    async def send(self, attempt: Attempt) -> AsyncResponse:
        pool = await _loop_pool()
        url, route = find_route(attempt.url)
        while True:
            async with AsyncExitStack() as cleanup:
                cleanup.enter_context(suppress(httpcore2.ConnectionNotAvailable))
                link = pool.take(route) or _AsyncLink(route, httpcore2.AsyncConnectionPool)
                cleanup.callback(pool.give_back, link)
                with _prepare(attempt, url, route, None) as request:  # The driver times the reads.
                    response = await link.connection.handle_async_request(request)
                cleanup.push_async_callback(response.aclose)
                chunks = _read_async(response.stream)
                cleanup.push_async_callback(chunks.aclose)
                headers = httpx2.Headers(response.headers)
                body = decompress_async(chunks, headers, cleanup)
                return AsyncResponse(response.status, headers, body, cleanup.pop_all().aclose)


@contextmanager
def _prepare(
    attempt: Attempt, url: httpcore2.URL, route: Route, read_timeout: float | None
) -> Iterator[httpcore2.Request]:
    """Gives the request to send inside the block."""
    length = str(len(attempt.body))
    headers = {"host": route.authority, "content-length": length, **_HEADERS, **attempt.headers}
    timeouts = {"connect": attempt.timeouts.connect, "read": read_timeout, "write": read_timeout}
    request = httpcore2.Request(
        b"POST",
        url,
        headers=[(name.encode(), text.encode()) for name, text in headers.items()],
        content=attempt.body,
        extensions={"timeout": timeouts},
    )
    if proxy := route.proxy or "":
        attempt.hide(proxy, ())

    def secrets() -> tuple[str, ...]:
        return find_secrets(attempt.url, attempt.headers.items()) + find_secrets(proxy, ())

    with sending(secrets), _as_httpx2_errors(route.proxy):
        yield request


def _read(body: Iterable[bytes]) -> Generator[bytes]:
    with _as_httpx2_errors():
        yield from body


async def _read_async(body: Any) -> AsyncGenerator[bytes]:
    with _as_httpx2_errors():
        async with aclosing(aiter(body)) as chunks:
            async for chunk in chunks:
                yield chunk


@contextmanager
def _as_httpx2_errors(proxy: str | None = None) -> Iterator[None]:
    """A caller sees the same classes as on a client of its own. They have httpcore2's names."""
    try:
        yield
    except (
        httpcore2.NetworkError,
        httpcore2.ProtocolError,
        httpcore2.ProxyError,
        httpcore2.TimeoutException,
    ) as cause:
        error = getattr(httpx2, type(cause).__name__, httpx2.TransportError)(str(cause))
        if proxy is not None:
            error.add_note(f"a proxy is set in {name_proxy(proxy)}")
        raise error from cause


class _Link:
    """One of httpcore2's connections, and its network back end, which holds the socket.

    Through that it is closed, since httpcore2 leaves it open when a SOCKS handshake fails.
    """

    _stream: Any = httpcore2.NetworkStream()  # Until it connects, one that has no socket.

    def __init__(self, route: Route, pool_type: type) -> None:
        self.route = route
        self.connection = route.connect(pool_type, backend=self)

    def close(self) -> None:
        """It never waits, so no cancellation can leave a socket open."""
        if hasattr(self._stream, "abort"):  # asyncio must hear of it first.
            self._stream.abort()
        elif (opened := self._stream.get_extra_info("socket")) is not None:
            opened.close()

    def _hold(self, stream: Any) -> None:
        self._stream, opened = stream, stream.get_extra_info("socket")
        with suppress(OSError):  # It has closed already, and the request will say so.
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEP_ALIVE.items():
                if hasattr(socket, name):
                    opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


class _AsyncLink(_Link):
    async def connect_tcp(self, *arguments: Any, **keywords: Any) -> Any:
        import asyncio  # Here, so that sync code starts sooner.

        from .asyncio_backend import connect_tcp

        is_asyncio = isinstance(current_token().native_token, asyncio.AbstractEventLoop)
        connect = connect_tcp if is_asyncio else httpcore2.TrioBackend().connect_tcp
        self._hold(await connect(*arguments, **keywords))
        return self._stream


class _BlockingLink(_Link):
    """It is its connection's network stream too, so that another thread can interrupt it."""

    _read_timeout: float | None = None
    _is_interrupted = False
    _unsent = b""

    def interrupt(self) -> None:
        self._is_interrupted = True  # For a socket that is still connecting.
        if (opened := self._stream.get_extra_info("socket")) is not None:
            shut_down(opened)

    def limit_reads(self, seconds: float | None) -> None:
        """httpcore2 itself fixes the time-out of a body's reads when the body begins."""
        self._read_timeout = seconds

    def connect_tcp(self, *arguments: Any, **keywords: Any) -> Self:
        self._hold(httpcore2.SyncBackend().connect_tcp(*arguments, **keywords))
        return self

    def start_tls(self, *arguments: Any, **keywords: Any) -> Self:
        self._stream = self._stream.start_tls(*arguments, **keywords)
        return self

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """Held until the next read, so that a request's head and body take one send."""
        self._unsent += buffer

    def read(self, max_bytes: int, timeout: float | None = None) -> Any:
        if unsent := self._unsent:
            self._unsent = b""
            if self._is_interrupted:
                raise ConnectionAbortedError("the stream was closed")
            with suppress(httpcore2.WriteError):  # The server may have answered early, as with 413.
                self._stream.write(unsent, timeout)
        return self._stream.read(max_bytes, self._read_timeout or timeout)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class _Pool:
    """The idle connections, oldest first.

    There is no lock, since a finalizer may give a connection back at any point in any thread. A
    connection belongs to whoever pops it from the dict.
    """

    def __init__(self) -> None:
        self._idle: dict[_Link, bool] = {}
        self._capacity = _MAX_IDLE_CONNECTIONS

    def take(self, route: Route) -> Any:
        for link in reversed(self._idle.copy()):
            is_usable = link.route == route and not link.connection.has_expired()
            if is_usable and self._idle.pop(link, False):
                return link
        return None

    def give_back(self, link: _Link) -> None:
        if link.connection.is_available():
            self._idle[link] = True
            self._evict()
        else:
            link.close()

    def close(self) -> None:
        """Connections that are still in use close as they come back."""
        self._capacity = 0
        self._evict()

    def _evict(self) -> None:
        for link in self._idle.copy():
            if len(self._idle) <= self._capacity and not link.connection.has_expired():
                break
            if self._idle.pop(link, False):
                link.close()


@functools.cache
def _process_pool(process_id: int) -> _Pool:
    """One for each process: a forked child must not write to its parent's connections."""
    pool = _Pool()
    atexit.register(pool.close)
    return pool


_thread = threading.local()


async def _loop_pool() -> _Pool:
    """Each thread has the pool of the event loop that last ran in it."""
    owner = (os.getpid(), current_token().native_token)
    if getattr(_thread, "owner", None) != owner:
        pool = _Pool()
        _thread.owner, _thread.pool, _thread.keeper = owner, pool, _keep_until_shutdown(pool)
        await anext(_thread.keeper)
    return _thread.pool  # type: ignore[no-any-return]


async def _keep_until_shutdown(pool: _Pool) -> AsyncGenerator[None]:
    """asyncio and trio have one exit hook in common: both close suspended async generators."""
    with closing(pool):
        yield


def find_route(address: str) -> tuple[httpcore2.URL, Route]:
    """The URL as httpcore2 takes it, and the way there that the environment gives now."""
    url, authority, is_local = _read_address(address)
    proxies = {} if is_local else getproxies()
    proxy = proxies.get(url.scheme.decode()) or proxies.get("all")
    exemptions = proxies.get("no", "").lower().split(",")
    if proxy is not None:
        is_exempt = any(_matches(entry.strip(), url.origin) for entry in exemptions)
        proxy = None if is_exempt else _with_scheme(proxy)
    certificates = map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    return url, Route(url.origin, authority, proxy, *certificates)


@functools.lru_cache(maxsize=64)
def _read_address(address: str) -> tuple[httpcore2.URL, str, bool]:
    url = parse_url(address)
    return _for_httpcore2(url), url.netloc.decode(), _is_this_machine(url.raw_host.decode())


def _for_httpcore2(url: httpx2.URL) -> httpcore2.URL:
    return httpcore2.URL(scheme=url.scheme, host=url.raw_host, port=url.port, target=url.raw_path)


def _matches(entry: str, origin: httpcore2.Origin) -> bool:
    """Whether an entry of `NO_PROXY` names the server.

    Entries look like `*`, `corp.test`, `*.corp.test`, `llm:8000`, `http://llm` or `10.0.0.0/8`.
    """
    scheme, _, name = entry.removesuffix("/").rpartition("://")
    if scheme not in ("", "all", origin.scheme.decode()):
        return False
    host = origin.host.decode()
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False)
    with_port = f"[{host}]:{origin.port}" if ":" in host else f"{host}:{origin.port}"
    ending = "." + name.lstrip("*.")
    return name == "*" or any(f".{each}".endswith(ending) for each in (host.rstrip("."), with_port))


def _is_this_machine(host: str) -> bool:
    """A proxy could not reach it, and must not see what was meant to stay here."""
    host = host.removesuffix(".")
    if _LOOPBACK_NAME.fullmatch(host) or host == socket.gethostname().lower():
        return True
    try:
        # inet_aton also reads short forms, such as 127.1.
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (ValueError, OSError):
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified  # OLLAMA_HOST is often 0.0.0.0.


def name_proxy(proxy: str) -> str:
    """Where the proxy was set."""
    names = [name for name, url in _proxy_variables().items() if url == proxy]
    return " and ".join(names) or "the system settings"


def _proxy_variables() -> dict[str, str]:
    return {
        name: _with_scheme(url)
        for name, url in os.environ.items()
        if url and name.upper() in _PROXY_VARIABLES
    }


def _read_proxy(text: str) -> httpx2.Proxy:
    with suppress(ValueError, httpx2.InvalidURL, MisuseError):  # They quote the password.
        proxy = httpx2.Proxy(text)
        url = parse_url(text)
        lacks_socks = url.scheme.startswith("socks") and not importlib.util.find_spec("socksio")
        if url.host and (url.port is None or 0 < url.port < 65536) and not lacks_socks:
            return proxy
    raise MisuseError(
        f"cannot use the proxy in {name_proxy(text)}: it must be an http://, https:// or "
        "socks5:// URL, and the last needs pip install 'httpx2[socks]'"
    )


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


@functools.lru_cache(maxsize=1)
def _tls_context(file: str | None, folders: str | None) -> ssl.SSLContext:
    """Loading certificates takes tens of milliseconds, so it happens once for these settings."""
    # httpx2 reads the folders only without a file, and OpenSSL only during a handshake.
    if folders and not file and not any(map(os.path.isdir, folders.split(os.pathsep))):
        raise MisuseError(
            f"cannot load the certificates of SSL_CERT_DIR ({folders}): no such directory"
        )
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        source = f"SSL_CERT_FILE ({file})" if file else "the system"
        raise MisuseError(f"cannot load the certificates of {source}: {error}") from error
