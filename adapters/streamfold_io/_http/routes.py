"""The way to a server: through which proxy, and trusting which certificates.

Both come from the environment, as it is when the request is sent.
"""

import functools
import importlib.util
import ipaddress
import os
import re
import socket
import ssl
from contextlib import suppress
from typing import Any
from urllib.request import getproxies

import attrs
import httpcore2
import httpx2

from streamfold import MisuseError

from .common import parse_url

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
    proxy: str | None
    """The proxy's URL, if one is set for this server. It may hold a login."""
    cert_file: str | None
    cert_dir: str | None

    def connect(self, pool_type: Any, backend: object) -> Any:
        """A connection that opens on first use. Raises `MisuseError` for an unusable variable."""
        proxy = self._proxy_for_httpcore2()
        context = self._tls_context_for(self.origin.scheme)
        maker = pool_type(context, proxy, keepalive_expiry=_IDLE_SECONDS, network_backend=backend)
        return maker.create_connection(self.origin)

    def _proxy_for_httpcore2(self) -> httpcore2.Proxy | None:
        if self.proxy is None:
            return None
        proxy = _read_proxy(self.proxy)
        context = self._tls_context_for(proxy.url.raw_scheme)
        return httpcore2.Proxy(_for_httpcore2(proxy.url), proxy.raw_auth, ssl_context=context)

    def _tls_context_for(self, scheme: bytes) -> ssl.SSLContext | None:
        if scheme != b"https":
            return None
        shared = _shared_tls_context(self.cert_file, self.cert_dir)
        # On macOS and Windows, a context is truststore's, and holds a lock through each handshake.
        # It loads no certificates itself, so each connection can have its own.
        if type(shared).__module__.startswith("truststore"):
            return httpx2.create_ssl_context()
        return shared


def find_route(address: str) -> tuple[httpx2.URL, Route]:
    """The parsed URL, and the way there that the environment gives now."""
    url, origin, is_local = _read_address(address)
    proxy = None if is_local else _find_proxy(origin)
    cert_file = os.environ.get("SSL_CERT_FILE")
    cert_dir = os.environ.get("SSL_CERT_DIR")
    return url, Route(origin, proxy, cert_file, cert_dir)


@functools.lru_cache(maxsize=64)
def _read_address(address: str) -> tuple[httpx2.URL, httpcore2.Origin, bool]:
    url = parse_url(address)
    return url, _for_httpcore2(url).origin, _is_this_machine(url.raw_host.decode())


def _for_httpcore2(url: httpx2.URL) -> httpcore2.URL:
    return httpcore2.URL(scheme=url.scheme, host=url.raw_host, port=url.port, target=url.raw_path)


def _find_proxy(origin: httpcore2.Origin) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(origin.scheme.decode()) or proxies.get("all")
    if proxy is None:
        return None
    exemptions = proxies.get("no", "").lower().split(",")
    if any(_is_exempted_by(entry.strip(), origin) for entry in exemptions):
        return None
    return _with_scheme(proxy)


def _is_exempted_by(entry: str, origin: httpcore2.Origin) -> bool:
    """Whether an entry of `NO_PROXY` names the server.

    Entries look like `*`, `corp.test`, `*.corp.test`, `llm:8000`, `http://llm` or `10.0.0.0/8`.
    """
    scheme, _, name = entry.removesuffix("/").rpartition("://")
    if scheme not in ("", "all", origin.scheme.decode()):
        return False
    if name == "*":
        return True
    host = origin.host.decode()
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False)
    with_port = f"[{host}]:{origin.port}" if ":" in host else f"{host}:{origin.port}"
    ending = "." + name.lstrip("*.")
    return any(f".{each}".endswith(ending) for each in (host.rstrip("."), with_port))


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
        has_usable_port = url.port is None or 0 < url.port < 65536
        if url.host and has_usable_port and not lacks_socks:
            return proxy
    raise MisuseError(
        f"cannot use the proxy in {name_proxy(text)}: it must be an http://, https:// or "
        "socks5:// URL, and the last needs pip install 'httpx2[socks]'"
    )


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


@functools.lru_cache(maxsize=1)
def _shared_tls_context(file: str | None, folders: str | None) -> ssl.SSLContext:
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
