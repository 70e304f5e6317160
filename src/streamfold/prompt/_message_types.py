"""The types of `messages`, for type checkers. At run time the readers check everything."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol, Required, TypeAlias

from .._reply import Reply
from ._given import ToolOutput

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
