"""A request once it has been checked, in no vendor's shape: what a dialect's `encode` takes."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import attrs

from .._reply import OtherContent, ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ._checks import check_cache, json_text
from ._media import MediaPart
from ._options import Tool
from ._rules import Rules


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


@attrs.frozen
class PastCall:
    """A tool call that is fit to send back: it has an id, and an object for its arguments."""

    id: str
    arguments: str
    """The JSON text of `input`."""
    input: dict[str, Any] = attrs.field(hash=False)
    made: ToolCall
    """The call as the model made it."""

    @property
    def name(self) -> str:
        return self.made.name

    @property
    def vendor(self) -> VendorData | None:
        return self.made.vendor


@attrs.frozen
class ToolResult:
    """What the caller answered to one call."""

    call: PastCall
    content: Content
    is_error: bool = False


@attrs.frozen
class SystemTurn:
    """A system or developer message, which holds no files."""

    content: Content
    name: str | None = None

    @property
    def text(self) -> str:
        return text_of(self.content)


@attrs.frozen
class UserTurn:
    """A user's message, with the speaker's `name` if it has one."""

    content: Content
    name: str | None = None


AssistantPart: TypeAlias = (
    TextPart | ReasoningPart | RefusalPart | PastCall | OtherContent | CacheMark
)
"""A part of an earlier reply. Each complete call is a `PastCall`, and the others are gone."""


@attrs.frozen
class AssistantTurn:
    """What the model said. Any vendor data on its parts is that of the request's dialect."""

    parts: tuple[AssistantPart, ...]
    name: str | None = attrs.field(default=None, kw_only=True)
    foreign: bool = attrs.field(default=False, kw_only=True)
    """Nothing shows that a model of this dialect said it."""
    paused: bool = attrs.field(default=False, kw_only=True)
    """The provider paused the turn, and goes on with it if it comes back as it is."""

    @property
    def text(self) -> str:
        """The answer's text, or else the refusal's."""
        return self._joined(TextPart) or self._joined(RefusalPart)

    @property
    def calls(self) -> tuple[PastCall, ...]:
        return tuple([part for part in self.parts if isinstance(part, PastCall)])

    def _joined(self, kind: type[TextPart | RefusalPart]) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, kind)])


@attrs.frozen
class ToolTurn:
    """The results for all calls of the turn before, in the order of the calls."""

    results: tuple[ToolResult, ...]


Turn: TypeAlias = SystemTurn | UserTurn | AssistantTurn | ToolTurn
"""One step of a checked conversation."""


@attrs.frozen
class OutputSchema:
    """The JSON Schema for structured output. It is `strict` if the provider can enforce it."""

    name: str
    json_schema: dict[str, Any] = attrs.field(hash=False)
    strict: bool


@attrs.frozen(kw_only=True)
class Prompt:
    """A checked request in no vendor's shape. It holds only what the model's `rules` accept."""

    model: str
    host: str
    turns: tuple[Turn, ...]
    rules: Rules = attrs.field(factory=Rules, repr=False)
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
    reasoning: dict[str, Any] = attrs.field(factory=dict, hash=False)
    """The vendor's fields for the reasoning that was asked for."""
    store: bool = False
    api_version: str | None = None
    vertex_parent: str | None = None
    """On Vertex AI, the path of the project and location. With an API key it is empty."""
    instructions: tuple[str, ...] = ()
    """What streamfold added to the system message."""

    @property
    def system_content(self) -> Content:
        """All system messages, for vendors that take them beside the conversation."""
        turns = [turn for turn in self.turns if isinstance(turn, SystemTurn)]
        return tuple(part for turn in turns for part in turn.content)

    @property
    def system(self) -> str | None:
        """All system messages as one text."""
        return text_of(self.system_content) or None

    def with_instruction(self, text: str) -> Prompt:
        """Add to the opening system message: many chat templates allow only one."""
        first, *rest = self.turns
        if isinstance(first, SystemTurn):
            turns = (attrs.evolve(first, content=(*first.content, text)), *rest)
        else:
            turns = (SystemTurn((text,)), *self.turns)
        return attrs.evolve(self, turns=turns, instructions=(*self.instructions, text))

    def with_schema_instruction(self, json_schema: dict[str, Any]) -> Prompt:
        """Ask in words for an answer that fits the schema."""
        return self.with_instruction(
            "Answer with one JSON value and nothing else. It must fit this JSON Schema:\n"
            + json_text(json_schema, "the schema")
        )
