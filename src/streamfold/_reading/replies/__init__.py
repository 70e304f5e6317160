"""From the bytes of a response to reply events."""

from ._stream import ReplyStream, ResponseMachine

__all__ = ["ReplyStream", "ResponseMachine"]
