"""Makes one object of a tool's root that is a union, an intersection or a reference."""

import json
from typing import Any

import attrs

from .._values import JSONSchema
from ._budget import Budget, InexpressibleError, OverBudgetError
from ._bundle import Bundle
from ._positions import ExactPosition, SchemaBranch, SchemaPosition, SchemaReader
from ._subschemas import COMBINERS, CONSTRAINTS, any_of, notes_of, size_of, with_note

_MERGED_APART = {"const", "enum", "type", "properties", "required"}
_CONDITIONAL = {"if", "dependentSchemas", "dependencies"}


@attrs.frozen
class MergedRoot:
    parts: Bundle

    reason: str | None = None
    """Why the tool can't be strict, if it can't."""


def merge_root(parts: Bundle, budget: Budget) -> MergedRoot:
    """One object that allows what any branch of the root does.

    Raises `InexpressibleError` if no branch is an object.
    """
    try:
        branches = SchemaReader(parts, budget, ExactPosition, as_sent=True).root.branches
        objects = [branch for branch in branches if branch.kind == "object"]
        if not objects:
            raise InexpressibleError("they allow none")
        if len(objects) == 1:
            return MergedRoot(parts.with_root(_one_object(objects[0], budget)))
        # Not strict: the model would write null for the other branches' keys, and those nulls
        # could not be told from real ones.
        return MergedRoot(parts.with_root(_any_of_objects(objects, budget)), "the root is a union")
    except OverBudgetError as error:
        return MergedRoot(parts.with_root(_listing_every_key(parts, error)), str(error))


def _one_object(branch: SchemaBranch, budget: Budget) -> JSONSchema:
    root = _object_with_members([branch], notes_of(*branch.parts), budget)
    kept = CONSTRAINTS - _MERGED_APART
    root |= {word: value for word, value in branch.keywords.items() if word in kept}
    if branch.patterns:
        patterns = branch.patterns.items()
        root["patternProperties"] = {key: _either([each], budget) for key, each in patterns}
    # Only the last part's conditions are kept, so the keys of another's would count as unevaluated.
    if sum(not _CONDITIONAL.isdisjoint(part) for part in branch.parts) > 1:
        root.pop("unevaluatedProperties", None)
    return root


def _any_of_objects(objects: list[SchemaBranch], budget: Budget) -> JSONSchema:
    root = _object_with_members(objects, notes_of(*objects[0].parts[:1]), budget)
    cases = []
    for branch in objects:
        cases.append(_in_words(branch))
        budget.write(len(cases[-1]))
    return with_note(root, f"Give {'; or '.join(dict.fromkeys(cases))}.")


def _object_with_members(
    objects: list[SchemaBranch], notes: JSONSchema, budget: Budget
) -> JSONSchema:
    """It lists the keys of all the objects, and requires those that all of them require."""
    members: dict[str, dict[SchemaPosition, None]] = {}
    for branch in objects:
        for key, member in branch.members.items():
            if member.branches:
                members.setdefault(key, {})[member] = None
    properties = {key: _either(list(each), budget) for key, each in members.items()}
    root = {"type": "object", **notes, "properties": properties}
    shared = set.intersection(*(set(each.keywords.get("required", ())) for each in objects))
    required = [key for key in members if key in shared]
    if required:
        root["required"] = required
    if all(each.rest is None and not each.patterns for each in objects):
        root["additionalProperties"] = False
    return root


def _either(members: list[SchemaPosition], budget: Budget) -> JSONSchema:
    """The union of a member's schemas. The constants of a tag become one `enum`."""
    branches = [branch for member in members for branch in member.branches]
    budget.work(sum(1 + len(branch.constants or ()) for branch in branches))
    names = {branch.keywords.get("type") for branch in branches}
    if len(members) > 1 and len(names) == 1 and all(branch.constants for branch in branches):
        constants: dict[Any, Any] = {}
        for branch in branches:
            constants.update(branch.constants or {})
        options = [{"type": names.pop(), "enum": list(constants.values())}]
    else:
        options = [member.subschema() if member.parts else {} for member in members]
    for option in options:
        budget.write(size_of(option))
    return any_of(options)


def _in_words(branch: SchemaBranch) -> str:
    """A branch in words, such as `kind="file", path, optionally mode`."""
    required: list[str] = []
    optional: list[str] = []
    for key, member in branch.members.items():
        if member.branches:
            words = optional if key in branch.optional_keys else required
            words.append(key + _only_value(member))
    if optional:
        required.append(f"optionally {', '.join(optional)}")
    return ", ".join(required) or "no parameters"


def _only_value(member: SchemaPosition) -> str:
    """`="file"` if that is all that can stand there, or else nothing."""
    constants = member.constants or {}
    if len(constants) != 1:
        return ""
    [constant] = constants.values()
    return f"={json.dumps(constant, ensure_ascii=False)}"


def _listing_every_key(parts: Bundle, error: OverBudgetError) -> JSONSchema:
    """A root that is too costly to merge, as an object that has each key of any of its parts."""
    options: dict[str, list[Any]] = {}
    for part in _combined_parts(parts):
        for key, subschema in part.get("properties", {}).items():
            options.setdefault(key, []).append(subschema)
    if not options:
        raise InexpressibleError(str(error))
    root = {"type": "object", **notes_of(parts.root)}
    root["properties"] = {key: any_of(each) for key, each in options.items()}
    if "required" in parts.root:
        root["required"] = parts.root["required"]
    return with_note(root, "Only some combinations of these parameters are valid.")


def _combined_parts(parts: Bundle) -> list[JSONSchema]:
    """The root, and each subschema that its unions, intersections and references lead to."""
    found: dict[int, JSONSchema] = {}
    pending = [parts.root]
    for schema in pending:
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            pending += [each for keyword in COMBINERS for each in schema.get(keyword, ())]
            if "$ref" in schema:
                pending.append(parts.target(schema["$ref"]))
    return list(found.values())
