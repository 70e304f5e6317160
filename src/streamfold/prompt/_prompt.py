"""A request once it has been checked, in no vendor's shape: what a dialect's `encode` takes."""

import itertools
from typing import Any, Literal, Self, TypeAlias

import attrs
from msgspec import Struct, field, structs

from .._reply import OtherContent, ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ._checks import check_cache, json_text
from ._media import MediaPart
from ._options import Tool
from ._place import Place
from ._rules import Rules
from ._words import join_words


@attrs.frozen
class CacheMark:
    """Ends a prefix to cache. A dialect gets these only if its rules have a `cache_field`."""

    ttl: str | None = None
    """How long to keep it, such as `"1h"`. By default the provider decides."""


def cache_marks(cache: object, where: str) -> tuple[CacheMark, ...]:
    """The mark, if any, that the `cache` key of a message or a part asks for."""
    if not cache:
        return ()
    check_cache(cache, f"{where}.cache")
    return (CacheMark(cache if isinstance(cache, str) else None),)


Content: TypeAlias = tuple[str | MediaPart | CacheMark, ...]
"""What a system, user or tool message holds."""


def text_of(content: Content) -> str:
    """The text parts, as paragraphs."""
    return "\n\n".join([part for part in content if isinstance(part, str)])


class PastCall(Struct):
    """A tool call that is fit to send back: it has an id, and an object for its arguments."""

    id: str
    arguments: str
    """The JSON text of `input`."""
    input: dict[str, Any]
    made: ToolCall
    """The call as the model made it."""
    name: str
    """Its name, in characters that the vendor takes."""
    vendor: VendorData | None = None
    """Its vendor data, if that is of the request's dialect."""


class ToolResult(Struct):
    """What the caller answered to one call."""

    call: PastCall
    content: Content
    is_error: bool = False


class SystemTurn(Struct):
    """A system or developer message, which holds no files."""

    content: Content
    name: str | None = None

    @property
    def text(self) -> str:
        return text_of(self.content)


class UserTurn(Struct):
    """A user's message, with the speaker's `name` if it has one."""

    content: Content
    name: str | None = None


AssistantPart: TypeAlias = (
    TextPart | ReasoningPart | RefusalPart | PastCall | OtherContent | CacheMark
)
"""A part of an earlier reply. Each complete call is a `PastCall`, and the others are gone."""


class AssistantTurn(Struct):
    """What the model said. Any vendor data on its parts is that of the request's dialect."""

    parts: tuple[AssistantPart, ...]
    name: str | None = None
    foreign: bool = False
    """Nothing shows that a model of this dialect said it."""
    paused: bool = False
    """The provider paused the turn, and goes on with it if it comes back as it is."""

    @property
    def text(self) -> str:
        """All that it said. A refusal's words are a paragraph of their own."""
        return join_words(self.parts)

    @property
    def calls(self) -> tuple[PastCall, ...]:
        return tuple([part for part in self.parts if isinstance(part, PastCall)])


class ToolTurn(Struct):
    """The results for all calls of the turn before, in the order of the calls."""

    results: tuple[ToolResult, ...]


Turn: TypeAlias = SystemTurn | UserTurn | AssistantTurn | ToolTurn
"""One step of a checked conversation."""


class OutputSchema(Struct):
    """The JSON Schema for structured output. It is `strict` if the provider can enforce it."""

    name: str
    json_schema: dict[str, Any]
    strict: bool


class Prompt(Struct, kw_only=True):
    """A checked request in no vendor's shape. It holds only what the model's `rules` accept."""

    model: str
    host: str
    turns: tuple[Turn, ...] = ()
    rules: Rules = Rules()
    tools: tuple[Tool, ...] = ()
    """The `parameters` of each are the JSON Schema of an object."""
    tool_choice: Literal["auto", "none", "required"] | Tool | None = None
    parallel_tool_calls: bool | None = None
    answer_tool: str | None = None
    """The name of the tool whose arguments are the answer."""
    output: OutputSchema | None = None
    json_mode: bool = False
    """The answer is to be a JSON object, whose schema is in the system message."""
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    max_tokens: int | None = None
    reasoning: dict[str, Any] = field(default_factory=dict)
    """The vendor's fields for the reasoning that was asked for."""
    store: bool = False
    api_version: str | None = None
    vertex_parent: str | None = None
    """On Vertex AI, the path of the project and location. With an API key it is empty."""
    instructions: tuple[str, ...] = ()
    """What streamfold added to the system message."""
    places: dict[MediaPart | str, Place] = field(default_factory=dict)
    """Where each file and the `tool_choice` were given, to refuse them there."""

    @property
    def system_content(self) -> Content:
        """All system messages, for vendors that take them beside the conversation."""
        contents = [turn.content for turn in self.turns if type(turn) is SystemTurn]
        return tuple(itertools.chain.from_iterable(contents))

    @property
    def system(self) -> str | None:
        """All system messages as one text."""
        return text_of(self.system_content) or None

    def with_instruction(self, text: str) -> Self:
        """Add to the opening system message: many chat templates allow only one."""
        first, *rest = self.turns
        if isinstance(first, SystemTurn):
            turns = (structs.replace(first, content=(*first.content, text)), *rest)
        else:
            turns = (SystemTurn((text,)), *self.turns)
        return structs.replace(self, turns=turns, instructions=(*self.instructions, text))

    def with_schema_instruction(self, json_schema: dict[str, Any]) -> Self:
        """Ask in words for an answer that fits the schema."""
        return self.with_instruction(
            "Answer with one JSON value and nothing else. It must fit this JSON Schema:\n"
            + json_text(json_schema, "the schema")
        )
