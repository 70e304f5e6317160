"""From reply events to previews, items and a validated object."""

from ._misfit import certain_fault
from ._stream import ObjectStream

__all__ = ["ObjectStream", "certain_fault"]
