"""Types for `--schema module:Type`."""

import dataclasses
import datetime
import enum
import uuid
from decimal import Decimal

import attrs


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Row:
    name: str
    count: int


@attrs.frozen
class Table:
    rows: list[Row]


@attrs.frozen
class Invoice:
    total: Decimal
    due: datetime.date
    sent: datetime.datetime
    id: uuid.UUID
    colour: Colour
    _secret: int
    note: str = "none"
