"""Corrections that come an event each, such as an `output_text.done` for every part.

A correction takes back the text after it, which is then sent again. For a run of them in a long
reply that would be quadratic, so they wait for the end of the run, and make one revision.
"""

from typing import final

from ...builder import ReplyBuilder, TextBlock
from ...builder._internal import MANY_PARTS
from .._dialect import JSONObject
from ._fold_item import OutputItem


@final
class Corrections:
    def __init__(self, builder: ReplyBuilder) -> None:
        self._builder = builder
        self._texts: dict[TextBlock, str] = {}
        self._items: dict[OutputItem, JSONObject] = {}
        """The items that are done, each with its whole copy."""
        self._holder: JSONObject = {}
        """Holds what waits for the budget, which so counts it."""

    def end_text(self, block: TextBlock, whole: str) -> None:
        """Take the whole text of a part."""
        is_correction = not whole.startswith(block.render())
        if self._must_wait(is_correction):
            self._builder.keep(self._holder, str(id(block)), whole)
            self._texts[block] = whole
            self._apply_if_past_limit()
        else:
            self._builder.choice().correct(block, whole)

    def end_item(self, item: OutputItem, native: JSONObject) -> None:
        """Take the whole copy of an item that is done. A call never waits."""
        if item.call is None and self._must_wait(bool(item.contradicted_by(native))):
            self._builder.keep(self._holder, str(id(item)), native)
            self._items[item] = native
            self._apply_if_past_limit()
        else:
            item.replace(native)
            item.stop()

    def holds(self, item: OutputItem) -> bool:
        return item in self._items

    def apply(self) -> None:
        if not self._holder:
            return
        texts = self._texts
        items = self._items
        self._forget()
        choice = self._builder.choice()
        choice.revise(_contradictions(texts, items))
        for block, whole in texts.items():
            choice.correct(block, whole)
        for item, native in items.items():
            item.replace(native)
            item.stop()

    def _must_wait(self, is_correction: bool) -> bool:
        """Once one waits, the whole copies after it do too, so that they keep their order."""
        if self._holder:
            return True
        return is_correction and len(self._builder.choice().blocks) > MANY_PARTS

    def _apply_if_past_limit(self) -> None:
        """So that too many are refused as they come, and not only when their run ends."""
        waiting = max(len(self._texts), len(self._items))
        if waiting > self._builder.shared.budget.limits.max_resets:
            self.apply()

    def _forget(self) -> None:
        for key in self._holder:
            self._builder.keep(self._holder, key, "")  # The blocks and items will count it.
        self._texts = {}
        self._items = {}
        self._holder = {}


def _contradictions(
    texts: dict[TextBlock, str], items: dict[OutputItem, JSONObject]
) -> dict[TextBlock, str | None]:
    found: dict[TextBlock, str | None] = {}
    for item, native in items.items():
        found |= item.contradicted_by(native)
    for block, whole in texts.items():
        if not whole.startswith(block.render()):
            found[block] = whole
    return found
