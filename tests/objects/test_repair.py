"""`repair=` gets the one broken answer of a model that finished, and nothing else."""

import json
import pickle
from typing import Any

import attrs
import pytest
from json_repair import repair_json

from streamfold import (
    InvalidJSONError,
    Item,
    LimitError,
    Limits,
    MisuseError,
    Model,
    ObjectStream,
    Partial,
    ProviderError,
    RefusalError,
    Reset,
    SchemaValidationError,
    TokenLimitError,
    TruncatedError,
)
from tests.support.feeding import run
from tests.support.shared import cases
from tests.support.wire import call_chunk, chat, chunk, message, sse, text_block


@attrs.frozen
class Note:
    text: str
    n: int = 0


@attrs.frozen
class Solution:
    reasoning: str
    answer: str


def read(body, schema=Note, repair=repair_json, dialect="openai-chat", **options):
    return run(ObjectStream(schema, dialect=dialect, repair=repair, **options), body)


def given_to_repair(body, schema=Note, **options):
    calls = []
    read(body, schema, lambda text: calls.append(text) or "{}", **options)
    return calls


def candidates(text, schema=Note):
    whole = given_to_repair(chat(text), schema)
    assert given_to_repair(chat(*text), schema) == whole
    return whole


BROKEN = [
    '{"text": "one\ntwo", "n": 1}',
    '{\n  "text": "So \\(\\frac{1}{2}\\) in \\{0, 1\\} or [0, 1)",\n  "n": 1\n}',
    '{"text": "a lone { here\nand ] there", "n": 1}',
    '{"text": "a lone } here\n", "n": 1}',
    '{"text": "run\n```python\nif x: print({})\n```\nso\n[1, 2]\n{}\n", "n": 1}',
    '{"text": "it is "good", I say", "n": 1}',
    '{"text": ""quoted"", "n": 1}',
    '{"text": "run\n```python\nx = "a"\n```\nso", "n": 1}',
    '{"text": \\frac{1}{2}, "n": 1}',
    '{"text": "so {"x": "y"} and ["a", "b"] differ", "n": 1}',
    '{"text": "so {"x": "y", "z": {"w": "v"}} differs", "n": 1}',
    '{"text": "so {"x": "y", "z": "w"} and then {"x": "v", "z": "w"}", "n": 1}',
    '{"text": "run\n```\nx = {"a": "b"}\n```\nso", "n": 1}',
    '{"text": "run\n```python\nf("a") == "b" # ok\n```\nso", "n": 1}',
    '{"text": "it is "good", so: yes", "n": 1}',
    '{"n": 1, "text": [0, 1)}',
    '{"text": "a"\n "n": 1}',
    '{"text": "a", // it\'s {a\n "n": 1,}',
    '{"text": "a"}, "n": 1}',
    "{'text': 'it's }', 'n': 1}",
    '{text: "a", n: 1}',
]


@pytest.mark.parametrize("broken", BROKEN)
@pytest.mark.parametrize(
    "wrapping",
    [
        "@",
        "@<eos>",
        "<think>{'text': 'draft'}</think>\n```json\n@\n```",
        "With $\\frac{a}{b}$ and `{'a': 1}`:\n\n``` json\n@```\nSo $x^{2}$ it is.",
        "Here:\n@\n\nAnything else?",
        "Result: @",
        "```json\n@\n```\n```json\n@\n```",
    ],
)
def test_it_gets_the_answer_without_its_wrapping(broken, wrapping):
    assert candidates(wrapping.replace("@", broken)) == [broken]


@pytest.mark.parametrize(
    "broken",
    [
        '{"text": "no closing quote\n}',
        '{"text": "C:\\"}',
        "{\n\"text\": [(1, 'a'), (2, 'b')]\n}",
        '{\n"text": ["a", "b",\n"n": "1"\n}',
    ],
)
@pytest.mark.parametrize("wrapping", ["@", "```json\n@\n```\nAnything else?"])
def test_a_string_that_never_closes_ends_with_the_text_or_its_fence(broken, wrapping):
    assert candidates(wrapping.replace("@", broken)) == [broken]


@pytest.mark.parametrize("broken", ["[1, 2,]", "['a', 'b']", "[a, b]", '[{"text": "a\nb"}\n{}]'])
def test_it_gets_a_list(broken):
    assert candidates(broken, list[Any]) == [broken]
    assert candidates(f"See [this](a):\n```json\n{broken}\n```", list[Any]) == [broken]


@pytest.mark.parametrize(
    "text",
    [
        '{"text": "fine"}',
        '{"text": 1}',
        "I cannot say.",
        "<think>\n@\n",
        "<think>\n@\n</think>",
        "Hm.\n<think>\n@\n</think>",
        "It would look like @ if I knew.",
        'It would look like {"text": "a"} if I knew.',
        '@\n{"text": "b"}',
        '{"text": "b"}\n@',
        '```json\n{"text": "___"}\n```\n```json\n@\n```',
        '@\n{"text": "b\nc"}',
        '@\n{"text": "b\nc"}}',
        "@\nCorrection: {n: 2}",
        "Draft {n: 2}.\n@",
        '@\n{"text": "b',
        '{"text": "a\n\nNo, wait:\n{"text": "b"}',
        '```json\n{"text": "a\n```\nNo:\n```json\n{\n"text": "b"\n}\n```',
        '{"text": "a\nCorrection:\n{\ntext: b\n}',
        '{"text": "a",\n{"text": "b"}',
        '{"text": "a"\nCorrection:\n{"text": "b"}',
        '{"text": "cut in a stri',
        '{"text": "so\n{x}',
        '{"text": "a", "n":',
        '{"text": "a",',
        "{",
    ],
)
def test_it_is_not_called_without_one_broken_answer(text):
    assert candidates(text.replace("@", BROKEN[0])) == []


@pytest.mark.parametrize("schema", [Note, Any])
@pytest.mark.parametrize(
    "text",
    [
        '{"text": "a\n}\nNo:\n{"n": "2"}',
        '{"text": "a\nNo:\n{"n": "2", "text": "b"}',
        '{"text": "a\n", "text": "b"}',
    ],
)
def test_a_string_that_runs_on_into_a_second_answer_is_not_repaired(schema, text):
    assert candidates(text, schema) == []


@pytest.mark.parametrize(
    ("finish", "error"),
    [("length", TokenLimitError), ("content_filter", RefusalError), ("odd", TruncatedError)],
)
def test_it_is_not_called_unless_the_model_finished(finish, error):
    body = chat(BROKEN[0], finish=finish)
    assert (given_to_repair(body), type(read(body).last.error)) == ([], error)


def test_it_is_not_called_after_endless_blanks():
    assert given_to_repair(chat(BROKEN[0], " " * 5000)) == []


@pytest.mark.parametrize("broken", [*BROKEN[:-3], '{"text": "a", "n": 12}'])
def test_a_cut_text_never_passes(broken):
    for size in range(len(broken)):
        start = broken[:size]
        assert not read(sse(chunk({"content": start}))).last.valid
        assert not read(chat(start, finish="length")).last.valid
        assert not read(start.encode(), dialect="text").last.valid, start


def test_a_string_does_not_run_on_past_the_closing_fence():
    broken = "{\n\"text\": [(1, 'a')]\n}"
    assert candidates(f"```json\n{broken}\n```\nSo it is not ['b'].") == [broken]


@pytest.mark.parametrize(
    "start",
    [
        '{"text": "so {"x": "y"}',
        '{"text": "so {"x": "y"} is wro',
        '{"text": "run\n```\nx = {"a": "b"}\n```\nso',
        '{"text": "split at "//" and th',
        '{"text": "the sign "}" is nex',
        '{"text": "it is "good"',
    ],
)
@pytest.mark.parametrize("wrapping", ["@", "```json\n@"])
def test_a_quote_inside_a_cut_string_does_not_end_it_though_the_model_said_stop(start, wrapping):
    assert candidates(wrapping.replace("@", start)) == []


def test_a_line_of_braces_that_is_no_json_does_not_hide_the_broken_answer():
    assert candidates(f"We get\n{{1: 2}}\n```json\n{BROKEN[0]}\n```", Any) == [BROKEN[0]]


def test_an_object_may_not_come_back_as_a_list():
    done = read(chat(BROKEN[0]), Any, repair=lambda _: '[{"text": "one"}, {"n": 1}]').last
    assert type(done.error) is InvalidJSONError
    assert "is a list" in str(done.error)
    assert read(chat("```json\n{1, 2}\n```"), Any, repair=lambda _: "[1, 2]").last.value == [1, 2]


def test_a_closing_bracket_may_be_missing_only_if_the_model_is_known_to_have_finished():
    text = '{"text": "a\nb"'
    assert read(chat(text)).last.value == Note("a\nb")
    assert read(f"```json\n{text}\n```".encode(), dialect="text").last.value == Note("a\nb")
    assert not read(text.encode(), dialect="text").last.valid


def test_the_result_says_that_it_was_repaired():
    done = read(chat("Here:\n", BROKEN[0])).last
    assert (done.value, done.repaired) == (Note("one\ntwo", 1), True)
    assert (done.text, json.loads(done.json)["text"]) == ("Here:\n" + BROKEN[0], "one\ntwo")
    assert pickle.loads(pickle.dumps(done)).repaired
    assert not read(chat('{"text": "a"}')).last.repaired


@pytest.mark.parametrize("fail_fast", [False, True])
def test_items_and_previews_start_again_and_agree_with_the_value(fail_fast):
    text = '[{"text": "a"}, {"text": "b\nc"}, {"text": "d"}]'
    result = read(chat(*text), list[Note], watch="[*]", fail_fast=fail_fast)
    standing = result.events[result.events.index(Reset("preview")) :]
    items = [event.value for event in standing if isinstance(event, Item)]
    assert items == result.last.value == [Note("a"), Note("b\nc"), Note("d")]
    assert result.of(Partial)[-1].value == json.loads(result.last.json)


@pytest.mark.parametrize("arguments", [BROKEN[0], '{"text": "5" long"}'])
def test_a_call_is_repaired_if_the_model_finished(arguments):
    def body(finish):
        return sse(call_chunk(arguments, "note", index=0, id="1"), chunk(finish=finish), "[DONE]")

    assert given_to_repair(body("tool_calls"), tool="note") == [arguments]
    assert read(body("tool_calls"), tool="note").last.repaired
    assert given_to_repair(body("length"), tool="note") == []


def test_a_call_that_does_not_close_stays_cut():
    body = sse(call_chunk('{"text": "a"', "note", index=0, id="1"), chunk(finish="tool_calls"))
    assert type(read(body, tool="note").last.error) is TruncatedError


def test_it_gets_a_prefill_too_and_an_answer_in_a_part_of_its_own():
    assert read(chat('a\nb"}'), prefix='{"text": "').last.value == Note("a\nb")
    body = sse(*message(*text_block(0, "Here"), *text_block(1, BROKEN[0], "\nBye.")))
    assert given_to_repair(body, dialect="anthropic") == [BROKEN[0]]


def test_a_rewrite_is_undone_after_the_repair():
    rewrite = Model("openai-chat", "m", api_key="k").request("x", schema=list[str]).rewrite
    body = chat(f'{{"{rewrite.wrapper}": ["a\nb"]}}')
    assert read(body, list[str], rewrite=rewrite).last.value == ["a\nb"]


@pytest.mark.parametrize(
    ("repaired", "error"),
    [
        ("", InvalidJSONError),
        ('```json\n{"text": "a"}\n```', InvalidJSONError),
        ('{"text": "a", "n": NaN}', InvalidJSONError),
        ('{"text": 1}', SchemaValidationError),
        ('{"text": 1, "text": "a"}', SchemaValidationError),
        ("[" * 9 + "]" * 9, LimitError),
    ],
)
def test_its_result_is_checked_like_any_answer(repaired, error):
    done = read(chat(BROKEN[0]), repair=lambda _: repaired, limits=Limits(max_depth=8)).last
    assert (type(done.error), done.text) == (error, BROKEN[0])


def test_a_wrong_function_is_the_callers_mistake():
    with pytest.raises(MisuseError, match="must be a function, not bool"):
        ObjectStream(Note, dialect="text", repair=True)
    fault = read(chat(BROKEN[0]), repair=lambda _: {"text": "a"}).fault
    assert str(fault) == "repair must return JSON text, not dict"


@pytest.mark.parametrize("error", [ZeroDivisionError(), ProviderError("another model is down")])
def test_its_own_exception_reaches_the_caller(error):
    def repair(text):
        raise error

    def read_all():
        stream = ObjectStream(Note, dialect="openai-chat", repair=repair)
        stream.receive_data(chat(BROKEN[0]))
        return list(stream.events())

    with pytest.raises(type(error)):
        read_all()


@pytest.mark.parametrize("fail_fast", [False, True])
def test_the_error_names_both_ways_out_to_the_caller_but_not_to_the_model(fail_fast):
    done = read(chat(BROKEN[0]), repair=None, fail_fast=fail_fast).last
    assert "reasks=" in str(done.error)
    assert "repair=" in str(done.error)
    assert "repair=" not in done.feedback()[-1]["content"]
    assert "repair=" not in str(read(chat("I cannot say."), repair=None).last.error)


@pytest.mark.parametrize("case", cases("completions", lambda case: case["kind"] == "broken"))
@pytest.mark.parametrize("schema", [Solution, Any])
def test_real_broken_answers(case, schema):
    text = case["text"]
    [broken] = candidates(text, schema)
    assert broken.startswith('{\n    "reasoning"')
    assert broken.endswith("\n}")
    assert read(chat(text), schema).last.repaired
    assert not read(chat(text, finish="length"), schema).last.valid
    assert type(read(chat(text), schema, repair=None).last.error) is InvalidJSONError
