"""The views for a pipe: the result, watched items, another format, or every event.

Only results go to stdout; all else goes to stderr.
"""

import sys
from typing import Any

import streamfold
from streamfold import Item, Reply, Valid

from ._event_fields import error_fields, event_fields
from ._json import ExactJSON, dump, plain_value
from ._session import Session, invalid_answer
from ._status import describe, note, report
from ._text import transcribe, visible_json


def print_result(session: Session) -> None:
    """Prints nothing until the answer is known to be whole, since a pipe can't take it back."""
    with session:
        for _ in session:
            pass
    if session.failure is not None:
        _report_loss(session)
        return
    reply = session.reply
    if isinstance(session.last, Valid):
        _print_json(plain_value(session.last))
    else:
        _print_reply(reply)
    if len(reply.choices) > 1:
        note(f"printed the first of {len(reply.choices)} choices")


def _print_reply(reply: Reply) -> None:
    if reply.tool_calls:
        calls = [
            {"id": call.id, "name": call.name, "arguments": call.parse(ExactJSON())}
            for call in reply.tool_calls
        ]
        _print_json({"text": reply.text, "tool_calls": calls})
    elif reply.text:
        print(reply.text.removesuffix("\n"), flush=True)
    else:
        note("the reply has no text; --events shows what it has")


def print_items(session: Session, schema: object) -> None:
    """`--watch`: each value once it has closed, if it is valid."""
    lines_printed = 0
    lines_withdrawn = 0
    with session:
        for event in session:
            if isinstance(event, Item) and event.error is not None:
                note(f"skipped an invalid item: {describe(event.error)}")
            elif isinstance(event, Item):
                _print_json(plain_value(event, schema))
                lines_printed += 1
            elif isinstance(event, streamfold.Reset) and event.kind != "reasoning":
                lines_withdrawn = lines_printed
        if lines_withdrawn:
            raise invalid_answer(
                f"the output up to line {lines_withdrawn} is not part of the final answer"
            )
    if session.failure is not None:
        _report_loss(session)
    elif not lines_printed:
        note("the answer has no value at a watched path")


def print_written(session: Session, writer: Any) -> None:
    """`--to`: the stream again, in the format of a client."""
    with session:
        for event in session:
            _print_bytes(writer.send(event))
        if writer.error is not None:  # The format could not express an event.
            raise writer.error
    if session.failure is None:
        _print_bytes(writer.close())
    else:
        _print_bytes(writer.fail(session.failure))
    report(session.failure)


def print_events(session: Session, schema: object) -> None:
    """`--events`. A partial is a patch to the one before, so the output grows as the input does."""
    previous = None
    with session:
        for event in session:
            if isinstance(event, streamfold.Partial):
                fields = {"patch": event.patch(previous)}
                previous = event
            else:
                fields = event_fields(event, schema)
            _print_json({"type": event.type, **fields})
    last_event_has_the_error = isinstance(session.last, streamfold.Invalid)
    if session.failure is not None and not last_event_has_the_error:
        _print_json({"type": "error", "error": error_fields(session.failure)})
    report(session.failure)


def _report_loss(session: Session) -> None:
    arrived = "".join(text for text, _ in transcribe(session.reply))
    if arrived:
        note("no result; this much arrived:\n" + arrived.removesuffix("\n"))
    report(session.failure)


def _print_json(plain: Any) -> None:
    print(dump(plain), flush=True)


def _print_bytes(data: bytes) -> None:
    if sys.stdout.isatty():
        # Every format is JSON in lines, so escaping leaves its meaning alone.
        data = visible_json(data.decode()).encode()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
