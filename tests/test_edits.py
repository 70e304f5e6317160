"""Text that was taken out of a reply, in its deltas or its parts, appears in no output."""

import base64
import contextlib
import json
import pickle
import re

import attrs
import pytest

from streamfold import (
    MisuseError,
    OtherContent,
    PartEnd,
    ReasoningDelta,
    ReasoningPart,
    RefusalDelta,
    ReplyDone,
    ReplyStream,
    ReplyWriter,
    Reset,
    TextDelta,
    TextPart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    from_json,
    to_json,
)
from tests.support import wire
from tests.support.dialects import DIALECTS
from tests.support.feeding import run
from tests.support.payloads import body_of
from tests.support.rebuilding import follow_up, in_full, request_body
from tests.support.scripts import SIGNED, payloads
from tests.support.shared import recordings

FORMATS = ["openai-chat", "anthropic", "openai-responses", "vercel-ui", "ag-ui"]
DELTAS = TextDelta | ReasoningDelta | RefusalDelta | ToolCallDelta
CARD = "4111111111111111"


def read(dialect, body):
    return run(ReplyStream(dialect), body).events


def replay(events):
    return run(ReplyStream("text"), events, "receive_event").last.reply


def with_text(delta, text):
    if isinstance(delta, ToolCallDelta):
        return ToolCallDelta(text, delta.index, delta.choice, delta.part_index)
    kind = {"commentary": delta.commentary} if isinstance(delta, TextDelta) else {}
    return type(delta)(text, delta.choice, part_index=delta.part_index, **kind)


def mask_deltas(events, word):
    """Mask a word as a filter does that waits for whole words: a run of deltas becomes one."""
    runs = []
    for event in events:
        last = runs[-1] if runs else None
        if (
            isinstance(event, DELTAS)
            and type(last) is type(event)
            and with_text(last, "") == (with_text(event, ""))
            and last.part_index == event.part_index
        ):
            runs[-1] = with_text(last, last.delta + event.delta)
        else:
            runs.append(event)
    return [
        with_text(event, event.delta.replace(word, "***")) if isinstance(event, DELTAS) else event
        for event in runs
    ]


def mask_parts(reply, word):
    def mask(part):
        field = "arguments" if isinstance(part, ToolCall) else "text"
        if isinstance(part, OtherContent):
            return part
        return attrs.evolve(part, **{field: getattr(part, field).replace(word, "***")})

    choices = [attrs.evolve(each, parts=tuple(map(mask, each.parts))) for each in reply.choices]
    return attrs.evolve(reply, choices=tuple(choices))


def written(events):
    for format in FORMATS:
        writer = ReplyWriter(format)
        yield b"".join([*map(writer.send, events), writer.close()]).decode()


def outputs_of(reply):
    yield to_json(reply)
    yield pickle.dumps(reply).decode("latin-1")
    yield json.dumps(reply.native)
    yield from written([ReplyDone(reply)])
    for dialect in DIALECTS:
        with contextlib.suppress(MisuseError):  # Not every model takes every reply.
            yield json.dumps(request_body(dialect, follow_up(reply)))


def shows(word, outputs):
    for output in outputs:
        encoded = re.findall(r"[A-Za-z0-9+/_-]{20,}", output)
        decoded = [
            base64.urlsafe_b64decode(f"{each}A==="[: len(each) // 4 * 4]) for each in encoded
        ]
        if word in output or any(word.encode() in each for each in decoded):
            return output
    return None


def words_to_take_out(events):
    """A long word of each part, which is in nothing that an edit to the texts leaves alone."""
    reply = events[-1].reply
    parts = [part for choice in reply.choices for part in choice.parts]
    kept = [event for event in events if isinstance(event, OtherContent) and not event.transient]
    progress = [
        event
        for event in events
        if isinstance(event, OtherContent) and not re.search("citation|annotation", event.kind)
    ]
    names = [(call.id, call.name) for call in parts if isinstance(call, ToolCall)]
    others = ascii([kept, progress, names, reply.model])
    words = {}
    for part in parts:
        text = part.arguments if isinstance(part, ToolCall) else getattr(part, "text", "")
        found = re.findall(r"(?<!\\)\b[A-Z][a-z]{3,}|(?<=[ ])[a-z]{9,}", text)
        fresh = [word for word in found if word not in others and word not in OWN_WORDS]
        if fresh:
            words[type(part), part.vendor is None] = max(fresh, key=len)
    return sorted(set(words.values()))


# What the formats, the pickle and the follow-up themselves say.
OWN_WORDS = """Weather Snow Reasoning Text Reply Choice Usage Content Tool Call Other Finish Data
    Token Count Details Input Output Refusal Vendor Part reasoning arguments assistant completed
    signature parameters encrypted commentary continuation annotations Result Response Config
    temperature instructions"""


@pytest.mark.parametrize("recording", recordings())
def test_text_that_was_taken_out_appears_in_no_output(recording):
    events = read(recording.dialect, recording.body)
    if not events or not isinstance(events[-1], ReplyDone):
        return
    for word in words_to_take_out(events):
        assert shows(word, outputs_of(mask_parts(events[-1].reply, word))) is None, word
        masked = mask_deltas(events, word)
        if not any(word in event.delta for event in events if isinstance(event, DELTAS)) and (
            masked == mask_deltas(events, "\0")
        ):
            continue  # Other events split it, so no filter would have found it.
        assert shows(word, [*outputs_of(replay(masked)), *written(masked)]) is None, word


def test_the_search_finds_a_word_in_clear_and_encoded():
    assert shows("secret", ["a secret"])
    assert shows("secret", ["streamfold1." + base64.b64encode(b"this is a secret word").decode()])
    assert not shows("secret", ["nothing of the kind"])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("dropped", [ReasoningDelta, TextDelta, ToolCallDelta])
def test_dropped_deltas_stay_dropped(dialect, dropped):
    events = read(dialect, body_of(dialect, payloads(dialect, SIGNED)))
    said = "".join(event.delta for event in events if isinstance(event, dropped))
    word = max(re.findall(r"[A-Za-z]+\.?", said), key=len)
    kept = [event for event in events if not isinstance(event, dropped)]
    assert shows(word, [to_json(replay(kept)), *written(kept)]) is None


def late_details():
    details = [{"type": "reasoning.text", "text": f"It is {CARD}.", "signature": "c2ln"}]
    deltas = [{"reasoning": f"It is {CARD}."}, {"content": "No."}, {"reasoning_details": details}]
    return read("openai-chat", wire.sse(*map(wire.chunk, deltas), wire.chunk(finish="stop")))


def cited_elsewhere():
    citation = {"type": "char_location", "cited_text": f"Card: {CARD}"}
    cite = {"type": "citations_delta", "citation": citation}
    later = wire.block(1, {"type": "text", "text": ""}, cite, {"type": "text_delta", "text": "So."})
    return read("anthropic", wire.sse(*wire.message(*wire.text_block(0, f"{CARD}. "), *later)))


def revised():
    item = {"type": "reasoning", "summary": [{"type": "summary_text", "text": f"Card {CARD}"}]}
    draft = wire.response_event("reasoning_summary_text.delta", output_index=0, delta="Your card")
    ending = wire.response_event("completed", response={"output": [item]})
    return read("openai-responses", wire.sse(draft, ending))


@pytest.mark.parametrize("make_events", [late_details, cited_elsewhere, revised])
def test_copies_in_other_parts_and_events_go_too(make_events):
    events = make_events()
    assert shows(CARD, outputs_of(events[-1].reply))
    assert shows(CARD, outputs_of(mask_parts(events[-1].reply, CARD))) is None
    assert shows(CARD, outputs_of(mask_parts(from_json(to_json(events[-1].reply)), CARD))) is None
    assert (
        shows(CARD, outputs_of(mask_parts(pickle.loads(pickle.dumps(events[-1].reply)), CARD)))
        is None
    )
    masked = mask_deltas(events, CARD)
    assert shows(CARD, [*outputs_of(replay(masked)), *written(masked)]) is None


def test_a_removed_part_takes_the_late_copy_with_it():
    reply = late_details()[-1].reply
    choice = attrs.evolve(reply.choices[0], parts=reply.parts[1:])
    assert shows(CARD, outputs_of(attrs.evolve(reply, choices=(choice,)))) is None


def test_an_edit_leaves_what_does_not_repeat_it():
    reply = cited_elsewhere()[-1].reply
    edited = mask_parts(reply, ". ")
    assert (edited.native, edited.parts[1].vendor) == ({}, reply.parts[1].vendor)
    assert attrs.evolve(reply, id="other").native == reply.native != {}
    assert attrs.evolve(edited, native={"mine": 1}).native == {"mine": 1}
    signed = late_details()[-1].reply
    assert in_full(mask_parts(signed, "No"))[0][1][2] == in_full(signed)[0][1][2]


def test_a_correction_of_an_earlier_part_keeps_the_deltas_in_order():
    def said(text):
        return {"type": "message", "content": [{"type": "output_text", "text": text}]}

    deltas = [
        wire.response_event("output_text.delta", output_index=at, delta=text)
        for at, text in enumerate("ab")
    ]
    ending = wire.response_event("completed", response={"output": [said("x"), said("b")]})
    events = read("openai-responses", wire.sse(*deltas, ending))
    shown = ""
    for event in events:
        shown = event.kept if isinstance(event, Reset) else shown + getattr(event, "delta", "")
    assert shown == events[-1].reply.text == "xb"
    assert replay(events).parts == (TextPart("x"), TextPart("b"))


def test_a_reply_done_adds_nothing_to_the_events_before_it():
    reply = replay(["Hi", ToolCallEnd(ToolCall("c", "f", "{}")), PartEnd(ReasoningPart("Hm"))])
    assert len(reply.parts) == 3
    assert replay(["Hi", ReplyDone(reply)]).parts == (TextPart("Hi"),)


def test_arguments_that_came_with_the_start_are_deltas_too():
    opening = {"type": "tool_use", "id": "t", "name": "f", "input": {"card": CARD}}
    whole = wire.message(*wire.block(0, opening))
    for sent in (whole, whole[:2]):
        events = read("anthropic", wire.sse(*sent))
        assert CARD in replay(events).tool_calls[0].arguments
        kept = [event for event in events if not isinstance(event, ToolCallDelta)]
        assert shows(CARD, [to_json(replay(kept)), *written(kept)]) is None


def cited_after(text, quote):
    """A text, and then another part whose citation has the quote."""
    citation = {"type": "char_location", "cited_text": quote, "document_title": "Notes"}
    cite = {"type": "citations_delta", "citation": citation}
    later = wire.block(1, {"type": "text", "text": ""}, cite, {"type": "text_delta", "text": "So."})
    return read("anthropic", wire.sse(*wire.message(*wire.text_block(0, text), *later)))


@pytest.mark.parametrize(
    ("text", "word", "quote"),
    [
        ("The code is 737.", "737", "CVV:737"),
        ("Order 17370 has the code 737!", " 737", "cvv737"),
        ("737", "737", "737"),
        ("Ask Li about it.", "Li", "(Li)"),
        ("Спросите Яна", "Яна", "«Яна»"),
        ("联系人是李明。", "李明", "李明住在北京"),
        ("李华明天见李明", "见李明", "经理李明"),
        ("他姓王", "王", "王先生"),
        ("담당자는 김민수입니다", "김민수", "김민수가"),
    ],
)
def test_a_short_word_that_was_taken_out_stays_in_no_citation(text, word, quote):
    events = cited_after(text, quote)
    assert shows("Notes", written(events))
    assert shows("Notes", outputs_of(mask_parts(events[-1].reply, word))) is None
    masked = mask_deltas(events, word)
    assert shows("Notes", [*outputs_of(replay(masked)), *written(masked)]) is None


@pytest.mark.parametrize(
    ("text", "word", "quote"),
    [
        ("The code is 737.", "737", "Room 37, floor 7"),
        ("Ask Li about it.", "Li", "Linux"),
        ("联系人是李明。", "李明", "北京是首都。"),
    ],
)
def test_a_citation_that_only_shares_letters_with_a_short_word_stays(text, word, quote):
    events = cited_after(text, quote)
    for edited in (mask_parts(events[-1].reply, word), replay(mask_deltas(events, word))):
        assert edited.parts[1].vendor.data["citations"][0]["cited_text"] == quote
