"""What the schema makes of the answer while it is written: partials, items and the first misfit.

The finder says where the answer starts. A `Checker` follows the tree that grows from there.
"""

from __future__ import annotations

from typing import Final, final

import msgspec

from ..._base.json.cursor import Cursor
from ..._base.json.paths import Path, Pattern
from ..._base.json.text import TextBuffer
from ..._base.limits import Limits
from ..._base.machine import Outbox
from ..._errors import Issue, SchemaValidationError
from ..._events import Reset
from ..partial import Grammar, Tree
from ._checker import Checker
from ._shape import AnswerShape

_VOID: Final = Reset("preview")
_decode_exactly: Final = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


@final
class Previewer:
    """`text` is all that the model wrote. A request may have put the root under `wrapper`."""

    def __init__(
        self,
        outbox: Outbox,
        limits: Limits,
        cursor: Cursor,
        wrapper: str | None,
        watch: list[Pattern],
        fail_fast: bool,
    ) -> None:
        self.text = TextBuffer()
        self.fails_fast = fail_fast
        self.shape = AnswerShape(cursor, wrapper)
        self.outbox = outbox
        self.limits = limits
        self._cursor = cursor
        self._wrapper = wrapper
        self._watch = watch
        self._tree: Tree | None = None
        self._checker: Checker | None = None
        self._has_shown = False
        self._shown_root = 0

    def blank_copy(self) -> Previewer:
        return Previewer(
            self.outbox, self.limits, self._cursor, self._wrapper, self._watch, self.fails_fast
        )

    def silent_copy(self) -> Previewer:
        """A blank one whose events go nowhere, and which validates nothing."""
        return Previewer(Outbox(), self.limits, self._cursor, self._wrapper, [], False)

    def checking_copy(self) -> Previewer:
        """A blank one whose events go nowhere, and which finds the first misfit."""
        return Previewer(Outbox(), self.limits, self._cursor, self._wrapper, [], True)

    def replaced_by(self, json: str) -> Previewer:
        """Void what was shown. Returns a previewer that has read `json`, and has yet to show it."""
        self.withdraw()
        replacement = self.blank_copy()
        replacement._read_whole(json)
        return replacement

    def release(self) -> None:
        self.text.take()
        self._tree = self._checker = None

    @property
    def misfit(self) -> Issue | None:
        return None if self._checker is None else self._checker.misfit

    def begin(self, start: int) -> Grammar:
        """The grammar for a value at `start` in the text, which takes the place of any before."""
        tree = Tree(self.limits, self._cursor, self._wrapper)
        self._tree = tree
        self._shown_root = 0
        if len(self._watch) > 0 or self.fails_fast:
            self._checker = Checker(self.text, start, self._watch, self.fails_fast)
            tree.watcher = self._checker
        return Grammar(self.limits, tree)

    def show(self) -> None:
        """Send what is new."""
        tree = self._tree
        if tree is None:
            return
        partial = tree.take_change()
        if partial is not None:
            if self._shown_root != tree.roots:
                self.withdraw()
                self._shown_root = tree.roots
            self._has_shown = True
            self.outbox.put(partial)
        if self._checker is not None and len(self._checker.ready) > 0:
            for item in self._checker.ready:
                self.outbox.put(item)
            self._checker.ready = []

    def withdraw(self) -> None:
        if self._has_shown:
            self._has_shown = False
            self.outbox.put(_VOID)

    def settle_repeated_keys(self, json: str) -> None:
        """Of two keys for one slot, one wins. It can't make good what `fail_fast` would stop."""
        is_repeated = self._tree is not None and self._tree.has_repeated_key
        if is_repeated:
            self._raise_first_misfit(json)
        if len(self._watch) == 0 or self._checker is None:
            return
        if is_repeated or len(self._checker.overridden) > 0:
            self._send_winning_items(json, self._checker.overridden)

    def _raise_first_misfit(self, json: str) -> None:
        checked = self.checking_copy()
        checked._read_whole(json)
        if checked.misfit is not None:
            raise SchemaValidationError([checked.misfit])

    def _send_winning_items(self, json: str, overridden: dict[Path, list[str]]) -> None:
        """Void the items, and send again all but those that came from a losing key."""
        without_repeats = msgspec.json.encode(_decode_exactly(json)).decode()
        settled = self.replaced_by(without_repeats)
        if settled._checker is not None:
            settled._checker.drop(overridden)
        settled.show()

    def _read_whole(self, json: str) -> None:
        self.text.append(json)
        self.begin(0).feed(json)
