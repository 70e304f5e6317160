"""What the replies of one response share: the format, the bytes not yet taken, and the ids."""

import hashlib
import uuid
from typing import Final, final

from .._errors import MisuseError
from .._events import ReplyStart
from .._reply import ToolCall
from ..builder._internal import TOOL_CALL
from ._formats._ag_ui import AgUiFormat
from ._formats._anthropic import AnthropicFormat
from ._formats._built_in import BuiltInFormat, WriterArguments
from ._formats._format import ReplyFormat, Span
from ._formats._openai_chat import ChatFormat
from ._formats._openai_responses import ResponsesFormat
from ._formats._vercel_ui import VercelFormat

_FORMATS: dict[str, type[BuiltInFormat]] = {
    "openai-chat": ChatFormat,
    "anthropic": AnthropicFormat,
    "openai-responses": ResponsesFormat,
    "vercel-ui": VercelFormat,
    "ag-ui": AgUiFormat,
}
NO_START: Final = ReplyStart()


@final
class OutgoingMessage:
    """One response. In a browser's format it spans several replies, and their tools' results."""

    def __init__(self, format: str | ReplyFormat, arguments: WriterArguments) -> None:
        self.format = format if isinstance(format, ReplyFormat) else _built_in(format, arguments)
        self.arguments = arguments
        self.call_ids: set[str] = set(arguments.context.earlier_call_ids)
        """Those that the client has been sent."""
        self._pieces: list[bytes] = []
        self._id_stem = ""
        """What every made-up id begins with. It is empty until the response has begun."""
        self._reply_count = 0
        self._id_count = 0
        self._unanswered: dict[object, dict[Span, None]] = {}
        """The calls that wait for a result, under each of the ways in which it can name them."""
        for call in arguments.context.approved:
            id = call.id or ""
            span = Span(TOOL_CALL, id=id, call_id=id, name=call.name, part=call, model_id=call.id)
            self.expect_result(span)

    def begin(self, start: ReplyStart) -> None:
        """Begin the response, unless it has begun."""
        if self._id_stem:
            return
        # A message that spans replies is not named after its first, which may come again.
        replys_id = None if self.format.several_replies else start.id
        given_id = self.arguments.id or replys_id
        seed = given_id.encode(errors="replace") if given_id else uuid.uuid4().bytes
        self._id_stem = hashlib.sha256(seed).hexdigest()[:16]
        id = given_id or self.format.id_prefix + self._id_stem
        model = self.arguments.model or start.model
        self.write(self.format.begin(ReplyStart(id, model, start.usage, dialect=start.dialect)))

    def begin_reply(self, start: ReplyStart) -> None:
        self.begin(start)
        self._reply_count += 1
        self._unanswered.clear()
        self.format.reply_start = start
        self.write(self.format.begin_reply(0))

    def write(self, data: bytes) -> None:
        if data:
            self.begin(NO_START)  # The app's own events may come before the first reply.
            self._pieces.append(data)

    def take_bytes(self) -> bytes:
        """What has been written since the last time."""
        data = b"".join(self._pieces)
        self._pieces.clear()
        return data

    def new_id(self) -> str:
        self._id_count += 1
        return f"{self._id_stem}_{self._reply_count}_{self._id_count}"

    def expect_result(self, call: Span) -> None:
        for name in _names_of(call):
            self._unanswered.setdefault(name, {})[call] = None

    def take_unanswered(self, call: ToolCall | str) -> Span:
        """The span that a result is for. Calls may share an id, or have none."""
        spans = self._unanswered.get(call)
        if not spans and isinstance(call, ToolCall):
            spans = self._unanswered.get((call.id, call.name))  # Its arguments were edited.
        if not spans:
            label = call.name if isinstance(call, ToolCall) else call
            raise MisuseError(f"no call {label!r} in the last reply is waiting for a result")
        first = next(iter(spans))
        for name in _names_of(first):
            self._unanswered.get(name, {}).pop(first, None)
        return first


def _built_in(name: str, arguments: WriterArguments) -> BuiltInFormat:
    if name not in _FORMATS:
        names = ", ".join(_FORMATS)
        raise MisuseError(f"there is no reply format {name!r}; the formats are {names}")
    return _FORMATS[name](arguments)


def _names_of(call: Span) -> tuple[object, ...]:
    """The ways in which a result can name a call: whole, by its id and tool, or by its id."""
    return call.part, (call._model_id, call.name), call._model_id
