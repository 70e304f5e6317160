"""More types for `--schema module:Type`: lists of what each schema library makes."""

import datetime
from decimal import Decimal
from pathlib import Path

import attrs
import msgspec
import pydantic


class Link(pydantic.BaseModel, extra="allow"):
    price: Decimal = pydantic.Field(alias="unitPrice")
    url: pydantic.HttpUrl
    password: pydantic.SecretStr = pydantic.Field(alias="Password")
    tags: pydantic.RootModel[list[str]]


class Span(msgspec.Struct, rename="camel"):
    unit_price: Decimal
    length: datetime.timedelta


@attrs.frozen
class Private:
    _secret: int
    place: str = attrs.field(converter=Path)


Links = list[Link]
Spans = list[Span]
Days = list[dict[datetime.date, set[int]]]
Privates = list[Private]
