"""What the one pass makes of each kind of conversation."""

import base64
import json

import attrs
import pytest

from streamfold import (
    MediaPart,
    MisuseError,
    Model,
    Options,
    OtherContent,
    Tool,
    ToolCall,
    ToolOutput,
)
from streamfold.prompt._place import HistoryError, Place, PostedMessage
from tests.support.dialects import DIALECTS
from tests.support.searching import values_at

from .support import QUESTION, body_of, chat_reply, claude_reply, read_reply, responses_reply
from .vendors import MODELS, check_request

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
PNG_TEXT = base64.b64encode(PNG).decode()
PICTURE = MediaPart(data=PNG)
CALL = ToolCall("c1", "look", "{}")
CALLING = {"role": "assistant", "tool_calls": [CALL]}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def user(*parts, **fields):
    return {"role": "user", "content": list(parts), **fields}


def accepted(model, messages, options=None):
    body = body_of(model, messages, options)
    check_request(model, body)
    return body


# Turns


@every_model
def test_a_result_whose_call_was_trimmed_away_becomes_text(model):
    body = accepted(model, [ToolOutput(CALL, "7 degrees"), QUESTION])
    assert "An earlier call to look returned:" in json.dumps(body)
    assert "7 degrees" in json.dumps(body)


@every_model
def test_a_repeated_or_late_result_changes_nothing(model):
    result = ToolOutput(CALL, "7")
    expected = accepted(model, [QUESTION, CALLING, result, QUESTION])
    assert body_of(model, [QUESTION, CALLING, result, result, QUESTION]) == expected
    assert body_of(model, [QUESTION, CALLING, QUESTION, result]) == expected


def test_two_different_results_for_one_call_are_refused():
    with pytest.raises(MisuseError, match=r"messages\[3\] .* differs from messages\[2\]"):
        body_of("anthropic", [QUESTION, CALLING, ToolOutput(CALL, "7"), ToolOutput(CALL, "8")])


@every_model
def test_a_conversation_of_only_a_system_message_is_valid(model):
    assert "Write a poem." in json.dumps(
        accepted(model, [{"role": "system", "content": "Write a poem."}])
    )


def test_gemini_is_asked_to_go_on_with_its_own_last_message():
    request = MODELS["gemini"].request([QUESTION, {"role": "assistant", "content": "It is"}])
    assert request.prefix == "It is"
    assert json.loads(request.body)["contents"][-1]["role"] == "user"


def test_blank_text_stays_where_it_is_taken():
    assert body_of(MODELS["chat"], [user(" ")])["messages"][0]["content"] == " "
    assert values_at(body_of(MODELS["claude"], [user(" ", "Hi")]), "text") == ["Hi"]


def test_several_speakers_are_named_where_a_message_has_no_name():
    group = [user("Tea.", name="Ann"), user("Coffee.", name="Bob")]
    texts = values_at(body_of(MODELS["claude"], group), "text")
    assert texts == ["Ann says:", "Tea.", "Bob says:", "Coffee."]
    assert values_at(body_of(MODELS["claude"], group[:1]), "text") == ["Tea."]


def test_claudes_summary_of_dropped_messages_reaches_another_vendor():
    reply = claude_reply({"type": "compaction", "content": "They like tea."})
    assert "They like tea." in json.dumps(accepted(MODELS["gemini"], [reply, QUESTION]))


# Calls and results


def test_an_id_stays_as_it_is_where_nothing_is_known_against_it():
    call = ToolCall("functions.look:0", "look", "{}")
    kimi = Model("openai-chat", "kimi-k3", base_url="https://compatible.test")
    messages = [QUESTION, {"role": "assistant", "tool_calls": [call]}, ToolOutput(call, "7")]
    assert values_at(body_of(kimi, messages), "id", "tool_call_id") == [call.id] * 2


@every_model
def test_half_a_surrogate_pair_is_replaced_wherever_it_is(model):
    call = ToolCall("c1", "look", '{"a": "x\\ud83d"}')
    messages = [
        user("x\ud83d \ud83d\ude00"),
        {"role": "assistant", "tool_calls": [call]},
        ToolOutput(call, {"a": "x\ude00"}),
    ]
    sent = model.request(messages, {"tools": [Tool("look", description="x\ud83d")]}).body.decode()
    assert sent.count("x\ufffd") == 4
    assert "😀" in sent


@pytest.mark.parametrize(
    "row",
    [
        {"type": "image", "url": "https://a.test/a.png"},
        {"type": "image", "file_id": "file-1"},
        {"type": "image_url", "image_url": {"url": "https://a.test/a.png"}},
        {"type": "input_image", "image_url": "https://a.test/a.png"},
        {"type": "image", "source": {"type": "url", "url": "https://a.test/a.png"}},
        {"type": "document", "data": "test", "name": "row"},
    ],
)
def test_no_dict_in_a_result_links_to_a_file(row):
    for rows, kinds in [([row], ["text"]), (row, ["text"]), ([row, PICTURE], ["text", "image"])]:
        body = body_of("anthropic", [QUESTION, CALLING, ToolOutput(CALL, rows)])
        blocks = body["messages"][2]["content"][0]["content"]
        assert [block["type"] for block in blocks] == kinds
        assert json.loads(blocks[0]["text"]) in (row, [row])


@pytest.mark.parametrize(
    "row",
    [
        {"type": "image", "data": PNG_TEXT, "mimeType": "image/png", "width": 1},
        {"type": "image", "source": {"type": "base64", "data": PNG_TEXT}},
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG_TEXT}"},
        {"type": "resource", "resource": {"uri": "file:///shot", "blob": PNG_TEXT}},
    ],
)
def test_a_pictures_data_is_never_sent_as_text(row):
    for output in (row, [row], ["Here.", row]):
        body = body_of("anthropic", [QUESTION, CALLING, ToolOutput(CALL, output)])
        assert values_at(body, "data") == [PNG_TEXT]
        assert PNG_TEXT not in "".join(values_at(body, "text"))


def test_a_custom_call_is_answered_in_its_own_form_or_as_a_function():
    item = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": "sql"}
    item |= {"input": "SELECT 1", "status": "completed"}
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "ZW5j"}
    messages = [QUESTION, responses_reply(thought, item), ToolOutput("c1", "1")]
    output = {"type": "custom_tool_call_output", "call_id": "c1", "output": "1"}
    assert body_of("openai-responses", messages)["input"][1:] == [thought, item, output]
    assert values_at(accepted(MODELS["claude"], messages), "input")[0] == {"input": "SELECT 1"}

    call = {"index": 0, "id": "c1", "type": "custom", "custom": {"name": "sql", "input": "1 + 1"}}
    messages[1] = chat_reply({"tool_calls": [call]})
    assert values_at(accepted(MODELS["claude"], messages), "input")[0] == {"input": "1 + 1"}


# Files


@every_model
def test_a_picture_that_a_model_made_reaches_any_other(model):
    part = {"inlineData": {"mimeType": "image/png", "data": PNG_TEXT}}
    candidate = {"content": {"parts": [part]}, "finishReason": "STOP"}
    reply = read_reply("gemini", {"candidates": [candidate]})
    assert json.dumps(accepted(model, [QUESTION, reply, QUESTION])).count(PNG_TEXT) == 1
    images = OtherContent("images", [{"type": "image_url", "image_url": {"url": PICTURE.as_url()}}])
    reply = {"role": "assistant", "content": [images]}
    assert json.dumps(accepted(model, [QUESTION, reply, QUESTION])).count(PNG_TEXT) == 1


@pytest.mark.parametrize(
    ("start", "media_type"),
    [
        (b"\xff\xd8\xff\xe0", "image/jpeg"),
        (b"GIF89a", "image/gif"),
        (b"RIFF\n\0\0\0WEBP", "image/webp"),
        (b"\0\0\0\x18ftypheic", "image/heic"),
        (b"%PDF-1.7", "application/pdf"),
    ],
)
def test_a_files_bytes_outrank_its_name_and_its_label(start, media_type):
    assert MediaPart(data=start, name="a.png", media_type="image/png").media_type == media_type


TABLE = "port,tide\r\nMálaga,3\r\n"
UPLOADS = {
    "excel": MediaPart(data=TABLE.encode(), name="a.csv", media_type="application/vnd.ms-excel"),
    "bom": MediaPart(data=TABLE.encode("utf-8-sig"), name="a.csv"),
    "utf-16": MediaPart(data=TABLE.encode("utf-16"), name="a.csv"),
    "charset": MediaPart(data=TABLE.encode("latin-1"), media_type="text/csv; charset=latin-1"),
    "no type": MediaPart(data=TABLE.encode(), name="Makefile"),
    "unknown": MediaPart(data=TABLE.encode(), media_type="application/octet-stream"),
    "yaml": MediaPart(data=TABLE.encode(), media_type="application/x-yaml"),
    "svg": MediaPart(data=TABLE.encode(), media_type="image/svg+xml"),
    "typescript": MediaPart(data=TABLE.encode(), name="a.ts", media_type="video/mp2t"),
    "percent": MediaPart(url="data:,port,tide%0D%0AM%C3%A1laga,3%0D%0A"),
    "lines": MediaPart(data=base64.encodebytes(TABLE.encode()).decode(), name="a.txt"),
}


@every_model
@pytest.mark.parametrize("file", UPLOADS.values(), ids=UPLOADS)
def test_a_text_file_reaches_any_model_as_utf_8(model, file):
    sent = json.dumps(accepted(model, [user(file)]))
    assert json.dumps(TABLE)[1:-1] in sent or base64.b64encode(TABLE.encode()).decode() in sent
    assert not any(word in sent for word in ("excel", '"xls"', "image", "video", "octet"))


@every_model
def test_an_svg_goes_as_its_text(model):
    sent = json.dumps(accepted(model, [user(MediaPart(data=b"<svg/>", name="logo.png"))]))
    assert "<svg/>" in sent or "PHN2Zy8+" in sent
    assert not any(word in sent for word in ("image", '"svg"'))


def test_a_real_workbook_is_still_one():
    workbook = MediaPart(data=b"\xd0\xcf\x11\xe0", media_type="application/vnd.ms-excel")
    assert values_at(body_of(MODELS["nova"], [user(workbook)]), "format") == ["xls"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (MediaPart(data=TABLE.encode("latin-1"), name="a.csv"), "not utf-8: save it as UTF-8"),
        (MediaPart(data=b"\0\0\0\x18ftypheic", name="a.jpg"), "takes no image/heic: only png"),
        (MediaPart(url="https://a.test/logo.svg"), r"takes no image/svg\+xml"),
        (MediaPart(data=b"\0\1\2", name="a.bin"), "takes no application/octet-stream"),
    ],
)
def test_a_file_that_cannot_be_sent_is_refused_with_the_cause(file, message):
    with pytest.raises(MisuseError, match=rf"messages\[1\] .*{message}"):
        body_of(MODELS["claude"], [QUESTION, user(file)])


def test_a_documents_context_is_a_field_or_else_text():
    scan = MediaPart(data=b"%PDF-", context="From the archive.", citations=True)
    for name in ("claude", "bedrock claude"):
        body = body_of(MODELS[name], [user(scan)])
        assert values_at(body, "context", "citations") == [scan.context, {"enabled": True}]
    body = body_of(MODELS["nova"], [user(scan)])
    assert values_at(body, "text", "context", "citations") == [scan.context]


def test_a_longer_time_to_cache_also_holds_for_the_marks_before_it():
    messages = [user("a", cache=True), user("b", cache="1h"), user("c", cache="5m")]
    options = {"tools": [Tool("look", cache=True)]}
    assert values_at(body_of(MODELS["claude"], messages, options), "ttl") == [
        *("1h", "1h", "5m"),
        "1h",  # The tools come last in the body.
    ]
    assert values_at(body_of(MODELS["nova"], messages), "cachePoint") == [{"type": "default"}] * 3


# What a client posted


def posted(message):
    message = PostedMessage(message)
    message.place = Place(("input", 4), True, ())
    return message


def posted_options(name, tool=None, **options):
    return Options(**options, places={(name, tool): Place(("theirs",), True, ())})


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("claude", MediaPart(data=b"abc", name="a.mp4")),
        ("ollama", MediaPart(url="https://a.test/a.png")),
        ("nova", MediaPart(url="https://a.test/a.pdf", context="A scan.")),
        ("gemini", MediaPart(url="https://a.test/a")),
    ],
)
def test_a_clients_file_that_the_model_cannot_take_is_the_clients_mistake(name, file):
    with pytest.raises(HistoryError) as caught:
        MODELS[name].request([QUESTION, posted(user(file))])
    assert caught.value.path == ("input", 4)
    assert MODELS[name].name not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("responses", posted_options("stop", stop="x")),
        ("claude", posted_options("tool_choice", tool_choice="other")),
        ("claude", posted_options("tools", "a.b", tools=[Tool("a.b")])),
        ("claude", posted_options("tools", "a", tools=[Tool("a", {"properties": {"b[]": {}}})])),
        ("claude", posted_options("tools", "a", tools=[Tool("a", {"type": "string"})])),
        ("nova", posted_options("tool_choice", tools=[Tool("look")], tool_choice="none")),
    ],
)
def test_a_clients_option_that_the_model_cannot_take_is_the_clients_mistake(name, options):
    with pytest.raises(HistoryError) as caught:
        MODELS[name].request([QUESTION, CALLING, ToolOutput(CALL, "7")], options)
    assert caught.value.path == ("theirs",)


OPTIONAL = {"type": "object", "properties": {"city": {"type": "string"}}}


def test_a_clients_strict_tool_gets_no_nulls_that_it_did_not_declare():
    options = posted_options("tools", "a", tools=[Tool("a", OPTIONAL, strict=True)])
    assert values_at(body_of(MODELS["responses"], options=options), "strict") == [False]
    own = attrs.evolve(options, places={})
    assert values_at(body_of(MODELS["responses"], options=own), "strict") == [True]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("asked", ["json", OPTIONAL, {"type": "array", "items": OPTIONAL}])
def test_a_response_format_leaves_nothing_to_undo(dialect, asked):
    sent = json.dumps(body_of(dialect, options={"response_format": asked}))
    assert ("JSON object" if asked == "json" else "city") in sent
    assert not any(word in sent for word in ('"null"', '"value"'))


def test_a_result_with_a_made_up_id_answers_a_call_of_its_name_that_has_none():
    calls = [ToolCall(None, "look", '{"n":1}'), ToolCall(None, "look", '{"n":2}')]
    results = [ToolOutput(ToolCall(f"made-up-{n}", "look", ""), f"r{n}") for n in (1, 1, 2)]
    body = body_of("openai-chat", [QUESTION, {"role": "assistant", "tool_calls": calls}, *results])
    ids = [call["id"] for call in body["messages"][1]["tool_calls"]]
    answers = [(each["tool_call_id"], each["content"]) for each in body["messages"][2:]]
    assert answers == [(ids[0], "r1"), (ids[1], "r2")]


@pytest.mark.parametrize(("call_id", "name"), [("c1", "look"), (None, "other"), (None, "")])
def test_a_result_with_an_unknown_id_answers_no_other_call(call_id, name):
    asking = {"role": "assistant", "tool_calls": [ToolCall(call_id, "look", "{}")]}
    with pytest.raises(MisuseError, match="is unanswered"):
        body_of("openai-chat", [QUESTION, asking, ToolOutput(ToolCall("c2", name, ""), "r")])
