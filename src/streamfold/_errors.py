"""Every error that streamfold raises. `MisuseError` is the caller's; the rest are the peer's."""

import copy
import copyreg
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import attrs

from ._base.error_kinds import ErrorKind, classify, may_pass, wait_in_body
from ._base.json.paths import Path, format_path

ErrorT = TypeVar("ErrorT", bound=BaseException)


class StreamfoldError(Exception):
    """The base of all streamfold errors."""

    reply: Any = None
    """The `Reply` so far, if the error ended a stream. Replies raise errors, so it has no type."""

    answers: int = 1
    """The answers that the call asked for before it gave up: the first, and one for each reask."""

    retryable: bool = False
    """Whether the fault may pass by itself, so that the same request is worth sending again."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The default calls __init__ with the message alone, which subclasses don't accept.
        return copyreg.__newobj__, (type(self), *self.args), self.__dict__  # type: ignore[attr-defined]


class MisuseError(StreamfoldError):
    """The caller made a mistake, such as data after EOF or a type that no schema adapter reads."""


class ProtocolError(StreamfoldError):
    """The input is malformed, out of order, or not a stream of the expected dialect."""


class TruncatedError(StreamfoldError):
    """The input stopped before its ending. A transport's failure is the `__cause__`."""

    retryable = True


class TokenLimitError(TruncatedError):
    """The model reached its token limit before it finished the object."""

    retryable = False


class TransportError(StreamfoldError):
    """No response arrived: the connection failed or timed out. See `__cause__`."""

    retryable = True


class LimitError(StreamfoldError):
    """The input passed `maximum`, the value of the `Limits` field named `limit`."""

    def __init__(self, limit: str, maximum: int) -> None:
        super().__init__(f"the input exceeds Limits.{limit} ({maximum:,})")
        self.limit = limit
        self.maximum = maximum


class ProviderError(StreamfoldError):
    """The provider reported a failure, as an HTTP status or inside the stream.

    `kind`, `retryable` and `retry_after` are read from the other arguments, unless they are given.
    """

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        code: str | int | None = None,
        retryable: bool | None = None,
        request_id: str | None = None,
        native: Any = None,
        kind: ErrorKind | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.code = code
        self.request_id = request_id
        self.native = native
        if kind is not None:
            self.kind = kind
        if retryable is not None:
            self.retryable = retryable
        if retry_after is not None:
            self.retry_after = retry_after

    # These are worked out when first read, so an error that was pickled without them has them.

    @cached_property
    def kind(self) -> ErrorKind:
        """What went wrong, in the same words for every provider."""
        return classify(str(self.message), self.status, self.code, self.native)

    @cached_property
    def retryable(self) -> bool:  # type: ignore[override]
        """Whether the fault may pass by itself, so that the same request is worth sending again."""
        return may_pass(self.kind, self.status, [self.code])

    @cached_property
    def retry_after(self) -> float | None:
        """The seconds that the provider asks the caller to wait, if it says."""
        return wait_in_body(str(self.message), self.native)


class RefusalError(StreamfoldError):
    """The model refused to answer, or a content filter stopped it."""


class PendingCallsError(StreamfoldError):
    """The model called tools in place of answering. Run `reply.tool_calls`, and ask again."""


@attrs.frozen
class Issue:
    """One way in which a value fails its schema."""

    path: Path
    message: str

    def __str__(self) -> str:
        return f"{format_path(self.path)}: {self.message}"


class SchemaValidationError(StreamfoldError):
    """The answer does not fit the schema. `issues` lists the reasons, up to 1,000."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = tuple(issues)
        shown = "; ".join(map(str, self.issues[:10]))
        hidden = len(self.issues) - 10
        super().__init__(f"{shown}; and {hidden} more" if hidden > 0 else shown)


class InvalidJSONError(SchemaValidationError):
    """The answer is not one JSON value. `line` and `column` count from 1."""

    def __init__(self, reason: str, line: int, column: int) -> None:
        message = f"not JSON: {reason} at line {line}, column {column}"
        super().__init__([Issue((), message)])
        self.args = (message,)
        self.reason = reason
        self.line = line
        self.column = column


def walk_chain(error: BaseException, skip: BaseException | None = None) -> Iterator[BaseException]:
    """`error`, and once each error that it leads to, nearest first. The walk stops at `skip`.

    An error's links are read after it was yielded, so cutting one ends the walk there.
    """
    chain, seen = [error], {id(error), id(skip)}
    for link in chain:
        yield link
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        for inner in (link.__cause__, link.__context__, *link.args, *members):
            if isinstance(inner, BaseException) and id(inner) not in seen:
                seen.add(id(inner))
                chain.append(inner)


def drop_frames(error: BaseException) -> None:
    """Keep only an error and its causes. Its frames, and its context's, hold whole streams."""
    for link in walk_chain(error):
        link.with_traceback(None)
        # A frozen dataclass refuses the ordinary way.
        BaseException.__setattr__(link, "__context__", None)


def copy_error(error: ErrorT) -> ErrorT:
    """A copy to keep in place of an error that is raised, which will hold the caller's frames."""
    spare = copy.copy(error)
    spare.__cause__ = error.__cause__
    return spare
