"""Assembles a reply from primitive pieces, and emits its events. Every dialect folds into it."""

from ._blocks import Block, CallBlock, OtherBlock, TextBlock
from ._builder import ReplyBuilder
from ._choice import ChoiceBuilder, TextKind

__all__ = [
    "Block",
    "CallBlock",
    "ChoiceBuilder",
    "OtherBlock",
    "ReplyBuilder",
    "TextBlock",
    "TextKind",
]
