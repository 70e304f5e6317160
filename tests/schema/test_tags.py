"""A model is told to write a union's tag, and an answer without one is not guessed at."""

import dataclasses
import enum
import json
from typing import Annotated, Literal

import attrs
import pydantic
import pytest

from streamfold.dialects import _subsets
from streamfold.schema import Subset, as_schema, rewrite_schema, tool_schema
from tests.schema.support import CLOSED, issues, read, record

SUBSETS = [Subset(), Subset(object_root=True), CLOSED, _subsets.ANTHROPIC, _subsets.GEMINI]
Kind = enum.Enum("Kind", {"YES": "yes", "NO": "no"})
INT = {"type": "integer"}


def make(style, name, **fields):
    """A class with an `id`, and with these pairs of a type and a default."""
    if style == "pydantic":
        return pydantic.create_model(name, id=int, **fields)
    if style == "attrs":
        members = {key: attrs.field(type=t, default=d) for key, (t, d) in fields.items()}
        return attrs.make_class(name, {"id": attrs.field(type=int), **members})
    return dataclasses.make_dataclass(name, [("id", int), *((k, *v) for k, v in fields.items())])


@pytest.fixture(params=["pydantic", "attrs", "dataclass"])
def style(request):
    return request.param


@pytest.fixture(
    params=[
        [(Literal["yes"], "yes"), (Literal["no"], "no")],
        [(Literal[1], 1), (Literal[2], 2)],
        [(Literal["yes", "ok"], "yes"), (Literal["no", "never"], "no")],
        [(Literal[Kind.YES], Kind.YES), (Literal[Kind.NO], Kind.NO)],
        [(Literal["yes"] | None, None), (Literal["no"] | None, None)],
    ]
)
def pair(request, style):
    approve, reject = request.param
    return make(style, "Approve", kind=approve), make(style, "Reject", kind=reject)


@pytest.mark.parametrize("subset", SUBSETS)
def test_a_tag_is_required_in_every_subset(pair, subset):
    for hint in (pair[0] | pair[1], list[pair[0]] | list[pair[1]]):
        sent = rewrite_schema(as_schema(hint).json_schema(), subset).json_schema
        for name in ("Approve", "Reject"):
            assert sent["$defs"][name]["required"] == ["id", "kind"]


def test_an_answer_without_its_tag_is_not_guessed_at(pair):
    approve, reject = pair
    message = "is required to tell Approve from Reject"
    assert issues(approve | reject, '{"id": 1}') == [(("kind",), message)]
    assert issues(list[approve] | list[reject], '[{"id": 1}]') == [((0, "kind"), message)]
    assert issues(dict[str, approve | reject | None], '{"a": {"id": 1}}')[0][0] == ("a", "kind")


def test_nor_is_one_whose_tags_have_different_names(style):
    approve = make(style, "Approve", approved=(Literal[True], True))
    reject = make(style, "Reject", rejected=(Literal[True], True))
    assert issues(approve | reject, '{"id": 1}')[0][0] == ("approved",)
    assert type(read(approve | reject, {"id": 1, "rejected": True})) is reject


def test_an_answer_with_one_reading_needs_no_tag(style):
    approve = make(style, "Approve", kind=(Literal["yes"], "yes"))
    reject = make(style, "Reject", kind=(Literal["no"], "no"), reason=(str, ""))
    assert type(read(approve | reject, {"id": 1, "reason": "late"})) is reject
    assert type(read(approve | None, {"id": 1})) is approve
    assert [type(x) for x in read(tuple[approve, reject], [{"id": 1}] * 2)] == [approve, reject]


def test_a_users_discriminator_may_do_without_the_tag():
    approve = make("pydantic", "Approve", kind=(Literal["yes"], "yes"))
    reject = make("pydantic", "Reject", kind=(Literal["no"], "no"))
    either = Annotated[approve, pydantic.Tag("yes")] | Annotated[reject, pydantic.Tag("no")]
    hint = Annotated[either, pydantic.Discriminator(lambda value: value.get("kind", "no"))]
    assert type(read(hint, {"id": 1})) is reject


def test_a_tool_requires_its_tags(pair):
    holder = dataclasses.make_dataclass("Holder", [("verdict", pair[0] | pair[1])])
    sent = tool_schema(as_schema(holder).json_schema()).json_schema
    assert [each["required"] for each in sent["properties"]["verdict"]["anyOf"]] == [
        ["id", "kind"]
    ] * 2


def test_nothing_but_the_tag_changes_in_a_dict():
    def branch(label, required=()):
        return record(required, kind={"const": label}, mood={"enum": [label]}, id=INT)

    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "x-note": 1}
    sent = rewrite_schema(schema | {"oneOf": [branch("a"), branch("b")]}, Subset()).json_schema
    assert sent == schema | {"oneOf": [branch("a", ["kind"]), branch("b", ["kind"])]}


def test_a_constant_that_is_no_tag_can_still_be_left_out():
    schema = record(force={"const": True})
    assert rewrite_schema(schema, Subset()).json_schema == schema
    assert json.loads(rewrite_schema(schema, CLOSED).restore('{"force": null}')) == {}


@pytest.mark.parametrize("subset", SUBSETS)
def test_a_defaulted_member_that_holds_the_tag_is_required_too(pair, style, subset):
    yes, no = (make(style, f"With{inner.__name__}", verdict=(inner | None, None)) for inner in pair)
    sent = rewrite_schema(as_schema(yes | no).json_schema(), subset).json_schema
    for name in ("Approve", "Reject"):
        assert sent["$defs"][name]["required"] == ["id", "kind"]
        assert sent["$defs"][f"With{name}"]["required"] == ["id", "verdict"]
    message = "is required to tell WithApprove from WithReject"
    assert issues(yes | no, '{"id": 1}') == [(("verdict",), message)]
    assert issues(yes | no, '{"id": 1, "verdict": {"id": 2}}')[0][0] == ("verdict", "kind")
