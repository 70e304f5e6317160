"""Prose beside an answer is a rival only if it could be an answer itself."""

import json
from typing import Any

import attrs
import pytest

from streamfold import (
    InvalidJSONError,
    Item,
    Model,
    ObjectStream,
    Partial,
    Reset,
    SchemaValidationError,
    TokenLimitError,
)
from tests.support.feeding import run
from tests.support.shared import cases
from tests.support.wire import chat


@attrs.frozen
class Sum:
    n: int
    due_date: str = ""


@attrs.frozen
class Solution:
    reasoning: str
    answer: str


def outcome(schema, text, finish="stop"):
    """The value or the error's type, which must be the same whole and by the character."""
    whole, by_character = (
        run(ObjectStream(schema, dialect="openai-chat"), chat(*deltas, finish=finish))
        for deltas in ([text], text)
    )
    assert whole.last == by_character.last
    if not whole.last.valid:
        return type(whole.last.error)
    assert by_character.of(Partial)[-1].value == json.loads(whole.last.json)
    return whole.last.value


def around(prose, answer):
    fence = f"```json\n{answer}\n```"
    return [f"{prose}\n{fence}", f"{fence}\n{prose}", f"{prose}\n{answer}", f"{answer}\n{prose}"]


@pytest.mark.parametrize(
    "prose",
    [
        r"So $f^{-1}(x) = \frac{x + 1}{2}$, and $\boxed{2}$.",
        r"With $\sum_{n=1}^{5} a_{n}$ and $\{n : n > 0\}$, \text{n = two}.",
        r"\[ \left\{ \begin{array}{l} x = 1 \end{array} \right. \]",
        "```js\nwhile (open) { poll(); }\nif (n == 2) { n >= 1; }\n```",
        "```css\np { color: red }\n```",
        "It returns `{'a': 1}`, or {} or {1: 2}. Done {see above}.",
        "```python\n{'a': 1}\n```",
        "```python\n[1, 2, 'a']\n```",
        '```python\n"abc"\n```',
        "The code: ```python\nprint(1)\n```",
        "A lone } and a lone { in the input.",
        "It has the form {...}.",
        "The character '{' is next, so: skip it.",
        "After 'a': 1 comes `}`.",
        r"So $\frac{1}{2$ is half, and x = 3.",
        "n: 2, as I said.",
    ],
)
@pytest.mark.parametrize(("schema", "value"), [(Sum, Sum(2)), (Any, {"n": 2})])
def test_braces_that_give_no_key_a_value_are_prose(prose, schema, value):
    assert [outcome(schema, text) for text in around(prose, '{"n": 2}')] == [value] * 4


@pytest.mark.parametrize(
    "prose",
    [
        "It gives\n{'a': 1}\nhere.",
        "It gives\n['a', 'b']\nhere.",
        'It gives\n["a", "b"]\nhere.',
        "It gives\n```\n42\n```",
        'The input was {"x": 1}, so:',
    ],
)
def test_what_the_schema_rules_out_is_prose(prose):
    for text in around(prose, '{"n": 2}'):
        assert (outcome(Sum, text), outcome(Any, text)) == (Sum(2), InvalidJSONError)


@pytest.mark.parametrize(
    "prose",
    [
        "Or {n: 3}, rather.",
        "Or {N = 3}, rather.",
        "Or {x: 1, the n: 3}, rather.",
        "Or {'n': 3}, rather.",
        "Or {\u201cn\u201d: 3}, rather.",
        'Or {"\\u006e": 3}, rather.',
        "Or {**n**: 3}, rather.",
        'Or $\\{"n": 3\\}$, rather.',
        "Or $\\boxed{n: 3}$, rather.",
        "Add {dueDate: today} too.",
        "Add {due date: today} too.",
        "```js\nconst answer = { n: 3 };\n```",
        '```python\n{"n": 3}\n```',
        "```\n{'n': 3}\n```",
        'So:\n[{"n": 3}]',
        'So:\n{"error": "I cannot say"}',
        "```json\nnull\n```",
        '```json\n{"n": "___"}\n```',
    ],
)
def test_braces_that_give_a_key_a_value_are_a_rival(prose):
    assert {outcome(Sum, text) for text in around(prose, '{"n": 2}')} == {InvalidJSONError}


@pytest.mark.parametrize(
    "text",
    ['{"a": 1}\nOr {"b": 2}.', "{}\nOr {b: 2}.", '{"a": {"b": 1}}\nOr {b: 2}.', '{"+": 1}\n{+: 2}'],
)
def test_a_schema_that_names_no_keys_goes_by_the_answer_and_by_quotes(text):
    assert outcome(dict[str, Any], text) is InvalidJSONError


@pytest.mark.parametrize(
    ("prose", "refused"),
    [
        ("Both have a service [1], as do [2, 3].", [list[int]]),
        ("Sources:\n[1] Smith\n[2]", [list[int]]),
        ("See [the docs](https://example.com/a) and rows[0][1].[^1]", []),
        ("- [x] done\n- [ ] not done", []),
        ("For \\[ x \\] in [0, 1), and $f^{-1}$.", []),
        ("It is [sic] so.", [list[int], list[str]]),
        ("Or rather [].", [list[int], list[str], list[Sum]]),
        ("Or rather [{n: 3}].", [list[int], list[str], list[Sum]]),
        ("Add {n: 3}.", [list[int], list[str], list[Sum]]),
    ],
)
@pytest.mark.parametrize(
    ("schema", "answer"), [(list[int], "[7]"), (list[str], '["a"]'), (list[Sum], '[{"n": 2}]')]
)
def test_brackets_are_a_rival_if_they_could_hold_what_the_list_holds(
    prose, refused, schema, answer
):
    for text in around(prose, answer):
        assert (outcome(schema, text) is InvalidJSONError) == (schema in refused), text


@pytest.mark.parametrize(
    "text",
    [
        "Result: @",
        "The answer is @\n",
        "**Result:** `@`",
        "Result: @<|im_end|>\n<eos>",
        "Result: @ [1]",
        "The final answer is $\\boxed{@}$",
        "结果\uff1a@",
        "Result: @\n```",
        "@ is my answer.",
        "@. Anything else?",
        "@ (see above)",
        "@谢谢",
        "@ [1][3]",
        "Here:\n@[1]\nBye.",
        "<think>Hm.</think>@ is it.",
        "@```",
        "Here:\n@```\nBye.",
        "See: ```json\n@``` and so on.",
        "[1] says so. Result: @",
    ],
)
@pytest.mark.parametrize(
    ("schema", "answer", "value"),
    [(Sum, '{"n": 2}', Sum(2)), (list[Sum], '[{"n": 2}]', [Sum(2)]), (list[str], '["a"]', ["a"])],
)
def test_an_answer_may_share_its_line_at_an_end_of_the_text(text, schema, answer, value):
    text = text.replace("@", answer)
    assert outcome(schema, text) == value
    assert outcome(schema, text, "length") is TokenLimitError


@pytest.mark.parametrize(
    "text",
    [
        'It would look like {"n": 0}.',
        'For example: {"n": 0}\nBut I cannot say.',
        'Hm.\n{"n": 0} would be an example.',
        '{"n": 0} or rather {"n": 2}',
        '{"n": 0}, "m": 2}',
        '{"n": 0} and "m": 2}',
        '{"n": 0}, {"n": 2}',
        'and "rows": {"n": 0}',
        'Result: {"x": oops, y: {"n": 0}',
        'Result: [oops, {"n": 0}',
        'Result: {"md": "a\n```json\n{"n": 0}\n```\n"}',
        '```python\nx = 1\nresult = {"n": 0}\n```',
        'Hm.\n<think>Result: {"n": 0}',
        "It returns {}",
        'See row["n"]',
        "As shown in [1, 2]",
        "Sources: [1]",
        "[1] Smith says so.",
        "[ ] Buy milk",
    ],
)
def test_an_example_a_mark_or_a_piece_of_a_larger_value_is_no_answer(text):
    assert outcome(Any, text) is InvalidJSONError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Here it is: @\n\nAnything else?", Sum(2)),
        ("\\[\n\\boxed{\n@\n}\n\\]", Sum(2)),
        ("```\njson\n@\n```", Sum(2)),
        ("It would look like @\nif I knew.", InvalidJSONError),
        ("For example: @ or so.", InvalidJSONError),
        ("```python\nprint(\n@\n)\n```", InvalidJSONError),
        ("Rows: [oops, also:\n@,\nand more", InvalidJSONError),
    ],
)
def test_an_answer_on_several_lines_needs_only_to_end_its_last(text, expected):
    assert outcome(Sum, text.replace("@", '{\n  "n": 2\n}')) == expected


def test_a_list_of_numbers_can_follow_a_colon():
    assert outcome(list[int], "Result: [1, 2, 3]") == [1, 2, 3]


def test_the_only_value_is_judged_by_the_schema_even_if_it_is_of_the_wrong_kind():
    assert outcome(Sum, 'Here:\n["a"]') is SchemaValidationError


def test_a_bare_list_is_a_rival_to_its_wrapper():
    rewrite = Model("openai-chat", "m", api_key="k").request("x", schema=list[str]).rewrite
    text = f'{{"{rewrite.wrapper}": ["a"]}}\nNo:\n["b"]'
    assert not run(
        ObjectStream(list[str], dialect="text", rewrite=rewrite), text.encode()
    ).last.valid


def test_what_is_likely_an_aside_is_never_previewed():
    text = 'It gives\n["a"]\nand\n```python\n[2]\n```\n{"n": 2}'
    result = run(ObjectStream(Sum, dialect="openai-chat"), chat(*text))
    assert [event.value for event in result.of((Partial, Reset))] == [{}, {"n": 2}]


def test_an_answer_after_words_gets_its_items_at_the_end():
    stream = ObjectStream(list[Sum], dialect="openai-chat", watch="[*]")
    result = run(stream, chat(*'Result: [{"n": 1}, {"n": 2}]'))
    assert [item.value for item in result.of(Item)] == result.last.value == [Sum(1), Sum(2)]
    assert result.of(Reset) == []


@pytest.mark.parametrize("lead", ["[1] says:\n", "[The docs](a) say:\n", "```python\n[0]\n```\n"])
def test_fail_fast_does_not_stop_at_what_may_be_prose(lead):
    stream = ObjectStream(list[Sum], dialect="openai-chat", fail_fast=True)
    assert run(stream, chat(*lead, '[{"n": 2}]')).last.value == [Sum(2)]


@pytest.mark.parametrize("case", cases("completions", lambda case: case["kind"] == "wrapped"))
@pytest.mark.parametrize("schema", [Solution, Any])
def test_real_answers_among_prose(case, schema):
    expected = case["value"] if schema is Any else Solution(**case["value"])
    assert outcome(schema, case["text"]) == expected


def test_an_answer_may_be_in_a_tag_that_names_it():
    assert outcome(Sum, 'So: <answer>{"n": 2}</answer>') == Sum(2)
    assert outcome(Sum, 'So: <example>{"n": 2}</example>') is InvalidJSONError


@pytest.mark.parametrize("prose", ['Or "{"n": 3}".', "Or '{' n: 1 '}' {n: 3}.", "{ result ="])
def test_a_brace_in_quotes_or_an_equals_sign_hides_no_rival(prose):
    assert outcome(Sum, f'{prose}\n{{"n": 2}}') is InvalidJSONError
