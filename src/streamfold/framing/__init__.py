"""Cuts bytes into frames: SSE events, JSON texts and AWS messages. It knows no provider."""

from ._eventstream import EventStreamParser
from ._frames import EventStreamMessage, JSONText, ServerSentEvent, encode_sse
from ._json import JSONSplitter
from ._sse import SSEParser

__all__ = [
    "EventStreamMessage",
    "EventStreamParser",
    "JSONSplitter",
    "JSONText",
    "SSEParser",
    "ServerSentEvent",
    "encode_sse",
]
