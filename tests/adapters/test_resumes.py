"""Resumes, and the time-outs that lead to them, through each adapter."""

import json
from contextlib import suppress

import anyio
import pytest

from streamfold import (
    FinishReason,
    MisuseError,
    ProviderError,
    ReplyStream,
    RetryPolicy,
    Timeouts,
    TokenLimitError,
    ToolCall,
    ToolOutput,
    TransportError,
    TruncatedError,
    Usage,
)
from streamfold_io import sync
from streamfold_io.testing import ScriptedModel
from tests.support.scripts import Said, payloads

from .harness import eventually, in_thread, on_its_loop, read_all, text_of, without_aiohttp
from .server import answer, chat_event, drop, finish, head, pause, send, stall, text

SHORT = 0.3
PERSISTENT = RetryPolicy(10, first_delay=0)  # A busy machine may miss a short limit by itself.


@on_its_loop
async def test_a_dropped_reply_goes_on(adapter, server, model):
    server.play([head(), send(text("It is ")), pause(0.05), drop], answer(" noon."))
    stream = adapter.stream_reply(model.with_rules(prefill="continued"), resumes=1)
    assert (text_of(await read_all(stream)), stream.attempts) == ("It is noon.", 2)
    assert json.loads(server.requests[1].body)["messages"][-1]["content"] == "It is"


@pytest.mark.parametrize("own_client", [False, True])
@pytest.mark.parametrize("slow", [[stall], [head(), stall]], ids=["headers", "body"])
@on_its_loop
async def test_first_token_limits_no_later_read(adapter, server, model, slow, own_client):
    keywords = {"client": adapter.new_client()} if own_client else {}
    server.play(answer("kept"), slow, [head(), send(text("a")), pause(1.5 * SHORT), finish()])
    await read_all(adapter.stream_reply(model, **keywords))  # The next one reuses its connection.
    timeouts = Timeouts(first_token=SHORT)
    stream = adapter.stream_reply(model, timeouts=timeouts, retries=PERSISTENT, **keywords)
    assert (await stream.result()).text == "a"
    assert stream.attempts >= 2
    if own_client:
        await adapter.close(keywords["client"])


@pytest.mark.parametrize("own_client", [False, True])
@on_its_loop
async def test_total_ends_a_stalled_call(adapter, server, model, own_client):
    keywords = {"client": adapter.new_client()} if own_client else {}
    server.play([head(), send(text("a")), stall])
    stream = adapter.stream_reply(model, timeouts=Timeouts(total=SHORT), resumes=2, **keywords)
    with pytest.raises((TruncatedError, TransportError), match=r"Timeouts\.total"):
        await stream.result()
    assert stream.attempts == 1
    if own_client:
        await adapter.close(keywords["client"])


@pytest.mark.slow
@pytest.mark.parametrize("own_client", [False, True])
@on_its_loop
async def test_a_silent_server_does_not_hold_a_finished_reply(adapter, server, model, own_client):
    keywords = {"client": adapter.new_client()} if own_client else {}
    server.play([head(), send(text("a"), chat_event({}, "stop")), stall])
    assert (await adapter.stream_reply(model, **keywords).result()).text == "a"
    await eventually(server.all_closed)
    if own_client:
        await adapter.close(keywords["client"])


# Custom models


class Yields:
    def __init__(self, adapter, *pieces, **attributes):
        self.stream = lambda messages, options: adapter.source(pieces)
        vars(self).update(attributes)


@without_aiohttp
@pytest.mark.parametrize("reason", FinishReason)
@on_its_loop
async def test_a_custom_model_ends_with_any_finish_reason(adapter, reason):
    pieces = ["It is", reason, Usage(3, 5)]
    for model in (Yields(adapter, *pieces), ScriptedModel(pieces)):
        reply = await adapter.stream_reply(model).result(check=False)
        assert (reply.text, reply.finish_reason, reply.usage) == ("It is", reason, Usage(3, 5))


@without_aiohttp
@on_its_loop
async def test_a_finish_reason_is_no_part_of_an_object(adapter):
    for model in (Yields(adapter, "12", FinishReason.LENGTH), ScriptedModel(FinishReason.LENGTH)):
        with pytest.raises(TokenLimitError):
            await adapter.stream_object(model, int, resumes=1).result()
    driven = adapter.drive(ReplyStream("text"), adapter.source(["a", FinishReason.LENGTH]))
    assert (await driven.result(check=False)).finish_reason is FinishReason.LENGTH


@without_aiohttp
@on_its_loop
async def test_text_from_a_custom_model_with_a_dialect_is_refused(adapter):
    with pytest.raises(MisuseError, match="not str"):
        await adapter.stream_reply(Yields(adapter, "data: {}", dialect="openai-chat")).result()


@without_aiohttp
@pytest.mark.parametrize(
    "fault", [TruncatedError("Dropped"), TransportError("Reset"), ProviderError("Busy", status=529)]
)
@on_its_loop
async def test_a_custom_model_starts_again(adapter, fault):
    model = ScriptedModel(["[1, ", Usage(3, 1), fault], ["[1, 2]", Usage(3, 5)])
    stream = adapter.stream_object(model, list[int], resumes=1, retries=PERSISTENT)
    assert [event.voided for event in await read_all(stream) if event.type == "reset"] == ["[1, "]
    assert (await stream.result(), stream.usage, len(model.calls)) == ([1, 2], Usage(6, 6), 2)


@without_aiohttp
@pytest.mark.parametrize("limit", ["silence", "progress", "first_token", "total"])
@on_its_loop
async def test_a_scripted_model_honours_time_outs(adapter, limit):
    stream = adapter.stream_reply(
        ScriptedModel("Hi", delay=3600), timeouts=Timeouts(**{limit: 0.02})
    )
    with pytest.raises(TruncatedError, match=rf"Timeouts\.{limit}"):
        await stream.result()
    patient = adapter.stream_reply(
        ScriptedModel("Hi", delay=0.01), timeouts=Timeouts(**{limit: 60})
    )
    assert (await patient.result()).text == "Hi"


@pytest.mark.parametrize("adapter", ["asyncio", "trio"], indirect=True)
@on_its_loop
async def test_another_custom_model_has_only_first_token_and_total(adapter):
    class Slow:
        async def stream(self, messages, options):
            await anyio.sleep(0.05)
            yield "Hi"

    assert await adapter.stream_reply(Slow(), timeouts=Timeouts(silence=0.001)).result()
    with pytest.raises(TruncatedError, match="first_token"):
        await adapter.stream_reply(Slow(), timeouts=Timeouts(first_token=0.001)).result()


# Several turns in one source


async def turns_of(adapter, new_machine, pieces):
    events = adapter.module.drive_turns(new_machine, adapter.source(pieces))
    return await (read_all(events) if hasattr(events, "aclose") else in_thread(list, events))


@without_aiohttp
@on_its_loop
async def test_drive_turns_reads_each_turn_of_an_agent(adapter):
    script = [[Said("call", ("{}",))], [Said("text", ("Sunny.",))]]
    pieces = [payload for turn in script for payload in payloads("openai-responses", turn)]
    events = await turns_of(adapter, lambda: ReplyStream("openai-responses"), pieces)
    replies = [event.reply for event in events if event.type == "reply-done"]
    assert [(len(reply.tool_calls), reply.text) for reply in replies] == [(1, ""), (0, "Sunny.")]

    with pytest.raises(TruncatedError):
        await turns_of(adapter, lambda: ReplyStream("openai-responses"), pieces[:-1])
    with pytest.raises(MisuseError, match="makes a machine for each turn"):
        await turns_of(adapter, ReplyStream("openai-responses"), pieces)


@without_aiohttp
@pytest.mark.parametrize("dialect", ["openai-responses", "anthropic", "openai-chat", "gemini"])
@on_its_loop
async def test_drive_turns_passes_results_on_and_they_end_a_turn(adapter, dialect):
    outputs = [ToolOutput("c0", "Snow."), ToolOutput("c1", "Rain.")]
    calling = payloads(dialect, [Said("call", ("{}",))] * 2)
    pieces = [*calling, *outputs, *payloads(dialect, [Said("text", ("Wet.",))])]
    events = await turns_of(adapter, lambda: ReplyStream(dialect), pieces)
    first, *between, last = [each for each in events if each.type in ("reply-done", "tool-output")]
    assert (len(first.reply.tool_calls), between) == (2, outputs)
    assert (last.reply.text, last.reply.tool_calls) == ("Wet.", ())


@without_aiohttp
@on_its_loop
async def test_drive_turns_refuses_bytes_where_a_second_reply_could_be_lost(adapter):
    reply = b'{"message": {"content": "Hi"}, "done": true}\n'
    with pytest.raises(MisuseError, match="not bytes"):
        await turns_of(adapter, lambda: ReplyStream("ollama"), [reply + reply])


# Calls that wait to be run

LOOK = ToolCall("c1", "look", "{}")


@pytest.mark.parametrize("keywords", [{}, {"schema": list[int]}], ids=["reply", "object"])
@pytest.mark.parametrize(
    ("script", "pending"),
    [
        (LOOK, (LOOK,)),
        ("[1]", ()),
        ([LOOK, FinishReason.LENGTH], ()),
        ([LOOK, ProviderError("Overloaded", status=529)], ()),
    ],
    ids=["a call", "an answer", "a token limit", "a failure"],
)
def test_calls_are_pending_only_after_a_reply_that_ended_well(keywords, script, pending):
    start = sync.stream_object if keywords else sync.stream_reply
    stream = start(model=ScriptedModel(script), messages="?", **keywords)
    assert stream.pending_calls == ()
    with suppress(ProviderError):
        list(stream)
    assert stream.pending_calls == pending


def test_the_call_that_holds_the_answer_is_not_pending():
    model = ScriptedModel({"a": 1})
    stream = sync.stream_object(model=model, messages="?", schema=dict[str, int], tool="answer")
    assert (stream.result(), stream.pending_calls) == ({"a": 1}, ())
