"""The machines that write events back into bytes, for a browser or for a vendor's own client."""

import importlib
from typing import TYPE_CHECKING

from .._clients.tokens import Seal
from ._faults import ErrorResponse, Fault, HistoryError
from ._formats._format import Ending, ReplyFormat, Span
from ._object_writer import ObjectWriter
from ._reply_writer import ReplyWriter
from ._values import ApprovalRequest, ClientContext, CustomEvent, DeclaredTool, ToolOutput
from ._writer import Writer

if TYPE_CHECKING:
    from .._clients.history import write_messages
    from .._clients.requests import ClientRequest, read_messages, read_request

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
    "write_messages",
]

# These load on first use, since their code imports the writers.
_MODULE_OF_LAZY_NAME = {
    "ClientRequest": "streamfold._clients.requests",
    "read_messages": "streamfold._clients.requests",
    "read_request": "streamfold._clients.requests",
    "write_messages": "streamfold._clients.history",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for a lazy one.

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF_LAZY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF_LAZY_NAME[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
