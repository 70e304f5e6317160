"""The default clients, and the caller's own."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import anyio
import httpx2
import pytest
import trustme

from streamfold import MisuseError, Model, TransportError, TruncatedError
from streamfold_io._http import routes

from .harness import (
    ADAPTERS,
    MESSAGES,
    chat_model,
    eventually,
    on_its_loop,
    read_all,
    text_of,
    without_aiohttp,
)
from .server import (
    ENDING,
    PATIENCE,
    Server,
    answer,
    drop,
    failure,
    finish,
    gzipped,
    head,
    send,
    stall,
    text,
    until,
    wait_until,
)

GZIPPED = [head(content_encoding="gzip"), finish(b"".join(gzipped(text("ok"), ENDING)))]


async def ask(adapter, model, **keywords):
    return text_of(await read_all(adapter.stream_reply(model, **keywords)))


@pytest.mark.parametrize("script", [answer("ok"), GZIPPED], ids=["plain", "gzip"])
@on_its_loop
async def test_calls_in_a_row_share_a_connection(adapter, server, model, script):
    server.play(failure(429, retry_after_ms=1), script)
    assert [await ask(adapter, model) for _ in range(3)] == ["ok"] * 3
    assert (server.accepted, server.closed) == (1, 0)


@on_its_loop
async def test_closing_a_finished_stream_spares_the_next_one(adapter, server, model):
    closed = threading.Event()
    server.play(answer("a"), [head(), until(closed.is_set), send(text("b")), finish()])
    first = adapter.stream_reply(model)
    await read_all(first)
    async with adapter.stream_reply(model) as second:
        await first.aclose()
        closed.set()
        assert text_of(await read_all(second)) == "b"
    assert server.accepted == 1


@pytest.mark.slow
def test_a_close_that_races_the_ending_harms_no_other_thread(server, model):
    sync = ADAPTERS["sync"].module

    def ask_and_maybe_close(index):
        stream = sync.stream_object(model=model, messages=MESSAGES, schema=Any, retries=0)
        closer = threading.Timer(index % 20 / 2000, stream.close if index % 2 else lambda: None)
        closer.start()
        done = sync.collect_stream_object(stream)
        closer.join()
        return done.value if done.valid else str(done.error)

    server.play(answer("1"))
    with ThreadPoolExecutor(6) as threads:
        outcomes = list(threads.map(ask_and_maybe_close, range(200)))
    assert set(outcomes[::2]) == {1}
    assert set(outcomes[1::2]) <= {1, "the stream was closed before its end"}


@on_its_loop
async def test_a_connection_that_the_server_closed_is_replaced(adapter, server, model):
    server.play([*answer("ok"), drop])
    await ask(adapter, model)
    await eventually(server.all_closed)
    await anyio.sleep(0.02)  # aiohttp learns of it only as the event loop turns.
    assert await ask(adapter, model, retries=0) == "ok"


@without_aiohttp
@on_its_loop
async def test_streams_at_once_pass_httpx2s_limit_and_few_stay_open(adapter, server, model):
    server.play([head(), until(lambda: len(server.requests) == 110), send(text("a")), finish()])
    streams = [await adapter.stream_reply(model).__aenter__() for _ in range(110)]
    assert [text_of(await read_all(stream)) for stream in streams] == ["a"] * 110
    await eventually(lambda: server.closed >= 10)


@without_aiohttp
@on_its_loop
async def test_default_clients_keep_no_cookies(adapter, server, model):
    server.play(answer("ok", set_cookie="user=alice"))
    await ask(adapter, model)
    await ask(adapter, model)
    assert "cookie" not in server.requests[1].headers


@pytest.mark.parametrize("library", ["asyncio", "trio"])
def test_connections_end_with_their_event_loop(server, model, library):
    server.play(answer("ok"))
    for runs in (1, 2):
        assert anyio.run(ask, ADAPTERS[library], model, backend=library) == "ok"
        wait_until(server.all_closed)
        assert server.accepted == runs


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_opens_its_own_connection(server, model):
    def call():
        assert text_of(ADAPTERS["sync"].module.stream_reply(model=model, messages=MESSAGES)) == "ok"

    server.play(answer("ok"))
    call()
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join(PATIENCE)
    call()
    assert (child.exitcode, len(server.requests), server.accepted) == (0, 3, 2)


@without_aiohttp
@on_its_loop
async def test_the_callers_client_adds_its_settings_and_stays_open(adapter, server):
    client = adapter.client_type(headers={"x-team": "blue"}, params={"v": "2"}, verify=False)
    model = Model("openai-chat", "m", base_url=f"{server.url}?region=eu")
    server.play(answer("ok"))
    assert [await ask(adapter, model, client=client) for _ in range(2)] == ["ok"] * 2
    request = server.requests[0]
    assert (request.target, request.headers["x-team"]) == (
        "/chat/completions?v=2&region=eu",
        "blue",
    )
    assert server.accepted == 1
    await adapter.close(client)


@on_its_loop
async def test_closing_wakes_a_reader_on_the_callers_reused_connection(adapter, server, model):
    client = adapter.new_client()
    server.play(answer("ok"), [head(), stall])
    await ask(adapter, model, client=client)
    stream = await adapter.stream_object(model, list[int], client=client).__aenter__()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read_all, stream)
        await anyio.sleep(0.03)
        await stream.aclose()
    await eventually(server.all_closed)
    assert server.accepted == 1
    await adapter.close(client)


@on_its_loop
async def test_closing_wakes_a_reader_that_awaits_headers_on_the_callers_client(
    adapter, server, model
):
    client = adapter.new_client()
    server.play([stall])
    stream = adapter.stream_object(model, list[int], client=client)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read_all, stream)
        await eventually(lambda: server.requests)
        await stream.aclose()
    await eventually(server.all_closed)
    await adapter.close(client)


@on_its_loop
async def test_a_close_spares_a_connection_that_has_passed_to_another_stream(
    adapter, server, model
):
    client = adapter.new_client()
    closed = threading.Event()
    held = [head(), until(closed.is_set), send(text("ok")), finish()]
    server.play(failure(429, retry_after=100), held)
    retrying = adapter.stream_object(model, list[int], client=client)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read_all, retrying)
        await eventually(lambda: server.requests)
        await anyio.sleep(0.05)
        async with adapter.stream_reply(model, client=client) as other:
            await retrying.aclose()
            closed.set()
            assert text_of(await read_all(other)) == "ok"
    await adapter.close(client)


@without_aiohttp
@on_its_loop
async def test_a_mock_transport_works(adapter, model):
    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=text("ok") + ENDING))
    assert await ask(adapter, model, client=adapter.client_type(transport=transport)) == "ok"


@on_its_loop
async def test_a_header_that_http_forbids_is_not_quoted(adapter, server, model):
    client = adapter.new_client(headers={"x-token": "hunter2\n"})
    with pytest.raises(MisuseError, match="header") as caught:
        await ask(adapter, model, client=client)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None
    await adapter.close(client)


@without_aiohttp
@on_its_loop
async def test_tls_streams_share_a_context_and_close_from_another_task(adapter, tls_server):
    routes._shared_tls_context.cache_clear()
    model = chat_model(tls_server)
    tls_server.play([head(), stall], answer("ok"))
    stalled = await adapter.stream_reply(model).__aenter__()

    async def read_until_closed():
        with pytest.raises(TruncatedError, match="closed"):
            await anext(stalled)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read_until_closed)
        assert [await ask(adapter, model) for _ in range(2)] == ["ok"] * 2
        await stalled.aclose()
    await eventually(lambda: tls_server.closed == 1)
    assert tls_server.accepted == 2
    assert routes._shared_tls_context.cache_info().misses == 1


@on_its_loop
async def test_an_unknown_certificate_is_refused(adapter, tls_server, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    with pytest.raises(TransportError, match="CERTIFICATE_VERIFY_FAILED"):
        await ask(adapter, chat_model(tls_server), retries=0)
    assert tls_server.requests == []


@without_aiohttp
@on_its_loop
async def test_another_fault_of_the_request_is_not_blamed_on_the_key(adapter, server, model):
    with pytest.raises(MisuseError, match="not valid HTTP: Only Transfer-Encoding: chunked"):
        await ask(adapter, model, options={"extra_headers": {"transfer-encoding": "gzip"}})
    with pytest.raises(MisuseError, match="content-length can't be given"):
        await ask(adapter, model, options={"extra_headers": {"content-length": "1"}})


@on_its_loop
async def test_a_base_url_outside_ascii_is_escaped(adapter, server):
    server.play(answer("ok"))
    await ask(adapter, Model("openai-chat", "m", base_url=f"{server.url}/büro/a%20b?ort=köln"))
    assert server.requests[0].target == "/b%C3%BCro/a%20b/chat/completions?ort=k%C3%B6ln"


@without_aiohttp
@pytest.mark.parametrize("uses_tls", [False, True])
@pytest.mark.slow
@on_its_loop
async def test_a_slow_consumer_slows_the_server_and_loses_nothing(adapter, tls, uses_tls):
    piece, sent = "x" * 100_000, []

    async def flood(peer):
        for _ in range(150):
            await peer.send(text(piece))
            sent.append(piece)

    with Server(tls if uses_tls else None) as server:
        server.play([head(), flood, finish()])
        async with adapter.stream_reply(chat_model(server)) as stream:
            await anyio.sleep(0.15)
            assert len(sent) < 150
            assert text_of(await read_all(stream)) == piece * 150


def test_a_hang_up_is_noticed_though_the_event_loop_has_not_turned(server, model):
    async def main():
        await ask(ADAPTERS["asyncio"], model)
        asked.set()
        wait_until(server.all_closed)
        return await ask(ADAPTERS["asyncio"], model, retries=0)

    asked = threading.Event()
    server.play([*answer("a"), until(asked.is_set), drop], answer("b"))
    assert anyio.run(main) == "b"


def test_the_default_client_runs_on_uvloop(tls_server):
    async def main():
        model = chat_model(tls_server)
        answers = [await ask(ADAPTERS["asyncio"], model) for _ in range(2)]
        async with ADAPTERS["asyncio"].stream_reply(model):
            return answers

    tls_server.play(answer("a"), answer("b"), [head(), stall])
    assert pytest.importorskip("uvloop").run(main()) == ["a", "b"]
    wait_until(tls_server.all_closed)
    assert tls_server.accepted == 1


@without_aiohttp
@pytest.mark.parametrize("host", ["a..localhost", "a" * 70 + ".localhost"])
@on_its_loop
async def test_a_host_that_cannot_be_looked_up_is_the_callers_mistake(adapter, host):
    model = Model("ollama", "m", base_url=f"http://{host}")
    with pytest.raises(MisuseError, match="base URL is not valid"):
        await ask(adapter, model)
