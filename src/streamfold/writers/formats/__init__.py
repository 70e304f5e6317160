"""What is particular to each format that a `ReplyWriter` writes."""

from ..._errors import MisuseError
from ._ag_ui import AgUiFormat
from ._anthropic import AnthropicFormat
from ._format import BuiltInFormat, ReplyFormat, Settings
from ._openai_chat import ChatFormat
from ._openai_responses import ResponsesFormat
from ._vercel_ui import VercelFormat

__all__ = ["ReplyFormat", "Settings", "format_named"]

_FORMATS: dict[str, type[BuiltInFormat]] = {
    "openai-chat": ChatFormat,
    "anthropic": AnthropicFormat,
    "openai-responses": ResponsesFormat,
    "vercel-ui": VercelFormat,
    "ag-ui": AgUiFormat,
}


def format_named(name: str, settings: Settings) -> ReplyFormat:
    if name in _FORMATS:
        return _FORMATS[name](settings)
    raise MisuseError(f"there is no reply format {name!r}; the formats are {', '.join(_FORMATS)}")
