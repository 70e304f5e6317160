"""The input of a request, in no vendor's shape: messages, tools, options and a model's rules."""

from ._checks import body_bytes as body_bytes
from ._checks import expect as expect
from ._checks import expect_mapping as expect_mapping
from ._checks import json_text as json_text
from ._files import OVERRIDE_HINT as OVERRIDE_HINT
from ._files import UnsendableError as UnsendableError
from ._files import generated_url as generated_url
from ._fit import fit_turns as fit_turns
from ._given import ToolOutput
from ._media import MEDIA_KINDS as MEDIA_KINDS
from ._media import MEDIA_TYPES as MEDIA_TYPES
from ._media import MediaPart
from ._media import ending_of as ending_of
from ._media import essence_of as essence_of
from ._message_types import Message, Messages
from ._messages import read_given as read_given
from ._options import Options, OptionsDict, OptionsLike, Tool, as_options
from ._pairing import Pairing as Pairing
from ._place import Place
from ._place import Sender as Sender
from ._place import place_of_option as place_of_option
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

# What a user's own dialect needs. The other names above are for the built-in ones.
__all__ = [
    "AssistantPart",
    "AssistantTurn",
    "CacheMark",
    "Content",
    "MediaPart",
    "Message",
    "Messages",
    "Options",
    "OptionsDict",
    "OptionsLike",
    "OutputSchema",
    "PastCall",
    "Place",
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
