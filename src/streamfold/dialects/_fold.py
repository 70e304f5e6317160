"""The reading half of a dialect."""

from __future__ import annotations

from typing import Any, final

from mypy_extensions import mypyc_attr

from .._reply import Usage
from ..builder._blocks import GrowingBlock
from ..builder._builder import ReplyBuilder, plain_usage
from ._fields import label_at


@final
class Repeat:
    """What `Fold.repeats` promised. A fold may add to the promise."""

    def __init__(self, block: GrowingBlock, key: str) -> None:
        self.block = block
        self.key = key
        self.echo: tuple[dict[str, Any], str] | None = None
        """An object in `native` and a key, if the payload has the string under that key too."""
        self.logprobs: list[Any] | None = None
        """The log in `native` that takes the first array within the payload's `logprobs`."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Fold:
    """Turns one format's payloads into calls on a `ReplyBuilder`.

    Framing, decoding, limits, keep-alives and error payloads are dealt with before and after it.
    """

    def __init__(self, builder: ReplyBuilder) -> None:
        self.builder = builder
        self._repeat: Repeat | None = None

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

    def take_as_unstreamed(self) -> None:
        """The whole body was one bare JSON object, which no cut of a stream leaves."""

    def summarize(self) -> None:
        """Bring the builder's `id`, `model`, `usage` and `native` up to date before a build.

        By default the first two come from the members of `native` with those names.
        """
        builder = self.builder
        builder.id = label_at(builder.native, "id") or builder.id
        builder.model = label_at(builder.native, "model") or builder.model

    def read_usage(self) -> Usage | None:
        """The usage so far, sharing nothing with `native`.

        Override it in place of setting `builder.usage`, if `summarize` costs more as a reply grows.
        """
        self.summarize()
        return plain_usage(self.builder.usage)

    def conclude(self) -> None:
        """The reply has ended or failed, and its parts are about to: give them what they lack."""

    def asks_to_continue(self) -> bool:
        """Whether the response that just ended asks for another request, to get the rest."""
        return False

    def expect_continuation(self) -> None:
        """The payloads that follow are those of the next response, and add to the same reply."""

    def repeats(self, block: GrowingBlock, key: str) -> Repeat:
        """Promise that this payload, with another string at `key`, would only append to `block`.

        A run of such payloads then skips both decoding and `receive`. They may also differ in
        padding: `obfuscation`, `p`, `sequence_number`, `created_at` or `event_id` at the top.
        """
        repeat = self._repeat = Repeat(block, key)
        return repeat

    def take_repeat(self) -> Repeat | None:
        """What `repeats` promised since this was last asked."""
        repeat = self._repeat
        self._repeat = None
        return repeat

    def running_usage_key(self) -> str:
        """The top-level key of running totals, if repeated payloads may differ in those too."""
        return ""

    def receive_running_usage(self, usage: dict[str, Any]) -> None:
        """Take those totals, from a payload that skipped `receive`."""
