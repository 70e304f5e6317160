"""Every adapter lists a bounded number of issues, and lets no stray exception out."""

import json
from dataclasses import dataclass

import msgspec
import pydantic
import pytest

from streamfold.schema import as_schema
from tests.schema.support import issues, record

MORE = ((), "there are more issues than the 1000 listed")


@dataclass
class Plain:
    key: str

    def __post_init__(self):
        raise KeyError(self.key)


class Struct(msgspec.Struct):
    key: str

    def __post_init__(self):
        raise KeyError(self.key)


class Model(pydantic.BaseModel):
    key: str

    @pydantic.field_validator("key")
    @classmethod
    def refuse(cls, key):
        raise RuntimeError(key)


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


@pytest.mark.parametrize(
    ("cls", "wanted"),
    [
        (Plain, ((0,), "KeyError: x")),
        (Struct, ((0,), "KeyError: x")),
        (Model, ((), "RuntimeError: x")),
    ],
)
def test_an_exception_from_a_users_code_is_an_issue(cls, wanted):
    assert issues(list[cls], '[{"key": "x"}]') == [wanted]


def test_an_exponent_cannot_make_a_vast_integer():
    assert as_schema(int).validate("1e308") == 10**308
    assert as_schema(int).validate("1" + "0" * 400 + ".0") == 10**400
    for text in ("1e309", "1e4299", "1e4300"):
        assert issues(int, text) == [((), "the number is too large for an integer")]


@pytest.mark.parametrize("number", ["1e999", "1.5E+400", "9" * 310 + ".0"])
def test_pydantic_is_given_no_number_that_overflows(number):
    spec = list[pydantic.StrictFloat]
    assert issues(spec, f"[{number}]") == [((0,), "the number is too large for a float")]
