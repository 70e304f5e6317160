"""What the schema says an answer looks like, for telling it from other JSON in the same text."""

from typing import final

from ..._base.json.cursor import Cursor


@final
class AnswerShape:
    """It asks the schema only when it is asked, since most answers have nothing around them.

    A request may have put the root under `wrapper`. The model may then write either.
    """

    def __init__(self, cursor: Cursor, wrapper: str | None) -> None:
        self._cursor = cursor
        self._wrapper = wrapper

    def keys(self) -> set[str]:
        """The keys that the schema names, at any depth."""
        keys = set(self._cursor.named_keys)
        if self._wrapper is not None:
            keys.add(self._wrapper)
        return keys

    def takes_any_key(self) -> bool:
        """As `Any` and `dict[str, int]` do."""
        return len(self._cursor.named_keys) == 0

    def takes_only_objects(self) -> bool:
        cursor = self._cursor
        if _takes(cursor, "array") or _takes(cursor, "string"):
            return False
        return all(cursor.scalar_misfit(scalar) is not None for scalar in (None, 0, True))

    def takes_only_arrays(self) -> bool:
        if self._wrapper is not None:
            return False
        return _takes(self._cursor, "array") and not _takes(self._cursor, "object")

    def may_list_numbers(self) -> bool:
        """Whether `[1]` could be valid."""
        return _takes(self._cursor, "array") and self._cursor.child(0).scalar_misfit(1) is None

    def lists_anything(self) -> bool:
        """Whether the schema says nothing of the elements, as `list[Any]` does."""
        element = self._cursor.child(0)
        return _takes(element, "object") and _takes(element, "array")

    def lists_only_objects(self) -> bool:
        element = self._cursor.child(0)
        takes_others = _takes(element, "array") or _takes(element, "string")
        return _takes(element, "object") and not takes_others and not self.may_list_numbers()


def _takes(cursor: Cursor, kind: str) -> bool:
    return cursor.start_misfit(kind) is None
