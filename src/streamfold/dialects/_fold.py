"""The reading half of a dialect."""

from collections.abc import Callable
from typing import Any, final

from mypy_extensions import mypyc_attr

from .._base.json.text import TextBuffer
from .._reply import FinishReason, Usage
from ..builder import CallBlock, ReplyBuilder, TextBlock
from ..builder._internal import GrowingBlock, plain_usage
from ._fields import label_at


@final
class Repeat:
    """A fold's promise that the payload it just read, with another string, would only append."""

    def __init__(self, keys: list[str], text: str, block: GrowingBlock | None) -> None:
        self.keys = keys
        """Where the payload has `text`, which goes to the `block` and to the `buffer`."""
        self.text = text
        self.block = block
        self.buffer: TextBuffer | None = None
        self.logprobs: list[Any] | None = None
        """The log in `native` that takes the one array within the payload's `logprobs`."""
        self.ignored_keys: list[str] = []
        """Top-level members whose later values the fold has no use for."""
        self.usage_key = ""
        """The top-level member with running totals, which go to `take_usage`."""
        self.take_usage: Callable[[dict[str, Any]], None] | None = None


@mypyc_attr(allow_interpreted_subclasses=True)
class Fold:
    """Turns one format's payloads into calls on a `ReplyBuilder`.

    Framing, decoding, limits, keep-alives and error payloads are dealt with before and after it.
    """

    def __init__(self, builder: ReplyBuilder) -> None:
        self.builder = builder
        self.repeat: Repeat | None = None

    def receive(self, payload: dict[str, Any], event: str) -> bool | None:
        """Fold one payload, or return `False` if it is not of this format. `event` may be empty.

        Call `builder.end()` at the terminal event. Raise `ProtocolError` for what is malformed.
        """
        raise NotImplementedError

    def is_complete(self, saw_done: bool) -> bool:
        """Whether the reply is whole, though the input ends with no call to `builder.end()`.

        `saw_done` says that it ends with `[DONE]`, and not merely with EOF.
        """
        return False

    def take_as_unstreamed(self) -> None:
        """The whole body was one bare JSON object, which no cut of a stream leaves."""

    def summarize(self) -> None:
        """Bring the builder's `id`, `model` and `usage` up to date before a build.

        By default the first two come from the members of `native` with those names.
        """
        self.builder.id = label_at(self.builder.native, "id") or self.builder.id
        self.builder.model = label_at(self.builder.native, "model") or self.builder.model

    def assemble_native(self) -> dict[str, Any]:
        """The vendor's message, which by default is `builder.native`. It must change nothing.

        For a reply that has ended, it is called only if `Reply.native` is read.
        """
        return self.builder.native

    def read_usage(self) -> Usage | None:
        """The usage so far, sharing nothing with `native`.

        Override it in place of setting `builder.usage`, if `summarize` costs more as a reply grows.
        """
        self.summarize()
        return plain_usage(self.builder.usage)

    def conclude(self) -> None:
        """The reply has ended or failed, and its parts are about to: give them what they lack."""

    def asks_to_continue(self) -> bool:
        """Whether the response that just ended asks for another request, to get the rest.

        By default it does if its one choice ended in `CONTINUATION`, with a `continuation_token`.
        """
        choices = self.builder.choices()
        is_split = len(choices) == 1 and choices[0].finish_reason is FinishReason.CONTINUATION
        return is_split and choices[0].continuation_token is not None

    def expect_continuation(self) -> None:
        """The payloads that follow are those of the next response, and add to the same reply."""

    def repeats(self, block: TextBlock | CallBlock, key: str) -> None:
        """Promise that this payload, with another string at `key`, would only append to `block`.

        A run of such payloads then skips both decoding and `receive`. They may also differ in
        padding: `obfuscation`, `p`, `sequence_number`, `created_at` or `event_id` at the top.
        """
        self.repeat = Repeat([key], block.last_delta, block)
