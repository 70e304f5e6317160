"""The keywords of a call, for type checkers."""

from collections.abc import Callable, Iterable
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypedDict

from .._base.limits import Limits
from .._requests import RetryPolicy, Timeouts
from ..prompt import OptionsLike

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    ResultT = TypeVar("ResultT", default=Any)  # So that a bare `Call` is a whole annotation.
else:
    from typing import TypeVar

    ResultT = TypeVar("ResultT")


class ReplyKeywords(TypedDict, total=False):
    """The optional keywords of every call."""

    system: str | None
    """A first system message."""
    options: OptionsLike | None
    """An `Options`, or a dict of its fields."""
    reasoning_tags: bool
    """Read a leading block such as `<think>` as reasoning. Off by default."""
    limits: Limits
    """Bounds on what the server can make you hold."""
    timeouts: Timeouts
    """Bounds on how long the server can make you wait."""
    retries: int | RetryPolicy
    """How often a request that failed before any content is sent again. The default is 2."""
    continuations: int
    """The most further requests for a reply that the provider paused. The default is 8."""
    resumes: int
    """How often a reply that stopped early is taken up again. 0 by default."""


class ObjectKeywords(ReplyKeywords, total=False):
    """The optional keywords of a call that has a schema."""

    watch: str | Iterable[str | tuple[str | int | EllipsisType, ...]]
    """Paths, such as `"rows[*]"`, whose finished values come as `Item` events."""
    tool: str | None
    """Read the object from a call to the tool of this name."""
    fail_fast: bool
    """Stop an answer as soon as it can't be valid. Off by default."""
    repair: Callable[[str], str] | None
    """Turns an answer that is not JSON into JSON text, before any reask. Off by default."""
    reasks: int
    """How often an answer that is not JSON, or does not fit, is asked for again. 0 by default."""
