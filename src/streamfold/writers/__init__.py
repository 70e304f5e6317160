"""The machines that write events back into bytes, for a browser or for a vendor's own client."""

from ._faults import ErrorResponse, Fault, HistoryError
from ._object import ObjectWriter
from ._reply_writer import ReplyWriter
from ._tokens import Seal
from ._values import ApprovalRequest, ClientContext, CustomEvent, DeclaredTool, ToolOutput
from ._writer import Writer
from .formats._format import Ending, ReplyFormat, Span
from .history import ClientRequest, read_messages, read_request

__all__ = [
    "ApprovalRequest",
    "ClientContext",
    "ClientRequest",
    "CustomEvent",
    "DeclaredTool",
    "Ending",
    "ErrorResponse",
    "Fault",
    "HistoryError",
    "ObjectWriter",
    "ReplyFormat",
    "ReplyWriter",
    "Seal",
    "Span",
    "ToolOutput",
    "Writer",
    "read_messages",
    "read_request",
]
