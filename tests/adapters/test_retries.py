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
from .server import answer, drop, failure, head, reset, send, stall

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
async def test_a_stalled_error_body_keeps_its_status(adapter, server, model, monkeypatch):
    monkeypatch.setattr(_call, "_ERROR_BODY_SECONDS", 0.1)
    server.play([head(403), send(b"Forbid"), stall])
    with pytest.raises(ProviderError) as caught:
        await read_all(adapter.stream_reply(model))
    assert caught.value.status == 403
    await eventually(server.all_closed)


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
