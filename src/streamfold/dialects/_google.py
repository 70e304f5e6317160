"""What requests to Google have in common: Gemini's two formats, and Vertex AI's paths."""

from typing import Any

from .._errors import ProtocolError
from .._reply import Reply
from ..prompt import MediaPart, Prompt, Tool
from ..prompt._internal import MEDIA_KINDS
from ._encoding import path_segment, refuse_file

_YOUTUBE = ("https://www.youtube.com/", "https://youtube.com/", "https://youtu.be/")
_GOOGLE_FILES = "https://generativelanguage.googleapis.com/"
_GOOGLE_RESULTS = ("image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain")
GOOGLE_RULES: dict[str, Any] = {
    "settings": ("temperature", "top_p", "seed", "stop"),
    "strict_tools": True,
    "tool_names": "[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    "media": MEDIA_KINDS,
    "media_types": ("image", "audio", "video", "text/csv", "text/html", *_GOOGLE_RESULTS),
    "result_media": _GOOGLE_RESULTS,
    "user_first": True,
    "message_names": False,
    "efforts": ("low", "low", "medium", "high", "high"),
}


def vertex_resource(model: str, parent: str, publisher: str) -> str:
    """The path of a model on Vertex AI, from any of the names that Google's SDK takes."""
    segments = model.split("/")
    if segments[0] not in ("projects", "publishers", "endpoints", "models"):
        name = model
        if "/" in model:  # As in "meta/llama-4".
            publisher, name = model.split("/", 1)
        segments = ["publishers", publisher, "models", name]
    path = "".join(f"/{path_segment(segment, '@')}" for segment in segments)
    return path if segments[0] == "projects" else parent + path


def google_mode(prompt: Prompt) -> str | None:
    """How Gemini is to call tools. A forced call is always held to its schema."""
    choice = prompt.tool_choice
    if choice in (None, "auto") and any(tool.strict for tool in prompt.tools):
        return "validated"
    return "any" if choice == "required" or isinstance(choice, Tool) else choice


def continuation_token(reply: Reply) -> str:
    if reply.choices and (token := reply.choices[0].continuation_token):
        return token
    raise ProtocolError("the provider asks for a continuation, but sent no token for it")


def google_uri(prompt: Prompt, part: MediaPart) -> str | None:
    """Where a file that is not inline is. Google knows the type only of its own files."""
    if part.file_id:
        name = path_segment(part.file_id.removeprefix("files/"))
        return part.file_id if "://" in part.file_id else f"{_GOOGLE_FILES}v1beta/files/{name}"
    if part.url and not part.media_type and not part.url.startswith((_GOOGLE_FILES, *_YOUTUBE)):
        refuse_file(prompt, part, "give its media_type too")
    return part.url
