"""The events of the two stream machines, apart from those that come once per token."""

from typing import Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import attrs

from ._base.json.paths import Path
from ._deltas import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta
from ._errors import SchemaValidationError, StreamfoldError
from ._reading.feedback import feedback_on
from ._reading.partial import Partial
from ._reply import (
    OtherContent,
    ReasoningPart,
    RefusalPart,
    Reply,
    Stored,
    TextPart,
    ToolCall,
    Usage,
)

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")

ResetKind: TypeAlias = Literal[
    "text", "commentary", "reasoning", "refusal", "tool-call", "other", "preview"
]


def _error_key(error: BaseException | None) -> object:
    return None if error is None else (type(error), error.args)


@attrs.frozen
class ReplyStart:
    """The first event of a reply, with what is known by then."""

    type: ClassVar[Literal["reply-start"]] = "reply-start"

    id: str | None = None
    model: str | None = None
    usage: Usage | None = None
    dialect: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)


@attrs.frozen
class PartEnd:
    """A text, reasoning or refusal part is finished. It may have had no delta."""

    type: ClassVar[Literal["part-end"]] = "part-end"

    part: TextPart | ReasoningPart | RefusalPart
    part_index: int | None = None
    choice: int = 0


@attrs.frozen(getstate_setstate=False)
class ToolCallStart(Stored):
    """A call begins. `index` numbers the calls of a choice from 0, whatever the provider did."""

    type: ClassVar[Literal["tool-call-start"]] = "tool-call-start"

    index: int
    id: str | None
    name: str
    choice: int = 0
    part_index: int | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    item_id: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """The vendor's id for the item that holds the call, in a format that has such ids."""
    default: str = attrs.field(default="", kw_only=True, eq=False, repr=False)
    """The arguments if no delta comes: `{}` in a format that holds them as a value."""
    reply_dialect: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """`ReplyStart.dialect`, in an object stream, which has no such event."""


@attrs.frozen
class ToolCallEnd:
    """A call is whole. One that was cut off never gets this event."""

    type: ClassVar[Literal["tool-call-end"]] = "tool-call-end"

    call: ToolCall
    index: int = 0
    choice: int = 0


@attrs.frozen
class KeepAlive:
    """The peer is still there, and has nothing new."""

    type: ClassVar[Literal["keep-alive"]] = "keep-alive"


@attrs.frozen(getstate_setstate=False)
class Reset(Stored):
    """Something that was shown is not part of the answer.

    For the four kinds of text, `kept` is all that still stands of that kind in the choice. For
    `"tool-call"`, the call at `index` is void. `"preview"` voids partials and items alone. From an
    `ObjectStream`, every `Reset` but one of reasoning voids the partials and items so far.
    """

    type: ClassVar[Literal["reset"]] = "reset"

    kind: ResetKind
    voided: str = ""
    kept: str = ""
    index: int | None = None
    choice: int = 0
    part_index: int | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    remains: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """The text or arguments that the part at `part_index` now has, or `None` if it is gone.

    A reader gives `""` for text that the provider corrects, and then the new text as a delta.
    """


@attrs.frozen(getstate_setstate=False)
class ReplyDone(Stored):
    """The stream reached its ending."""

    type: ClassVar[Literal["reply-done"]] = "reply-done"

    reply: Reply
    was_streamed: bool = attrs.field(default=False, kw_only=True, eq=False, repr=False)
    """Deltas carried the content, so this event never stands in for them. A stream of plain text
    sets it, since it has no `ReplyStart` to show that."""


@attrs.frozen
class Item:
    """A watched value has closed. It has a `value` if it is valid, and an `error` if not."""

    type: ClassVar[Literal["item"]] = "item"

    path: Path
    value: Any = attrs.field(default=None, hash=False)
    error: SchemaValidationError | None = attrs.field(default=None, eq=_error_key)

    @property
    def valid(self) -> bool:
        return self.error is None


@attrs.frozen(getstate_setstate=False)
class Valid(Stored, Generic[T_co]):
    """The answer is whole, strict JSON and fits the schema. `text` is as the model wrote it."""

    type: ClassVar[Literal["done"]] = "done"
    valid: ClassVar[Literal[True]] = True

    value: T_co
    text: str = attrs.field(repr=False)
    reply: Reply = attrs.field(repr=False)
    json: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """The JSON that `value` was read from, without what surrounded it or what a rewrite added."""
    schema: Any = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """What validated the value. A pickle leaves it out."""
    repaired: bool = attrs.field(default=False, kw_only=True, repr=False)
    """The model's answer was not JSON, and `value` was read from what `repair` made of it."""

    def __getstate__(self) -> dict[str, Any]:
        return {**Stored.__getstate__(self), "schema": None}

    @property
    def usage(self) -> Usage | None:
        return self.reply.usage


@attrs.frozen(getstate_setstate=False)
class Invalid(Stored):
    """There is no object. `error` says why, and `text` and `reply` keep what arrived."""

    type: ClassVar[Literal["done"]] = "done"
    valid: ClassVar[Literal[False]] = False

    error: StreamfoldError = attrs.field(eq=_error_key)
    text: str = attrs.field(repr=False)
    reply: Reply = attrs.field(repr=False)
    tool: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """The tool whose call was to hold the answer, if it was not to be the text."""

    @property
    def usage(self) -> Usage | None:
        return self.reply.usage

    def feedback(self) -> list[Any]:
        """The messages that show the model its answer, and what was wrong with it.

        Add them to the conversation and ask again. There are none if the stream failed before the
        model said anything.
        """
        return feedback_on(self.error, self.text, self.reply, self.tool)


Done: TypeAlias = Valid[T] | Invalid
"""The last event of an `ObjectStream`: the object, or why there is none."""

ReplyEvent: TypeAlias = (
    ReplyStart
    | TextDelta
    | ReasoningDelta
    | RefusalDelta
    | PartEnd
    | ToolCallStart
    | ToolCallDelta
    | ToolCallEnd
    | OtherContent
    | KeepAlive
    | Reset
    | ReplyDone
)
"""Any event of a `ReplyStream`. Each has its own `type`."""

ObjectEvent: TypeAlias = (
    TextDelta
    | ReasoningDelta
    | Partial[T]
    | Item
    | ToolCallStart
    | ToolCallDelta
    | ToolCallEnd
    | KeepAlive
    | Reset
    | Valid[T]
    | Invalid
)
"""Any event of an `ObjectStream`. Those of tool calls are for calls that are not the answer."""
