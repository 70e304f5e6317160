"""The input of a request, in no vendor's shape: messages, tools, options and a model's rules."""

from ._given import Message as Message
from ._given import Messages as Messages
from ._given import ToolOutput as ToolOutput
from ._media import MediaPart as MediaPart
from ._options import Options as Options
from ._options import OptionsDict as OptionsDict
from ._options import OptionsLike as OptionsLike
from ._options import Tool as Tool
from ._options import as_options as as_options
from ._place import Place as Place
from ._prompt import AssistantPart as AssistantPart
from ._prompt import AssistantTurn as AssistantTurn
from ._prompt import CacheMark as CacheMark
from ._prompt import Content as Content
from ._prompt import OutputSchema as OutputSchema
from ._prompt import PastCall as PastCall
from ._prompt import Prompt as Prompt
from ._prompt import SystemTurn as SystemTurn
from ._prompt import ToolResult as ToolResult
from ._prompt import ToolTurn as ToolTurn
from ._prompt import Turn as Turn
from ._prompt import UserTurn as UserTurn
from ._prompt import text_of as text_of
from ._rules import Rules as Rules
