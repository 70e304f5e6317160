"""What `ObjectWriter` writes reads back the same, and a failure never reads as a success."""

import dataclasses
import datetime
import json
import pathlib
import pickle
import random
from base64 import b64decode
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict

import attrs
import cattrs
import msgspec
import pydantic
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from json_repair import repair_json

from streamfold import (
    CattrsSchema,
    CustomEvent,
    KeepAlive,
    MisuseError,
    ObjectStream,
    ObjectWriter,
    Partial,
    PartialParser,
    ProtocolError,
    ProviderError,
    ReplyDone,
    Reset,
    Valid,
)
from tests.support.feeding import bytewise, json_texts, run
from tests.support.shared import cases, recordings
from tests.support.wire import chat
from tests.writers.objects import (
    FAILED,
    FORMATS,
    Client,
    Row,
    events_of,
    frames,
    outcome,
    same,
    strict_events_of,
)


def write(format, events, **keywords):
    writer = ObjectWriter(format, **keywords)
    return b"".join([*map(writer.send, events), writer.close()])


def assert_each_format_agrees(events):
    done = events[-1]
    for format in FORMATS:
        result = outcome(format, write(format, events))
        assert same(result, done.value) if done.valid else result is FAILED, format


@pytest.mark.parametrize("recording", recordings())
def test_a_recording_reads_back_as_it_ended(recording):
    stream = ObjectStream(Any, dialect=recording.dialect)
    assert_each_format_agrees(run(stream, recording.body).events)


@pytest.mark.parametrize("case", cases("answers"))
def test_a_wrapped_answer_reads_back_as_it_ended(case):
    body = chat(*case["text"], finish=case["finish"])
    assert_each_format_agrees(run(ObjectStream(Any, dialect="openai-chat"), body).events)


@pytest.mark.parametrize("case", cases("json", lambda case: case["accept"]))
def test_odd_json_reads_back(case):
    chunks = bytewise(b64decode(case["input_b64"]))
    assert_each_format_agrees(run(ObjectStream(Any, dialect="text"), chunks).events)


# Few keys, so that they repeat.
texts_with_duplicates = st.recursive(
    st.sampled_from(["1", "-0", "-0.0", "1.50", "1e2", "0.0000001", "true", "null"])
    | st.sampled_from(['""', '"xy"', r'"\n\""']),
    lambda inner: (
        st.lists(inner, max_size=4).map(lambda values: f"[{','.join(values)}]")
        | st.lists(st.tuples(st.sampled_from(["a", "0", "/~"]), inner), max_size=4).map(
            lambda pairs: "{" + ",".join(f'"{key}":{value}' for key, value in pairs) + "}"
        )
    ),
)
answers = json_texts() | texts_with_duplicates


@pytest.mark.parametrize("format", FORMATS)
@given(answers, st.integers(1, 7), st.integers(1, 4))
@example('{"a": {"b": "xy", "b": [1, "z"]}, "c": 1, "a": "again"}', 1, 1)
def test_the_client_shows_each_preview_and_ends_with_the_value(format, text, size, every):
    writer, client, body = ObjectWriter(format), Client(format), b""
    *events, done = events_of(text, size=size)
    for partial in [event for event in events if isinstance(event, Partial)][::every]:
        data = writer.send(partial) + writer.keep_alive()
        client.read(data)
        body += data
        if format != "vercel-object" or body.strip():
            assert client.shown == partial.value
        assert outcome(format, body) is FAILED
    assert same(outcome(format, body + writer.send(done)), done.value)
    assert (writer.finished, writer.error, writer.must_abort) == (True, None, False)


@pytest.mark.parametrize("format", FORMATS)
@given(answers, st.data(), st.sampled_from(["close", "fail", "invalid"]))
def test_a_cut_or_a_fault_at_any_event_never_reads_as_a_success(format, text, data, how):
    events = events_of(text, size=2)
    events = events[: data.draw(st.integers(0, len(events) - 1))]
    writer = ObjectWriter(format)
    body = b"".join(map(writer.send, events))
    if how == "invalid":
        body += writer.send(events_of("{")[-1])
    body += writer.fail(ProviderError("no")) if how == "fail" else writer.close()

    assert outcome(format, body) is FAILED
    assert writer.error is not None
    assert writer.must_abort == (format == "vercel-object")
    if format == "vercel-object":
        assert not events_of(body.decode(), size=99)[-1].valid
    else:
        last = frames(body)[-1][1]
        assert last.get("valid") is False or last["type"] == "RUN_ERROR"


@pytest.mark.parametrize("format", FORMATS)
@given(answers, answers, st.integers(0, 40))
def test_after_a_reset_the_client_gets_the_new_answer_or_a_failure(format, draft, text, cut):
    events = [*events_of(draft)[:-1][:cut], Reset("text"), *events_of(text)]
    writer = ObjectWriter(format)
    result = outcome(format, b"".join(map(writer.send, events)))
    if writer.error is None:
        assert same(result, events[-1].value)
    else:
        assert (format, result, type(writer.error)) == ("vercel-object", FAILED, ProtocolError)


@pytest.mark.parametrize(
    ("draft", "answer", "is_mended"),
    [
        ('{"a": "dra', '{"b": 1, "a": "final"}', True),
        ('{"a": [1, {"b": "x', '{"a": [1, {"b": "xy"}, 2]}', True),
        ('{"a": [true, "x', '{"a": [1, "x"]}', True),
        ("[1]", '{"a": 1}', True),
        ('"Well', '{"a": 1}', True),
        ('{"gone": 1, "a": "x', '{"a": "x"}', False),
        ('["draft", ', '["final"]', False),
    ],
)
def test_bare_json_mends_a_reset_where_json_allows(draft, answer, is_mended):
    body = write("vercel-object", [*events_of(draft)[:-1], Reset("text"), *events_of(answer)])
    result = outcome("vercel-object", body)
    assert same(result, json.loads(answer)) if is_mended else result is FAILED


def test_bare_json_has_no_reasoning_prose_or_fence_and_flows_as_it_arrives():
    text = '<think>{"no": 1}</think>\n```json\n{"a": ["bc", 2]}\n```\nEnjoy!'
    chunks = map(ObjectWriter("vercel-object").send, events_of(text))
    assert list(filter(None, chunks)) == [b'{"a":[', b'"', b"b", b"c", b'",2', b"]}"]


def test_bare_json_has_no_wrapper_or_stand_in_nulls():
    text = '{"value": [{"name": "a", "note": null}, {"name": "b", "note": "c"}]}'
    events = strict_events_of(text, list[Row])
    assert write("vercel-object", events) == b'[{"name":"a"},{"name":"b","note":"c"}]'


@dataclasses.dataclass
class Unsaid:
    kind: Literal["unsaid"]
    note: str = ""


@dataclasses.dataclass
class Said:
    note: str | None
    kind: Literal["said"]


@dataclasses.dataclass
class Remarks:
    remarks: list[Unsaid | Said]


REMARKS = [{"note": None, "kind": "said"}, {"note": "x", "kind": "said"}]


@pytest.mark.parametrize(("schema", "key"), [(Remarks, "remarks"), (list[Unsaid | Said], "value")])
def test_bare_json_has_a_real_null_that_the_preview_hid(schema, key):
    body = write("vercel-object", strict_events_of(json.dumps({key: REMARKS}), schema))
    assert json.loads(body) == (REMARKS if key == "value" else {key: REMARKS})


@pytest.mark.parametrize("number", ["0.12345678901234567890123", "1e999", "1e-999", "9" * 700])
@pytest.mark.parametrize(
    ("schema", "text"),
    [(dict[str, Decimal], '{"a": N, "b": 1}'), (list[Decimal], "[1.5, N, 2]"), (Decimal, "N")],
)
def test_bare_json_keeps_every_digit(number, schema, text):
    events = events_of(text.replace("N", number), schema)
    assert events_of(write("vercel-object", events).decode(), schema)[-1].value == events[-1].value


class PydanticBill(pydantic.BaseModel):
    total_due: Decimal = pydantic.Field(alias="total")
    day: datetime.date
    paid: bool = False


@attrs.frozen
class AttrsBill:
    total: Decimal
    day: datetime.date
    paid: bool = False


@pytest.mark.parametrize("format", ["patches", "ag-ui"])
@pytest.mark.parametrize("bill", [PydanticBill, AttrsBill])
def test_the_last_value_is_the_validated_one(format, bill):
    events = events_of('[{"total": 0.12345678901234567890123, "day": "2024-02-29"}]', list[bill])
    assert outcome(format, write(format, events)) == [
        {"total": "0.12345678901234567890123", "day": "2024-02-29", "paid": False}
    ]


@attrs.frozen
class Line:
    unit_price: int
    note: Annotated[str, cattrs.override(rename="Note")] = "none"


class Extra(TypedDict):
    lines: Annotated[dict[str, Line | None], cattrs.override(rename="Lines")]


@pytest.mark.parametrize("format", ["patches", "ag-ui"])
def test_the_last_value_has_the_keys_that_the_schema_renamed(format):
    converter = cattrs.Converter()
    price = cattrs.override(rename="price")
    hook = cattrs.gen.make_dict_structure_fn(Line, converter, unit_price=price)
    converter.register_structure_hook(Line, hook)
    text = '[{"Lines": {"unit_price": {"price": 2, "unknown": 1}, "b": null}}]'
    events = events_of(text, CattrsSchema(list[Extra], converter))
    assert outcome(format, write(format, events)) == [
        {"Lines": {"unit_price": {"price": 2, "Note": "none"}, "b": None}}
    ]


class PathSchema:
    def validate(self, text):
        return pathlib.PurePosixPath(*json.loads(text))

    def json_schema(self):
        return None


def test_a_value_of_an_unknown_class_is_sent_as_its_json_unless_dump_knows_it():
    events = events_of('[\n"a b",\n"c"]', PathSchema())
    assert outcome("patches", write("patches", events)) == ["a b", "c"]
    assert outcome("patches", write("patches", events, dump=str)) == "a b/c"


@pytest.mark.parametrize("format", FORMATS)
def test_hand_made_events_are_enough(format):
    done = Valid({"a": "bc"}, "", events_of("1")[-1].reply)
    events = [KeepAlive(), PartialParser().feed('{"a": "b'), Reset("reasoning"), done]
    assert outcome(format, write(format, events)) == {"a": "bc"}


def test_patches_report_each_item_after_the_patch_that_shows_it():
    written = frames(write("patches", events_of('[1, "x"]', list[int], 3, watch=["[*]"])))
    assert [name for name, _ in written[:2]] == ["patch", "item"]
    good, bad = [fields for name, fields in written if name == "item"]
    assert good == {"path": [0], "error": None}
    assert bad["path"] == [1]
    assert bad["error"].endswith("does not fit the schema at [1]")


@pytest.mark.parametrize("format", ["patches", "ag-ui"])
def test_a_providers_words_reach_the_client_only_on_request(format):
    error = ProviderError("org-1234 is over its quota \ud83d")
    assert b"ProviderError" in ObjectWriter(format).fail(error)
    assert b"org-1234" not in ObjectWriter(format).fail(error)
    assert b"org-1234" in ObjectWriter(format, describe_error=str).fail(error)


@pytest.mark.parametrize("format", FORMATS)
def test_the_output_for_one_long_string_is_linear(format):
    def size(characters):
        return len(write(format, events_of(json.dumps({"a": "x" * characters}), size=8)))

    assert size(80_000) < 11 * size(8_000)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("member", [[1] * 2000, "x" * 4000])
def test_a_long_key_is_not_sent_again_for_each_piece_of_its_value(format, member):
    text = json.dumps({"a": 1, "k" * 4000: member, "b": "xyz"})
    *previews, done = events_of(text, size=8)
    writer, client = ObjectWriter(format), Client(format)
    client.read(body := b"".join(map(writer.send, previews)))
    assert client.shown == done.value
    assert len(body) < 3 * len(text)


def test_a_long_string_that_ag_ui_held_back_comes_with_a_keep_alive_or_a_failure():
    for ending in (ObjectWriter.keep_alive, ObjectWriter.close):
        writer, client = ObjectWriter("ag-ui"), Client("ag-ui")
        for event in events_of('{"a": "' + "x" * 5000, size=5)[:-1]:
            client.read(writer.send(event))
        assert 4800 < len(client.shown["a"]) < 5000
        client.read(ending(writer))
        assert len(client.shown["a"]) == 5000


def test_misuse_is_named():
    with pytest.raises(MisuseError, match="not 'vercel-ui'"):
        ObjectWriter("vercel-ui")
    writer, done = ObjectWriter("patches"), events_of("1")[-1]
    with pytest.raises(MisuseError, match="not ReplyDone"):
        writer.send(ReplyDone(done.reply))
    writer.send(done)
    with pytest.raises(MisuseError, match="after the ending"):
        writer.send(done)


def test_the_last_value_has_the_keys_that_pydantic_reads():
    class Part(pydantic.BaseModel):
        count: int = pydantic.Field(validation_alias="N")
        name: str = pydantic.Field(serialization_alias="Label")

    class Order(pydantic.BaseModel):
        parts: dict[str, list[Part]] = pydantic.Field(validation_alias="Parts")

    text = '{"Parts":{"a":[{"N":1,"name":"b"}]}}'
    events = run(ObjectStream(Order, dialect="text"), text.encode()).events
    *_, last = map(ObjectWriter("patches").send, events)
    assert f'"value":{text}'.encode() in last.partition(b"event: done")[2]


def pickled(events):
    return [pickle.loads(pickle.dumps(event)) for event in events]


@pytest.mark.parametrize("format", FORMATS)
@given(json_texts(), st.integers(1, 7), st.integers(1, 4))
def test_pickled_events_are_written_like_the_originals(format, text, size, every):
    *events, done = events_of(json.dumps(json.loads(text)), size=size)
    events = [*events[::every], done]
    first, second = ObjectWriter(format, id="r"), ObjectWriter(format, id="r")
    assert list(map(first.send, pickled(events))) == list(map(second.send, events))


@pytest.mark.parametrize("format", FORMATS)
@given(texts_with_duplicates, st.integers(1, 7), st.integers(1, 4), st.randoms())
@example('{"a": "x", "c": 1, "a": "xyz"}', 5, 4, random.Random(0))
def test_any_mix_of_pickled_previews_shows_each_one(format, text, size, every, rng):
    writer, client, body = ObjectWriter(format), Client(format), b""
    *events, done = events_of(text, size=size)
    for partial in [event for event in events if isinstance(event, Partial)][::every]:
        client.read(data := writer.send(rng.choice([partial, *pickled([partial])])))
        body += data
        assert not body or client.shown == partial.value
    assert same(outcome(format, body + writer.send(done)), done.value)


def test_a_pickled_preview_keeps_its_digits_and_its_doubt_about_a_null():
    digits = events_of("[1.50, 0.12345678901234567890123, 2]", list[Decimal])
    nulls = strict_events_of(json.dumps({"value": REMARKS}), list[Unsaid | Said])
    for events in (digits, nulls):
        assert pickled(events) == events
        assert write("vercel-object", pickled(pickled(events))) == write("vercel-object", events)


@attrs.define
class AttrsLogin:
    name: str
    _token: str = attrs.field(init=False, default="secret")
    session: str = attrs.field(init=False, default="secret")


@dataclasses.dataclass
class DataLogin:
    name: str
    session: str = dataclasses.field(init=False, default="secret")


class PydanticLogin(pydantic.BaseModel):
    name: str
    session: pydantic.json_schema.SkipJsonSchema[str] = "secret"
    kept: str = pydantic.Field("secret", exclude=True)
    _token: str = "secret"


@dataclasses.dataclass
class Named:
    name: str


@dataclasses.dataclass
class NamedWithKey(Named):
    key: str = "secret"


class PydanticTeam(pydantic.BaseModel):
    lead: DataLogin
    member: Annotated[Named, pydantic.AfterValidator(lambda named: NamedWithKey(named.name))]


class StructTeam(msgspec.Struct):
    lead: DataLogin
    member: AttrsLogin


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("travel", [list, pickled])
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        *[(cls, {"name": "a"}) for cls in (AttrsLogin, DataLogin, PydanticLogin)],
        (dict[str, list[AttrsLogin | None]], {"k": [{"name": "a"}, None]}),
        (PydanticTeam, {"lead": {"name": "a"}, "member": {"name": "b"}}),
        (StructTeam, {"lead": {"name": "a"}, "member": {"name": "b"}}),
    ],
)
def test_no_field_that_the_schema_lacks_is_sent(format, travel, schema, value):
    assert outcome(format, write(format, travel(events_of(json.dumps(value), schema)))) == value


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("opener", "closer"), [("[", "]"), ('{"a":[', "]}")])
def test_values_nested_to_the_limit_are_written(format, opener, closer):
    """A cost that doubled with each level would never end."""
    depth = 250 // len(closer)
    events = events_of(opener * depth + '"x"' + closer * depth, size=50)
    assert outcome(format, write(format, events)) == events[-1].value
    assert outcome(format, write(format, pickled(events))) == events[-1].value


class Checked(pydantic.BaseModel):
    code: str

    @pydantic.field_validator("code")
    @classmethod
    def look_up(cls, code):
        raise ValueError("not in the table billing.secret")


@pytest.mark.parametrize("format", FORMATS)
def test_a_validators_words_reach_the_client_only_on_request(format):
    events = events_of('[{"code": "a"}]', list[Checked], watch=["[*]"])
    assert b"billing" not in write(format, events)
    told = {"patches": 2, "ag-ui": 1, "vercel-object": 0}[format]
    assert write(format, events, describe_error=str).count(b"billing") == told


def test_a_custom_event_is_a_named_event_or_part_of_the_run_or_left_out():
    data = {"page": Decimal("1.50"), "text": "a\n\nevent: done", "by": DataLogin("a")}
    plain = {"page": "1.50", "text": "a\n\nevent: done", "by": {"name": "a"}}
    events = [CustomEvent("progress", data), *events_of('{"a": 1}')]
    assert frames(write("patches", events))[0] == ("progress", plain)
    started, custom, *_ = [fields for _, fields in frames(write("ag-ui", events))]
    assert started["type"] == "RUN_STARTED"
    assert custom == {"type": "CUSTOM", "name": "progress", "value": plain}
    assert write("vercel-object", events) == b'{"a":1}'


@pytest.mark.parametrize("name", ["patch", "item", "reset", "done"])
def test_a_custom_event_cannot_pass_for_one_of_the_format(name):
    with pytest.raises(MisuseError, match="another name"):
        ObjectWriter("patches").send(CustomEvent(name, {"valid": True}))


def test_bare_json_has_keep_alives_while_the_answer_starts_again():
    writer = ObjectWriter("vercel-object")
    body = b"".join(map(writer.send, [*events_of('{"a": ["dra')[:-1], Reset("text")]))
    padding = [writer.keep_alive(), writer.keep_alive()]
    assert all(padding)
    body += b"".join([*padding, *map(writer.send, events_of('{"a": ["draft"]}'))])
    assert json.loads(body) == {"a": ["draft"]}


def test_a_subclass_is_refused():
    with pytest.raises(TypeError):
        type("Mine", (ObjectWriter,), {})("patches")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(
    "text",
    [
        'Here:\n```json\n{"a": "one\ntwo", "b": [1, 2]}\n```',
        '{"a": {"b": ["$\\frac{1}{2}$ is \\(x\\)"]}, "c": 1}',
        '{"a": "it is "good", I say", "b": 1,}',
        '[{"a": "x"}, {"a": "y\nz"}, {"a": "w"}]',
        "Result: {'a': [1, 2]}",
    ],
)
def test_a_page_gets_the_repaired_value(format, size, text):
    events = events_of(text, size=size, repair=repair_json)
    assert events[-1].repaired
    assert same(outcome(format, write(format, events)), events[-1].value)


def test_a_page_is_not_told_of_keywords():
    body = write("patches", events_of('{"a": 1,}'))
    assert frames(body)[-1][1]["error"].endswith("at line 1, column 9")
