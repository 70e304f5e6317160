"""The input of a request, in no vendor's shape: messages, tools, options and a model's rules."""

from ._checks import Place as Place
from ._checks import check_json as check_json
from ._checks import dump_json as dump_json
from ._checks import encode_json as encode_json
from ._checks import expect as expect
from ._checks import expect_mapping as expect_mapping
from ._checks import json_text as json_text
from ._given import ToolOutput
from ._media import MediaPart
from ._media import ending_of as ending_of
from ._media import essence_of as essence_of
from ._messages import read_given as read_given
from ._options import Options, Tool, as_options
from ._pairing import Pairing as Pairing
from ._prompt import (
    AssistantPart,
    AssistantTurn,
    CacheMark,
    Content,
    OutputSchema,
    PastCall,
    Prompt,
    SystemTurn,
    ToolResult,
    ToolTurn,
    Turn,
    UserTurn,
    text_of,
)
from ._results import read_result as read_result
from ._rules import REASONING_LEVELS as REASONING_LEVELS
from ._rules import Rules
from ._turns import Message, Messages
from ._turns import read_turns as read_turns

Image = MediaPart
"""The only media that a dialect gets, unless its `Rules` name other kinds."""

# What a user's own dialect needs. The other names above are for the built-in ones.
__all__ = [
    "AssistantPart",
    "AssistantTurn",
    "CacheMark",
    "Content",
    "Image",
    "MediaPart",
    "Message",
    "Messages",
    "Options",
    "OutputSchema",
    "PastCall",
    "Prompt",
    "Rules",
    "SystemTurn",
    "Tool",
    "ToolOutput",
    "ToolResult",
    "ToolTurn",
    "Turn",
    "UserTurn",
    "as_options",
    "text_of",
]
