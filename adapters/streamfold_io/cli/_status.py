"""How a command ended: its exit status, and the words for it on stderr."""

import enum
import sys

import streamfold
from streamfold import ProviderError, SchemaValidationError

from ._text import visible, visible_line


class ExitStatus(enum.IntEnum):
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


# The first class that a failure belongs to counts.
_STATUSES: dict[type, ExitStatus] = {
    type(None): ExitStatus.OK,
    KeyboardInterrupt: ExitStatus.INTERRUPTED,
    streamfold.MisuseError: ExitStatus.WRONG_USAGE,
    SchemaValidationError: ExitStatus.INVALID,
    streamfold.PendingCallsError: ExitStatus.INVALID,
    streamfold.TruncatedError: ExitStatus.CUT_OFF,
    ProviderError: ExitStatus.PROVIDER_ERROR,
    streamfold.TransportError: ExitStatus.PROVIDER_ERROR,
    streamfold.RefusalError: ExitStatus.REFUSED,
    streamfold.StreamfoldError: ExitStatus.UNREADABLE_STREAM,
}


def status_of(failure: BaseException | None) -> ExitStatus:
    return next(status for kind, status in _STATUSES.items() if isinstance(failure, kind))


def note(message: str) -> None:
    print(f"streamfold: {visible(message)}", file=sys.stderr, flush=True)


def report(failure: BaseException | None) -> None:
    """Notes a failure, as in "streamfold: provider error: Overloaded (HTTP 529)"."""
    if failure is None:
        return
    verdict = status_of(failure).in_words
    details = describe(failure)
    note(f"{verdict}: {details}" if details else verdict)


def describe(failure: BaseException) -> str:
    if isinstance(failure, SchemaValidationError):
        return _list_issues(failure)
    if isinstance(failure, ProviderError):
        return _with_providers_facts(failure)
    return str(failure)


def _list_issues(error: SchemaValidationError) -> str:
    lines = [visible_line(str(issue) if issue.path else issue.message) for issue in error.issues]
    if len(lines) == 1:
        return lines[0]
    return "\n  ".join([f"{len(lines)} issues", *lines])


def _with_providers_facts(error: ProviderError) -> str:
    facts = {"HTTP": error.status, "code": error.code, "request": error.request_id}
    known = [f"{name} {fact}" for name, fact in facts.items() if fact is not None]
    if not known:
        return str(error)
    return f"{error} ({', '.join(known)})"
