"""The Twisted example, which has no decision of its own."""

import asyncio
import runpy
from pathlib import Path
from typing import Any

import pytest
from twisted.internet import defer, task
from twisted.internet.asyncioreactor import AsyncioSelectorReactor

from streamfold import Model, ProviderError, RetryPolicy, Timeouts, TransportError, TruncatedError

from .harness import KEY, text_of
from .server import (
    ENDING,
    KEEP_ALIVE,
    answer,
    drop,
    failure,
    head,
    repeat,
    send,
    stall,
    text,
    until,
    wait_until,
)
from .test_continuations import gemini, whole

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "transports" / "with_twisted.py"
AT_ONCE = RetryPolicy(4, first_delay=0)


@pytest.fixture
def run(monkeypatch):
    """Each test has a reactor of its own, since one can't be started twice."""
    loop = asyncio.new_event_loop()
    reactor = AsyncioSelectorReactor(loop)
    reactor.getThreadPool().start()  # It resolves names.
    # A request's body is written by a cooperator, and the default one is on the global reactor.
    cooperator = task.Cooperator(scheduler=lambda work: reactor.callLater(0, work))
    monkeypatch.setattr(task, "cooperate", cooperator.cooperate)

    def run(model, show=lambda event: None, cancel_after=10, **keywords):
        running = runpy.run_path(str(EXAMPLE))["run"](
            reactor, show, model=model, messages="Hi", **keywords
        )
        call = defer.ensureDeferred(running).addTimeout(cancel_after, reactor)
        try:
            return loop.run_until_complete(call.asFuture(loop))
        finally:
            loop.run_until_complete(asyncio.sleep(0.02))  # Sockets close on a later turn.

    yield run
    reactor.getThreadPool().stop()
    reactor.waker.connectionLost(None)
    loop.close()


@pytest.mark.parametrize("chunked", [True, False])
def test_events_come_as_they_arrive(run, server, model, chunked):
    events = []
    server.play([head(chunked=chunked), send(text("a")), until(lambda: events), send(ENDING), drop])
    assert run(model, events.append).text == text_of(events) == "a"


def test_retries_and_reasks(run, server, model):
    slow_down = [head(429, chunked=False, content_length=0, retry_after="0.1")]
    server.play([drop], slow_down, [head(), drop], answer("no"), answer("[1]"))
    assert run(model, schema=Any, retries=AT_ONCE, reasks=1) == [1]
    assert server.requests[2].time - server.requests[1].time >= 0.09


def test_continuations(run, server):
    server.play(whole(gemini("a", "t")), whole(gemini("b")))
    reply = run(Model("gemini", "m", base_url=server.url, api_key=KEY))
    assert (reply.text, reply.usage.total_tokens) == ("ab", 24)


@pytest.mark.parametrize(
    ("script", "limit", "error"),
    [
        ([stall], "silence", TransportError),
        ([head(), send(text("a")), stall], "silence", TruncatedError),
        ([head(), send(text("a")), repeat(KEEP_ALIVE, every=0.01)], "progress", TruncatedError),
    ],
)
def test_time_outs(run, server, model, script, limit, error):
    server.play(script)
    with pytest.raises(error, match=f"Timeouts.{limit}"):
        run(model, timeouts=Timeouts(**{limit: 0.4}), retries=0)
    wait_until(server.all_closed)


def test_a_request_that_timed_out_is_closed_before_its_retry(run, server, model):
    server.play([stall], [until(lambda: server.closed), *answer("a")])
    assert run(model, timeouts=Timeouts(silence=0.3), retries=AT_ONCE).text == "a"


def test_the_key_is_hidden(run, server, model):
    server.play(failure(401, f"Bad {KEY}"))
    with pytest.raises(ProviderError, match=r"^Bad \[redacted\]"):
        run(model)


@pytest.mark.parametrize("script", [[stall], [head(), stall]])
def test_cancelling_closes_and_is_not_retried(run, server, model, script):
    server.play(script)
    with pytest.raises(defer.TimeoutError):
        run(model, cancel_after=0.4, retries=AT_ONCE)
    wait_until(server.all_closed)
    assert server.accepted == 1
