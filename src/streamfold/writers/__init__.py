"""The machines that write events back into bytes, for a browser or for a vendor's own client."""

from .._clients.requests import ClientRequest, read_messages, read_request
from .._clients.tokens import Seal
from ._faults import ErrorResponse, Fault, HistoryError
from ._formats._format import Ending, ReplyFormat, Span
from ._object import ObjectWriter
from ._reply_writer import ReplyWriter
from ._values import ApprovalRequest, ClientContext, CustomEvent, DeclaredTool, ToolOutput
from ._writer import Writer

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
