"""Plain UTF-8 text. It has no request of its own."""

from .._dialect import Dialect
from ._fold import TextFold

__all__ = ["DIALECT"]

DIALECT = Dialect("text", TextFold)
