"""From the bytes of a response to reply events."""

from ._breaks import Breaks
from ._stream import ReplyStream, ResponseMachine

__all__ = ["Breaks", "ReplyStream", "ResponseMachine"]
