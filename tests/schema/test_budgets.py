"""A schema from a stranger is bounded in the work that it causes and in the bytes that it becomes.

No test here has a clock. Without the bounds, each would take minutes or fail on a size.
"""

import gc
import json
import tracemalloc

import pytest

from streamfold import MisuseError, Model, ObjectStream, SchemaValidationError, Tool
from streamfold.dialects import _subsets
from streamfold.schema import Subset, as_schema, rewrite_schema, tool_schema, validate_arguments
from streamfold.schema._json_schema._cache import SizedCache
from streamfold.schema._json_schema._patterns import safe_pattern
from tests.schema.support import record

INT, STR = {"type": "integer"}, {"type": "string"}
LOCAL = Subset(anchored_patterns=True, local_grammar=True)


def chain(link, last, length):
    """Definitions that each use the next, as `link` says."""
    references = [{"$ref": f"#/$defs/d{number}"} for number in range(length + 1)]
    definitions = {f"d{number}": link(references[number + 1]) for number in range(length)}
    return record(a=references[0]) | {"$defs": definitions | {f"d{length}": last}}


def nested(wrap, innermost, depth):
    for _ in range(depth):
        innermost = wrap(innermost)
    return innermost


def one_of_many_keys(count):
    keys = [f"k{number}" for number in range(count)]
    return record(**dict.fromkeys(keys, STR)) | {"anyOf": [{"required": [key]} for key in keys]}


def choices(count):
    pairs = [[record(**{f"{side}{n}": {"const": n}}) for side in "ab"] for n in range(count)]
    return {"allOf": [{"anyOf": pair} for pair in pairs]}


LONG = STR | {"description": "x" * 50_000}
WIDE = record(**{f"k{number}": STR for number in range(300)})
COSTLY = {
    "references that double": chain(lambda ref: record(a=ref, b=ref), LONG, 40),
    "merges that double": chain(
        lambda ref: record(a=ref | {"type": "object"}, b=ref | {"minProperties": 1}),
        record(a=LONG),
        40,
    ),
    "allOf that doubles": chain(lambda ref: {"allOf": [ref, ref]}, record(a=STR), 40),
    "unions that multiply": record(a=choices(40)),
    "unions that multiply at the root": choices(40),
    "required lists": record(a=one_of_many_keys(300)),
    "required lists at the root": one_of_many_keys(300),
    "tuples in tuples": record(
        a=nested(lambda inner: {"prefixItems": [inner], "maxItems": 1}, STR, 40)
    ),
    "required keys in required keys": record(
        a=nested(lambda inner: record("b") | {"additionalProperties": inner}, STR, 40)
    ),
    "pointers to every level": record(
        a=nested(lambda inner: record(a=inner), WIDE, 60),
        **{f"r{depth}": {"$ref": "#" + "/properties/a" * depth} for depth in range(60)},
    ),
    "a pattern that backtracks": record(**{"a" * 60 + "!": STR})
    | {"patternProperties": {"^(a+)+$": STR}},
    "patterns that grow": record(a=STR | {"pattern": "." * 5000}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", COSTLY)
def test_what_is_sent_stays_in_proportion(name):
    schema = COSTLY[name]
    rewrites = [
        tool_schema(schema, LOCAL),
        tool_schema(schema, _subsets.OPENAI, strict=True),
        rewrite_schema(schema, _subsets.GEMINI),
    ]
    size = len(json.dumps(schema))
    for rewrite in rewrites:
        assert len(json.dumps(rewrite.json_schema)) < 2 * size + min(40_000 + 16 * size, 500_000)


def test_past_the_budget_a_tool_keeps_its_references():
    schema = COSTLY["references that double"]
    assert tool_schema(schema).json_schema == schema


def test_within_the_budget_it_has_none():
    schema = chain(lambda ref: record(a=ref, b=ref), STR, 6)
    assert "$ref" not in json.dumps(tool_schema(schema).json_schema)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("unions that multiply", "its parts combine in too many ways"),
        ("merges that double", "it would grow too large"),
    ],
)
def test_past_the_budget_a_schema_is_sent_as_it_is(name, reason):
    rewrite = rewrite_schema(COSTLY[name], _subsets.OPENAI)
    assert (rewrite.json_schema, rewrite.reason) == (COSTLY[name], reason)


def test_a_root_that_is_too_costly_to_merge_still_lists_every_key():
    schema = choices(40) | {"required": ["a0"], "description": "Pick."}
    rewrite = tool_schema(schema, _subsets.OPENAI, strict=True)
    assert not rewrite.strict
    assert rewrite.json_schema == record(
        ["a0"], **{f"{side}{n}": {"const": n} for n in range(40) for side in "ab"}
    ) | {"description": "Pick.\n\nOnly some combinations of these parameters are valid."}


def test_such_a_root_with_no_keys_is_refused():
    schema = {"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(40)]}
    with pytest.raises(MisuseError, match="too many ways"):
        tool_schema(schema)


@pytest.mark.slow
def test_a_union_of_hundreds_of_untagged_objects():
    """As in Azure Pipelines' schema: each task is known by a pattern, and a list names them all."""
    names = [f"Task{number}" for number in range(238)]
    tasks = [
        record(["task"], task={"pattern": f"^{name}$"}, inputs=record(**{name: STR}))
        for name in names
    ]
    step = record(task={"anyOf": [{"enum": [name]} for name in names]}, inputs={})
    schema = record(step=step | {"anyOf": tasks})
    assert tool_schema(schema).json_schema == schema


@pytest.mark.parametrize(
    "constant", [lambda name: {"enum": [name]}, lambda name: STR | {"const": name, "title": name}]
)
def test_a_list_of_hundreds_of_constants_leaves_the_reader_its_budget(constant):
    """Past the budget, `state` would read as any value, and be shown while it is "fail"."""
    names = [f"Task{number}" for number in range(238)]
    tasks = [record(["task"], task={"pattern": f"^{name}$"}) for name in names]
    result = record(state={"enum": ["failed", "fail-safe"]})
    step = record(task={"anyOf": list(map(constant, names))}, result=result)
    schema = record(step=step | {"anyOf": tasks})
    stream = ObjectStream(schema, dialect="text")
    stream.receive_data(b'{"step": {"task": "Task200", "result": {"state": "fail')
    *_, partial = (event for event in stream.events() if event.type == "partial")
    assert partial.value == {"step": {"task": "Task200", "result": {}}}
    assert as_schema(schema).at(("step", "task")).validate('"Task7"') == "Task7"


def test_a_hundred_tagged_classes_are_within_the_budget():
    options = [record(kind={"enum": [f"a{n}", f"b{n}"]}, size=INT) for n in range(100)]
    sent = rewrite_schema({"oneOf": options}, Subset()).json_schema
    assert [option["required"] for option in sent["oneOf"]] == [["kind"]] * 100


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(a=STR | {"description": "x" * 4_000_000}), "characters, and .* 4,000,000"),
        (record(a={"anyOf": [{}] * 50_000}), "braces, and .* 50,000"),
    ],
    ids=["characters", "objects"],
)
def test_a_vast_schema_is_refused(schema, message):
    with pytest.raises(MisuseError, match=message):
        Model("ollama", "m").request("Go.", {"tools": [Tool("t", schema)]})


@pytest.mark.slow
def test_a_requests_tools_share_one_budget():
    doubling = chain(lambda ref: record(a=ref, b=ref), STR | {"description": "x" * 100}, 6)
    ordinary = chain(lambda ref: record(a=ref), STR, 2)
    tools = [Tool(f"t{number}", doubling) for number in range(400)] + [Tool("last", ordinary)]
    request = Model("ollama", "m").request("Go.", {"tools": tools})
    sent = [tool["function"]["parameters"] for tool in json.loads(request.body)["tools"]]
    assert ["$defs" in sent[index] for index in (0, 399, 400)] == [False, True, False]
    assert len(request.body) < 1_500_000


@pytest.mark.slow
def test_the_caches_are_bounded_in_bytes():
    tracemalloc.start()
    try:
        for number in range(60):
            tool_schema(record(a=STR | {"description": f"{number:<500000}"}))
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 20_000_000


def test_a_cache_drops_what_was_used_longest_ago():
    cache = SizedCache(lambda value: value[0])
    first, second = cache.get("a", lambda: [6_000_000]), cache.get("b", lambda: [1])
    assert cache.get("a", list) is first
    second[0] = 6_000_000  # It has grown since it was kept.
    cache.get("c", lambda: [6_000_000])
    assert cache.get("a", list) is first
    assert cache.get("b", lambda: [2]) == [2]
    vast = cache.get("d", lambda: [10**9])
    assert cache.get("d", list) is vast


def test_arguments_are_still_judged_under_a_costly_schema():
    schema = record(a=choices(40), b=INT)
    assert validate_arguments(schema, '{"a": {"a0": 0}, "b": null}') == {"a": {"a0": 0}}
    with pytest.raises(SchemaValidationError):
        as_schema(schema).validate('{"a": {"a0": 1, "b0": 1}}')


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [
        ("^x-[a-z]+$", "x-name", True),
        ("^(a|b)b{1}c?$", "abd", False),
        ("^[[&&~~||+--]+$", "[&~|,", True),
        ("^[^]a]$", "]", False),
        ("^(a+)+$", "aa", None),
        ("^(a|a){30}$", "aa", None),
        ("a*a*a*a*b", "a" * 60, None),
        ("a{,99}a{,99}a{,99}a{,99}b", "a" * 60, None),
        ("a?" * 30 + "b", "a", None),
        ("(a|a)" * 30 + "b", "a", None),
        (r"(a)\1", "aa", None),
        ("[\u0100-\uffff]", "a", None),
        ("(?x)(a+) +$", "a", None),
        (r"\p{L}", "a", None),
    ],
)
def test_a_pattern_is_run_only_if_it_is_sure_to_end(pattern, text, matches):
    assert safe_pattern(pattern).matches(text) is matches
