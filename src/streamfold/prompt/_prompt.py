"""Everything that a dialect needs to write one request."""

from __future__ import annotations

from typing import Any, Literal

import attrs

from ._checks import dump_json
from ._options import Tool
from ._turns import SystemTurn, Turn


@attrs.frozen
class OutputSchema:
    """The JSON Schema for structured output. It is `strict` if the provider can enforce it."""

    name: str
    json_schema: dict[str, Any] = attrs.field(hash=False)
    strict: bool


@attrs.frozen(kw_only=True)
class Prompt:
    """A checked request in no vendor's shape. A dialect's `encode` takes one."""

    model: str
    host: str
    turns: tuple[Turn, ...]
    tools: tuple[Tool, ...] = ()
    """The `parameters` of each are the JSON Schema of an object."""
    tool_choice: Literal["auto", "none", "required"] | Tool | None = None
    answer_tool: str | None = None
    """The name of the tool whose arguments are the answer."""
    output: OutputSchema | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    store: bool = False
    api_version: str | None = None

    @property
    def system(self) -> str | None:
        """All system messages as one text, for vendors that take it beside the conversation."""
        texts = [turn.text for turn in self.turns if isinstance(turn, SystemTurn)]
        return "\n\n".join(texts) or None

    def with_instruction(self, text: str) -> Prompt:
        """Add to the opening system message: many chat templates allow only one."""
        first, *rest = self.turns
        if isinstance(first, SystemTurn):
            return attrs.evolve(self, turns=(SystemTurn(f"{first.text}\n\n{text}"), *rest))
        return attrs.evolve(self, turns=(SystemTurn(text), *self.turns))

    def with_schema_instruction(self, json_schema: dict[str, Any]) -> Prompt:
        """Ask in words for an answer that fits the schema."""
        return self.with_instruction(
            "Answer with one JSON value and nothing else. It must fit this JSON Schema:\n"
            + dump_json(json_schema, "the schema")
        )
