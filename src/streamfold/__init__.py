"""Reads a streamed LLM response into events, a reply and an object, and writes streams out."""

import importlib
from typing import TYPE_CHECKING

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
from ._json.paths import format_pointer, parse_pointer
from ._limits import Limits
from ._machine import END, NEED_DATA, Machine, Signal, State
from ._provider_errors import find_request_id, provider_error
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
from ._secrets import redact
from .builder import ReplyBuilder
from .dialects import DIALECT_NAMES, Dialect, as_dialect
from .dialects._fold import Fold
from .framing import (
    EventStreamMessage,
    EventStreamParser,
    JSONSplitter,
    JSONText,
    ServerSentEvent,
    SSEParser,
    encode_sse,
)
from .objects._stream import ObjectStream
from .partial._parser import PartialParser, parse_partial_json
from .partial._patches import apply_patch
from .partial._snapshot import Partial
from .replies import ReplyStream

if TYPE_CHECKING:
    from ._plain import to_plain
    from ._stored import from_json, to_json
    from .prompt import MediaPart, Message, Messages, Options, Rules, Tool, ToolOutput, as_options
    from .request import (
        MAX_ERROR_BODY_BYTES,
        Model,
        Request,
        RetryPolicy,
        Timeouts,
        continuation,
        find_secrets,
        http_error,
    )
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
    )
else:
    # These load on first use, which halves the time to import the package.
    _LAZY = {
        "._plain": "to_plain",
        "._stored": "from_json to_json",
        ".prompt": "MediaPart Message Messages Options Rules Tool ToolOutput as_options",
        ".request": "MAX_ERROR_BODY_BYTES Model Request RetryPolicy Timeouts continuation "
        "find_secrets http_error",
        ".schema": "CattrsSchema Rewrite Schema as_schema",
        ".writers": "ApprovalRequest ClientRequest CustomEvent ErrorResponse HistoryError "
        "ObjectWriter ReplyFormat ReplyWriter Writer read_messages read_request",
    }

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names.split():
                value = globals()[name] = getattr(importlib.import_module(module, __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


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
]
