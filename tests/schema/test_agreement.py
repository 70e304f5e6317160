"""Over generated types and answers: items agree with the value, and `fail_fast` is never wrong."""

import dataclasses
import datetime as dt
import enum
import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Literal, NotRequired, Union

import attrs
import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typing_extensions import TypedDict

from streamfold import MisuseError
from streamfold.schema import PydanticSchema, as_schema, rewrite_schema, schema_at
from tests.schema.support import CLOSED, run

Color = enum.Enum("Color", {"RED": "red", "BLUE": "blue"})
LEAVES = [int, float, str, bool, Decimal, dt.date, Color, Literal["x", 1], int | None, str | None]
LEAVES += [Annotated[int, msgspec.Meta(ge=1)]]
STYLES = {
    "cattrs": ["attrs", "dataclass", "typeddict"],
    "pydantic": ["model", "model", "dataclass", "typeddict"],
    "msgspec": ["struct"],
    "dict": ["dataclass"],
}
SCALARS = {
    "integer": ["1", "7"],
    "number": ["1", "2.5", "1.10", "12345678901234567.89"],
    "string": ['"x"', '"1.10"', '"2024-02-29"', '"red"'],
    "boolean": ["true", "false"],
    "null": ["null"],
}
SLIPS = [*(each for values in SCALARS.values() for each in values), "0", '"7"', "[]", "{}"]


def wrapped(value):
    return ("checked", value)


def draw_record(random, library, depth, tag=None):
    """A class whose fields may have defaults, and validators or converters that change them."""
    keys = random.sample("abc", random.randint(1, 3))
    types = {key: draw_type(random, library, depth - 1) for key in keys}
    optional = {key for key in keys if random.random() < 0.4}
    changed = {key for key in keys if random.random() < 0.2 and types[key] in LEAVES}
    style = random.choice(STYLES[library])
    name = f"Record{random.getrandbits(40)}"
    if style == "struct":
        fields = [(k, t, None) if k in optional else (k, t) for k, t in types.items()]
        return msgspec.defstruct(name, fields, kw_only=True, tag=tag, tag_field=tag and "kind")
    if tag:
        types["kind"] = Literal[tag]
    if library == "pydantic":
        types |= {key: Annotated[types[key], pydantic.AfterValidator(wrapped)] for key in changed}
    if style == "typeddict":
        return TypedDict(
            name, {k: NotRequired[t] if k in optional else t for k, t in types.items()}
        )
    defaults = {key: {"default": None} if key in optional else {} for key in types}
    if style == "model":
        extra = {"extra": random.choice(["ignore", "ignore", "forbid"])}
        fields = {key: (t, pydantic.Field(**defaults[key])) for key, t in types.items()}
        return pydantic.create_model(name, __config__=extra, **fields)
    if style == "attrs":
        defaults |= {key: defaults[key] | {"converter": wrapped} for key in changed}
        fields = {key: attrs.field(type=t, **defaults[key]) for key, t in types.items()}
        return attrs.make_class(name, fields, kw_only=True)
    fields = [(key, t, dataclasses.field(**defaults[key])) for key, t in types.items()]
    return dataclasses.make_dataclass(name, fields, kw_only=True)


def draw_type(random, library, depth):
    if depth == 0 or (depth < 3 and random.random() < 0.3):
        return random.choice(LEAVES)

    def below():
        return draw_type(random, library, depth - 1)

    match random.choice(
        ["list", "dict", "tuple", "record", "tagged", "tagged", "union", "records"]
    ):
        case "list":
            return list[below()]
        case "dict":
            return dict[str, below()]
        case "tuple":
            return tuple[below(), below()]
        case "tagged":
            return Union[tuple(draw_record(random, library, depth, tag) for tag in "pq")]  # noqa: UP007
        case "union" if library != "msgspec":
            return Union[below(), below()]  # noqa: UP007
        case "records" if library != "msgspec":
            return draw_record(random, library, depth) | draw_record(random, library, depth)
    return draw_record(random, library, depth)


def draw_text(random, node, root, slips):
    """JSON for a schema, with keys in any order. With the chance `slips`, a part is wrong."""

    def below(each):
        return draw_text(random, each, root, slips)

    if random.random() < slips:
        return random.choice(SLIPS)
    if "$ref" in node:
        return below(root["$defs"][node["$ref"].rpartition("/")[2]])
    if "anyOf" in node:
        return below(random.choice(node["anyOf"]))
    if "const" in node or "enum" in node:
        return json.dumps(random.choice(node.get("enum") or [node["const"]]))
    if node["type"] == "array":
        places = node.get("prefixItems") or [node["items"]] * random.randint(1, 2)
        return f"[{', '.join(map(below, places))}]"
    if node["type"] != "object":
        return (
            '"2024-02-29"' if node.get("format") == "date" else random.choice(SCALARS[node["type"]])
        )
    members = node.get("properties") or dict.fromkeys("ab", node["additionalProperties"])
    keys = [key for key in members if key in node.get("required", ()) or random.random() < 0.7]
    texts = [f'"{key}": {below(members[key])}' for key in keys if random.random() >= slips]
    texts += ['"z": 1'] * (random.random() < slips)
    return f"{{{', '.join(random.sample(texts, len(texts)))}}}"


def draw_case(random, library):
    hint = list[draw_type(random, library, 3)]
    if library == "msgspec":
        hint = tuple[hint, draw_record(random, library, 1)]
    schema = PydanticSchema(hint) if library == "pydantic" else as_schema(hint)
    if library == "dict":
        schema = as_schema(schema.json_schema())
    rewrite = rewrite_schema(schema.json_schema(), attrs.evolve(CLOSED, object_root=False))
    if rewrite.strict and random.random() < 0.5:
        return schema, rewrite, rewrite.json_schema
    return schema, None, schema.json_schema()


def parts(value, data, path=()):
    """Each part of a value that came from the JSON, by its path."""
    yield path, value
    if isinstance(data, list):
        for index, each in enumerate(data):
            yield from parts(value[index], each, (*path, index))
    elif isinstance(data, dict):
        for key, each in data.items():
            if isinstance(value, Mapping):
                if key in value:
                    yield from parts(value[key], each, (*path, key))
            elif hasattr(value, key):
                yield from parts(getattr(value, key), each, (*path, key))
            elif isinstance(value, msgspec.Struct) and key == value.__struct_config__.tag_field:
                yield (*path, key), each


def watchable(schema):
    patterns = [(...,) * depth for depth in range(1, 6)]
    return [pattern for pattern in patterns if has_path(schema, pattern)]


def has_path(schema, pattern):
    try:
        schema_at(schema, pattern)
    except MisuseError:
        return False
    return True


@pytest.mark.slow
@pytest.mark.parametrize("library", STYLES)
@settings(max_examples=15, deadline=None)
@given(random=st.randoms(use_true_random=True))
def test_items_agree_with_the_value(library, random):
    schema, rewrite, sent = draw_case(random, library)
    watch = watchable(schema)
    for _ in range(6):
        text = draw_text(random, sent, sent, random.choice([0, 0, 0.05]))
        items, end = run(schema, text, watch=watch, rewrite=rewrite)
        if not end.valid:
            continue
        data = json.loads(rewrite.restore(text) if rewrite else text)
        wanted = {path: repr(part) for path, part in parts(end.value, data) if path}
        assert {i.path: repr(i.value) if i.valid else i.error for i in items} == wanted, text
        assert len(items) == len(wanted)
        assert run(schema, text, rewrite=rewrite, fail_fast=True)[1].valid, text
