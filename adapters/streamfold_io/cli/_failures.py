"""What each failure is called, which status it exits with, and how it reads on stderr."""

import sys
from typing import TypeAlias

from streamfold import (
    InvalidJSONError,
    Issue,
    MisuseError,
    ProviderError,
    RefusalError,
    Reply,
    SchemaValidationError,
    StreamfoldError,
    TransportError,
    TruncatedError,
)

from ._escapes import visible, visible_line
from ._status import Status

Failure: TypeAlias = StreamfoldError | KeyboardInterrupt

_STATUSES: dict[type[BaseException], Status] = {
    KeyboardInterrupt: Status.INTERRUPTED,
    MisuseError: Status.WRONG_USAGE,
    SchemaValidationError: Status.INVALID,
    TruncatedError: Status.CUT_OFF,
    ProviderError: Status.PROVIDER_ERROR,
    TransportError: Status.PROVIDER_ERROR,
    RefusalError: Status.REFUSED,
}


def status_of(failure: Failure | None) -> Status:
    if failure is None:
        return Status.OK
    statuses = (status for kind, status in _STATUSES.items() if isinstance(failure, kind))
    return next(statuses, Status.UNREADABLE_STREAM)


def check_reply(reply: Reply) -> None:
    """Raise unless the reply is a whole answer. A stream may end properly without being one."""
    reply.check()
    for call in reply.tool_calls:
        try:
            call.parse()
        except SchemaValidationError as error:
            issue = Issue((), f"the call to {call.name!r}: {error}")
            raise SchemaValidationError([issue]) from error


def report_failure(failure: Failure) -> None:
    note(": ".join(filter(None, [status_of(failure).label, describe(failure)])))


def note(message: str) -> None:
    print(f"streamfold: {visible(message)}", file=sys.stderr, flush=True)


def describe(failure: Failure) -> str:
    match failure:
        case SchemaValidationError(issues=issues) if not isinstance(failure, InvalidJSONError):
            lines = [visible_line(str(issue) if issue.path else issue.message) for issue in issues]
            return lines[0] if len(lines) == 1 else "\n  ".join([f"{len(lines)} issues", *lines])
        case ProviderError():
            facts = {"HTTP": failure.status, "code": failure.code, "request": failure.request_id}
            known = ", ".join(f"{name} {fact}" for name, fact in facts.items() if fact is not None)
            return f"{failure} ({known})" if known else str(failure)
    return str(failure)
