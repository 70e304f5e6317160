from decimal import Decimal

import pydantic
import pytest

from streamfold import SchemaValidationError
from streamfold.schema import as_schema, schema_at

LONG = "12345678901234567890.123456789"


class Line(pydantic.BaseModel, strict=True):
    price: Decimal = pydantic.Field(alias="Price", gt=0)
    fees: dict[str, Decimal | None] = {}
    weight: float = 0
    label: Decimal | str = ""


def test_a_decimal_keeps_its_digits_and_a_float_stays_a_float():
    text = f'[{{"Price": {LONG}, "fees": {{"a": 1.10, "b": null}}, "weight": 0.5, "label": 2.5}}]'
    (line,) = as_schema(list[Line]).validate(text)
    assert (str(line.price), str(line.fees["a"])) == (LONG, "1.10")
    assert (line.weight, line.label) == (0.5, Decimal("2.5"))


def test_so_does_an_item():
    assert str(schema_at(as_schema(Line), ("Price",)).validate(LONG)) == LONG


def test_constraints_still_apply():
    with pytest.raises(SchemaValidationError, match=r"Price: .*greater than 0"):
        as_schema(Line).validate('{"Price": -0.10}')


def test_the_mark_is_never_sent():
    assert as_schema(Line).json_schema() == Line.model_json_schema()
