"""Failures before the body: what is raised, what is tried again, and where the key goes."""

import dataclasses
import logging
import pickle
import socket
import traceback

import pytest

from streamfold import Model, ProviderError, RetryPolicy, TransportError
from streamfold.call import _call

from .harness import KEY, eventually, on_its_loop, read_all, text_of
from .server import Server, answer, drop, failure, head, repeat, reset, send, stall

AT_ONCE = RetryPolicy(first_delay=0)


@on_its_loop
async def test_an_http_error_raises_on_entering(adapter, server, model):
    server.play(failure(401, "Wrong key", x_request_id="req_7"))
    stream = adapter.stream_object(model, list[int])
    with pytest.raises(ProviderError, match="Wrong key") as caught:
        await stream.__aenter__()
    error = caught.value
    assert (error.status, error.request_id, error.retryable) == (401, "req_7", False)
    assert len(server.requests) == 1
    assert [(done.error.status, done.error.message) for done in await read_all(stream)] == [
        (401, "Wrong key")
    ]


@pytest.mark.parametrize("fault", [failure(429), failure(503), [drop], [reset]])
@on_its_loop
async def test_tries_again_with_the_same_request(adapter, server, model, fault):
    server.play(fault, fault, answer("ok"))
    assert text_of(await read_all(adapter.stream_reply(model, retries=AT_ONCE))) == "ok"
    assert len(server.requests) == 3
    assert len({request.body for request in server.requests}) == 1


@pytest.mark.parametrize(("retries", "attempts"), [(AT_ONCE, 3), (0, 1)])
@on_its_loop
async def test_gives_up_with_the_last_error(adapter, server, model, retries, attempts):
    server.play(failure(500, "1"), failure(500, "2"), failure(500, "3"), answer("too late"))
    with pytest.raises(ProviderError) as caught:
        await read_all(adapter.stream_reply(model, retries=retries))
    assert (caught.value.message, caught.value.retryable) == (str(attempts), True)


@pytest.mark.parametrize("hang_up", [drop, reset])
@on_its_loop
async def test_a_kept_connection_that_was_closed_costs_no_wait(adapter, server, model, hang_up):
    server.play(answer("a"), [hang_up], answer("b"))
    streams = [
        adapter.stream_reply(model, retries=RetryPolicy(first_delay=3600, max_delay=3600))
        for _ in "ab"
    ]
    assert [text_of(await read_all(stream)) for stream in streams] == ["a", "b"]


@on_its_loop
async def test_waits_as_long_as_the_server_asks(adapter, server, model):
    server.play(failure(429, retry_after="0.2"), answer("ok"))
    await read_all(adapter.stream_reply(model, retries=AT_ONCE))
    first, second = server.requests
    assert second.time - first.time >= 0.19


@on_its_loop
async def test_a_refused_connection_chains_its_cause(adapter):
    with socket.socket() as bound:  # It holds the port, and does not listen.
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        with pytest.raises(TransportError, match=url) as caught:
            await read_all(
                adapter.stream_reply(Model("openai-chat", "m", base_url=url), retries=AT_ONCE)
            )
    assert isinstance(caught.value.__cause__, adapter.connect_error)


@on_its_loop
async def test_an_endless_error_body_is_cut(adapter, server, model):
    server.play([head(400), repeat(b"nonsense " * 1000)])
    with pytest.raises(ProviderError, match="nonsense"):
        await read_all(adapter.stream_reply(model))
    await eventually(server.all_closed)


@pytest.mark.parametrize("fault", [stall, drop])
@on_its_loop
async def test_a_broken_error_body_keeps_its_status(adapter, server, model, monkeypatch, fault):
    monkeypatch.setattr(_call, "_ERROR_BODY_SECONDS", 0.1)
    server.play([head(403), send(b"Forbid"), fault])
    with pytest.raises(ProviderError) as caught:
        await read_all(adapter.stream_reply(model))
    assert caught.value.status == 403
    await eventually(server.all_closed)


@pytest.mark.parametrize("status", [302, 307])
@on_its_loop
async def test_the_key_never_follows_a_redirect(adapter, server, model, status):
    client = adapter.new_client()
    with Server() as elsewhere:
        server.play(failure(status, location=f"{elsewhere.url}/v1"))
        for keywords in ({}, {"client": client}):
            with pytest.raises(ProviderError, match=f"redirects to {elsewhere.url}/v1"):
                await read_all(adapter.stream_reply(model, **keywords))
        await adapter.close(client)
        assert elsewhere.accepted == 0


@pytest.mark.parametrize("dialect", ["openai-chat", "gemini"])
@pytest.mark.parametrize("fault", [failure(401, f"Incorrect key: {KEY}"), [reset]])
@on_its_loop
async def test_the_key_shows_nowhere(adapter, server, caplog, dialect, fault):
    caplog.set_level(logging.DEBUG)
    server.play(fault)
    model = Model(dialect, "m", base_url=server.url, api_key=KEY)
    stream = adapter.stream_reply(model, retries=0)
    with pytest.raises((ProviderError, TransportError)) as caught:
        await read_all(stream)
    error = caught.value
    assert KEY in str(server.requests[0].headers)
    assert adapter.defaults or "send_request_headers" in caplog.text
    shown = [stream, vars(stream), traceback.format_exception(error), pickle.dumps(error)]
    assert KEY not in repr(shown) + caplog.text


@on_its_loop
async def test_a_key_from_the_environment_stays_away_from_a_base_url(adapter, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.play(answer("ok"))
    await read_all(adapter.stream_reply(Model("openai-chat", "m", base_url=server.url)))
    assert "authorization" not in server.requests[0].headers


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    pass


@on_its_loop
async def test_a_failure_leaves_the_error_that_the_caller_handles_alone(adapter, server, model):
    server.play([drop])
    stream = adapter.module.stream_reply(model=model, messages="Hi", retries=0, **adapter.defaults)
    try:
        raise FrozenError
    except FrozenError as first:
        with pytest.raises(TransportError):
            list(stream) if hasattr(stream, "close") else await read_all(stream)
        frames = first.__traceback__
    assert frames is not None
