"""For the type checkers alone. Each must refuse the misspelt lines, and no others."""

import dataclasses
from decimal import Decimal
from typing import Any, TypedDict, assert_type

import attrs
import msgspec
import pydantic

from streamfold import Item, ObjectStream, Partial, ToolCallDelta
from streamfold.schema import PydanticSchema
from streamfold_io.sync import stream_object


@dataclasses.dataclass
class Line:
    amount: Decimal


@attrs.frozen
class Invoice:
    vendor: str
    lines: list[Line]


class Person(pydantic.BaseModel):
    name: str


class Point(msgspec.Struct):
    x: float


class Totals(TypedDict):
    net: int


def through_an_adapter() -> None:
    for event in stream_object(model="ollama:m", messages="Read it.", schema=Invoice):
        if event.type == "partial":
            assert_type(event.view.lines[-1].amount, Decimal)
            print(event.view.vendr)  # misspelt
        if isinstance(event, Partial):
            print(event.view.lines[-1].amont)  # misspelt
        match event:
            case Partial(view=invoice):
                print(invoice.vendr)  # misspelt
            case Item(value=Line() as line):
                assert_type(line.amount, Decimal)


def for_each_kind_of_schema() -> None:
    for people in ObjectStream(list[Person], dialect="text").events():
        if people.type == "partial":
            print(people.view[0].nme)  # misspelt
    for person in ObjectStream(PydanticSchema(Person, context={}), dialect="text").events():
        if person.type == "partial":
            print(person.view.nme)  # misspelt
    for point in ObjectStream(Point, dialect="text").events():
        if point.type == "partial":
            print(point.view.y)  # misspelt
    for totals in ObjectStream(Totals, dialect="text").events():
        if totals.type == "partial":
            print(totals.view["nett"])  # misspelt
    for anything in ObjectStream({"type": "object"}, dialect="text").events():
        if anything.type == "partial":
            assert_type(anything.view, Any)


def for_a_tool_call(delta: ToolCallDelta) -> None:
    if invoice := delta.partial_as(Invoice):
        assert_type(invoice.view.lines[-1].amount, Decimal)
        print(invoice.view.vendr)  # misspelt
    if person := delta.partial_as(PydanticSchema(Person, context={})):
        print(person.view.nme)  # misspelt
    if anything := delta.partial_as({"type": "object"}):
        assert_type(anything.view, Any)


def with_no_parameter(partial: Partial) -> None:
    assert_type(partial.view, Any)
