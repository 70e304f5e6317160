"""The documents' types, in each library that streamfold takes a schema from."""

import dataclasses
from typing import Any

import msgspec
import pydantic


class Row(pydantic.BaseModel):
    id: int
    name: str
    price: float
    stocked: bool
    tags: list[str]


class Table(pydantic.BaseModel):
    rows: list[Row]


class Essay(pydantic.BaseModel):
    body: str


@dataclasses.dataclass
class DataRow:
    id: int
    name: str
    price: float
    stocked: bool
    tags: list[str]


@dataclasses.dataclass
class DataTable:
    rows: list[DataRow]


class StructRow(msgspec.Struct):
    id: int
    name: str
    price: float
    stocked: bool
    tags: list[str]


class StructTable(msgspec.Struct):
    rows: list[StructRow]


TABLE_SCHEMAS = {
    "`Any`": Any,
    "dataclass (cattrs)": DataTable,
    "pydantic": Table,
    "msgspec": StructTable,
    "JSON Schema": Table.model_json_schema(),
}


def as_plain(value):
    is_model = isinstance(value, pydantic.BaseModel)
    return value.model_dump() if is_model else msgspec.to_builtins(value)
