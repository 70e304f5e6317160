"""A type variable belongs to the class that declared the field."""

import dataclasses
from typing import Any, Generic, TypeVar

import attrs
import msgspec
import pydantic
import pytest
import typing_extensions

from .support import paths, read

T = TypeVar("T")
U = TypeVar("U")


def undecorated(cls):
    return cls


class Plain:
    pass


each_library = pytest.mark.parametrize(
    ("base", "define"),
    [
        (Plain, dataclasses.dataclass),
        (Plain, attrs.define),
        (typing_extensions.TypedDict, undecorated),
        (msgspec.Struct, undecorated),
        (pydantic.BaseModel, undecorated),
    ],
    ids=["dataclass", "attrs", "TypedDict", "msgspec", "pydantic"],
)


@each_library
def test_a_field_that_is_declared_again_takes_the_new_variable(base, define):
    @define
    class Envelope(base, Generic[T]):
        data: T
        rows: list[T]

    @define
    class Typed(Envelope[Any], Generic[T]):
        data: T

    @define
    class Listed(Envelope[Any], Generic[T]):
        rows: list[T]

    @define
    class Counted(Typed[int]):
        pass

    for cls in (Typed[int], Counted):
        assert ("data",) in paths(cls, {"data": "one", "rows": []})
        assert read(cls, {"data": 1, "rows": ["any"]})
    assert paths(Listed[int], {"data": "one", "rows": ["one"]}) == [("rows", 0)]


@each_library
def test_an_inherited_field_keeps_the_argument_of_its_base(base, define):
    @define
    class Pair(base, Generic[T, U]):
        left: T
        right: list[U]

    @define
    class Swapped(Pair[U, str], Generic[T, U]):
        own: T

    assert read(Swapped[int, bool], {"left": True, "right": ["a"], "own": 1})
    wrong = {"left": [], "right": [1], "own": []}
    assert paths(Swapped[int, bool], wrong) == [("left",), ("right", 0), ("own",)]


@dataclasses.dataclass
class Box(Generic[T]):
    data: T


def test_a_base_with_no_argument_does_not_take_that_of_its_subclass():
    @dataclasses.dataclass
    class Tagged(Box, Generic[T]):
        tag: T

    assert paths(Tagged[int], {"data": "any", "tag": "one"}) == [("tag",)]


def test_the_first_base_that_declares_a_field_decides():
    @dataclasses.dataclass
    class Other(Generic[T]):
        data: T

    @dataclasses.dataclass
    class Both(Box[int], Other[Any]):
        pass

    @dataclasses.dataclass
    class Left(Box[Any]):
        pass

    @dataclasses.dataclass
    class Right(Box[Any], Generic[T]):
        data: T

    @dataclasses.dataclass
    class Diamond(Left, Right[int]):
        pass

    assert paths(Both, {"data": "one"}) == [("data",)]
    assert paths(Diamond, {"data": "one"}) == [("data",)]


def test_an_init_var_is_filled_in():
    @dataclasses.dataclass
    class Seeded(Generic[T]):
        seed: dataclasses.InitVar[T]

    assert paths(Seeded[int], {"seed": "one"}) == [("seed",)]


def test_a_variable_with_no_argument_takes_its_default():
    Count = typing_extensions.TypeVar("Count", default=int)

    @dataclasses.dataclass
    class Total(Generic[Count]):
        data: Count

    assert paths(Total, {"data": "one"}) == [("data",)]
    assert read(Total[str], {"data": "one"}) == Total("one")
    assert paths(list[typing_extensions.TypeVar("Bound", bound=int)], [1, "one"]) == [(1,)]
