"""Every library lists a bounded number of issues, and only validation errors are issues."""

import json
import ssl
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Literal

import annotated_types
import attrs
import cattrs
import msgspec
import pydantic
import pytest

from streamfold import SchemaValidationError
from streamfold.schema import as_schema
from tests.schema.support import issues, record, run

MORE = ((), "there are more issues than the 1000 listed")


@dataclass
class Plain:
    key: str

    def __post_init__(self):
        raise ValueError(self.key)


class Struct(msgspec.Struct):
    key: str

    def __post_init__(self):
        raise ValueError(self.key)


class Model(pydantic.BaseModel):
    key: str

    @pydantic.field_validator("key")
    @classmethod
    def refuse(cls, key):
        raise ValueError(key)


ROWS = {"type": "array", "items": record(["key"])}


@pytest.mark.parametrize(
    "spec", [list[Plain], list[Struct], list[Model], ROWS, {"anyOf": [ROWS, {"type": "null"}]}]
)
def test_the_first_thousand_issues_are_listed(spec):
    wanted = [(index, "key") for index in range(1000)]
    assert [path for path, _ in issues(spec, json.dumps([{}] * 1000))] == wanted
    *first, last = issues(spec, json.dumps([{}] * 3000))
    assert ([path for path, _ in first], last) == (wanted, MORE)


def test_reading_stops_with_the_list():
    built = []

    @dataclass
    class Counted:
        def __post_init__(self):
            built.append(self)
            raise ValueError("no")

    value = {f"key{number}": [{}] * 2000 for number in range(5)}
    assert issues(dict[str, list[Counted]], json.dumps(value))[-1] == MORE
    assert len(built) == 1001


def test_a_flood_of_pydantic_errors_is_only_counted():
    [(_, message)] = issues(list[Model], json.dumps([{}] * 100_001))
    assert message == "there are 100001 issues, which is too many to list"


def test_an_exponent_cannot_make_a_vast_integer():
    assert as_schema(int).validate("1e308") == 10**308
    assert as_schema(int).validate("1" + "0" * 400 + ".0") == 10**400
    for text in ("1e309", "1e4299", "1e4300"):
        assert issues(int, text) == [((), "the number is too large for an integer")]


@pytest.mark.parametrize("number", ["1e999", "1.5E+400", "9" * 310 + ".0"])
def test_pydantic_is_given_no_number_that_overflows(number):
    spec = list[pydantic.StrictFloat]
    assert issues(spec, f"[{number}]") == [((0,), "the number is too large for a float")]


def outage(value=None, *_):
    raise ConnectionError("postgres://app:password@db")


@attrs.frozen
class Validated:
    key: str = attrs.field(validator=outage)


@attrs.frozen
class Converted:
    key: str = attrs.field(converter=lambda key: outage())


@dataclass
class Hooked:
    key: Annotated[str, cattrs.override(struct_hook=outage)]


@dataclass
class Tested:
    __test__ = False
    key: Annotated[str, annotated_types.Predicate(outage)]


OUTAGE = pydantic.AfterValidator(lambda key: outage())


class Custom:
    validate = outage

    def json_schema(self):
        return None

    def at(self, pattern):
        return self


BROKEN = [
    *(list[cls | None] for cls in (Validated, Converted, Hooked, Tested)),
    list[Validated | dict[str, str]],
    list[make_dataclass("Plain", [("key", str)], namespace={"__post_init__": outage})],
    list[msgspec.defstruct("Struct", [("key", str)], namespace={"__post_init__": outage})],
    list[pydantic.create_model("Model", key=Annotated[str, OUTAGE])],
    Custom(),
]


@pytest.mark.parametrize("spec", BROKEN)
@pytest.mark.parametrize("options", [{}, {"watch": "[*]"}, {"watch": "[*].key", "fail_fast": True}])
def test_an_outage_is_raised_and_is_no_issue(spec, options):
    with pytest.raises(ConnectionError, match="password"):
        as_schema(spec).validate('[{"key": "x"}]')
    with pytest.raises(ConnectionError, match="password"):
        run(spec, '[{"key": "x"}]', **options)


@pytest.mark.parametrize(
    ("error", "is_issue"),
    [
        (ValueError("no"), True),
        (TypeError("no"), True),
        (AssertionError("no"), True),
        (KeyError("no"), False),
        (ssl.SSLCertVerificationError("no"), False),
        (ExceptionGroup("tasks", [ValueError("no"), TimeoutError("no")]), False),
    ],
)
def test_what_counts_as_a_validation_error_of_a_class(error, is_issue):
    def refuse(self):
        raise error

    cls = make_dataclass("One", [], namespace={"__post_init__": refuse})
    with pytest.raises(Exception, match="no") as caught:
        as_schema(list[cls]).validate("[{}]")
    assert isinstance(caught.value, SchemaValidationError) == is_issue


def test_a_hook_that_calls_cattrs_has_cattrs_issues():
    inner = make_dataclass("Inner", [("size", int)])
    strict = cattrs.Converter(forbid_extra_keys=True)
    hook = cattrs.override(struct_hook=lambda value, _: strict.structure(value, list[inner]))
    outer = make_dataclass("Outer", [("rows", Annotated[list, hook])])
    assert issues(outer, '{"rows": [{}, {"size": 1, "more": 2}]}') == [
        (("rows", 0, "size"), "is required"),
        (("rows", 1, "more"), "is not allowed"),
    ]


def test_a_crash_in_a_branch_that_was_not_meant_is_moot():
    key = Annotated[str, OUTAGE]
    broken = pydantic.create_model("Broken", kind=Literal["a"], key=key)
    meant = pydantic.create_model("Meant", kind=Literal["b"], key=str)
    either = Annotated[broken | meant, pydantic.Field(discriminator="kind")]
    [item], end = run(either, '{"key": "x", "kind": "b"}', watch="key")
    assert (item.value, end.valid) == ("x", True)
