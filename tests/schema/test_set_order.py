"""A schema has the same bytes in every process, so sets are written in one order."""

import dataclasses
import json
import string
from typing import Annotated, Any

import attrs
import msgspec
import pydantic
import pytest

from streamfold import Model, ToolOutput
from streamfold.schema import as_schema

# No hash seed is likely to put 26 strings in order by chance.
ORDERED = list(string.ascii_lowercase)
LETTERS = frozenset(ORDERED)


@dataclasses.dataclass(frozen=True)
class Holder:
    letters: frozenset[str] = LETTERS


def properties(cls):
    schema = as_schema(cls).json_schema()
    return schema.get("$defs", {}).get(cls.__name__, schema)["properties"]


@pytest.mark.parametrize(
    ("options", "listed"),
    [
        (set(LETTERS), ORDERED),
        (LETTERS, ORDERED),
        ({"b", 10, None, 9, "a"}, [9, 10, "a", "b", None]),
        (["b", "a"], ["b", "a"]),
        ({"b": 1, "a": 2}, ["b", "a"]),
    ],
)
def test_the_options_of_an_attrs_validator(options, listed):
    @attrs.define
    class Row:
        letter: Any = attrs.field(validator=attrs.validators.in_(options))

    assert properties(Row)["letter"]["enum"] == listed


def test_the_examples_of_a_standard_type():
    @dataclasses.dataclass
    class Row:
        some: Any = dataclasses.field(metadata={"examples": [LETTERS, Holder(), object()]})

    assert properties(Row)["some"]["examples"] == [ORDERED, {"letters": ORDERED}, "object"]


def test_pydantic_defaults_and_notes():
    class Inner(pydantic.BaseModel):
        letters: frozenset[str] = pydantic.Field(LETTERS, alias="Letters")

    class Row(pydantic.BaseModel, json_schema_extra={"examples": [{"mixed": LETTERS}]}):
        mixed: frozenset[Any] = LETTERS | {1}
        nested: dict[int, list[frozenset[str]]] = {1: [LETTERS]}
        inner: Inner = Inner()
        shown: set[str] = pydantic.Field(alias="Shown", examples=[LETTERS, ["b", "a"]])
        listed: str = pydantic.Field(json_schema_extra={"enum": LETTERS})

    found = properties(Row)
    assert found["mixed"]["default"] == [1, *ORDERED]
    assert found["nested"]["default"] == {"1": [ORDERED]}
    assert found["inner"]["default"] == {"Letters": ORDERED}
    assert found["Shown"]["examples"] == [ORDERED, ["b", "a"]]
    assert found["listed"]["enum"] == ORDERED
    assert as_schema(Row).json_schema()["examples"] == [{"mixed": ORDERED}]


def test_msgspec_defaults_and_examples():
    class Inner(msgspec.Struct, frozen=True, rename="upper"):
        letters: frozenset[str] = LETTERS

    class Row(msgspec.Struct):
        shown: Annotated[set[str], msgspec.Meta(examples=[LETTERS])]
        inner: Inner = Inner()
        holder: Holder = Holder()

    found = properties(Row)
    assert found["shown"]["examples"] == [ORDERED]
    assert found["inner"]["default"] == {"LETTERS": ORDERED}
    definitions = as_schema(Row).json_schema()["$defs"]
    assert definitions["Inner"]["properties"]["LETTERS"]["default"] == ORDERED
    assert definitions["Holder"]["properties"]["letters"]["default"] == ORDERED


class PydanticHolder(pydantic.BaseModel):
    letters: frozenset[str] = LETTERS


@pytest.mark.parametrize("output", [{"letters": set(LETTERS)}, Holder(), PydanticHolder()])
def test_a_set_in_a_tools_result(output):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    asked = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": [call]}]
    model = Model("openai-chat", "m", base_url="http://127.0.0.1")
    sent = json.loads(model.request([*asked, ToolOutput("c", output)]).body)
    assert json.loads(sent["messages"][-1]["content"]) == {"letters": ORDERED}
