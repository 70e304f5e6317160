"""The previews of a tool call go by its tool's schema, as those of an answer do."""

import copy
import dataclasses
import datetime
import importlib.util
import itertools
import json
import pickle
from decimal import Decimal
from typing import Literal

import attrs
import msgspec
import pydantic
import pytest

from streamfold import (
    DIALECT_NAMES,
    LimitError,
    Limits,
    MisuseError,
    ObjectStream,
    Options,
    Partial,
    ReplyStream,
    Tool,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    TruncatedError,
    from_json,
    to_json,
)
from streamfold.call import Send
from streamfold.schema import PydanticSchema, as_schema
from streamfold_io.sync import stream_object, stream_reply
from streamfold_io.testing import ScriptedModel
from tests.support import wire
from tests.support.calls import Run, model_of
from tests.support.feeding import run
from tests.support.scripts import Said, payloads


class WriteFile(pydantic.BaseModel):
    path: str = pydantic.Field(alias="filePath")
    mode: Literal["overwrite", "append"] = "append"
    content: str = ""


@attrs.frozen
class Pay:
    due: datetime.date
    amount: Decimal
    note: str | None = "none"


@dataclasses.dataclass
class Cat:
    kind: Literal["cat"]
    born: datetime.date


@dataclasses.dataclass
class Dog:
    kind: Literal["dog"]
    born: str
    tricks: int = 0


class Adopt(msgspec.Struct):
    name: str
    size: Literal["small", "large"] = "small"


@dataclasses.dataclass
class Shelter:
    pets: list[Cat | Dog]


TOOLS = [Tool("write_file", WriteFile), Tool("pay", Pay)]
FILE = '{"filePath": "a.md", "mode": "overwrite", "content": "Hi"}'
PAYMENT = '{"due": "2027-03-01", "amount": 4.10}'


def deltas_in(events):
    return [event for event in events if isinstance(event, ToolCallDelta)]


def previews(name, pieces, tools, **keywords):
    events = [ToolCallStart(0, "c", name), *map(ToolCallDelta, pieces)]
    return deltas_in(
        run(ReplyStream("text", tools=tools, **keywords), events, "receive_event").events
    )


def changes(partials):
    shown = [(each.value, repr(each.view)) for each in partials if each]
    return [state for state, _ in itertools.groupby(shown)]


def assert_shows_the_file(deltas):
    views = [delta.partial_as(WriteFile).view for delta in deltas]
    assert {view.mode for view in views} == {None, "overwrite"}
    assert (views[-1].path, views[-1].content) == ("a.md", "Hi")


def file_call():
    pieces = [wire.call_chunk(piece, index=0) for piece in FILE]
    return [wire.call_chunk("", "write_file", index=0, id="c"), *pieces]


@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        (WriteFile, FILE),
        (WriteFile, '{"filePath": 7, "mode": null, "other": "x", "content": null}'),
        (Pay, '{"due": "2027-03-01", "amount": 4.10, "note": null}'),
        (Adopt, '{"name": "Rex", "size": null, "size": "large"}'),
        (
            Shelter,
            '{"pets": [{"born": "2020-01-02", "kind": "cat"}, {"kind": "dog", "tricks": null}]}',
        ),
    ],
)
def test_a_call_has_the_previews_of_an_answer(schema, arguments, strict, as_dict):
    if as_dict:
        schema = as_schema(schema).json_schema()
    tools = [Tool("t", schema, strict=strict)]
    request = model_of().request("Hi", {"tools": tools}, schema=schema, tool="t")
    answer = ObjectStream(schema, dialect="text", rewrite=request.rewrite)
    of_answer = run(answer, list(arguments), "receive_event").of(Partial)
    of_call = [delta.partial for delta in previews("t", arguments, tools)]
    assert changes(of_call) == changes(of_answer)
    assert len(changes(of_call)) > 2


@pytest.mark.parametrize("dialect", [name for name in DIALECT_NAMES if name != "text"])
def test_in_every_dialect(dialect):
    body = wire.sse(*payloads(dialect, [Said("call", tuple(PAYMENT))]))
    name = run(ReplyStream(dialect), body).last.reply.tool_calls[0].name
    called = Run([200, body], dialect=dialect, options={"tools": [Tool(name, Pay)]})
    assert deltas_in(called.events)[-1].partial.view.due == datetime.date(2027, 3, 1)


def test_parallel_calls_that_interleave():
    chunks = [wire.call_chunk("", tool.name, index=n, id=f"c{n}") for n, tool in enumerate(TOOLS)]
    for pieces in itertools.zip_longest(FILE, PAYMENT, fillvalue=""):
        chunks += [wire.call_chunk(piece, index=n) for n, piece in enumerate(pieces)]
    deltas = deltas_in(run(ReplyStream("auto", tools=TOOLS), wire.sse(*chunks)).events)
    assert_shows_the_file([delta for delta in deltas if delta.index == 0])
    payments = [delta for delta in deltas if delta.partial_as(Pay)]
    assert payments == [delta for delta in deltas if delta.index == 1]
    assert str(payments[-1].partial.view.amount) == "4.10"


def test_a_strict_tools_nulls_are_hidden_as_parse_drops_them():
    arguments = '{"filePath": "a.md", "mode": null, "content": null}'
    body = wire.sse(wire.call_chunk(arguments, "w", id="c"), wire.chunk(finish="tool_calls"))
    called = Run([200, body], options={"tools": [Tool("w", WriteFile, strict=True)]})
    sent = json.loads(called.of(Send)[0].body)["tools"][0]["function"]
    assert "mode" in sent["parameters"]["required"]
    assert deltas_in(called.events)[-1].partial.value == {"filePath": "a.md"}
    assert called.call.result().tool_calls[0].parse(WriteFile).mode == "append"


@pytest.mark.parametrize("keywords", [{}, {"schema": Pay}, {"schema": Pay, "tool": "answer"}])
def test_with_a_scripted_model(keywords):
    start = stream_object if keywords else stream_reply
    model = ScriptedModel(ToolCall("c", "write_file", FILE))
    assert_shows_the_file(
        deltas_in(start(model=model, messages="Hi", options={"tools": TOOLS}, **keywords))
    )


def test_after_a_reask():
    model = ScriptedModel("{}", ToolCall("c", "write_file", FILE))
    options = Options(tools=TOOLS)
    stream = stream_object(model=model, messages="Hi", options=options, schema=Pay, reasks=1)
    assert_shows_the_file(deltas_in(stream))


@pytest.mark.parametrize("keywords", [{}, {"schema": Pay}])
def test_after_a_resume(keywords):
    start = stream_object if keywords else stream_reply
    model = ScriptedModel(["{", TruncatedError()], ToolCall("c", "write_file", FILE))
    stream = start(model=model, messages="Hi", options={"tools": TOOLS}, resumes=1, **keywords)
    assert_shows_the_file(deltas_in(stream))


@pytest.mark.parametrize("keywords", [{}, {"schema": Pay}])
def test_after_a_continuation(keywords):
    paused = wire.sse(*wire.message(*wire.text_block(0, "Wait."), stop="pause_turn"))
    rest = wire.sse(*wire.message(*wire.tool_block(0, "write_file", *FILE), stop="tool_use"))
    options = {"tools": TOOLS}
    called = Run([200, paused], [200, rest], dialect="anthropic", options=options, **keywords)
    assert_shows_the_file(deltas_in(called.events))


def test_stored_events_get_their_previews_in_a_replay():
    body = wire.sse(*file_call(), wire.chunk(finish="tool_calls"))
    stored = [from_json(to_json(event)) for event in run(ReplyStream("openai-chat"), body).events]
    replay = run(ReplyStream("text", tools=TOOLS), stored, "receive_event")
    assert_shows_the_file(deltas_in(replay.events))


def test_a_name_that_comes_in_pieces():
    body = wire.sse(
        wire.call_chunk("", "write_", index=0, id="c"),
        wire.call_chunk(FILE[:33], "file", index=0),
        wire.call_chunk(FILE[33:], index=0),
    )
    assert_shows_the_file(deltas_in(run(ReplyStream("openai-chat", tools=TOOLS), body).events))


def test_a_name_that_comes_after_some_arguments():
    body = wire.sse(
        wire.call_chunk(FILE[:33], index=0, id="c"),
        wire.call_chunk(FILE[33:], "write_file", index=0),
    )
    assert_shows_the_file(deltas_in(run(ReplyStream("openai-chat", tools=TOOLS), body).events))


@pytest.mark.parametrize(
    "tools",
    [None, TOOLS, [Tool("t")], [Tool("t", {})], [Tool("t", print)], [Tool("t", {"type": "array"})]],
)
def test_a_call_with_no_usable_schema_previews_as_plain_json(tools):
    [delta] = previews("t", ['{"mode": "ov'], tools)
    assert delta.partial.view["mode"] == "ov"
    assert delta.partial_as(WriteFile) is None


def test_a_dict_needs_no_validator_and_may_have_slips(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    properties = {"path": {"type": "str", "required": True}, "mode": {"enum": ["overwrite"]}}
    tool = {"name": "t", "inputSchema": {"type": "object", "properties": properties}}
    cut, whole = previews("t", ['{"path": "a", "mode": "ov', 'erwrite"'], [tool])
    assert cut.partial.value == {"path": "a"}
    assert whole.partial.view == {"path": "a", "mode": "overwrite"}


def test_partial_as_takes_the_class_of_a_wrapped_schema():
    schema = PydanticSchema(WriteFile, context={})
    [delta] = previews("t", [FILE], [Tool("t", schema)])
    assert delta.partial_as(WriteFile) is delta.partial_as(schema) is delta.partial
    assert delta.partial_as(Pay) is None


def test_previews_read_backwards_are_the_same():
    backwards = [delta.partial for delta in reversed(previews("write_file", FILE, TOOLS))]
    forwards = [delta.partial for delta in previews("write_file", FILE, TOOLS)]
    assert changes(reversed(backwards)) == changes(forwards)


@pytest.mark.parametrize("make_copy", [copy.copy, copy.deepcopy, lambda delta: delta.__replace__()])
def test_a_copy_keeps_the_schema(make_copy):
    assert_shows_the_file([make_copy(delta) for delta in previews("write_file", FILE, TOOLS)])


@attrs.frozen
class Basket:
    items: list[Pay]


def last_view(schema, arguments):
    stream = ReplyStream("text", tools=[Tool("f", schema)])
    stream.receive_event(ToolCallStart(0, "c1", "f"))
    stream.receive_event(ToolCallDelta(arguments))
    *_, delta = stream.events()
    return delta.partial.view


@pytest.mark.parametrize("schema", [WriteFile, {"type": "object"}])
def test_a_view_reads_by_key_however_its_tool_was_declared(schema):
    view = last_view(schema, '{"filePath": "a.py", "content": "pri')
    arrived = {"filePath": "a.py", "content": "pri"}
    assert (view["filePath"], view["content"], view["mode"]) == ("a.py", "pri", None)
    assert (view.get("content"), view.get("mode", "none")) == ("pri", "none")
    assert ("content" in view, "mode" in view) == (True, False)
    assert (list(view), len(view)) == (list(arrived), 2)
    assert view == dict(view) == dict(view.items()) == arrived


def test_a_key_gives_the_jsons_types_and_a_field_comes_before_a_method():
    view = last_view(Basket, '{"items": [{"due": "2027-03-01"}, {')
    assert view["items"][0]["due"] == view.items[0]["due"] == "2027-03-01"
    assert view.items[0].due == datetime.date(2027, 3, 1)
    assert view.items[1]


def test_a_pickled_delta_goes_by_the_keys():
    [delta] = pickle.loads(pickle.dumps(previews("write_file", [FILE[:33]], TOOLS)))
    assert delta.partial.view == {"filePath": "a.md"}
    assert delta.partial_as(WriteFile) is None


def test_the_schema_is_left_alone_until_a_preview_is_read():
    class Counting:
        reads = 0

        def validate(self, text):
            raise AssertionError("a preview validates nothing")

        def json_schema(self):
            self.reads += 1
            return WriteFile.model_json_schema()

    schema = Counting()
    deltas = previews("t", FILE, [Tool("t", schema)])
    assert deltas[0].partial_as(Pay) is None
    assert schema.reads == 0
    assert {delta.partial.view["mode"] for delta in deltas} == {None, "overwrite"}
    assert schema.reads == 1


def test_the_limits_hold():
    [delta] = previews("pay", ['{"note": [[['], TOOLS, limits=Limits(max_depth=2))
    with pytest.raises(LimitError, match="max_depth"):
        _ = delta.partial


@pytest.mark.parametrize("tools", [TOOLS[0], [WriteFile], TOOLS * 2])
def test_bad_tools_are_refused_at_once(tools):
    with pytest.raises(MisuseError, match="tools"):
        ReplyStream("anthropic", tools=tools)
