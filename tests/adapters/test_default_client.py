"""Our client and the caller's among proxies, forks, busy threads and tools that patch httpx2."""

import asyncio
import multiprocessing
import os
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp
import anyio
import httpx2
import pytest
import trustme
import truststore
import vcr
from opentelemetry.instrumentation import httpx as instrumentation
from opentelemetry.sdk.trace import TracerProvider
from vcr.errors import CannotOverwriteExistingCassetteException

from streamfold import Model, ProviderError, Timeouts, TransportError, TruncatedError
from streamfold_io._http import routes

from .harness import (
    ADAPTERS,
    chat_model,
    eventually,
    first_text,
    on_its_loop,
    read_all,
    text_of,
    without_aiohttp,
)
from .server import ENDING, PATIENCE, Server, answer, head, send, stall, text, until

forks = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


async def ask(adapter, model, **keywords):
    return text_of(await read_all(adapter.stream_reply(model, retries=0, **keywords)))


def whole_response(words):
    body = text(words) + ENDING
    return b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)


def writes(*pieces):
    """Each piece is a TLS record of its own, and all of them leave in one packet."""

    async def step(peer):
        opened = peer.writer.get_extra_info("socket")
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        for piece in pieces:
            peer.writer.write(piece)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)

    return step


@asynccontextmanager
async def own_client(adapter):
    """The caller's client, which trusts what the default client does."""
    context = ssl.create_default_context(cafile=os.environ.get("SSL_CERT_FILE"))
    if adapter is ADAPTERS["aiohttp"]:
        client = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=context))
    else:
        client = adapter.client_type(verify=context)
    try:
        yield client
    finally:
        await adapter.close(client)


FIRST = whole_response("first")
corks = pytest.mark.skipif(not hasattr(socket, "TCP_CORK"), reason="needs Linux's TCP_CORK")


@corks
@without_aiohttp
@pytest.mark.parametrize("uses_tls", [False, True])
@pytest.mark.parametrize(
    "pieces",
    [(FIRST + FIRST,), (FIRST, FIRST), (FIRST + FIRST[:30],), (FIRST, b"junk")],
    ids=["twice in one write", "twice in two", "and a part", "and junk"],
)
@on_its_loop
async def test_stray_bytes_never_reach_the_next_call(adapter, tls, uses_tls, pieces):
    with Server(tls if uses_tls else None) as server:
        server.play([writes(*pieces)], answer("second"), answer("third"))
        answers = [await ask(adapter, chat_model(server)) for _ in range(3)]
    assert answers == ["first", "second", "third"]
    assert server.accepted == 2


@corks
@pytest.mark.parametrize("uses_tls", [False, True])
@pytest.mark.parametrize(
    "pieces",
    [(FIRST + FIRST,), (FIRST, FIRST), (FIRST + FIRST[:30],)],
    ids=["twice in one write", "twice in two", "and a part"],
)
@on_its_loop
async def test_stray_bytes_never_reach_an_own_clients_next_call(adapter, tls, uses_tls, pieces):
    with Server(tls if uses_tls else None) as server:
        server.play([writes(*pieces)], answer("second"), answer("third"))
        async with own_client(adapter) as client:
            answers = [await ask(adapter, chat_model(server), client=client) for _ in range(3)]
    assert answers == ["first", "second", "third"]
    assert server.accepted <= 2


@on_its_loop
async def test_a_response_that_comes_to_an_idle_connection_is_no_reply(adapter, server, model):
    is_idle, was_repeated = threading.Event(), threading.Event()

    async def write_twice(peer):
        await peer.write(FIRST)
        await until(is_idle.is_set)(peer)
        await peer.write(FIRST)
        was_repeated.set()

    server.play([write_twice], answer("second"))
    async with own_client(adapter) as client:
        assert await ask(adapter, model, client=client) == "first"
        is_idle.set()
        await eventually(was_repeated.is_set)
        await anyio.sleep(0.01)  # A turn of the event loop, in which aiohttp reads it.
        assert await ask(adapter, model, client=client) == "second"


def test_stray_bytes_are_found_when_an_event_hook_has_read_the_response(server, model):
    server.play([lambda peer: peer.write(FIRST + FIRST)], answer("second"))
    with httpx2.Client(event_hooks={"response": [httpx2.Response.read]}) as client:
        keywords = {"model": model, "messages": "Hi", "client": client}
        replies = [ADAPTERS["sync"].module.stream_reply(**keywords).result() for _ in range(3)]
    assert [reply.text for reply in replies] == ["first", "second", "second"]
    assert server.accepted == 2


@without_aiohttp
@on_its_loop
async def test_the_bytes_before_a_bad_chunk_are_not_lost(adapter, server, model):
    good = text("kept")
    server.play([head(), lambda peer: peer.write(b"%x\r\n%b\r\nzz\r\n" % (len(good), good)), stall])
    stream = adapter.stream_reply(model)
    with pytest.raises(TruncatedError) as caught:
        await read_all(stream)
    assert stream.reply.text == "kept"
    assert isinstance(caught.value.__cause__, httpx2.RemoteProtocolError)


@without_aiohttp
@on_its_loop
async def test_vcrpy_records_replays_and_refuses(adapter, server, model, tmp_path):
    cassette = str(tmp_path / "cassette.yaml")
    server.play(answer("recorded"), answer("live"))
    with vcr.use_cassette(cassette, record_mode="none"):
        with pytest.raises(CannotOverwriteExistingCassetteException):
            await ask(adapter, model)
        assert server.accepted == 0
    with vcr.use_cassette(cassette, record_mode="once"):
        assert await ask(adapter, model) == "recorded"
    with vcr.use_cassette(cassette, record_mode="none"):
        assert await ask(adapter, model) == "recorded"
    assert await ask(adapter, model) == "live"
    assert (len(server.requests), server.accepted) == (2, 1)


@pytest.mark.skipif(
    not hasattr(instrumentation, "HTTPX2ClientInstrumentor"),
    reason="the instrumentation for this old opentelemetry-api knows no httpx2",
)
@without_aiohttp
@on_its_loop
async def test_opentelemetry_adds_its_header_and_connections_are_still_kept(adapter, server, model):
    server.play(answer("ok"))
    instrumentor = instrumentation.HTTPX2ClientInstrumentor()
    instrumentor.instrument(tracer_provider=TracerProvider())
    try:
        assert await ask(adapter, model) == "ok"
    finally:
        instrumentor.uninstrument()
    assert await ask(adapter, model) == "ok"
    assert ["traceparent" in request.headers for request in server.requests] == [True, False]
    assert server.accepted == 1


@contextmanager
def forked_child():
    """A process that holds a copy of every open socket."""
    context = multiprocessing.get_context("fork")
    may_end = context.Event()
    child = context.Process(target=may_end.wait)
    child.start()
    try:
        yield
    finally:
        may_end.set()
        child.join(PATIENCE)


@forks
@without_aiohttp
@pytest.mark.parametrize("uses_tls", [False, True])
@on_its_loop
async def test_closing_stops_the_model_after_a_fork(adapter, tls, uses_tls):
    with Server(tls if uses_tls else None) as server:
        server.play([head(), send(text("a")), stall])
        stream = adapter.stream_reply(chat_model(server))
        await first_text(stream)
        with forked_child():
            await stream.aclose()
            await eventually(server.all_closed)


@forks
@pytest.mark.parametrize("uses_tls", [False, True])
@on_its_loop
async def test_closing_stops_the_model_after_a_fork_on_an_own_client(adapter, tls, uses_tls):
    with Server(tls if uses_tls else None) as server:
        server.play(answer("kept"), [head(), send(text("a")), stall])
        async with own_client(adapter) as client:
            await ask(adapter, chat_model(server), client=client)
            stream = adapter.stream_reply(chat_model(server), client=client)
            await first_text(stream)
            with forked_child():
                await stream.aclose()
                await eventually(server.all_closed)
    assert server.accepted == 1


@forks
def test_a_child_that_closes_its_copy_of_a_stream_leaves_the_parents_open(server, model):
    has_forked = threading.Event()
    server.play([head(), send(text("a")), until(has_forked.is_set), *answer("b")[1:]])
    with ADAPTERS["sync"].module.stream_reply(model=model, messages="Hi") as stream:
        child = multiprocessing.get_context("fork").Process(target=stream.close)
        child.start()
        child.join(PATIENCE)
        has_forked.set()
        assert stream.result().text == "ab"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_busy_default_executor_holds_up_no_connection(server, host):
    async def main():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        may_end = threading.Event()
        busy = loop.run_in_executor(None, may_end.wait)
        try:
            return await ask(ADAPTERS["asyncio"], model, timeouts=Timeouts(connect=PATIENCE))
        finally:
            may_end.set()
            await busy

    server.play(answer("ok"))
    model = Model("openai-chat", "m", base_url=server.url.replace("127.0.0.1", host))
    assert asyncio.run(main()) == "ok"


@without_aiohttp
@pytest.mark.parametrize("uses_tls", [False, True])
@on_its_loop
async def test_an_answer_that_comes_before_the_request_has_left_is_read(adapter, tls, uses_tls):
    def refuse():
        with suppress(OSError):
            peer = listener.accept()[0]
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with tls.wrap_socket(peer, server_side=True) if uses_tls else peer as peer:
                peer.recv(1024)
                peer.sendall(b"HTTP/1.1 413 Too Large\r\ncontent-length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse).start()
        url = f"{'https' if uses_tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        stream = adapter.module.stream_reply(
            model=Model("ollama", "m", base_url=url), messages="x" * 20_000_000, retries=0
        )
        with pytest.raises(ProviderError) as caught:
            await adapter.wrap(stream).result()
    assert caught.value.kind == "context-length"


def test_no_two_connections_share_a_context_that_locks_its_handshakes(monkeypatch):
    def context_of_a_new_connection():
        _, route = routes.find_route("https://127.0.0.1")
        return route._tls_context_for(b"https")

    as_on_macos = lambda: truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # noqa: E731
    monkeypatch.setattr(httpx2, "create_ssl_context", as_on_macos)
    routes._shared_tls_context.cache_clear()
    try:
        assert context_of_a_new_connection() is not context_of_a_new_connection()
    finally:
        routes._shared_tls_context.cache_clear()


@without_aiohttp
@on_its_loop
async def test_an_unknown_authority_gets_advice(adapter, tls_server, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    with pytest.raises(TransportError, match=r"CERTIFICATE_VERIFY_FAILED.*set SSL_CERT_FILE"):
        await ask(adapter, chat_model(tls_server))


@pytest.mark.parametrize("is_own", [False, True])
@on_its_loop
async def test_a_certificate_that_fails_is_tried_once(adapter, tls_server, tmp_path, is_own):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    async with own_client(adapter) as client:
        stream = adapter.stream_reply(chat_model(tls_server), client=client if is_own else None)
        with pytest.raises(TransportError, match="set SSL_CERT_FILE") as caught:
            await read_all(stream)
    assert (stream.attempts, caught.value.retryable) == (1, False)


@without_aiohttp
@pytest.mark.parametrize("unused", ["ALL_PROXY", "HTTPS_PROXY"])
@on_its_loop
async def test_a_proxy_that_is_not_needed_need_not_be_usable(adapter, server, monkeypatch, unused):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    monkeypatch.setenv(unused, "socks://127.0.0.1:1")
    server.play(answer("ok"))
    assert await ask(adapter, Model("openai-chat", "m", base_url="http://model.invalid")) == "ok"
