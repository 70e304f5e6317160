"""The views for a pipe. Only results go to stdout; all else goes to stderr."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import attrs

from streamfold import (
    Invalid,
    Issue,
    Item,
    PartEnd,
    Partial,
    ProviderError,
    ReasoningDelta,
    RefusalDelta,
    Reply,
    ReplyDone,
    Reset,
    SchemaValidationError,
    TextDelta,
    ToolCallDelta,
    Valid,
)

from ._session import Event, Failure, Outcome, View, describe, note, report_failure, status_of
from ._text import ExactJSON, dump, plain_value, transcribe, visible_json

if TYPE_CHECKING:
    from streamfold import ObjectWriter, ReplyWriter

# `--events` prints the fields that count for an event's equality, and these.
_EXTRA_FIELDS = ("dialect", "part_index", "remains", "transient")


class ResultView(View):
    """Prints nothing until the answer is known to be whole, since a pipe can't take it back."""

    def show(self, event: Event) -> None:
        pass

    def finish(self, outcome: Outcome) -> None:
        reply = outcome.reply
        if outcome.failure is not None:
            _report_loss(reply, outcome.failure)
            return
        if outcome.valid is not None:
            print(dump(plain_value(outcome.valid)), flush=True)
        elif reply.tool_calls:
            calls = [
                {"id": call.id, "name": call.name, "arguments": call.parse(ExactJSON())}
                for call in reply.tool_calls
            ]
            print(dump({"text": reply.text, "tool_calls": calls}), flush=True)
        elif text := reply.text:
            print(text, end="" if text.endswith("\n") else "\n", flush=True)
        else:
            note("the reply has no text; --events shows what it has")
        if len(reply.choices) > 1:
            note(f"printed the first of {len(reply.choices)} choices")


class WatchView(View):
    """Prints each watched value once it has closed, if it is valid."""

    def __init__(self, schema: object) -> None:
        self._schema = schema
        self._printed = 0
        self._withdrawn = 0

    def show(self, event: Event) -> None:
        match event:
            case Item(error=SchemaValidationError() as error):
                note(f"skipped an invalid item: {describe(error)}")
            case Item():
                print(dump(plain_value(event, self._schema)), flush=True)
                self._printed += 1
            case Reset() if event.kind != "reasoning":
                self._withdrawn = self._printed

    def check(self) -> None:
        if self._withdrawn:
            message = f"the output up to line {self._withdrawn} is not part of the final answer"
            raise SchemaValidationError([Issue((), message)])

    def finish(self, outcome: Outcome) -> None:
        if outcome.failure is not None:
            _report_loss(outcome.reply, outcome.failure)
        elif not self._printed:
            note("the answer has no value at a watched path")


class WriterView(View):
    """`--to`: the stream again, in the format of a client."""

    def __init__(self, writer: ReplyWriter | ObjectWriter) -> None:
        self._writer: Any = writer

    def show(self, event: Event) -> None:
        _print_bytes(self._writer.send(event))

    def check(self) -> None:
        if self._writer.error is not None:  # The format could not express an event.
            raise self._writer.error

    def finish(self, outcome: Outcome) -> None:
        failure = outcome.failure
        _print_bytes(self._writer.close() if failure is None else self._writer.fail(failure))
        if failure is not None:
            report_failure(failure)


def _print_bytes(data: bytes) -> None:
    """Every format is JSON in lines, so escaping for a terminal leaves its meaning alone."""
    sys.stdout.buffer.write(visible_json(data.decode()).encode() if sys.stdout.isatty() else data)
    sys.stdout.buffer.flush()


def _report_loss(reply: Reply, failure: Failure) -> None:
    if arrived := "\n".join([text for text, _ in transcribe(reply)]):
        note("no result; this much arrived:")
        print(arrived, file=sys.stderr)
    report_failure(failure)


class EventView(View):
    """A partial is a patch to the one before it, so the output grows as the input does."""

    def __init__(self, schema: object) -> None:
        self._schema = schema
        self._partial: Partial | None = None
        self._has_told_failure = False

    def show(self, event: Event) -> None:
        print(dump({"type": event.type, **self._fields(event)}), flush=True)
        self._has_told_failure = isinstance(event, Invalid)

    def finish(self, outcome: Outcome) -> None:
        if outcome.failure is None:
            return
        if not self._has_told_failure:
            print(dump({"type": "error", "error": _error_fields(outcome.failure)}), flush=True)
        report_failure(outcome.failure)

    def _fields(self, event: Event) -> dict[str, Any]:
        match event:
            case TextDelta() | ReasoningDelta() | RefusalDelta() | ToolCallDelta():
                names = (*event.__match_args__, "part_index")
                return {name: getattr(event, name) for name in names}
            case PartEnd():
                part = {"type": event.part.type, **_public_fields(event.part)}
                return {"part": part, "part_index": event.part_index, "choice": event.choice}
            case Partial():
                patch = event.patch(self._partial)
                self._partial = event
                return {"patch": patch}
            case Item(error=SchemaValidationError() as error):
                return {"path": event.path, "valid": False, "error": _error_fields(error)}
            case Item():
                value = plain_value(event, self._schema)
                return {"path": event.path, "valid": True, "value": value}
            case Valid():
                return {"valid": True, "value": plain_value(event), **_reply_fields(event.reply)}
            case Invalid():
                verdict = {"valid": False, "error": _error_fields(event.error), "text": event.text}
                return verdict | _reply_fields(event.reply)
            case ReplyDone():
                return {"text": event.reply.text, **_reply_fields(event.reply)}
            case _:
                return _public_fields(event)


def _public_fields(value: Any) -> dict[str, Any]:
    return attrs.asdict(
        value, filter=lambda field, _: bool(field.eq) or field.name in _EXTRA_FIELDS
    )


def _reply_fields(reply: Reply) -> dict[str, Any]:
    return {
        "id": reply.id,
        "model": reply.model,
        "finish_reason": reply.finish_reason,
        "native_finish_reason": reply.native_finish_reason,
        "usage": reply.usage and attrs.asdict(reply.usage),
    }


def _error_fields(failure: Failure) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "kind": type(failure).__name__,
        "message": str(failure) or status_of(failure).in_words,
    }
    if isinstance(failure, SchemaValidationError):
        fields["issues"] = [attrs.asdict(issue) for issue in failure.issues]
    elif isinstance(failure, ProviderError):
        fields["provider_kind"] = failure.kind
        for name in ("status", "code", "retryable", "retry_after", "request_id"):
            fields[name] = getattr(failure, name)
    return fields
