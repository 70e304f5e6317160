"""What is particular to each format that a `ReplyWriter` writes."""

from ._ag_ui import AgUiFormat
from ._anthropic import AnthropicFormat
from ._format import BuiltInFormat
from ._openai_chat import ChatFormat
from ._openai_responses import ResponsesFormat
from ._vercel_ui import VercelFormat

FORMATS: dict[str, type[BuiltInFormat]] = {
    "openai-chat": ChatFormat,
    "anthropic": AnthropicFormat,
    "openai-responses": ResponsesFormat,
    "vercel-ui": VercelFormat,
    "ag-ui": AgUiFormat,
}
