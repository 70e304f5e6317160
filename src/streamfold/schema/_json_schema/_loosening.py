"""Takes out of a schema what a server would refuse, and leaves the rest as it was written.

A keyword that moves into the description makes its subschema allow more. That must never make the
whole schema allow less, as it would here if only the pattern went:

    {"not": {"pattern": "(?=a)"}}                      would forbid everything
    {"oneOf": [{"pattern": "(?=a)"}, {"const": "b"}]}  would forbid "b", which then fits both

So whatever leans on a loosened subschema is loosened too.
"""

import contextlib
import json
import re
from collections.abc import Collection
from typing import Any

from ..._base.subset import RegexFeature, Subset
from .._values import JSONSchema
from ._budget import Budget, InexpressibleError
from ._bundle import References, bundle
from ._drafts import as_list, is_number
from ._grammar_patterns import MAX_GRAMMAR_REPEAT, anchored
from ._list_bounds import LIST_BOUNDS, largest_list_bound
from ._patterns import uses
from ._subschemas import HOLD_DEFINITIONS, move_to_description, subschemas, walk

# vLLM tries xgrammar and then llguidance. Neither compiles these keywords, or any other format.
_NOT_IN_A_GRAMMAR = ("propertyNames", "uniqueItems", "contains", "minContains", "maxContains")
_GRAMMAR_FORMATS = (
    *("date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "json-pointer"),
    *("relative-json-pointer", "time", "uri", "uri-reference", "uri-template", "uuid"),
)
_NAMES_A_WHOLE_DEFINITION = re.compile(r"#(/(\$defs|definitions)/[^/]+)?")


def loosened(
    schema: JSONSchema, subset: Subset, refused_regex: Collection[RegexFeature], budget: Budget
) -> JSONSchema:
    """A schema whose patterns, bounds and keywords the subset's server takes."""
    has_rules = subset.anchored_patterns or subset.local_grammar or bool(refused_regex)
    if not has_rules and subset.max_list_items is None:
        return schema
    schema = _unshared(schema)
    judge = _KeywordJudge(schema, subset, refused_regex, budget)
    unfit = judge.unfit_by_id(schema)
    if unfit and _points_into_subschemas(schema):
        # A reference such as "#/oneOf/0" would lead nowhere once that keyword has gone.
        with contextlib.suppress(InexpressibleError):
            schema = bundle(schema, budget).to_schema()
            unfit = judge.unfit_by_id(schema)
    looser = _leaning_on(unfit, schema)
    for each in walk(schema):
        if id(each) in looser:
            move_to_description(each, unfit.get(id(each), ()))
            _stop_leaning(each, looser)
        judge.respell_pattern(each)
    return schema


def _unshared(schema: JSONSchema) -> JSONSchema:
    """A copy that can be changed in place, since no subschema stands in it twice."""
    copy: JSONSchema = json.loads(json.dumps(schema))
    return copy


def _points_into_subschemas(whole: JSONSchema) -> bool:
    references = (str(each["$ref"]) for each in walk(whole) if "$ref" in each)
    return not all(map(_NAMES_A_WHOLE_DEFINITION.fullmatch, references))


class _KeywordJudge:
    """Says which of a subschema's own keywords the server refuses."""

    def __init__(
        self,
        whole: JSONSchema,
        subset: Subset,
        refused_regex: Collection[RegexFeature],
        budget: Budget,
    ) -> None:
        self._subset = subset
        self._refused_regex = refused_regex
        self._budget = budget
        self._spellings: dict[str, str | None] = {}
        self._largest: dict[str, float] = {}
        if subset.local_grammar:
            bounds = ("minLength", "maxLength", *LIST_BOUNDS)
            self._largest = dict.fromkeys(bounds, MAX_GRAMMAR_REPEAT)
        if subset.max_list_items is not None:
            largest = largest_list_bound(whole, subset.max_list_items)
            self._largest |= dict.fromkeys(LIST_BOUNDS, largest)

    def unfit_by_id(self, whole: JSONSchema) -> dict[int, list[str]]:
        """For each subschema that has any, by its `id`, the keywords that must go."""
        found = {id(schema): self._unfit(schema) for schema in walk(whole)}
        return {key: keywords for key, keywords in found.items() if keywords}

    def respell_pattern(self, schema: JSONSchema) -> None:
        if isinstance(schema.get("pattern"), str):
            schema["pattern"] = self._spellings[schema["pattern"]]

    def _unfit(self, schema: JSONSchema) -> list[str]:
        unfit = self._unfit_patterns(schema)
        for keyword, largest in self._largest.items():
            if is_number(schema.get(keyword)) and schema[keyword] > largest:
                unfit.append(keyword)
        if self._subset.local_grammar:
            unfit += [keyword for keyword in _NOT_IN_A_GRAMMAR if keyword in schema]
            if "format" in schema and schema["format"] not in _GRAMMAR_FORMATS:
                unfit.append("format")
        return unfit

    def _unfit_patterns(self, schema: JSONSchema) -> list[str]:
        unfit = []
        pattern = schema.get("pattern")
        if isinstance(pattern, str) and not self._takes_pattern(pattern):
            unfit.append("pattern")
        by_pattern = schema.get("patternProperties")
        if isinstance(by_pattern, dict) and any(map(self._is_refused, by_pattern)):
            # Without the patterns, the keys that they match would count as additional.
            unfit += ["patternProperties", "additionalProperties"]
        return unfit

    def _takes_pattern(self, pattern: str) -> bool:
        spelling = self._spelling(pattern)
        if spelling is None:
            return False
        return self._budget.try_to_write(max(0, len(spelling) - len(pattern)))

    def _is_refused(self, pattern: str) -> bool:
        return uses(pattern, self._refused_regex)

    def _spelling(self, pattern: str) -> str | None:
        if pattern not in self._spellings:
            if self._is_refused(pattern):
                self._spellings[pattern] = None
            elif self._subset.anchored_patterns:
                self._spellings[pattern] = anchored(pattern)
            else:
                self._spellings[pattern] = pattern
        return self._spellings[pattern]


def _leaning_on(changed: Collection[int], whole: JSONSchema) -> set[int]:
    """The `id` of each changed subschema, and of each that holds one or refers to one."""
    if not changed:
        return set()
    references = References(whole)
    users: dict[int, list[int]] = {}
    for schema in walk(whole):
        applied = {word: value for word, value in schema.items() if word not in HOLD_DEFINITIONS}
        used = subschemas(applied)
        if "$ref" in schema:
            used.append(references.find(schema["$ref"]))
        for each in used:
            users.setdefault(id(each), []).append(id(schema))
    found = set(changed)
    pending = list(changed)
    for key in pending:
        fresh = set(users.get(key, ())) - found
        found |= fresh
        pending += fresh
    return found


def _stop_leaning(schema: JSONSchema, looser: set[int]) -> None:
    """Change the keywords under which a looser subschema would make this one stricter."""
    if id(schema.get("not")) in looser:
        move_to_description(schema, ["not"])
    if id(schema.get("if")) in looser:
        move_to_description(schema, ["if", "then", "else"])
    if id(schema.get("contains")) in looser:
        move_to_description(schema, ["maxContains"])
    # These go by what the other keywords have looked at.
    move_to_description(schema, ["unevaluatedProperties", "unevaluatedItems"])
    options: Any = schema.get("oneOf")
    if isinstance(options, list) and not looser.isdisjoint(map(id, options)):
        _let_options_overlap(schema)


def _let_options_overlap(schema: JSONSchema) -> None:
    options = schema.pop("oneOf")
    if "anyOf" in schema:
        schema["allOf"] = [*as_list(schema.get("allOf", [])), {"anyOf": options}]
    else:
        schema["anyOf"] = options
