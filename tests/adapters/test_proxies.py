"""The default client behind proxies and TLS. Only a loopback proxy ever sees a server's name."""

import asyncio
import base64
import struct
from contextlib import suppress
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest

from streamfold import MisuseError, Model, Timeouts, TransportError, TruncatedError
from streamfold_io._http import routes

from .harness import KEY, eventually, first_text, on_its_loop, read_all, text_of, without_aiohttp
from .server import Server, answer, drop, head, send, stall, text

REMOTE = Model("openai-chat", "m", base_url="https://model.invalid", api_key=KEY)


async def ask(adapter, model=REMOTE, **keywords):
    return text_of(await read_all(adapter.stream_reply(model, retries=0, **keywords)))


async def relay(reader, writer, server):
    """Join a proxy's client to `server`, whatever it asked for."""

    async def copy(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.transport.abort()

    upstream = await asyncio.open_connection("127.0.0.1", urlsplit(server.url).port)
    try:
        await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))
    finally:
        upstream[1].transport.abort()
    raise ConnectionError


def tunnel(server):
    return [
        lambda peer: peer.write(b"HTTP/1.1 200 Connected\r\n\r\n"),
        lambda peer: relay(peer.reader, peer.writer, server),
    ]


class SocksProxy(Server):
    """Takes a login and a host's name, as in RFC 1928 and 1929."""

    upstream = None

    async def _read_request(self, reader, writer):
        async def field():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await reader.readexactly(1), await field()
        writer.write(b"\x05\x02")
        _, user, password = await reader.readexactly(1), await field(), await field()
        writer.write(b"\x01\x00")
        _, host, port = await reader.readexactly(4), await field(), await reader.readexactly(2)
        self.requests.append((user, password, host, *struct.unpack(">H", port)))
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await relay(reader, writer, self.upstream)


@without_aiohttp
@pytest.mark.parametrize("scheme", ["http", "https"])
@on_its_loop
async def test_a_tunnel_is_kept_and_closes_early(adapter, tls, tls_server, monkeypatch, scheme):
    with Server(tls if scheme == "https" else None) as proxy:
        proxy.play(tunnel(tls_server))
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:p%40ss@"))
        tls_server.play(answer("a"), answer("b"), [head(), send(text("c")), stall])
        assert [await ask(adapter), await ask(adapter)] == ["a", "b"]
        stream = adapter.stream_reply(REMOTE)
        await first_text(stream)

        async def read_until_closed():
            with pytest.raises(TruncatedError, match="closed"):
                await anext(stream)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read_until_closed)
            await anyio.sleep(0.02)
            await stream.aclose()
        await eventually(tls_server.all_closed)
    [connect] = proxy.requests
    login = base64.b64decode(connect.headers["proxy-authorization"].removeprefix("Basic "))
    assert (connect.target, login) == ("model.invalid:443", b"me:p@ss")
    assert KEY not in repr(connect)
    sent = tls_server.requests[0].headers
    assert (sent["host"], "proxy-authorization" in sent) == ("model.invalid", False)


@without_aiohttp
@on_its_loop
async def test_a_socks_proxy(adapter, tls_server, monkeypatch):
    pytest.importorskip("socksio")
    with SocksProxy() as proxy:
        proxy.upstream = tls_server
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http://", "socks5h://me:pass@"))
        tls_server.play(answer("ok"))
        assert [await ask(adapter), await ask(adapter)] == ["ok", "ok"]
    assert proxy.requests == [(b"me", b"pass", b"model.invalid", 443)]


@without_aiohttp
@pytest.mark.usefixtures("tls")
@pytest.mark.parametrize("greeting", [b"", b"\x05\xff", b"HTTP/1.1 400"])
@on_its_loop
async def test_a_failed_socks_handshake_leaves_no_socket(adapter, server, monkeypatch, greeting):
    async def greet(reader, writer):
        writer.write(greeting)
        await reader.read()
        raise ConnectionError

    pytest.importorskip("socksio")
    server._read_request = greet
    monkeypatch.setenv("ALL_PROXY", server.url.replace("http", "socks5"))
    with pytest.raises(TransportError):
        await ask(adapter, timeouts=Timeouts(connect=0.1, silence=0.2))
    await eventually(server.all_closed)


@without_aiohttp
@on_its_loop
async def test_a_certificate_for_another_name_is_refused(adapter, server, tls_server, monkeypatch):
    server.play(tunnel(tls_server))
    monkeypatch.setenv("HTTPS_PROXY", server.url)
    with pytest.raises(TransportError, match="CERTIFICATE_VERIFY_FAILED"):
        await ask(adapter, Model("openai-chat", "m", base_url="https://other.invalid"))
    assert tls_server.requests == []
    await eventually(server.all_closed)


@without_aiohttp
@pytest.mark.usefixtures("tls")
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([head(407), stall], httpx2.ProxyError),
        ([tunnel(None)[0], drop], httpx2.ConnectError),
        ([tunnel(None)[0], stall], httpx2.ConnectTimeout),
    ],
    ids=["refused", "dropped", "no handshake"],
)
@on_its_loop
async def test_a_tunnel_that_fails_names_the_proxy(adapter, server, monkeypatch, script, cause):
    server.play(script)
    monkeypatch.setenv("HTTPS_PROXY", server.url)
    with pytest.raises(TransportError, match="a proxy is set in HTTPS_PROXY") as caught:
        await ask(adapter, timeouts=Timeouts(connect=0.2 if cause is httpx2.ConnectTimeout else 10))
    assert type(caught.value.__cause__) is cause
    await eventually(server.all_closed)


@without_aiohttp
@on_its_loop
async def test_a_port_that_speaks_no_tls_is_a_failed_connection(adapter, tls, server):
    async def greet(reader, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        await reader.read()
        raise ConnectionError

    server._read_request = greet
    model = Model("openai-chat", "m", base_url=server.url.replace("http", "https"))
    with pytest.raises(TransportError) as caught:
        await ask(adapter, model, timeouts=Timeouts(connect=0.3))
    assert isinstance(caught.value.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
    await eventually(server.all_closed)


@pytest.mark.parametrize(
    ("url", "exempt", "proxied"),
    [
        (
            "https://llm.corp.test",
            "* corp.test .corp.test *.corp.test LLM.corp.test a,corp.test:443 https://corp.test",
            "orp.test m.corp.test llm.corp.test:80 http://llm.corp.test 10.0.0.0/8 , .",
        ),
        (
            "http://10.1.2.3:8000",
            "10.1.2.3 10.0.0.0/8 10.1.2.3:8000",
            "10.2.0.0/16 10.1.2.3:80 ::/0",
        ),
        ("http://[fd00::1]:8000", "fd00::1 [fd00::1] fd00::/8 [fd00::1]:8000", "fd00::2 0.0.0.0/0"),
    ],
)
def test_no_proxy(monkeypatch, url, exempt, proxied):
    def proxy_for(entries):
        monkeypatch.setenv("NO_PROXY", entries.replace(",", " , "))
        return routes.find_route(url)[1].proxy

    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    assert [entries for entries in exempt.split() if proxy_for(entries)] == []
    assert {proxy_for(entries) for entries in proxied.split()} == {"http://proxy.invalid:3128"}


@pytest.mark.parametrize("proxy", ["http://", "http://a..b", "127.0.0.1:99999", "127.0.0.1:0"])
def test_a_proxy_with_no_address_is_named(monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    with pytest.raises(MisuseError, match="proxy in http_proxy:"):
        routes.find_route("http://model.invalid")[1].connect(None, None)


def test_stale_certificates_are_named_for_a_proxy_too(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "https://proxy.invalid")
    monkeypatch.setenv("SSL_CERT_FILE", "/no/such/file.pem")
    with pytest.raises(MisuseError, match="of SSL_CERT_FILE"):
        routes.find_route("http://model.invalid")[1].connect(None, None)
