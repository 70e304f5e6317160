"""An object in a message or a request, which knows its place and which of its keys were read.

So any complaint can name its place, and no key is lost unseen: the app's unread keys are refused,
and a client's are listed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, TypeVar

from .._errors import MisuseError
from .._json.paths import Path
from ._checks import json_text
from ._media import MediaPart
from ._place import Place, Sender

T = TypeVar("T")

_MAX_QUOTED_CHARS = 40
_TYPE_NAMES: dict[type, str] = {str: "a string", bool: "a boolean", int: "an integer"}


class Author:
    """Whoever wrote what is being read. This is the app, and a subclass stands for a client."""

    sender = Sender.APP
    root: Path = ("messages",)

    def __init__(self) -> None:
        self.objects: list[tuple[Path, dict[str, Any]]] = []
        """The path of each object, and what is still unread in it."""

    def place(self, path: Path) -> Place:
        return Place(path, self.sender, self.root)

    def refuse(self, path: Path, reason: str) -> NoReturn:
        self.place(path).refuse(reason)

    def dump(self, value: object, path: Path) -> str:
        return json_text(value, str(self.place(path)))

    def check_file(self, file: MediaPart, path: Path, source: Path) -> None:
        """Refuse a file that this author may not name. `source` leads to its link or id."""

    def unread_keys(self) -> Iterator[Path]:
        """An empty value, as SDKs dump for a field that is not set, loses nothing."""
        for path, unread in self.objects:
            for key, value in unread.items():
                if value not in (None, "", [], {}):
                    yield (*path, str(key))


class Fields:
    __slots__ = ("author", "path", "unread", "value")

    def __init__(self, value: object, path: Path, author: Author) -> None:
        if type(value) is not dict and not isinstance(value, Mapping):
            author.refuse(path, "is missing" if value is None else "must be an object")
        self.value: Mapping[str, Any] = value
        self.unread = dict(value)
        self.path = path
        self.author = author
        author.objects.append((path, self.unread))

    def take(self, key: str) -> Any:
        """The value at `key`, or `None`. From now on the key counts as read."""
        self.unread.pop(key, None)
        return self.value.get(key)

    def ignore(self, *keys: str) -> None:
        """Count as read some keys that say nothing to a model."""
        for key in keys:
            self.unread.pop(key, None)

    def leave(self, key: str) -> None:
        """Count a key as unread after all."""
        self.unread[key] = self.value.get(key)

    def optional(self, key: str, kind: type[T]) -> T | None:
        value = self.take(key)
        if value is not None and not isinstance(value, kind):
            self.refuse(f"must be {_TYPE_NAMES[kind]}", key)
        return value

    def text(self, key: str) -> str:
        """The string at `key`. Null or no key at all reads as empty."""
        self.unread.pop(key, None)
        text = self.value.get(key, "")
        return text if type(text) is str else self.optional(key, str) or ""

    def required(self, key: str) -> str:
        return self.text(key) or self.refuse("is missing", key)

    def object(self, key: str) -> Fields:
        """The object at `key`. Null or no key at all reads as an empty one."""
        value = self.take(key)
        return Fields({} if value is None else value, (*self.path, key), self.author)

    def elements(self, key: str) -> list[Any] | tuple[Any, ...]:
        values = self.take(key)
        if values is not None and not isinstance(values, (list, tuple)):
            self.refuse("must be a list", key)
        return values or ()

    def objects(self, key: str) -> list[Fields]:
        path, author = self.path, self.author
        return [
            Fields(each, (*path, key, at), author) for at, each in enumerate(self.elements(key))
        ]

    def json(self, key: str) -> str:
        """The JSON text of the value at `key`."""
        return self.author.dump(self.take(key), (*self.path, key))

    def file(self, kind: Any, source: Path, **values: Any) -> MediaPart:
        """The file that this object stands for. `source` leads from here to its link or id."""
        try:
            file = MediaPart(kind, **{name: value for name, value in values.items() if value})
        except MisuseError as error:
            self.refuse(f"is not a valid file: {error}")
        self.author.check_file(file, self.path, source)
        return file

    def refuse(self, reason: str, *keys: str | int) -> NoReturn:
        self.author.refuse((*self.path, *keys), reason)

    def unknown(self, key: str, what: str) -> NoReturn:
        self.refuse(f"{self.required(key)[:_MAX_QUOTED_CHARS]!r} is not {what}", key)
