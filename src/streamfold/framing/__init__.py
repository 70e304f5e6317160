"""Cuts bytes into frames: SSE events, JSON texts and AWS messages. It knows no provider."""

from ._eventstream import EventStreamParser as EventStreamParser
from ._frames import EventStreamMessage as EventStreamMessage
from ._frames import JSONText as JSONText
from ._frames import ServerSentEvent as ServerSentEvent
from ._frames import encode_sse as encode_sse
from ._json import JSONSplitter as JSONSplitter
from ._sse import SSEParser as SSEParser
