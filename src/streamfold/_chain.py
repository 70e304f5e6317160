"""The errors that an error leads to: its cause, its context, and any that it wraps."""

import copy
from collections.abc import Iterator
from typing import TypeVar

ErrorT = TypeVar("ErrorT", bound=BaseException)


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
