"""`drive`, custom models and the scripted model: streams with no HTTP of ours."""

import inspect
import json
import re
import time

import anyio
import openai
import pytest

from streamfold import (
    FinishReason,
    JSONSplitter,
    MediaPart,
    MisuseError,
    ObjectStream,
    Options,
    ProviderError,
    ReasoningDelta,
    ReplyStream,
    SSEParser,
    TruncatedError,
    Usage,
)
from streamfold_io.testing import RecordedCall, ScriptedModel

from .harness import ADAPTERS, MESSAGES, on_its_loop, read_all, text_of
from .server import ENDING, text


@pytest.fixture(params=["sync", "asyncio", "trio"])
def adapter(request):
    return ADAPTERS[request.param]


class Custom:
    def __init__(self, source):
        self.source = source

    def stream(self, messages, options):
        return self.source


@on_its_loop
async def test_drives_any_machine(adapter):
    chunks = [b"data: a\n", b"", bytearray(b"\ndata: b\n\n")]
    stream = adapter.drive(SSEParser(), adapter.source(chunks))
    assert [event.data for event in await read_all(stream)] == ["a", "b"]
    with pytest.raises(MisuseError, match="SSEParser builds no reply"):
        _ = stream.reply


@on_its_loop
async def test_drive_starts_with_what_the_machine_holds_and_ends_with_eof(adapter):
    splitter = JSONSplitter()
    splitter.receive_data(b"[1] 2")
    events = await read_all(adapter.drive(splitter, adapter.source([b"3"])))
    assert [event.text for event in events] == ["[1]", "23"]


@on_its_loop
async def test_drive_takes_decoded_payloads(adapter):
    payloads = [json.loads(event[5:]) for event in (text("a") + ENDING).split(b"\n\n")[:2]]
    events = await read_all(adapter.drive(ReplyStream("openai-chat"), adapter.source(payloads)))
    assert events[-1].reply.text == "a"


@on_its_loop
async def test_drive_leaves_the_rest_of_its_source_alone(adapter):
    source = adapter.source([text("a") + ENDING, b"data: rest\n\n"])
    async with adapter.drive(ReplyStream("openai-chat"), source) as stream:
        await read_all(stream)
    assert [event.data for event in await read_all(adapter.drive(SSEParser(), source))] == ["rest"]


@pytest.mark.parametrize("source", [b"data: a\n\n", None])
@on_its_loop
async def test_drive_refuses_what_is_not_a_source(adapter, source):
    with pytest.raises(MisuseError, match="iterable of chunks"):
        await read_all(adapter.drive(SSEParser(), source))


@on_its_loop
async def test_drive_takes_text_deltas(adapter):
    machine = ObjectStream(list[int], dialect="text")
    done = await adapter.collect(adapter.drive(machine, adapter.source(["[1", "", ", 2]"])))
    assert done.value == [1, 2]


@on_its_loop
async def test_drive_ends_a_failed_object_with_invalid(adapter):
    machine = ObjectStream(list[int], dialect="text")
    events = await read_all(adapter.drive(machine, adapter.source(['["a"]'])))
    assert (text_of(events), events[-1].valid) == ('["a"]', False)


@on_its_loop
async def test_drive_does_not_take_a_decoded_body_for_the_answer(adapter):
    with pytest.raises(MisuseError, match="give the body undecoded"):
        await read_all(adapter.drive(ReplyStream("openai-chat"), adapter.source(["data: {}"])))


@on_its_loop
async def test_drive_says_what_to_do_with_an_sdks_chunk_and_that_works(adapter):
    payloads = [json.loads(event[5:]) for event in (text("a") + ENDING).split(b"\n\n")[:2]]
    chunks = [openai.types.chat.ChatCompletionChunk(**payload) for payload in payloads]
    with pytest.raises(MisuseError, match="not ChatCompletionChunk") as caught:
        await read_all(adapter.drive(ReplyStream("openai-chat"), adapter.source(chunks)))
    advice = re.search(r"chunk\.model_dump\(.*?\)", str(caught.value))[0]
    dumped = [eval(advice, {"chunk": chunk}) for chunk in chunks]
    events = await read_all(adapter.drive(ReplyStream("openai-chat"), adapter.source(dumped)))
    assert events[-1].reply.text == "a"


class ChatRunnable:
    """The methods of a LangChain chat model that matter here."""

    invoke = with_config = stream = lambda self, input, config=None: None


def test_a_model_that_is_no_model_says_what_to_do(adapter):
    with openai.OpenAI(api_key="fake", base_url="http://127.0.0.1") as client:
        for model, advice in [
            (client, "not OpenAI. In place of an SDK's client"),
            (client.responses, "not Responses. In place of an SDK's client"),
            (ChatRunnable(), "give its text to drive"),
            (ScriptedModel, "not the class ScriptedModel itself"),
        ]:
            with pytest.raises(MisuseError, match=advice):
                adapter.stream_reply(model)
    with pytest.raises(MisuseError, match="a machine first"):
        adapter.drive([b"data"], SSEParser())


@on_its_loop
async def test_a_scripted_model_replays_events_as_they_were(adapter):
    recorded = ScriptedModel(text("a") + ENDING, dialect="openai-chat")
    events = await read_all(adapter.stream_reply(recorded))
    assert [event.type for event in events][::2] == ["reply-start", "part-end"]
    replayed = await read_all(adapter.stream_reply(ScriptedModel(events)))
    assert replayed[:-1] == events[:-1]
    assert replayed[-1].reply.choices == events[-1].reply.choices


@on_its_loop
async def test_a_scripted_model_takes_what_some_real_one_would(adapter):
    video = MediaPart("video", data=b"fake", media_type="video/mp4")
    messages = [{"role": "user", "content": [video]}]
    stream = adapter.module.stream_reply(
        model=ScriptedModel("a"), messages=messages, options={"stop": ["."]}
    )
    assert text_of(await read_all(adapter.wrap(stream))) == "a"


@on_its_loop
async def test_a_custom_models_exception_passes_through(adapter):
    def pieces():
        yield "[1"
        raise ConnectionResetError

    stream = adapter.stream_object(Custom(adapter.source(pieces())), list[int])
    with pytest.raises(ConnectionResetError):
        await read_all(stream)
    assert stream.reply.text == "[1"
    assert isinstance((await adapter.collect(stream)).error, TruncatedError)


@on_its_loop
async def test_a_custom_models_iterator_is_closed_on_break(adapter):
    pieces = (piece for piece in ["a", "b"])
    async with adapter.stream_reply(Custom(adapter.source(pieces))) as stream:
        await anext(stream)
    assert inspect.getgeneratorstate(pieces) == inspect.GEN_CLOSED


def test_a_custom_models_options_are_checked_at_the_call(adapter):
    with pytest.raises(MisuseError, match="heat"):
        adapter.stream_reply(ScriptedModel("a"), options={"heat": 1})


@on_its_loop
async def test_one_stream_can_be_anothers_model(adapter):
    inner = adapter.module.stream_reply(model=ScriptedModel("[1, 2]"), messages=MESSAGES)
    assert (await adapter.collect(adapter.stream_object(Custom(inner), list[int]))).value == [1, 2]


@pytest.mark.parametrize("adapter", ["asyncio", "trio"], indirect=True)
@on_its_loop
async def test_closing_interrupts_an_async_custom_model(adapter):
    stream = adapter.stream_object(ScriptedModel("[1]", delay=3600), list[int])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(close_when_blocked, stream)
        assert not (await adapter.collect(stream)).valid


async def close_when_blocked(stream):
    await anyio.wait_all_tasks_blocked()
    await stream.aclose()


@pytest.mark.parametrize(
    ("chunk_size", "deltas"), [(4, ["abcd", "efg"]), ([1, 2], ["a", "bc", "d", "ef", "g"])]
)
@on_its_loop
async def test_a_scripted_model_cuts_its_text(adapter, chunk_size, deltas):
    events = await read_all(adapter.stream_reply(ScriptedModel("abcdefg", chunk_size=chunk_size)))
    assert [event.delta for event in events[:-1]] == deltas


@on_its_loop
async def test_a_scripted_model_replays_a_body_whole_or_cut(adapter):
    model = ScriptedModel(text("[1]") + ENDING, text("[1]"), dialect="openai-chat", chunk_size=7)
    assert (await adapter.collect(adapter.stream_object(model, list[int]))).value == [1]
    cut = await adapter.collect(adapter.stream_object(model, list[int]))
    assert isinstance(cut.error, TruncatedError)


@on_its_loop
async def test_a_scripted_model_takes_turns_and_records_them(adapter):
    model = ScriptedModel(ProviderError("busy", status=529), [ReasoningDelta("hm"), "ok"])
    with pytest.raises(ProviderError, match="busy"):
        await read_all(adapter.stream_reply(model, options={"max_tokens": 9}))
    for _ in range(2):
        reply = (await read_all(adapter.stream_reply(model)))[-1].reply
        assert (reply.reasoning, reply.text) == ("hm", "ok")
    assert model.calls[:2] == [
        RecordedCall(MESSAGES, Options(max_tokens=9)),
        RecordedCall(MESSAGES, Options()),
    ]


@on_its_loop
async def test_a_scripted_model_keeps_its_pace(adapter):
    started = time.monotonic()
    model = ScriptedModel("abc", chunk_size=1, delay=0.02)
    assert text_of(await read_all(adapter.stream_reply(model))) == "abc"
    assert time.monotonic() - started >= 0.05


@pytest.mark.parametrize(
    ("scripts", "keywords", "complaint"),
    [
        ([], {}, "at least one"),
        ([{"a": object()}], {}, "no JSON form"),
        ([object()], {}, "no JSON form"),
        (["data: x"], {"dialect": "anthropic"}, "as bytes"),
        (["x"], {"chunk_size": 0}, "chunk_size"),
        (["x"], {"chunk_size": []}, "chunk_size"),
        (["x"], {"delay": -1}, "delay"),
    ],
)
def test_a_scripted_model_rejects_bad_settings(scripts, keywords, complaint):
    with pytest.raises(MisuseError, match=complaint):
        ScriptedModel(*scripts, **keywords)


def test_the_adapters_offer_the_same_functions():
    def keywords(module):
        functions = ["collect_stream_object", "drive", "stream_object", "stream_reply"]
        assert set(functions) <= set(module.__all__)
        signatures = [inspect.signature(getattr(module, name)) for name in functions]
        return [[(p.name, p.default) for p in each.parameters.values()] for each in signatures]

    sync, asyncio, trio = (keywords(ADAPTERS[name].module) for name in ("sync", "asyncio", "trio"))
    assert sync == asyncio == trio


@pytest.mark.parametrize("override", [None, {"type": "number"}])
@on_its_loop
async def test_a_custom_model_is_told_the_schema(adapter, override):
    model = ScriptedModel("1")
    await adapter.collect(adapter.stream_object(model, int, options={"response_schema": override}))
    assert model.calls[0].options.response_schema == (override or {"type": "integer"})


@on_its_loop
async def test_a_scripted_model_refuses_what_a_real_one_would(adapter):
    stream = adapter.module.stream_reply(model=ScriptedModel("a"), messages=[{"role": "human"}])
    with pytest.raises(MisuseError, match=r"messages\[0\]"):
        await read_all(adapter.wrap(stream))


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("hi", FinishReason.STOP),
        ("", FinishReason.STOP),
        ({"a": 1}, FinishReason.STOP),
        (["h", "i", Usage(input_tokens=3)], FinishReason.STOP),
        ([ReasoningDelta("hm"), "ok"], None),
    ],
)
@on_its_loop
async def test_a_scripted_answer_stops_as_a_real_one_does(adapter, script, reason):
    reply = (await read_all(adapter.stream_reply(ScriptedModel(script))))[-1].reply
    assert reply.finish_reason is reason
    if isinstance(script, list) and isinstance(script[-1], Usage):
        assert (reply.text, reply.usage.input_tokens) == ("hi", 3)
