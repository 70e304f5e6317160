"""The events that make a writer send a stored reply as it once did."""

import json
from typing import Any

from .._deltas import ReasoningDelta, ToolCallDelta, of_object
from .._errors import StreamfoldError
from .._events import PartEnd, ReplyDone, ToolCallEnd, ToolCallStart, Valid
from .._reading.partial import PartialParser, check_json
from .._reply import FinishReason, OtherContent, ReasoningPart, Reply, TextPart, ToolCall


def events_of_whole(reply: Reply) -> list[Any]:
    """For a reply that reached its ending."""
    answer = _object_in(reply)
    if answer is None:
        return [ReplyDone(reply)]
    done = Valid(json.loads(answer.text), answer.text, reply, json=answer.text)
    return [*_events_beside(answer, reply), done]


def events_before_stop(reply: Reply) -> list[Any]:
    """For a reply that broke off, in a call or in an object."""
    answer = _object_in(reply)
    events = _events_beside(answer, reply)
    if answer is None:
        return events
    preview = PartialParser().feed(answer.text)
    return events if preview is None else [*events, preview]


def has_preview(reply: Reply) -> bool:
    """`writer.reply` has the finish reason `STOP` if its object is valid, and another if not."""
    return reply.finish_reason is not FinishReason.STOP and _object_in(reply) is not None


def _object_in(reply: Reply) -> TextPart | None:
    """The part that the page got as an object, unless an edit has since made it other text."""
    for part in reply.parts:
        if isinstance(part, TextPart) and part.is_object and _is_json(part.text):
            return part
    return None


def _is_json(text: str) -> bool:
    try:
        check_json(text)
    except StreamfoldError:
        return False
    return True


def _events_beside(answer: TextPart | None, reply: Reply) -> list[Any]:
    """Those of the reply's calls, reasoning and other texts."""
    events: list[Any] = []
    for index, part in enumerate(reply.parts):
        if isinstance(part, ToolCall) and part.complete:
            events.append(ToolCallEnd(part, index))
        elif isinstance(part, ToolCall):
            events.append(ToolCallStart(index, part.id, part.name, part_index=index))
            events.append(ToolCallDelta(part.arguments, index))
        elif isinstance(part, ReasoningPart) and answer is not None:
            # An object stream has only the deltas. The signature comes with its `Valid`.
            events.append(of_object(ReasoningDelta(part.text, part_index=index)))
        elif part is not answer and not isinstance(part, OtherContent):
            events.append(PartEnd(part))
    return events
