"""Where a message or an option came from, which settles whose mistake it is if it is refused."""

from collections.abc import Mapping
from typing import Any, NoReturn

import msgspec

from .._base.json.paths import Path, format_path
from .._errors import MisuseError, StreamfoldError
from ._media import MediaPart


class HistoryError(StreamfoldError):
    """What a client posted is malformed or not allowed.

    `path` is the place, within the messages for `read_messages` and the body for `read_request`.
    """

    def __init__(self, path: Path, reason: str, root: Path = ()) -> None:
        super().__init__(f"{format_path((*root, *path) or ('body',))}: {reason}")
        self.path = path
        self.reason = reason
        self.root = root


class UnfitError(HistoryError, MisuseError):
    """A client posted what the chosen model can't take. A request raises it, so it is both."""


class Place(msgspec.Struct):
    """A place in the app's own arguments, or in what a client posted."""

    path: Path
    is_posted: bool = False
    root: Path = ("messages",)
    """What `path` starts from."""
    files: Mapping[MediaPart, Path] | None = None
    """Where a client posted each file of the message."""

    def of(self, file: MediaPart) -> "Place":
        return Place((self.files or {}).get(file, self.path), self.is_posted, self.root)

    def __str__(self) -> str:
        return format_path((*self.root, *self.path))

    def refuse(self, reason: str, hint: str = "") -> NoReturn:
        """Raise for what a request can't hold. `reason` is a predicate, such as "is empty".

        A client is told the reason, so only `hint` may name the model, its host or our API.
        """
        if not self.is_posted:
            raise MisuseError(f"{self} {reason}. {hint}" if hint else f"{self} {reason}")
        error = UnfitError(self.path, reason, self.root)
        if hint:
            error.add_note(hint)
        raise error


class PostedMessage(dict[str, Any]):
    """A message that remembers where a client posted it. To the app it is a plain dict."""

    __slots__ = ("place",)
    place: Place

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # What is stored names no private class.


def place_of_option(options: object, name: str, tool: str | None = None) -> Place:
    """Where an option came from, or with `tool`, the tool of that name."""
    posted: Mapping[tuple[str, str | None], Place] = getattr(options, "places", {})
    return posted.get((name, tool)) or Place((name,), root=())
