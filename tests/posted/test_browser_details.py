"""The rarer shapes that a page posts, each with the exact result."""

import pytest

from streamfold import HistoryError, TextPart, ToolCall, read_messages

from .samples import ASK

QUESTION = {"role": "user", "parts": [{"type": "text", "text": "Hi"}]}
CALL = {"type": "tool-f", "toolCallId": "c1"}


def use_chat(*parts):
    """The messages between two questions."""
    history = [QUESTION, {"role": "assistant", "parts": list(parts)}, QUESTION]
    return read_messages("vercel-ui", history)[1:-1]


def ag_ui_call(id="c1", arguments="{}"):
    return {"id": id, "function": {"name": "f", "arguments": arguments}}


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({"state": "output-error", "input": '{"cut'}, '{"cut'),
        ({"state": "output-error", "input": {"a": 1}}, '{"a":1}'),
        ({"state": "output-available", "input": "word"}, '"word"'),
        ({"state": "output-available", "type": "dynamic-tool", "toolName": "f"}, "{}"),
    ],
)
def test_a_calls_arguments(fields, arguments):
    assert use_chat(CALL | fields)[0]["content"] == [ToolCall("c1", "f", arguments)]


def test_a_call_that_was_still_being_written_is_left_out():
    assert use_chat(CALL | {"state": "input-streaming"}) == []


def test_a_call_that_was_denied_earlier_keeps_its_reason():
    _, result = use_chat(CALL | {"state": "output-denied", "approval": {"reason": "Too dear."}})
    assert (result["content"], result["is_error"]) == ("The user denied this call. Too dear.", True)


def test_an_empty_last_question_is_refused():
    with pytest.raises(HistoryError, match=r"messages\[1\].parts: is empty"):
        read_messages("vercel-ui", [QUESTION, {"role": "user", "parts": []}])


def test_a_call_in_the_last_message_needs_its_result_and_is_named_by_its_place():
    calls = [ag_ui_call("call_0~0123456789abcdef_1_1")]
    with pytest.raises(HistoryError, match=r"toolCalls\[0\]: is a call that has no result"):
        read_messages("ag-ui", [ASK, {"role": "assistant", "toolCalls": calls}])


@pytest.mark.parametrize("text", ["", "So."])
def test_a_call_that_was_cut_off_leaves_only_its_text(text):
    cut = {"role": "assistant", "content": text, "toolCalls": [ag_ui_call(arguments='{"a')]}
    expected = [{"role": "assistant", "content": [TextPart(text)]}] if text else []
    assert read_messages("ag-ui", [ASK, cut, ASK])[1:-1] == expected


def test_ag_ui_messages_make_one_reply_by_their_ids_even_across_a_result():
    key = "0123456789abcdef"
    history = [
        {"id": f"{key}_1_1", "role": "assistant", "name": "Bot", "toolCalls": [ag_ui_call()]},
        {"role": "tool", "toolCallId": "c1", "content": "1"},
        {"id": f"{key}_1_2", "role": "assistant", "content": "A"},
        {"id": f"{key}_2_3", "role": "assistant", "content": "B"},
    ]
    first, _, second = read_messages("ag-ui", history)
    assert (first["content"], first["name"]) == ([ToolCall("c1", "f", "{}"), TextPart("A")], "Bot")
    assert second["content"] == [TextPart("B")]


@pytest.mark.parametrize("fields", [{"error": "No."}, {"metadata": {"isError": True}}])
def test_an_ag_ui_result_can_be_an_error(fields):
    result = {"role": "tool", "toolCallId": "c1", "content": "No.", **fields}
    history = [{"role": "assistant", "toolCalls": [ag_ui_call()]}, result]
    message = read_messages("ag-ui", history)[1]
    assert (message["content"], message["is_error"]) == ("No.", True)


def test_an_unknown_source_of_a_file_is_refused():
    image = {"type": "image", "source": {"type": "smell"}}
    with pytest.raises(HistoryError, match="is not a type of source"):
        read_messages("ag-ui", [{"role": "user", "content": [image]}])
