"""Incremental JSON: the parser, its snapshots and their patches. It knows no provider."""

from ._compare import compared_changes
from ._container import Container
from ._grammar import Grammar
from ._lazy import LazyPreview, PreviewGuide
from ._parser import PartialParser, check_json, invalid_json, parse_partial_json, read_whole
from ._patches import apply_patch
from ._paths import as_pattern
from ._snapshot import Partial, restore_partial
from ._tree import Tree, Watcher

__all__ = [
    "Container",
    "Grammar",
    "LazyPreview",
    "Partial",
    "PartialParser",
    "PreviewGuide",
    "Tree",
    "Watcher",
    "apply_patch",
    "as_pattern",
    "check_json",
    "compared_changes",
    "invalid_json",
    "parse_partial_json",
    "read_whole",
    "restore_partial",
]
