"""One call to a model, as a machine that says what to do next and does no IO."""

from ._call import Call, CallState, Deliver, Step
from ._custom import AsyncCustomModel, CustomModel, Piece
from ._keywords import ObjectKeywords, ReplyKeywords
from ._steps import Ask, Close, Read, Send, Sleep

__all__ = [
    "Ask",
    "AsyncCustomModel",
    "Call",
    "CallState",
    "Close",
    "CustomModel",
    "Deliver",
    "ObjectKeywords",
    "Piece",
    "Read",
    "ReplyKeywords",
    "Send",
    "Sleep",
    "Step",
]
