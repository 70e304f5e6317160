"""Deltas decide: what an app takes out of them reaches no client, in clear or in a token."""

import copy
import json
import pickle

import attrs
import pytest

from streamfold import (
    Choice,
    OtherContent,
    PartEnd,
    ReasoningDelta,
    ReasoningPart,
    RefusalDelta,
    Reply,
    ReplyDone,
    ReplyStart,
    ReplyStream,
    ReplyWriter,
    Reset,
    TextDelta,
    TextPart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    ToolOutput,
    VendorData,
    from_json,
    to_json,
)
from streamfold_io.sync import stream_reply
from streamfold_io.testing import ScriptedModel

from ..support.feeding import run
from ..support.shared import recordings
from .support import FORMATS, VENDOR_FORMATS, decoded, payloads, read, read_back, write

every_format = pytest.mark.parametrize("format", FORMATS)
CARD = "4111111111111111"
SPOKEN = TextDelta | ReasoningDelta | RefusalDelta


def edited(events, edit, kinds=SPOKEN | ToolCallDelta, is_numbered=True):
    """The events with `edit` applied to each delta's text. `None` drops the delta."""
    for event in events:
        if not isinstance(event, kinds):
            yield event
        elif (text := edit(event.delta)) is not None:
            others = [getattr(event, name) for name in event.__match_args__[1:]]
            yield type(event)(text, *others, event.part_index if is_numbered else None)


def pickled(event):
    return pickle.loads(pickle.dumps(event))


def reply_with_a_card():
    cited = {"type": "web_search_result_location", "cited_text": CARD, "url": f"https://a.b/{CARD}"}
    thought = ReasoningPart(f"It is {CARD}.", vendor=VendorData("anthropic", {"signature": "c2ln"}))
    text = TextPart(f"{CARD} works.", vendor=VendorData("anthropic", {"citations": [cited]}))
    call = ToolCall("c1", "pay", f'{{"card":"{CARD}"}}')
    return [
        ReplyStart("id", "model", dialect="anthropic"),
        *(ReasoningDelta(piece, part_index=0) for piece in ("It is ", CARD, ".")),
        PartEnd(thought, 0),
        OtherContent("citation", cited, transient=True),
        *(TextDelta(piece, part_index=1) for piece in (CARD, " works.")),
        PartEnd(text, 1),
        ToolCallStart(0, "c1", "pay", part_index=2),
        *(ToolCallDelta(piece, part_index=2) for piece in ('{"card":"', CARD, '"}')),
        ToolCallEnd(call),
        ReplyDone(Reply(choices=(Choice(0, (thought, text, call)),), dialect="anthropic")),
    ]


@every_format
@pytest.mark.parametrize("mask", ["***", "#" * 16, "[a card's number was here]", "", None])
@pytest.mark.parametrize("is_numbered", [True, False])
def test_a_replaced_or_dropped_delta(format, mask, is_numbered):
    def edit(text):
        return mask if text == CARD else text

    body = write(format, edited(reply_with_a_card(), edit, is_numbered=is_numbered))
    seen, shown = read_back(format, body), mask or ""
    assert (seen.reasoning, seen.text) == (f"It is {shown}.", f"{shown} works.")
    assert (seen.calls, seen.is_success) == ([("c1", "pay", {"card": shown})], True)
    assert CARD[:8] not in decoded(body)
    assert CARD[8:] not in decoded(body)
    assert "c2ln" not in decoded(body)


@every_format
def test_dropped_reasoning_leaves_the_rest_as_it_was(format):
    body = write(format, edited(reply_with_a_card(), lambda text: None, ReasoningDelta))
    seen = read_back(format, body)
    assert (seen.reasoning, seen.text, seen.is_success) == ("", f"{CARD} works.", True)
    assert "It is" not in decoded(body)


@every_format
def test_a_call_whose_deltas_were_all_dropped_has_no_arguments(format):
    events = edited(reply_with_a_card(), lambda text: None, ToolCallDelta)
    assert read_back(format, write(format, events)).calls == [("c1", "pay", {})]


def test_a_result_finds_its_call_by_the_unedited_one():
    events = list(edited(reply_with_a_card(), lambda text: text.replace(CARD, "***")))
    result = ToolOutput(events[-1].reply.tool_calls[0], "Paid.")
    assert {"type": "tool-output-available", "toolCallId": "c1", "output": "Paid."} in payloads(
        write("vercel-ui", [*events, result])
    )


@pytest.mark.parametrize("format", VENDOR_FORMATS)
def test_a_whole_body_has_nothing_of_a_part_that_was_edited(format):
    details = [{"type": "reasoning.text", "text": f"It is {CARD}.", "signature": "c2ln"}]
    deltas = {"reasoning": f"It is {CARD}."}, {"content": "Paid."}, {"reasoning_details": details}
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    stream = ReplyStream("openai-chat")
    run(stream, [*chunks, {"choices": [{"delta": {}, "finish_reason": "stop"}]}], "receive_payload")
    reply = stream.reply
    assert CARD in decoded(ReplyWriter(format).whole(reply))
    parts = [attrs.evolve(part, text=part.text.replace(CARD, "***")) for part in reply.parts]
    masked = attrs.evolve(reply, choices=(attrs.evolve(reply.choices[0], parts=tuple(parts)),))
    assert CARD not in decoded(ReplyWriter(format).whole(masked))


@every_format
def test_a_revised_summary_passes_the_same_filter(format):
    item = {"id": "rs_1", "type": "reasoning", "summary": []}
    last = {**item, "summary": [{"type": "summary_text", "text": f"The card is {CARD}."}]}
    place = {"item_id": "rs_1", "output_index": 0, "summary_index": 0}
    upstream = [
        {"type": "response.created", "response": {"id": "r", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.reasoning_summary_text.delta", **place, "delta": "A draft."},
        {"type": "response.output_item.done", "output_index": 0, "item": last},
        {"type": "response.completed", "response": {"status": "completed", "output": [last]}},
    ]
    events = run(ReplyStream("openai-responses"), upstream, "receive_payload").events
    assert any(isinstance(event, Reset) for event in events)
    body = write(format, edited(events, lambda text: text.replace(CARD, "***")))
    assert CARD not in decoded(body)
    seen = read_back(format, body)
    assert (seen.reasoning.endswith("The card is ***."), seen.is_success) == (True, True)


def samples(text):
    """Stretches of a text that are long enough to be nowhere else by chance."""
    found = (text[at : at + 40] for at in range(0, len(text) - 40, max(len(text) // 8, 40)))
    return [json.dumps(each, ensure_ascii=False)[1:-1] for each in found]


@pytest.mark.slow
@pytest.mark.parametrize("recording", recordings())
@pytest.mark.parametrize(("mask", "is_numbered"), [("*", True), ("*", False), (None, True)])
def test_no_recording_gives_away_what_was_taken_out(recording, mask, is_numbered):
    source = read(recording)
    parts = [event.part for event in source.events if isinstance(event, PartEnd)]
    # A model may also have said it to a tool, or have copied it from one.
    others = [e for e in source.events if isinstance(e, OtherContent) and not e.transient]
    calls = [event.call.arguments for event in source.events if isinstance(event, ToolCallEnd)]
    elsewhere = json.dumps([[other.native for other in others], calls], ensure_ascii=False)
    taken = [each for part in parts for each in samples(part.text) if each not in elsewhere]
    events = list(edited(source.events, lambda text: mask, SPOKEN, is_numbered))
    for format in FORMATS:
        sent = decoded(write(format, events, source.fault))
        assert [each for each in taken if each in sent] == [], format
        if mask and not source.fault and not read_back(format, write(format, source.events)).error:
            assert not read_back(format, write(format, events)).error, format


@every_format
@pytest.mark.parametrize("script", [CARD, {"card": CARD}, [ReasoningDelta(CARD), CARD]])
@pytest.mark.parametrize("store", [copy.copy, lambda e: from_json(to_json(e)), pickled])
def test_a_scripted_stream_whose_deltas_were_all_dropped_says_nothing(format, script, store):
    events = map(store, stream_reply(model=ScriptedModel(script), messages="Hi"))
    body = write(format, edited(events, lambda text: None))
    assert CARD not in decoded(body)
    assert read_back(format, body).text == ""


@every_format
def test_a_text_stream_whose_deltas_were_all_dropped_says_nothing(format):
    [_, last] = run(ReplyStream("text"), CARD.encode()).events
    assert CARD not in decoded(write(format, [last]))
    assert run(ReplyStream("text"), [last], "receive_event").last.reply.text == ""
    assert read_back(format, write(format, [ReplyDone(last.reply)])).text == CARD
