"""`Partial.view`: the preview through the schema's own type."""

import copy
import dataclasses
import datetime
import enum
import json
import os
import subprocess
import sys
import tracemalloc
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

import attrs
import msgspec
import pydantic
import pytest
from hypothesis import given

from streamfold import Model, ObjectStream, Partial, PartialParser
from tests.support.feeding import json_texts, run


class Unit(enum.Enum):
    BOX = "box"


@attrs.frozen
class Line:
    name: str
    amount: Decimal
    unit: Unit
    due: datetime.date


@dataclasses.dataclass
class DataLine:
    name: str
    amount: Decimal
    unit: Unit
    due: datetime.date


class ModelLine(pydantic.BaseModel):
    name: str
    amount: Decimal
    unit: Unit
    due: datetime.date


class StructLine(msgspec.Struct):
    name: str
    amount: Decimal
    unit: Unit
    due: datetime.date


def views(schema, deltas, **options):
    result = run(ObjectStream(schema, dialect="text", **options), deltas, "receive_event")
    return [partial.view for partial in result.of(Partial)]


def last_view(schema, text, **options):
    return views(schema, [text], **options)[-1]


def changes(values):
    values = list(values)
    return [value for at, value in enumerate(values) if at == 0 or value != values[at - 1]]


@pytest.mark.parametrize("cls", [Line, DataLine, ModelLine, StructLine])
def test_fields_fill_in_with_their_declared_types(cls):
    text = '[{"name": "ab", "amount": 12345678901234567.80, "unit": "box", "due": "2027-01-02"}]'
    lines = [view[-1] for view in views(list[cls], text) if view]
    assert changes(line.name for line in lines) == [None, "", "a", "ab"]
    assert changes(str(line.amount) for line in lines) == ["None", "12345678901234567.80"]
    assert changes(line.unit for line in lines) == [None, Unit.BOX]
    assert changes(line.due for line in lines) == [None, datetime.date(2027, 1, 2)]
    assert last_view(list[cls], text)[0].amount == Decimal("12345678901234567.80")


def test_fields_have_their_python_names_and_no_validator_runs():
    class Person(pydantic.BaseModel):
        full_name: str = pydantic.Field(alias="fullName")
        city: str = pydantic.Field(validation_alias=pydantic.AliasPath("homes", -1, "city"))

        @pydantic.field_validator("full_name")
        @classmethod
        def shout(cls, name):
            return name.upper()

    view = last_view(Person, '{"fullName": "Ann", "homes": [{"city": "Rome"}, {"city": "Os')
    assert (view.full_name, view.city) == ("Ann", "Os")


def test_what_does_not_fit_or_has_not_come_reads_as_none():
    view = last_view(list[Line], '[{"name": 1, "amount": [], "unit": "bag", "due": {}}, [], 3,')
    assert (view[0].name, view[0].amount, view[0].unit, view[0].due) == (None,) * 4
    assert (view[1], view[2], view[3], view[-4]) == (None,) * 4
    assert last_view(Line, "[1,") is None


def test_a_view_is_read_only_and_has_only_the_fields():
    view = last_view(list[Line], '[{"name": "a", "nme": "b"')
    with pytest.raises(AttributeError, match="nme"):
        _ = view[0].nme
    with pytest.raises(AttributeError):
        view[0].name = "b"
    with pytest.raises(TypeError):
        view[0] = None


class Totals(TypedDict):
    net: Decimal


class Point(NamedTuple):
    x: float
    y: float


def test_mappings_tuples_and_dict_schemas():
    assert last_view(Totals, '{"net": 1.50,') == {"net": Decimal("1.50")}
    assert last_view(Totals, "{")["net"] is None
    assert last_view(list[Point], "[[1, 2.5,")[0].y == 2.5
    assert last_view(pydantic.RootModel[list[Decimal]], "[0.1,").root == [Decimal("0.1")]
    assert last_view({"type": "object"}, '{"a": ["b')["a"][0] == "b"
    assert last_view(str, '"ab') == "ab"
    by_day = last_view(dict[datetime.date, int], '{"2027-01-02": 3,')
    assert by_day[datetime.date(2027, 1, 2)] == 3
    by_number = last_view(dict[int, Unit], '{"7": "box",')
    assert (dict(by_number), 7 in by_number, by_number.get(8, "no")) == ({7: Unit.BOX}, True, "no")


def test_collections_behave_as_their_kind_does():
    view = last_view(Any, '{"a": [1, 2, 3, "x')
    assert (isinstance(view, Mapping), isinstance(view["a"], Sequence)) == (True, True)
    assert (view["a"][1:3], list(reversed(view["a"]))) == ([2, 3], ["x", 3, 2, 1])
    match view:
        case {"a": [first, *_, last]}:
            assert (first, last, repr(view)) == (1, "x", "{'a': [1, 2, 3, 'x']}")
        case _:
            pytest.fail("no match")


@attrs.frozen
class Ratio:
    kind: Literal["ratio"]
    amount: float
    of: str = ""


@attrs.frozen
class Money:
    kind: Literal["money"]
    amount: Decimal


def test_a_tag_picks_the_branch_from_the_moment_that_it_arrives():
    text = '[{"amount": 0.10, "kind": "money"}, {"kind": "ratio", "amount": 0.10}]'
    seen = [view for view in views(list[Ratio | Money], text) if view]
    assert changes(repr(view[0].amount) for view in seen) == ["None", "Decimal('0.10')"]
    assert (type(seen[-1][1].amount), seen[-1][0].of) == (float, None)


def test_a_wrapper_is_not_in_the_view():
    rewrite = Model("openai-chat", "m", api_key="k").request("x", schema=list[Line]).rewrite
    assert last_view(list[Line], '{"value": [{"name": "a', rewrite=rewrite)[0].name == "a"


@given(json_texts().map(lambda text: f'{{"a": 1, "b": {text}, "a": {text}, "c": "x", "a": 2}}'))
def test_a_view_read_late_shows_its_own_moment(text):
    for partial in reversed(list(filter(None, map(PartialParser().feed, text)))):
        assert partial.view == partial.value
        assert len(partial.view) == len(partial.value)


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_partial_keeps_its_view(copier):
    result = run(ObjectStream(list[Line], dialect="text"), [b'[{"name": "a', b'b"}, {'])
    partial = result.of(Partial)[0]
    assert (copier(partial), copier(partial).view[-1].name) == (partial, "a")


def test_a_step_copies_nothing():
    text = json.dumps({"rows": [{"name": "a"}] * 5000})[:-4]
    result = run(ObjectStream(dict[str, list[Line]], dialect="text"), [text], "receive_event")
    (partial,) = result.of(Partial)
    assert partial.view["rows"][1].name == "a"
    tracemalloc.start()
    names = [partial.view["rows"][at].name for at in (0, -1)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (names, peak < 10_000) == (["a", "a"], True)


CHECKERS = {"mypy": ["--follow-imports=silent"], "pyright": ["--pythonpath", sys.executable]}


@pytest.mark.slow
@pytest.mark.parametrize("checker", CHECKERS)
def test_a_misspelt_field_fails_the_type_checker(checker):
    sample = Path(__file__).with_name("typed_views.py")
    result = subprocess.run(
        [sys.executable, "-m", checker, *CHECKERS[checker], str(sample)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},  # No check for a newer version.
        capture_output=True,
        text=True,
    )
    errors = [line for line in result.stdout.splitlines() if " error: " in line]
    lines = enumerate(sample.read_text().splitlines(), 1)
    misspelt = {number for number, line in lines if line.endswith("# misspelt")}
    assert {int(error.split(":")[1]) for error in errors} == misspelt, result.stdout


class Priced(msgspec.Struct):
    amount: Decimal


@pytest.mark.parametrize("schema", [Priced, ModelLine])
def test_a_decimal_in_quotes_shows_when_it_is_whole_though_nothing_follows(schema):
    result = run(ObjectStream(schema, dialect="text"), '{"amount": "12.50"}', "receive_event")
    assert [partial.view.amount for partial in result.of(Partial)] == [None, Decimal("12.50")]


def test_a_mapping_has_a_key_only_in_its_declared_type():
    result = run(ObjectStream(dict[int, str], dialect="text"), b'{"1": "a"}')
    view = result.of(Partial)[-1].view
    assert (view[1], view["1"], "1" in view) == ("a", None, False)


@pytest.mark.parametrize("others", [0, 3, 20])
def test_an_open_object_shows_the_last_of_a_repeated_key(others):
    filler = "".join(f'"k{number}": 0, ' for number in range(others))
    parser = PartialParser()
    earlier = parser.feed(f'{{"a": 1, {filler}"b": "x')
    later = parser.feed('", "a": 2, "c": "y')
    assert (later.view["a"], earlier.view["a"], earlier.view["c"]) == (2, 1, None)
