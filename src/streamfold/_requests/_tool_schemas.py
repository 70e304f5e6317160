"""Declares a request's tools with parameters that the model's server takes."""

import re
from typing import Any

import attrs

from .._base.subset import Subset
from .._errors import MisuseError
from ..prompt import Place, Rules, Tool
from ..prompt._internal import place_of_option
from ..schema import Rewrite, as_schema, rewrite_schema
from ..schema._internal import ToolRewriter, count_optional_and_unions
from ._plan import RequestPlan


def declare_tools(plan: RequestPlan, subset: Subset, answer_tool: str | None) -> None:
    """A tool stays strict while the request's strict schemas are together within the limits."""
    prompt = plan.prompt
    declarer = _ToolDeclarer(subset, prompt.rules)
    room = _RoomForStrictTools(plan, subset)
    declared = []
    for tool in prompt.tools:
        place = place_of_option(plan.options, "tools", tool.name)
        sent, rewrite = declarer.declare(tool, place, tool.strict and prompt.rules.strict_tools)
        # A client reads the arguments itself, and expects no nulls for what was left out.
        would_confuse_client = place.is_posted and rewrite.nullable_source is not None
        if sent.strict and (would_confuse_client or not room.take(sent.parameters)):
            sent, rewrite = declarer.declare(tool, place, strict=False)
        declared.append(sent)
        if tool.name == answer_tool:
            prompt.answer_tool = answer_tool
            plan.rewrite = rewrite if sent.strict else None
    prompt.tools = tuple(declared)


def add_answer_tool(
    plan: RequestPlan, name: str, answer: dict[str, Any] | None, subset: Subset
) -> None:
    """Declare a tool whose arguments are the answer. It is never strict."""
    rules = plan.prompt.rules
    place = Place(("tool",), root=())
    tool = Tool(name, description="Give the final answer.")
    if plan.options.response_schema is not None:
        tool = attrs.evolve(tool, parameters=dict(plan.options.response_schema))
        _check_names(name, tool.parameters, rules, place)
    else:
        wrapped = rewrite_schema(answer or {"type": "object"}, Subset(object_root=True))
        tool = attrs.evolve(tool, parameters=wrapped.json_schema)
        tool, _ = _ToolDeclarer(subset, rules).declare(tool, place, strict=False)
        plan.rewrite = attrs.evolve(wrapped, json_schema=tool.parameters)
    plan.prompt.tools += (tool,)
    plan.prompt.answer_tool = name


class _ToolDeclarer:
    def __init__(self, subset: Subset, rules: Rules) -> None:
        self._subset = subset
        self._rules = rules
        self._rewriter = ToolRewriter()

    def declare(self, tool: Tool, place: Place, strict: bool) -> tuple[Tool, Rewrite]:
        """The tool as it is sent, and how its parameters were changed."""
        # Where objects need not be closed, strictness is a mode of the request, for any schema.
        is_narrowed = strict and self._subset.closed_objects
        json_schema = _json_schema_of(tool, strict)
        try:
            rewrite = self._rewriter.rewrite(json_schema, self._subset, strict=is_narrowed)
        except MisuseError as error:
            place.refuse(f"has {tool.name!r}, whose parameters must describe one object: {error}")
        _check_names(tool.name, rewrite.json_schema, self._rules, place)
        strict = rewrite.strict if is_narrowed else strict
        return attrs.evolve(tool, parameters=rewrite.json_schema, strict=strict), rewrite


def _json_schema_of(tool: Tool, strict: bool) -> dict[str, Any]:
    if tool.parameters is None:
        no_parameters: dict[str, Any] = {"type": "object", "properties": {}}
        return no_parameters | {"additionalProperties": False} if strict else no_parameters
    # A JSON Schema is only sent here, so it needs no validator to be installed.
    if isinstance(tool.parameters, dict):
        return tool.parameters or {"type": "object"}
    return as_schema(tool.parameters).json_schema() or {"type": "object"}


def _check_names(name: str, parameters: dict[str, Any], rules: Rules, place: Place) -> None:
    """Calls come back under the names that were sent, so only the caller can change them."""
    if rules.tool_names and not re.fullmatch(rules.tool_names, name):
        place.refuse(f"has the name {name!r}, and this model's tools must match {rules.tool_names}")
    properties = parameters.get("properties")
    if not rules.parameter_names or not isinstance(properties, dict):
        return
    for key in properties:
        if not re.fullmatch(rules.parameter_names, key):
            place.refuse(
                f"has the parameter {key!r} in {name!r}, and this model's parameters must match "
                f"{rules.parameter_names}"
            )


class _RoomForStrictTools:
    """Counts the strict tools, optional properties and unions of a request, against its limits."""

    def __init__(self, plan: RequestPlan, subset: Subset) -> None:
        rules = plan.prompt.rules
        self._limits = (rules.max_strict_tools, subset.max_optional_properties, subset.max_unions)
        self._output = plan.prompt.output
        self._counts: list[int] | None = None

    def take(self, parameters: dict[str, Any]) -> bool:
        """Count one more strict tool, unless it would pass a limit. Says whether it did."""
        if all(limit is None for limit in self._limits):
            return True
        if self._counts is None:
            answer = self._output.json_schema if self._output else {}
            self._counts = [0, *count_optional_and_unions(answer)]
        added = (1, *count_optional_and_unions(parameters))
        totals = [count + more for count, more in zip(self._counts, added, strict=True)]
        for total, limit in zip(totals, self._limits, strict=True):
            if limit is not None and total > limit:
                return False
        self._counts = totals
        return True
