"""The schema that is sent admits the user's valid answers, and reading one back gives it."""

import json
import random

import attrs
import jsonschema_rs
import pytest

from streamfold import MisuseError, SchemaValidationError
from streamfold.dialects import _subsets
from streamfold.schema import Subset, as_schema, rewrite_schema, tool_schema
from tests.schema.generated import Generator

LOCAL = {"anchored_patterns": True, "local_grammar": True}
SUBSETS = {
    "openai": _subsets.OPENAI,
    "anthropic": _subsets.ANTHROPIC,
    "bedrock": _subsets.BEDROCK,
    "gemini": attrs.evolve(_subsets.GEMINI, max_list_items=500),
    "interactions": attrs.evolve(_subsets.INTERACTIONS, max_list_items=500),
    "ollama": Subset(**LOCAL),
    "llama.cpp": attrs.evolve(_subsets.OPENAI, **LOCAL),
    "json mode": Subset(object_root=True),
}


def is_valid(schema, value):
    return jsonschema_rs.validator_for(schema, validate_formats=False).is_valid(value)


def is_answer(schema, value):
    try:
        schema.validate(json.dumps(value))
    except SchemaValidationError:
        return False
    return True


def with_nulls(value, schema, definitions):
    """A value as a model writes it where every key is required: with null for each absent one."""
    if "$ref" in schema:
        return with_nulls(value, definitions[schema["$ref"].rpartition("/")[2]], definitions)
    for option in schema.get("anyOf", ()):
        written = with_nulls(value, option, definitions)
        if is_valid(option | {"$defs": definitions}, written):
            return written
    if isinstance(value, list) and "items" in schema:
        return [with_nulls(item, schema["items"], definitions) for item in value]
    if isinstance(value, dict) and "properties" in schema:
        members = schema["properties"].items()
        return value | {key: with_nulls(value.get(key), each, definitions) for key, each in members}
    return value


def without_added_nulls(read, value):
    """An absent "n" comes back as null, since null is a value of its own there."""
    if isinstance(read, list):
        return [without_added_nulls(*pair) for pair in zip(read, value, strict=True)]
    if isinstance(read, dict):
        kept = {k: v for k, v in read.items() if k in value or (k, v) != ("n", None)}
        return {key: without_added_nulls(each, value.get(key)) for key, each in kept.items()}
    return read


def check(rewrite, subset, original, values):
    sent = rewrite.json_schema
    for value in values:
        answer = {rewrite.wrapper: value} if rewrite.wrapper else value
        if rewrite.strict and not subset.optional_properties:
            answer = with_nulls(answer, sent, sent.get("$defs", {}))
        assert is_valid(sent, answer), (original.json_schema(), sent, answer)
        read = json.loads(rewrite.restore(rewrite.unwrap(json.dumps(answer))))
        assert without_added_nulls(read, value) == value, (original.json_schema(), answer)


def check_seed(seed):
    """Gives how many values it tried, and under how many strict schemas."""
    sample = Generator(random.Random(seed)).document()
    try:
        original = as_schema(sample.schema)
    except MisuseError:
        return 0, 0  # Draft 4 has no `false` for a schema.
    drawn = {json.dumps(value): value for value in (sample.draw() for _ in range(12))}
    values = [value for value in drawn.values() if is_answer(original, value)]
    # By chance, a value may fit a branch that was not drawn, and whose tag it lacks.
    with_tags = rewrite_schema(sample.schema, Subset()).json_schema
    values = [value for value in values if is_valid(with_tags, value)]
    strict = 0
    for subset in SUBSETS.values():
        rewrite = rewrite_schema(sample.schema, subset)
        check(rewrite, subset, original, values)
        strict += rewrite.strict and subset.closed_objects and bool(values)
        if sample.schema.get("type") == "object" and values:
            for is_strict in {False, subset.closed_objects}:
                rewrite = tool_schema(sample.schema, subset, strict=is_strict)
                check(rewrite, subset, original, values)
    return len(values), strict


@pytest.mark.slow
def test_every_vendors_schema_admits_the_valid_answers():
    values, strict = map(sum, zip(*map(check_seed, range(150)), strict=True))
    assert values > 300
    assert strict > 150
