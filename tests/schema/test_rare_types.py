"""Rules of the type readers, the matcher and `to_plain` that few schemas reach."""

import dataclasses
import enum
from typing import Annotated, Any, Literal, TypeVar

import attrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from streamfold import MisuseError, to_plain
from streamfold.schema import as_schema

from .support import issues, paths, read


@dataclasses.dataclass
class Row:
    count: int = 0


class Model(pydantic.BaseModel):
    count: int = 0


def test_a_free_variable_stands_for_its_bound_or_constraints():
    assert paths(list[TypeVar("Bound", bound=int)], [1, "a"]) == [(1,)]
    assert paths(list[TypeVar("Either", int, str)], [1, "a", None]) == [(2,)]
    assert read(list[TypeVar("Free")], [None]) == [None]


def test_object_and_a_bare_tuple_take_any_value():
    assert read(list[object], [{"a": 1}]) == [{"a": 1}]
    assert read(tuple, [1, "a"]) == (1, "a")


@pytest.mark.parametrize("instance", [Row(), Model()])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_instance_is_no_schema(instance):
    with pytest.raises(MisuseError, match="not an instance"):
        as_schema(instance)


def test_every_member_of_an_enum_must_be_a_scalar():
    with pytest.raises(MisuseError, match="must be JSON scalars"):
        as_schema(enum.Enum("Mixed", {"ONE": 1, "PAIR": (1, 2)}))


@pytest.mark.parametrize("error", [ValueError(), ValueError(3), ValueError("")])
def test_an_error_with_no_message_is_named(error):
    @dataclasses.dataclass
    class Refusing:
        def __post_init__(self):
            raise error

    assert issues(Refusing, "{}") == [((), "ValueError")]


def test_a_missing_field_and_a_failed_converter_are_both_listed():
    @attrs.define
    class Line:
        name: str
        count: str = attrs.field(converter=int)

    found = issues(Line, '{"count": "many"}')
    assert found[0] == (("name",), "is required")
    assert [path for path, _ in found] == [("name",), ("count",)]


def test_a_union_does_not_round_an_integer_if_it_need_not():
    rounding = dataclasses.make_dataclass("Rounding", [("id", float)])
    exact = dataclasses.make_dataclass("Exact", [("id", int)])
    assert read(rounding | exact, {"id": 2**53 + 1}) == exact(2**53 + 1)
    assert read(rounding | exact, {"id": 2}) == rounding(2.0)
    assert type(read(float | int, 3)) is int


def test_a_tag_that_is_a_container_is_a_wrong_tag():
    one = dataclasses.make_dataclass("One", [("kind", Literal["one"])])
    two = dataclasses.make_dataclass("Two", [("kind", Literal["two"])])
    message = 'expected one of "one", "two", got an array'
    assert issues(one | two, '{"kind": []}') == [(("kind",), message)]


def test_a_tag_that_only_one_class_may_leave_out_decides_by_its_absence():
    one = dataclasses.make_dataclass("One", [("kind", Literal["one"], "one")])
    two = dataclasses.make_dataclass("Two", [("kind", Literal["two"]), ("row", Row, None)])
    assert read(one | two, {}) == read(two | one, {}) == one()


def test_a_field_with_several_constants_is_no_tag_of_its_own():
    fixed = dataclasses.make_dataclass("Fixed", [("approved", Literal[True], True)])
    free = dataclasses.make_dataclass("Free", [("size", Literal["s", "m"], "s")])
    assert read(fixed | free, {}) == fixed()
    assert read(free | fixed, {}) == free()


def test_a_serializer_may_change_the_size_of_a_collection():
    class Short(pydantic.BaseModel):
        rows: Annotated[list[int], pydantic.PlainSerializer(lambda rows: [*rows, 0])]
        pairs: Annotated[dict[str, int], pydantic.PlainSerializer(lambda _: {"x": 1, "y": 2})]
        text: Annotated[str, pydantic.PlainSerializer(list)]

    plain = to_plain(Short(rows=[1], pairs={"a": 1}, text="ab"))
    assert plain == {"rows": [1, 0], "pairs": {"x": 1, "y": 2}, "text": ["a", "b"]}


@pytest.mark.parametrize(
    ("options", "plain"),
    [
        ({}, {"a": 1, "b": 5}),
        ({"omit_defaults": True}, {"b": 5}),
        ({"omit_defaults": True, "array_like": True}, [1, 5]),
    ],
)
def test_a_struct_leaves_out_defaults_only_as_msgspec_would(options, plain):
    cls = msgspec.defstruct("Pair", [("a", int, 1), ("b", int, 2)], **options)
    assert to_plain(cls(b=5)) == plain


def test_a_dict_in_a_union_keeps_the_keys_that_a_class_there_lacks():
    class Named(TypedDict):
        name: str

    assert to_plain({"other": 1}, as_schema(Named | dict[str, Any])) == {"other": 1}
    assert to_plain({"count": 1, "x": 2}, as_schema(Row | dict[str, int])) == {"count": 1, "x": 2}
