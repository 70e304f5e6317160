"""httpx2 can't cancel an HTTP/2 stream, so no request may go out on one."""

import asyncio
import socket
import threading

import pytest
from hypercorn.asyncio import serve
from hypercorn.config import Config

from streamfold import MisuseError, Model

from .harness import on_its_loop, read_all, text_of, without_aiohttp
from .server import ENDING, text


@pytest.fixture
def http2_server(authority, tmp_path):
    """Gives a URL with TLS, one without, and the HTTP version of each request that came."""
    versions = []

    async def app(scope, receive, send):
        if scope["type"] == "http":
            versions.append(scope["http_version"])
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": text("ok") + ENDING})

    config = Config()
    config.certfile = config.keyfile = str(tmp_path / "server.pem")
    config.graceful_timeout, config.errorlog = 0, None
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(config.certfile)
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    secure, plain = (f"127.0.0.1:{each.getsockname()[1]}" for each in listeners)
    config.bind, config.insecure_bind = (f"fd://{each.detach()}" for each in listeners)
    stop = threading.Event()
    serving = serve(app, config, shutdown_trigger=lambda: asyncio.to_thread(stop.wait))
    thread = threading.Thread(target=asyncio.run, args=[serving])
    thread.start()
    yield f"https://{secure}", f"http://{plain}", versions
    stop.set()
    thread.join()


async def ask(adapter, url, **keywords):
    model = Model("openai-chat", "m", base_url=url)
    return text_of(await read_all(adapter.stream_reply(model, **keywords)))


@without_aiohttp
@pytest.mark.parametrize("uses_tls", [True, False])
@on_its_loop
async def test_a_client_that_speaks_http2_is_refused_every_time(adapter, http2_server, uses_tls):
    *urls, versions = http2_server
    url = urls[not uses_tls]
    client = adapter.client_type(http2=True, http1=uses_tls)
    for _ in range(105):  # More than the 100 streams that a connection may have open.
        with pytest.raises(MisuseError, match=r"HTTP/2.*without http2=True"):
            await ask(adapter, url, client=client)
    assert versions == []
    response = client.get(url)  # The client is still good for the caller's own requests.
    response = await response if asyncio.iscoroutine(response) else response
    assert (response.status_code, versions) == (200, ["2"])
    await adapter.close(client)


@without_aiohttp
@on_its_loop
async def test_the_same_client_works_where_it_speaks_http1(adapter, http2_server):
    _, plain, versions = http2_server
    client = adapter.client_type(http2=True)
    assert (await ask(adapter, plain, client=client), versions) == ("ok", ["1.1"])
    await adapter.close(client)


@without_aiohttp
@on_its_loop
async def test_the_default_client_never_offers_http2(adapter, http2_server):
    secure, _, versions = http2_server
    assert await ask(adapter, secure, options={"extra_headers": {"connection": "close"}}) == "ok"
    assert versions == ["1.1"]
