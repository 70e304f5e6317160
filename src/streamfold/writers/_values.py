"""The values that an app gives a `ReplyWriter`, beside a reply's own events."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import attrs

from .._errors import MisuseError
from .._reply import Stored, ToolCall
from ..prompt import ToolOutput as ToolOutput  # Old pickles name it here.


@attrs.frozen
class CustomEvent:
    """The app's own event for a writer, such as progress. `data` is any value with a JSON form.

    In `useChat`, an event replaces the earlier one with the same `name` and `id`, and a `transient`
    one reaches `onData` without becoming a part of the message.
    """

    type: ClassVar[Literal["custom"]] = "custom"

    name: str = attrs.field()
    data: Any = attrs.field(default=None, hash=False)
    id: str | None = attrs.field(default=None, kw_only=True)
    transient: bool = attrs.field(default=False, kw_only=True)

    @name.validator
    def _check_name(self, field: object, name: object) -> None:
        # The name may stand on an `event:` line, where a line break would begin another frame.
        if not (isinstance(name, str) and name and name.isprintable() and name == name.strip()):
            raise MisuseError(f"a CustomEvent's name is printable text on one line, not {name!r}")


@attrs.frozen
class ApprovalRequest:
    """Asks the user of `useChat` whether a call may run. Send it in place of a `ToolOutput`."""

    type: ClassVar[Literal["approval-request"]] = "approval-request"

    call: ToolCall | str
    """The `ToolCall` or its id."""


@attrs.frozen
class DeclaredTool:
    """A tool as the client declared it, where the model was shown a plain function."""

    name: str
    namespace: str | None = None
    is_custom: bool = False
    """The tool takes free text, which the function has as its one parameter, `input`."""


@attrs.frozen(kw_only=True, getstate_setstate=False)
class ClientContext(Stored):
    """What a client's request says about the response that it expects."""

    include_usage: bool = False
    """A Chat client wants usage in a last chunk of its own."""
    tools: Mapping[str, DeclaredTool] = attrs.field(factory=dict, hash=False)
    """By the name of the function that the model calls."""
    approved: Sequence[ToolCall] = ()
    """Calls of an earlier response that the user agreed to. Each may now get its `ToolOutput`."""
    denied: Sequence[str] = ()
    """The ids of the calls that the user refused."""
    continued_id: str | None = None
    """The id of the page's message that the response goes on with."""
    earlier_call_ids: Sequence[str] = ()
    """Those of the calls in that message, which no new call may have."""
