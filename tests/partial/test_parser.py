import copy
import functools
import json
import pickle
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    LimitError,
    Limits,
    MisuseError,
    Partial,
    PartialParser,
    ReplyStream,
    ToolCallDelta,
    parse_partial_json,
)
from streamfold._reading.partial._parser import check_json
from tests.support.feeding import json_texts, run, same_json
from tests.support.wire import call_chunk, chunk, sse

NOTHING = object()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{ "title": "Hel', {"title": "Hel"}),
        ('{ "tags": ["a", "b"', {"tags": ["a", "b"]}),
        ('{"a', {}),
        ('{"a": ', {}),
        ('{"a": "', {"a": ""}),
        ('{"a": [{', {"a": [{}]}),
        ("[1, 2", [1]),
        ("[1, 2 ", [1, 2]),
        ("[tru", []),
        ("[true", [True]),
        ('"a\\', "a"),
        ('"a\\u00', "a"),
        ('"a\\ud83c', "a"),
        ('"a\\ud83c\\udf4b', "a🍋"),
        ('"a\ud83c', "a"),
        ('"a\ud83c\udf4b', "a🍋"),
        ('{"a": 1, "b": 2, "a": "x', {"a": "x", "b": 2}),
        ("12", 12),
        ("null", None),
        ("[12px]", []),
        ("[1, NaN, 2]", [1]),
        ("[1, 1e999, 2]", [1]),
        ('["a\nb"]', ["a"]),
        ("[1] [2]", [1]),
    ],
)
def test_previews(text, value):
    assert same_json(parse_partial_json(text, NOTHING), value)


@pytest.mark.parametrize("text", ["", "  ", "-", "1e", "tr", "prose"])
def test_the_default_stands_in_when_nothing_shows(text):
    assert parse_partial_json(text) is None
    assert parse_partial_json(text, NOTHING) is NOTHING


def test_feed_returns_a_snapshot_only_when_the_value_changed():
    parser = PartialParser()
    shown = [parser.feed(piece) for piece in ['{"', 'n": 4', "2", ', "s', '": "a', '"', "}"]]
    values = [partial and partial.value for partial in shown]
    assert values == [{}, None, None, {"n": 42}, {"n": 42, "s": "a"}, None, None]
    assert parser.finish() is None


def test_finish_flushes_a_root_number_and_ends_the_text():
    parser = PartialParser()
    assert parser.feed("1.5") is None
    assert parser.finish().value == 1.5
    assert parser.finish() is None
    with pytest.raises(MisuseError):
        parser.feed("0")


@pytest.mark.parametrize(
    ("limit", "fits", "too_much"),
    [
        ("max_depth", "[[[", "[[[["),
        ("max_values", "[1,2]", "[1,2,3]"),
        ("max_number_digits", "[123]", "[1234"),
    ],
)
def test_a_limit_raises_and_the_parser_stays_failed(limit, fits, too_much):
    limits = Limits(**{limit: 3})
    assert PartialParser(limits=limits).feed(fits) is not None
    parser = PartialParser(limits=limits)
    for step in (lambda: parser.feed(too_much), lambda: parser.feed(" "), parser.finish):
        with pytest.raises(LimitError, match=limit):
            step()


def test_depth_is_not_bound_by_the_interpreter():
    partial = PartialParser(limits=Limits(max_depth=50_000)).feed("[" * 50_000)
    assert len(partial.path) == 49_999
    assert isinstance(partial.value[0][0], list)


def test_a_snapshot_knows_what_is_still_open():
    parser = PartialParser()
    partial = parser.feed('{"title": "A", "rows": [{"n": 1}, {"s": "b')
    assert partial.path == ("rows", 1, "s")
    for path in ["title", "rows[0]", ("rows", 0, "n")]:
        assert partial.is_complete(path)
    for path in [(), "rows", "rows[1]", "rows[1].s", "rows[2]", "other", "title[0]", "rows.n"]:
        assert not partial.is_complete(path)
    parser.feed('"}]}')
    assert (parser.partial.path, parser.partial.is_complete()) == (None, True)
    assert partial.path == ("rows", 1, "s")


@pytest.mark.parametrize("path", ["rows[*]", "a..b", "a[", (-1,), (True,)])
def test_a_bad_path_is_the_callers_mistake(path):
    with pytest.raises(MisuseError):
        PartialParser().feed("{").is_complete(path)


def test_snapshots_share_finished_parts():
    parser = PartialParser()
    first, second = parser.feed('[{"a": [1]}, "x'), parser.feed("y")
    assert first.value[0] is second.value[0]
    assert first.value is first.value


def test_a_snapshot_is_a_value():
    partial = PartialParser().feed('{"a": ["b')
    assert pickle.loads(pickle.dumps(partial)) == copy.deepcopy(partial) == partial
    assert repr(partial) == "Partial(value={'a': ['b']}, path=('a', 0))"
    match partial:
        case Partial({"a": [text]}, path):
            assert (text, path, partial.type) == ("b", ("a", 0), "partial")
        case _:
            pytest.fail("no match")
    with pytest.raises(AttributeError):
        partial.value = 1


def test_a_long_string_reads_the_same_in_any_order():
    text = "".join(f"{number} é" for number in range(2000))
    parser = PartialParser()
    parser.feed('"')
    partials = {stop: parser.feed(text[stop - 7 : stop]) for stop in range(7, len(text), 7)}
    for stop in sorted(partials, key=lambda stop: stop * 7919 % 1000):
        assert partials[stop].value == text[:stop]


@given(json_texts(), st.integers(1, 9))
def test_the_last_preview_is_what_json_loads_gives(text, size):
    parser = PartialParser()
    for at in range(0, len(text), size):
        parser.feed(text[at : at + size])
    parser.finish()
    assert same_json(parser.partial.value, json.loads(text))


def paths_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths_in(child, (*path, step))


@given(json_texts())
def test_complete_means_present_and_not_on_the_open_path(text):
    for partial in filter(None, list(map(PartialParser().feed, text))):
        complete = {path for path in paths_in(json.loads(text)) if partial.is_complete(path)}
        still_open = (
            {partial.path[:n] for n in range(len(partial.path) + 1)}
            if partial.path is not None
            else set()
        )
        assert complete == set(paths_in(partial.value)) - still_open


def outcome(read):
    try:
        return json.dumps(read())
    except LimitError as error:
        return error.limit


def read_in_steps(text, limits):
    parser = PartialParser(limits=limits)
    parser.feed(text)
    parser.finish()
    return "nothing" if parser.partial is None else parser.partial.value


signs = st.lists(st.sampled_from([*'{}[]",:\\ 1e', '"a":', "\ud83c", "x" * 210]), max_size=6).map(
    "".join
)
tight = st.sampled_from([{}, {"max_depth": 2}, {"max_values": 4}, {"max_number_digits": 3}])


@given(json_texts(), signs, tight)
def test_a_text_read_at_once_gives_what_the_parser_gives(text, junk, settings):
    limits = Limits(**settings)
    for cut in range(0, len(text) + 1, len(text) // 8 + 1):
        for given_text in (text[:cut], text[:cut] + junk, text[:cut] + junk + text[cut:]):
            at_once = functools.partial(parse_partial_json, given_text, "nothing", limits=limits)
            in_steps = functools.partial(read_in_steps, given_text, limits)
            assert outcome(at_once) == outcome(in_steps)


@given(json_texts(), tight)
def test_the_strict_check_has_the_parsers_limits(text, settings):
    limits = Limits(**settings)
    in_steps = outcome(lambda: read_in_steps(text, limits))
    expected = in_steps if in_steps.startswith("max_") else "null"
    assert outcome(lambda: check_json(text, limits)) == expected


def test_a_parser_is_neither_copied_nor_subclassed():
    for copier in (copy.copy, copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError):
            copier(PartialParser())
    with pytest.raises(TypeError):
        type("Mine", (PartialParser,), {})()


def test_an_unpickled_snapshot_still_knows_what_is_open():
    text = '{"a": [1, {"b": "x"}], "c": 1, "a": [2, {"d": "yz"}]}'
    for partial in filter(None, map(PartialParser().feed, text)):
        restored = pickle.loads(pickle.dumps(partial))
        assert (restored, restored.view) == (partial, partial.value)
        for path in ["$", "a", "a[0]", "a[1]", "a[1].b", "a[1].d", "c"]:
            assert restored.is_complete(path) == partial.is_complete(path)


def test_is_complete_copies_nothing_of_a_wide_object():
    parser = PartialParser()
    parser.feed("{")
    partials = [parser.feed(f'"k{number}": {number},') for number in range(5000)]
    assert partials[-1].is_complete("k0")
    tracemalloc.start()
    answers = [partials[2500].is_complete(key) for key in ("k0", "k2500", "k2501")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (answers, peak < 10_000) == ([True, True, False], True)


def test_a_calls_previews_read_backwards_share_one_parse():
    text = json.dumps({"rows": [{"n": number} for number in range(20)]})
    chunks = [call_chunk("", "f"), *map(call_chunk, text), chunk(finish="tool_calls")]
    forwards, backwards = (
        run(ReplyStream("openai-chat"), sse(*chunks)).of(ToolCallDelta) for _ in range(2)
    )
    values = [delta.partial.value for delta in reversed(backwards)]
    assert values[::-1] == [delta.partial.value for delta in forwards]
    assert len({id(value["rows"][0]) for value in values[:100]}) <= 2


@pytest.mark.parametrize("opener", ["[", '{"a":'])
def test_a_view_near_the_depth_limit_has_a_repr(opener):
    partial = PartialParser().feed(opener * 250 + '"x')
    assert repr(partial.view) == repr(partial.value)
