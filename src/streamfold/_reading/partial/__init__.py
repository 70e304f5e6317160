"""Incremental JSON: the parser, its snapshots and their patches. It knows no provider."""

from ._container import Container
from ._grammar import Grammar
from ._parser import (
    LazyPreview,
    PartialParser,
    check_json,
    invalid_json,
    parse_partial_json,
    read_whole,
)
from ._patches import apply_patch, compared_changes
from ._snapshot import Partial, as_pattern, restore_partial
from ._tree import Tree, Watcher

__all__ = [
    "Container",
    "Grammar",
    "LazyPreview",
    "Partial",
    "PartialParser",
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
