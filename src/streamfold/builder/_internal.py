"""What streamfold's other packages use of `builder`, beside its public names."""

from ._blocks import REASONING, REFUSAL, TEXT, TOOL_CALL, GrowingBlock
from ._budget import Changes, ReplyBudget, weigh
from ._builder import build_reply, plain_usage
from ._choice import MANY_PARTS
from ._finish_reasons import finish_reason, stops_short
from ._native import OPEN_ENTRIES, render, snapshot
from ._replay import EventReplay
from ._seam import PrefillSeam, TokenSeam

__all__ = [
    "MANY_PARTS",
    "OPEN_ENTRIES",
    "REASONING",
    "REFUSAL",
    "TEXT",
    "TOOL_CALL",
    "Changes",
    "EventReplay",
    "GrowingBlock",
    "PrefillSeam",
    "ReplyBudget",
    "TokenSeam",
    "build_reply",
    "finish_reason",
    "plain_usage",
    "render",
    "snapshot",
    "stops_short",
    "weigh",
]
