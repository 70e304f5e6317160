"""The HTTP beneath the adapters. No HTTP library is imported until a call needs it.

`default_client`, `over_httpx2` and `over_aiohttp` are the transports. `credentials` signs requests
for the clouds.
"""

import inspect
import sys
from typing import Any

from streamfold import MisuseError


def as_transport(client: Any, *, is_async: bool) -> Any:
    """The transport for a call's `client=`."""
    if client is None:
        from .default_client import AsyncDefaultTransport, DefaultTransport

        return AsyncDefaultTransport() if is_async else DefaultTransport()
    if _is_instance(client, "httpx2", "AsyncClient" if is_async else "Client"):
        from .over_httpx2 import AsyncHTTPX2Transport, HTTPX2Transport

        return AsyncHTTPX2Transport(client) if is_async else HTTPX2Transport(client)
    if is_async and _is_instance(client, "aiohttp", "ClientSession"):
        from .over_aiohttp import AiohttpTransport

        return AiohttpTransport(client)
    send = getattr(client, "send", None)
    has_shape = callable(send) and isinstance(getattr(client, "failures", None), tuple)
    if has_shape and inspect.iscoroutinefunction(send) == is_async:
        return client
    kinds = "an httpx2.Client or a Transport"
    if is_async:
        kinds = "an httpx2.AsyncClient, an aiohttp.ClientSession or an AsyncTransport"
    given = f"{type(client).__module__}.{type(client).__name__}"
    raise MisuseError(f"client must be {kinds} (see streamfold_io.transport), not {given}")


def _is_instance(client: object, library: str, class_name: str) -> bool:
    """Whoever has a library's client has imported the library."""
    return isinstance(client, getattr(sys.modules.get(library), class_name, ()))
