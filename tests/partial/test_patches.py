import copy
import itertools
import json
import pickle

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamfold import PartialParser, ProtocolError, apply_patch
from tests.support.feeding import json_texts, same_json


def partials_of(text, size):
    parser = PartialParser()
    shown = [parser.feed(text[at : at + size]) for at in range(0, len(text), size)]
    return [partial for partial in [*shown, parser.finish()] if partial is not None]


def test_operations_are_plain_json():
    parser = PartialParser()
    first, second = parser.feed('{"a/b~": ["x'), parser.feed('y", 1], "c": {"d": "e')
    assert first.patch() == [{"op": "add", "path": "", "value": {"a/b~": ["x"]}}]
    assert second.patch(since=first) == [
        {"op": "append", "path": "/a~1b~0/0", "value": "y"},
        {"op": "add", "path": "/a~1b~0/1", "value": 1},
        {"op": "add", "path": "/c", "value": {"d": "e"}},
    ]
    assert second.patch(since=second) == []


@given(json_texts(), st.integers(1, 9))
@example('{"a": {"b": "xy", "b": [1, "z"]}, "c": 1, "a": "again"}', 1)
@example(json.dumps(["é" * 1500, "b"], ensure_ascii=False), 97)
def test_a_patch_between_any_two_partials_rebuilds_the_second(text, size):
    partials = partials_of(text, size)
    for since, partial in itertools.product(partials[:: 1 + len(partials) // 40], repeat=2):
        patch = json.loads(json.dumps(partial.patch(since=since)))
        before = copy.deepcopy((since.value, patch))
        assert same_json(apply_patch(since.value, patch), partial.value)
        assert (since.value, patch) == before


def test_another_document_replaces_the_root():
    old, new = PartialParser().feed("[1,"), PartialParser().feed('{"a": "b')
    assert new.patch(since=old) == [{"op": "add", "path": "", "value": {"a": "b"}}]


@pytest.mark.parametrize("rows", [50, 2000])
def test_a_patch_for_every_token_stays_in_proportion(rows):
    records = [{"title": f"Item number {n}", "tags": ["red", "tall"]} for n in range(rows)]
    text = json.dumps({"results": records, "summary": "word " * rows * 5})
    pairs = itertools.pairwise([None, *partials_of(text, 4)])
    assert sum(len(json.dumps(new.patch(since=old))) for old, new in pairs) < 25 * len(text)


def test_add_follows_rfc_6902_in_arrays():
    patch = [{"op": "add", "path": "/0", "value": 0}, {"op": "add", "path": "/-", "value": 2}]
    assert apply_patch([1], patch) == [0, 1, 2]


@pytest.mark.parametrize(
    ("op", "path"),
    [
        ("remove", "/a"),
        ("append", "/a"),
        ("append", "/none"),
        ("add", "a"),
        ("add", 1),
        ("add", "/a/5"),
        ("add", "/a/-1"),
        ("add", "/a/00"),
        ("add", "/a/0/x"),
        ("add", "/none/x"),
    ],
)
def test_an_operation_that_does_not_fit_is_refused(op, path):
    with pytest.raises(ProtocolError):
        apply_patch({"a": ["s"]}, [{"op": op, "path": path, "value": "x"}])


@given(json_texts(), json_texts(), st.integers(1, 9))
@example('{"a": [1, "x"], "b": 1}', '{"b": true, "a": [1.0, "xy"]}', 3)
def test_a_patch_between_any_pickled_partials_rebuilds_the_second(text, other, size):
    partials = pickle.loads(pickle.dumps(partials_of(text, size) + partials_of(other, size)))
    for since, partial in itertools.product(partials[:: 1 + len(partials) // 15], repeat=2):
        rebuilt = apply_patch(since.value, partial.patch(since=since))
        assert json.dumps(rebuilt, sort_keys=True) == json.dumps(partial.value, sort_keys=True)


def test_appends_change_neither_the_value_nor_the_operations():
    value, patch = ["a" * 99], [{"op": "append", "path": "/0", "value": "b" * 99}] * 3
    assert apply_patch(value, patch) == ["a" * 99 + "b" * 297]
    assert (value, patch[0]["value"]) == (["a" * 99], "b" * 99)


def test_only_text_can_be_appended():
    with pytest.raises(ProtocolError, match="append of text to text"):
        apply_patch(["a"], [{"op": "append", "path": "/0", "value": 1}])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('{"a": "x', '{"a": "xy', [("append", "/a")]),
        (
            '{"a": "x',
            '{"a": "xy", "b": 1, "c": [',
            [("append", "/a"), ("add", "/b"), ("add", "/c")],
        ),
        ('{"k": 1, "a": "x', '{"k": 1, "a": "xy"}', [("append", "/a")]),
        ('{"k": 1, "a": "x', '{"k": true, "a": "xy', [("add", "/k"), ("add", "/a")]),
        ('{"a": "x', '{"a": "z', [("add", "/a")]),
        ('{"a": "x', '{"b": 1, "a": "z"}', [("add", "/a"), ("add", "/b")]),
        ('{"a": 1,', '{"a": 1, "b": "x', [("add", "/b")]),
        ('[1, "x', '[1, "xy", 2,', [("append", "/1"), ("add", "/2")]),
        ('[1, "x', '[2, "xy"]', [("add", "")]),
        ("[1]", "[1]", []),
        ("[1]", "[1,", [("add", "")]),
    ],
)
def test_a_patch_between_pickled_partials_has_only_what_changed(old, new, expected):
    since, partial = pickle.loads(pickle.dumps([PartialParser().feed(text) for text in (old, new)]))
    assert [(each["op"], each["path"]) for each in partial.patch(since)] == expected
