import datetime as dt
from typing import Annotated, Any, Literal
from uuid import UUID

import attrs
import msgspec
import pydantic
import pytest

from streamfold.schema import Subset, as_schema, outline_of, rewrite_schema
from tests.schema.support import CLOSED


@attrs.frozen
class Ticket:
    title: str
    priority: Literal["low", "urgent"]
    size: int = 0
    owner: str | None = None
    related: "list[Ticket]" = attrs.Factory(list)


@attrs.frozen
class Choice:
    kind: Literal["choice"]
    value: Literal["yes", "no"] = "no"


@attrs.frozen
class Comment:
    kind: Literal["comment", 2]
    value: str | None


def outline(hint, subset=None):
    schema = as_schema(hint)
    return outline_of(schema, subset and rewrite_schema(schema.json_schema(), subset))


@pytest.mark.parametrize("hint", [Any, str, list[int], dict[str, Any], Literal[1]])
def test_no_advice(hint):
    assert outline(hint) is None


@pytest.mark.parametrize(
    "hint",
    [Literal["a"], dt.date | None, dt.datetime, UUID, Annotated[dt.time, msgspec.Meta(tz=False)]],
)
def test_labels_are_held_back_in_every_library(hint):
    for cls in (
        attrs.make_class("One", {"x": attrs.field(type=hint)}),
        pydantic.create_model("One", x=hint),
    ):
        assert outline(cls).child("x").whole


def test_a_structs_times_are_held_back():
    cls = msgspec.defstruct("One", [("x", list[dt.datetime | None])])
    assert outline(cls).child("x").child(0).whole


def test_through_containers_and_recursion():
    root = outline(dict[str, tuple[str, Ticket]])
    assert root.child("a").child(0) is None
    ticket = root.child("a").child(1)
    assert ticket.child("related").child(7) is ticket
    assert ticket.child("priority").whole
    assert [ticket.child(key) for key in ("title", "size", "unknown", 0)] == [None] * 4


def test_only_nulls_that_the_rewrite_allowed_are_absent():
    ticket = outline(list[Ticket], CLOSED).child(0)
    assert not ticket.absent
    assert ticket.child("size").absent
    assert ticket.child("related").absent
    assert not ticket.child("related").child(0).absent
    assert ticket.child("owner") is None
    assert outline(Ticket, Subset(closed_objects=True)).child("size") is None


def test_a_tag_settles_a_union():
    either = outline(Choice | Comment, CLOSED)
    assert (either.child("value").whole, either.child("value").absent) == (True, True)
    assert either.after("kind", "choice").child("value").whole
    assert either.after("kind", "comment").child("value") is None
    assert either.after("kind", 2.0).child("value") is None
    assert either.after("kind", "other") is either
    assert either.after("unknown", None) is either


def test_outlines_are_cached():
    assert outline(Ticket, CLOSED) is outline(Ticket, CLOSED)


def test_a_label_under_a_pattern_of_keys_is_held_back():
    key = Annotated[str, pydantic.StringConstraints(pattern="^k")]
    for spec in (
        dict[key, Literal["low", "urgent"]],
        {"patternProperties": {"^k": {"const": "a"}}},
    ):
        assert outline_of(as_schema(spec)).child("k1").whole
