"""Turns the raw bytes of a streamed LLM response into events, a reply and a validated object."""

from ._deltas import ReasoningDelta, RefusalDelta, TextDelta, ToolCallDelta
from ._errors import *
from ._events import (
    Done,
    Invalid,
    Item,
    KeepAlive,
    ObjectEvent,
    ReplyDone,
    ReplyEvent,
    Reset,
    ToolCallEnd,
    ToolCallStart,
    Valid,
)
from ._limits import Limits
from ._machine import Machine
from ._provider_errors import provider_error
from ._reply import (
    Choice,
    FinishReason,
    OtherContent,
    ReasoningPart,
    RefusalPart,
    Reply,
    TextPart,
    ToolCall,
    Usage,
)
from ._signals import END, NEED_DATA, Signal
from .builder import *
from .dialects import *
from .dialects._fold import Fold
from .framing import *
from .http import *
from .partial import *
from .prompt import *
from .request import *
from .schema import *
from .streams import *
