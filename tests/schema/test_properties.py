"""Generated types and values, judged by a real JSON Schema validator."""

import dataclasses
import datetime as dt
import enum
import json
from decimal import Decimal
from types import NoneType
from typing import Annotated, Any, Literal, NotRequired, TypedDict, Union
from uuid import UUID

import attrs
import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Meta

from streamfold import SchemaValidationError
from streamfold.schema import as_schema, rewrite_schema
from tests.schema.support import CLOSED

Color = enum.Enum("Color", {"RED": "red", "ONE": 1})
KEYS = st.sampled_from("abc")
FORMATTED = {"date": "2024-02-29", "uuid": "12345678-1234-5678-1234-567812345678"}
SCALARS = [None, True, False, -1, 0, 1, 2, 7, 1.0, 2.5, "", "a", "red", "1", "2023-02-29"]
SCALARS += FORMATTED.values()
LEAVES = [
    int,
    float,
    str,
    bool,
    NoneType,
    Decimal,
    dt.date,
    UUID,
    Color,
    Literal["a"],
    Literal[1, True],
]
LEAVES += [Annotated[int, Meta(ge=1, le=2)], Annotated[float | None, Meta(ge=2)]]
LOOSE_LEAVES = [
    Any,
    Annotated[str, Meta(min_length=1, pattern="^[a-z]")],
    Annotated[Decimal, Meta(gt=0, multiple_of=0.5)],
    Annotated[list[int], Meta(max_length=1)],
    set[int | str],
    dict[int, bool],
    dict[Literal["a", "b"], int],
]


def make_record(style, fields):
    if style == "typeddict":
        members = {k: NotRequired[t] if optional else t for k, (t, optional) in fields.items()}
        return TypedDict("Record", members)
    defaults = {k: {"default": None} if optional else {} for k, (_, optional) in fields.items()}
    if style == "attrs":
        members = {k: attrs.field(type=t, **defaults[k]) for k, (t, _) in fields.items()}
        return attrs.make_class("Record", members, kw_only=True)
    members = [(k, t, dataclasses.field(**defaults[k])) for k, (t, _) in fields.items()]
    return dataclasses.make_dataclass("Record", members, kw_only=True)


def records(inner):
    fields = st.dictionaries(KEYS, st.tuples(inner, st.booleans()), min_size=1)
    return st.builds(make_record, st.sampled_from(["attrs", "dataclass", "typeddict"]), fields)


def unions(inner):
    return st.lists(inner, min_size=2, max_size=3).map(lambda types: Union[tuple(types)])  # noqa: UP007


def strict_containers(inner):
    return inner.map(lambda t: list[t]) | records(inner) | unions(inner) | unions(records(inner))


def all_containers(inner):
    pairs = st.tuples(inner, inner).map(lambda types: tuple[types])
    return strict_containers(inner) | pairs | inner.map(lambda t: dict[str, t])


def draw_value(random, schema, root, slips):
    """A value for a schema. At each place, with the chance `slips`, it is something else."""
    if random.random() < slips or schema is True or not schema.keys() - {"default"}:
        return random.choice([*SCALARS, [], {}])

    def below(node):
        return draw_value(random, node, root, slips)

    if "$ref" in schema:
        return below(root["$defs"][schema["$ref"].rpartition("/")[2]])
    if "anyOf" in schema:
        return below(random.choice(schema["anyOf"]))
    if "properties" in schema:
        required = [key for key in schema["required"] if random.random() >= slips]
        members = schema["properties"].items()
        return {k: below(node) for k, node in members if k in required or random.random() < 0.5}
    if schema["type"] == "object":
        keys = random.sample(["a", "c", "1", "01"], random.randrange(3))
        return {key: below(schema["additionalProperties"]) for key in keys}
    if schema["type"] == "array":
        places = schema.get("prefixItems") or [schema["items"]] * random.randrange(3)
        return [below(node) for node in places if random.random() >= slips]
    return random.choice([value for value in SCALARS if validator(schema).is_valid(value)])


def validator(schema):
    checker = jsonschema.FormatChecker(["date", "uuid"])
    return jsonschema.Draft202012Validator(schema, format_checker=checker)


def accepts(schema, text):
    try:
        schema.validate(text)
    except SchemaValidationError:
        return False
    return True


@pytest.mark.slow
@settings(max_examples=60)
@given(
    st.recursive(st.sampled_from(LEAVES + LOOSE_LEAVES), all_containers, max_leaves=6),
    st.randoms(use_true_random=True),
)
def test_the_cattrs_adapter_agrees_with_jsonschema(hint, random):
    schema = as_schema(list[hint])
    emitted = schema.json_schema()
    jsonschema.Draft202012Validator.check_schema(emitted)
    opened = json.dumps(emitted).replace('"additionalProperties": false', '"$comment": ""')
    judge = validator(json.loads(opened))
    for _ in range(10):
        value = [draw_value(random, emitted["items"], emitted, slips=0.15)]
        assert accepts(schema, json.dumps(value)) == judge.is_valid(value), value


@pytest.mark.slow
@settings(max_examples=60)
@given(
    strict_containers(st.recursive(st.sampled_from(LEAVES), strict_containers, max_leaves=4)),
    st.randoms(use_true_random=True),
)
def test_an_answer_to_a_rewritten_schema_restores_to_a_valid_one(hint, random):
    schema = as_schema(hint)
    rewrite = rewrite_schema(schema.json_schema(), CLOSED)
    assert rewrite.strict
    for _ in range(5):
        answer = draw_value(random, rewrite.json_schema, rewrite.json_schema, slips=0)
        assert validator(rewrite.json_schema).is_valid(answer)
        text = rewrite.restore(rewrite.unwrap(json.dumps(answer)))
        assert validator(schema.json_schema()).is_valid(json.loads(text)), answer
        assert accepts(schema, text)
