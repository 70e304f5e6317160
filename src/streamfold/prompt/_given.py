"""A conversation as it was given: read, but not yet fitted to a model.

A reader repairs nothing. Text may be blank, a result may lack its call, and ids may be anything.
"""

from typing import Any, ClassVar, Literal, TypeAlias

import attrs
import msgspec

from .._reply import Part, ToolCall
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


Given: TypeAlias = GivenMessage | GivenReply | GivenResult
