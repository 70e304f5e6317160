"""Answers that take more than one response, or that the request begins."""

import json
from typing import Any

import anyio
import pytest

from streamfold import Model, ProviderError, ReplyStream, RetryPolicy, TruncatedError
from tests.support.wire import anthropic_turn, gemini_turn

from .harness import KEY, eventually, first_text, on_its_loop, read_all, text_of
from .server import failure, stall, whole

AT_ONCE = RetryPolicy(1, first_delay=0)


def bodies(server):
    return [json.loads(request.body) for request in server.requests]


@pytest.fixture
def model(server):
    return Model("gemini", "m", base_url=server.url, api_key=KEY)


@on_its_loop
async def test_the_responses_are_one_stream(adapter, server, model):
    first, second, third = gemini_turn('["a', "t1"), gemini_turn('b", "c', "t2"), gemini_turn('d"]')
    server.play(failure(503), whole(first), failure(503), whole(second), whole(third))
    stream = adapter.stream_object(model, Any, retries=AT_ONCE)
    events = await read_all(stream)
    previews = [event.value for event in events if event.type == "partial"]
    assert previews == [["a"], ["ab", "c"], ["ab", "cd"]]
    assert (events[-1].value, stream.usage.total_tokens, stream.attempts) == (["ab", "cd"], 36, 5)
    tokens = [body.get("continuationToken") for body in bodies(server)]
    assert tokens == [None, None, "t1", "t1", "t2"]
    assert server.accepted == 1


@on_its_loop
async def test_a_paused_turn_goes_back_whole_each_time(adapter, server):
    turns = [("a", "pause_turn"), ("b", "pause_turn"), ("c", "end_turn")]
    server.play(*[whole(anthropic_turn(*turn)) for turn in turns])
    events = await read_all(adapter.stream_reply(Model("anthropic", "m", base_url=server.url)))
    kinds = [event.type for event in events]
    assert (text_of(events), kinds.count("reply-start"), kinds.count("reply-done")) == ("abc", 1, 1)
    _, paused = bodies(server)[-1]["messages"]
    assert [block["text"] for block in paused["content"]] == ["a", "b"]


@pytest.mark.parametrize(("keywords", "requests"), [({}, 9), ({"continuations": 0}, 1)])
@on_its_loop
async def test_the_count_is_bounded(adapter, server, model, keywords, requests):
    server.play(whole(gemini_turn("a", "t")))
    reply = (await read_all(adapter.stream_reply(model, **keywords)))[-1].reply
    assert (reply.text, reply.finish_reason) == ("a" * requests, "continuation")
    assert len(server.requests) == requests


@on_its_loop
async def test_a_failed_continuation_keeps_what_came(adapter, server, model):
    server.play(*[whole(gemini_turn("[1", "t")), failure(400, f"No {KEY}")] * 2)
    done = await adapter.collect(adapter.stream_object(model, Any))
    assert (str(done.error), done.text) == ("No [redacted]", "[1")
    with pytest.raises(ProviderError) as caught:
        await read_all(adapter.stream_reply(model))
    assert caught.value.reply.text == "[1"


@on_its_loop
async def test_leaving_asks_for_no_more(adapter, server, model):
    server.play(whole(gemini_turn("a", "t")))
    async with adapter.stream_reply(model) as stream:
        await first_text(stream)
    with pytest.raises(TruncatedError, match="closed"):
        await read_all(stream)
    assert len(server.requests) == 1


@on_its_loop
async def test_closing_wakes_a_reader_between_responses(adapter, server, model):
    server.play(whole(gemini_turn("[1", "t")), [stall])
    stream = adapter.stream_object(model, Any)

    async def close_soon():
        await eventually(lambda: len(server.requests) == 2)
        await stream.aclose()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(close_soon)
        done = (await read_all(stream))[-1]
    assert (type(done.error), done.text) == (TruncatedError, "[1")
    await eventually(server.all_closed)


@on_its_loop
async def test_drive_cannot_continue_and_says_so(adapter):
    machine = ReplyStream("anthropic", continuations=1)
    with pytest.raises(TruncatedError, match="drive cannot send"):
        await read_all(adapter.drive(machine, adapter.source([anthropic_turn("a", "pause_turn")])))


@on_its_loop
async def test_the_answer_starts_with_what_the_request_supplied(adapter, server):
    server.play(whole(anthropic_turn('"a": 1}', "end_turn")))
    stream = adapter.module.stream_object(
        model=Model("anthropic", "claude-haiku-4-5", base_url=server.url),
        messages=[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{"}],
        schema=Any,
        **adapter.defaults,
    )
    assert (await adapter.collect(adapter.wrap(stream))).value == {"a": 1}
