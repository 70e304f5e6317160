"""Reads a streamed LLM response into events, a reply and an object, and writes streams out."""

import importlib
import types
from typing import TYPE_CHECKING

from ._deltas import ReasoningDelta as ReasoningDelta
from ._deltas import RefusalDelta as RefusalDelta
from ._deltas import TextDelta as TextDelta
from ._deltas import ToolCallDelta as ToolCallDelta
from ._errors import InvalidJSONError as InvalidJSONError
from ._errors import Issue as Issue
from ._errors import LimitError as LimitError
from ._errors import MisuseError as MisuseError
from ._errors import PendingCallsError as PendingCallsError
from ._errors import ProtocolError as ProtocolError
from ._errors import ProviderError as ProviderError
from ._errors import RefusalError as RefusalError
from ._errors import SchemaValidationError as SchemaValidationError
from ._errors import StreamfoldError as StreamfoldError
from ._errors import TokenLimitError as TokenLimitError
from ._errors import TransportError as TransportError
from ._errors import TruncatedError as TruncatedError
from ._events import Done as Done
from ._events import Invalid as Invalid
from ._events import Item as Item
from ._events import KeepAlive as KeepAlive
from ._events import ObjectEvent as ObjectEvent
from ._events import PartEnd as PartEnd
from ._events import ReplyDone as ReplyDone
from ._events import ReplyEvent as ReplyEvent
from ._events import ReplyStart as ReplyStart
from ._events import Reset as Reset
from ._events import ToolCallEnd as ToolCallEnd
from ._events import ToolCallStart as ToolCallStart
from ._events import Valid as Valid
from ._json.paths import format_pointer as format_pointer
from ._json.paths import parse_pointer as parse_pointer
from ._limits import Limits as Limits
from ._machine import END as END
from ._machine import NEED_DATA as NEED_DATA
from ._machine import Machine as Machine
from ._machine import Signal as Signal
from ._machine import State as State
from ._provider_errors import find_request_id as find_request_id
from ._provider_errors import provider_error as provider_error
from ._reply import Choice as Choice
from ._reply import FinishReason as FinishReason
from ._reply import OtherContent as OtherContent
from ._reply import Part as Part
from ._reply import PartKind as PartKind
from ._reply import ReasoningPart as ReasoningPart
from ._reply import RefusalPart as RefusalPart
from ._reply import Reply as Reply
from ._reply import TextPart as TextPart
from ._reply import ToolCall as ToolCall
from ._reply import Usage as Usage
from ._reply import VendorData as VendorData
from ._secrets import redact as redact
from .builder import ReplyBuilder as ReplyBuilder
from .dialects import DIALECT_NAMES as DIALECT_NAMES
from .dialects import Dialect as Dialect
from .dialects import as_dialect as as_dialect
from .dialects._fold import Fold as Fold
from .framing import EventStreamMessage as EventStreamMessage
from .framing import EventStreamParser as EventStreamParser
from .framing import JSONSplitter as JSONSplitter
from .framing import JSONText as JSONText
from .framing import ServerSentEvent as ServerSentEvent
from .framing import SSEParser as SSEParser
from .framing import encode_sse as encode_sse
from .objects._stream import ObjectStream as ObjectStream
from .partial._parser import PartialParser as PartialParser
from .partial._parser import parse_partial_json as parse_partial_json
from .partial._patches import apply_patch as apply_patch
from .partial._snapshot import Partial as Partial
from .replies import ReplyStream as ReplyStream

if TYPE_CHECKING:
    from ._plain import to_plain as to_plain
    from ._stored import from_json as from_json
    from ._stored import to_json as to_json
    from .prompt import MediaPart as MediaPart
    from .prompt import Message as Message
    from .prompt import Messages as Messages
    from .prompt import Options as Options
    from .prompt import Rules as Rules
    from .prompt import Tool as Tool
    from .prompt import ToolOutput as ToolOutput
    from .prompt import as_options as as_options
    from .request import MAX_ERROR_BODY_BYTES as MAX_ERROR_BODY_BYTES
    from .request import Model as Model
    from .request import Request as Request
    from .request import RetryPolicy as RetryPolicy
    from .request import Timeouts as Timeouts
    from .request import continuation as continuation
    from .request import find_secrets as find_secrets
    from .request import http_error as http_error
    from .schema import CattrsSchema as CattrsSchema
    from .schema import Rewrite as Rewrite
    from .schema import Schema as Schema
    from .schema import as_schema as as_schema
    from .writers import ApprovalRequest as ApprovalRequest
    from .writers import ClientRequest as ClientRequest
    from .writers import CustomEvent as CustomEvent
    from .writers import ErrorResponse as ErrorResponse
    from .writers import HistoryError as HistoryError
    from .writers import ObjectWriter as ObjectWriter
    from .writers import ReplyFormat as ReplyFormat
    from .writers import ReplyWriter as ReplyWriter
    from .writers import Writer as Writer
    from .writers import read_messages as read_messages
    from .writers import read_request as read_request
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
    # Type checkers take `name as name` for an export, so the list is not spelled out again.
    __all__ = " ".join(_LAZY.values()).split() + [
        name
        for name, value in globals().items()
        if not (name.startswith(("_", "TYPE_CHECKING")) or isinstance(value, types.ModuleType))
    ]

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names.split():
                value = globals()[name] = getattr(importlib.import_module(module, __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
