"""pydantic models, msgspec Structs and plain JSON Schema."""

import datetime as dt
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass, make_dataclass
from decimal import Decimal
from typing import Annotated, Generic, Literal, TypeVar

import msgspec
import pydantic
import pytest

from streamfold import LimitError, MisuseError
from streamfold.schema import PydanticSchema, as_schema, rewrite_schema, schema_at
from tests.schema.support import CLOSED, issues, paths, read, record, run

T = TypeVar("T")


class Text(pydantic.BaseModel):
    type: Literal["text"]
    text: str


class Image(pydantic.BaseModel):
    type: Literal["image"]
    width: float = pydantic.Field(gt=0, description="In pixels.")


class Post(pydantic.BaseModel, Generic[T]):
    model_config = pydantic.ConfigDict(strict=True)

    day: dt.date = pydantic.Field(alias="postedOn")
    blocks: list[Annotated[Text | Image, pydantic.Field(discriminator="type")]] = []
    extra: T | None = None


class Chain(pydantic.RootModel):
    root: "list[Chain]"


def test_pydantic_follows_its_rules_for_json():
    [post] = read(list[Post[int]], [{"postedOn": "2024-01-02"}])
    assert post.day == dt.date(2024, 1, 2)
    width = as_schema(Image).json_schema()["properties"]["width"]
    assert (width["description"], width["exclusiveMinimum"]) == ("In pixels.", 0)


def test_pydantic_paths_name_only_the_data():
    blocks = [{"type": "image", "width": 0}, {"type": "text", "text": 1}, {"type": "text"}]
    assert paths(Post[int | list[int]], {"blocks": blocks, "extra": ["a"]}) == [
        ("postedOn",),
        ("blocks", 0, "width"),
        ("blocks", 1, "text"),
        ("blocks", 2, "text"),
        ("extra",),
        ("extra", 0),
    ]


def test_pydantic_at():
    schema = as_schema(Post[Image])
    assert schema_at(schema, ("postedOn",)).validate('"2024-01-02"') == dt.date(2024, 1, 2)
    assert type(read(schema_at(schema, ("blocks", ...)), {"type": "text", "text": ""})) is Text
    assert paths(schema_at(schema, ("extra", "width")), 0) == [()]
    assert schema_at(as_schema(Chain), (0, 0)).validate("[]") == Chain([])
    with pytest.raises(MisuseError, match="no path day"):
        schema_at(schema, ("day",))


def test_pydantic_corners():
    class Unreadable(pydantic.BaseModel):
        x: Callable[[], int]

    assert paths(Annotated[int, pydantic.Field(gt=0)], 0) == [()]
    assert issues(Image, '{"type":"image","width":1e999}')[0][0] == ("width",)
    assert paths(Text, {"type": "text", "text": "\ud800"}) == [()]
    with pytest.raises(LimitError):
        as_schema(Chain).validate("[" * 250 + "]" * 250)
    with pytest.raises(MisuseError, match="pydantic cannot read Unreadable"):
        as_schema(Unreadable)


class Buy(msgspec.Struct, tag=True, rename="camel"):
    unit_price: Decimal
    count: Annotated[int, msgspec.Meta(ge=1, description="How many.")] = 1


class Wait(msgspec.Struct, tag=True):
    until: dt.datetime | None
    count: str = ""


class Plan(msgspec.Struct, Generic[T]):
    steps: dict[str, T]


def test_msgspec():
    text = '{"steps":{"a":{"type":"Buy","unitPrice":1.10}}}'
    assert repr(as_schema(Plan[Buy | Wait]).validate(text)) == repr(
        Plan({"a": Buy(Decimal("1.10"))})
    )
    definitions = as_schema(list[Plan[Buy | Wait]]).json_schema()["$defs"]
    assert definitions["Buy"]["properties"]["count"]["description"] == "How many."
    assert '"format": "date-time"' in json.dumps(definitions["Wait"])


def test_msgspec_gives_every_issue_with_its_keys():
    steps = {"a": {"type": "Buy", "count": 0}, "b": {"type": "Wait", "until": 1}, "c": {"type": 1}}
    assert paths(Plan[Buy | Wait], {"steps": steps}) == [
        ("steps", "a", "count"),
        ("steps", "a", "unitPrice"),
        ("steps", "b", "until"),
        ("steps", "c"),
    ]
    assert paths(list[Wait], [{"until": None, "count": "\ud800"}]) == [(0, "count")]


def test_msgspec_at():
    schema = as_schema(Plan[Buy | Wait])
    assert read(schema_at(schema, ("steps", ...)), {"type": "Wait", "until": None}) == Wait(None)
    count = schema_at(schema, ("steps", ..., "count"))
    assert [count.validate("2"), count.validate('"x"')] == [2, "x"]
    assert paths(count, 0) == [()]
    with pytest.raises(MisuseError, match="unit_price"):
        schema_at(schema, ("steps", ..., "unit_price"))


def test_msgspec_refuses_a_type_at_once():
    with pytest.raises(MisuseError, match="msgspec cannot read"):
        as_schema(Plan[int] | Buy)


TREE = record(
    ["name", "size"],
    name={"type": "string", "maxLength": 3},
    size={"$ref": "#/definitions/a~1b"},
    children={"anyOf": [{"type": "array", "items": {"$ref": "#"}}, {"type": "null"}]},
) | {"definitions": {"a/b": {"type": "integer", "minimum": 0}}}


def test_a_dict_gives_plain_values_and_every_issue():
    assert read(TREE, {"name": "a", "size": 1}) == {"name": "a", "size": 1}
    found = dict(issues(TREE, json.dumps({"name": "x" * 999, "children": [{"size": -1}]})))
    assert set(found) == {("name",), ("size",), ("children", 0, "name"), ("children", 0, "size")}
    assert len(found["name",]) < 80


def test_a_dicts_multiple_of_is_exact():
    assert read({"multipleOf": 0.5}, int("9" * 400)) == int("9" * 400)
    prices = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "multipleOf": 0.01,
        "items": {"$ref": "#"},
    }
    assert read(prices, [19.99, 0.07, True]) == [19.99, 0.07, True]
    assert issues(prices, "[19.995]") == [((0,), "19.995 is not a multiple of 0.01")]


def test_a_dicts_unique_items():
    rows = [{"a": number} for number in range(20_000)] + [{"a": True}]
    assert read({"uniqueItems": True}, rows) == rows
    assert paths({"uniqueItems": True}, [*rows, {"a": 1.0}]) == [()]


DRAFT = "http://json-schema.org/draft-0{}/schema#".format


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "text"}, "bad JSON Schema: type"),
        ({"pattern": "("}, "bad JSON Schema: pattern"),
        ({"$schema": DRAFT(4), "items": {"patternProperties": {"(": {}}}}, "regex"),
        ({"$schema": DRAFT(3), "type": "object"}, "draft 3"),
        ({"type": int}, "not JSON"),
        ({"items": {"$ref": "#/$defs/Gone"}}, "does not define #/.defs/Gone"),
    ],
)
def test_a_bad_dict_is_refused_at_once(schema, message):
    with pytest.raises(MisuseError, match=message):
        as_schema(schema)


def test_a_reference_is_never_fetched(tmp_path):
    (other := tmp_path / "other.json").write_text('{"type": "string"}')
    with pytest.raises(MisuseError, match="fetches no schema"):
        as_schema({"items": {"$ref": other.as_uri()}})


def test_a_dicts_at():
    child = schema_at(as_schema(TREE), ("children", ..., "children", 0))
    assert paths(child, {"name": "a", "size": -1}) == [("size",)]
    both = {"allOf": [record(a={"minimum": 1}), record(a={"maximum": 2}, b={})]}
    assert [paths(schema_at(as_schema(both), ("a",)), n) for n in (0, 3)] == [[()], [()]]
    assert read(schema_at(as_schema(both), ("b", ...)), 1) == 1
    old = {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "null"}]}
    assert paths(schema_at(as_schema(old), (0,)), 1) == [()]


@pytest.mark.parametrize("pattern", [("nme",), ("name", ...), ("children", "name"), (0,)])
def test_a_path_that_a_dict_lacks(pattern):
    with pytest.raises(MisuseError, match="no path"):
        schema_at(as_schema(TREE), pattern)


@pytest.mark.parametrize("base", [pydantic.BaseModel, msgspec.Struct, object])
def test_a_default_that_json_cannot_hold_is_left_out(base):
    class Range(base):
        default: float = float("inf")
        low: float = 0.5

    schema = as_schema(dataclass(Range) if base is object else Range).json_schema()
    properties = schema.get("$defs", {"Range": schema})["Range"]["properties"]
    assert "default" not in properties["default"]
    assert properties["low"]["default"] == 0.5


NAIVE = Annotated[dt.datetime, msgspec.Meta(tz=False)]


@pytest.mark.parametrize(
    "spec",
    [
        pydantic.create_model("One", at=list[pydantic.NaiveDatetime]),
        msgspec.defstruct("One", [("at", list[NAIVE])]),
        make_dataclass("One", [("at", list[NAIVE])]),
    ],
)
def test_a_naive_time_is_described_without_an_offset(spec):
    described = as_schema(spec).json_schema()
    assert "date-time" not in json.dumps(described)
    for schema in (spec, described):
        assert read(schema, {"at": ["2024-01-02T03:04:05"]})
        assert paths(schema, {"at": ["2024-01-02T03:04:05Z"]}) == [("at", 0)]


def test_a_context_reaches_pydantics_validators():
    def known(code, info):
        assert code in info.context, "unknown code"
        return code

    schema = PydanticSchema(list[Annotated[str, pydantic.AfterValidator(known)]], context={"a"})
    assert read(schema, ["a"]) == ["a"]
    assert paths(schema, ["a", "b"]) == [(1,)]
    assert paths(schema_at(schema, (0,)), "b") == [()]
    assert pickle.loads(pickle.dumps(PydanticSchema(Text, context=1))).context == 1


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (
            {"$schema": DRAFT(7), "dependencies": {"a": {"required": ["b"]}, "c": ["a"]}},
            {"a": 1, "b": 2},
            {"c": 1},
        ),
        (record(a={"$schema": DRAFT(4), "properties": {"b": False}}), {"a": {}}, {"a": {"b": 1}}),
        ({"pattern": r"^\p{L}+$"}, "é", "1"),
        ({"pattern": r"^\d$"}, "1", "\N{ARABIC-INDIC DIGIT ONE}"),
        ({"$schema": DRAFT(7), "type": "string", "format": "date"}, "soon", 1),
        ({"$schema": DRAFT(7), "type": "string", "contentEncoding": "base64"}, "{ !", 1),
        ({"$schema": "https://example.com/own", "type": "string"}, "a", 1),
        ({"items": {"maxLength": 1}}, ["\ud800"], ["\ud800a"]),
        ({"not": {"items": {"type": "null"}}}, [1] * 5000, [None] * 5000),
    ],
)
def test_a_dict_is_read_as_its_draft_says(schema, good, bad):
    assert read(schema, good) == good
    assert issues(schema, json.dumps(bad))
    assert rewrite_schema(schema, CLOSED).json_schema


def test_a_dicts_union_names_the_issue_in_the_branch_that_was_meant():
    branches = [record(["k", key], k={"const": key}, **{key: {"type": "null"}}) for key in "ab"]
    assert issues({"oneOf": branches}, '{"k": "b", "b": 1}') == [(("b",), "expected null, got 1")]
    assert issues({"oneOf": branches}, '{"k": "c"}') == [
        (("k",), 'expected one of "a", "b", got "c"')
    ]


def test_a_dicts_errors_are_not_all_built():
    """Each level's two branches would double the errors that the validator holds."""
    nested = {"type": "array", "items": {"$ref": "#"}}
    schema = {"anyOf": [nested, nested | {"maxItems": 5}]}
    assert issues(schema, "[" * 60 + "1" + "]" * 60) == [((0,) * 60, "expected an array, got 1")]


def test_a_dict_can_keep_digits():
    schema = as_schema({"items": {"type": "number", "maximum": 2}}, parse_float=Decimal)
    items, end = run(schema, "[1.10, 2]", watch="[*]")
    assert repr(end.value) == repr([item.value for item in items]) == "[Decimal('1.10'), 2]"
    assert paths(pickle.loads(pickle.dumps(schema)), [2.5]) == [(0,)]
    with pytest.raises(MisuseError, match="parse_float is for"):
        as_schema(float, parse_float=Decimal)
