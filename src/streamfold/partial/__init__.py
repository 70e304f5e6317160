"""Incremental JSON: the parser, its snapshots and their patches. It knows no provider."""

from ._parser import PartialParser, parse_partial_json
from ._patches import apply_patch
from ._snapshot import Partial

__all__ = ["Partial", "PartialParser", "apply_patch", "parse_partial_json"]
