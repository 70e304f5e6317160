"""What the dialects' requests have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NoReturn
from urllib.parse import quote

from .._base.json.fields import present
from .._errors import MisuseError
from ..prompt import (
    AssistantTurn,
    CacheMark,
    Content,
    MediaPart,
    Place,
    Prompt,
    SystemTurn,
    Tool,
    ToolResult,
    ToolTurn,
    UserTurn,
    text_of,
)
from ._dialect import JSONObject as JSONObject

_SETTINGS = ("temperature", "top_p", "seed", "stop", "max_tokens")
_CACHE_VALUES = {
    "cache_control": {"type": "ephemeral"},
    "cachePoint": {"type": "default"},
    "prompt_cache_breakpoint": {"mode": "explicit"},
}


class Encoder(ABC):
    """Goes through a prompt's turns and their parts. A subclass spells each in its format."""

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.rules = prompt.rules

    @abstractmethod
    def assistant(self, turn: AssistantTurn) -> list[JSONObject]: ...

    @abstractmethod
    def result(self, result: ToolResult) -> JSONObject: ...

    @abstractmethod
    def media(self, part: MediaPart) -> JSONObject: ...

    def text(self, text: str) -> JSONObject:
        return {"type": "text", "text": text}

    def system(self, turn: SystemTurn) -> list[JSONObject]:
        """Most formats have the system's text beside the messages."""
        return []

    def user(self, turn: UserTurn) -> list[JSONObject]:
        return [{"role": "user", "content": self.blocks(turn.content)}]

    def results(self, turn: ToolTurn) -> list[JSONObject]:
        return [self.result(result) for result in turn.results]

    def messages(self) -> list[JSONObject]:
        messages: list[JSONObject] = []
        for turn in self.prompt.turns:
            if type(turn) is AssistantTurn:
                messages += self.assistant(turn)
            elif type(turn) is UserTurn:
                messages += self.user(turn)
            elif type(turn) is ToolTurn:
                messages += self.results(turn)
            elif type(turn) is SystemTurn:
                messages += self.system(turn)
        return messages

    def blocks(self, content: Content) -> list[JSONObject]:
        blocks: list[JSONObject] = []
        for part in content:
            if isinstance(part, str):
                blocks.append(self.text(part))
            elif isinstance(part, MediaPart):
                blocks.append(self.media(part))
            else:
                self.mark(blocks, part.ttl)
        return blocks

    def text_or_blocks(self, content: Content) -> object:
        """A bare string where that says all, as every server takes one."""
        texts = [part for part in content if isinstance(part, str)]
        return "\n\n".join(texts) if len(texts) == len(content) else self.blocks(content)

    def openai_format(self, *, nested: bool) -> JSONObject | None:
        """What asks for JSON. Chat has the schema's fields in an object of their own."""
        output = self.prompt.output
        if output is None:
            return {"type": "json_object"} if self.prompt.json_mode else None
        schema = {"name": output.name, "schema": output.json_schema, "strict": output.strict}
        if nested:
            return {"type": "json_schema", "json_schema": schema}
        return {"type": "json_schema", **schema}

    def mark(self, blocks: list[JSONObject], ttl: bool | str | None) -> None:
        """End a prefix to cache at the last block. Bedrock's mark is a block of its own."""
        field: str | None = self.rules.cache_field
        if not blocks or not field or field in blocks[-1]:
            return
        lifetime = {"ttl": ttl} if isinstance(ttl, str) else {}
        mark: JSONObject = {field: _CACHE_VALUES[field] | lifetime}
        if field == "cachePoint":
            blocks.append(mark)
        else:
            blocks[-1] = blocks[-1] | mark


def path_segment(name: str, safe: str = "") -> str:
    """A model's name as one segment of a URL's path, whatever characters it has."""
    if not name.strip("."):  # Clients resolve "." and "..", even when percent-encoded.
        raise MisuseError(f"{name!r} is not a model's name")
    return quote(name, safe=safe)


def settings_of(prompt: Prompt, **names: str) -> JSONObject:
    """The sampling settings and the token cap that are set. `names` has the format's own names."""
    settings: JSONObject = {}
    for name in _SETTINGS:
        value = getattr(prompt, name)
        if value not in (None, ()):
            settings[names.get(name, name)] = value
    return settings


def output_schema_of(prompt: Prompt) -> JSONObject | None:
    return None if prompt.output is None else prompt.output.json_schema


def function_of(tool: Tool, schema_field: str = "parameters") -> JSONObject:
    return present(name=tool.name, description=tool.description) | {schema_field: tool.parameters}


def streamed_tools(prompt: Prompt) -> set[str]:
    """The names of the tools that ask for their arguments in pieces, if the model can be asked."""
    if not prompt.rules.streams_arguments:
        return set()
    return {tool.name for tool in prompt.tools if tool.stream_arguments}


def mark_in(parts: Iterable[object]) -> CacheMark | None:
    return next((part for part in parts if isinstance(part, CacheMark)), None)


def media_in(content: Content) -> list[MediaPart]:
    return [part for part in content if isinstance(part, MediaPart)]


def with_error_in_words(result: ToolResult) -> Content:
    """A result's content for a format that has no error flag, so that the model still knows."""
    if not result.is_error:
        return result.content
    others = [part for part in result.content if not isinstance(part, str)]
    return (f"Error: {text_of(result.content)}", *others)


def refuse_file(prompt: Prompt, part: MediaPart, advice: str) -> NoReturn:
    if part.data:
        source = "data"
    elif part.url:
        source = "a url"
    else:
        source = "a file_id"
    reason = f"has a file, and this model takes no {part.media_type or part.kind} as {source}"
    prompt.places.get(part, Place(())).refuse(f"{reason}; {advice}")
