"""What a client is told of a failure.

A provider's message can name an account, and an app's exception or validator can say anything. So a
client gets the kind of error and a fixed sentence, unless the error is about what it sent itself.
"""

import math
from typing import Final

import attrs

from .. import _errors as errors
from .._base.error_kinds import ErrorKind
from .._base.json.paths import format_path
from ..prompt._internal import HistoryError as HistoryError  # Old pickles name it here.


@attrs.frozen
class Fault:
    """A failure in the words that a client may see. `kind` is the name of an error class."""

    kind: str
    message: str
    status: int = 502
    """What the HTTP status would be, had the response not begun."""
    retryable: bool = False
    provider_kind: ErrorKind = "other"
    """`ProviderError.kind`, if the failure is the provider's."""
    retry_after: int | None = None
    """The seconds that the provider asked to wait, rounded up."""

    @property
    def code(self) -> str:
        """One word for a program to match: `provider_kind` if that is known, or else `kind`."""
        return self.kind if self.provider_kind == "other" else self.provider_kind


@attrs.frozen
class ErrorResponse:
    """The whole HTTP response for a failure that came before the first event."""

    status: int
    headers: dict[str, str] = attrs.field(hash=False)
    body: bytes


# The status and the sentence. A subclass stands before its base. With no
# sentence the error's own message is shown, which holds only streamfold's words.
_ERRORS: Final[list[tuple[type[errors.StreamfoldError], int, str | None]]] = [
    (HistoryError, 400, None),
    (errors.InvalidJSONError, 502, None),
    (errors.SchemaValidationError, 502, "the answer does not fit the schema"),
    (errors.LimitError, 502, None),
    (errors.TokenLimitError, 502, "the model reached its token limit"),
    (errors.TruncatedError, 502, "the reply was cut off before its end"),
    (errors.TransportError, 502, "the model's provider could not be reached"),
    (errors.ProtocolError, 502, "the model's reply could not be passed on"),
    (errors.RefusalError, 502, "the model refused, or a content filter stopped it"),
    (errors.PendingCallsError, 502, "the model called tools in place of answering"),
]
_PROVIDER_KINDS: Final[dict[ErrorKind, tuple[int, str]]] = {
    # Agents match words too: the first are Anthropic's for an overflow, and the last are OpenAI's.
    "context-length": (400, "prompt is too long: the input exceeds the context window"),
    "quota": (429, "the server has exceeded its quota with the model's provider"),
    "rate-limit": (429, "the provider's rate limit was reached"),
    # A 401 would tell the client that its own key is wrong.
    "auth": (502, "the model's provider refused the server's credentials"),
    "overloaded": (503, "the model's provider is overloaded"),
}
_PROVIDER_STATUSES: Final = {
    400: (400, "the model's provider refused the request"),
    413: (413, "the request is too large for the model's provider"),
    422: (400, "the model's provider refused the request"),
}
_MAX_PATHS: Final = 10


def plain_body(fault: Fault) -> object:
    """The body of an HTTP error, for a format that has no shape of its own."""
    return {"error": {"type": fault.kind, "code": fault.code, "message": fault.message}}


def fault_of(error: BaseException) -> Fault:
    if isinstance(error, errors.ProviderError):
        return _provider_fault(error)
    for cls, status, sentence in _ERRORS:
        if isinstance(error, cls):
            message = f"{cls.__name__}: {sentence or _own_words(error)}"
            if isinstance(error, errors.SchemaValidationError):
                message += _where_it_is_wrong(error)
            return Fault(cls.__name__, message, status, error.retryable)
    return Fault("ServerError", "ServerError: the server failed", 500)


def _own_words(error: errors.StreamfoldError) -> str:
    """The message of broken JSON also names keywords to try, which are nothing to a client."""
    if isinstance(error, errors.InvalidJSONError):
        return error.issues[0].message
    return str(error)


def _where_it_is_wrong(error: errors.SchemaValidationError) -> str:
    """Such as " at rows[0].name". It never says why: a validator's words are the app's own."""
    paths = [format_path(issue.path) for issue in error.issues[:_MAX_PATHS] if issue.path]
    return f" at {', '.join(dict.fromkeys(paths))}" if paths else ""


def _provider_fault(error: errors.ProviderError) -> Fault:
    status, words = _status_and_words(error)
    wait = error.retry_after
    seconds = None
    if wait is not None and 0 <= wait < math.inf:
        seconds = math.ceil(wait)
        words += f"; try again in {seconds}s"  # Inside a stream, Codex reads the delay from here.
    message = f"ProviderError: {words}"
    return Fault("ProviderError", message, status, error.retryable, error.kind, seconds)


def _status_and_words(error: errors.ProviderError) -> tuple[int, str]:
    if error.kind in _PROVIDER_KINDS:
        return _PROVIDER_KINDS[error.kind]
    # An error inside a stream has no status, but a code such as "invalid_request_error".
    is_bad_request = "invalidrequest" in str(error.code).lower().replace("_", "")
    status = error.status or (400 if is_bad_request else 502)
    return _PROVIDER_STATUSES.get(status, (502, "the model's provider reported a failure"))
