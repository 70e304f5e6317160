"""Reads a streamed LLM response into events, a reply and an object, and writes streams out."""

import importlib
from typing import TYPE_CHECKING

from ._base.json.paths import format_pointer, parse_pointer
from ._base.limits import Limits
from ._base.machine import END, NEED_DATA, Machine, Signal, State
from ._base.provider_errors import find_request_id, provider_error
from ._base.secrets import redact
from ._deltas import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta
from ._errors import (
    InvalidJSONError,
    Issue,
    LimitError,
    MisuseError,
    PendingCallsError,
    ProtocolError,
    ProviderError,
    RefusalError,
    SchemaValidationError,
    StreamfoldError,
    TokenLimitError,
    TransportError,
    TruncatedError,
)
from ._events import (
    Done,
    Invalid,
    Item,
    KeepAlive,
    ObjectEvent,
    PartEnd,
    ReplyDone,
    ReplyEvent,
    ReplyStart,
    Reset,
    ToolCallEnd,
    ToolCallStart,
    Valid,
)
from ._reading.framing import (
    EventStreamMessage,
    EventStreamParser,
    JSONSplitter,
    JSONText,
    ServerSentEvent,
    SSEParser,
    encode_sse,
)
from ._reading.objects import ObjectStream
from ._reading.partial import Partial, PartialParser, apply_patch, parse_partial_json
from ._reading.replies import ReplyStream
from ._reply import (
    Choice,
    FinishReason,
    OtherContent,
    Part,
    PartKind,
    ReasoningPart,
    RefusalPart,
    Reply,
    TextPart,
    ToolCall,
    Usage,
    VendorData,
)
from ._storage.moved import register_old_modules
from .builder import ReplyBuilder
from .dialects import DIALECT_NAMES, Dialect, as_dialect
from .dialects._internal import Fold

if TYPE_CHECKING:
    from ._base.plain import to_plain
    from ._requests import (
        MAX_ERROR_BODY_BYTES,
        Model,
        Request,
        RetryPolicy,
        Timeouts,
        continuation,
        find_secrets,
        http_error,
    )
    from ._storage.json_form import from_json, to_json
    from .prompt import MediaPart, Message, Messages, Options, Rules, Tool, ToolOutput, as_options
    from .schema import CattrsSchema, Rewrite, Schema, as_schema
    from .writers import (
        ApprovalRequest,
        ClientRequest,
        CustomEvent,
        ErrorResponse,
        HistoryError,
        ObjectWriter,
        ReplyFormat,
        ReplyWriter,
        Writer,
        read_messages,
        read_request,
        write_messages,
    )

__version__ = "0.4.0"

__all__ = [
    "DIALECT_NAMES",
    "END",
    "MAX_ERROR_BODY_BYTES",
    "NEED_DATA",
    "ApprovalRequest",
    "CattrsSchema",
    "Choice",
    "ClientRequest",
    "CustomEvent",
    "Dialect",
    "Done",
    "ErrorResponse",
    "EventStreamMessage",
    "EventStreamParser",
    "FinishReason",
    "Fold",
    "HistoryError",
    "Invalid",
    "InvalidJSONError",
    "Issue",
    "Item",
    "JSONSplitter",
    "JSONText",
    "KeepAlive",
    "LimitError",
    "Limits",
    "Machine",
    "MediaPart",
    "Message",
    "Messages",
    "MisuseError",
    "Model",
    "ObjectEvent",
    "ObjectStream",
    "ObjectWriter",
    "Options",
    "OtherContent",
    "Part",
    "PartEnd",
    "PartKind",
    "Partial",
    "PartialParser",
    "PendingCallsError",
    "ProtocolError",
    "ProviderError",
    "ReasoningDelta",
    "ReasoningPart",
    "RefusalDelta",
    "RefusalError",
    "RefusalPart",
    "Reply",
    "ReplyBuilder",
    "ReplyDone",
    "ReplyEvent",
    "ReplyFormat",
    "ReplyStart",
    "ReplyStream",
    "ReplyWriter",
    "Request",
    "Reset",
    "RetryPolicy",
    "Rewrite",
    "Rules",
    "SSEParser",
    "Schema",
    "SchemaValidationError",
    "ServerSentEvent",
    "Signal",
    "State",
    "StreamfoldError",
    "TextDelta",
    "TextPart",
    "Timeouts",
    "TokenLimitError",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolCallEnd",
    "ToolCallStart",
    "ToolOutput",
    "TransportError",
    "TruncatedError",
    "Usage",
    "Valid",
    "VendorData",
    "Writer",
    "apply_patch",
    "as_dialect",
    "as_options",
    "as_schema",
    "continuation",
    "encode_sse",
    "find_request_id",
    "find_secrets",
    "format_pointer",
    "from_json",
    "http_error",
    "parse_partial_json",
    "parse_pointer",
    "provider_error",
    "read_messages",
    "read_request",
    "redact",
    "to_json",
    "to_plain",
    "write_messages",
]

# These load on first use, which halves the time to import the package.
_MODULE_OF_LAZY_NAME = {
    "to_plain": "._base.plain",
    "from_json": "._storage.json_form",
    "to_json": "._storage.json_form",
    "MediaPart": ".prompt",
    "Message": ".prompt",
    "Messages": ".prompt",
    "Options": ".prompt",
    "Rules": ".prompt",
    "Tool": ".prompt",
    "ToolOutput": ".prompt",
    "as_options": ".prompt",
    "MAX_ERROR_BODY_BYTES": "._requests",
    "Model": "._requests",
    "Request": "._requests",
    "RetryPolicy": "._requests",
    "Timeouts": "._requests",
    "continuation": "._requests",
    "find_secrets": "._requests",
    "http_error": "._requests",
    "CattrsSchema": ".schema",
    "Rewrite": ".schema",
    "Schema": ".schema",
    "as_schema": ".schema",
    "ApprovalRequest": ".writers",
    "ClientRequest": ".writers",
    "CustomEvent": ".writers",
    "ErrorResponse": ".writers",
    "HistoryError": ".writers",
    "ObjectWriter": ".writers",
    "ReplyFormat": ".writers",
    "ReplyWriter": ".writers",
    "Writer": ".writers",
    "read_messages": ".writers",
    "read_request": ".writers",
    "write_messages": ".writers",
}

register_old_modules()

if not TYPE_CHECKING:  # A type checker would take any misspelt name for a lazy one.

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF_LAZY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(_MODULE_OF_LAZY_NAME[name], __name__)
        value = getattr(module, name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
