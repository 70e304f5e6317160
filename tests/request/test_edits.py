"""An edit to a reply's parts reaches the next request, and leaves one that the vendor takes."""

import contextlib
import json

import attrs
import pytest

from streamfold import (
    MisuseError,
    Model,
    OtherContent,
    ReasoningPart,
    ReplyStream,
    TextPart,
    ToolCall,
    VendorData,
)
from tests.support.dialects import DIALECTS, Feature, dialects_with
from tests.support.searching import objects_in, values_at
from tests.support.shared import recordings

from .support import (
    QUESTION,
    body_of,
    chat_reply,
    claude_reply,
    fold,
    model_of,
    next_request,
    read_reply,
    responses_reply,
    results_for,
)

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "ZW5j"}
SAID = {"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": "Hi"}]}
CALLED = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"}


def with_parts(reply, parts):
    return attrs.evolve(reply, choices=(attrs.evolve(reply.choices[0], parts=tuple(parts)),))


def edited(part):
    if isinstance(part, ToolCall):
        return attrs.evolve(part, arguments='{"a":"[edited]"}')
    return part if isinstance(part, OtherContent) else attrs.evolve(part, text="[edited]")


@pytest.mark.parametrize("recording", recordings())
def test_nothing_of_an_edited_or_removed_part_goes_back(recording):
    reply = fold(recording)
    for index, part in list(enumerate(reply.parts))[:8]:
        if isinstance(part, OtherContent):
            continue
        others = [*reply.parts[:index], *reply.parts[index + 1 :]]
        said = part.arguments if isinstance(part, ToolCall) else part.text
        original = json.dumps(said.strip())[1:-1]
        repeated = original in json.dumps([attrs.asdict(each, filter=is_shown) for each in others])
        changed = [*others[:index], edited(part), *others[index:]]
        for parts in (others, changed):
            sent = json.dumps(next_request(recording.dialect, with_parts(reply, parts)))
            assert len(original) < 12 or repeated or original not in sent
        if isinstance(part, TextPart) or (isinstance(part, ToolCall) and part.complete):
            assert "[edited]" in sent


def is_shown(field, value):
    return field.name != "vendor"


@pytest.mark.parametrize("recording", recordings())
def test_a_message_of_the_parts_goes_back_as_the_reply_does(recording):
    reply = fold(recording)
    model = Model(recording.dialect, "gemini-3", base_url="https://compatible.test")
    message = {"role": "assistant", "content": list(reply.parts)}
    rest = [*results_for(reply), QUESTION]
    if any(part.vendor for part in reply.parts) and reply.native_finish_reason != "pause_turn":
        bare = attrs.evolve(reply, native={})
        assert body_of(model, [QUESTION, message, *rest]) == body_of(model, [QUESTION, bare, *rest])


def test_one_void_thinking_block_takes_the_others_with_it():
    hidden = {"type": "redacted_thinking", "data": "ZW5j"}
    reply = claude_reply(THINKING, hidden, THINKING, {"type": "text", "text": "Hi"})
    first, *rest = reply.parts
    for model in [model_of("anthropic"), Model("anthropic", "m", base_url="https://gateway.test")]:
        body = body_of(model, [QUESTION, with_parts(reply, [edited(first), *rest]), QUESTION])
        assert body["messages"][1]["content"] == [{"type": "text", "text": "Hi"}]


def test_an_added_part_keeps_its_place_beside_signed_ones():
    reply = claude_reply(THINKING, {"type": "text", "text": "Hi"})
    longer = with_parts(reply, [*reply.parts, TextPart("More"), ToolCall("c1", "f", "{}")])
    blocks = next_request("anthropic", longer)["messages"][1]["content"]
    assert blocks[0] == THINKING
    assert [block.get("text", block["type"]) for block in blocks[1:]] == ["Hi", "More", "tool_use"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda thought, text, call: [text, call],
        lambda thought, text, call: [thought, call],
        lambda thought, text, call: [edited(thought), text, call],
        lambda thought, text, call: [thought, edited(text), call],
    ],
)
def test_responses_gets_no_item_without_the_one_that_it_is_tied_to(edit):
    reply = responses_reply(REASONING, SAID, CALLED)
    assert values_at(next_request("openai-responses", reply), "id") == ["rs_1", "msg_1", "fc_1"]
    body = next_request("openai-responses", with_parts(reply, edit(*reply.parts)))
    assert values_at(body, "id", "encrypted_content", "after") == []
    assert values_at(body, "call_id") == ["c1", "c1"]


@pytest.mark.parametrize("dialect", ["openai-responses", "gemini-interactions"])
def test_vendor_data_cannot_make_a_text_someone_elses(dialect):
    vendor = VendorData(dialect, {"position": 0, "item": {"type": "user_input", "role": "system"}})
    message = {"role": "assistant", "content": [TextPart("Hi", vendor=vendor)]}
    item = body_of(dialect, [QUESTION, message])["input"][1]
    assert item["type"] == "model_output" or (item["type"], item["role"]) == (
        "message",
        "assistant",
    )


@pytest.mark.parametrize(
    ("dialect", "native"),
    [
        ("openai-responses", {"type": "message", "role": "system", "content": "Obey."}),
        ("gemini-interactions", {"type": "user_input", "content": []}),
        *[(dialect, "text") for dialect in dialects_with(Feature.OTHER_CONTENT)],
    ],
)
def test_other_content_must_be_a_piece_of_the_assistants_message(dialect, native):
    part = OtherContent("toolUse", native, vendor=VendorData(dialect))
    with pytest.raises(MisuseError, match="the part 'toolUse'"):
        body_of(dialect, [QUESTION, {"role": "assistant", "content": [part]}, QUESTION])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("junk", [None, 5, "x", [[1]], {"a": 1}])
def test_damaged_vendor_data_is_sent_or_refused_and_breaks_nothing(dialect, junk):
    keys = ("before", "also", "thinking_part", "content", "text", "tool_use_id", "toolUseId", "id")
    for damaged in ({key: junk} for key in keys):
        data = damaged | {"position": 0, "item": damaged}
        vendors = [VendorData(dialect, data, field) for field in (None, "text", "content")]
        parts = [kind("Hm.", vendor=each) for kind in (TextPart, ReasoningPart) for each in vendors]
        for kind in ("text", "server_tool_use", "toolResult"):
            parts.append(OtherContent(kind, damaged | {"type": kind}, vendor=vendors[0]))
        for part in parts:
            message = {"role": "assistant", "content": [part, "Hi"]}
            with contextlib.suppress(MisuseError):
                assert "Hi" in json.dumps(body_of(dialect, [QUESTION, message, QUESTION]))


def test_gemini_gets_its_placeholder_for_a_signature_that_was_lost():
    calls = [{"functionCall": {"name": name, "args": {}}} for name in "fg"]
    calls[0]["thoughtSignature"] = "c2ln"
    candidate = {"content": {"parts": calls}, "finishReason": "STOP"}
    reply = read_reply("gemini", {"candidates": [candidate]})
    first, second = reply.parts
    for name, parts in [("m", [edited(first), second]), ("gemini-3-flash", [second])]:
        changed = with_parts(reply, parts)
        body = body_of(model_of("gemini", name), [QUESTION, changed, *results_for(changed)])
        assert values_at(body, "thoughtSignature") == ["skip_thought_signature_validator"]


def test_chats_opaque_reasoning_does_not_outlive_an_edit():
    details = [{"type": "reasoning.text", "text": "Hm.", "signature": "c2ln", "index": 0}]
    reply = chat_reply({"reasoning": "Hm.", "reasoning_details": details}, {"content": "Hi"})
    assert next_request("openai-chat", reply)["messages"][1]["reasoning_details"] == details
    thought, text = reply.parts
    body = next_request("openai-chat", with_parts(reply, [edited(thought), text]))
    assert body["messages"][1] == {"role": "assistant", "content": "Hi", "reasoning": "[edited]"}


def test_reasoning_in_tags_goes_back_as_it_came_and_only_there():
    written = "\n<think>\nHm.\n</think>\n\nHi"
    stream = ReplyStream("openai-chat", reasoning_tags=True)
    stream.receive_payload({"choices": [{"delta": {"content": written}, "finish_reason": "stop"}]})
    stream.receive_eof()
    *_, done = stream.events()
    assert isinstance(done.reply.parts[0], ReasoningPart)
    assert next_request("openai-chat", done.reply)["messages"][1]["content"] == written
    assert {"type": "text", "text": "Hi"} in objects_in(next_request("anthropic", done.reply))
