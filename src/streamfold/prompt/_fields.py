"""An object in a message or a request, which knows its place and which of its keys were read.

So any complaint can name its place, and no key is lost unseen: the app's unread keys are refused,
and a client's are listed.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Final, NoReturn

from .._base.json.paths import Path
from .._errors import MisuseError
from ._checks import json_text
from ._media import MediaPart
from ._place import Place

_MAX_QUOTED_CHARS: Final = 40
_TYPE_NAMES: Final[dict[type, str]] = {str: "a string", bool: "a boolean", int: "an integer"}


class Author:
    """Whoever wrote what is being read. This is the app, and a subclass stands for a client."""

    def __init__(self, is_client: bool = False, root: Path = ("messages",)) -> None:
        self.is_client = is_client
        self.root = root
        self.is_browser = False
        """A page gives its messages and its own tools, and sets nothing: no cache mark either."""
        self.files: dict[MediaPart, Path] = {}
        self.left_out: list[Path] = []
        self.objects: list[tuple[Path, dict[Any, Any]]] = []
        """The path of each object, and what is still unread in it."""

    def place(self, path: Path) -> Place:
        return Place(path, self.is_client, self.root, self.files)

    def refuse(self, path: Path, reason: str) -> NoReturn:
        self.place(path).refuse(reason)

    def dump(self, value: object, path: Path) -> str:
        return json_text(value, str(self.place(path)))

    def check_file(self, file: MediaPart, path: Path, source: Path) -> None:
        """Refuse a file that this author may not name. `source` leads to its link or id."""

    def unread_keys(self) -> list[Path]:
        """An empty value, as SDKs dump for a field that is not set, loses nothing."""
        paths: list[Path] = []
        for path, unread in self.objects:
            for key, value in unread.items():
                if value not in (None, "", [], {}):
                    paths.append((*path, str(key)))
        return paths


class Fields:
    def __init__(self, value: Any, path: Path, author: Author) -> None:
        if not isinstance(value, (dict, Mapping)):
            author.refuse(path, "is missing" if value is None else "must be an object")
        self.value: dict[Any, Any] = value if type(value) is dict else dict(value)
        self.unread = self.value.copy()
        self.path = path
        self.author = author
        author.objects.append((path, self.unread))

    def take(self, key: str) -> Any:
        """The value at `key`, or `None`. From now on the key counts as read."""
        return self.unread.pop(key) if key in self.unread else self.value.get(key)

    def ignore(self, *keys: str) -> None:
        """Count as read some keys that say nothing to a model."""
        for key in keys:
            self.unread.pop(key, None)

    def leave_out(self) -> None:
        """List the whole object as unread, and not each of its keys."""
        self.unread.clear()
        self.author.left_out.append(self.path)

    def optional(self, key: str, kind: type) -> Any:
        value = self.take(key)
        if value is not None and not isinstance(value, kind):
            self.refuse(f"must be {_TYPE_NAMES[kind]}", key)
        return value

    def text(self, key: str) -> str:
        """The string at `key`. Null or no key at all reads as empty."""
        if key not in self.value:
            return ""
        self.unread.pop(key, None)
        value = self.value[key]
        if isinstance(value, str):
            return value
        if value is not None:
            self.refuse(f"must be {_TYPE_NAMES[str]}", key)
        return ""

    def required(self, key: str) -> str:
        text = self.text(key)
        if not text:
            self.refuse("is missing", key)
        return text

    def object(self, key: str) -> "Fields":
        """The object at `key`. Null or no key at all reads as an empty one."""
        value = self.take(key)
        return Fields({} if value is None else value, (*self.path, key), self.author)

    def inner(self) -> "Fields":
        """Chat has `{"type": "function", "function": {...}}` where the others have one object."""
        kind = self.text("type")
        return self.object(kind) if kind in self.value else self

    def elements(self, key: str) -> Sequence[Any]:
        values = self.take(key)
        if values is not None and not isinstance(values, (list, tuple)):
            self.refuse("must be a list", key)
        return values or ()

    def objects(self, key: str) -> list["Fields"]:
        listed = enumerate(self.elements(key))
        return [Fields(each, (*self.path, key, index), self.author) for index, each in listed]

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

    def forbid(self, key: str, reason: str) -> None:
        """Refuse a field without which the answer would be wrong."""
        if self.value.get(key):
            self.refuse(reason, key)

    def unknown(self, key: str, what: str = "a type of content that can stand here") -> NoReturn:
        self.refuse(f"{self.required(key)[:_MAX_QUOTED_CHARS]!r} is not {what}", key)
