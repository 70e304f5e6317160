"""Cuts bytes into frames: SSE events, JSON texts and AWS messages. It knows no provider."""

from ._eventstream import EventStreamFramer, EventStreamParser
from ._frames import EventStreamMessage, JSONText, ServerSentEvent, encode_sse
from ._json import JSONFramer, JSONSplitter
from ._octets import from_octets
from ._sse import SSEFramer, SSEParser

__all__ = [
    "EventStreamFramer",
    "EventStreamMessage",
    "EventStreamParser",
    "JSONFramer",
    "JSONSplitter",
    "JSONText",
    "SSEFramer",
    "SSEParser",
    "ServerSentEvent",
    "encode_sse",
    "from_octets",
]
