import collections
import dataclasses
import datetime as dt
import enum
import json
import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from pathlib import PurePosixPath
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import annotated_types as at
import attrs
import cattrs
import cattrs.preconf.json
import pytest
from attrs import validators as v
from cattrs.gen import make_dict_structure_fn
from cattrs.strategies import configure_tagged_union, include_subclasses
from msgspec import Meta
from typing_extensions import TypeAliasType

from streamfold import LimitError, MisuseError
from streamfold.schema import CattrsSchema, as_schema, schema_at
from tests.schema.support import issues, paths, read

T = TypeVar("T")
UserId = NewType("UserId", int)
Nested = TypeAliasType("Nested", "int | list[Nested]")
Pair = TypeAliasType("Pair", tuple[T, T], type_params=(T,))
AN_ID = "12345678-1234-5678-1234-567812345678"


class Level(enum.Enum):
    LOW = "low"
    HIGH = 2


class Point(NamedTuple):
    x: int
    y: int


@attrs.frozen
class Row:
    """One line."""

    name: str = attrs.field(metadata={"description": "Who."})
    count: int = attrs.field(default=1, validator=v.ge(0))


@dataclasses.dataclass
class Page(Generic[T]):
    items: list[T]
    next: "Page[T] | None" = None
    size: ClassVar[int] = 10


@dataclasses.dataclass
class Tagged(Page[Row], Generic[T]):
    tag: T | None = None


class Movie(TypedDict):
    title: str
    year: "NotRequired[int]"


@attrs.frozen
class Node:
    next: "Node | None" = None


@attrs.frozen
class Cat:
    kind: Literal["cat"]
    lives: int


@attrs.frozen
class Dog:
    kind: Literal["dog"]
    tricks: list[str]


@attrs.frozen
class Left:
    inner: "Left | Right | None"
    left: int


@attrs.frozen
class Right:
    inner: "Left | Right | None"
    right: int


Odd = TypedDict("Odd", {"it's\n\\": int, "a-b": NotRequired[str]})


@pytest.mark.parametrize(
    ("hint", "text", "value"),
    [
        (int, "1.0", 1),
        (int, "9007199254740993.0", 9007199254740993),
        (int, "1e22", 10**22),
        (float, "1", 1.0),
        (None, "null", None),
        (str, '"\\ud800"', "\ud800"),
        (
            Decimal,
            "0.10000000000000000000000000000000010",
            Decimal("0.10000000000000000000000000000000010"),
        ),
        (Decimal, "1e999", Decimal("1e999")),
        (UUID, f'"{AN_ID}"', UUID(AN_ID)),
        (dt.date, '"2024-02-29"', dt.date(2024, 2, 29)),
        (dt.datetime, '"2024-01-02t03:04:05z"', dt.datetime(2024, 1, 2, 3, 4, 5, tzinfo=dt.UTC)),
        (dt.time, '"03:04:05.5Z"', dt.time(3, 4, 5, 500000, tzinfo=dt.UTC)),
        (Annotated[dt.time | None, Meta(tz=False)], '"03:04:05"', dt.time(3, 4, 5)),
        (
            Annotated[dt.datetime, at.Timezone(None)],
            '"2024-01-02T03:04:05"',
            dt.datetime(2024, 1, 2, 3, 4, 5),
        ),
        (dt.timedelta, '"P1DT2H"', dt.timedelta(days=1, hours=2)),
        (dt.timedelta, '"P2W"', dt.timedelta(weeks=2)),
        (Level, "2.0", Level.HIGH),
        (Literal[Level.LOW, True], '"low"', Level.LOW),
        (UserId, "3", 3),
        (Nested, "[1,[2,[]]]", [1, [2, []]]),
        (Pair[float], "[1,2]", (1.0, 2.0)),
        (tuple[int, ...], "[1,2]", (1, 2)),
        (tuple[()], "[]", ()),
        (Point, "[1,2]", Point(1, 2)),
        (frozenset[Row], '[{"name":"a"}]', frozenset({Row("a")})),
        (Sequence[int], "[1]", [1]),
        (collections.deque[int], "[1]", collections.deque([1])),
        (Mapping[int, float], '{"-3":1}', {-3: 1.0}),
        (dict[dt.date, Any], '{"2024-01-02":[1.50]}', {dt.date(2024, 1, 2): [1.5]}),
        (dict, '{"a":1.5}', {"a": 1.5}),
        (int | float, "1.5", 1.5),
        (dt.date | str, '"2024-01-02"', dt.date(2024, 1, 2)),
        (str | dt.date, '"2024-01-02"', "2024-01-02"),
        (Row, '{"name":"a","other":1e999}', Row("a")),
        (Movie, '{"title":"a","other":1}', {"title": "a"}),
        (Odd, json.dumps({"it's\n\\": 1}), {"it's\n\\": 1}),
        (Page[Row], '{"items":[],"next":{"items":[{"name":"a"}]}}', Page([], Page([Row("a")]))),
        (Tagged[float], '{"items":[{"name":"a"}],"tag":1}', Tagged([Row("a")], tag=1.0)),
        (Cat | Dog, '{"kind":"dog","tricks":[],"lives":1}', Dog("dog", [])),
        (Node | Row, '{"name":"a"}', Row("a")),
    ],
)
def test_accepts(hint, text, value):
    assert repr(as_schema(hint).validate(text)) == repr(value)


@pytest.mark.parametrize(
    ("hint", "text", "message"),
    [
        (str, "null", "expected a string, got null"),
        (str, "1.5", "expected a string, got 1.5"),
        (bool, '"false"', 'expected a boolean, got "false"'),
        (int, "3.7", "expected an integer, got 3.7"),
        (int, "true", "expected an integer, got true"),
        (int, "1e999999999", "too large for an integer"),
        (int, "1e" + "9" * 30, "too large for an integer"),
        (float, "1e999", "too large for a float"),
        (float, "9" * 400, "too large for a float"),
        (Decimal, '"1.5"', "expected a number"),
        (Decimal, "1e" + "9" * 30, "too large for a Decimal"),
        (list[str], '"abc"', "expected an array"),
        (dict[str, int], "[]", "expected an object, got an array"),
        (Row, "[]", "expected an object"),
        (dt.date, '"20240102"', "expected a date"),
        (dt.date, '"2023-02-29"', "expected a date"),
        (dt.datetime, '"2024-01-02T03:04:05"', "with an offset"),
        (dt.timedelta, '"P"', "expected a duration"),
        (dt.timedelta, f'"P{"9" * 30}D"', "expected a duration"),
        (UUID, f'"{AN_ID.replace("-", "")}"', "expected a UUID"),
        (Literal[1], "true", "expected 1, got true"),
        (Level, '"LOW"', 'expected one of "low", 2'),
        (Literal["1.5"], "1.5", 'expected "1.5", got 1.5'),
        (tuple[int, int], "[1]", "expected 2 items, got 1"),
        (set[int], "[1,1.0]", "duplicate"),
        (set[Any], "[[]]", "cannot be a set"),
        (dict[int, int], '{"01":1}', "bad key"),
        (str | None, "1", "expected a string or null, got 1"),
        (dt.date | UUID, '"x"', "; or expected a UUID"),
        (Cat | Dog, '{"kind":"cow"}', 'expected one of "cat", "dog", got "cow"'),
        (Annotated[Decimal, Meta(gt=0.1)], "0.1", "must be greater than 0.1"),
        (Annotated[Decimal, Meta(multiple_of=3)], "1e999999999", "multiple of 3"),
        (Annotated[list[int], at.MinLen(1)], "[]", "must have at least 1 item"),
        (Annotated[str, Meta(pattern="a"), Meta(pattern="b")], '"b"', "must match the pattern"),
        (Annotated[dt.date, at.Ge(dt.date(2024, 1, 1))], '"2023-01-01"', "at least 2024-01-01"),
        (Annotated[str, at.Predicate(str.islower)], '"A"', "must satisfy islower"),
    ],
)
def test_refuses(hint, text, message):
    [(_, found)] = issues(hint, text)
    assert message in found


def test_every_issue_has_its_path():
    value = {"items": [{"name": 1, "count": -1}, {}, {"name": "a"}], "next": {"items": 3}}
    assert paths(Page[Row], value) == [
        ("items", 0, "name"),
        ("items", 0, "count"),
        ("items", 1, "name"),
        ("next", "items"),
    ]
    assert paths(Odd, {"a-b": 1}) == [("it's\n\\",), ("a-b",)]
    assert paths(Cat | Dog, {"kind": "dog", "tricks": [1, 2]}) == [("tricks", 0), ("tricks", 1)]


def even(_, attribute, value):
    if value % 2:
        raise ValueError(f"{attribute.name} must be even")


@attrs.define
class Span:
    start: int = attrs.field(validator=even)
    end: int = attrs.field(validator=[even, v.le(100)])
    _label: str = attrs.field(default="a", converter=str.strip, validator=v.min_len(1))

    @end.validator
    def _after_start(self, _, value):
        if value < self.start:
            raise ValueError("must not come before start")

    def __attrs_post_init__(self):
        if self.start == self.end:
            raise ValueError("empty")


def test_all_validators_run():
    assert issues(Span, '{"start":3,"end":1,"_label":" "}') == [
        (("start",), "start must be even"),
        (("end",), "end must be even"),
        (("end",), "must not come before start"),
        (("_label",), "Length of '_label' must be >= 1: 0"),
    ]
    assert paths(Span, {"start": "0", "end": 1}) == [("start",), ("end",)]
    assert issues(Span, '{"start":2,"end":2}') == [((), "empty")]
    assert read(Span, {"start": 0, "end": 2, "_label": " b "}) == Span(0, 2, "b")


def test_the_json_schema_of_a_class():
    assert as_schema(Row).json_schema() == {
        "title": "Row",
        "description": "One line.",
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "Who."},
            "count": {"type": "integer", "minimum": 0, "default": 1},
        },
        "required": ["name"],
        "additionalProperties": False,
    }
    page = as_schema(Page[Row]).json_schema()
    assert "description" not in page
    assert set(page["$defs"]) == {"Page_Row", "Row"}


def test_a_caller_cannot_alter_the_cached_json_schema():
    as_schema(Row).json_schema()["properties"].clear()
    assert as_schema(Row).json_schema()["properties"]


@pytest.mark.parametrize(
    ("hint", "validator", "keywords"),
    [
        (int, [v.gt(0), v.lt(9)], {"exclusiveMinimum": 0, "exclusiveMaximum": 9}),
        (Decimal, v.le(Decimal("2.5")), {"maximum": 2.5}),
        (str, v.and_(v.min_len(1), v.max_len(3)), {"minLength": 1, "maxLength": 3}),
        (list[int], v.max_len(3), {"maxItems": 3}),
        (str, v.matches_re("a|b"), {"pattern": "^(?:a|b)$"}),
        (str, v.matches_re("a", func=re.search), {"pattern": "a"}),
        (str, v.in_(["a", "b"]), {"enum": ["a", "b"]}),
        (int, v.in_(range(1, 6)), {"minimum": 1, "maximum": 5}),
        (str | None, v.optional(v.in_(["a"])), {"enum": ["a", None]}),
        (
            Annotated[int, at.Interval(ge=1, le=5), "Stars."],
            v.ge(2),
            {"minimum": 2, "maximum": 5, "description": "Stars."},
        ),
        (
            Annotated[dict, Meta(min_length=1, examples=[{}])],
            None,
            {"minProperties": 1, "examples": [{}]},
        ),
        (Annotated[str, Meta(extra_json_schema={"format": "email"})], None, {"format": "email"}),
    ],
)
def test_constraints_reach_the_json_schema(hint, validator, keywords):
    cls = attrs.make_class("One", {"x": attrs.field(type=hint, validator=validator)})
    assert as_schema(cls).json_schema()["properties"]["x"].items() >= keywords.items()


@dataclasses.dataclass
class Dangling:
    x: "Nowhere"  # noqa: F821


@pytest.mark.parametrize(
    ("hint", "message"),
    [
        (bytes, "cannot read bytes"),
        (Page[Callable[[], int]], "Page.items: streamfold cannot read Callable"),
        (dict[float, int], "float cannot be the key"),
        (set[list[int]], "not hashable"),
        (Literal[b"a"], "must be JSON scalars"),
        (Dangling, "Nowhere"),
        ("Row", "instance of str"),
        ([int], "not a list"),
    ],
)
def test_an_unsupported_type_is_refused_at_once(hint, message):
    with pytest.raises(MisuseError, match=message):
        as_schema(hint)


def test_a_local_class_can_refer_to_itself():
    @dataclasses.dataclass
    class Tree:
        children: "list[Tree]"

    assert read(Tree, {"children": [{"children": []}]}) == Tree([Tree([])])


def test_depth():
    assert isinstance(as_schema(Node).validate('{"next":' * 256 + "null" + "}" * 256), Node)
    [(path, _)] = issues(Node, '{"next":' * 256 + "1" + "}" * 256)
    assert path == ("next",) * 256
    with pytest.raises(LimitError):
        as_schema(Node).validate('{"next":' * 5000 + "null" + "}" * 5000)


def test_an_ambiguous_recursive_union_is_not_read_once_for_each_way_down():
    text = '{"left":1,"right":1,"inner":' * 80 + "1" + "}" * 80
    [(path, _)] = issues(Left | Right, text)
    assert path == ("inner",) * 80


def test_a_schema_can_be_pickled():
    assert pickle.loads(pickle.dumps(as_schema(Row))).validate('{"name":"a"}') == Row("a")


@pytest.mark.parametrize(
    ("hint", "pattern", "text", "value"),
    [
        (Page[Row], ("items", ...), '{"name":"a"}', Row("a")),
        (Page[float], ("next", "next", "items", 0), "1", 1.0),
        (dict[str, list[Decimal] | None], (..., ...), "1.50", Decimal("1.50")),
        (tuple[str, Level], (1,), "2", Level.HIGH),
        (Cat | Dog, ("kind",), '"dog"', "dog"),
        (Cat | Dog, ("tricks", ...), '"sit"', "sit"),
        (Nested, (0, 0), "[1]", [1]),
        (Row, (...,), "3", 3),
        (dict[str, Any], ("a", "b", 1), "1.5", 1.5),
    ],
)
def test_at(hint, pattern, text, value):
    assert repr(schema_at(as_schema(hint), pattern).validate(text)) == repr(value)


def test_at_keeps_constraints():
    assert paths(schema_at(as_schema(list[Row]), (..., "count")), -1) == [()]


@pytest.mark.parametrize("pattern", [("itms",), ("items", "name"), ("items", 0, "name", ...), (0,)])
def test_a_path_that_is_not_there(pattern):
    with pytest.raises(MisuseError, match="the schema has no path"):
        schema_at(as_schema(Page[Row]), pattern)


@attrs.frozen
class Money:
    cents: int


@attrs.frozen
class Order:
    order_id: int
    price: Money
    folder: PurePosixPath


@pytest.fixture(params=[cattrs.Converter, cattrs.preconf.json.make_converter])
def orders(request):
    def structure_money(value: Decimal, _):
        if value < 0:
            raise ValueError("must not be negative")
        return Money(int(value * 100))

    converter = request.param(forbid_extra_keys=True)
    converter.register_structure_hook(Money, structure_money)
    converter.register_structure_hook(PurePosixPath, lambda value, cls: cls(value))
    renamed = make_dict_structure_fn(Order, converter, order_id=cattrs.override(rename="order-id"))
    converter.register_structure_hook(Order, renamed)
    return CattrsSchema(list[Order], converter)


def test_a_converters_hooks_and_names_are_used(orders):
    text = '[{"order-id":1,"price":0.29,"folder":"a"}]'
    assert orders.validate(text) == [Order(1, Money(29), PurePosixPath("a"))]
    assert orders.json_schema()["$defs"]["Order"]["properties"] == {
        "order-id": {"type": "integer"},
        "price": {"type": "number"},
        "folder": {},
    }
    assert schema_at(orders, (0, "price")).validate("1") == Money(100)
    assert schema_at(orders, (0, "order-id")).validate("1") == 1


def test_a_converter_does_not_bring_coercion_back(orders):
    value = [{"order-id": "1", "price": -1, "folder": 3, "more": 1}]
    assert paths(orders, value) == [(0, "order-id"), (0, "price"), (0, "folder"), (0, "more")]


def test_a_strategy_that_would_coerce_is_refused():
    converter = cattrs.Converter()
    configure_tagged_union(Money | Node, converter)
    with pytest.raises(MisuseError, match="Literal field as its tag"):
        CattrsSchema(list[Money | Node], converter)


def test_so_is_include_subclasses():
    base = attrs.make_class("Base", {"on": attrs.field(type=bool)})
    more = attrs.make_class("More", {"size": attrs.field(type=int)}, bases=(base,))
    converter = cattrs.Converter()
    include_subclasses(base, converter, subclasses=(more,))
    with pytest.raises(MisuseError, match="would coerce"):
        CattrsSchema(base, converter)


@pytest.mark.parametrize("forbids", [True, False])
def test_a_class_keeps_its_own_rule_for_extra_keys(forbids):
    converter = cattrs.Converter(forbid_extra_keys=not forbids)
    hook = make_dict_structure_fn(Money, converter, _cattrs_forbid_extra_keys=forbids)
    converter.register_structure_hook(Money, hook)
    schema = CattrsSchema(Money, converter)
    if forbids:
        assert paths(schema, {"cents": 1, "more": 2}) == [("more",)]
    else:
        assert read(schema, {"cents": 1, "more": 2}) == Money(1)


def test_an_override_in_an_annotation():
    @attrs.frozen
    class Mail:
        sender: Annotated[str, cattrs.override(rename="from")]
        size: Annotated[int, cattrs.override(struct_hook=lambda value, _: len(value))]

    assert read(Mail, {"from": "a", "size": "abc"}) == Mail("a", 3)


Capped = TypeAliasType("Capped", "int | list[Annotated[Capped, at.MaxLen(1)]]")
Endless = TypeAliasType("Endless", "Endless | int")


class Link(NamedTuple):
    size: int
    next: "Link | None"


def test_types_that_contain_themselves():
    assert read(Capped, [[1], 2, [[3]]]) == [[1], 2, [[3]]]
    assert paths(Capped, [[1, 2]]) == [(0,)]
    assert read(Link, [1, [2, None]]) == Link(1, Link(2, None))
    assert paths(Link, [1, ["x", None]]) == [(1, 0)]
    with pytest.raises(MisuseError, match="stands for itself"):
        as_schema(Endless)
