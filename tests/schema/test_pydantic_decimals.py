import datetime as dt
from decimal import Decimal
from typing import Annotated, Any

import pydantic
import pytest

from streamfold import SchemaValidationError
from streamfold.schema import PydanticSchema, as_schema, schema_at

LONG = "12345678901234567890.123456789"


class Line(pydantic.BaseModel, strict=True):
    price: Decimal = pydantic.Field(alias="Price", gt=0)
    fees: dict[str, Decimal | None] = {}
    weight: float = 0.0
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


def test_the_box_is_never_sent():
    assert as_schema(Line).json_schema() == Line.model_json_schema()


class Money(pydantic.BaseModel):
    amount: Decimal


class Words(pydantic.BaseModel):
    amount: str


@pytest.mark.parametrize("number", [LONG, "1.10", "2.5"])
@pytest.mark.parametrize(
    ("hint", "text", "find"),
    [
        (list[Decimal | str], "[{}]", lambda value: value[0]),
        (list[str | int | Decimal | None], "[{}]", lambda value: value[0]),
        (list[str] | list[Decimal], "[{}]", lambda value: value[0]),
        (Words | Money, '{{"amount": {}}}', lambda value: value.amount),
        (Line, '{{"Price": 1, "label": {}}}', lambda value: value.label),
    ],
)
def test_a_decimal_in_a_union_keeps_its_digits(hint, text, find, number):
    assert repr(find(PydanticSchema(hint).validate(text.format(number)))) == f"Decimal('{number}')"


def test_a_decimal_out_of_bounds_does_not_become_a_string():
    schema = PydanticSchema(list[str | Annotated[Decimal, pydantic.Field(gt=0)]])
    assert schema.validate('[1.10, "1.10"]') == [Decimal("1.10"), "1.10"]
    with pytest.raises(SchemaValidationError, match=r"\[0\]: .*greater than 0"):
        schema.validate("[-1.10]")


def as_it_is(value):
    """A user's code must see numbers, as it does under pydantic alone."""
    number = value["amount"] if isinstance(value, dict) else value
    assert isinstance(number, float)
    return value


class Checked(pydantic.BaseModel):
    amount: Decimal | str
    check = pydantic.model_validator(mode="before")(as_it_is)


class CheckedField(pydantic.BaseModel):
    amount: Annotated[Decimal, pydantic.BeforeValidator(as_it_is)]


class Wrapped(pydantic.BaseModel):
    amount: Annotated[Decimal | int, pydantic.WrapValidator(lambda v, rest: rest(as_it_is(v)))]


class Built(Money):
    def __init__(self, **fields):
        super().__init__(**as_it_is(fields))


Chosen = Annotated[
    Annotated[Money, pydantic.Tag("money")] | Annotated[Words, pydantic.Tag("words")],
    pydantic.Discriminator(lambda value: as_it_is(value) and "money"),
]


@pytest.mark.parametrize("number", [LONG, "1.10", "2.5"])
@pytest.mark.parametrize("hint", [Checked, CheckedField, Wrapped, Built, Chosen])
def test_a_validator_sees_a_float_and_the_digits_are_kept(hint, number):
    rows = as_schema(tuple[hint, hint]).validate(f'[{{"amount": {number}}}, {{"amount": 0.50}}]')
    assert [row.amount.as_tuple() for row in rows] == [
        Decimal(each).as_tuple() for each in (number, "0.50")
    ]


class Moved(pydantic.BaseModel):
    amount: Decimal
    weight: float = 0.0
    parts: "list[Moved]" = []

    @pydantic.model_validator(mode="before")
    @classmethod
    def move(cls, given):
        given = given.get("data", given)
        return {"amount": given.get("total"), **given}


class Ledger(pydantic.BaseModel, strict=True):
    day: dt.date
    rows: tuple[Moved | Words, ...]


@pytest.mark.parametrize("row", ['{{"data": {{"amount": {}}}}}', '{{"total": {}, "weight": 0.50}}'])
def test_digits_survive_a_validator_that_unwraps_or_renames(row):
    row = row.format("12345678901234567.90")
    before = repr(Ledger.__pydantic_core_schema__)
    ledger = as_schema(Ledger).validate(f'{{"day": "2027-01-02", "rows": [{row}]}}')
    assert (str(ledger.rows[0].amount), type(ledger.rows[0].weight)) == (
        "12345678901234567.90",
        float,
    )
    assert repr(Ledger.__pydantic_core_schema__) == before
    assert schema_at(as_schema(Ledger), ("rows", 0)).validate(row) == ledger.rows[0]


def test_a_string_that_looks_like_a_box_stays_a_string():
    schema = PydanticSchema(tuple[Decimal, str])
    assert schema.validate('[1.10, "box-7f3a:1.10"]')[1] == "box-7f3a:1.10"


Negative = Annotated[float, pydantic.Field(lt=0)]


@pytest.mark.parametrize("number", [LONG, "1.10", "2.0", "1E+30"])
@pytest.mark.parametrize(
    "hint",
    [
        Negative | Decimal,
        Decimal | Any,
        dict[str, int] | str | Decimal,
        Annotated[Decimal | float, pydantic.Field(union_mode="left_to_right")],
        Annotated[int | Decimal, pydantic.BeforeValidator(as_it_is)],
    ],
)
def test_digits_are_kept_beside_a_float_a_dict_or_any(hint, number):
    assert repr(PydanticSchema(list[hint]).validate(f"[{number}]")) == repr([Decimal(number)])


def test_all_else_beside_a_decimal_is_read_as_pydantic_reads_it():
    class Mixed(pydantic.BaseModel, extra="allow"):
        price: Decimal
        either: Decimal | float
        anything: Any
        count: int
        wait: dt.timedelta
        bare: dict

    text = """{"price": 1.10, "either": 1.10, "anything": [{"a": 1.10}], "count": 2.0,
               "wait": 1.50, "bare": {"a": 1e2}, "extra": [1.10]}"""
    ours, theirs = as_schema(Mixed).validate(text), Mixed.model_validate_json(text)
    assert repr(ours) == repr(theirs).replace("Decimal('1.1')", "Decimal('1.10')")
    assert type(ours.anything[0]["a"]) is float


def as_amount(given):
    while isinstance(given, dict | list):
        [given] = given.values() if isinstance(given, dict) else given
    return {"amount": given}


class Reshaped(Money):
    reshape = pydantic.model_validator(mode="before")(as_amount)


@pytest.mark.parametrize("row", ["{}", "[{}]", '{{"a": [{{"b": {}}}]}}'])
@pytest.mark.parametrize(
    "hint", [Reshaped, Reshaped | None, Annotated[Money, pydantic.BeforeValidator(as_amount)]]
)
def test_and_one_that_takes_another_json_type(hint, row):
    assert str(PydanticSchema(hint).validate(row.format(LONG)).amount) == LONG
    assert str(PydanticSchema(list[hint]).validate(f"[{row.format(LONG)}]")[0].amount) == LONG
