"""The reading half of a dialect."""

from __future__ import annotations

from typing import Any

from mypy_extensions import mypyc_attr

from ..builder._blocks import GrowingBlock
from ..builder._builder import ReplyBuilder
from ._fields import label_at


@mypyc_attr(allow_interpreted_subclasses=True)
class Fold:
    """Turns one format's payloads into calls on a `ReplyBuilder`.

    Framing, decoding, limits, keep-alives and error payloads are dealt with before and after it.
    """

    def __init__(self, builder: ReplyBuilder) -> None:
        self.builder = builder
        self._repeat_block: GrowingBlock | None = None
        self._repeat_key = ""
        # Where the native message holds a second copy of that delta, if it does.
        self._repeat_echo: tuple[dict[str, Any], str] | None = None
        self._usage_key = ""

    def receive(self, payload: dict[str, Any], event: str) -> bool | None:
        """Fold one payload, or return `False` if it is not of this format. `event` may be empty.

        Call `builder.end()` at the terminal marker. Raise `ProtocolError` for what is malformed.
        """
        raise NotImplementedError

    def is_complete(self, marked: bool) -> bool:
        """Whether the reply is whole, though the input ends with no call to `builder.end()`.

        `marked` says that it ends with `[DONE]`, and not merely with EOF.
        """
        return False

    def summarize(self) -> None:
        """Bring the builder's `id`, `model`, `usage` and `native` up to date before a build.

        By default the first two come from the members of `native` with those names.
        """
        builder = self.builder
        builder.id = label_at(builder.native, "id") or builder.id
        builder.model = label_at(builder.native, "model") or builder.model

    def repeats(self, block: GrowingBlock, key: str) -> None:
        """Promise that this payload, with another string at `key`, would only append to `block`.

        A run of such payloads then skips both decoding and `receive`. They may also differ in
        padding: `obfuscation`, `p`, `sequence_number`, `created_at` or `event_id` at the top.
        """
        self._repeat_block = block
        self._repeat_key = key
        self._repeat_echo = None

    def _replace_usage(self, usage: dict[str, Any]) -> None:
        """Take the running totals at `_usage_key`, from a payload that skipped `receive`."""
