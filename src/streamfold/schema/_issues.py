"""What every adapter does about issues: how many it lists, and which exceptions are issues."""

from .._errors import Issue, LimitError, SchemaValidationError

MAX_ISSUES = 1000
"""A short text can have millions. Collecting stops once there are more than this."""

_MORE = Issue((), f"there are more issues than the {MAX_ISSUES} listed")

_FATAL = (RecursionError, MemoryError, LimitError)
"""These say nothing of whether a value is valid."""


def shortened(error: SchemaValidationError) -> SchemaValidationError:
    """The first issues of an error that has too many, and one that says so."""
    return SchemaValidationError((*error.issues[:MAX_ISSUES], _MORE))


def raise_if_fatal(error: BaseException) -> None:
    if isinstance(error, _FATAL):
        raise error


def message_of(error: BaseException) -> str:
    """An exception from a user's validator, hook or constructor, as the message of an issue."""
    raise_if_fatal(error)
    # attrs validators put the attribute and the value after their message.
    message = error.args[0] if error.args and isinstance(error.args[0], str) else ""
    if message and isinstance(error, ValueError | TypeError | AssertionError):
        return message
    return f"{type(error).__name__}: {message}".removesuffix(": ")
