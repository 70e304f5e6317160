"""What the rest of streamfold needs of the writers, beside their public names."""

from ._faults import fault_of
from ._writer import sse

__all__ = ["fault_of", "sse"]
