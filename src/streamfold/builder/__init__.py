"""Assembles a reply from primitive pieces, and emits its events. Every dialect folds into it."""

from ._blocks import OtherBlock, TextBlock
from ._builder import ReplyBuilder
from ._calls import CallBlock
from ._choice import ChoiceBuilder

__all__ = ["CallBlock", "ChoiceBuilder", "OtherBlock", "ReplyBuilder", "TextBlock"]
