"""A watched item has the type at its own path."""

import datetime as dt
import gc
import json
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

import msgspec
import pydantic
import pytest

from streamfold import ObjectStream
from streamfold.schema import PydanticSchema
from streamfold.schema._libraries._msgspec import MsgspecSchema
from tests.schema.support import paths, read, record, run


def watched(spec, watch, value):
    """The `repr` of each item's value, or `None` for one that is invalid."""
    items, _ = run(spec, json.dumps(value), watch=watch)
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
    wanted = ["1.0", "2", "'2024-01-02'", "datetime.date(2024, 1, 2)", *[None] * 4]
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


@dataclass
class Inner:
    size: int = 0


class Shouting(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        alias_generator=str.upper, populate_by_name=True, strict=True, extra="forbid"
    )

    inner: list[Inner] = []
    count: int = 0
    lax: Model | None = None
    free: Any = None


@pytest.mark.parametrize(
    ("watch", "value", "wanted"),
    [
        ("INNER[*]", {"INNER": [{"SIZE": 3}, {"other": 1}]}, ["Inner(size=3)", None]),
        ("INNER[*].SIZE", {"INNER": [{"SIZE": 3}, {"SIZE": "3"}]}, ["3", None]),
        ("COUNT", {"COUNT": "3"}, [None]),
        ("count", {"count": 3}, ["3"]),
        ("LAX.count", {"LAX": {"count": "3"}}, ["3"]),
        ("FREE.a.b", {"FREE": {"a": {"b": 1}}}, ["1"]),
    ],
)
def test_a_pydantic_item_has_the_config_of_its_model(watch, value, wanted):
    assert watched(Shouting, watch, value) == wanted


def test_each_branch_of_a_pydantic_union_has_its_own_config():
    assert watched(list[Shouting | Model], "[*].count", [{"count": "3"}, {"count": "x"}]) == [
        "3",
        None,
    ]


def test_a_dataclass_with_a_pydantic_field_follows_pydantics_rules():
    @dataclass
    class Box:
        size: int = pydantic.Field(gt=0, alias="Size")

    assert read(Box, {"Size": 1}).size == 1
    assert paths(Box, {}) == paths(Box, {"Size": 0}) == [("Size",)]
    assert watched(list[Box], "[*].Size", [{"Size": 1}, {"Size": 0}]) == ["1", None]


class Aliased(pydantic.BaseModel, populate_by_name=True):
    sizes: list[int] = pydantic.Field(alias="Sizes")


LOWER = Annotated[str, pydantic.AfterValidator(str.lower)]
AN_ID = "abcdefab-1234-5678-1234-567812345678"


@pytest.mark.parametrize(
    ("spec", "value", "winner"),
    [
        (Aliased, {"sizes": [1], "Sizes": [2]}, "Sizes"),
        (Aliased, {"Sizes": [2], "sizes": ["x"]}, "Sizes"),
        (Aliased, {"sizes": [2]}, "sizes"),
        (PydanticSchema(dict[int, list[int]]), {"1": [1], "01": [2]}, "01"),
        (dict[LOWER, list[int]], {"a": [1], "A": [2]}, "A"),
        (dict[UUID, list[int]], {AN_ID.upper(): [1], AN_ID: [2]}, AN_ID),
    ],
)
def test_of_two_keys_for_one_slot_only_the_winners_items_stand(spec, value, winner):
    stream = ObjectStream(spec, dialect="text", watch=["*", "*[*]"])
    stream.receive_data(json.dumps(value).encode())
    stream.receive_eof()
    standing = []
    for event in stream.events():
        if event.type == "item":
            standing.append((event.path, event.value))
        elif event.type == "reset":
            standing = []
    assert event.valid
    assert standing == [((winner, 0), 2), ((winner,), [2])]


@pytest.mark.parametrize(
    "spec",
    [dict[UUID, int], PydanticSchema(dict[UUID, int]), MsgspecSchema(dict[UUID, int])],
)
def test_the_item_is_the_values_when_one_of_two_such_keys_comes_again(spec):
    stream = ObjectStream(spec, dialect="text", watch="*")
    stream.receive_data(f'{{"{AN_ID.upper()}": 1, "{AN_ID}": 2, "{AN_ID.upper()}": 3}}'.encode())
    stream.receive_eof()
    *events, done = stream.events()
    last_reset = max(index for index, event in enumerate(events) if event.type == "reset")
    standing = [event.value for event in events[last_reset:] if event.type == "item"]
    assert standing == list(done.value.values())


@pytest.mark.parametrize(
    "spec", [list[Plain], list[Model], list[Struct], list[Plain | Inner], {"items": record(["a"])}]
)
def test_an_invalid_item_leaves_no_cycle(spec):
    def read_items():
        items, _ = run(spec, '[{"count": "x", "size": "x"}]', watch="[*]")
        assert not items[0].valid

    read_items()  # The schema's caches fill.
    gc.collect()
    gc.disable()
    try:
        read_items()
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_a_key_that_comes_again_overrides_its_rival_again():
    items, end = run(PydanticSchema(dict[int, int]), '{"1": 1, "01": 2, "1": 3}', watch="*")
    assert ([(item.path, item.value) for item in items[3:]], end.value) == ([(("1",), 3)], {1: 3})
