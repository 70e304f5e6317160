"""What both writing machines share: events in, frames of bytes out, and no IO.

Most clients take a body that just stops for a success. So a body has exactly one ending, which is
the format's own success, stop or error, and nothing follows it.
"""

from collections.abc import Callable
from typing import Final, Generic, TypeVar

import attrs
import msgspec

from .._base.json.encode import encode_json
from .._base.json.fields import present
from .._base.machine import refuse_subclasses
from .._errors import MisuseError, StreamfoldError, TruncatedError
from .._events import KeepAlive
from ._faults import ErrorResponse, Fault, fault_of, plain_body

EventT = TypeVar("EventT")

# OpenAI's Node SDK takes a longer `Retry-After` for none, and tries again within a second.
_LONGEST_RETRY_SECONDS: Final = 60
SSE_COMMENT: Final = b": keep-alive\n\n"
SSE_DONE: Final = b"data: [DONE]\n\n"


class Writer(Generic[EventT]):
    """The base of `ReplyWriter` and `ObjectWriter`. Each method returns the bytes to send.

    A writer can't be subclassed. For a format of your own, subclass `ReplyFormat`.
    """

    headers: dict[str, str]
    """The response's HTTP headers."""
    finished: bool = False
    """The body has its ending, and needs no more events."""
    error: BaseException | None = None
    """The failure that ended the body, with all that the client was not told."""
    recap: bytes = b""
    """What a page that joins later needs before the body: the earlier parts of its message."""
    stopped: bool = False
    """`stop` ended the body."""
    aborts_on_failure: bool = False
    """The format has no error of its own, so the connection must break after a failure."""

    def __init__(self, describe_error: Callable[[BaseException], str] | None = None) -> None:
        self.headers = {
            "content-type": "text/event-stream; charset=utf-8",
            "cache-control": "no-cache, no-transform",
            "x-accel-buffering": "no",
        }
        self._describe_error = describe_error
        self._error_body: Callable[[Fault], object] = plain_body
        self._gave_up = False
        """It failed inside `send`, or was stopped. Whoever sends the events can't know that, so
        its later ones are no misuse."""

    @property
    def must_abort(self) -> bool:
        """The body failed in a format with no error of its own, so break the connection."""
        return self.aborts_on_failure and self.error is not None

    def send(self, event: EventT) -> bytes:
        """Write an event. Raises `MisuseError` after the ending.

        If the format can't express the event, this writes a failure, and later events are dropped.
        """
        if self.finished:
            if self._gave_up:
                return b""
            raise MisuseError("an event was sent after the ending")
        try:
            return self._write(event)
        except MisuseError:
            raise
        except StreamfoldError as error:
            self._gave_up = True
            return self.fail(error)

    def keep_alive(self) -> bytes:
        """Bytes that the format's clients ignore, for a silence that a proxy might cut short."""
        return b"" if self.finished else self._write(KeepAlive())

    def close(self) -> bytes:
        """End the body. Before the last event, that is a failure. After the ending, it is empty."""
        return self.fail(TruncatedError("the writer was closed before the last event"))

    def fail(self, error: BaseException) -> bytes:
        """End the body with the format's own error. After the ending, this is empty."""
        if self.finished:
            return b""
        self.finished, self.error = True, error
        return self._write_fault(self._fault(error))

    def stop(self) -> bytes:
        """End the body early, as when the user has pressed Stop. After the ending, this is empty.

        The client gets no error, nor word that the answer is whole. Later events are dropped.
        """
        if self.finished:
            return b""
        self._gave_up = True
        try:
            ending = self._write_stop()
        except StreamfoldError as error:
            return self.fail(error)
        self.finished = self.stopped = True
        return ending

    def error_frame(self, error: BaseException) -> bytes:
        """The format's own error, in bytes that may follow any that this writer has returned.

        It changes nothing. Keep it with a copy of the body, to end that if the writer is lost.
        """
        return self._error_frame(self._fault(error))

    def error_response(self, error: BaseException) -> ErrorResponse:
        """The HTTP error to send in place of the stream, if none of the stream was sent yet."""
        fault = self._fault(error)
        # Both vendors' SDKs obey `x-should-retry`, and would otherwise try again after any 5xx.
        retry = fault.retryable and (fault.retry_after or 0) <= _LONGEST_RETRY_SECONDS
        headers = {"content-type": "application/json", "x-should-retry": str(retry).lower()}
        if fault.retry_after is not None:
            headers["retry-after"] = str(fault.retry_after)
        return ErrorResponse(fault.status, headers, encode_json(self._error_body(fault)))

    def _fault(self, error: BaseException) -> Fault:
        fault = fault_of(error)
        describe = self._describe_error
        return fault if describe is None else attrs.evolve(fault, message=describe(error))

    def _write(self, event: object) -> bytes:
        """Write one event. Set `finished` if that was the ending."""
        raise NotImplementedError

    def _write_stop(self) -> bytes:
        raise NotImplementedError

    def _error_frame(self, fault: Fault) -> bytes:
        raise NotImplementedError

    def _write_fault(self, fault: Fault) -> bytes:
        raise NotImplementedError


refuse_subclasses(Writer)


def frame(value: object, event: str = "") -> bytes:
    """One server-sent event. JSON has no line break, so no text in `value` can start another."""
    head = b"event: " + event.encode() + b"\ndata: " if event else b"data: "
    return head + encode_json(value) + b"\n\n"


def sse(kind: str, /, **fields: object) -> bytes:
    """An event of a browser's format, where a field that is `None` must be left out."""
    return frame(present(type=kind, **fields))


def raw_json(text: str) -> msgspec.Raw:
    """JSON text to put in a frame as it is, so that no digit is lost."""
    line = text.replace("\r", " ").replace("\n", " ")  # In JSON, a line break is only a blank.
    return msgspec.Raw(line.encode(errors="backslashreplace"))
