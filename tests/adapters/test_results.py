"""`result()`, `collect_stream_object`, `system=` and `reasks=`."""

import enum
import gc
import json
import subprocess
import sys
import weakref
from decimal import Decimal
from typing import Any

import anyio
import attrs
import pydantic
import pytest

from streamfold import (
    MisuseError,
    Model,
    PendingCallsError,
    ProviderError,
    ReasoningDelta,
    RefusalError,
    SchemaValidationError,
    StreamfoldError,
    Timeouts,
    TokenLimitError,
    Tool,
    ToolCall,
    TruncatedError,
    Usage,
)
from streamfold_io import sync
from streamfold_io.testing import ScriptedModel
from tests.support.wire import anthropic_turn

from .harness import ADAPTERS, KEY, MESSAGES, eventually, on_its_loop, read_all
from .server import (
    ENDING,
    answer,
    chat_event,
    drop,
    failure,
    finish,
    head,
    send,
    stall,
    text,
    whole,
)

DONE = b"data: [DONE]\n\n"
GOOD, BAD = '{"name": "Oslo", "size": 7}', '{"name": "Oslo", "size": "big"}'


@pytest.fixture(params=["sync", "asyncio", "trio"])
def adapter(request):
    return ADAPTERS[request.param]


@attrs.frozen
class City:
    name: str
    size: int


OSLO = City("Oslo", 7)


def ending(*events, reason="stop"):
    usage = b'data: {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 5}}\n\n'
    return [head(), finish(b"".join([*events, chat_event({}, reason), usage, DONE]))]


def calling(name, arguments, index=0):
    call = {"index": index, "id": f"t{index}", "function": {"name": name, "arguments": arguments}}
    return chat_event({"tool_calls": [call]})


def sent(server):
    return json.loads(server.requests[-1].body)["messages"]


@pytest.mark.parametrize("read_first", [0, 1, 100])
@on_its_loop
async def test_result_reads_what_is_left(adapter, server, model, read_first):
    server.play(answer(GOOD[:9], GOOD[9:]))
    objects, replies = adapter.stream_object(model, City), adapter.stream_reply(model)
    for _ in range(read_first):
        await anext(objects, None)
        await anext(replies, None)
    for _ in range(2):
        assert (await objects.result(), (await replies.result()).text) == (OSLO, GOOD)


@on_its_loop
async def test_a_null_is_a_result(adapter):
    assert await adapter.stream_object(ScriptedModel("null"), int | None).result() is None


@pytest.mark.parametrize(
    ("script", "error"),
    [
        (failure(401), ProviderError),
        ([head(), send(text("{")), drop], TruncatedError),
        (ending(text("{"), reason="length"), TokenLimitError),
        (ending(chat_event({"refusal": "No"})), RefusalError),
    ],
)
@on_its_loop
async def test_every_failure_raises_each_time(adapter, server, model, script, error):
    server.play(script)
    for stream in (adapter.stream_object(model, City), adapter.stream_reply(model)):
        for _ in range(2):
            with pytest.raises(error) as caught:
                await stream.result()
            assert caught.value.reply == stream.reply


@on_its_loop
async def test_an_unchecked_result_raises_only_if_the_stream_failed(adapter, server, model):
    server.play(ending(text("a"), reason="length"), [head(), send(text("a")), drop])
    assert (await adapter.stream_reply(model).result(check=False)).finish_reason == "length"
    with pytest.raises(TruncatedError):
        await adapter.stream_reply(model).result(check=False)


@on_its_loop
async def test_a_stream_that_was_left_has_no_result(adapter):
    async with adapter.stream_object(ScriptedModel(GOOD), City) as stream:
        await anext(stream)
    with pytest.raises(TruncatedError, match="closed"):
        await stream.result()


def test_a_result_that_raises_leaves_no_cycle():
    def fail():
        stream = sync.stream_object(model=ScriptedModel(BAD), messages="Hi", schema=City, reasks=1)
        try:
            stream.result()
        except SchemaValidationError:
            return weakref.ref(stream)

    gc.disable()
    try:
        assert fail()() is None
    finally:
        gc.enable()


@on_its_loop
async def test_a_key_as_the_finish_reason_is_hidden(adapter, server, model):
    server.play(ending(text("{"), reason=KEY))
    for stream in (adapter.stream_object(model, City), adapter.stream_reply(model)):
        with pytest.raises(TruncatedError, match=r"\[redacted\]") as caught:
            await stream.result()
        assert KEY not in repr([caught.value, vars(caught.value), caught.value.reply.native])


@on_its_loop
async def test_collects_from_any_iterable(adapter):
    events = await read_all(adapter.stream_object(ScriptedModel(GOOD), City))
    seen = []

    def logged():
        for event in events:
            yield event
            seen.append(event)

    for source in (events, adapter.source(logged())):
        done = adapter.module.collect_stream_object(source)
        assert (done if adapter.module is sync else await done).value == OSLO
    assert seen == events
    with pytest.raises(MisuseError, match="iterable of events, not int"):
        await adapter.module.collect_stream_object(1)


@pytest.mark.parametrize("messages", ["Hello", MESSAGES, tuple(MESSAGES)])
def test_system_is_a_first_message(server, model, messages):
    server.play(answer("a"))
    sync.stream_reply(model=model, messages=messages, system="Be brief.").result()
    assert sent(server) == [{"role": "system", "content": "Be brief."}, *MESSAGES]


@pytest.mark.parametrize("keyword", ["schema", "reasks", "sistem", "machine"])
def test_a_keyword_that_a_reply_does_not_take_is_refused(keyword):
    with pytest.raises(TypeError, match=keyword):
        sync.stream_reply(model=ScriptedModel("a"), messages="Hi", **{keyword: 1})


@on_its_loop
async def test_reasks_are_one_stream(adapter, server, model):
    server.play(
        ending(text(BAD)), failure(503, retry_after_ms=1), ending(text("Oslo")), ending(text(GOOD))
    )
    stream = adapter.stream_object(model, City, reasks=5, system="Be brief.")
    events = await read_all(stream)
    turns = [event for event in events if event.type in ("reset", "done")]
    assert [(reset.voided, reset.kept) for reset in turns[:-1]] == [(BAD, ""), ("Oslo", "")]
    assert (turns[-1].value, turns[-1].text, turns[-1].reply.text) == (OSLO, GOOD, GOOD)
    assert (turns[-1].usage.total_tokens, stream.usage.output_tokens) == (42, 15)
    assert (stream.answers, stream.attempts, server.accepted) == (3, 4, 1)
    system, _, first, complaint, second, _ = (message["content"] for message in sent(server))
    assert (system, first, second) == ("Be brief.", BAD, "Oslo")
    assert "size: expected an integer" in complaint
    assert len(MESSAGES) == 1


@pytest.mark.parametrize(("keywords", "answers"), [({}, 1), ({"reasks": 2}, 3)])
@on_its_loop
async def test_the_last_error_tells_how_many_answers_were_tried(adapter, keywords, answers):
    model = ScriptedModel([BAD, Usage(2, 1)])
    stream = adapter.stream_object(model, City, **keywords)
    for _ in range(2):
        with pytest.raises(SchemaValidationError) as caught:
            await stream.result()
        assert str(caught.value).count("(3 answers were tried)") == (answers == 3)
        assert caught.value.answers == stream.answers == len(model.calls) == answers
        assert caught.value.reply.usage.total_tokens == 3 * answers


@pytest.mark.parametrize(
    ("script", "tool", "error"),
    [
        (ending(text(GOOD[:9]), reason="length"), None, TokenLimitError),
        (ending(text(BAD), reason="length"), None, SchemaValidationError),
        (ending(text("No"), reason="content_filter"), None, RefusalError),
        (ending(chat_event({"refusal": "No"})), None, RefusalError),
        ([head(), send(text(BAD)), drop], None, TruncatedError),
        (ending(calling("search", "{}"), reason="tool_calls"), None, PendingCallsError),
        (ending(calling("city", BAD), calling("search", "{}", 1)), "city", SchemaValidationError),
    ],
)
def test_what_is_not_asked_for_again(server, model, script, tool, error):
    server.play(script)
    with pytest.raises(error):
        sync.stream_object(model=model, messages="Hi", schema=City, tool=tool, reasks=2).result()
    assert len(server.requests) == 1


class Checked(pydantic.BaseModel):
    name: str

    @pydantic.field_validator("name")
    @classmethod
    def look_up(cls, name):
        raise ConnectionError("postgres://app:password@db")


@pytest.mark.parametrize(
    ("watch", "then"), [([], send(ENDING)), (["items[*]"], stall)], ids=["end", "item"]
)
@on_its_loop
async def test_a_validators_own_exception_is_raised(adapter, server, model, watch, then):
    server.play([head(), send(text('{"items": [{"name": "a"}]}')), then, stall])
    schema = pydantic.create_model("Items", items=list[Checked])
    stream = adapter.stream_object(
        model, schema, reasks=2, watch=watch, timeouts=Timeouts(silence=2), retries=0
    )
    for _ in range(2):
        with pytest.raises(ConnectionError, match="postgres"):
            await stream.result()
    await eventually(server.all_closed)
    assert len(server.requests) == 1


@pytest.mark.parametrize("tool", [None, "city"])
@on_its_loop
async def test_fail_fast_stops_an_answer_and_asks_again_at_once(adapter, server, model, tool):
    write = text if tool is None else lambda arguments: calling(tool, arguments)
    server.play([head(), send(write('{"size": "big", ')), stall], ending(write(GOOD)))
    stream = adapter.stream_object(model, City, fail_fast=True, reasks=1, tool=tool)
    assert await stream.result() == OSLO
    assert "size: expected" in sent(server)[-1]["content"]
    await eventually(lambda: server.closed == 1)


@pytest.mark.parametrize("first", [calling("city", BAD), calling("city", '{"name": }'), text(GOOD)])
def test_a_tool_as_the_answer_is_asked_for_again(server, model, first):
    server.play(ending(first), ending(calling("city", GOOD)))
    stream = sync.stream_object(model=model, messages="Hi", schema=City, tool="city", reasks=1)
    assert stream.result() == OSLO
    assert sent(server)[-1]["role"] == ("user" if first == text(GOOD) else "tool")


@on_its_loop
async def test_a_reask_that_fails_is_the_last_event(adapter, server, model):
    server.play(ending(text(BAD)), failure(400, f"No {KEY}"))
    done = await adapter.collect(adapter.stream_object(model, City, reasks=1))
    assert (done.error.message, done.error.answers, done.usage.total_tokens) == (
        "No [redacted]",
        2,
        14,
    )


@on_its_loop
async def test_closing_between_answers_asks_for_no_more(adapter):
    model = ScriptedModel(BAD)
    async with adapter.stream_object(model, City, reasks=1) as stream:
        while (await anext(stream)).type != "reset":
            pass
    assert isinstance((await adapter.collect(stream)).error, TruncatedError)
    assert len(model.calls) == 1


def test_a_reask_voids_the_reasoning_and_watches_again():
    model = ScriptedModel([ReasoningDelta("Hm"), '[1, "x"]'], "[2]")
    messages, watch = iter(MESSAGES), iter(["[*]"])
    events = list(
        sync.stream_object(model=model, messages=messages, schema=list[int], watch=watch, reasks=1)
    )
    resets = [(event.kind, event.voided) for event in events if event.type == "reset"]
    assert resets == [("reasoning", "Hm"), ("text", '[1, "x"]')]
    assert [event.value for event in events if event.type == "item"] == [1, None, 2]
    assert [len(call.messages) for call in model.calls] == [1, 3]


def test_a_reask_after_a_prefill_asks_for_the_whole_answer(server):
    server.play(
        whole(anthropic_turn('"a": }', "end_turn")), whole(anthropic_turn('{"a": 1}', "end_turn"))
    )
    model = Model("anthropic", "claude-haiku-4-5", base_url=server.url)
    messages = [*MESSAGES, {"role": "assistant", "content": "{"}]
    assert sync.stream_object(model=model, messages=messages, schema=Any, reasks=1).result() == {
        "a": 1
    }
    assert [message["role"] for message in sent(server)] == ["user", "assistant", "user"]


class Aliased(pydantic.BaseModel):
    name: str = pydantic.Field(alias="cityName")


@attrs.frozen
class Price:
    amount: Decimal


class Invoice(pydantic.BaseModel):
    total: Decimal


class Verdict(enum.StrEnum):
    SPAM = "spam"


EXACT = Decimal("12345678901234567.90")


@pytest.mark.parametrize("tool", [None, "answer"])
@pytest.mark.parametrize(
    ("script", "schema", "value"),
    [
        ({"name": "Oslo", "size": 7}, City, OSLO),
        (OSLO, City, OSLO),
        (Aliased(cityName="Å"), Aliased, Aliased(cityName="Å")),
        ([OSLO, {"name": "Oslo", "size": 7}], list[City], [OSLO, OSLO]),
        ([1, 2], list[int], [1, 2]),
        (("a", "b"), list[str], ["a", "b"]),
        ((), list[str], []),
        (Price(EXACT), Price, Price(EXACT)),
        ({"amount": EXACT}, Price, Price(EXACT)),
        (Invoice(total=EXACT), Invoice, Invoice(total=EXACT)),
        (Verdict.SPAM, Verdict, Verdict.SPAM),
        ({"best": OSLO}, dict[str, City], {"best": OSLO}),
        ([ReasoningDelta("Hm"), OSLO, Usage(1, 2)], City, OSLO),
    ],
)
def test_a_value_is_a_script(script, schema, value, tool):
    stream = sync.stream_object(
        model=ScriptedModel(script), messages="Hi", schema=schema, tool=tool
    )
    assert stream.result() == value


@on_its_loop
async def test_calls_and_replies_are_scripts(adapter):
    call = ToolCall("t1", "search", '{"for": "Oslo"}')
    model = ScriptedModel(call, ["Both.", call, ToolCall("t2", "search", {"for": 1})])
    first, second = [await adapter.stream_reply(model).result() for _ in range(2)]
    assert (first.tool_calls, first.finish_reason) == ((call,), "tool_calls")
    assert (second.text, [each.parse() for each in second.tool_calls]) == (
        "Both.",
        [{"for": "Oslo"}, {"for": 1}],
    )
    assert (await adapter.stream_reply(ScriptedModel(second)).result()).choices == second.choices


@on_its_loop
async def test_an_error_in_a_script_ends_the_stream_there(adapter):
    model = ScriptedModel(["[1", ProviderError("Overloaded", status=529), "]"])
    done = await adapter.collect(adapter.stream_object(model, list[int], reasks=1))
    assert (done.error.kind, done.text) == ("overloaded", "[1")
    with pytest.raises(StreamfoldError, match="Overloaded") as caught:
        await read_all(adapter.stream_reply(model))
    assert caught.value.reply.text == "[1"
    with pytest.raises(KeyError):
        await read_all(adapter.stream_object(ScriptedModel(["[1", KeyError()]), list[int]))


def test_a_scripted_error_keeps_nothing_of_an_earlier_call():
    error = ProviderError("Overloaded", status=529)
    model = ScriptedModel("no", ["[", error])
    for reasks, message in [(1, "Overloaded (2 answers were tried)"), (0, "Overloaded")]:
        stream = sync.stream_object(model=model, messages="Hi", schema=list[int], reasks=reasks)
        assert str(sync.collect_stream_object(stream).error) == message
    assert error.reply is None


def test_a_value_for_a_chosen_tool_ends_as_a_call():
    options = {"tools": [Tool("city")], "tool_choice": "city"}
    reply = sync.stream_reply(model=ScriptedModel(OSLO), messages="Hi", options=options).result()
    assert (reply.tool_calls[0].arguments, reply.finish_reason) == (GOOD, "tool_calls")


@pytest.mark.parametrize("script", [{"size": float("nan")}, City, object()])
def test_a_script_with_no_json_form_is_refused_at_once(script):
    with pytest.raises(MisuseError, match="no JSON form"):
        ScriptedModel(script)


@pytest.mark.parametrize("adapter", ["asyncio", "trio"], indirect=True)
@pytest.mark.parametrize(
    "second",
    [[stall], [head(), send(text("{")), stall], failure(429, retry_after=60)],
    ids=["sending", "reading", "waiting"],
)
@on_its_loop
async def test_cancelling_a_reask_closes_it_and_asks_for_no_more(adapter, server, model, second):
    server.play(ending(text(BAD)), second)
    stream = adapter.stream_object(model, City, reasks=3)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(stream.result)
        await eventually(lambda: len(server.requests) == 2)
        await anyio.sleep(0.02)
        tasks.cancel_scope.cancel()
    with pytest.raises(TruncatedError, match="closed"):
        await stream.result()
    assert (stream.answers, stream.usage.input_tokens, len(server.requests)) == (2, 9, 2)
    if stream.status != 429:  # That connection is kept.
        await eventually(server.all_closed)


NO_HTTPX2 = """
import sys, streamfold_io.asyncio, streamfold_io.trio
from streamfold import Model, ReplyStream
from streamfold_io import sync, testing, transport

class Canned:
    failures = ()
    def send(self, attempt):
        return transport.Response(200, {}, [b'{"message": {}, "done": true}'], lambda: None)

sync.drive(ReplyStream("text"), ["a"]).result()
sync.stream_object(model=testing.ScriptedModel("1"), messages="Hi", schema=int).result()
sync.stream_reply(model="ollama:m", messages="Hi", client=Canned()).result()
print(*{"httpx2", "httpcore2"} & sys.modules.keys())
"""


@pytest.mark.slow
def test_only_our_own_http_imports_httpx2():
    assert subprocess.check_output([sys.executable, "-c", NO_HTTPX2]) == b"\n"
