"""Guarantee 12: what is written reads back the same, and a failure never reads as a success."""

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    Choice,
    FinishReason,
    PartEnd,
    ProviderError,
    ReasoningDelta,
    ReasoningPart,
    RefusalDelta,
    RefusalPart,
    Reply,
    ReplyDone,
    ReplyStream,
    Reset,
    TextDelta,
    TextPart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    TruncatedError,
    VendorData,
)

from ..support import scripts
from ..support.dialects import DIALECTS
from ..support.feeding import run
from ..support.shared import recordings
from .support import (
    FORMATS,
    VENDOR_FORMATS,
    assert_same_content,
    read,
    read_back,
    succeeds,
    write,
)

COUNTS = ["input", "output", "cache_read", "cache_write", "reasoning"]


def counts(usage):
    return [getattr(usage, f"{name}_tokens", None) or 0 for name in COUNTS]


def may_fail(format, events):
    """The endings that docs/reference/writers.md lists as faults."""
    reply = events[-1].reply
    kinds = {event.kind for event in events if isinstance(event, Reset)}
    if kinds - {"reasoning"}:
        return True
    return not succeeds(reply) and (
        format == "ag-ui"
        or reply.finish_reason is FinishReason.ERROR
        or (reply.finish_reason is FinishReason.OTHER and format in ("openai-chat", "anthropic"))
        or (format == "anthropic" and not all(call.complete for call in reply.tool_calls))
    )


def check(format, events, fault=None):
    seen = read_back(format, write(format, events, fault))
    if not events or not isinstance(events[-1], ReplyDone) or fault:
        assert seen.error
        return seen
    reply = events[-1].reply
    if seen.error:
        assert may_fail(format, events), seen.error
        return seen
    for draft in [event.voided for event in events if isinstance(event, Reset)]:
        if seen.reasoning != reply.reasoning and format != "openai-responses":
            seen.reasoning = seen.reasoning.replace(draft, "", 1)
    assert_same_content(seen, reply)
    # A refusal in words is only text in AG-UI, and beside calls.
    is_plain = reply.refusal and (format == "ag-ui" or reply.tool_calls)
    assert seen.is_success == succeeds(reply) or is_plain
    if format in VENDOR_FORMATS:
        assert counts(seen.reply.usage) == counts(reply.usage)
        assert (seen.reply.model or None) == reply.model or not events[0].model
        if succeeds(reply) and reply.finish_reason:
            assert seen.reply.finish_reason is reply.finish_reason
    if format == "openai-chat":
        assert [c.text for c in seen.reply.choices] == [c.text for c in reply.choices or [Choice()]]
    return seen


@pytest.mark.parametrize("recording", recordings())
def test_every_recording_in_every_format(recording):
    source = read(recording)
    for format in FORMATS:
        check(format, source.events, source.fault)
        for at in {0, 1, len(source.events) // 2, len(source.events) - 1}:
            cut = [event for event in source.events[:at] if not isinstance(event, ReplyDone)]
            check(format, cut)


@pytest.mark.slow
@given(st.sampled_from(list(DIALECTS)), scripts.scripts, st.data())
def test_any_reply_of_any_dialect_with_a_cut_or_a_fault_at_any_event(dialect, script, data):
    events = run(ReplyStream(dialect), scripts.payloads(dialect, script), "receive_payload").events
    at = data.draw(st.integers(0, len(events) - 1))
    fault = data.draw(
        st.sampled_from([None, TruncatedError("cut"), ProviderError("no"), OSError()])
    )
    for format in FORMATS:
        whole = check(format, events)
        part = check(format, events[:at], fault)
        assert whole.text.startswith(part.text) or whole.error


TEXTS = {
    "text": (TextDelta, TextPart),
    "reasoning": (ReasoningDelta, ReasoningPart),
    "refusal": (RefusalDelta, RefusalPart),
}
pieces = st.lists(st.text('a\r\n"\0\u2028\U0001f600', min_size=1, max_size=3), max_size=3)
vendors = st.sampled_from([None, VendorData("gemini", {"thoughtSignature": "c2ln"})])


@st.composite
def overlapping_replies(draw):
    """Parts that begin in order, and whose events are then shuffled together."""
    reason = draw(st.sampled_from([FinishReason.STOP] * 6 + list(FinishReason)))
    spoken = draw(st.sampled_from(["text", "text", "refusal"]))
    has_cuts = draw(st.integers(0, 4)) == 4
    parts, queues = [], []
    for index, kind in enumerate(draw(st.lists(st.sampled_from([spoken, "reasoning", "call"])))):
        if kind == "call":
            number = sum(isinstance(part, ToolCall) for part in parts)
            said = draw(st.sampled_from([[], ["{}"], [" ", '{"a":', "\n1}"]]))
            is_whole = not has_cuts or draw(st.booleans())
            said = said if is_whole else ['{"a":']
            id = draw(st.sampled_from([None, "same", f"c{index}"]))
            part = ToolCall(id, "f", "".join(said), is_whole, vendor=draw(vendors))
            events = [ToolCallStart(number, id, "f", part_index=index)]
            events += [ToolCallDelta(piece, number, part_index=index) for piece in said]
            events += [ToolCallEnd(part, number)] * is_whole
            # In a reply that stops short, a call with no arguments reads as cut.
            if not said and (
                has_cuts or reason not in (FinishReason.STOP, FinishReason.TOOL_CALLS)
            ):
                part = attrs.evolve(part, arguments="{}")
                events[1:] = [ToolCallDelta("{}", number), ToolCallEnd(part, number)]
        else:
            delta, make = TEXTS[kind]
            said = draw(pieces)
            part = make("".join(said), vendor=draw(vendors))
            events = [*(delta(piece, part_index=index) for piece in said), PartEnd(part, index)]
        parts.append(part)
        queues.append(events)
    events, begun = [], 0
    while ready := [at for at, queue in enumerate(queues[: begun + 1]) if queue]:
        at = draw(st.sampled_from(ready))
        begun = max(begun, at + 1)
        events.append(queues[at].pop(0))
    if reason is FinishReason.STOP and any(isinstance(part, ToolCall) for part in parts):
        reason = FinishReason.TOOL_CALLS
    return [*events, ReplyDone(Reply(choices=(Choice(0, tuple(parts), reason, "why"),)))]


@pytest.mark.slow
@given(overlapping_replies(), st.data())
def test_overlapping_parts_with_any_ending(events, data):
    at = data.draw(st.integers(0, len(events) - 1))
    for format in FORMATS:
        check(format, events)
        check(format, events[:at])
