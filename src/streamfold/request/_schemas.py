"""Fits a request's schemas to a model: those of its tools, and that of the answer.

Plain chat never imports this module, and so never loads the code for schemas.
"""

from __future__ import annotations

import re
from typing import Any

import attrs

from .._errors import MisuseError
from .._subset import Subset
from ..dialects import Dialect
from ..prompt import (
    AssistantTurn,
    Options,
    OutputSchema,
    Place,
    Prompt,
    Rules,
    Sender,
    Tool,
    place_of_option,
)
from ..schema import Rewrite, as_schema, rewrite_schema, tool_schema

_DEFAULT_ANSWER_TOOL = "answer"
_OBJECT_ROOT = Subset(object_root=True)


@attrs.frozen
class _Answer:
    json_schema: dict[str, Any]
    verbatim: bool
    """The caller wants it sent unchanged."""


def fit_schemas(
    dialect: Dialect,
    prompt: Prompt,
    options: Options,
    schema: object,
    tool: str | None,
    prefill: str | None,
) -> tuple[Prompt, Rewrite | None]:
    """Also gives what a reader of the answer must undo. `prefill` is the text that it continues."""
    # Read even if overridden, so that an unsupported type is refused before the request.
    json_schema = None if schema is None else as_schema(schema).json_schema()
    answer = None if json_schema is None else _Answer(json_schema, False)
    if options.response_schema is not None:
        answer = _Answer(dict(options.response_schema), True)
    if (answer or schema is not None) and tool is None and options.schema_mode == "tool":
        tool = _DEFAULT_ANSWER_TOOL
    subset = _subset(dialect, prompt.rules)
    can_enforce = options.schema_mode == "native" and prompt.rules.structured_output != "none"

    rewrite = None
    if answer and tool is None:
        if not can_enforce or subset is None:
            prompt = _ask_in_words(prompt, answer)
        elif prefill is not None:
            prompt, rewrite = _ask_for_rest(prompt, dialect, subset, answer, prefill)
        else:
            prompt, rewrite = _ask_for_output(prompt, dialect, subset, answer)
    elif tool is None and options.response_format is not None:
        can_enforce = can_enforce and prefill is None
        prompt = _ask_for_format(prompt, dialect, subset if can_enforce else None, options)
    prompt, rewrites = _declare_tools(prompt, options, subset or Subset())
    if tool in rewrites:
        return attrs.evolve(prompt, answer_tool=tool), rewrites[tool]
    return (prompt, rewrite) if tool is None else _add_answer_tool(prompt, tool, answer)


def _subset(dialect: Dialect, rules: Rules) -> Subset | None:
    subset = dialect.subset
    if subset and rules.anchored_patterns:
        subset = attrs.evolve(subset, anchored_patterns=True)
    if subset and subset.keywords and rules.refused_keywords:
        subset = attrs.evolve(subset, keywords=subset.keywords - set(rules.refused_keywords))
    return subset


# Tools


def _declare_tools(
    prompt: Prompt, options: Options, subset: Subset
) -> tuple[Prompt, dict[str, Rewrite | None]]:
    """Also gives, for each tool's name, what a reader of its arguments must undo.

    A tool stays strict while the request's strict schemas are together within the limits.
    """
    rules = prompt.rules
    limits = (rules.max_strict_tools, subset.max_optional_properties, subset.max_unions)
    spent: list[int] = []
    declared, rewrites = [], {}
    for tool in options.tools:
        place = place_of_option(options, "tools", tool.name)
        sent, rewrite = _declare(tool, subset, rules, place, tool.strict and rules.strict_tools)
        # A client reads the arguments itself, and expects no nulls for what was left out.
        fits = place.sender is Sender.APP or rewrite.nullable_source is None
        if sent.strict and fits and limits != (None, None, None):
            spent = spent or [0, *_complexity(prompt.output.json_schema if prompt.output else {})]
            total = [a + b for a, b in zip(spent, (1, *_complexity(sent.parameters)), strict=True)]
            fits = all(most is None or n <= most for n, most in zip(total, limits, strict=True))
            spent = total if fits else spent
        if not fits:
            sent, rewrite = _declare(tool, subset, rules, place, strict=False)
        declared.append(sent)
        rewrites[tool.name] = rewrite if sent.strict else None
    return attrs.evolve(prompt, tools=tuple(declared)) if declared else prompt, rewrites


def _declare(
    tool: Tool, subset: Subset, rules: Rules, place: Place, strict: bool
) -> tuple[Tool, Rewrite]:
    given = tool.parameters
    if given is None:
        given = {"type": "object", "properties": {}}
        given |= {"additionalProperties": False} if strict else {}
    # A JSON Schema is only sent here, so it needs no validator to be installed.
    json_schema = given if isinstance(given, dict) else as_schema(given).json_schema()
    # Where objects need not be closed, strictness is a mode of the request and takes any schema.
    narrowed = strict and subset.closed_objects
    try:
        rewrite = tool_schema(json_schema or {"type": "object"}, subset, strict=narrowed)
    except MisuseError as error:
        place.refuse(f"has {tool.name!r}, whose parameters must describe one object: {error}")
    _check_names(tool.name, rewrite.json_schema, rules, place)
    strict = rewrite.strict if narrowed else strict
    return attrs.evolve(tool, parameters=rewrite.json_schema, strict=strict), rewrite


def _check_names(name: str, parameters: dict[str, Any], rules: Rules, place: Place) -> None:
    """Calls come back under the names that were sent, so only the caller can change them."""
    if rules.tool_names and not re.fullmatch(rules.tool_names, name):
        place.refuse(f"has the name {name!r}, and this model's tools must match {rules.tool_names}")
    properties = parameters.get("properties")
    for key in properties if isinstance(properties, dict) else ():
        if rules.parameter_names and not re.fullmatch(rules.parameter_names, key):
            place.refuse(
                f"has the parameter {key!r} in {name!r}, and this model's parameters must match "
                f"{rules.parameter_names}"
            )


def _complexity(json_schema: Any) -> tuple[int, int]:
    """The optional properties and the unions in a schema."""
    optional = unions = 0
    pending = [json_schema]
    while pending:
        each = pending.pop()
        properties = each.get("properties", {})
        optional += len(properties.keys() - set(each.get("required", ())))
        unions += "anyOf" in each or isinstance(each.get("type"), list)
        below = [*properties.values(), *each.get("$defs", {}).values(), *each.get("anyOf", ())]
        pending += [inner for inner in (*below, each.get("items")) if isinstance(inner, dict)]
    return optional, unions


def _add_answer_tool(
    prompt: Prompt, name: str, answer: _Answer | None
) -> tuple[Prompt, Rewrite | None]:
    rules, place = prompt.rules, Place(("tool",), root=())
    tool = Tool(name, answer.json_schema if answer else {}, description="Give the final answer.")
    rewrite = None
    if answer and answer.verbatim:
        _check_names(name, answer.json_schema, rules, place)
    else:
        rewrite = rewrite_schema(tool.parameters or {"type": "object"}, _OBJECT_ROOT)
        subset = Subset(anchored_patterns=rules.anchored_patterns)
        wrapped = attrs.evolve(tool, parameters=rewrite.json_schema)
        tool, _ = _declare(wrapped, subset, rules, place, strict=False)
        rewrite = attrs.evolve(rewrite, json_schema=tool.parameters)
    return attrs.evolve(prompt, tools=(*prompt.tools, tool), answer_tool=name), rewrite


# The answer


def _ask_for_output(
    prompt: Prompt, dialect: Dialect, subset: Subset, answer: _Answer
) -> tuple[Prompt, Rewrite | None]:
    json_schema = answer.json_schema
    if prompt.rules.structured_output == "json":
        # JSON mode writes only objects.
        wrapped = None if answer.verbatim else rewrite_schema(json_schema, _OBJECT_ROOT)
        prompt = prompt.with_schema_instruction(wrapped.json_schema if wrapped else json_schema)
        return attrs.evolve(prompt, json_mode=True), wrapped
    rewrite = rewrite_schema(json_schema, subset)
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", str(json_schema.get("title", "")))[:64].strip("_")
    name = name or "response"
    if answer.verbatim:
        strict = rewrite.strict and rewrite.json_schema == json_schema
        return attrs.evolve(prompt, output=OutputSchema(name, json_schema, strict)), None
    if dialect.strict_only and not rewrite.strict:
        return _ask_in_words(prompt, answer), None
    output = OutputSchema(name, rewrite.json_schema, rewrite.strict)
    return attrs.evolve(prompt, output=output), rewrite


def _ask_for_rest(
    prompt: Prompt, dialect: Dialect, subset: Subset, answer: _Answer, prefill: str
) -> tuple[Prompt, Rewrite | None]:
    """A reply that was cut off under structured output has begun with that output's wrapper."""
    _, rewrite = _ask_for_output(prompt, dialect, subset, answer)
    last = prompt.turns[-1]
    is_own = isinstance(last, AssistantTurn) and not last.foreign
    wrapper = rewrite.wrapper if rewrite and is_own else None
    if rewrite and wrapper and re.match(rf'\s*{{\s*"{re.escape(wrapper)}"', prefill):
        return prompt.with_schema_instruction(rewrite.json_schema), rewrite
    return _ask_in_words(prompt, answer), None


def _ask_for_format(
    prompt: Prompt, dialect: Dialect, subset: Subset | None, options: Options
) -> Prompt:
    """The text goes to a client as it is, so no rewrite may wrap it or add nulls to it."""
    if options.response_format is None or isinstance(options.response_format, str):
        prompt = prompt.with_instruction("Answer with one JSON object and nothing else.")
        return attrs.evolve(prompt, json_mode=subset is not None)
    answer = _Answer(dict(options.response_format), False)
    try:
        if subset is not None:
            fitted, rewrite = _ask_for_output(prompt, dialect, subset, answer)
            if rewrite is None or not (rewrite.wrapper or rewrite.nullable_source):
                return fitted
            if not rewrite.wrapper:
                return _ask_for_output(prompt, dialect, subset, _Answer(answer.json_schema, True))[
                    0
                ]
        return _ask_in_words(prompt, answer)
    except MisuseError as error:
        place_of_option(options, "response_format").refuse(f"has a mistake: {error}")


def _ask_in_words(prompt: Prompt, answer: _Answer) -> Prompt:
    """Even here a union's tags are made required, or an answer could leave its branch open."""
    if answer.verbatim:
        return prompt.with_schema_instruction(answer.json_schema)
    return prompt.with_schema_instruction(rewrite_schema(answer.json_schema, Subset()).json_schema)
