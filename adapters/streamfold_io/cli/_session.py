"""Follows one stream to its end, decides how it went, and prints it to a pipe.

Only results go to stdout; all else goes to stderr.
"""

import enum
import sys
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any, TypeAlias

import attrs

import streamfold
from streamfold import Invalid, Issue, Item, ProviderError, Reply, SchemaValidationError, Valid

from ._text import ExactJSON, dump, plain_value, transcribe, visible, visible_json, visible_line


class Status(enum.IntEnum):
    OK = 0
    SYSTEM_ERROR = 1
    WRONG_USAGE = 2
    INVALID = 3
    CUT_OFF = 4
    PROVIDER_ERROR = 5
    REFUSED = 6
    UNREADABLE_STREAM = 7
    # What a shell reports for SIGINT and SIGPIPE.
    INTERRUPTED = 130
    CLOSED_PIPE = 141

    @property
    def in_words(self) -> str:
        return self.name.lower().replace("_", " ")


Event: TypeAlias = streamfold.ReplyEvent | streamfold.ObjectEvent[Any]

# The first class that a failure belongs to counts.
_STATUSES: dict[type, Status] = {
    type(None): Status.OK,
    KeyboardInterrupt: Status.INTERRUPTED,
    streamfold.MisuseError: Status.WRONG_USAGE,
    SchemaValidationError: Status.INVALID,
    streamfold.PendingCallsError: Status.INVALID,
    streamfold.TruncatedError: Status.CUT_OFF,
    ProviderError: Status.PROVIDER_ERROR,
    streamfold.TransportError: Status.PROVIDER_ERROR,
    streamfold.RefusalError: Status.REFUSED,
    streamfold.StreamfoldError: Status.UNREADABLE_STREAM,
}
# A shorter stream was read from a file or a buffer, and its rate says nothing about the model.
_MIN_SECONDS_FOR_A_RATE = 0.25
# `--events` prints the fields that count for an event's equality, and these.
_EXTRA_FIELDS = ("dialect", "part_index", "remains", "transient")
_REPLY_FIELDS = ("id", "model", "finish_reason", "native_finish_reason")


@attrs.define
class Session:
    """Iterate over it inside `with`, which keeps a failure or a Ctrl-C in `failure`."""

    _events: Iterable[Event]
    _source: Any
    """The machine or stream, which has the reply so far."""
    last: Event | None = None
    failure: BaseException | None = None
    started: float = attrs.Factory(monotonic)
    first_token: float | None = None

    @property
    def reply(self) -> Reply:
        return self._source.reply  # type: ignore[no-any-return]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.failure = error
        return isinstance(error, streamfold.StreamfoldError | KeyboardInterrupt)

    def __iter__(self) -> Iterator[Event]:
        """After the last event, it raises if the answer is not whole and valid."""
        for event in self._events:
            has_token = event.type not in ("keep-alive", "reply-start", "done")
            if has_token and self.first_token is None:
                self.first_token = monotonic()
            self.last = event
            yield event
        if isinstance(self.last, Invalid):
            raise self.last.error
        if isinstance(self.last, streamfold.ReplyDone):
            self.reply.check()
            for call in self.reply.tool_calls:
                try:
                    call.parse()
                except SchemaValidationError as error:
                    raise _invalid(f"the call to {call.name!r}: {error}") from error


def _invalid(message: str) -> SchemaValidationError:
    return SchemaValidationError([Issue((), message)])


def status_of(failure: BaseException | None) -> Status:
    return next(status for kind, status in _STATUSES.items() if isinstance(failure, kind))


def note(message: str) -> None:
    print(f"streamfold: {visible(message)}", file=sys.stderr, flush=True)


def report(failure: BaseException | None) -> None:
    if failure is not None:
        note(": ".join(filter(None, [status_of(failure).in_words, _describe(failure)])))


def _describe(failure: BaseException) -> str:
    match failure:
        case SchemaValidationError(issues=issues):
            lines = [visible_line(str(issue) if issue.path else issue.message) for issue in issues]
            return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(lines)} issues", *lines])
        case ProviderError():
            facts = {"HTTP": failure.status, "code": failure.code, "request": failure.request_id}
            known = ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact is not None)
            return f"{failure} ({known})" if known else str(failure)
    return str(failure)


def summarize(session: Session) -> list[str]:
    """The model, usage and timing, as far as they are known."""
    now, reply, usage = monotonic(), session.reply, session.reply.usage
    facts = [visible_line(reply.model)] if reply.model else []
    if usage is not None:
        facts += _count(usage.input_tokens, "in", usage.cache_read_tokens, "cached")
        facts += _count(usage.output_tokens, "out", usage.reasoning_tokens, "reasoning")
    if session.first_token is not None:
        facts.append(f"first token {session.first_token - session.started:.2f} s")
        seconds = now - session.first_token
        if usage and usage.output_tokens and seconds >= _MIN_SECONDS_FOR_A_RATE:
            facts.append(f"{usage.output_tokens / seconds:,.0f} tokens/s")
    return [*facts, f"total {now - session.started:.2f} s"]


def _count(tokens: int | None, direction: str, share: int | None, kind: str) -> list[str]:
    if tokens is None:
        return []
    return [f"{tokens:,} tokens {direction}" + (f" ({share:,} {kind})" if share else "")]


def _report_loss(session: Session) -> None:
    if arrived := "".join([text for text, _ in transcribe(session.reply)]):
        note(f"no result; this much arrived:\n{arrived[:-1]}")
    report(session.failure)


def _print_json(plain: Any) -> None:
    print(dump(plain), flush=True)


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
    elif reply.tool_calls:
        calls = [
            {"id": call.id, "name": call.name, "arguments": call.parse(ExactJSON())}
            for call in reply.tool_calls
        ]
        _print_json({"text": reply.text, "tool_calls": calls})
    elif reply.text:
        print(reply.text.removesuffix("\n"), flush=True)
    else:
        note("the reply has no text; --events shows what it has")
    if len(reply.choices) > 1:
        note(f"printed the first of {len(reply.choices)} choices")


def print_items(session: Session, schema: object) -> None:
    """`--watch`: each value once it has closed, if it is valid."""
    printed = withdrawn = 0
    with session:
        for event in session:
            if isinstance(event, Item) and event.error is not None:
                note(f"skipped an invalid item: {_describe(event.error)}")
            elif isinstance(event, Item):
                _print_json(plain_value(event, schema))
                printed += 1
            elif isinstance(event, streamfold.Reset) and event.kind != "reasoning":
                withdrawn = printed
        if withdrawn:
            raise _invalid(f"the output up to line {withdrawn} is not part of the final answer")
    if session.failure is not None:
        _report_loss(session)
    elif not printed:
        note("the answer has no value at a watched path")


def print_written(session: Session, writer: Any) -> None:
    """`--to`: the stream again, in the format of a client."""
    with session:
        for event in session:
            _print_bytes(writer.send(event))
        if writer.error is not None:  # The format could not express an event.
            raise writer.error
    _print_bytes(writer.close() if session.failure is None else writer.fail(session.failure))
    report(session.failure)


def _print_bytes(data: bytes) -> None:
    """Every format is JSON in lines, so escaping for a terminal leaves its meaning alone."""
    sys.stdout.buffer.write(visible_json(data.decode()).encode() if sys.stdout.isatty() else data)
    sys.stdout.buffer.flush()


def print_events(session: Session, schema: object) -> None:
    """`--events`. A partial is a patch to the one before, so the output grows as the input does."""
    previous = None
    with session:
        for event in session:
            if isinstance(event, streamfold.Partial):
                fields, previous = {"patch": event.patch(previous)}, event
            else:
                fields = _event_fields(event, schema)
            _print_json({"type": event.type, **fields})
    if session.failure is not None and not isinstance(session.last, Invalid):
        _print_json({"type": "error", "error": _error_fields(session.failure)})
    report(session.failure)


def _event_fields(event: Any, schema: object) -> dict[str, Any]:
    match event:
        case streamfold.PartEnd(part):
            return _public_fields(event) | {"part": {"type": part.type, **_public_fields(part)}}
        case Item(error=SchemaValidationError() as error):
            return {"path": event.path, "valid": False, "error": _error_fields(error)}
        case Item():
            return {"path": event.path, "valid": True, "value": plain_value(event, schema)}
        case Valid():
            return {"valid": True, "value": plain_value(event), **_reply_fields(event.reply)}
        case Invalid():
            verdict = {"valid": False, "error": _error_fields(event.error), "text": event.text}
            return verdict | _reply_fields(event.reply)
        case streamfold.ReplyDone(reply):
            return {"text": reply.text, **_reply_fields(reply)}
    if event.type.endswith("-delta"):  # For speed, these are not attrs classes.
        return _pick(event, *event.__match_args__, "part_index")
    return _public_fields(event)


def _pick(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _public_fields(value: Any) -> dict[str, Any]:
    return attrs.asdict(
        value, filter=lambda field, _: bool(field.eq) or field.name in _EXTRA_FIELDS
    )


def _reply_fields(reply: Reply) -> dict[str, Any]:
    return _pick(reply, *_REPLY_FIELDS) | {"usage": reply.usage and attrs.asdict(reply.usage)}


def _error_fields(failure: BaseException) -> dict[str, Any]:
    message = str(failure) or status_of(failure).in_words
    fields: dict[str, Any] = {"kind": type(failure).__name__, "message": message}
    if isinstance(failure, SchemaValidationError):
        fields["issues"] = [attrs.asdict(issue) for issue in failure.issues]
    elif isinstance(failure, ProviderError):
        fields["provider_kind"] = failure.kind
        fields |= _pick(failure, "status", "code", "retryable", "retry_after", "request_id")
    return fields
