"""The two stream machines, and the reading that they share."""

from ._object_stream import ObjectStream
from ._reply_stream import ReplyStream

__all__ = ["ObjectStream", "ReplyStream"]
