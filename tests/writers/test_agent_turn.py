"""An object stream in a chat's message: calls, their results, and then the object."""

import json
import pickle

import attrs
import pydantic
import pytest

from streamfold import (
    MisuseError,
    ObjectStream,
    ObjectWriter,
    PartialParser,
    PendingCallsError,
    ReasoningDelta,
    ReplyWriter,
    Reset,
    RetryPolicy,
    TextPart,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    ToolOutput,
    TruncatedError,
    from_json,
    read_messages,
    to_json,
    write_messages,
)
from streamfold_io.sync import stream_object
from streamfold_io.testing import ScriptedModel

from ..support import scripts
from ..support.dialects import DIALECTS
from ..support.feeding import run
from ..support.rebuilding import in_full
from ..support.scripts import Said
from .support import BROWSER_FORMATS, VENDOR_FORMATS, decoded, payloads, read_back, succeeds, write

browser_format = pytest.mark.parametrize("format", BROWSER_FORMATS)
CALL = ToolCall("c1", "weather", '{"city": "Oslo"}')


class Forecast(pydantic.BaseModel):
    sky: str
    days: int = 1


def answer(*answers, schema=Forecast, **options):
    model = ScriptedModel(*answers)
    return list(stream_object(model=model, messages="?", schema=schema, **options))


def answer_in(dialect, *said):
    stream = ObjectStream(Forecast, dialect=dialect)
    return run(stream, scripts.payloads(dialect, said), "receive_payload").events


def objects(body):
    """The values that replace the page's object, in order."""
    whole = [e for e in payloads(body) if e["type"] in ("data-object", "STATE_SNAPSHOT")]
    return [event.get("data", event.get("snapshot")) for event in whole]


def sent(writer, events):
    return b"".join(map(writer.send, events))


@browser_format
def test_calls_their_results_and_the_object_are_one_message(format):
    first = answer(["Let me ", "look.", CALL])
    body = write(format, [*first, ToolOutput(CALL, "Snow."), *answer({"sky": "snow"})])
    seen = read_back(format, body)
    assert (seen.text, seen.calls) == ("Let me look.", [("c1", "weather", {"city": "Oslo"})])
    assert body.index(b"look.") < body.index(b"weather") < body.index(b"Snow.")
    assert (objects(body)[-1], seen.is_success) == ({"sky": "snow", "days": 1}, True)


@browser_format
def test_an_answer_that_ends_in_calls_ends_only_its_step(format):
    writer = ReplyWriter(format)
    body = sent(writer, answer([CALL, "Then I'll know."]))
    assert not writer.finished
    seen = read_back(format, body + writer.close())
    assert (seen.text, len(seen.calls), seen.is_success) == ("Then I'll know.", 1, True)
    assert objects(body) == []


@browser_format
@pytest.mark.parametrize("guess", ['{"sky": "sun"}', ' ```json\n{"sky": "sun"}\n```'])
def test_a_guess_before_a_call_is_voided_and_is_no_text(format, guess):
    writer = ReplyWriter(format)
    body = sent(writer, answer([guess, CALL])) + writer.close()
    assert (read_back(format, body).text, objects(body)[-1]) == ("", {})
    assert writer.reply.parts == (CALL,)


@browser_format
@pytest.mark.parametrize("first", [{"sky": 1, "note": "first"}, "I can't say.", ""])
def test_a_reask_leaves_nothing_of_the_first_answer(format, first):
    writer = ReplyWriter(format)
    body = sent(writer, answer(first, {"sky": "snow", "days": 2}, reasks=1)) + writer.close()
    seen = read_back(format, body)
    assert (seen.text, seen.is_success) == ("", True)
    assert ({} in objects(body)[1:]) or not isinstance(first, dict)
    assert objects(body)[-1] == json.loads(writer.reply.text) == {"sky": "snow", "days": 2}


def broken_turn(*first):
    broken = [*first, TruncatedError("dropped")]
    return answer(broken, {"sky": "snow"}, resumes=1, retries=RetryPolicy(first_delay=0))


@browser_format
def test_an_object_that_breaks_starts_again_in_either_format(format):
    body = write(format, broken_turn(ReasoningDelta("Hm."), '{"sky": "su'))
    assert {} in objects(body)[1:]
    assert (objects(body)[-1], read_back(format, body).error) == ({"sky": "snow", "days": 1}, None)


@browser_format
def test_a_call_that_breaks_is_voided_with_its_words_or_is_an_error(format):
    writer = ReplyWriter(format)
    events = broken_turn("Let me look.", ToolCallStart(0, "c1", "weather"), ToolCallDelta('{"ci'))
    seen = read_back(format, sent(writer, events) + writer.close())
    if format == "vercel-ui":
        assert (seen.text, seen.calls, seen.is_success) == ("", [], True)
        assert writer.reply.parts == (TextPart('{"sky":"snow","days":1}'),)
    else:
        assert "ProtocolError" in seen.error
        assert (writer.reply.text, succeeds(writer.reply)) == ("Let me look.", False)


@browser_format
def test_an_invalid_answer_is_an_error_after_its_last_preview(format):
    writer = ReplyWriter(format)
    body = sent(writer, answer({"sky": ["x" * 3000]}))
    assert "SchemaValidationError" in read_back(format, body).error
    assert b"x" * 3000 in body
    assert b"validParts" not in body
    assert not succeeds(writer.reply)
    assert writer.send(ToolOutput(CALL, 1)) == b""


@browser_format
def test_a_stop_sends_the_last_preview_and_stores_it(format):
    writer = ReplyWriter(format)
    events = answer('{"sky": "' + "x" * 3000)
    body = sent(writer, events[:-1]) + writer.stop()
    assert b"x" * 3000 in body
    assert json.loads(writer.reply.text) == {"sky": "x" * 3000}
    assert not succeeds(writer.reply)


@browser_format
def test_an_answer_that_came_as_a_call_is_only_the_object(format):
    writer = ReplyWriter(format)
    body = sent(writer, answer({"sky": "snow"}, tool="forecast")) + writer.close()
    seen = read_back(format, body)
    assert (seen.text, seen.calls, seen.is_success) == ("", [], True)
    assert writer.reply.parts == (TextPart('{"sky":"snow","days":1}'),)


@browser_format
@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_stored_reply_keeps_its_signatures(format, dialect):
    thoughts = [Said("reasoning", ("Hm", "."), "c2lnLWE="), Said("reasoning", ("So.",), "c2lnLWI=")]
    calling = [Said("text", ("Let me ", "look.")), Said("call", ('{"a"', ":1}"), "c2lnLWM=")]
    answering = [Said("text", ('{"sky":"snow",', '"days":2}'))]
    for rest in (calling, answering):
        writer, events = ReplyWriter(format), answer_in(dialect, *thoughts, *rest)
        body = sent(writer, events) + writer.close()
        assert in_full(writer.reply) == in_full(events[-1].reply)
        assert read_back(format, body).reasoning == events[-1].reply.reasoning
        assert ("c2lnLWI=" in decoded(body)) == ("c2lnLWI=" in str(in_full(writer.reply)))


@browser_format
def test_a_call_after_two_thoughts_is_written_as_it_comes(format):
    said = [Said("reasoning", ("Hm.",), "a"), Said("reasoning", ("So.",), "b")]
    events = answer_in("anthropic", *said, Said("call", ('{"city"', ":1}")))
    assert b"city" in sent(ReplyWriter(format), events[:-3])


@browser_format
def test_reasoning_that_was_dropped_does_not_come_with_the_result(format):
    said = [Said("reasoning", ("A secret.",), "c2ln"), Said("text", ('{"sky":"snow","days":2}',))]
    events = [e for e in answer_in("anthropic", *said) if e.type != "reasoning-delta"]
    writer = ReplyWriter(format)
    assert "secret" not in decoded(sent(writer, events))
    assert writer.reply.reasoning == ""


@browser_format
def test_the_stored_reply_has_the_value_that_the_app_sent(format):
    *events, done = answer('Sure: \n```json\n{"sky": "snow", "days": 2}\n```')
    writer = ReplyWriter(format)
    sent(writer, [*events, attrs.evolve(done, value=Forecast(sky="***"))])
    assert writer.reply.text == '{"sky":"***","days":1}'


@browser_format
@pytest.mark.parametrize(
    "copy", [lambda e: pickle.loads(pickle.dumps(e)), lambda e: e.__replace__(delta=e.delta)]
)
def test_a_copy_of_a_delta_is_still_the_answers(format, copy):
    events = [copy(e) if e.type == "text-delta" else e for e in answer({"sky": "snow"})]
    assert read_back(format, write(format, events)).text == ""


def test_ag_ui_gives_a_counted_id_its_suffix_in_an_object_stream_too():
    call = {"index": 0, "id": "call_0", "function": {"name": "f", "arguments": "{}"}}
    chunk = {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
    events = run(ObjectStream(Forecast, dialect="openai-chat"), [chunk], "receive_payload").events
    [(id, _, _)] = read_back("ag-ui", write("ag-ui", events, thread_id="t")).calls
    assert id.startswith("call_0~")


@pytest.mark.parametrize(
    "value",
    [
        {"text": "é word " * 6000},
        {"rows": [{"name": f"row {number}", "size": number} for number in range(1200)]},
        [[number] for number in range(5000)],
    ],
)
def test_a_long_objects_data_parts_stay_in_proportion_and_keep_coming(value):
    size = len(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode())
    model = ScriptedModel(json.dumps(value, ensure_ascii=False), chunk_size=16)
    body = write("vercel-ui", stream_object(model=model, messages="?", schema=type(value)))
    assert len(body) < 22 * size
    shown = objects(body)
    assert shown[-1] == value
    assert len(json.dumps(shown[-2])) > 0.85 * len(json.dumps(value))


def test_a_small_object_is_sent_at_each_preview_that_changes_it():
    previews = [e for e in answer({"sky": "x" * 300}) if e.type == "partial"]
    body = sent(ReplyWriter("vercel-ui"), [*previews, previews[-1]])
    assert objects(body) == [preview.value for preview in previews]


@pytest.mark.parametrize(
    ("text", "is_sent"),
    [
        ('{"__proto__": "a', False),
        ('{"constructor": {"prototype": "a', False),
        ('{"constructor": "a', True),
        ('{"prototype": "a', True),
    ],
)
def test_a_preview_that_use_chats_parser_would_refuse_is_left_out(text, is_sent):
    assert bool(objects(sent(ReplyWriter("vercel-ui"), [PartialParser().feed(text)]))) == is_sent


def test_revised_reasoning_leaves_the_preview_as_it_is():
    events = [PartialParser().feed('{"sky": "sn'), Reset("reasoning")]
    assert objects(sent(ReplyWriter("ag-ui"), events)) == [{"sky": "sn"}]


def test_previews_of_separate_parsers_stay_in_proportion_too():
    previews = [PartialParser().feed('["' + "x" * size) for size in range(1, 20000, 20)]
    assert len(sent(ReplyWriter("vercel-ui"), previews)) < 22 * 20000


@pytest.mark.parametrize("format", VENDOR_FORMATS)
def test_a_vendors_format_names_the_writers_that_take_an_object(format):
    with pytest.raises(MisuseError, match='Partial: use ReplyWriter\\("vercel-ui"\\)'):
        write(format, answer({"sky": "snow"}))


class TestObjectWriter:
    @pytest.mark.parametrize("format", ["patches", "ag-ui", "vercel-object"])
    def test_it_goes_on_after_the_results_of_calls(self, format):
        def body(events):
            writer = ObjectWriter(format, id="r")
            return sent(writer, events) + writer.close()

        last = answer({"sky": "snow"})
        assert body([*answer(CALL), ToolOutput(CALL, "Snow."), *last]) == body(last)

    def test_a_guess_is_voided_and_calls_with_no_answer_after_them_are_the_error(self):
        writer = ObjectWriter("patches")
        assert sent(writer, answer(['{"sky": "sun"}', CALL])).endswith(b"reset\ndata: {}\n\n")
        assert b"PendingCallsError" in writer.close()
        assert isinstance(writer.error, PendingCallsError)


def sent_reply(events):
    writer = ReplyWriter("vercel-ui")
    for event in events:
        writer.send(event)
    return writer.reply


def loaded_part(*stored):
    [message] = write_messages("vercel-ui", stored)
    return message["parts"][-1], message.get("metadata", {}).get("validParts", {})


def test_a_stored_object_loads_as_a_valid_data_part():
    reply = sent_reply(answer({"sky": "snow"}))
    posted = read_messages("vercel-ui", write_messages("vercel-ui", [reply]))
    for stored in ([reply], posted):
        for copy in (from_json(to_json(stored)), pickle.loads(pickle.dumps(stored))):
            part, valid_parts = loaded_part(*copy)
            assert (part["type"], part["data"]) == ("data-object", {"sky": "snow", "days": 1})
            assert valid_parts == {part["id"]: True}


def test_a_stored_preview_loads_as_one_that_is_not_valid():
    part, valid_parts = loaded_part(sent_reply(answer('{"sky": "sno')))
    assert (part["data"], valid_parts) == ({"sky": "sno"}, {})


def test_json_that_the_page_got_as_text_is_stored_as_before_and_loads_as_text():
    reply = answer({"sky": "snow"})[-1].reply
    assert "is_object" not in to_json(reply)
    assert loaded_part(reply)[0]["text"] == reply.text


def test_an_object_that_was_edited_into_words_loads_as_text():
    [part] = sent_reply(answer({"sky": "snow"})).parts
    edited = {"role": "assistant", "content": [attrs.evolve(part, text="(Removed)")]}
    assert loaded_part(edited)[0]["text"] == "(Removed)"


def text_before_a_call(format, text):
    writer = ReplyWriter(format)
    shown = read_back(format, sent(writer, answer([text, CALL])) + writer.close()).text
    assert writer.reply.text == shown
    return shown


@browser_format
@pytest.mark.parametrize("words", ["`ls` first.", "[The docs](/a) say so.", "```sh\nls\n```"])
def test_words_that_begin_with_markdown_are_shown(format, words):
    assert text_before_a_call(format, words) == words


@browser_format
@pytest.mark.parametrize("guess", [' {"sky"', '[{"sky": 1}]', "[1, 2]", "```json\n{}\n```", " \n"])
def test_a_guess_at_the_answer_is_not_shown_as_words(format, guess):
    assert text_before_a_call(format, guess) == ""
