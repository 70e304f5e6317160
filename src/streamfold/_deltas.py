"""The reply events that come once per token."""

from __future__ import annotations

import builtins
import copy
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar, final, overload

from mypy_extensions import mypyc_attr

from ._base.machine import refuse_subclasses
from ._reading.partial import LazyPreview, Partial, PreviewGuide

if TYPE_CHECKING:
    from .schema import Schema

T = TypeVar("T")


@mypyc_attr(acyclic=True)
class _Delta:
    """Read-only like an attrs class, but compiled code builds and reads it several times faster.

    Equality, hash and repr come from the fields in `__match_args__`.
    """

    __slots__ = ("_choice", "_delta", "_is_of_object", "_item_id", "_part_index")

    def __init__(
        self, delta: str, choice: int = 0, part_index: int | None = None, item_id: str | None = None
    ) -> None:
        self._delta = delta
        self._choice = choice
        self._part_index = part_index
        self._item_id = item_id
        self._is_of_object = False

    @property
    def delta(self) -> str:
        return self._delta

    @property
    def choice(self) -> int:
        return self._choice

    @property
    def part_index(self) -> int | None:
        """The part that this extends. With `None`, it is the last part if that is of its kind."""
        return self._part_index

    @property
    def item_id(self) -> str | None:
        """The vendor's id for the item that holds the part, in a format that has such ids."""
        return self._item_id

    def _values(self) -> tuple[Any, ...]:
        cls: Any = type(self)
        return tuple([getattr(self, name) for name in cls.__match_args__])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Delta) or type(other) is not type(self):
            return NotImplemented
        return self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def __repr__(self) -> str:
        cls: Any = type(self)
        fields = [f"{name}={getattr(self, name)!r}" for name in cls.__match_args__]
        return f"{cls.__name__}({', '.join(fields)})"

    def __reduce__(self) -> tuple[Any, ...]:
        arguments: tuple[Any, ...] = (*self._values(), self._part_index, self._item_id)
        if self._is_of_object:
            return of_object, (type(self)(*arguments),)
        return type(self), arguments

    def __replace__(self, /, **changes: Any) -> Any:
        """For `copy.replace`. The copy stays in its part, unless `changes` say otherwise."""
        cls: Any = type(self)
        fields = dict(zip(cls.__match_args__, self._values(), strict=True))
        fields["part_index"] = self._part_index
        if self._item_id is not None:
            fields["item_id"] = self._item_id
        changed = cls(**(fields | changes))
        if self._is_of_object:
            of_object(changed)
        # A preview shows the arguments as they came, so it is good only for the same text.
        if isinstance(self, ToolCallDelta) and "delta" not in changes:
            _share_preview(self, changed)
        return changed


refuse_subclasses(_Delta)


@final
@mypyc_attr(acyclic=True)
class TextDelta(_Delta):
    """More text. Commentary is what the model says on the way, and not its answer."""

    __slots__ = ("_commentary",)
    __match_args__: ClassVar = ("delta", "choice", "commentary")
    type: ClassVar[Literal["text-delta"]] = "text-delta"

    def __init__(
        self,
        delta: str,
        choice: int = 0,
        commentary: bool = False,
        part_index: int | None = None,
        item_id: str | None = None,
    ) -> None:
        super().__init__(delta, choice, part_index, item_id)
        self._commentary = commentary

    @property
    def commentary(self) -> bool:
        return self._commentary


@final
@mypyc_attr(acyclic=True)
class ReasoningDelta(_Delta):
    """More of the model's reasoning."""

    __slots__ = ()
    __match_args__: ClassVar = ("delta", "choice")
    type: ClassVar[Literal["reasoning-delta"]] = "reasoning-delta"


@final
@mypyc_attr(acyclic=True)
class RefusalDelta(_Delta):
    """More of the model's words in declining to answer."""

    __slots__ = ()
    __match_args__: ClassVar = ("delta", "choice")
    type: ClassVar[Literal["refusal-delta"]] = "refusal-delta"


@final
@mypyc_attr(acyclic=True)
class ToolCallDelta(_Delta):
    """More JSON text for the arguments of the call whose `ToolCallStart` had this `index`."""

    __slots__ = ("_guide", "_index", "_number", "_preview")
    __match_args__: ClassVar = ("delta", "index", "choice")
    type: ClassVar[Literal["tool-call-delta"]] = "tool-call-delta"

    def __init__(
        self, delta: str, index: int = 0, choice: int = 0, part_index: int | None = None
    ) -> None:
        super().__init__(delta, choice, part_index, None)
        self._index = index
        self._preview: LazyPreview | Partial | None = None
        self._number = 0
        self._guide: PreviewGuide | None = None

    @property
    def index(self) -> int:
        return self._index

    @property
    def partial(self) -> Partial | None:
        """The arguments up to this delta, or `None` if nothing shows. Parsed only when read.

        If the stream knows the tool, this goes by its schema, as the preview of an answer does.
        """
        preview = self._preview
        if isinstance(preview, LazyPreview):
            preview = self._preview = preview.at(self._number)
        return preview

    @overload
    def partial_as(self, schema: builtins.type[T] | Schema[T]) -> Partial[T] | None: ...
    @overload
    def partial_as(self, schema: object) -> Partial[Any] | None: ...
    def partial_as(self, schema: object) -> Partial[Any] | None:
        """`partial` if the call's tool was declared with this schema, and otherwise `None`.

        Type checkers then know the class of its `view`.
        """
        if self._guide is None or not self._guide.has_schema(schema):
            return None
        return self.partial

    def __copy__(self) -> ToolCallDelta:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> ToolCallDelta:
        """Unlike a pickle, a copy keeps its tool's schema."""
        twin: ToolCallDelta = self.__replace__()
        twin._preview = copy.deepcopy(self.partial, memo)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return previewed_delta, (*self._values(), self.partial, 0, self._part_index)


def previewed_delta(
    delta: str,
    index: int,
    choice: int,
    preview: LazyPreview | Partial | None,
    number: int,
    part_index: int | None = None,
) -> ToolCallDelta:
    event = ToolCallDelta(delta, index, choice, part_index)
    event._preview = preview
    event._number = number
    if isinstance(preview, LazyPreview):
        event._guide = preview.guide
    return event


def _share_preview(source: ToolCallDelta, target: ToolCallDelta) -> None:
    target._preview = source._preview
    target._number = source._number
    target._guide = source._guide


def of_object(delta: _Delta) -> _Delta:
    """Mark a new delta as an object stream's. A chat page gets the object, and not its text."""
    delta._is_of_object = True
    return delta


def is_same_part(earlier: _Delta, later: _Delta) -> bool:
    if type(earlier) is not type(later) or earlier._choice != later._choice:
        return False
    if isinstance(earlier, ToolCallDelta) and isinstance(later, ToolCallDelta):
        return earlier._index == later._index
    if isinstance(earlier, TextDelta) and isinstance(later, TextDelta):
        return earlier._commentary == later._commentary and earlier._part_index == later._part_index
    return earlier._part_index == later._part_index
