"""The "vercel-object" format: bare JSON text, for `useObject`."""

import json
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, Final, final

import msgspec

from ..._base.json.encode import encode_json
from ..._base.json.paths import Path, parse_pointer
from ..._errors import ProtocolError
from ..._events import Valid
from ..._reading.partial import Partial, compared_changes
from .._faults import Fault
from ._format import ObjectFormat, value_to_send

_STARTED_AGAIN: Final = (
    "the answer started again, and 'vercel-object' can't take back the JSON that it has sent: "
    "use 'patches' or 'ag-ui', or send it no previews"
)
_MAX_CITATION_LENGTH: Final = 3
# No parser can repair this: it is not JSON, inside a string or outside one.
_NOT_JSON: Final = b"\n!"


@final
class GrowingJSONFormat(ObjectFormat):
    """One JSON text that grows with a preview, for a client that reads nothing but that text.

    Text can't be taken back, so what is innermost stays open until more arrives, and the root until
    the answer is valid. A member can still be corrected, since the last of two equal keys wins.
    The cost follows the size of each patch, and at the end that of the answer.
    """

    def __init__(self) -> None:
        self._written: Partial | None = None
        self._is_following = True
        """The text still grows with the previews. If not, only the valid answer adds to it."""
        self._closers = b""
        """The brackets and quote that the text lacks, outermost first."""
        self._path: Path = ()
        """The way from the root to the value that was last left open."""
        self._is_empty = False
        """The innermost open array or object has no member yet."""

    def preview(self, partial: Partial) -> bytes:
        notes = partial._container.notes
        if notes.may_lack_null:  # Only the whole answer says whether that null is real.
            self._is_following = False
        if not self._is_following:
            return b""
        if self._written is None and not self._may_begin(partial):
            return b""
        operations = partial.patch(self._written)
        replaces_root = len(operations) > 0 and operations[0]["path"] == ""
        if replaces_root and self._written is not None:
            return self.reset()
        if len(notes.literals) > 0:
            for operation in operations:
                operation["value"] = notes.with_literals(operation["value"])
        self._written = partial
        return self._write(operations, partial.path or ())

    def reset(self) -> bytes:
        """The previews so far were not the answer. If any is out, only the end can mend that."""
        self._is_following = self._written is None
        return b""

    def finish(self, done: Valid[Any], dump: Callable[[Any], Any] | None) -> bytes:
        """Raises `ProtocolError` if nothing can make the text read as the answer."""
        # `useObject` validates for itself. A hand-made `Valid` has only its value.
        answer = done.json or encode_json(value_to_send(done, dump)).decode()
        if self._written is None:
            return answer.encode()
        notes = self._written._container.notes
        written = encode_json(notes.with_literals(self._written.value)).decode()
        still_open = self._path[: len(self._closers) - 1]
        operations = compared_changes(_load(written), still_open, _load(answer), None)
        if operations is None:
            raise ProtocolError(_STARTED_AGAIN)
        return self._write(operations, ()) + self._close_to(0)

    def fail(self, fault: Fault) -> bytes:
        return self.stop()

    def error_frame(self, fault: Fault) -> bytes:
        """`useObject` reads up to the last bracket that fits, and one of these two does."""
        return _NOT_JSON + b"]}"

    def stop(self) -> bytes:
        """`useObject` would repair text that just stops, and take it for the answer."""
        return _NOT_JSON + self._close_to(0)

    def keep_alive(self) -> bytes:
        """Bytes that change nothing. Inside a string that may still grow there are none."""
        if not self._closers.endswith(b'"'):
            return b" "
        ending_repeats_its_key = not self._is_following and self._closers.startswith(b"}")
        return self._close_to(len(self._closers) - 1) if ending_repeats_its_key else b""

    def _may_begin(self, partial: Partial) -> bool:
        """Prose such as `[1]` or `{sic}` can preview before the answer does, so that much waits."""
        value = partial.value
        if isinstance(value, list):
            is_citation = all(isinstance(element, int) for element in value)
            return not is_citation or len(value) > _MAX_CITATION_LENGTH
        # A scalar at the root would be whole JSON before it is known to be valid.
        self._is_following = isinstance(value, dict)
        return self._is_following and len(value) > 0

    def _write(self, operations: list[dict[str, Any]], open_path: Path) -> bytes:
        """Write the operations, and leave `open_path` open."""
        pieces: list[bytes] = []
        for operation in operations:
            value = operation["value"]
            if operation["op"] == "append":
                pieces.append(encode_json(value)[1:-1])
                continue
            steps = parse_pointer(operation["path"])
            if steps:
                pieces.append(self._begin_member(len(steps), steps[-1]))
            self._is_empty = False
            if operation is operations[-1] and len(open_path) >= len(steps):
                pieces.append(self._left_open(value, open_path[len(steps) :]))
                self._path = open_path
            else:
                pieces.append(encode_json(value))
        return b"".join(pieces)

    def _begin_member(self, depth: int, key: object) -> bytes:
        """What goes before a new value in the container at this depth, such as `"],"total":`."""
        closed = self._close_to(depth)
        comma = b"" if self._is_empty else b","
        label = encode_json(key) + b":" if self._closers.endswith(b"}") else b""
        return closed + comma + label

    def _left_open(self, value: object, inner_path: Path) -> bytes:
        """The JSON of a value that is still growing: `{"a":["b` for `{"a": ["b"]}` and `a[0]`."""
        text = encode_json(_open_last(value, inner_path))
        cut = len(text) - len(inner_path) - 1
        self._closers += text[cut:][::-1]
        self._is_empty = text[cut - 1 : cut + 1] in (b"[]", b"{}")
        return text[:cut]

    def _close_to(self, depth: int) -> bytes:
        closed = self._closers[depth:]
        self._closers = self._closers[:depth]
        if closed:
            self._is_empty = False
        return closed[::-1]


def _open_last(value: Any, path: Path) -> object:
    """Put each open member last. A key that was repeated still has its first place in the dict."""
    if not path:
        return value
    inner = _open_last(value[path[0]], path[1:])
    if isinstance(value, list):
        return [*value[:-1], inner]
    return {key: member for key, member in value.items() if key != path[0]} | {path[0]: inner}


def _load(text: str) -> Any:
    """Decode so that equal numbers encode alike, and none loses a digit."""
    return json.loads(text, parse_float=_exact, parse_int=_exact)


def _exact(literal: str) -> object:
    # No float has the digits of 1e999, and no Decimal its exponent if that is long enough.
    with suppress(ValueError, InvalidOperation):
        number = msgspec.json.decode(literal)
        if repr(number) == literal or Decimal(repr(number)) == Decimal(literal):
            return number
    return msgspec.Raw(literal)
