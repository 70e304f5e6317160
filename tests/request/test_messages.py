"""Messages as the caller writes them, and the pairing of calls with results."""

import dataclasses
import datetime
import decimal
import json
import re

import pydantic
import pytest
from openai.types.chat import ChatCompletionMessage

from streamfold import (
    Choice,
    MediaPart,
    MisuseError,
    Model,
    ReasoningPart,
    Reply,
    TextPart,
    ToolCall,
    ToolOutput,
)
from tests.support.dialects import DIALECTS, Feature, dialects_with, dialects_without
from tests.support.searching import objects_in, values_at

from .support import QUESTION, Place, body_of, chat_reply, model_of, responses_reply, results_for

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
IMAGE = {"type": "image", "data": b"abc", "media_type": "image/png"}
LINKED_IMAGE = {"type": "image", "url": "https://pictures.test/a.png"}
LINKED_PDF = {"type": "document", "url": "https://files.test/a.pdf"}
VIDEO = {"type": "video", "data": b"abc", "media_type": "video/mp4"}
CALLING = {"role": "assistant", "tool_calls": [{"id": "c1", "name": "f"}]}


def reply_of(*parts, **fields):
    return Reply(choices=(Choice(parts=parts),), **fields)


def user(*parts):
    return {"role": "user", "content": list(parts)}


def result(content="ok", **fields):
    return {"role": "tool", "content": content, **fields}


@every_dialect
def test_equal_spellings_give_equal_requests(dialect):
    function = {"name": "f", "arguments": '{"a":1}'}
    spellings = [
        ("Hi", [user({"type": "text", "text": "Hi"}, "")]),
        ([user(IMAGE)], [user(IMAGE | {"data": "YWJj"})]),
        (
            [user(IMAGE)],
            [user({"type": "image_url", "image_url": {"url": "data:image/png;base64,YWJj"}})],
        ),
        (
            [QUESTION, reply_of(ToolCall("c1", "f", '{"a":1}')), result({"b": [1]})],
            [
                QUESTION,
                {
                    "role": "assistant",
                    "content": None,
                    "refusal": None,
                    "tool_calls": [{"id": "c1", "type": "function", "function": function}],
                },
                result('{"b":[1]}', tool_call_id="c1"),
            ],
        ),
    ]
    for one, other in spellings:
        assert body_of(dialect, one) == body_of(dialect, other)


@pytest.mark.parametrize("dialect", dialects_with(Feature.LINKED_IMAGES))
def test_an_image_may_be_linked(dialect):
    body = body_of(dialect, [user(LINKED_IMAGE)])
    assert LINKED_IMAGE["url"] in values_at(body, "url", "image_url", "fileUri", "uri")


def test_bedrock_links_only_to_s3():
    image = {"type": "image", "url": "s3://bucket/a", "media_type": "image/jpeg"}
    assert values_at(body_of("bedrock", [user(image)]), "image") == [
        {"format": "jpeg", "source": {"s3Location": {"uri": "s3://bucket/a"}}}
    ]


@pytest.mark.parametrize("dialect", dialects_with(Feature.IMAGES_IN_RESULTS))
def test_a_tool_may_return_an_image(dialect):
    assert "YWJj" in json.dumps(body_of(dialect, [QUESTION, CALLING, result([IMAGE])]))


@every_dialect
def test_the_model_learns_that_a_tool_failed(dialect):
    failed = body_of(dialect, [QUESTION, CALLING, result(is_error=True)])
    assert "error" in json.dumps(failed).lower()
    assert "error" not in json.dumps(body_of(dialect, [QUESTION, CALLING, result()])).lower()


@every_dialect
@pytest.mark.parametrize(
    "ids", [[None, None], ["a", "a"], ["call00001", None], ["functions.f:0", "x" * 99]], ids=str
)
def test_calls_pair_with_results_whatever_their_ids(dialect, ids):
    reply = reply_of(ToolCall(ids[0], "f", "{}"), ToolCall(ids[1], "g", ""))
    turn = [reply, *results_for(reply)]
    body = body_of(dialect, [QUESTION, *turn, *turn])
    calls, results = DIALECTS[dialect].calls_and_results(body)
    assert len(calls) == 4
    assert calls == results
    if DIALECTS[dialect].has(Feature.CALL_IDS):
        assert len(set(calls)) == 4
        assert all(re.fullmatch(r"[\w-]{1,40}", call_id) for call_id in calls)


@every_dialect
@pytest.mark.parametrize("id", ["c1", None])
def test_a_tool_output_is_a_message(dialect, id):
    call = ToolCall(id, "f", "{}")
    expected = body_of(dialect, [QUESTION, reply_of(call), result({"a": 1}, is_error=True)])
    for named in {call, id or call}:
        output = ToolOutput(named, {"a": 1}, is_error=True)
        assert body_of(dialect, [QUESTION, reply_of(call), output]) == expected


def test_results_take_the_order_of_their_calls():
    reply = reply_of(ToolCall(None, "f", ""), ToolCall(None, "g", ""))
    body = body_of("gemini", [QUESTION, reply, result("G", name="g"), result("F", name="f")])
    assert values_at(body, "functionResponse") == [
        {"name": "f", "response": {"output": "F"}},
        {"name": "g", "response": {"output": "G"}},
    ]


def test_mistral_gets_ids_of_nine_characters():
    mistral = Model("openai-chat", "m", base_url="https://api.mistral.ai/v1")
    reply = reply_of(ToolCall("toolu_0123456789", "f", ""), ToolCall("abcDEF123", "f", ""))
    body = body_of(mistral, [QUESTION, reply, *results_for(reply)])
    calls, results = DIALECTS["openai-chat"].calls_and_results(body)
    assert calls == results
    assert re.fullmatch(r"[a-zA-Z0-9]{9},abcDEF123", ",".join(calls))


@every_dialect
@pytest.mark.parametrize("answered", [True, False])
def test_an_incomplete_call_is_left_out_with_its_result(dialect, answered):
    whole, cut = ToolCall("c1", "f", "{}"), ToolCall("c2", "g", '{"a', complete=False)
    results = results_for(reply_of(whole, cut))
    sent = body_of(dialect, [QUESTION, reply_of(whole, cut), *results[: 1 + answered]])
    assert sent == body_of(dialect, [QUESTION, reply_of(whole), results[0]])


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", '{"a": NaN}', "[" * 100_000], ids=len)
def test_arguments_that_are_no_object_go_back_quoted(arguments):
    body = body_of("anthropic", [QUESTION, reply_of(ToolCall("c1", "f", arguments)), result()])
    assert values_at(body, "input") == [{"invalid_json": arguments}]


@every_dialect
def test_a_reply_that_said_nothing_is_left_out(dialect):
    silent = reply_of(ReasoningPart("Hm."), TextPart(""))
    assert body_of(dialect, [QUESTION, silent, QUESTION]) == body_of(dialect, [QUESTION, QUESTION])


def test_bedrock_roles_alternate_and_called_tools_are_declared():
    body = body_of("bedrock", [QUESTION, QUESTION, CALLING, result(), QUESTION])
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]
    assert [spec["name"] for spec in values_at(body, "toolSpec")] == ["f"]


def test_a_result_may_answer_a_stored_call():
    options = {"store": True, "extra_body": {"previous_response_id": "resp_1"}}
    body = body_of("openai-responses", [result(tool_call_id="c1")], options)
    assert body["input"] == [{"type": "function_call_output", "call_id": "c1", "output": "ok"}]


@pytest.mark.parametrize("store", [False, True])
def test_reasoning_that_is_only_an_id_goes_back_only_if_it_was_stored(store):
    said = {"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": "Hi"}]}
    reply = responses_reply({"type": "reasoning", "id": "rs_1", "summary": []}, said)
    body = body_of("openai-responses", [QUESTION, reply, QUESTION], {"store": store})
    assert values_at(body, "id") == (["rs_1", "msg_1"] if store else [])
    assert said["content"][0] in objects_in(body)


@pytest.mark.parametrize(
    ("host", "kept"),
    [("api.deepseek.com", ["Hm."]), ("api.groq.com", []), ("api.mistral.ai", [])],
)
def test_reasoning_goes_back_only_in_a_field_that_the_server_accepts(host, kept):
    reply = chat_reply({"reasoning_content": "Hm."}, {"content": "Hi"})
    body = body_of(Model("openai-chat", "m", base_url=f"https://{host}"), [QUESTION, reply])
    assert values_at(body, "reasoning_content") == kept


def test_a_pdf_passed_as_an_image_is_a_document():
    pdf = b"%PDF-1.7"
    expected = body_of("anthropic", [user(MediaPart("document", data=pdf))])
    assert values_at(expected, "type") == ["document", "base64"]
    for part in [
        {"type": "image", "data": pdf, "media_type": "application/pdf"},
        {"type": "image", "data": pdf, "media_type": "image/png"},
        {"type": "image_url", "image_url": {"url": "data:application/pdf;base64,JVBERi0xLjc="}},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0xLjc="}},
    ]:
        assert body_of("anthropic", [user(part)]) == expected


@pytest.mark.parametrize(
    ("part", "kind", "media_type"),
    [
        (MediaPart(url="https://a.test/chart.html"), "image", None),
        (MediaPart(url="https://a.test/scan.pdf#page=2"), "document", "application/pdf"),
        (MediaPart("document", url="https://notes.md"), "document", None),
        (MediaPart("audio", data=b"a", name="talk.webm"), "audio", "audio/webm"),
        (
            MediaPart(data=b"a", name="a.png", media_type="application/octet-stream"),
            "image",
            "image/png",
        ),
    ],
)
def test_a_files_type_is_found_from_its_ending(part, kind, media_type):
    assert (part.kind, part.media_type) == (kind, media_type)


def test_openrouter_takes_a_linked_document_and_a_video():
    model = Model("openai-chat", "m", base_url="https://openrouter.ai/api/v1")
    [message] = body_of(model, [user(LINKED_PDF, VIDEO)])["messages"]
    assert message["content"] == [
        {"type": "file", "file": {"filename": "document.pdf", "file_data": LINKED_PDF["url"]}},
        {"type": "video_url", "video_url": {"url": "data:video/mp4;base64,YWJj"}},
    ]


def test_only_the_last_four_cache_marks_are_sent():
    messages = [{"role": "user", "content": f"Q{n}", "cache": True} for n in range(4)]
    messages += [CALLING | {"cache": True}, result(cache=True)]
    body = body_of("anthropic", messages, {"tools": [{"name": "f", "cache": True}]})
    marked = [found for found in objects_in(body) if "cache_control" in found]
    assert [found.get("text", found["type"]) for found in marked] == [
        "Q2",
        "Q3",
        "tool_use",
        "tool_result",
    ]


@pytest.mark.parametrize("dialect", dialects_without(Feature.CACHE_MARKS))
def test_a_cache_mark_that_a_model_has_no_word_for_changes_nothing(dialect):
    messages = [{"role": "system", "content": "Be brief."}, QUESTION, CALLING, result()]
    marked = [message | {"cache": True} for message in messages]
    assert body_of(dialect, marked) == body_of(dialect, messages)


def test_the_fields_of_a_reply_and_an_output_need_not_have_their_exact_types():
    call = ToolCall("c1", "f", "{}")
    messages = [QUESTION, Reply(choices=(Choice(0, [call]),)), ToolOutput(call, "No.", 1)]
    assert values_at(body_of("anthropic", messages), "is_error") == [True]


def test_what_streamfold_adds_comes_after_the_cached_system_text():
    system = {"role": "system", "content": "Be brief.", "cache": True}
    body = body_of("anthropic", [system, QUESTION], {"schema_mode": "prompt"}, schema=Place)
    assert ["cache_control" in block for block in body["system"]] == [True, False]


class Booking(pydantic.BaseModel):
    day: datetime.date


@dataclasses.dataclass
class Price:
    amount: decimal.Decimal
    booking: Booking


DAY = datetime.date(2027, 1, 2)


@pytest.mark.parametrize(
    "rows",
    [
        [{"type": "image", "id": 1}],
        [{"type": "text", "text": "a", "id": 1}],
        [{"type": "text", "text": 5}],
        [{"type": "image", "url": "https://a.test/a.png", "name": "a"}],
        [{"type": "video", "url": "https://a.test/a.mp4"}],
        [{"type": "document", "data": "not base64"}],
        [{"type": ["text"]}, "a"],
        ["a", {"type": "text", "text": "b"}],
        [],
    ],
)
def test_rows_that_look_like_parts_are_data(rows):
    [sent] = values_at(body_of("openai-responses", [QUESTION, CALLING, result(rows)]), "output")
    assert json.loads(sent) == rows


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (Booking(day=DAY), {"day": "2027-01-02"}),
        ([Place("Oslo")], [{"city": "Oslo", "days": 1}]),
        (
            Price(decimal.Decimal("1.10"), Booking(day=DAY)),
            {"amount": "1.10", "booking": {"day": "2027-01-02"}},
        ),
        ({DAY: datetime.time(9), None: 1}, {"2027-01-02": "09:00:00", "null": 1}),
    ],
)
def test_a_result_may_hold_classes_and_dates(value, sent):
    [text] = values_at(body_of("openai-responses", [QUESTION, CALLING, result(value)]), "output")
    assert json.loads(text) == sent


@pytest.mark.parametrize(
    "file", [MediaPart(url=LINKED_PDF["url"]), {"type": "document", "data": "JVBERi0x"}]
)
def test_a_tool_may_return_a_file_beside_text(file):
    parts = ["The scan:", file]
    [block] = body_of("anthropic", [QUESTION, CALLING, result(parts)])["messages"][2]["content"]
    assert [inner["type"] for inner in block["content"]] == ["text", "document"]


@every_dialect
def test_a_message_that_the_openai_sdk_dumps_goes_back_as_its_reply_would(dialect):
    details = [{"type": "reasoning.encrypted", "data": "ZW5j", "index": 0}]
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    said = {"content": "Hi", "reasoning": "Hm.", "reasoning_details": details, "tool_calls": [call]}
    dumped = ChatCompletionMessage(role="assistant", **said).model_dump()
    assert dumped["audio"] is None
    model = model_of(dialect, base_url="https://compatible.test")
    body = body_of(model, [QUESTION, dumped, result()])
    assert body == body_of(model, [QUESTION, chat_reply(said), result()])
    assert values_at(body, "reasoning_details") == [details] * (dialect == "openai-chat")


def test_a_dumped_refusal_is_what_the_assistant_said():
    dumped = ChatCompletionMessage(role="assistant", refusal="No.").model_dump()
    assert body_of("openai-chat", [QUESTION, dumped])["messages"][1]["content"] == "No."


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ([], "messages is empty"),
        (QUESTION, "must be a list or a string, not dict"),
        (["Hi"], r"messages\[0\] must be a dict, a Reply or a ToolOutput, not str"),
        ([{"content": "Hi"}], r"messages\[0\].role is missing"),
        ([{"role": "user"}], r"messages\[0\].content must be a string or a list"),
        ([user()], "content is empty"),
        ([QUESTION | {"contnet": "x"}], "unknown key 'contnet'"),
        ([user({"type": "smell"})], r"content\[0\].type 'smell' is not a type"),
        ([user({"type": "text", "text": 1})], r"content\[0\].text must be a str"),
        ([user({"type": "image"})], "either a url or data"),
        ([user({"type": "document", "data": b""})], "not empty"),
        ([user({"type": "image", "data": b"abc"})], "needs a media_type"),
        ([user(IMAGE | {"data": "cat.png"})], "bytes, or their base64"),
        ([user(IMAGE | {"data": "YQ=a"})], "bytes, or their base64"),
        ([user(IMAGE | {"data": "YWJjY"})], "bytes, or their base64"),
        ([user(IMAGE | {"data": "YWé="})], "bytes, or their base64"),
        ([user({"type": "image", "url": "data:" + "a" * 500_000})], "must have the form"),
        ([{"role": "system", "content": [IMAGE]}], "only user and tool messages"),
        ([user(ToolCall("c1", "f", ""))], "has a ToolCall, which only an assistant"),
        ([QUESTION | {"cache": "yes"}], r"messages\[0\].cache must be a bool"),
        ([QUESTION | {"name": 5}], r"messages\[0\].name must be a str"),
        ([user(LINKED_PDF | {"file_id": "f"})], r"content\[0\] .*either a url or data"),
        ([user(LINKED_PDF)], "as a url; pass its data"),
        ([user(VIDEO)], "takes no video"),
        ([QUESTION, CALLING, result([{"type": "image", "data": b"abc"}])], "needs a media_type"),
        ([QUESTION, CALLING, result({"scan": b"abc"})], "holds bytes"),
        ([QUESTION, result()], r"messages\[1\] is a tool result, but no call is waiting"),
        ([QUESTION, CALLING, result(tool_call_id="c2")], "id 'c1'. has no result"),
        ([QUESTION, CALLING, result(), result()], r"messages\[3\] is a tool result"),
        ([QUESTION, CALLING, QUESTION], "the call to 'f' .* has no result"),
        ([QUESTION, CALLING, {"role": "tool"}], "has no content"),
        ([QUESTION, CALLING, result(object())], r"messages\[2\].content can't be written as JSON"),
        ([{"role": "assistant", "tool_calls": [{"id": "c"}]}], r"tool_calls\[0\].name"),
    ],
)
def test_mistakes(messages, message):
    with pytest.raises(MisuseError, match=message):
        body_of("openai-chat", messages)


@pytest.mark.parametrize(
    ("dialect", "messages", "options", "message"),
    [
        ("ollama", [user(LINKED_IMAGE)], {}, "pass the image's data"),
        ("bedrock", [user(LINKED_IMAGE)], {}, "s3://"),
        ("ollama", [user(LINKED_PDF)], {}, "takes no document"),
        ("anthropic", [user(VIDEO)], {}, "takes no video"),
        ("anthropic", [user(MediaPart(data=b"PK\xff", name="a.docx"))], {}, "only png"),
        ("bedrock", [user(MediaPart(data=b"PK", media_type="application/zip"))], {}, "pdf, csv"),
        ("openai-responses", [user(VIDEO)], {}, "pass its file_id"),
        (
            "bedrock",
            [QUESTION, CALLING, result()],
            {"tools": [{"name": "f"}], "tool_choice": "none"},
            "no tool_choice 'none'",
        ),
    ],
)
def test_what_a_format_cannot_say_is_refused(dialect, messages, options, message):
    with pytest.raises(MisuseError, match=message):
        body_of(dialect, messages, options)
