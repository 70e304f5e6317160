"""`fail_fast` stops at the first certain fault, and never stops a valid answer."""

import json
from decimal import Decimal
from typing import Annotated, Any, Literal

import attrs
import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfold import InvalidJSONError, Item, Model, ObjectStream, SchemaValidationError
from tests.support.feeding import cuts_of, run
from tests.support.wire import call_chunk, chat, sse


@attrs.frozen
class Row:
    a: int
    b: Literal["x", "y"] = "x"


@attrs.frozen
class Table:
    a: list[Row] = attrs.field(validator=attrs.validators.max_len(2))


class Lax(pydantic.BaseModel):
    a: int
    b: bool | Literal["x"] = False


class Mended(pydantic.BaseModel):
    a: Annotated[list[int], pydantic.BeforeValidator(lambda a: a if type(a) is list else [a])]


def stop_of(schema, text, **options):
    """What had been written when the stream ended, and the error."""
    stream = ObjectStream(schema, dialect="text", fail_fast=True, **options)
    done = run(stream, text, "receive_event").last
    return done.text, getattr(done, "error", None)


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ('{"a": [{"a": [', ("a", 0, "a")),
        ('{"a": [{"a": 1, "b": "z"', ("a", 0, "b")),
        ('{"a": [{"b": "x"}', ("a", 0, "a")),
        ('{"a": [{"a": 1}, {"a": 2}, {', ("a", 2)),
        ('[{"', ()),
        ('<think>{"a": 1}</think>\n```json\n{"a": "', ("a",)),
        ('<think></think>Here it is:\n{"a": true', ("a",)),
    ],
)
def test_it_stops_at_the_character_that_settles_it(written, path):
    text, error = stop_of(Table, written + " and much more")
    assert (text, type(error), error.issues[0].path) == (written, SchemaValidationError, path)


@pytest.mark.parametrize(
    ("schema", "written"),
    [(Row, '{"a": 1,}'), (Row, "{'"), (list[int], "[1, 2,,"), (Row, '{"a": 1}\n{"a": 2}\n')],
)
def test_bad_syntax_or_a_rival_stops_it(schema, written):
    text, error = stop_of(schema, written + " and much more")
    assert (text, type(error)) == (written, InvalidJSONError)


def test_it_stops_a_call_and_keeps_the_items_before_the_fault():
    stream = ObjectStream(Table, dialect="openai-chat", tool="t", watch="a[*]", fail_fast=True)
    stream.receive_data(sse(call_chunk('{"a": [{"a": 1}, {"a": "', "t")))
    *events, done = stream.events()
    assert (stream.finished, done.error.issues[0].path) == (True, ("a", 1, "a"))
    assert [event.value for event in events if isinstance(event, Item)] == [Row(1)]


@pytest.mark.parametrize(
    "lead",
    [
        'A draft:\n```json\n{"a": "x"}\n```\nNo.</think>',
        'Hm.\n{"a": 1,}\n</think>',
        '{"a": 2}\nOr:\n{"a": 3}\n</think>',
        "[1]\n",
    ],
)
def test_it_waits_while_the_text_may_be_reasoning_or_a_citation(lead):
    text = lead + '{"a": 1}'
    assert stop_of(Row, text) == (text, None)


def test_the_bound_of_a_msgspec_set_counts_what_is_left_of_it():
    class Tagged(msgspec.Struct):
        tags: Annotated[set[int], msgspec.Meta(max_length=1)]

    assert stop_of(Tagged, '{"tags": [1, 1]}') == ('{"tags": [1, 1]}', None)


def test_a_repeated_key_cannot_make_good_a_misfit():
    assert not run(ObjectStream(Row, dialect="text"), b'{"a": "x", "a": 1}').last.valid
    assert run(ObjectStream(Row, dialect="text"), b'{"a": 2, "a": 1}').last.value == Row(1)


SCHEMAS = [Any, Row, Table, Lax, Mended, list[int], list[Row] | Row, dict[str, Decimal], int]
leaves = st.sampled_from([1, 1, 2.0, 0.5, "1", "x", "true", True, None]).map(json.dumps)
members = st.tuples(st.sampled_from(['"a":', '"a":', '"b":']), st.deferred(lambda: values))
objects = st.lists(members.map("".join), max_size=2).map(lambda each: f"{{{','.join(each)}}}")
arrays = st.lists(st.deferred(lambda: values), max_size=3).map(lambda each: f"[{','.join(each)}]")
values = leaves | objects | arrays
WRAPPINGS = [
    "@",
    "```json\n@\n```",
    "[1, 2] and {these} say:\n@",
    '"Sure", [Note] [1 of 2]\n@',
    "12\n@",
    '<think>{"a": []}</think>@',
    'Hm.\n{"a": {}}\n</think>@',
    "[1]\n@",
]


@pytest.mark.slow
@settings(max_examples=40)
@given(objects | values, st.sampled_from(WRAPPINGS), st.booleans(), st.data())
def test_it_never_changes_the_verdict(value, wrapping, is_rewritten, data):
    model = Model("openai-chat", "m", api_key="k")
    for schema in SCHEMAS:
        rewrite = model.request("x", schema=schema).rewrite if is_rewritten else None
        text = f'{{"value": {value}}}' if rewrite and rewrite.wrapper else value
        body = chat(*data.draw(cuts_of(wrapping.replace("@", text))))
        patient, hasty = (
            run(
                ObjectStream(schema, dialect="openai-chat", rewrite=rewrite, fail_fast=f), body
            ).last
            for f in (False, True)
        )
        assert hasty == patient if patient.valid else not hasty.valid
