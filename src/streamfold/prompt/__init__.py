"""The input of a request, in no vendor's shape: messages, tools, options and a model's rules."""

from ._given import Message, Messages, ToolOutput
from ._media import MediaPart
from ._options import Options, OptionsDict, OptionsLike, Tool, as_options
from ._place import Place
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
from ._rules import Rules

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
