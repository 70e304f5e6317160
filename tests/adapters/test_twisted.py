"""The Twisted example, which has no decision of its own."""

import asyncio
from contextlib import asynccontextmanager
from typing import Any

import pytest
from twisted.internet import defer, task
from twisted.internet.asyncioreactor import AsyncioSelectorReactor

from streamfold import Model
from streamfold_io.testing import check_adapter
from tests.support.wire import gemini_turn

from .harness import KEY, example
from .server import PATIENCE, answer, whole


@asynccontextmanager
async def on_a_new_reactor():
    """A reactor can't be started twice, so this one lives on the running asyncio loop."""
    loop = asyncio.get_running_loop()
    reactor = AsyncioSelectorReactor(loop)
    run = example("with_twisted", "run")

    async def adapter(show, **keywords):
        return await defer.ensureDeferred(run(reactor, show, **keywords)).asFuture(loop)

    # A request's body is written by a cooperator, and the default one is on the global reactor.
    cooperator = task.Cooperator(scheduler=lambda work: reactor.callLater(0, work))
    reactor.getThreadPool().start()  # It resolves names.
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(task, "cooperate", cooperator.cooperate)
            yield adapter
    finally:
        await asyncio.sleep(0.02)  # Sockets close on a later turn.
        reactor.getThreadPool().stop()
        reactor.waker.connectionLost(None)


def result_of(model, **keywords):
    async def main():
        async with on_a_new_reactor() as adapter:
            return await adapter(lambda event: None, model=model, messages="Hi", **keywords)

    return asyncio.run(main())


@pytest.mark.slow
def test_it_does_every_duty():
    check_adapter(on_a_new_reactor(), patience=PATIENCE)


def test_reasks(server, model):
    server.play(answer("no"), answer("[1]"))
    assert result_of(model, schema=Any, reasks=1) == [1]


def test_continuations(server):
    server.play(whole(gemini_turn("a", "t")), whole(gemini_turn("b")))
    reply = result_of(Model("gemini", "m", base_url=server.url, api_key=KEY))
    assert (reply.text, reply.usage.total_tokens) == ("ab", 24)
