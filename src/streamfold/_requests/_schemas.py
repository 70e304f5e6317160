"""Fits a request's schemas to a model: those of its tools, and that of the answer.

Plain chat never imports this module, and so never loads the code for schemas.
"""

import re
from collections.abc import Mapping
from typing import Any

import attrs

from .._base.subset import Subset
from .._errors import MisuseError
from ..prompt import AssistantTurn, OutputSchema, Place, Rules, Tool
from ..prompt._internal import place_of_option
from ..schema import Rewrite, as_schema, rewrite_schema, tool_schema
from ._plan import RequestPlan

_OBJECT_ROOT = Subset(object_root=True)


def fit_schemas(
    plan: RequestPlan, schema: object, tool: str | None, is_native: bool, prefill: str | None
) -> None:
    """`is_native` allows structured output. `prefill` is the text that the answer continues."""
    rules, options, subset = plan.prompt.rules, plan.options, plan.dialect.subset
    if subset and rules.anchored_patterns:
        subset = attrs.evolve(subset, anchored_patterns=True)
    if subset and subset.keywords and rules.refused_keywords:
        subset = attrs.evolve(subset, keywords=subset.keywords - set(rules.refused_keywords))
    enforced = subset if is_native and rules.structured_output != "none" else None
    # Read even if overridden, so that an unsupported type is refused before the request.
    answer = None if schema is None else as_schema(schema).json_schema()
    if tool is None:
        # Structured output would start the value afresh, in the middle of the assistant's text.
        afresh = enforced if prefill is None else None
        if options.response_schema is not None:
            _ask_verbatim(plan, afresh, dict(options.response_schema))
        elif answer is not None:
            _ask_for_answer(plan, enforced, answer, prefill)
        elif options.response_format is not None:
            _ask_for_format(plan, afresh, options.response_format)
    _declare_tools(plan, subset or Subset(), tool)
    if tool is not None and plan.prompt.answer_tool is None:
        _add_answer_tool(plan, tool, answer)


# Tools


def _declare_tools(plan: RequestPlan, subset: Subset, answer_tool: str | None) -> None:
    """A tool stays strict while the request's strict schemas are together within the limits."""
    prompt, rules = plan.prompt, plan.prompt.rules
    limits = (rules.max_strict_tools, subset.max_optional_properties, subset.max_unions)
    spent: list[int] = []
    declared = []
    for tool in prompt.tools:
        place = place_of_option(plan.options, "tools", tool.name)
        sent, rewrite = _declare(tool, subset, rules, place, tool.strict and rules.strict_tools)
        # A client reads the arguments itself, and expects no nulls for what was left out.
        fits = not place.is_posted or rewrite.nullable_source is None
        if sent.strict and fits and limits != (None, None, None):
            spent = spent or [0, *_complexity(prompt.output.json_schema if prompt.output else {})]
            total = [a + b for a, b in zip(spent, (1, *_complexity(sent.parameters)), strict=True)]
            fits = all(most is None or n <= most for n, most in zip(total, limits, strict=True))
            spent = total if fits else spent
        if not fits:
            sent, rewrite = _declare(tool, subset, rules, place, strict=False)
        declared.append(sent)
        if tool.name == answer_tool:
            prompt.answer_tool, plan.rewrite = answer_tool, rewrite if sent.strict else None
    prompt.tools = tuple(declared)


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


def _add_answer_tool(plan: RequestPlan, name: str, answer: dict[str, Any] | None) -> None:
    rules, place = plan.prompt.rules, Place(("tool",), root=())
    tool = Tool(name, description="Give the final answer.")
    if plan.options.response_schema is not None:
        tool = attrs.evolve(tool, parameters=dict(plan.options.response_schema))
        _check_names(name, tool.parameters, rules, place)
    else:
        wrapped = rewrite_schema(answer or {"type": "object"}, _OBJECT_ROOT)
        tool = attrs.evolve(tool, parameters=wrapped.json_schema)
        subset = Subset(anchored_patterns=rules.anchored_patterns)
        tool, _ = _declare(tool, subset, rules, place, strict=False)
        plan.rewrite = attrs.evolve(wrapped, json_schema=tool.parameters)
    plan.prompt.tools += (tool,)
    plan.prompt.answer_tool = name


# The answer. With no subset, the model can only be asked in words.


def _ask_for_answer(
    plan: RequestPlan, subset: Subset | None, answer: dict[str, Any], prefill: str | None
) -> None:
    rewrite = _for_output(plan, subset, answer)
    if rewrite and prefill is None:
        _set_output(plan, answer, rewrite.json_schema, rewrite.strict)
        plan.rewrite = rewrite
        return
    # A reply that was cut off under structured output has begun with that output's wrapper.
    last = plan.prompt.turns[-1]
    wrapper = rewrite and isinstance(last, AssistantTurn) and not last.foreign and rewrite.wrapper
    if wrapper and re.match(rf'\s*{{\s*"{re.escape(wrapper)}"', prefill or ""):
        plan.rewrite = rewrite
    _ask_in_words(plan, answer)


def _ask_verbatim(plan: RequestPlan, subset: Subset | None, answer: dict[str, Any]) -> None:
    if subset is None:
        plan.prompt = plan.prompt.with_schema_instruction(answer)
    else:
        rewrite = rewrite_schema(answer, subset)
        _set_output(plan, answer, answer, rewrite.strict and rewrite.json_schema == answer)


def _ask_for_format(
    plan: RequestPlan, subset: Subset | None, asked: str | Mapping[str, Any]
) -> None:
    """The text goes to a client as it is, so no rewrite may wrap it or add nulls to it."""
    if isinstance(asked, str):
        plan.tell("Answer with one JSON object and nothing else.")
        plan.prompt.json_mode = subset is not None
        return
    answer = dict(asked)
    try:
        rewrite = _for_output(plan, subset, answer)
        if rewrite is None or rewrite.wrapper:
            _ask_in_words(plan, answer)
        elif rewrite.nullable_source:
            _ask_verbatim(plan, subset, answer)
        else:
            _set_output(plan, answer, rewrite.json_schema, rewrite.strict)
    except MisuseError as error:
        plan.refuse("response_format", f"has a mistake: {error}")


def _for_output(plan: RequestPlan, subset: Subset | None, answer: dict[str, Any]) -> Rewrite | None:
    """The schema as structured output takes it, if it does. JSON mode writes only objects."""
    if subset is None:
        return None
    if plan.prompt.rules.structured_output == "json":
        return rewrite_schema(answer, _OBJECT_ROOT)
    rewrite = rewrite_schema(answer, subset)
    return rewrite if rewrite.strict or not plan.dialect.strict_only else None


def _set_output(
    plan: RequestPlan, answer: dict[str, Any], sent: dict[str, Any], strict: bool
) -> None:
    if plan.prompt.rules.structured_output == "json":
        plan.prompt = plan.prompt.with_schema_instruction(sent)
        plan.prompt.json_mode = True
    else:
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", str(answer.get("title", "")))[:64].strip("_")
        plan.prompt.output = OutputSchema(name or "response", sent, strict)


def _ask_in_words(plan: RequestPlan, answer: dict[str, Any]) -> None:
    """Even here a union's tags are made required, or an answer could leave its branch open."""
    rewrite = plan.rewrite or rewrite_schema(answer, Subset())
    plan.prompt = plan.prompt.with_schema_instruction(rewrite.json_schema)
