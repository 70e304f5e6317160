"""The strict parse, and how the answer is found in what surrounds it."""

import json
from base64 import b64decode
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    InvalidJSONError,
    Limits,
    ObjectStream,
    Partial,
    Reset,
    TokenLimitError,
    TruncatedError,
)
from tests.support.feeding import bytewise, cuts_of, run, same_json
from tests.support.shared import cases
from tests.support.wire import chat, chunk, message, sse, text_block


def read(chunks):
    return run(ObjectStream(Any, dialect="text"), chunks)


def verdict(text):
    done = read(text.encode()).last
    assert read(bytewise(text.encode())).last == done
    return done


@pytest.mark.parametrize("case", cases("json"))
@pytest.mark.parametrize("cut", [bytes, bytewise])
def test_conformance(case, cut):
    data = b64decode(case["input_b64"])
    result = read(cut(data))
    assert result.last.valid == case["accept"]
    if case["accept"]:
        assert same_json(result.last.value, json.loads(data))
        assert same_json(result.of(Partial)[-1].value, json.loads(data))


# This case dates from when a value that follows words on its line was never the answer.
CHANGED_VERDICTS = {"object-unfenced-prose": {"valid": True, "value": {"v": 1}}}


@pytest.mark.parametrize("case", cases("quirks", lambda case: case["layer"] == "object"))
def test_reported_faults(case):
    expected = CHANGED_VERDICTS.get(case["name"], case["expect"])
    done = read([delta.encode() for delta in case["input"]]).last
    assert done == verdict("".join(case["input"]))
    assert done.valid == expected["valid"]
    assert same_json(getattr(done, "value", None), expected.get("value"))


@pytest.mark.parametrize(
    "wrapping",
    [
        "@",
        "\ufeff \n@\r\n",
        "```json\n@\n```",
        "```\r\n@\r\n```\r\n",
        "```JSON title=a\n\n@\n```",
        "~~~json\n@\n~~~",
        "````json\n@\n````",
        "  ```json\n  @\n  ```",
        "```json\n@",
        "```json\n@\n``",
        "```json\n@```",
        "<think>```json\n[0]\n```</think>@",
        " <think></think>\n```json\n@\n```",
        "Use ```this``` or `that`:\n```json\n@\n```\nDone (see above). ~~~ bye",
        "Hm, [0].</think>\n```json\n@\n```\nThat's all.",
        "true story:\n```json\n@\n```",
        "<b>Here</b>\n```json\n@\n```",
    ],
)
@pytest.mark.parametrize("value", [{"a": "```\n</think>"}, [1], "s", 42, None])
def test_wrapping_is_dropped(wrapping, value):
    text = wrapping.replace("@", json.dumps(value))
    assert verdict(text).value == value
    assert read(bytewise(text.encode())).of(Partial)[-1].value == value


@pytest.mark.parametrize(
    ("prose", "refused"),
    [
        ("[Note] and [Docs](a)", ["[1]", "null"]),
        ("{name} is a blank.", []),
        ("Done {see: above}.", ["{}", "[1]", "null"]),
        ('Say "hi.', ['"s"']),
        ("Or 'that'.", ['"s"']),
        ("Page 7 says so.", ["42"]),
        ("That is false.", ["true"]),
    ],
)
@pytest.mark.parametrize("value", ["{}", "[1]", "null", '"s"', "42", "true"])
@pytest.mark.parametrize("order", ["{prose}\n{fence}", "{fence}\n{prose}"])
def test_prose_is_refused_if_it_could_spell_a_value_of_the_same_kind(prose, refused, value, order):
    done = verdict(order.format(prose=prose, fence=f"```json\n{value}\n```"))
    assert done.valid == (value not in refused)


@pytest.mark.parametrize(
    "text", ['```json {"a":1} ```', 'See: ```json\n{"a":1}\n```', '```{"a":1}```']
)
def test_a_fence_inside_a_line_counts_before_a_bracket(text):
    assert verdict(text).value == {"a": 1}


@pytest.mark.parametrize(
    ("text", "reason", "line", "column"),
    [
        ("", "empty", 1, 1),
        ("<thi", "expected a value", 1, 1),
        ("<think>{}", "never closes", 1, 10),
        ("Here: {} it is", "expected a value", 1, 1),
        ("{} # thanks", "nothing after the value", 1, 4),
        ("{}{}", "nothing after the value", 1, 3),
        ('{"a": 1,\n "b": 01}', "not a number", 2, 7),
        ('```json\n{"a": 1,}\n```', "expected a key", 2, 9),
        ('{"a": "\\ud800"}', "surrogate", 1, 8),
        ('{"a": [1', "ends before", 1, 9),
        ("```\n1\n```\n```\n2\n```", "a different value", 5, 1),
        ("{}\n```json\n[]\n```", "a different value", 3, 1),
        ('So: {"a":2}\nSay:\n```json\n{}\n```', "may be a correction", 1, 5),
        ('```json\n{}\n```\nNo:\n {"a":2}\nBye', "a different value", 5, 2),
        ('```json\n{}\n```\n{"a":', "ends before", 4, 6),
        ("```json\n{}\n```\nReally:\n```json\n", "holds no value", 6, 1),
        ("[1]\n}", "'}' outside the answer", 2, 1),
        ('Say {"a": 1}.', "only an example", 1, 1),
        ("[THINK]Hm[/THINK]\n", "only reasoning", 2, 1),
        ('{"md": "a\n```json\n[1]\n```\n"}', "unescaped", 1, 10),
    ],
)
def test_anything_else_is_invalid_with_its_cause(text, reason, line, column):
    done = verdict(text)
    assert isinstance(done.error, InvalidJSONError)
    assert reason in done.error.reason
    assert (done.error.line, done.error.column, done.text) == (line, column, text)


def test_an_array_that_might_have_been_a_citation_is_shown_again():
    assert answer_of("Here:\n[1]\nThat is all.") == [1]


def test_a_fence_voids_a_preview_of_the_prose_before_it():
    result = read([b"[1, ", b"is it]\n```json\n", b'{"a', b'":1}'])
    shown = [getattr(event, "value", event) for event in result.of((Partial, Reset))]
    assert shown == [[1], Reset("preview"), {}, {"a": 1}]


def ended(deltas, finish="stop"):
    return run(ObjectStream(Any, dialect="openai-chat"), chat(*deltas, finish=finish))


def standing(result):
    """The previews that no `Reset` voided."""
    resets = [at for at, event in enumerate(result.events) if isinstance(event, Reset)]
    events = result.events[max(resets, default=0) :]
    return [event.value for event in events if isinstance(event, Partial)]


def answer_of(text, finish="stop"):
    """The value or the error's type, which must be the same for every way to cut the text."""
    whole, by_character = ended([text], finish), ended(text, finish)
    assert whole.last == by_character.last
    if not whole.last.valid:
        return type(whole.last.error)
    assert standing(whole)[-1] == standing(by_character)[-1] == whole.last.value
    return whole.last.value


@pytest.mark.parametrize("case", cases("answers"))
def test_what_may_surround_the_answer(case):
    text, finish = case["text"], case["finish"]
    refusal = InvalidJSONError if finish == "stop" else TokenLimitError
    assert answer_of(text, finish) == (case["value"] if case["valid"] else refusal)
    for cut in range(len(text)):
        assert ended([text[:cut], text[cut:]], finish).last.valid == case["valid"]


@pytest.mark.parametrize("case", cases("corrections"))
@pytest.mark.parametrize("fail_fast", [False, True])
def test_a_value_that_was_taken_back_is_no_answer(case, fail_fast):
    text = case["text"]
    for cut in range(len(text)):
        stream = ObjectStream(Any, dialect="openai-chat", fail_fast=fail_fast)
        done = run(stream, chat(text[:cut], text[cut:], finish=case["finish"])).last
        assert (done.valid, getattr(done, "value", None)) == (case["valid"], case.get("value"))


ANSWER = {"total": 42, "note": "} ``` </think>"}


def filled(text):
    return text.replace("@", json.dumps(ANSWER)).replace("#", '{"total": 0}')


@pytest.mark.parametrize(
    "text",
    [
        "<Thinking>\n#\n</Thinking>@",
        "◁think▷#◁/think▷@",
        "<seed:think>#</seed:think><reasoning>#</reasoning>\n```json\n@\n```",
        "<|channel|>analysis<|message|>#<|end|><|start|>assistant<|channel|>final<|message|>@",
        "#\n</think>\n@",
        'So {"total": 4</think>@',
        "Draft:\n```json\n#\n```\nNo. ] }\n[/THINK]@",
        "Draft:\n```json\n#</think>\n```json\n@\n```",
        "<think>#</think>#</think><think>#</think>@",
        '<think>{"a": "</think>"} or #</think>@',
        "Sure.<think>Hm.</think>@",
        "#\n◁/think▷@",
        "```text\n~~~\n```\n@",
        "Put ``` around it, as in [1]:\n@",
        "@\n<think>Done.</think>",
        "I left out the `<think>` block.\n@",
        "Here:\r\n\r\n  @  \r\n\r\nBye.",
        "As in [1] and [2, 3], for x in [0, 1):\n@\n[1] Smith",
        '[1, 2] say so.\n@\nThe keys are ["total", "note"].',
        "- [x] done, see [[notes]] and [docs](a)\n@",
        "So $\\text{Total} = \\frac{84}{2}$, and\n\\[\nx\n\\]\n@",
        "It is @, that is:\n@",
        "@\n@\n\n```json\n@\n```",
        '@\n{"note":"} ``` \\u003c/think>",\n"total":42}',
        "```python\nprint(rows[0])\n```\n```json\n@\n```\n```sh\nnpm test\n```",
        "```json\n@\nHope this helps.",
        "For {name}: see below.\n@",
        "2024 was good.\n@",
        "12\n@",
        "@<|im_end|>\n<|endoftext|>",
        "```json\n@\n```</s>",
        "@<|end|>",
        "<|START_THINKING|>#<|END_THINKING|><|START_RESPONSE|>@<|END_RESPONSE|>",
        "<|channel|>final<|message|>@<|return|>",
        "@\n[1]\n[2, 3]",
        "[1]\n@",
        "```json\n@\n```\n```python\nprint(data['total'], ['a', 'b'])\n```",
        "I left out the <think> block.\n@",
        "@\nReasoning ends with `</think>`.",
    ],
)
def test_the_answer_is_found(text):
    assert answer_of(filled(text)) == ANSWER


@pytest.mark.parametrize(
    "text",
    [
        "<think>\n#\n",
        "<think>#</thinking>\n@",
        "<think>\n@\n</think>",
        "Sure.\n<think>\n#\n</think>",
        "Sure.\n<think>\n#\n</think>\n@",
        "#\n<think>No, that is wrong",
        "#\n</think>\nI cannot say.",
        "#\n@",
        "#\n#\n@",
        "@@",
        "@ or #",
        "@<eos>#",
        "#\nOr rather @.",
        "#\nSo # is wrong; @ is right.",
        "#\nAs a list: [@]",
        "#\nCorrection: {total: 42}",
        "#\nCorrection: {'total': 42}",
        '#\nCorrection: {"total": 42',
        "#\nCorrection: {",
        "#\n修正为{total: 42}",
        "#\n修正为\uff5btotal\uff1a42\uff5d",
        "#\nCorrection: {total = 42}",
        "#\nCorrection: total: 42}",
        '["a"]\nCorrection: [b]',
        "[1]\nCorrection: [None]",
        "[1]\nCorrection: []",
        '#\nCorrection: {..., "total": 42}',
        '#\nCorrection: "{\\"total\\": 42}"',
        '{"total": 42,}\n#',
        '{"total": 1}\n{"total": 1.0}',
        '{"total": 1}\n{"total": true}',
        '{"total": 0.10000000000000000001}\n{"total": 0.1}',
        "[\n#\n",
        "[ // rows\n#\n]",
        '"rows":\n#\n}',
        "#\n]",
        "#\n```json\n[1]\n```",
        '#\n["total", 42]',
        "#\n['total', 42]",
        "[1]\n#\n@",
        '#\nCorrection: {// with tax\n "total": 42}',
        "#\nCorrection: {\n  ...\n  total: 42\n}",
        "@\nReasoning ends with `</think>`, as in:\n#",
        "<inner_monologue>\n#\n</inner_monologue>\nI cannot say.",
        "[1]\nOr rather ['a'].",
        "```json\n// the total\n#\n```",
        "```json\ntotal: 42\n```\n#",
        "```python\nprint(\n#\n)\n```",
        "It would look like ```#``` if I knew.",
        "[1]\nOr rather [2].",
        "[1]\nOr rather [2, 3,].",
        '[1]\nOr rather {"rows": [2]}.',
        "```\n1\n```\nCorrection: 2",
        '```json\n"a"\n```\nCorrection: "b"',
        "```json\ntrue\n```\nNo, false.",
        "```json\nnull\n```\nCorrection: @",
        "```\n12 apples\n```",
        "The total:\n42",
        "42\n43",
    ],
)
def test_a_draft_an_example_or_a_contested_value_is_no_answer(text):
    assert answer_of(filled(text)) is InvalidJSONError


@pytest.mark.parametrize(("text", "value"), [("42\n42", 42), ("42</s>", 42), ('a</think>"b"', "b")])
def test_a_scalar_can_be_the_whole_text(text, value):
    assert answer_of(text) == value


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("@\n@\n", True),
        ("<think>#</think>```json\n@\n``", True),
        ("Here:\n@", False),
        ("@\nBut", False),
        ("@\n{", False),
        ("```json\n@\n```\n```", False),
        ("@\n<think>", False),
        ("```json\n42\n```", False),
    ],
)
@pytest.mark.parametrize(
    ("finish", "error"), [("length", TokenLimitError), ("mystery", TruncatedError)]
)
def test_unless_the_model_finished_the_value_must_be_alone(text, is_valid, finish, error):
    assert answer_of(filled(text), finish) == (ANSWER if is_valid else error)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["Let me see.", "@", "Done."], ANSWER),
        (["@", "@"], ANSWER),
        (['{"total": 4', '2, "note": "} ``', '` </think>"}'], ANSWER),
        (["<think>a", "#", "</think>", "@"], ANSWER),
        (["```", "json\n@", "\n```"], ANSWER),
        (["#", "@"], None),
        (["Like ", "# this"], None),
        (["42", "42"], None),
    ],
)
def test_a_text_part_counts_as_a_line(parts, expected):
    blocks = [each for at, part in enumerate(parts) for each in text_block(at, *filled(part))]
    done = run(ObjectStream(Any, dialect="anthropic"), sse(*message(*blocks))).last
    assert getattr(done, "value", None) == expected


@pytest.mark.parametrize("lead", ["[THINK]#[/THINK]", "#\n</think>", "[1] says:\n", "Hi\n```\n"])
def test_previews_flow_once_the_answer_starts(lead):
    assert standing(ended(filled(lead) + '{"a": "bc"}\n{"a": "bc"}')) == [
        {},
        {"a": ""},
        {"a": "b"},
        {"a": "bc"},
    ]


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_reasoning_with_no_text_is_named_as_the_cause(finish):
    body = sse(chunk({"reasoning_content": '{"a": 1}'}, finish))
    assert "only reasoning" in str(run(ObjectStream(Any, dialect="openai-chat"), body).last.error)


@pytest.mark.parametrize(
    ("start", "is_valid"), [('{"a": 1', False), ("", False), ("Hi\n{}", False), ("{}", True)]
)
@pytest.mark.parametrize("size", [1, 100, 5000])
def test_endless_blanks_end_the_stream_as_a_token_limit_does(start, is_valid, size):
    stream = ObjectStream(Any, dialect="openai-chat")
    stream.receive_event(start)
    sent = 0
    while not stream.finished:
        stream.receive_event((" \n" * size)[:size])
        sent += size
        assert sent <= 4096 + size
    *_, done = stream.events()
    assert done.value == {} if is_valid else type(done.error) is TokenLimitError


def test_blanks_in_a_string_or_up_to_the_limit_are_fine():
    assert read([b'["', b" " * 9000, b'",', b" " * 4096, b"1]"]).last.value == [" " * 9000, 1]


SCRAPS = ["```", "```json", "<think>", "</think>", "[THINK]", "<eos>", "true", "{}", "[1]", '"a":']
noise = st.lists(st.sampled_from([*SCRAPS, *'\n\n\n {}[]"`<,1a\\']), min_size=1, max_size=12).map(
    "".join
)


@given(noise, st.booleans(), st.data())
def test_cuts_never_matter_and_the_last_preview_is_the_value(text, fail_fast, data):
    answer_of(text)
    limits = Limits(max_blank_chars=2)
    options = {"dialect": "openai-chat", "fail_fast": fail_fast, "limits": limits}
    whole, cut = (
        run(ObjectStream(list[int], **options), chat(*deltas)).last
        for deltas in ([text], data.draw(cuts_of(text)))
    )
    assert repr(whole) == repr(cut)
