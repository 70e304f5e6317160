"""Tool parameters as servers take them, and patterns as llama.cpp's grammars do."""

import contextlib
import copy
import itertools
import json
import re
from dataclasses import dataclass

import jsonschema
import pydantic
import pytest

from streamfold import MisuseError, SchemaValidationError
from streamfold.dialects import _subsets
from streamfold.schema import Subset, as_schema, rewrite_schema, tool_schema, validate_arguments
from streamfold.schema._internal import outline
from tests.schema.support import CLOSED, read, record

INT, STR = {"type": "integer"}, {"type": "string"}
GRAMMAR = Subset(anchored_patterns=True)


@dataclass
class Place:
    city: str
    floor: int = 3
    note: str | None = "none"


class Trip(pydantic.BaseModel):
    to: Place = pydantic.Field(description="Where.")
    span: tuple[int, str]
    next: "Trip | None" = None


def sent(spec, **options):
    return tool_schema(as_schema(spec).json_schema(), **options).json_schema


def test_references_are_inlined_unless_they_recur():
    schema = sent(Trip)
    assert schema["type"] == schema["properties"]["to"]["type"] == "object"
    assert schema["properties"]["to"]["description"] == "Where."
    assert schema["properties"]["next"]["anyOf"][0] == {"$ref": "#/$defs/Trip"}
    inner = {"to": {"city": "a"}, "span": [1, "b"]}
    assert read(schema, inner | {"next": inner})


def test_inlining_does_not_double_without_end():
    below = [{"$ref": f"#/$defs/d{number + 1}"} for number in range(40)]
    definitions = {f"d{number}": record(a=ref, b=ref) for number, ref in enumerate(below)}
    schema = record(a=below[0]) | {"$defs": definitions | {"d40": INT}}
    assert len(json.dumps(tool_schema(schema).json_schema)) < 1_000_000


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        ({"prefixItems": [INT, STR], "maxItems": 2}, {"items": {"anyOf": [INT, STR]}}),
        ({"prefixItems": [INT, INT], "items": False}, {"items": INT, "maxItems": 2}),
        ({"items": [INT], "additionalItems": False}, {"prefixItems": [INT], "items": INT}),
        ({"prefixItems": [INT]}, {"items": {}}),
        ({}, {"items": {}}),
        ({"prefixItems": [INT], "items": STR}, {"items": STR}),
        ({"prefixItems": [INT, False], "maxItems": 2}, {"items": INT}),
        ({"prefixItems": [INT, True], "maxItems": 2}, {"items": {}}),
    ],
)
def test_every_array_has_items(array, wanted):
    found = tool_schema(record(a={"type": "array", **array})).json_schema["properties"]["a"]
    assert found | wanted == found


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
@pytest.mark.parametrize("root", [{}, {"type": "object"}])
def test_a_root_union_becomes_one_object(keyword, root):
    file = record(["kind", "path"], kind={"const": "file"}, path=STR)
    link = record(["kind", "url"], kind={"const": "link"}, url=STR, depth=INT)
    rewrite = tool_schema(root | {keyword: [file, link]}, CLOSED, strict=True)
    assert rewrite.json_schema == record(
        ["kind"], kind=STR | {"enum": ["file", "link"]}, path=STR, url=STR, depth=INT
    ) | {"description": 'Give kind="file", path; or kind="link", url, optionally depth.'}
    assert (rewrite.wrapper, rewrite.reason) == (None, "the root is a union")


def test_a_root_that_is_no_object_is_refused():
    assert tool_schema({}).json_schema == {"type": "object", "properties": {}}
    with pytest.raises(MisuseError, match="must be an object"):
        tool_schema({"type": "array"})


def test_a_strict_tools_nulls_are_undone():
    rewrite = tool_schema(as_schema(Place).json_schema(), CLOSED, strict=True)
    assert (rewrite.strict, rewrite.json_schema["required"]) == (True, ["city", "floor", "note"])
    text = '{"city": "a", "floor": null, "note": null}'
    assert validate_arguments(Place, text) == Place("a", 3, None)
    assert validate_arguments(Trip, f'{{"to": {text}, "span": [1, ""]}}').to == Place("a", 3, None)
    assert validate_arguments(record(a=INT), '{"a": null}') == {}
    with pytest.raises(SchemaValidationError, match=r"^city: expected a string, got null$"):
        validate_arguments(Place, '{"city": null, "floor": null}')


def spelled(pattern):
    return rewrite_schema(STR | {"pattern": pattern}, GRAMMAR).json_schema


@pytest.mark.parametrize(
    "pattern",
    [
        *("a", "^a", "1$", "^a|1$", "(^a$)|(^1+$)", r"\d{2}", r"^(?:a|-)+?\.$", r"\Aa\Z", "^$"),
        *(r"^[\w\-]\s?$", r"^[^a1]*$", r"^\S\D$", r"^(?P<x>a)\-", r"^é+\$?$", "^[-a]$", "^[^-a]$"),
        *("^.+1", "(a|1)(-|é)"),
    ],
)
def test_a_pattern_keeps_its_meaning(pattern):
    new = spelled(pattern)["pattern"]
    assert re.fullmatch(r"\^.*\$", new)
    assert not re.search(r"\(\?|\\[dwsDWS-]", new.replace("\\\\", ""))
    for size in range(4):
        for text in map("".join, itertools.product("a1-. é", repeat=size)):
            assert bool(re.search(new, text)) == bool(re.search(pattern, text, re.ASCII)), text


@pytest.mark.parametrize(
    "pattern", ["a(?=b)", "(?i)a", r"(a)\1", r"\ba", "(^a|b)c", r"\p{L}", 'a"', "a{5000}", "[ -~]"]
)
def test_a_pattern_that_no_grammar_reads_is_only_described(pattern):
    assert spelled(pattern) == STR | {"description": f"pattern: {json.dumps(pattern)}"}


def test_a_tools_patterns_are_spelled_too():
    schema = tool_schema(record(pattern=STR | {"pattern": r"^\d$"}), GRAMMAR).json_schema
    assert schema["properties"]["pattern"]["pattern"] == "^[0-9]$"


SUBSETS = [Subset(), GRAMMAR, _subsets.OPENAI, _subsets.ANTHROPIC, _subsets.GEMINI]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (None, {}),
        (True, {}),
        ({"type": None, "description": None, "default": None}, {"default": None}),
        ({"type": "object", "properties": None, "required": None}, {"type": "object"}),
        ({"type": "object", "properties": []}, {"type": "object"}),
        ({"type": "array", "items": None}, {"type": "array", "items": {}}),
        (STR | {"enum": []}, STR),
        ({"type": "STRING", "nullable": True}, {"type": ["string", "null"]}),
        ({"type": "float"}, {"type": "number"}),
        ({"type": "any"}, {}),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
        (
            record(b=INT | {"required": True}, c=INT | {"required": False}),
            record("b", b=INT, c=INT),
        ),
        (record("bb"), record("b", b={})),
        ({"$ref": "#/$defs/Gone"}, {"description": '$ref: "#/$defs/Gone"'}),
    ],
)
@pytest.mark.parametrize("subset", SUBSETS)
def test_the_slips_of_mcp_servers_are_mended(given, wanted, subset):
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", **record(a=given)}
    assert tool_schema(schema, subset).json_schema == record(a=wanted)
    jsonschema.Draft202012Validator.check_schema(
        tool_schema(schema, subset, strict=True).json_schema
    )


@pytest.mark.parametrize("pattern", ["^(?!-)a", r"^\p{L}+$", "(?<year>a)"])
@pytest.mark.parametrize("strict", [False, True])
def test_a_pattern_that_openai_refuses_is_only_described(pattern, strict):
    schema = record("a", a=STR | {"pattern": pattern})
    sent = tool_schema(schema, _subsets.OPENAI, strict=strict).json_schema["properties"]["a"]
    assert sent == STR | {"description": f"pattern: {json.dumps(pattern)}"}
    keyed = record(a={"patternProperties": {pattern: INT}, "additionalProperties": False})
    sent = tool_schema(keyed, _subsets.OPENAI, strict=strict).json_schema["properties"]["a"]
    assert [*sent] == ["description"]
    assert tool_schema(schema).json_schema == schema


def test_so_is_an_enum_with_a_line_break():
    sent = rewrite_schema(record("a", a={"enum": ["1\n2"]}), _subsets.OPENAI).json_schema
    assert sent["properties"]["a"] == STR | {"description": r'enum: ["1\n2"]'}


def test_an_intersection_of_closed_objects_keeps_all_their_keys():
    closed = {"additionalProperties": False}
    schema = {"allOf": [record("a", a=INT) | closed, record(b=STR) | closed]}
    assert tool_schema(schema).json_schema == record("a", a=INT, b=STR) | closed


def test_what_cannot_be_mended_is_the_servers_to_judge():
    rewrite = tool_schema(record(a={"enum": "a"}), CLOSED, strict=True)
    assert rewrite.json_schema == record(a={"enum": "a"})
    assert rewrite.reason == 'it has a malformed "enum"'


EVERY_LOOSENING = Subset(anchored_patterns=True, local_grammar=True, max_list_items=2)
FULL = record(
    "a",
    a={"oneOf": [record(k={"const": 1, "default": 1}), {"$ref": "#/$defs/b"}]},
    b={"type": "array", "prefixItems": [INT], "items": STR, "minItems": 1, "maxItems": 3},
    c={"allOf": [STR | {"pattern": "a", "format": "date", "description": "C."}, {"maxLength": 9}]},
    d={"type": "object", "patternProperties": {"a": INT}, "additionalProperties": False},
) | {
    "$defs": {"b": record(k={"enum": [2]}, n=INT | {"multipleOf": 2})},
    "dependencies": {"a": ["b"]},
}


@pytest.mark.parametrize("junk", [None, True, 0, -1.5, " ", "(", [], [None], [[]], {}, {"a": 1}])
def test_no_damage_raises_anything_but_misuse(junk):
    schema = copy.deepcopy(FULL)
    holders = [schema]
    for holder in holders:
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            whole, holder[key] = holder[key], junk
            holders += [whole] if isinstance(whole, dict | list) else []
            with contextlib.suppress(MisuseError):
                assert rewrite_schema(schema, _subsets.OPENAI).json_schema
                assert tool_schema(schema, _subsets.GEMINI, strict=True).json_schema
                assert tool_schema(schema, EVERY_LOOSENING).json_schema
                outline(rewrite_schema(schema, EVERY_LOOSENING).json_schema)
            holder[key] = whole


@pytest.mark.slow
@pytest.mark.parametrize("keyword", ["anyOf", "allOf", "prefixItems"])
def test_references_that_double_end_quickly(keyword):
    below = [{"$ref": f"#/$defs/d{number + 1}", "minItems": 1} for number in range(60)]
    definitions = {f"d{number}": {keyword: [ref, ref]} for number, ref in enumerate(below)}
    schema = record(a=below[0]) | {"$defs": definitions | {"d60": INT}}
    assert len(json.dumps(rewrite_schema(schema, _subsets.OPENAI).json_schema)) < 1_000_000
