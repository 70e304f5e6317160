"""A union keeps all the data that any of its branches can."""

from dataclasses import dataclass, make_dataclass
from typing import Annotated, Literal

import pydantic
import pytest

from streamfold.schema import as_schema, rewrite_schema
from tests.schema.support import CLOSED, read


@dataclass
class Person:
    name: str


@dataclass
class Employee:
    name: str
    salary: int


Visit = make_dataclass("Visit", [("who", Person)])
Shift = make_dataclass("Shift", [("who", Employee)])
ANN = {"name": "a", "salary": 5}
ODD = 2**53 + 1


@pytest.mark.parametrize(
    ("spec", "value", "wanted"),
    [
        (list[Person] | list[Employee], [ANN], [Employee("a", 5)]),
        (list[Person] | list[Employee], [ANN | {"x": 1}], [Employee("a", 5)]),
        (list[Person] | list[Employee], [ANN, {"name": "b"}], [Person("a"), Person("b")]),
        (list[Person | Visit] | list[Employee], [ANN], [Employee("a", 5)]),
        (Visit | Shift, {"who": ANN}, Shift(Employee("a", 5))),
        (float | int, ODD, ODD),
        (float | int, 3, 3),
        (float | int, 3.0, 3.0),
        (list[float] | list[int], [ODD], [ODD]),
    ],
)
def test_the_branch_that_loses_least_wins(spec, value, wanted):
    assert repr(read(spec, value)) == repr(wanted)


def test_a_recursive_union_does_linear_work():
    built = []

    @dataclass
    class Left:
        below: object

        def __post_init__(self):
            built.append(self)

    @dataclass
    class Right(Left):
        pass

    Left.__annotations__["below"] = Left | Right | None
    value = None
    for _ in range(12):
        value = {"below": value, "unknown": 1}
    assert type(read(Left | Right, value)) is Left
    assert len(built) <= 4 * 12  # Two unions, one in each class, each with two classes to try.


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: int = 0


def test_a_tag_with_a_default_is_required_and_not_nullable():
    schema = as_schema(Annotated[Cat | Dog, pydantic.Field(discriminator="kind")])
    rewrite = rewrite_schema(schema.json_schema(), CLOSED)
    dog = rewrite.json_schema["$defs"]["Dog"]
    assert dog["required"] == ["kind", "tricks"]
    assert dog["properties"]["kind"]["const"] == "dog"
    assert schema.validate(rewrite.restore('{"kind":"dog","tricks":null}')) == Dog()


def test_a_branch_that_a_validator_refuses_gives_way_to_one_that_drops_a_key():
    def refuse(self):
        calls.append(self)
        raise ValueError("no")

    calls = []
    picky = make_dataclass("Picky", [], bases=(Employee,), namespace={"__post_init__": refuse})
    assert as_schema(Person | picky).validate('{"name": "a", "salary": 5}') == Person("a")
    assert len(calls) == 1
