"""The reply and its parts: plain, frozen values that mean the same in every dialect."""

from __future__ import annotations

import builtins
import enum
import importlib
import zlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias, TypeVar, overload

import attrs

from ._base.edits import CITATION_KEYS, Items, RemovedText
from ._base.limits import DEFAULT_LIMITS, Limits
from ._errors import ProviderError, RefusalError, TokenLimitError, TruncatedError
from ._reading.partial import check_json

if TYPE_CHECKING:
    from .schema import Schema

T = TypeVar("T")

PICKLE_VERSION = 2

CHAT_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
"""The names that servers give to the text of the reasoning in a Chat message."""
CHAT_SIGNED_KEYS = ("reasoning_details", "reasoning_opaque", "thinking_blocks", "extra_content")
"""And those that they give to its signed or encrypted form."""


class Stored:
    """The base of values that are pickled. A field that an older pickle lacks gets its default."""

    __slots__ = ()

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)  # type: ignore[arg-type]

    def __setstate__(self, state: dict[str, Any]) -> None:
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            object.__setattr__(self, field.name, state.get(field.name, field.default))


class FinishReason(enum.StrEnum):
    """Why the model stopped. `Choice.native_finish_reason` has the vendor's own word."""

    STOP = "stop"
    TOOL_CALLS = "tool_calls"
    LENGTH = "length"
    CONTINUATION = "continuation"
    """A token limit split the answer, and another request must fetch the rest."""
    CONTENT_FILTER = "content_filter"
    REFUSAL = "refusal"
    UNFINISHED = "unfinished"
    """The turn was paused or cancelled, and another request must continue it."""
    ERROR = "error"
    OTHER = "other"


class PartKind(enum.StrEnum):
    """What a part holds. Commentary is text that the model says on the way, and not its answer."""

    TEXT = "text"
    COMMENTARY = "commentary"
    REASONING = "reasoning"
    REFUSAL = "refusal"
    TOOL_CALL = "tool-call"
    OTHER = "other"


def _total(usage: Usage) -> int | None:
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    return usage.input_tokens + usage.output_tokens


@attrs.frozen(getstate_setstate=False)
class Usage(Stored):
    """Token counts, and their cost. A figure that the provider never reported is `None`."""

    input_tokens: int | None = None
    """Cached tokens included."""
    output_tokens: int | None = None
    """Reasoning tokens included."""
    total_tokens: int | None = attrs.Factory(_total, takes_self=True)
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    native: dict[str, Any] = attrs.field(factory=dict, repr=False, hash=False)
    """The vendor's own object. A sum of several requests has none, so it has `{}`."""
    cost: float | None = attrs.field(default=None, kw_only=True)
    """What the provider says that it charges, in US dollars."""

    def __add__(self, later: Usage | None) -> Usage:
        """The sum of each count that either has, and of the cost if both have one.

        `None` and `Usage()` add nothing.
        """
        if later is None or later == _NO_USAGE:
            return self
        if not isinstance(later, Usage):
            return NotImplemented
        if self == _NO_USAGE:
            return later
        counts: dict[str, Any] = {
            name: _sum_of_known(getattr(self, name), getattr(later, name)) for name in _TOKEN_COUNTS
        }
        cost = None if self.cost is None or later.cost is None else self.cost + later.cost
        both = Usage(**counts, cost=cost)
        # One side may have had no total, as when it ended before its output was counted.
        least = _total(both)
        is_short = least is not None and least > (both.total_tokens or 0)
        return attrs.evolve(both, total_tokens=least) if is_short else both


_NO_USAGE = Usage()
_TOKEN_COUNTS = tuple(name for name in attrs.fields_dict(Usage) if name.endswith("_tokens"))


def _sum_of_known(earlier: int | None, later: int | None) -> int | None:
    if earlier is None:
        return later
    return earlier + (later or 0)


@attrs.frozen
class VendorData:
    """What a part needs in order to go back to its vendor: a signature, an item's id, citations.

    `data` is good only for the content that it came with. A part that is given other content, as
    by `attrs.evolve`, keeps `dialect` and `field` and drops the rest.
    """

    dialect: str
    data: dict[str, Any] = attrs.field(factory=dict, hash=False)
    field: str | None = None
    """Where the vendor's message holds the part, if it has several such places."""
    checksum: int | None = attrs.field(default=None, repr=False)
    """Of the content. The first part that takes this data fills it in."""


def or_no_arguments(arguments: str) -> str:
    """A call's arguments as JSON text. Servers also write "none" as no text, or as `null`."""
    return "{}" if arguments.strip() in ("", "null") else arguments


def checksum_of(content: str, name: str | None = None) -> int:
    """Of a part's text, or of a call's arguments and name."""
    said = content if name is None else f"{name}({content})"
    return zlib.crc32(said.encode(errors="replace"))


class _Said(Stored):
    """The base of the parts whose vendor data is good only for what they say."""

    __slots__ = ()

    def __attrs_post_init__(self: Any) -> None:
        vendor = self.vendor
        if vendor is None or not vendor.data:
            return
        is_call = isinstance(self, ToolCall)
        checksum = checksum_of(self.arguments, self.name) if is_call else checksum_of(self.text)
        if vendor.checksum is None:
            object.__setattr__(self, "vendor", attrs.evolve(vendor, checksum=checksum))
        elif vendor.checksum != checksum:
            object.__setattr__(self, "vendor", VendorData(vendor.dialect, {}, vendor.field))


@attrs.frozen(getstate_setstate=False)
class TextPart(_Said):
    """A block of text. Commentary is what the model says on the way, and not its answer."""

    type: ClassVar[Literal["text"]] = "text"

    text: str
    commentary: bool = False
    vendor: VendorData | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    is_object: bool = attrs.field(default=False, kw_only=True, eq=False, repr=False)
    """The text is JSON that a chat page got as an object. `write_messages` shows it as one too."""


@attrs.frozen(getstate_setstate=False)
class ReasoningPart(_Said):
    """A block of reasoning. Its text is empty if only a signed or encrypted form came."""

    type: ClassVar[Literal["reasoning"]] = "reasoning"

    text: str
    vendor: VendorData | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)


@attrs.frozen(getstate_setstate=False)
class RefusalPart(_Said):
    """The model's words in declining to answer."""

    type: ClassVar[Literal["refusal"]] = "refusal"

    text: str
    vendor: VendorData | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)


@attrs.frozen(getstate_setstate=False)
class ToolCall(_Said):
    """A call that the caller is to run. `arguments` is the JSON text as streamed."""

    type: ClassVar[Literal["tool-call"]] = "tool-call"

    id: str | None
    name: str
    arguments: str
    complete: bool = True
    """False if the call was cut off, or if the provider said that it must not run."""
    vendor: VendorData | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)

    @overload
    def parse(self, schema: builtins.type[T] | Schema[T], *, limits: Limits = ...) -> T: ...
    @overload
    def parse(self, schema: object = None, *, limits: Limits = ...) -> Any: ...
    def parse(self, schema: object = None, *, limits: Limits = DEFAULT_LIMITS) -> Any:
        """Parse the arguments strictly and validate them. No text, or `null`, parses as `{}`.

        Raises `TruncatedError` unless the call is complete, `SchemaValidationError` if the
        arguments are not JSON or don't fit, and `LimitError` past the limits.
        """
        if not self.complete:
            raise TruncatedError(f"the call to {self.name!r} did not complete, and must not run")
        text = str.__str__(or_no_arguments(self.arguments))  # msgspec refuses a subclass.
        check_json(text, limits)
        from .schema import validate_arguments  # A program with no schema never loads it.

        return validate_arguments(Any if schema is None else schema, text)


@attrs.frozen(getstate_setstate=False)
class OtherContent(Stored):
    """Anything else, in the vendor's own shape: an image, a server-side tool, an unknown event.

    It is both a stream event and a part of a choice.
    """

    type: ClassVar[Literal["other"]] = "other"

    kind: str
    native: Any = attrs.field(hash=False)
    choice: int = 0
    vendor: VendorData | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """Set if `native` is a piece of the vendor's message, which goes back as it is."""
    transient: bool = attrs.field(default=False, kw_only=True, eq=False, repr=False)
    """The event only tells of progress, or of a citation as it arrives, and makes no part."""
    part_index: int | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)


Part: TypeAlias = TextPart | ReasoningPart | RefusalPart | ToolCall | OtherContent
"""A piece of one of the model's answers."""


def kind_of(part: Part) -> PartKind:
    is_commentary = isinstance(part, TextPart) and part.commentary
    return PartKind.COMMENTARY if is_commentary else PartKind(part.type)


def _with_data(part: Part, check: Callable[[dict[str, Any]], dict[str, Any]]) -> Part:
    """The part with the vendor data that `check` leaves of its own."""
    vendor = part.vendor
    if vendor is None:
        return part
    data = check(vendor.data)
    if data is vendor.data:
        return part
    return attrs.evolve(part, vendor=attrs.evolve(vendor, data=data))


class _WithParts(Stored):
    """The base of a choice and of a reply, which both have `parts`."""

    __slots__ = ()

    @property
    def text(self: Any) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, TextPart)])

    @property
    def reasoning(self: Any) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, ReasoningPart)])

    @property
    def refusal(self: Any) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, RefusalPart)])

    @property
    def tool_calls(self: Any) -> tuple[ToolCall, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCall))


@attrs.frozen(getstate_setstate=False)
class Choice(_WithParts):
    """One of the model's answers, as its parts in order."""

    index: int = 0
    parts: tuple[Part, ...] = ()
    finish_reason: FinishReason | None = None
    native_finish_reason: str | int | None = None
    continuation_token: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False)
    """What the provider needs in order to send the rest, after a pause or `CONTINUATION`."""

    def __attrs_post_init__(self) -> None:
        for part in self.parts:
            if part.vendor is not None and part.vendor.data.get("position"):
                self._drop_broken_items()
                break

    def _drop_broken_items(self) -> None:
        """Drop a signed item that covers several parts, if one of them was edited or removed."""
        items = Items()
        checked = []
        for index, part in enumerate(self.parts):
            if isinstance(part, ReasoningPart) and part.vendor is not None and not part.vendor.data:
                items.note(index)
            checked.append(_with_data(part, partial(items.checked, index)))
        object.__setattr__(self, "parts", tuple(checked))


def without_stale_citations(
    choices: tuple[Choice, ...], originals: tuple[Choice, ...]
) -> tuple[Choice, ...]:
    """Edited choices, less the citations that quote text which only the originals had."""
    if choices == originals or not any(map(_has_citations, choices)):
        return choices
    removed = RemovedText()
    removed.add_parts(_texts_of(originals), _texts_of(choices))
    cleaned = []
    for choice in choices:
        parts = tuple(_with_data(part, removed.checked) for part in choice.parts)
        cleaned.append(attrs.evolve(choice, parts=parts))
    return tuple(cleaned)


def _has_citations(choice: Choice) -> bool:
    held = [part.vendor.data for part in choice.parts if part.vendor]
    return any(data.get(key) for data in held for key in CITATION_KEYS)


def _parts_of(choices: tuple[Choice, ...]) -> list[list[Part]]:
    return [list(choice.parts) for choice in choices]


def _texts_of(choices: tuple[Choice, ...]) -> list[str]:
    parts = [part for choice in choices for part in choice.parts]
    return [part.text for part in parts if isinstance(part, TextPart)]


class _Native(dict[str, Any]):
    """A native message that knows its choices, so that a reply with other parts can refuse it."""

    choices: tuple[Choice, ...] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


def _bind_native(reply: Any, native: dict[str, Any]) -> None:
    bound = _Native(native)
    bound.choices = reply.choices
    object.__setattr__(reply, "native", bound)


class _DeferredNative(_WithParts):
    """Leaves `native` unbuilt until it is read: with logprobs, it is most of a reply."""

    __slots__ = ("_render_native",)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name != "native":
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            if (render := self._render_native) is not None:
                _bind_native(self, render())
                object.__setattr__(self, "_render_native", None)
            return object.__getattribute__(self, "native")

    def _defer_native(self, render: Callable[[], dict[str, Any]]) -> None:
        object.__setattr__(self, "_render_native", render)
        object.__delattr__(self, "native")


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Reply(_DeferredNative):
    """A whole response. `text`, `tool_calls` and the like are those of the first choice."""

    id: str | None = None
    model: str | None = None
    choices: tuple[Choice, ...] = ()
    usage: Usage | None = None
    dialect: str | None = None
    """The name of the dialect whose shape `native` has."""
    native: dict[str, Any] = attrs.field(factory=dict, repr=False, hash=False)
    """The message as the vendor would have sent it unstreamed, in plain JSON values.

    It is only for reading. A copy of the reply with other parts, as by `attrs.evolve`, has `{}`.
    """

    def __attrs_post_init__(self) -> None:
        native = self.native
        originals = native.choices if isinstance(native, _Native) else None
        if originals is not None and _parts_of(self.choices) != _parts_of(originals):
            object.__setattr__(self, "choices", without_stale_citations(self.choices, originals))
            _bind_native(self, {})
        elif native:
            _bind_native(self, native)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "version" not in state:
            # Pickle knows only this class. The upgrade reads `native`, so it lives far above it.
            upgrades = importlib.import_module("streamfold._storage.pickles")
            object.__setattr__(self, "choices", upgrades.choices_with_vendor_data(self))
        _bind_native(self, self.native)

    @property
    def _first(self) -> Choice:
        return self.choices[0] if self.choices else Choice()

    @property
    def parts(self) -> tuple[Part, ...]:
        return self._first.parts

    @property
    def finish_reason(self) -> FinishReason | None:
        return self._first.finish_reason

    @property
    def native_finish_reason(self) -> str | int | None:
        return self._first.native_finish_reason

    def check(self) -> None:
        """Raise unless the model finished of its own accord. A stream can end well without that.

        Raises `RefusalError`, `ProviderError`, `TokenLimitError` or `TruncatedError`.
        """
        word = self.native_finish_reason
        if self.refusal or self.finish_reason is FinishReason.REFUSAL:
            raise RefusalError(f"the model refused: {self.refusal or self.text}".removesuffix(": "))
        match self.finish_reason:
            case FinishReason.CONTENT_FILTER:
                raise RefusalError(f"a content filter stopped the answer ({word})")
            case FinishReason.ERROR:
                raise ProviderError(
                    f"the provider says that the output is unusable ({word})", code=word
                )
            case FinishReason.LENGTH | FinishReason.CONTINUATION:
                raise TokenLimitError(f"the model reached its token limit ({word})")
            case FinishReason.UNFINISHED:
                raise TruncatedError(f"the model did not finish its turn ({word})")
            case FinishReason.OTHER if word is None:
                raise TruncatedError("the reply has no finish reason, and may have been cut off")
            case FinishReason.OTHER:
                raise TruncatedError(f"the model stopped for an unknown reason ({word})")
            case FinishReason.TOOL_CALLS if not self.tool_calls:
                said = "" if word is None else f" ({word})"
                raise TruncatedError(f"the model stopped to call a tool{said}, but no call came")
        for call in self.tool_calls:
            if not call.complete:
                raise TruncatedError(f"the call to {call.name!r} did not complete")
