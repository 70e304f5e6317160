"""Cuts bytes into frames: SSE events, JSON texts and AWS messages. It knows no provider."""

from ._encode import encode_sse
from ._eventstream import EventStreamMessage, EventStreamParser
from ._json import JSONSplitter, JSONText
from ._sse import ServerSentEvent, SSEParser

__all__ = [
    "EventStreamMessage",
    "EventStreamParser",
    "JSONSplitter",
    "JSONText",
    "SSEParser",
    "ServerSentEvent",
    "encode_sse",
]
