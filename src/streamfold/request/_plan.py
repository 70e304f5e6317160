"""Decides how a schema and tools reach the model, for any dialect."""

from __future__ import annotations

import re
from typing import Any, Literal

import attrs

from .._errors import MisuseError
from ..dialects import Dialect
from ..prompt import Messages, Options, OutputSchema, Prompt, Tool, read_messages
from ..schema import Rewrite, Subset, as_schema, rewrite_schema

_ARGUMENTS = Subset(object_root=True)
_DEFAULT_ANSWER_TOOL = "answer"


def plan_request(
    dialect: Dialect,
    model: str,
    host: str,
    messages: Messages,
    options: Options,
    schema: object,
    answer_tool: str | None,
) -> tuple[Prompt, Rewrite | None]:
    """The prompt to encode, and what the reader of its answer must undo."""
    prompt = Prompt(
        model=model,
        host=host,
        turns=read_messages(messages, dialect.name),
        tools=tuple(map(_declare, options.tools)),
        temperature=options.temperature,
        max_tokens=options.max_tokens,
        store=options.store,
    )
    # Read even if overridden, so that an unsupported type is refused before the request.
    json_schema = None if schema is None else as_schema(schema).json_schema()
    verbatim = options.response_schema is not None
    if options.response_schema is not None:
        json_schema = dict(options.response_schema)
    if answer_tool is None and options.schema_mode == "tool" and (verbatim or schema is not None):
        answer_tool = _DEFAULT_ANSWER_TOOL

    rewrite = None
    if answer_tool is not None:
        prompt, rewrite = _ask_for_call(prompt, answer_tool, json_schema, verbatim)
    elif json_schema is not None and options.schema_mode == "prompt":
        prompt = prompt.with_schema_instruction(json_schema)
    elif json_schema is not None:
        prompt, rewrite = _ask_for_output(prompt, dialect, json_schema, verbatim)
    return _choose_tool(prompt, options.tool_choice, dialect), rewrite


def _declare(tool: Tool) -> Tool:
    """Never strict: that would add nulls, which `ToolCall.parse` has no rewrite to undo."""
    if tool.parameters is None:
        return attrs.evolve(tool, parameters={"type": "object", "properties": {}})
    # A JSON Schema is only sent here, so it needs no validator to be installed.
    given = tool.parameters
    rewrite = _as_arguments(given if isinstance(given, dict) else as_schema(given).json_schema())
    if rewrite.wrapper is not None:
        raise MisuseError(f"the parameters of the tool {tool.name!r} must describe one object")
    return attrs.evolve(tool, parameters=rewrite.json_schema)


def _as_arguments(json_schema: dict[str, Any] | None) -> Rewrite:
    return rewrite_schema(json_schema or {"type": "object"}, _ARGUMENTS)


def _ask_for_call(
    prompt: Prompt, name: str, json_schema: dict[str, Any] | None, verbatim: bool
) -> tuple[Prompt, Rewrite | None]:
    prompt = attrs.evolve(prompt, answer_tool=name)
    if any(tool.name == name for tool in prompt.tools):
        return prompt, None
    rewrite = None if verbatim else _as_arguments(json_schema)
    parameters = json_schema if rewrite is None else rewrite.json_schema
    tool = Tool(name, parameters, description="Give the final answer.")
    return attrs.evolve(prompt, tools=(*prompt.tools, tool)), rewrite


def _ask_for_output(
    prompt: Prompt, dialect: Dialect, json_schema: dict[str, Any], verbatim: bool
) -> tuple[Prompt, Rewrite | None]:
    if dialect.subset is None:
        return prompt.with_schema_instruction(json_schema), None
    rewrite = rewrite_schema(json_schema, dialect.subset)
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", str(json_schema.get("title", "")))[:64].strip("_")
    name = name or "response"
    if verbatim:
        strict = rewrite.strict and rewrite.json_schema == json_schema
        return attrs.evolve(prompt, output=OutputSchema(name, json_schema, strict)), None
    if dialect.strict_only and not rewrite.strict:
        return prompt.with_schema_instruction(json_schema), None
    output = OutputSchema(name, rewrite.json_schema, rewrite.strict)
    return attrs.evolve(prompt, output=output), rewrite


def _choose_tool(prompt: Prompt, asked: str | None, dialect: Dialect) -> Prompt:
    answer = next((tool for tool in prompt.tools if tool.name == prompt.answer_tool), None)
    choice = answer if asked is None else _read_choice(asked, prompt.tools)
    if answer and choice not in (answer, "auto", "required"):
        raise MisuseError(f"tool_choice={asked!r} rules out a call to {answer.name!r}")
    if choice not in (None, "auto", "none") and not dialect.can_force_tools(prompt.model):
        if answer is None:
            wanted = f"the tool {choice.name}" if isinstance(choice, Tool) else "one of the tools"
            prompt = prompt.with_instruction(f"You must call {wanted}.")
        choice = None
    if answer and choice != answer:
        prompt = prompt.with_instruction(f"Give your answer by calling the tool {answer.name}.")
    return attrs.evolve(prompt, tool_choice=choice)


def _read_choice(
    asked: str, tools: tuple[Tool, ...]
) -> Literal["auto", "none", "required"] | Tool | None:
    match asked:
        case "auto" | "none" | "required" if tools:
            return asked
        case "auto" | "none":
            return None  # Vendors refuse a choice among no tools.
    for tool in tools:
        if tool.name == asked:
            return tool
    names = ", ".join(tool.name for tool in tools) or "none"
    raise MisuseError(f"tool_choice is {asked!r}, but the tools are: {names}")
