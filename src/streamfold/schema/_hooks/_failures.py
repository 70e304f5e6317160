"""From what cattrs and its hooks raise to issues with paths."""

from cattrs import BaseValidationError
from cattrs.errors import AttributeValidationNote, IterableValidationNote

from ..._errors import Issue, SchemaValidationError
from .._issues import MAX_ISSUES, message_of


def issues_of(error: BaseException, *prefix: str | int) -> list[Issue]:
    """What an exception says is wrong, below the path `prefix`."""
    if isinstance(error, SchemaValidationError):
        enough = error.issues[: MAX_ISSUES + 1]
        return [Issue((*prefix, *issue.path), issue.message) for issue in enough]
    if isinstance(error, BaseValidationError):
        return [
            issue for each in error.exceptions for issue in issues_of(each, *prefix, *step_of(each))
        ]
    return [Issue(prefix, message_of(error))]


def step_of(error: BaseException) -> tuple[str | int, ...]:
    """The attribute or index that cattrs noted on an exception, if any."""
    for note in reversed(getattr(error, "__notes__", ())):
        if isinstance(note, AttributeValidationNote):
            return (note.name,)
        if isinstance(note, IterableValidationNote):
            return (note.index,)
    return ()
