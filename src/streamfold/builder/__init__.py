"""Assembles a reply from primitive pieces, and emits its events. Every dialect folds into it."""

from ._blocks import Block as Block
from ._blocks import CallBlock as CallBlock
from ._blocks import OtherBlock as OtherBlock
from ._blocks import TextBlock as TextBlock
from ._builder import ChoiceBuilder as ChoiceBuilder
from ._builder import ReplyBuilder as ReplyBuilder
from ._builder import TextKind as TextKind
