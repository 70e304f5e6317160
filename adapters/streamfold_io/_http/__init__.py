"""The HTTP beneath the adapters. No HTTP library is imported until a call needs it.

`default_client`, `over_httpx2` and `over_aiohttp` are the transports. The default client gets its
proxy and certificates from `routes`, and its sockets from `backends`. `credentials` signs requests
for the clouds.
"""

import inspect
import sys
from typing import Any

from streamfold import MisuseError

from ..transport import AsyncClient, AsyncTransport, Client, Transport
from .credentials import choose_signer

__all__ = ["AsyncClient", "Client", "as_async_transport", "as_transport", "choose_signer"]


def as_transport(client: Any) -> Transport:
    """The transport for the `client=` of a sync call."""
    if client is None:
        from .default_client import DefaultTransport

        return DefaultTransport()
    if _is_instance(client, "httpx2", "Client"):
        from .over_httpx2 import HTTPX2Transport

        return HTTPX2Transport(client)
    _check_transport(client, "an httpx2.Client or a Transport", is_async=False)
    return client  # type: ignore[no-any-return]


def as_async_transport(client: Any) -> AsyncTransport:
    """The transport for the `client=` of an async call."""
    if client is None:
        from .default_client import AsyncDefaultTransport

        return AsyncDefaultTransport()
    if _is_instance(client, "httpx2", "AsyncClient"):
        from .over_httpx2 import AsyncHTTPX2Transport

        return AsyncHTTPX2Transport(client)
    if _is_instance(client, "aiohttp", "ClientSession"):
        from .over_aiohttp import AiohttpTransport

        return AiohttpTransport(client)
    kinds = "an httpx2.AsyncClient, an aiohttp.ClientSession or an AsyncTransport"
    _check_transport(client, kinds, is_async=True)
    return client  # type: ignore[no-any-return]


def _is_instance(client: object, library: str, class_name: str) -> bool:
    """Whoever has a library's client has imported the library."""
    return isinstance(client, getattr(sys.modules.get(library), class_name, ()))


def _check_transport(client: Any, kinds: str, *, is_async: bool) -> None:
    send = getattr(client, "send", None)
    has_shape = callable(send) and isinstance(getattr(client, "failures", None), tuple)
    if not has_shape or inspect.iscoroutinefunction(send) != is_async:
        given = type(client)
        raise MisuseError(
            f"client must be {kinds} (see streamfold_io.transport), "
            f"not {given.__module__}.{given.__name__}"
        )
