import dataclasses
import datetime as dt
import enum
from decimal import Decimal
from typing import Annotated, Any

import attrs
import cattrs
import msgspec
import pydantic
import pytest
from pydantic.json_schema import SkipJsonSchema

from streamfold import to_plain
from streamfold.schema import as_schema


@dataclasses.dataclass
class Data:
    name: str
    _token: str = dataclasses.field(default="secret", init=False)
    token: str = dataclasses.field(default="secret", init=False)


@attrs.define
class Attrs:
    name: str
    _token: str = attrs.field(default="secret", init=False)
    connection: Any = attrs.field(factory=object, init=False)


@pydantic.dataclasses.dataclass
class PydanticData:
    name: str
    token: str = dataclasses.field(default="secret", init=False)


class Model(pydantic.BaseModel):
    name: str
    token: SkipJsonSchema[str] = "secret"
    excluded: str = pydantic.Field("secret", exclude=True)


def in_model(cls):
    return pydantic.create_model("Holder", held=(list[cls], ...))


def in_struct(cls):
    return msgspec.defstruct("Holder", [("held", list[cls])])


def in_dataclass(cls):
    return dataclasses.make_dataclass("Holder", [("held", list[cls])])


@pytest.mark.parametrize(
    "holder",
    [
        *map(in_dataclass, (Data, Attrs, PydanticData, Model)),
        *map(in_model, (Data, PydanticData, Model)),
        *map(in_struct, (Data, Attrs)),
    ],
)
def test_a_field_that_the_schema_lacks_is_left_out(holder):
    schema = as_schema(holder)
    value = schema.validate('{"held": [{"name": "a"}]}')
    assert to_plain(value, schema) == to_plain(value) == {"held": [{"name": "a"}]}


def test_fields_go_under_the_keys_that_they_were_read_from():
    @attrs.frozen
    class Route:
        source: Annotated[str, cattrs.override(rename="from")]
        note: Annotated[str, cattrs.override(omit=True)] = "secret"

    class City(pydantic.BaseModel):
        name: str = pydantic.Field(validation_alias="in", serialization_alias="out")

    routes, city = as_schema(dict[int, tuple[int, Route]]), as_schema(City)
    value = routes.validate('{"1": [2, {"from": "a"}]}')
    assert to_plain(value, routes) == {"1": [2, {"from": "a"}]}
    assert to_plain(city.validate('{"in": "Oslo"}'), city) == {"in": "Oslo"}
    assert to_plain(city.validate('{"in": "Oslo"}')) == {"name": "Oslo"}


def test_scalars_and_keys():
    class Markup(str):
        __slots__ = ()

    day, size = dt.date(2027, 1, 2), enum.Enum("Size", {"S": "s"}).S
    plain = to_plain({day: (Decimal("1.10"), size, Markup("<b>"), b"hi"), 1: {2}, None: 1.5})
    assert plain == {"2027-01-02": ["1.10", "s", "<b>", "aGk="], "1": [2], "null": 1.5}
    assert type(plain["2027-01-02"][2]) is str


def test_kept_types_stay_also_in_a_model():
    bill = pydantic.create_model("Bill", total=(Decimal, ...))(total=Decimal("1.10"))
    assert to_plain([bill, b"x"], keep=(Decimal, bytes)) == [{"total": Decimal("1.10")}, b"x"]


def test_a_struct_is_as_msgspec_writes_it():
    class Cat(msgspec.Struct, tag=True, rename="camel", omit_defaults=True):
        first_name: str
        age: int | None = None
        toy: str | msgspec.UnsetType = msgspec.UNSET

    class Point(msgspec.Struct, array_like=True):
        x: int = 0

    value = [Cat("a"), Cat("b", 1, "ball"), Point()]
    assert to_plain(value) == msgspec.json.decode(msgspec.json.encode(value))


def test_deep_lists_under_any_take_no_time():
    schema = as_schema(dict[str, Any])
    value = schema.validate('{"a":' + "[" * 200 + "]" * 200 + "}")
    assert to_plain(value, schema) == value


def test_what_is_not_data_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="contains itself"):
        to_plain(loop)
    with pytest.raises(TypeError, match="it holds a object"):
        to_plain({"a": object()})


@pytest.mark.parametrize("base", [Model, Data])
def test_a_subclass_that_a_validator_returned_shows_no_more(base):
    if base is Model:
        stored = pydantic.create_model("Stored", __base__=base, password=(str, "secret"))
    else:
        stored = dataclasses.make_dataclass("Stored", [("password", str, "secret")], bases=(base,))
    assert to_plain([stored(name="a")], as_schema(list[base])) == [{"name": "a"}]
