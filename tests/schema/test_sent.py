"""What is sent for the corners of JSON Schema: old drafts, conditions, `false` and references."""

import json
import warnings

import pytest

from streamfold import MisuseError, SchemaValidationError
from streamfold.dialects._subsets import ANTHROPIC, GEMINI, OPENAI
from streamfold.schema import Subset, as_schema, rewrite_schema, schema_at, tool_schema
from tests.schema.support import read, record

INT, STR, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}
NULLABLE = {"type": ["integer", "null"]}
ANY = {"type": ["string", "number", "boolean", "null", "object", "array"]}
CLOSING = {"additionalProperties": False}
LOCAL = Subset(anchored_patterns=True, local_grammar=True)
PLAIN = Subset(ref_siblings=False)
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
REF = {"$ref": "#/$defs/d"}
AHEAD = {"pattern": "^(?=a)"}


def sent_member(schema, subset, **beside):
    rewrite = rewrite_schema(record("a", a=schema) | beside, subset)
    assert rewrite.reason is None
    return rewrite.json_schema["properties"]["a"]


# Closing an object

NEEDS_X = record("x", x=INT)


@pytest.mark.parametrize(
    "condition",
    [
        {"dependencies": {"a": {"oneOf": [record(a={"const": 1}), NEEDS_X]}}},
        {"dependentSchemas": {"a": {"allOf": [REF]}}},
        {"dependentRequired": {"a": ["x"]}},
        {"dependentRequired": {"x": ["a"]}},
        {"if": record("a"), "then": {"if": {}, "else": REF}},
        {"if": record("a"), "then": {"patternProperties": {"^x": INT}}},
        {"allOf": [{"if": record("a"), "then": NEEDS_X}, {"if": record("b"), "then": {}}]},
        {"if": record("a"), "then": record(b=NEEDS_X)},
        {"if": record("a"), "then": record(c={"items": NEEDS_X})},
    ],
)
@pytest.mark.parametrize("subset", [OPENAI, ANTHROPIC])
def test_an_object_is_not_closed_against_a_key_that_a_condition_names(condition, subset):
    schema = record(a=INT, b=record(y=INT), c={"items": record(y=INT)}) | condition
    rewrite = rewrite_schema(schema | {"$defs": {"d": NEEDS_X}}, subset)
    assert rewrite.reason.endswith("has keys that only a condition names")


@pytest.mark.parametrize(
    "keywords",
    [
        {"dependencies": {"a": {"oneOf": [record("b"), record(x=False)]}}},
        {"dependencies": {"a": NEEDS_X}, **CLOSING},
        {"not": record("x")},
        {"minProperties": 2, "maxProperties": 2},
        {"unevaluatedProperties": False},
    ],
)
def test_other_conditions_leave_it_strict(keywords):
    assert rewrite_schema(record(a=INT, b=INT) | keywords, OPENAI).strict


@pytest.mark.parametrize(
    "keywords",
    [{"minProperties": 2}, {"unevaluatedProperties": INT}, {"additionalProperties": INT}],
)
def test_an_object_that_wants_other_keys_is_not_closed(keywords):
    assert "free-form keys" in rewrite_schema(record(a=INT) | keywords, ANTHROPIC).reason


@pytest.mark.parametrize(
    "keywords",
    [
        {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"not": {"required": ["a", "b"]}},
        {"dependentRequired": {"a": ["b"]}},
        {"maxProperties": 1},
    ],
)
def test_a_nullable_key_is_not_required_where_its_presence_matters(keywords):
    schema = record(a=NULLABLE, b=NULLABLE) | keywords
    assert "null from one that is left out" in rewrite_schema(schema, OPENAI).reason
    assert rewrite_schema(schema, ANTHROPIC).strict
    assert rewrite_schema(record(a=INT, b=INT) | keywords, OPENAI).strict


def test_a_tagged_union_may_require_such_a_key_in_one_branch():
    options = [record("k", k={"const": 1}, a=NULLABLE), record("ka", k={"const": 2}, a=INT)]
    assert rewrite_schema({"oneOf": options}, OPENAI).strict


def test_no_keyword_is_sent_that_would_count_a_stand_in():
    schema = record(a=INT, b=INT) | {"maxProperties": 1, "enum": [{"a": 1}]}
    sent = rewrite_schema(schema, Subset(optional_properties=False)).json_schema
    assert read(sent, {"a": 1, "b": None})


# Drafts


@pytest.mark.parametrize("draft", [DRAFT_4, DRAFT_7])
@pytest.mark.parametrize("holder", ["definitions", "components"])
def test_siblings_of_a_reference_are_ignored_in_old_drafts(draft, holder):
    inner = {"$ref": f"#/{holder}/text", "maxLength": 1, "description": "A."}
    outer = {"$ref": f"#/{holder}/inner", "type": "integer"}
    schema = draft | record("a", a=outer) | {holder: {"inner": inner, "text": STR}}
    assert read(schema, {"a": "long"})
    for rewrite in (rewrite_schema(schema, OPENAI), tool_schema(schema)):
        assert read(rewrite.json_schema, {"a": "long"})
        assert '"A."' in json.dumps(rewrite.json_schema)


def test_they_count_in_new_ones():
    sent = sent_member(REF | {"maxLength": 1}, OPENAI, **{"$defs": {"d": STR}})
    assert sent == STR | {"maxLength": 1}
    sent = tool_schema(record(a=REF | {"maxLength": 1}) | {"$defs": {"d": STR}}).json_schema
    assert sent["properties"]["a"] == {"maxLength": 1, "allOf": [STR]}


def test_a_keyword_that_the_draft_does_not_know_is_only_described():
    assert sent_member(INT | {"const": 1}, OPENAI, **DRAFT_4) == INT | {"description": "const: 1"}


def test_a_pointer_may_lead_through_an_ignored_sibling():
    schema = DRAFT_7 | {"$ref": "#/properties/a", "properties": {"a": record(b=INT)}}
    with pytest.raises(SchemaValidationError):
        schema_at(as_schema(schema), ("b",)).validate('"x"')


# Loosening


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (STR | {"not": AHEAD}, "b"),
        (STR | {"not": REF}, "b"),
        ({"oneOf": [STR | AHEAD, {"const": "b"}]}, "b"),
        ({"anyOf": [STR], "oneOf": [REF, {"const": "b"}]}, "b"),
        ({"oneOf": [{"maxLength": 5000}, {"minLength": 5001}]}, "b"),
        ({"if": AHEAD, "then": False}, "b"),
        ({"contains": AHEAD, "maxContains": 1}, ["a", "b"]),
        ({"if": record(k=AHEAD), "then": record(x=INT), "unevaluatedProperties": False}, {"x": 1}),
        ({"patternProperties": {"^(?=a)": INT}, "unevaluatedProperties": False}, {"a": 1}),
        (record(b={"not": AHEAD}, c={"$ref": "#/properties/a/properties/b/not"}), {"c": "a"}),
    ],
)
@pytest.mark.parametrize("subset", [LOCAL, Subset(anchored_patterns=True), OPENAI])
def test_a_keyword_that_goes_never_makes_the_schema_stricter(schema, value, subset):
    schema = record("a", a=schema) | {"$defs": {"d": AHEAD}}
    assert read(schema, {"a": value})
    assert read(tool_schema(schema, subset).json_schema, {"a": value})
    assert read(rewrite_schema(schema, LOCAL).json_schema, {"a": value})


def test_what_does_not_lean_on_it_stays():
    kept = {"oneOf": [INT, STR], "not": {"const": 1}, "if": INT, "then": {"minimum": 0}}
    schema = DRAFT_7 | record(a=kept | record(b=AHEAD), c={"patternProperties": {"^a": INT}})
    wanted = json.loads(json.dumps(schema))
    wanted["properties"]["a"]["properties"]["b"] = ANY | {"description": 'pattern: "^(?=a)"'}
    wanted["properties"]["c"] |= ANY
    assert rewrite_schema(schema, LOCAL).json_schema == wanted


@pytest.mark.parametrize(
    ("keyword", "kept", "described"),
    [
        ("maxLength", 1000, 2000),
        ("minLength", 1000, 1001),
        ("maxItems", 1000, 5000),
        ("minItems", 1, 5000),
        ("format", "uri", "path"),
    ],
)
def test_what_a_local_grammar_cannot_hold(keyword, kept, described):
    assert sent_member(ANY | {keyword: kept}, LOCAL) == ANY | {keyword: kept}
    note = f"{keyword}: {json.dumps(described)}"
    assert sent_member({keyword: described}, LOCAL) == ANY | {"description": note}
    assert sent_member({keyword: described}, Subset(anchored_patterns=True)) == {keyword: described}


def bounded(most, items=INT):
    return {"type": "array", "items": items, "maxItems": most}


@pytest.mark.parametrize(
    ("members", "kept"),
    [
        ([bounded(400), bounded(100)], [400, 100]),
        ([bounded(600), bounded(50)], [50]),
        ([bounded(400), bounded(101), bounded(3)], [3]),
        ([bounded(30, bounded(20)), bounded(3)], [3]),
        ([bounded(200, REF), bounded(3)], [3]),
        ([bounded(10, bounded(10, bounded(10))), bounded(1)], [1]),
    ],
)
def test_list_bounds_count_together(members, kept):
    schema = record(**{f"k{index}": each for index, each in enumerate(members)})
    schema["$defs"] = {"d": record(a=INT, b=INT, c=REF, d=INT)}
    sent = rewrite_schema(schema, Subset(max_list_items=500)).json_schema["properties"]
    assert [each["maxItems"] for each in sent.values() if "maxItems" in each] == kept


def test_a_quote_is_no_literal_for_openai():
    assert sent_member({"enum": ['5"', "6"]}, OPENAI) == STR | {
        "description": r'enum: ["5\"", "6"]'
    }
    assert sent_member({"enum": ["5", "6"]}, OPENAI) == STR | {"enum": ["5", "6"]}
    assert sent_member({"enum": ['5"', "\n"]}, ANTHROPIC) == STR | {"enum": ['5"', "\n"]}
    assert "has a quote" in rewrite_schema(record(**{'5"': INT}), OPENAI).reason


@pytest.mark.parametrize("pattern", ["^[[a]$", "^[a&&b]$", "^[+--]$", "^[a||b]$", "^[a~~b]$"])
def test_no_pattern_warns(pattern):
    options = [record(k=STR | {"pattern": pattern}, b=INT), record(k=STR, c=INT)]
    keyed = record(a=INT) | {"patternProperties": {pattern: INT}}
    with warnings.catch_warnings(action="error"):
        for subset in (GEMINI, LOCAL):
            assert rewrite_schema(record(a={"anyOf": options}, b=keyed), subset).strict
        rewrite = rewrite_schema({"anyOf": options}, OPENAI)
        assert json.dumps(pattern) in json.dumps(rewrite.json_schema)
        assert rewrite.restore('{"k": "zz", "c": null}') == '{"k":"zz"}'


@pytest.mark.parametrize(
    ("pattern", "spelled"),
    [
        (r"^[\x41\u00e9\t]é$", r"^[\x41\u00e9\t][é]$"),
        ("^(a{30}){30}b{900}$", "^(a{30}){30}b{900}$"),
        *[
            (each, None)
            for each in ("(a{50}){50}", "a]", "a\n", r"[\é]", "[[a]", "[a", "(a", "a)(")
        ],
        *[(each, None) for each in ("[]a]", "[^]", "a\\", "(" * 21 + "a" + ")" * 21)],
    ],
)
def test_patterns_for_a_grammar(pattern, spelled):
    assert sent_member({"pattern": pattern}, LOCAL).get("pattern") == spelled


# False

NOTHING = {"$defs": {"d": False}}


@pytest.mark.parametrize("nothing", [False, REF])
def test_false_as_a_subschema(nothing):
    row = {"type": "array", "prefixItems": [INT, nothing, STR]}
    assert sent_member(row, GEMINI, **NOTHING) == {
        "type": "array",
        "maxItems": 1,
        "prefixItems": [INT],
    }
    assert sent_member({"items": nothing}, OPENAI, **NOTHING)["maxItems"] == 0
    assert sent_member({"anyOf": [nothing, INT]}, OPENAI, **NOTHING) == INT
    assert list(sent_member(record(b=nothing, c=INT), OPENAI, **NOTHING)["properties"]) == ["c"]
    assert sent_member(record(b=nothing), GEMINI, **NOTHING) == record()
    assert read(tool_schema(record(a=row) | NOTHING).json_schema, {"a": [1]})


def test_a_root_that_allows_nothing():
    assert rewrite_schema(REF | NOTHING, OPENAI).reason == "the root allows no value"
    with pytest.raises(MisuseError, match="allow none"):
        tool_schema(REF | NOTHING)


# Required keys


@pytest.mark.parametrize("subset", [OPENAI, ANTHROPIC, GEMINI])
def test_a_branch_that_requires_a_forbidden_key_is_left_out(subset):
    options = [record("b", b=False, c=INT), record("b", c=INT) | CLOSING, INT]
    assert sent_member({"anyOf": options}, subset) == INT


@pytest.mark.parametrize(
    ("keywords", "declared"),
    [
        ({}, {}),
        ({"additionalProperties": INT}, INT),
        ({"additionalProperties": INT, "patternProperties": {"^a": STR}}, {}),
        ({"additionalProperties": INT, "patternProperties": {"^b": STR}}, INT),
    ],
)
def test_a_tool_lists_each_required_key(keywords, declared):
    schema = {"type": "object", "required": ["a"], **keywords}
    sent = tool_schema(record(x=schema)).json_schema["properties"]["x"]
    assert sent == schema | {"properties": {"a": declared}}


# References and merging


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        ({"$dynamicRef": "#a"}, "it has a dynamic reference"),
        ({"$recursiveRef": "#"}, "it has a dynamic reference"),
        ({"$id": "inner", "items": REF}, "it has references below a nested $id"),
        ({"$ref": "b.json#"}, "the reference b.json# is not a local pointer or anchor"),
        ({"multipleOf": 0}, 'it has a malformed "multipleOf"'),
        ({"multipleOf": "2"}, 'it has a malformed "multipleOf"'),
        ({"$ref": "whole#/$defs/d"}, None),
        (INT | {"$id": "inner", "exclusiveMinimum": True}, None),
    ],
)
def test_what_can_be_read(member, reason):
    schema = record(a=member) | {"$id": "whole", "$defs": {"d": INT}}
    assert rewrite_schema(schema, OPENAI).reason == reason


def test_each_definition_gets_a_name_of_its_own():
    names = {"é": INT, "ü": STR, "ö": NULL}
    schema = record(**{name: {"$ref": f"#/$defs/{name}"} for name in names}) | {"$defs": names}
    sent = rewrite_schema(schema, PLAIN).json_schema
    assert sent["$defs"] == {"Definition": INT, "Definition2": STR, "Definition3": NULL}
    assert sent["properties"]["ü"] == {"$ref": "#/$defs/Definition2"}


def test_a_merge_that_meets_itself_twice_is_one_definition():
    again = {"$ref": "#", "type": "object"}
    sent = rewrite_schema(record(pair={"anyOf": [again, {"items": again}]}), PLAIN).json_schema
    assert read(sent, {"pair": [{"pair": {"pair": [{}]}}]})
    with pytest.raises(SchemaValidationError):
        read(sent, {"pair": [{"pair": {"pair": [1]}}]})


@pytest.mark.parametrize(
    ("schema", "subset", "wanted"),
    [
        (REF | {"title": "A"}, Subset(max_unions=9), REF | {"title": "A"}),
        (STR | {"format": "date"}, OPENAI, STR | {"format": "date"}),
        ({"items": INT, "minItems": 2}, Subset(keywords=frozenset()), {"minItems": None}),
        ({"prefixItems": [REF], "items": False}, OPENAI, {"description": "Items in order: d"}),
        ({"additionalProperties": INT}, GEMINI, {"additionalProperties": INT}),
        ({"type": "object"}, GEMINI, {"properties": None, "propertyOrdering": None}),
        (INT | {"enum": [1, 2.5, "a"]}, GEMINI, INT | {"enum": [1]}),
        ({"allOf": [{"type": "number"}, {"type": ["integer", "null"]}]}, GEMINI, INT),
    ],
)
def test_keywords_that_are_sent(schema, subset, wanted):
    sent = sent_member(schema, subset, **{"$defs": {"d": INT}})
    assert {keyword: sent.get(keyword) for keyword in wanted} == wanted


def test_a_tools_root_keeps_the_patterns_of_all_its_parts():
    parts = [{"patternProperties": {pattern: INT}} for pattern in ("^a", "^b")]
    sent = tool_schema({"allOf": parts, "unevaluatedProperties": False}).json_schema
    assert read(sent, {"a": 1, "b": 2})


def test_a_root_union_of_unlike_members():
    options = [record("k", k={"const": 1}), record("k", k={"const": "a"}), record()]
    sent = tool_schema({"anyOf": options}).json_schema
    assert sent["properties"] == {"k": {"anyOf": [{"const": 1}, {"const": "a"}]}}
    assert sent["description"] == 'Give k=1; or k="a"; or no parameters.'


def test_only_a_schema_with_stand_ins_has_a_source():
    assert rewrite_schema(record(a=NULLABLE), OPENAI).nullable_source is None
    assert rewrite_schema(record(a=INT), ANTHROPIC).nullable_source is None
    rewrite = rewrite_schema(record(a=INT, b=record(a=NULLABLE)), OPENAI)
    for text in ('{"b": {"a": null}}', json.dumps('"a": null')):
        assert rewrite.restore(text) is text


def test_a_tuple_with_no_type_gets_items_too():
    sent = tool_schema(record(a={"prefixItems": [INT]}, b={"const": 1}) | {"allOf": [{}]})
    assert sent.json_schema["properties"] == {
        "a": {"prefixItems": [INT], "items": {}},
        "b": {"const": 1},
    }


# Reading


@pytest.mark.parametrize(
    ("schema", "step", "is_there"),
    [
        ({"type": "object"}, "x", True),
        (record(a=INT), "x", False),
        (record(a=INT) | {"additionalProperties": INT}, "x", True),
        ({"patternProperties": {"^x": INT}}, "x", True),
        ({"patternProperties": {"^x": INT}}, "y", False),
        ({"minItems": 1}, 0, True),
        ({"items": INT}, 0, True),
        ({"properties": {}}, 0, False),
        ({"type": "array", "prefixItems": [INT]}, 1, True),
        ({"type": "array", "prefixItems": [INT], "maxItems": 1}, 1, False),
    ],
)
def test_the_paths_that_a_schema_expects(schema, step, is_there):
    if is_there:
        assert schema_at(as_schema(schema), (step,)).validate("1") == 1
    else:
        with pytest.raises(MisuseError, match="no path"):
            schema_at(as_schema(schema), (step,))


def test_one_parts_additional_properties_hold_for_anothers_keys():
    schema = {"allOf": [record(a=INT), {"additionalProperties": {"minimum": 1}}]}
    with pytest.raises(SchemaValidationError):
        schema_at(as_schema(schema), ("a",)).validate("0")


def test_a_pattern_can_say_which_branch_a_null_belongs_to():
    optional = record("k", k=STR | {"pattern": "^a"}, x=INT)
    nullable = record("k", k=STR | {"pattern": "^b"}, x=NULLABLE)
    rewrite = rewrite_schema({"anyOf": [optional, nullable]}, OPENAI)
    assert rewrite.restore('{"k":"a","x":null}') == '{"k":"a"}'
    assert rewrite.restore('{"k":"b","x":null}') == '{"k":"b","x":null}'


def test_a_tag_that_one_branch_requires_is_required_in_the_other():
    options = [record("k", k={"enum": [1, 2]}), record(k={"enum": [3, 4]})]
    for ordered in (options, options[::-1]):
        sent = rewrite_schema({"anyOf": ordered}, Subset()).json_schema
        assert [option["required"] for option in sent["anyOf"]] == [["k"], ["k"]]


def test_a_second_tag_is_not_required_as_well():
    options = [record("k", j={"const": n}, k={"const": n}) for n in (1, 2)]
    assert rewrite_schema({"anyOf": options}, Subset()).json_schema == {"anyOf": options}


def test_a_root_union_is_not_closed_against_a_branchs_patterns():
    keyed = record(a={"const": "x"}) | {"patternProperties": {"^p": INT}} | CLOSING
    sent = tool_schema({"anyOf": [keyed, record(a=STR) | CLOSING]}).json_schema
    assert read(sent, {"p": 1})
    assert read(sent, {"a": "y"})


def test_an_open_object_needs_no_check_of_its_conditions():
    assert rewrite_schema(record(a=INT) | {"dependentRequired": {"a": ["x"]}}, GEMINI).strict


def test_a_bare_list_of_required_keys_gets_no_properties():
    schema = record(x=record(a=INT) | {"not": {"required": ["a"]}})
    assert tool_schema(schema).json_schema == schema


@pytest.mark.parametrize("pattern", ["(a$|b)c", "^[b-a]$", "a" * 10_001], ids=lambda text: text[:9])
def test_more_patterns_that_no_grammar_reads(pattern):
    assert "pattern" not in sent_member({"pattern": pattern}, LOCAL)


def test_a_local_grammar_alone_loosens_bounds():
    assert "maxLength" not in sent_member({"maxLength": 2000}, Subset(local_grammar=True))


# What a local grammar needs spelled out


@pytest.mark.parametrize(
    ("member", "sent"),
    [
        (True, ANY),
        ({}, ANY),
        ({"description": "any"}, ANY | {"description": "any"}),
        ({"items": True}, {"items": ANY}),
        ({"additionalProperties": {}}, ANY | {"additionalProperties": ANY}),
        ({"anyOf": [INT, False]}, {"anyOf": [INT, NULL | {"not": {}}]}),
        ({"prefixItems": [INT, False, STR]}, {"prefixItems": [INT], "maxItems": 1}),
        ({"prefixItems": [INT], "items": False}, {"prefixItems": [INT], "maxItems": 1}),
        ({"prefixItems": [False]}, {"items": ANY, "maxItems": 0}),
        (INT | {"if": {"minimum": 1}, "then": True}, INT | {"if": {"minimum": 1}, "then": True}),
    ],
)
def test_a_local_grammar_gets_no_boolean_and_no_value_without_a_type(member, sent):
    assert sent_member(member, LOCAL) == sent


@pytest.mark.parametrize("forbidden", [False, REF])
def test_a_local_grammar_is_not_offered_a_forbidden_key(forbidden):
    sent = sent_member(record(x=forbidden, y=INT), LOCAL, **{"$defs": {"d": False}})
    assert sent["properties"] == {"y": INT}
    assert sent["not"] == {"anyOf": [{"type": "object", "required": ["x"]}]}


@pytest.mark.parametrize(
    "naming",
    [
        {"required": ["x"]},
        {"dependentRequired": {"y": ["x"]}},
        {"dependentSchemas": {"y": {"oneOf": [record(y={"const": 1}), NEEDS_X]}}},
        {"allOf": [{"if": record("y"), "then": REF}]},
    ],
)
def test_a_local_grammar_can_write_a_key_that_properties_does_not_list(naming):
    definitions = {"$defs": {"d": NEEDS_X}}
    member = record(y=INT) | naming
    assert sent_member(member, LOCAL, **definitions)["properties"] == {"y": INT, "x": ANY}
    assert sent_member(member | CLOSING, LOCAL, **definitions)["properties"] == {"y": INT}
