"""Answers that run to their end whether or not a page listens, under asyncio."""

from ._streams import Streams

__all__ = ["Streams"]
