"""Small rules of fitting and encoding, each of which one condition in the code decides."""

import base64

import attrs
import pytest

from streamfold import (
    MediaPart,
    MisuseError,
    Model,
    OtherContent,
    ReasoningPart,
    TextPart,
    Tool,
    ToolCall,
    ToolOutput,
    VendorData,
)
from tests.support.searching import values_at

from .support import QUESTION, Place, body_of, chat_reply, claude_reply, model_of, responses_reply

CLAUDE = model_of("anthropic", "claude-sonnet-5")
BEDROCK_CLAUDE = model_of("bedrock", "anthropic.claude-sonnet-5")
OTHER_CHAT = model_of("openai-chat", base_url="https://llm.example")
PNG = base64.b64encode(b"\x89PNG..").decode()
PDF = MediaPart(data=b"%PDF-1.7", name="a.pdf")
CALL = ToolCall("c1", "look", "{}")
ASKING = {"role": "assistant", "tool_calls": [CALL]}
LOOK = Tool("look")


def user(*content, **fields):
    return {"role": "user", "content": list(content), **fields}


def assistant(*content, **fields):
    return {"role": "assistant", "content": list(content), **fields}


def result_of(output, **fields):
    """The `tool_result` block that Claude gets."""
    body = body_of(CLAUDE, [QUESTION, ASKING, ToolOutput(CALL, output, **fields)])
    return body["messages"][2]["content"][0]


# The conversation


def test_speakers_are_named_in_the_text_only_where_a_message_has_no_name():
    messages = [user("a", name="Ann"), user("b", name="Bo"), user("c")]
    assert values_at(body_of("openai-chat", messages), "content") == ["a", "b", "c"]
    assert values_at(body_of(CLAUDE, messages), "text") == ["Ann says:", "a", "Bo says:", "b", "c"]


def test_the_assistants_name_makes_no_second_speaker():
    messages = [user("a", name="Ann"), assistant("b", name="Bot"), user("c")]
    assert values_at(body_of(CLAUDE, messages), "text") == ["a", "b", "c"]
    assert body_of("openai-chat", messages)["messages"][1]["name"] == "Bot"


def test_a_lost_calls_result_says_what_is_known():
    body = body_of("openai-chat", [ToolOutput("gone", "")])
    assert body["messages"][0]["content"] == "An earlier call to a tool returned:\n\nnothing"


def test_a_sequel_needs_no_user_first_and_quotes_a_result_with_no_id():
    options = {"extra_body": {"previous_interaction_id": "i"}}
    steps = body_of("gemini-interactions", [ToolOutput(CALL, "r")], options)["input"]
    assert [step["type"] for step in steps] == ["function_result"]
    nameless = {"role": "tool", "name": "look", "content": "r"}
    steps = body_of("gemini-interactions", [nameless], options)["input"]
    assert [step["type"] for step in steps] == ["user_input"]


@pytest.mark.parametrize(
    ("asked", "sent"),
    [(["5m", True, "30m", "2m"], ["1h", "1h", "1h", "5m"]), (["1h", True], ["1h", None])],
)
def test_no_prefix_is_cached_for_less_time_than_a_longer_one(asked, sent):
    body = body_of(CLAUDE, [user("a", cache=ttl) for ttl in asked])
    assert [mark.get("ttl") for mark in values_at(body, "cache_control")] == sent


def test_marks_on_tools_alone_are_held_to_four():
    tools = [Tool(f"t{number}", cache=True) for number in range(6)]
    sent = body_of(CLAUDE, options={"tools": tools})["tools"]
    assert ["cache_control" in tool for tool in sent] == [False] * 2 + [True] * 4


def test_another_vendors_commentary_goes_as_plain_text():
    turn = assistant(TextPart("Looking.", commentary=True))
    item = body_of("openai-responses", [QUESTION, turn, QUESTION])["input"][1]
    assert item == {"type": "message", "role": "assistant", "content": "Looking."}


def test_an_empty_text_before_a_call_is_left_out():
    turn = assistant(TextPart(""), tool_calls=[CALL])
    items = body_of("openai-responses", [QUESTION, turn, ToolOutput(CALL, "r")])["input"]
    assert [item.get("type") for item in items[1:]] == ["function_call", "function_call_output"]


@pytest.mark.parametrize(
    ("content", "audio", "sent"),
    [(None, {"transcript": "Spoken."}, "Spoken."), ("Written.", {"id": "a"}, "Written.")],
)
def test_a_spoken_answer_goes_back_as_its_transcript_unless_it_has_text(content, audio, sent):
    turn = {"role": "assistant", "content": content, "audio": audio}
    assert body_of("openai-chat", [QUESTION, turn, QUESTION])["messages"][1]["content"] == sent


# Files


def test_an_empty_text_file_says_so():
    empty = MediaPart(data=b"\xef\xbb\xbf", media_type="text/plain")
    assert values_at(body_of(CLAUDE, [user(empty)]), "text") == ["(empty file)"]


def test_the_type_of_a_linked_document_is_left_to_the_provider_but_not_a_pictures():
    assert values_at(body_of(CLAUDE, [user(MediaPart(url="https://a.example/b.docx"))]), "url")
    with pytest.raises(MisuseError, match="takes no image/heic"):
        body_of(CLAUDE, [user(MediaPart(url="https://a.example/b", media_type="image/heic"))])


def test_citations_are_asked_only_of_a_model_that_has_them():
    cited = [user("Read.", attrs.evolve(PDF, citations=True))]
    assert values_at(body_of(BEDROCK_CLAUDE, cited), "citations") == [{"enabled": True}]
    assert values_at(body_of(model_of("bedrock", "amazon.nova-2"), cited), "citations") == []


@pytest.mark.parametrize(
    ("kind", "fields", "found"),
    [
        ("image", {"data": b"%PDF-1", "media_type": "text/plain"}, ("document", "application/pdf")),
        ("image", {"data": b"ID3\x03 a", "media_type": "text/plain"}, ("document", "text/plain")),
        (
            "image",
            {"data": b"let a", "name": "a.ts", "media_type": "video/mp2t"},
            ("document", "text/plain"),
        ),
        (
            "image",
            {"data": b"abc", "name": "a.m2t", "media_type": "video/mp2t"},
            ("video", "video/mp2t"),
        ),
        (
            "image",
            {"data": b"a,b", "name": "a.csv", "media_type": "application/octet-stream"},
            ("document", "text/csv"),
        ),
        ("image", {"url": "data:;base64,YWJj", "media_type": "audio/aac"}, ("audio", "audio/aac")),
        (
            "image",
            {"url": "https://a.example/b", "media_type": "application/octet-stream"},
            ("image", "application/octet-stream"),
        ),
        ("audio", {"data": b"abc", "name": "a.zz"}, ("audio", "application/octet-stream")),
    ],
)
def test_a_files_kind_and_type(kind, fields, found):
    file = MediaPart(kind, **fields)
    assert (file.kind, file.media_type) == found


def test_a_data_url_needs_data():
    with pytest.raises(MisuseError, match="must have the form"):
        MediaPart(url="data:image/png;base64,")


@pytest.mark.parametrize(("made_as", "media_type"), [("webp", "image/webp"), (None, "image/png")])
def test_a_generated_picture_has_the_format_that_it_was_made_in(made_as, media_type):
    item = {"type": "image_generation_call", "result": "YWJj", "output_format": made_as}
    body = body_of(CLAUDE, [QUESTION, responses_reply(item), QUESTION])
    assert values_at(body, "media_type") == [media_type]


@pytest.mark.parametrize(
    "file", [MediaPart(file_id="f"), MediaPart("audio", url="https://a.example/b.mp3")]
)
def test_chat_needs_the_data_of_these(file):
    with pytest.raises(MisuseError, match="pass its data"):
        body_of(OTHER_CHAT, [user(file)])


def test_bedrock_numbers_a_document_in_a_result_too():
    body = body_of(BEDROCK_CLAUDE, [user("Read.", PDF), ASKING, ToolOutput(CALL, PDF)])
    assert [document["name"] for document in values_at(body, "document")] == ["a", "a (2)"]


@pytest.mark.parametrize(
    ("file", "is_marked"),
    [
        (PDF, True),
        (MediaPart(data=b"a,b", name="a.csv"), False),
        (MediaPart(data=b"abc", name="a.mp4"), False),
    ],
)
def test_bedrock_takes_no_mark_after_a_file_that_it_moves(file, is_marked):
    body = body_of(model_of("bedrock", "amazon.nova-2"), [user("Read.", file, cache=True)])
    assert bool(values_at(body, "cachePoint")) is is_marked


def test_bedrock_gets_no_added_text_beside_a_picture():
    assert values_at(body_of(BEDROCK_CLAUDE, [user(MediaPart(data=PNG))]), "text") == []


# Tool results

TEXT = {"type": "text", "text": "t"}


@pytest.mark.parametrize(
    ("output", "texts"),
    [
        ({"content": [TEXT]}, ["t"]),
        ({"content": [TEXT], "structuredContent": {"a": 1}}, ["t"]),
        ({"content": [], "structuredContent": {"a": 1}}, ['{"a":1}']),
        ({"content": []}, ['{"content":[]}']),
        ({"content": [TEXT], "meta": 2}, ['{"content":[{"type":"text","text":"t"}],"meta":2}']),
        ({"content": [{"type": "odd"}], "isError": False}, ['{"type":"odd"}']),
        ({"content": [{"a": 1}], "isError": False}, ['{"content":[{"a":1}],"isError":false}']),
    ],
)
def test_what_counts_as_an_mcp_result(output, texts):
    assert [block["text"] for block in result_of(output)["content"]] == texts


def test_an_mcp_result_is_an_error_if_it_or_the_caller_says_so():
    assert result_of({"content": [TEXT], "isError": True})["is_error"]
    assert result_of({"content": [TEXT], "isError": False}, is_error=True)["is_error"]
    assert "is_error" not in result_of({"content": [TEXT], "isError": False})


@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({}, None),
        ({"cache": True}, {"type": "ephemeral"}),
        ({"cache_control": {"type": "ephemeral"}}, {"type": "ephemeral"}),
        ({"cache_control": {"ttl": "1h"}}, {"type": "ephemeral", "ttl": "1h"}),
    ],
)
def test_a_part_of_a_result_may_have_a_cache_mark(fields, mark):
    assert result_of([TEXT | fields]).get("cache_control") == mark


@pytest.mark.parametrize(
    "row",
    [
        {
            "type": "image_url",
            "image_url": {"url": f"data:image/png;base64,{PNG}", "detail": "low"},
        },
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}", "detail": "low"},
    ],
)
def test_a_picture_in_a_result_keeps_its_detail(row):
    body = body_of("openai-responses", [QUESTION, ASKING, ToolOutput(CALL, [row])])
    assert values_at(body, "detail") == ["low"]


# Options and models


def test_one_required_tool_needs_no_words_but_one_of_two_does():
    model = model_of("bedrock", "mistral.mistral-large")
    assert "system" not in body_of(model, options={"tools": [LOOK], "tool_choice": "look"})
    body = body_of(model, options={"tools": [LOOK, Tool("other")], "tool_choice": "look"})
    assert body["system"] == [{"text": "You must call the tool look."}]


def test_an_answer_tool_counts_as_a_tool_beside_reasoning():
    body = body_of(model_of("openai-chat", "gpt-6-sol"), schema=Place, tool="answer")
    assert body["reasoning_effort"] == "none"


def test_an_answer_tool_is_no_reason_to_start_a_prefill_over():
    body = body_of(CLAUDE, [QUESTION, assistant("So")], schema=Place, tool="answer")
    assert body["messages"][-1]["content"][0]["text"].startswith("Go on from")


def test_reasoning_that_extra_body_agrees_with_is_sent():
    options = {"reasoning": "low", "extra_body": {"thinking": {"type": "adaptive"}}}
    assert body_of(CLAUDE, options=options)["output_config"] == {"effort": "low"}


def test_a_response_schema_alone_is_asked_for():
    schema = {"type": "object", "properties": {}}
    assert values_at(body_of("ollama", options={"response_schema": schema}), "format") == [schema]


def test_claude_takes_no_tool_as_a_choice_by_itself():
    options = {"tools": [LOOK], "tool_choice": "none", "parallel_tool_calls": False}
    assert body_of(CLAUDE, options=options)["tool_choice"] == {"type": "none"}


def test_claude_streams_the_arguments_of_the_answer_alone():
    tools = body_of(CLAUDE, options={"tools": [LOOK]}, schema=Place, tool="answer")["tools"]
    assert [tool.get("eager_input_streaming") for tool in tools] == [None, True]


def test_top_p_alone_selects_anthropics_older_version():
    request = model_of("anthropic", "claude-haiku-4-5").request("Hi", {"top_p": 0.5})
    assert request.headers["anthropic-version"] == "2023-06-01"


def test_gemini_has_a_json_mode():
    config = body_of("gemini", options={"response_format": "json"})["generationConfig"]
    assert config == {"responseMimeType": "application/json"}


def test_any_chat_server_is_told_to_store_if_asked():
    assert body_of(OTHER_CHAT, options={"store": True})["store"] is True


def test_a_project_with_no_location_is_global():
    url = Model("gemini", "m", google_project="p").request("Hi").url
    assert url.startswith("https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global/")


def test_a_token_in_the_headers_needs_no_clouds_credentials():
    headers = {"Authorization": "Bearer example"}
    assert Model("gemini", "m", google_project="p", headers=headers).credentials is None


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: Model.from_string("ollama", {}), "is not 'provider:name'"),
        (lambda: Model("ollama", "a\nb"), "must be printable text"),
        (lambda: Model("ollama", 3), "must be printable text"),
        (lambda: body_of("ollama", options={"temperature": True}), "must be a finite number"),
        (lambda: body_of("ollama", options={"tools": "look"}), "tools must be a list"),
        (lambda: body_of("ollama", 3), "messages must be a list or a string"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(MisuseError, match=cause):
        mistake()


# Replies on their way back


def test_claude_gets_back_only_the_server_calls_that_have_a_result():
    reply = claude_reply(
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []},
        {"type": "text", "text": "Found."},
        {"type": "server_tool_use", "id": "s2", "name": "web_search", "input": {}},
    )
    blocks = body_of(CLAUDE, [QUESTION, reply, QUESTION])["messages"][1]["content"]
    kinds = [block["type"] for block in blocks]
    assert kinds == ["server_tool_use", "web_search_tool_result", "text"]


def test_stale_thinking_is_mentioned_only_if_some_goes_back():
    reply = claude_reply({"type": "text", "text": "So."})
    body = body_of(model_of("anthropic", "claude-opus-5-6"), [QUESTION, reply, QUESTION])
    assert values_at(body, "block_binding") == []
    gateway = model_of("openai-chat", "claude-opus-5-6", base_url="https://llm.example")
    assert "thinking" not in body_of(gateway, [QUESTION, chat_reply({"content": "So."}), QUESTION])


def test_thinking_takes_no_cache_mark():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    parts = claude_reply(thinking, {"type": "text", "text": "So."}).parts
    marked = [parts[0], {"type": "text", "text": "", "cache": True}, parts[1]]
    body = body_of(CLAUDE, [QUESTION, assistant(*marked), QUESTION])
    assert values_at(body, "cache_control") == []


def test_deepseek_gets_empty_thinking_beside_a_call_and_nowhere_else():
    model = model_of("anthropic", "deepseek-v4", base_url="https://llm.example")
    messages = [QUESTION, assistant("So."), QUESTION, ASKING, ToolOutput(CALL, "r")]
    sent = body_of(model, messages)["messages"]
    assert [block["type"] for block in sent[1]["content"]] == ["text"]
    assert [block["type"] for block in sent[3]["content"]] == ["thinking", "tool_use"]


def test_an_older_geminis_own_call_gets_no_placeholder_signature():
    own_text = TextPart("So.", vendor=VendorData("gemini"))
    messages = [QUESTION, assistant(own_text, tool_calls=[CALL]), ToolOutput(CALL, "r")]
    assert (
        values_at(body_of(model_of("gemini", "gemini-2.5-pro"), messages), "thoughtSignature") == []
    )


def test_interactions_signs_the_first_call_and_no_text():
    messages = [QUESTION, assistant("So.", tool_calls=[CALL]), ToolOutput(CALL, "r")]
    steps = body_of(model_of("gemini-interactions", "gemini-3-flash"), messages)["input"]
    assert [step["type"] for step in steps if "signature" in step] == ["function_call"]


def test_ollama_gets_its_thinking_back():
    thought = ReasoningPart("Hm.", vendor=VendorData("ollama"))
    body = body_of("ollama", [QUESTION, assistant(thought, "So."), QUESTION])
    assert body["messages"][1] == {"role": "assistant", "content": "So.", "thinking": "Hm."}


def test_a_system_message_with_a_mark_leads_the_input_of_responses():
    system = {"role": "system", "content": "Be brief.", "cache": True}
    body = body_of(model_of("openai-responses", "gpt-6-sol"), [system, QUESTION])
    assert "instructions" not in body
    assert values_at(body["input"][0], "prompt_cache_breakpoint") == [{"mode": "explicit"}]
    assert body_of(model_of("openai-responses", "gpt-6.3"))["input"] == [QUESTION]


def test_responses_needs_some_input_beside_its_instructions():
    system = {"role": "system", "content": "Be brief."}
    assert body_of("openai-responses", [system])["input"] == [system]


def test_content_of_a_custom_calls_kind_with_no_vendor_is_no_call():
    event = OtherContent("custom_tool_call", {"call_id": "c", "name": "look", "input": "x"})
    body = body_of("openai-chat", [QUESTION, assistant(event, "So."), ToolOutput("c", "r")])
    assert values_at(body, "tool_calls") == []


def test_gemini_gets_one_placeholder_signature_for_parallel_calls():
    second = attrs.evolve(CALL, id="c2")
    asking = {"role": "assistant", "tool_calls": [CALL, second]}
    body = body_of("gemini", [QUESTION, asking, ToolOutput(CALL, "r"), ToolOutput(second, "r")])
    assert ["thoughtSignature" in part for part in body["contents"][1]["parts"]] == [True, False]


def test_chat_gets_no_empty_list_of_calls_and_no_mark_of_mistrals():
    body = body_of("openai-chat", [QUESTION, assistant("So")])
    assert body["messages"][1] == {"role": "assistant", "content": "So"}


def test_a_blank_last_text_is_nothing_to_continue():
    body = body_of("ollama", [QUESTION, assistant(" ")])
    assert body["messages"][-1] == {"role": "user", "content": "Go on."}


def test_an_error_result_that_gives_a_reason_gets_no_other():
    assert result_of("Too far.", is_error=True)["content"] == [{"type": "text", "text": "Too far."}]


def test_a_name_and_an_id_that_are_refused_are_replaced_in_the_vendors_own_call():
    reply = claude_reply({"type": "tool_use", "id": "a b", "name": "files.read", "input": {}})
    body = body_of(CLAUDE, [QUESTION, reply, ToolOutput(reply.tool_calls[0], "r")])
    call = body["messages"][1]["content"][0]
    assert (call["id"], call["name"]) == ("call00001", "files_read")


def test_a_budget_stays_out_of_a_tool_loop_on_bedrock_that_began_without_thinking():
    model = model_of("bedrock", "anthropic.claude-haiku-4-5")
    in_loop = body_of(model, [QUESTION, ASKING, ToolOutput(CALL, "r")], {"reasoning": "low"})
    assert values_at(in_loop, "budget_tokens") == []
    assert values_at(body_of(model, options={"reasoning": "low"}), "budget_tokens") == [2048]
