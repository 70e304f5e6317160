"""A watched item has the type at its own path."""

import datetime as dt
import json
from dataclasses import dataclass

import msgspec
import pydantic
import pytest

from streamfold import Item, ObjectStream
from streamfold.schema import CattrsSchema
from tests.schema.support import record


def watched(spec, watch, value):
    """The `repr` of each item's value, or `None` for one that is invalid."""
    stream = ObjectStream(spec, dialect="text", watch=watch)
    stream.receive_data(json.dumps(value).encode())
    stream.receive_eof()
    items = [event for event in stream.events() if isinstance(event, Item)]
    return [repr(item.value) if item.valid else None for item in items]


@dataclass
class Plain:
    price: float
    count: int
    name: str
    day: dt.date


class Model(pydantic.BaseModel):
    price: float
    count: int
    name: str
    day: dt.date


class Struct(msgspec.Struct):
    price: float
    count: int
    name: str
    day: dt.date


@pytest.mark.parametrize("cls", [Plain, Model, Struct])
def test_each_field_has_its_own_type(cls):
    good = {"price": 1, "count": 2, "name": "2024-01-02", "day": "2024-01-02"}
    bad = {"price": "x", "count": 2.5, "name": 1, "day": "x", "unknown": 1}
    wanted = ["1.0", "2", "'2024-01-02'", "datetime.date(2024, 1, 2)", *[None] * 5]
    assert watched(list[cls], "[*].*", [good, bad]) == wanted


def test_each_place_in_a_tuple_has_its_own_type():
    assert watched(tuple[float, int], "[*]", [1, 2, 3]) == ["1.0", "2", None]


def test_each_key_of_a_dict_schema_has_its_own_schema():
    schema = record(a={"type": "integer"}) | {
        "patternProperties": {"^s": {"type": "string"}},
        "additionalProperties": {"type": "boolean"},
    }
    value = {"a": "x", "s1": "x", "b": "x", "s2": True, "c": True}
    assert watched(schema, "*", value) == [None, "'x'", None, None, "True"]


def test_like_items_share_one_schema():
    asked = []

    class Counting(CattrsSchema):
        def at(self, pattern):
            asked.append(pattern)
            return super().at(pattern)

    value = {f"key{number}": [1, 2] for number in range(50)}
    assert watched(Counting(dict[str, list[int]]), "*[*]", value) == ["1", "2"] * 50
    assert asked == [(..., ...), ("key0", 0)]
