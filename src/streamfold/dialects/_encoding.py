"""What the dialects' requests have in common."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias
from urllib.parse import quote

from .._errors import MisuseError
from ..prompt import Content, Image, Tool, ToolResult, text_of

JSONObject: TypeAlias = dict[str, Any]


def present(**fields: Any) -> JSONObject:
    """An object of the fields that have something to say: not `None`, `[]` or `{}`."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def path_segment(name: str) -> str:
    """A model's name as one segment of a URL's path, whatever characters it has."""
    if not name.strip("."):  # Clients resolve "." and "..", even when percent-encoded.
        raise MisuseError(f"{name!r} is not a model's name")
    return quote(name, safe="")


def function_of(tool: Tool, schema_field: str = "parameters") -> JSONObject:
    return present(name=tool.name, description=tool.description) | {schema_field: tool.parameters}


def parts_of(
    content: Content, text: Callable[[str], JSONObject], image: Callable[[Image], JSONObject]
) -> list[JSONObject]:
    return [text(part) if isinstance(part, str) else image(part) for part in content]


def images_of(content: Content) -> list[Image]:
    return [part for part in content if isinstance(part, Image)]


def text_block(text: str) -> JSONObject:
    return {"type": "text", "text": text}


def flagged(result: ToolResult) -> Content:
    """A result's content for a format that has no error flag, so that the model still knows."""
    if not result.is_error:
        return result.content
    return (f"Error: {text_of(result.content)}", *images_of(result.content))


def alternating(messages: Iterable[tuple[str, list[JSONObject]]]) -> list[JSONObject]:
    """Messages from roles and their blocks: none is empty, and no role follows itself."""
    merged: list[JSONObject] = []
    for role, blocks in messages:
        if merged and merged[-1]["role"] == role:
            merged[-1]["content"] += blocks
        elif blocks:
            merged.append({"role": role, "content": list(blocks)})
    return merged


def without_trailing(
    blocks: list[JSONObject], is_reasoning: Callable[[JSONObject], bool]
) -> list[JSONObject]:
    """Drop reasoning that led to nothing, as after a cut-off: vendors refuse it."""
    end = len(blocks)
    while end and is_reasoning(blocks[end - 1]):
        end -= 1
    return blocks[:end]
