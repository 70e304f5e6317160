import collections
import datetime as dt
import enum
import json
import pathlib
from dataclasses import dataclass, make_dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, TypedDict
from uuid import UUID

import attrs
import msgspec
import pydantic
import pytest

from streamfold import SchemaValidationError
from streamfold._base.json.cursor import NoValue
from streamfold.schema import PydanticSchema, as_schema, cursor_of, rewrite_schema
from tests.schema.support import CLOSED, record

LONG = "12345678901234567.89"


def cursor(spec, *path, subset=None):
    schema = as_schema(spec)
    found = cursor_of(schema, subset and rewrite_schema(schema.json_schema(), subset))
    for step in path:
        found = found.child(step)
    return found


def classes(**fields):
    """A class with these fields, in each library."""
    return [
        make_dataclass("One", fields.items()),
        pydantic.create_model("One", **fields),
        msgspec.defstruct("One", fields.items()),
    ]


@attrs.frozen
class Ticket:
    title: str
    priority: Literal["low", "urgent"]
    size: int = 0
    owner: str | None = None
    related: "list[Ticket]" = attrs.Factory(list)


@dataclass
class Ratio:
    kind: Literal["ratio"]
    amount: float
    unit: Literal["%"] | None


@dataclass
class Money:
    kind: Literal["money", 2]
    amount: Decimal
    unit: str = "EUR"


class Pair(NamedTuple):
    left: int
    right: str


@pytest.mark.parametrize("hint", [Any, str, list[int], dict[str, Any]])
def test_a_schema_with_no_labels_is_plain(hint):
    assert cursor(hint).is_plain
    assert not cursor(dict[str, Ticket]).is_plain


@pytest.mark.parametrize(
    "hint",
    [Literal["a"], dt.date | None, dt.datetime, UUID, Annotated[dt.time, msgspec.Meta(tz=False)]],
)
def test_labels_are_known_in_every_library(hint):
    for cls in classes(x=list[hint], y=str):
        assert cursor(cls, "x", 0).is_atomic
        assert not cursor(cls, "y").is_atomic


def test_a_label_is_known_under_each_name_of_its_field():
    names = pydantic.AliasChoices("a", "b", pydantic.AliasPath("c", 0))
    field = Literal["low"], pydantic.Field(validation_alias=names)
    model = pydantic.create_model("One", __config__={"populate_by_name": True}, level=field)
    paths = (("a",), ("b",), ("c", 0), ("level",))
    assert cursor(model).paths_of("level") == paths
    assert all(cursor(model, *path).is_atomic for path in paths)


def test_a_label_is_known_under_a_pattern_of_keys():
    schema = {"patternProperties": {r"^\p{Lu}": {"const": "a"}}}
    assert cursor(schema, "Key").is_atomic
    assert cursor(schema, "Key").scalar_misfit("b")
    assert not cursor(schema, "key").scalar_misfit("b")


def test_steps_that_are_alike_share_a_cursor():
    root = cursor(dict[str, tuple[str, Ticket]])
    assert root.child("a") is root.child("b")
    ticket = root.child("a").child(1).child("related").child(0)
    assert ticket.child("related").child(7) is ticket
    assert cursor(Ticket, subset=CLOSED) is cursor(Ticket, subset=CLOSED)


def test_only_the_nulls_that_a_rewrite_allowed_are_hidden():
    ticket = cursor(list[Ticket], 0, subset=CLOSED)
    keys = ["title", "size", "owner", "related"]
    assert [key for key in keys if ticket.child(key).hides_null] == ["size", "related"]
    assert not cursor(Ticket, "size").hides_null


@pytest.mark.parametrize("spec", [Ratio | Money, PydanticSchema(Ratio | Money)])
def test_a_tag_settles_a_union(spec):
    either = cursor(spec, subset=CLOSED)
    money, ratio = either.after("kind", "money"), either.after("kind", "ratio")
    assert [c.child("amount").validate(LONG) for c in (either, money, ratio)] == [
        NoValue.PENDING,
        Decimal(LONG),
        float(LONG),
    ]
    nulls = [c.child("unit").validate("null") for c in (either, money, ratio)]
    assert nulls == [NoValue.PENDING, NoValue.OMITTED, None]
    assert [c.child("unit").is_atomic for c in (either, money)] == [True, False]
    assert either.child("unit").validate('"%"') == "%"
    assert either.after("kind", "other") is either.after("amount", 1) is either
    assert ratio.after("kind", "money") is money is either.after("kind", 2)


def test_a_hidden_null_may_be_a_required_member():
    either = cursor(
        Ratio | make_dataclass("Other", [("id", int), ("unit", str, "")]), subset=CLOSED
    )
    assert either.child("unit").hides_null
    assert either.end_misfit({"kind", "amount"}) is None
    assert either.after("kind", "ratio").end_misfit({"kind", "amount"}) is None
    assert either.end_misfit({"kind"}) == (("amount",), "is required")


def test_a_closed_container_settles_its_items():
    either = cursor(list[Ratio | Money], 0)
    text = f'{{"amount": {LONG}, "unit": "%", "z": 1, "kind": "money"}}'
    assert either.validate_within(text, [("amount",), ("z",)]) == [Decimal(LONG), NoValue.OMITTED]
    amount, unit = either.validate_within(text.replace('"%"', "1"), [("amount",), ("unit",)])
    assert (amount, str(unit)) == (Decimal(LONG), "$: expected a string, got 1")


class Mail(pydantic.BaseModel):
    to: str
    copy_to: str = ""

    @pydantic.field_validator("to")
    @classmethod
    def is_address(cls, value, info):
        assert "@" in value, f"{info.field_name} is no address"
        return value.lower()

    @pydantic.field_validator("copy_to")
    @classmethod
    def differs(cls, value, info):
        assert value != info.data.get("to"), "is the same"
        return value.lower()


@attrs.frozen
class Letter:
    to: str = attrs.field(converter=str.lower)
    copy_to: str = attrs.field(default="", converter=str.lower)

    @to.validator
    def is_address(self, field, value):
        assert "@" in value, f"{field.name} is no address"

    @copy_to.validator
    def differs(self, _, value):
        assert value != self.to, "is the same"


@pytest.mark.parametrize("cls", [Mail, Letter])
def test_a_fields_own_validators_run(cls):
    assert cursor(cls, "to").validate('"A@b"') == "a@b"
    assert "to is no address" in str(cursor(cls, "to").validate('"nobody"'))


@pytest.mark.parametrize("cls", [Mail, Letter])
def test_a_validator_that_reads_another_field_waits(cls):
    assert cursor(cls, "copy_to").validate('"a@b"') is NoValue.PENDING
    settle = cursor(cls).validate_within
    assert settle('{"copy_to": "C@d", "to": "a@b"}', [("copy_to",)]) == ["c@d"]
    [error] = settle('{"copy_to": "a@b", "to": "a@b"}', [("copy_to",)])
    assert isinstance(error, SchemaValidationError)
    assert "is the same" in str(error)


FIELDS = {
    "count": int,
    "level": Literal["low"],
    "few": Annotated[list[int], msgspec.Meta(max_length=2)],
}
BOUNDED = pydantic.create_model("One", **FIELDS | {"few": pydantic.conlist(int, max_length=2)})


@pytest.mark.parametrize(
    "spec", [*classes(**FIELDS)[::2], BOUNDED, BOUNDED.model_json_schema()], ids=str
)
def test_certain_faults(spec):
    root = cursor(spec)
    assert root.start_misfit("array") == ((), "expected an object, got an array")
    assert root.child("count").start_misfit("object")
    assert root.child("count").scalar_misfit(1.5, "1.5")
    assert root.child("level").scalar_misfit("high")
    assert root.child("few").child(2).scalar_misfit(1) == ((), "is past the 2 items allowed")
    assert root.end_misfit({"count", "few"}) == (("level",), "is required")
    assert not root.child("few").child(1).scalar_misfit(1)
    assert not root.child("unknown").child(0).start_misfit("object")
    assert not root.end_misfit({"count", "level", "few"})


@pytest.mark.parametrize(
    "spec",
    [
        pydantic.create_model("One", __config__={"extra": "forbid"}, a=int),
        msgspec.defstruct("One", [("a", int)], forbid_unknown_fields=True),
        record(a={}) | {"additionalProperties": False},
    ],
)
def test_a_forbidden_key_is_a_fault(spec):
    assert cursor(spec, "b").start_misfit("string") == ((), "is not allowed")


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (int, "7"),
        (bool, "yes"),
        (dt.datetime, 1700000000),
        (Annotated[int, pydantic.BeforeValidator(len)], "abc"),
        (Annotated[int, pydantic.WrapValidator(lambda value, _: 0)], None),
        (Annotated[int, pydantic.PlainValidator(str)], "abc"),
        (Annotated[int, pydantic.AfterValidator(abs), pydantic.Field(gt=0)], -1),
        (Annotated[str, pydantic.StringConstraints(strip_whitespace=True, max_length=1)], " a "),
        (pydantic.OnErrorOmit[int], "abc"),
        (pydantic.SkipValidation[int], "abc"),
        (pydantic.Json[list[int]], "[1]"),
        (pydantic.RootModel[Annotated[int, pydantic.BeforeValidator(len)]], "abc"),
        (pydantic.JsonValue, 1.5),
        (pydantic.HttpUrl, "https://example.com"),
    ],
)
def test_what_pydantic_would_take_is_no_fault(hint, value):
    schema = PydanticSchema(list[hint])
    schema.validate(json.dumps([value]))
    assert cursor(schema, 0).scalar_misfit(value) is None
    assert not isinstance(value, str) or cursor(schema, 0).start_misfit("string") is None


def test_an_enum_with_a_fallback_takes_anything():
    class Level(enum.Enum):
        OTHER = "other"

        @classmethod
        def _missing_(cls, _):
            return cls.OTHER

    assert PydanticSchema(Level).validate("{}") is Level.OTHER
    assert cursor(PydanticSchema(Level)).start_misfit("object") is None


def test_an_element_that_pydantic_omits_is_no_item():
    element = cursor(PydanticSchema(list[pydantic.OnErrorOmit[int]]), 0)
    assert [element.validate("1"), element.validate('"a"')] == [1, NoValue.OMITTED]


def test_nothing_is_certain_below_a_before_validator():
    mended = Annotated[BOUNDED, pydantic.BeforeValidator(lambda value: value)]
    assert not cursor(mended).start_misfit("array")
    assert not cursor(mended).end_misfit(())
    assert not cursor(mended, "few", 5).scalar_misfit("a")


def test_faults_and_views_run_no_validator():
    def fail(value, field=None, new=None):
        pytest.fail("a validator ran")

    model = pydantic.create_model("One", a=Annotated[Decimal, pydantic.AfterValidator(fail)])
    plain = attrs.make_class(
        "One", {"a": attrs.field(type=Decimal, validator=fail, converter=fail)}
    )
    for cls in (model, plain):
        assert cursor(cls, "a").scalar_misfit(1.1, "1.10") is None
        assert repr(cursor(cls, "a").convert(1.1, "1.10")) == "Decimal('1.10')"


@pytest.mark.parametrize(
    ("hint", "text", "wanted"),
    [
        (float, "1", 1.0),
        (Decimal | None, LONG, Decimal(LONG)),
        (dt.date, '"2024-02-29"', dt.date(2024, 2, 29)),
        (dt.date, '"soon"', None),
        (int, '"many"', None),
        (Literal["a"], '"b"', None),
        (Annotated[float, msgspec.Meta(ge=2)], "1", 1.0),
        (list[int], "1", None),
        (Any, "1", 1),
    ],
)
def test_a_scalar_converts_to_its_declared_type(hint, text, wanted):
    for cls in classes(x=hint):
        literal = "" if text.startswith('"') else text
        assert repr(cursor(cls, "x").convert(json.loads(text), literal)) == repr(wanted)


def test_pydantics_own_types_convert():
    assert cursor(PydanticSchema(pathlib.Path)).convert("a") == pathlib.Path("a")
    assert cursor(pydantic.SecretStr).convert("a") == pydantic.SecretStr("a")
    assert not cursor(pydantic.SecretStr).is_text


def test_what_a_container_becomes():
    for cls in classes(a=dict[int, str], b=Pair, c=collections.OrderedDict[str, str])[:2]:
        assert (cursor(cls).is_instance, cursor(cls).is_mapping) == (True, False)
        assert cursor(cls, "a").convert_key("1") == 1
        assert cursor(cls, "c").convert_key("1") == "1"
        assert cursor(cls, "b").is_array
        assert (1,) in cursor(cls, "b").paths_of("right")
        assert cursor(cls).paths_of("misspelt") == ()
    for spec in (TypedDict("One", {"a": int}), record(), Any):
        assert (cursor(spec).is_instance, cursor(spec).is_mapping) == (False, True)


def test_a_users_schema_has_labels_and_items_but_no_faults():
    class Levels:
        def validate(self, text):
            return text.upper()

        def json_schema(self):
            return {"items": {"enum": ["low"]}}

        def at(self, pattern):
            return self if pattern == (...,) else int

    root = cursor_of(Levels(), watch=[(...,), (1,)])
    assert root.child(0).is_atomic
    assert [root.child(0).validate("null"), root.child(1).validate("1")] == ["NULL", 1]
    assert root.child(0).scalar_misfit(1) is root.start_misfit("string") is None
