"""One call to a model, as a machine that says what to do next and does no IO."""

from ._attempt import Ask, Close, Read, Send, Sleep
from ._call import Call, CallState, Deliver, Step
from ._plan import AsyncCustomModel, CustomModel, ObjectKeywords, Piece, ReplyKeywords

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
