"""What the rest of streamfold needs of the writers, beside their public names."""

from ._faults import fault_of

__all__ = ["fault_of"]
