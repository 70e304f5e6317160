"""What the rest of streamfold needs of the writers, beside their public names."""

from ._faults import fault_of
from ._formats._links import is_safe_link, sources_beside_parts
from ._writer import sse

__all__ = ["fault_of", "is_safe_link", "sources_beside_parts", "sse"]
