"""Defaults must not hide an answer of which the class read nothing."""

import dataclasses
import json
from typing import Annotated, Any, Literal

import attrs
import cattrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from streamfold import SchemaValidationError, Valid
from streamfold.schema import PydanticSchema, as_schema, validate_arguments

from .support import issues, paths, read, run


class Model(pydantic.BaseModel):
    title: str = ""
    labels: list[str] = []


class Struct(msgspec.Struct):
    title: str = ""
    labels: list[str] = []


@attrs.define
class Attrs:
    title: str = ""
    labels: list[str] = attrs.Factory(list)


@dataclasses.dataclass
class Data:
    title: str = ""
    labels: list[str] = dataclasses.field(default_factory=list)


class Typed(TypedDict, total=False):
    title: str
    labels: list[str]


@dataclasses.dataclass
class Order:
    count: int


each_class = pytest.mark.parametrize("cls", [Model, Struct, Attrs, Data, Typed])
WRAPPED = {"Topics": {"labels": ["tides"]}}
ECHO = "expected the data itself, got its JSON Schema"


@each_class
def test_an_object_with_no_known_key_does_not_fit(cls):
    message = 'has no known key: expected one of "title", "labels", got "Topics"'
    assert issues(cls, json.dumps(WRAPPED)) == [((), message)]


@each_class
def test_an_empty_object_or_one_known_key_fits(cls):
    assert read(cls, {}) == cls()
    assert read(cls, {"labels": ["tides"], "other": 1}) == cls(labels=["tides"])


@each_class
def test_it_holds_at_any_depth(cls):
    outer = dataclasses.make_dataclass("Outer", [("rows", dict[str, list[cls | None]])])
    answer = {"rows": {"a": [{}, WRAPPED, None, {"title": "x"}, WRAPPED]}}
    assert paths(outer, answer) == [("rows", "a", 1), ("rows", "a", 4)]
    assert paths(tuple[int, cls], [1, WRAPPED]) == [(1,)]


@each_class
def test_it_holds_for_items_and_tool_arguments(cls):
    items, last = run(list[cls], json.dumps([{"title": "x"}, WRAPPED]), watch=[(...,)])
    assert [item.error is None for item in items] == [True, False]
    assert not isinstance(last, Valid)
    with pytest.raises(SchemaValidationError, match="no known key"):
        validate_arguments(cls, json.dumps(WRAPPED))
    assert validate_arguments(cls, '{"title": null, "labels": null}') == cls()


@each_class
def test_an_echo_does_not_fit_though_its_title_is_a_field(cls):
    schema = as_schema(cls).json_schema()
    assert paths(cls, schema) == [()]
    own = schema.get("$defs", {}).get(cls.__name__, schema)
    assert issues(cls, json.dumps(own)) == [((), ECHO)]
    filled_in = {"title": "Topics", "type": "object", "properties": {"labels": ["tides"]}}
    assert issues(cls, json.dumps(filled_in)) == [((), ECHO)]
    untyped = {"title": "Topics", "properties": own["properties"]}
    assert issues(cls, json.dumps(untyped)) == [((), ECHO)]


def test_an_echo_does_not_fill_required_fields():
    class Ticket(pydantic.BaseModel):
        """A ticket."""

        title: str
        type: str
        description: str

    assert issues(Ticket, json.dumps(Ticket.model_json_schema())) == [((), ECHO)]


@pytest.mark.parametrize(
    "answer",
    [
        {"title": "x", "type": "Feature", "properties": {"title": "y"}},
        {"title": "x", "type": "object", "properties": {"colour": {}}},
        {"title": "x", "type": "object", "properties": ["title"]},
        {"title": "x", "labels": [], "type": "object", "properties": {"title": {}}},
        {"title": "x", "properties": {"title": {}}},
        {"title": "x", "properties": {"title": {}, "colour": {}}},
        {"title": "x", "properties": {"title": "y", "labels": []}},
    ],
)
def test_data_that_only_resembles_a_schema_fits(answer):
    assert read(Data, answer) == Data("x")


def test_a_class_may_hold_another_schema_but_not_its_own():
    class Form(pydantic.BaseModel):
        type: str
        properties: dict[str, Any]

    assert read(Form, {"type": "object", "properties": {"type": {}}}).properties == {"type": {}}
    described = {"type": {}, "properties": {}}
    assert read(Form, {"type": "form", "properties": described}).properties == described
    assert issues(Form, json.dumps(Form.model_json_schema())) == [((), ECHO)]


def test_a_class_knows_the_keys_that_it_reads():
    class Aliased(pydantic.BaseModel):
        user_name: str = pydantic.Field("", alias="userName")
        city: str = pydantic.Field("", validation_alias=pydantic.AliasPath("home", "city"))

    class Renamed(msgspec.Struct, rename="camel"):
        user_name: str = ""

    @attrs.define
    class Overridden:
        user_name: Annotated[str, cattrs.override(rename="userName")] = ""

    for cls in (Aliased, Renamed, Overridden):
        assert read(cls, {"userName": "Ann"}).user_name == "Ann"
        assert paths(cls, {"user_name": "Ann"}) == [()]
    assert read(Aliased, {"home": {"city": "Oslo"}}).city == "Oslo"


def test_a_second_name_counts_only_if_it_is_read():
    class Outer(pydantic.BaseModel, validate_by_name=True):
        inner: Data = pydantic.Field(alias="Inner")

    assert read(Outer, {"Inner": {"title": "x"}, "inner": WRAPPED}).inner == Data("x")
    assert paths(Outer, {"inner": WRAPPED}) == [("inner",)]


def test_a_class_that_keeps_other_keys_or_has_no_fields_takes_them():
    class Open(Model, extra="allow"):
        pass

    class Nothing(pydantic.BaseModel):
        pass

    assert read(Open, WRAPPED).model_extra == WRAPPED
    assert "properties" in read(Open, Open.model_json_schema()).model_extra
    assert read(Nothing, {"dummy": 1}) == Nothing()
    assert paths(Nothing | Model, WRAPPED) == [()]


class Unwrapping(Model):
    @pydantic.model_validator(mode="before")
    @classmethod
    def unwrap(cls, data):
        return data.get("Topics", data)


def test_a_before_validator_counts_for_the_keys_that_it_takes():
    assert read(Unwrapping, WRAPPED).labels == ["tides"]
    assert paths(Unwrapping, {"Subjects": {}}) == [()]
    assert paths(Unwrapping, Unwrapping.model_json_schema()) == [()]
    rows = pydantic.RootModel[dict[int, list[Unwrapping]]]
    assert paths(rows, {"1": [WRAPPED, {}, {"Subjects": {}}]}) == [("1", 2)]


@pytest.mark.parametrize("cls", [Model, Data, Typed])
def test_a_validator_further_out_may_take_them(cls):
    unwrap = pydantic.BeforeValidator(lambda rows: [row["Topics"] for row in rows])
    assert read(Annotated[list[cls], unwrap], [WRAPPED]) == [cls(labels=["tides"])]


def test_an_element_that_a_validator_drops_is_not_blamed():
    drop_first = pydantic.BeforeValidator(lambda rows: rows[1:])
    assert read(Annotated[list[Model], drop_first], [WRAPPED, {}]) == [Model()]


@pytest.mark.parametrize("cls", [Model, Attrs, Data, Typed])
@pytest.mark.parametrize("schema_of", [as_schema, PydanticSchema])
def test_a_union_does_not_fall_to_its_empty_class(cls, schema_of):
    if cls is Attrs and schema_of is PydanticSchema:
        cls = Data  # pydantic can't read an attrs class.
    schema = schema_of(list[cls | Order])
    assert read(schema, [{"count": 1}, {}]) == [Order(1), cls()]
    assert paths(schema, [WRAPPED, {"count": "many"}]) == [(0,), (1, "count")]


@pytest.mark.parametrize("cls", [Model, Data, Typed])
def test_a_union_does_not_fall_there_when_a_validator_refuses(cls):
    @dataclasses.dataclass
    class Positive:
        count: int

        def __post_init__(self):
            if self.count < 1:
                raise ValueError("too few")

    assert paths(cls | Positive, {"count": 0}) == [()]


def test_a_union_prefers_the_branch_that_reads_something():
    outer = dataclasses.make_dataclass("Outer", [("order", Order)])
    assert read(Data | outer, {"order": {"count": 1, "a": 1, "b": 2}}) == outer(Order(1))
    assert read(Data | dict[str, Any], WRAPPED) == WRAPPED


def test_a_tag_is_a_known_key():
    class Stop(pydantic.BaseModel):
        kind: Literal["stop"] = "stop"

    assert read(Model | Stop, {"kind": "stop", "why": "done"}) == Stop()


def test_the_issues_are_those_of_the_branch_that_was_meant():
    pair = dataclasses.make_dataclass("Pair", [("left", int), ("right", int)])
    assert issues(Data | pair, '{"left": 1}') == [(("right",), "is required")]


def test_an_array_beside_the_class_is_left_alone():
    assert read(Data | list[list[int]], [[1]]) == [[1]]
