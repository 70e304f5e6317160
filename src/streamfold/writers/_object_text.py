"""One JSON text that grows with a preview, for a client that reads nothing but that text.

Text can't be taken back, so whatever is innermost stays open until more arrives, and the root until
the answer is valid. A member of an object can still be corrected, since the last of two equal keys
wins. The cost follows the size of each patch, and at the end that of the answer.
"""

from __future__ import annotations

import json
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, Final, final

import msgspec

from .._json.paths import Path, parse_pointer
from ..partial import Partial
from ..partial._patches import compared_changes
from ..partial._snapshot import notes_of
from ._faults import Fault
from ._frames import encode_json

_QUOTE: Final = b'"'
_MAX_CITATION_LENGTH: Final = 3


@final
class GrowingJSON:
    def __init__(self) -> None:
        self._written: Partial | None = None
        self._is_following = True
        self._closers: list[bytes] = []
        self._steps: list[str | int] = []
        """The way from the root to each open value below it."""
        self._is_empty = False
        """The innermost open array or object has no member yet."""

    def preview(self, partial: Partial) -> bytes:
        notes = notes_of(partial)
        if notes.may_lack_null:  # Only the whole answer says whether that null is real.
            self._is_following = False
        if not self._is_following or (self._written is None and not self._may_begin(partial)):
            return b""
        operations = partial.patch(self._written)
        if self._written is not None and operations and operations[0]["path"] == "":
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

    def finish(self, answer: str) -> bytes | None:
        """The rest of the text, or `None` if nothing can make it read as this JSON."""
        if self._written is None:
            return answer.encode()
        written = encode_json(notes_of(self._written).with_literals(self._written.value)).decode()
        operations = compared_changes(_load(written), tuple(self._steps), _load(answer), None)
        return None if operations is None else self._write(operations, ()) + self._close_to(0)

    def fault(self, fault: Fault) -> bytes:
        """An ending that no parser can repair: it is not JSON, inside a string or outside one."""
        return b"\n!" + self._close_to(0)

    def keep_alive(self) -> bytes:
        """Bytes that change nothing. Inside a string that may still grow there are none."""
        if self._closers[-1:] != [_QUOTE]:
            return b" "
        ending_repeats_its_key = not self._is_following and self._closers[0] == b"}"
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

    def _write(self, operations: list[dict[str, Any]], path: Path) -> bytes:
        """Write the operations, and leave `path` open."""
        out: list[bytes] = []
        for operation in operations:
            value = operation["value"]
            if operation["op"] == "append":
                out.append(encode_json(value)[1:-1])
                continue
            steps = parse_pointer(operation["path"])
            if steps:
                out.append(self._close_to(len(steps)))
                out.append(self._lead(steps[-1]))
            if operation is operations[-1] and len(path) >= len(steps):
                self._steps[:] = path[: len(steps)]
                self._open(value, path[len(steps) :], out)
            else:
                out.append(encode_json(value))
        return b"".join(out)

    def _close_to(self, depth: int) -> bytes:
        closers = self._closers[depth:]
        if closers:
            del self._closers[depth:]
            del self._steps[max(depth - 1, 0) :]
            self._is_empty = False
        return b"".join(closers[::-1])

    def _lead(self, step: str | int) -> bytes:
        """What stands before the next member of the innermost array or object."""
        comma = b"" if self._is_empty else b","
        self._is_empty = False
        return comma + encode_json(step) + b":" if self._closers[-1] == b"}" else comma

    def _open(self, value: Any, path: Path, out: list[bytes]) -> None:
        """Write a value, but leave it open, and all that is on the way down `path`."""
        for step in path:
            before: Any
            if isinstance(value, dict):
                before = {key: member for key, member in value.items() if key != step}
            else:
                before = value[:-1]
            self._open(before, (), out)
            out.append(self._lead(step))
            self._steps.append(step)
            value = value[step]
        text = encode_json(value)
        out.append(text[:-1])
        self._closers.append(text[-1:])
        self._is_empty = len(text) == 2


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
