"""From reply events to previews, items and a validated object."""

from ._stream import ObjectStream

__all__ = ["ObjectStream"]
