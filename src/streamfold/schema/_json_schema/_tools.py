"""A tool's parameters as servers take them: one well-formed object, with references written out."""

from collections.abc import Mapping
from typing import Any

import attrs

from ..._base.subset import RegexFeature, Subset
from ..._errors import MisuseError
from .._values import JSONSchema
from ._budget import STEPS_IN_A_REQUEST, Allowance, Budget, InexpressibleError, OverBudgetError
from ._bundle import Bundle, bundle
from ._loosening import loosened
from ._required_tags import require_tags
from ._rewrite import Rewrite, in_subset, kept_rewrite
from ._subschemas import NOTES, is_plain_object, map_subschemas, size_of
from ._tool_root import merge_root
from ._tool_slips import mend_slips, with_members_declared

_ANYTHING = Subset()
_REFUSED_IN_ANY_TOOL: set[RegexFeature] = {"lookaround", "javascript-only"}
_HARMLESS_BESIDE_A_REF = {*NOTES, "deprecated", "discriminator"}


def tool_schema(
    json_schema: Mapping[str, Any], subset: Subset = _ANYTHING, *, strict: bool = False
) -> Rewrite:
    """A tool's parameters as servers take them: one well-formed object, with references inlined.

    With `strict` they are also put in the subset, if they can be. Raises `MisuseError` if they
    can't be an object, or are too large.
    """
    return ToolRewriter().rewrite(json_schema, subset, strict=strict)


class ToolRewriter:
    """Rewrites the tools of one request, so that many costly schemas can't add up without bound."""

    def __init__(self) -> None:
        self._steps_left = STEPS_IN_A_REQUEST

    def rewrite(self, json_schema: Mapping[str, Any], subset: Subset, *, strict: bool) -> Rewrite:
        """The same as `tool_schema`, until the request's budget is spent."""
        make = _strict_tool if strict else _lenient_tool
        kept = kept_rewrite(make, json_schema, subset, is_lean=self._steps_left <= 0)
        self._steps_left -= kept.excess_steps
        return kept.fresh_copy()


def _lenient_tool(schema: JSONSchema, subset: Subset, allowance: Allowance) -> Rewrite:
    rewrite = attrs.evolve(_as_one_object(schema, allowance), reason="the tool is not strict")
    return _ready_to_send(rewrite, subset, allowance.stage())


def _strict_tool(schema: JSONSchema, subset: Subset, allowance: Allowance) -> Rewrite:
    rewrite = _as_one_object(schema, allowance)
    if rewrite.strict:
        try:
            rewrite = in_subset(rewrite.json_schema, subset, allowance.stage())
        except InexpressibleError as error:
            rewrite = attrs.evolve(rewrite, reason=str(error))
    return _ready_to_send(rewrite, subset, allowance.stage())


def _as_one_object(schema: JSONSchema, allowance: Allowance) -> Rewrite:
    """The result has a `reason` if it can't go on to be strict."""
    mend_slips(schema)
    require_tags(schema, allowance.stage())
    reason = None
    try:
        parts = _inlined_if_small(bundle(schema, allowance.stage()), allowance.stage())
        if not is_plain_object(parts.root):
            merged = merge_root(parts, allowance.stage())
            parts, reason = merged.parts, merged.reason
        schema = parts.to_schema()
    except InexpressibleError as error:
        if schema.get("type") != "object" or not isinstance(schema.get("properties", {}), dict):
            raise MisuseError(f"a tool's parameters must be an object, but {error}") from None
        reason = str(error)
    schema.setdefault("properties", {})
    return Rewrite(schema, reason=reason)


def _ready_to_send(rewrite: Rewrite, subset: Subset, budget: Budget) -> Rewrite:
    schema = with_members_declared(rewrite.json_schema, budget)
    refused_regex = _REFUSED_IN_ANY_TOOL & subset.refused_regex
    return attrs.evolve(rewrite, json_schema=loosened(schema, subset, refused_regex, budget))


def _inlined_if_small(parts: Bundle, budget: Budget) -> Bundle:
    """Write each definition where it is used. One that contains itself is written out once.

    Some servers show the model nothing of a parameter that is only a `$ref`. But definitions that
    each use the next twice would double each time, so past the budget all references stay.
    """
    if not parts.definitions:
        return parts
    try:
        budget.write(size_of(parts.root))
        return parts.with_root(_Inliner(parts, budget).inlined(parts.root))
    except (OverBudgetError, RecursionError):
        return parts


class _Inliner:
    def __init__(self, parts: Bundle, budget: Budget) -> None:
        self._parts = parts
        self._budget = budget
        self._sizes: dict[str, int] = {}
        self._open: set[str] = set()
        """The references that are being written out."""

    def inlined(self, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        self._budget.work(3)
        schema = map_subschemas(schema, self.inlined)
        if "$ref" not in schema or schema["$ref"] in self._open:
            return schema
        target = self._written_out(schema.pop("$ref"))
        if isinstance(target, dict) and schema.keys() <= _HARMLESS_BESIDE_A_REF:
            return target | schema
        return schema | {"allOf": [*schema.get("allOf", ()), target]}

    def _written_out(self, reference: str) -> Any:
        target = self._parts.target(reference)
        if reference not in self._sizes:
            self._sizes[reference] = size_of(target)
        self._budget.write(self._sizes[reference])
        self._open.add(reference)
        target = self.inlined(target)
        self._open.remove(reference)
        return target
