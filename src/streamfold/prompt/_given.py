"""A conversation as it was given: read, but not yet fitted to a model.

A reader repairs nothing. Text may be blank, a result may lack its call, and ids may be anything.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Required, TypeAlias

import attrs
import msgspec

from .._reply import Part, Reply, ToolCall
from ._media import MediaPart
from ._place import Place
from ._prompt import CacheMark, Content


@attrs.frozen
class ToolOutput:
    """What a tool returned. It goes in `messages`, and is an event for the two browser formats.

    `call` is the `ToolCall` or its id. `output` is text, parts, an MCP result, or any value that
    has a JSON form.
    """

    type: ClassVar[Literal["tool-output"]] = "tool-output"

    call: ToolCall | str
    output: Any = attrs.field(hash=False)
    is_error: bool = False


class JsonText(str):
    """The JSON text of a stored result that JSON writes as a string, such as a date or a UUID.

    A model gets `"2027-01-02"` with its quotes, as it got the date. `useChat` gets the value.
    """

    __slots__ = ()


class GivenMessage(msgspec.Struct):
    """What the system or a user said."""

    place: Place
    role: Literal["system", "user"]
    content: Content
    name: str | None = None


class GivenReply(msgspec.Struct):
    """What the assistant said. Its parts may have vendor data of any dialect."""

    place: Place
    parts: tuple[Part | MediaPart | CacheMark, ...]
    name: str | None = None
    dialect: str | None = None
    """That of the `Reply`, if the parts are a reply's."""
    paused: bool = False
    """The reply's finish reason is `UNFINISHED`."""


class GivenResult(msgspec.Struct):
    """What a tool returned. `call_id` and `name` are empty if they were not given."""

    place: Place
    call_id: str
    name: str
    content: Content
    is_error: bool = False
    call: ToolCall | None = None
    """The call itself, if a `ToolOutput` had it."""


Given: TypeAlias = GivenMessage | GivenReply | GivenResult


class Pair(msgspec.Struct):
    """A call and its results. A client may post none, or the same one twice."""

    call: ToolCall
    results: list[GivenResult]


# The types of `messages`, for type checkers. At run time the readers check everything.
_Role: TypeAlias = Literal["system", "developer", "user", "assistant", "tool", "function"]

if TYPE_CHECKING:
    from typing_extensions import ReadOnly, TypedDict

    class _Written(TypedDict, total=False):
        role: Required[_Role]
        content: Any
        name: str | None
        cache: bool | str
        tool_calls: Any
        tool_call_id: str | None
        is_error: bool
        refusal: str | None
        reasoning: str | None
        reasoning_content: str | None
        reasoning_details: Any

    # The vendors' own typed dicts fit one of these two.
    class _WithContent(TypedDict):
        role: ReadOnly[_Role]
        content: ReadOnly[object]

    class _FromAssistant(TypedDict):
        role: ReadOnly[Literal["assistant"]]

    Message: TypeAlias = _Written | _WithContent | _FromAssistant | Reply | ToolOutput
else:
    Message = Mapping[str, Any] | Reply | ToolOutput
    """A dict with a `role` and `content`, an earlier reply, or what a tool returned."""

MYPY = False


class _ListVariable(Protocol):
    """With this, mypy takes a variable that it saw as `list[dict[str, str]]`.

    It still checks a list that is written in place. Other checkers would not, so none fits there.
    """

    def reverse(self) -> None: ...

    if not MYPY:

        def only_for_mypy(self) -> None: ...


Messages: TypeAlias = str | Iterable[Message] | _ListVariable
"""A conversation. A string is one user message."""
