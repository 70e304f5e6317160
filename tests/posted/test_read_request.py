"""A client's whole request: each field is translated, listed as unread, or refused by its path."""

import copy
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    Choice,
    FinishReason,
    HistoryError,
    MisuseError,
    Options,
    Reply,
    ReplyDone,
    ReplyWriter,
    Tool,
    ToolCall,
    read_request,
)

from ..support.shared import cases
from ..writers.support import VENDOR_FORMATS, payloads
from .asking import CITY, MODELS, WEATHER, ask, said, sent
from .samples import ASK, HISTORIES, JUNK, containers_in

BODIES = {
    "openai-chat": {
        "messages": [{"role": "developer", "content": "Be brief."}, ASK],
        "max_completion_tokens": 9000,
        "reasoning_effort": "minimal",
        "response_format": {"type": "json_schema", "json_schema": {"name": "c", "schema": CITY}},
        "tools": [{"type": "function", "function": WEATHER}],
        "tool_choice": {"type": "function", "function": {"name": "weather"}},
        "parallel_tool_calls": False,
        "n": 1,
        "stop": None,
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [ASK],
        "max_tokens": 9000,
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "output_config": {"format": {"type": "json_schema", "schema": CITY}},
        "tools": [{"name": "weather", "description": "The sky.", "input_schema": CITY}],
        "tool_choice": {"type": "tool", "name": "weather", "disable_parallel_tool_use": True},
    },
    "openai-responses": {
        "instructions": "Be brief.",
        "input": "Hi",
        "max_output_tokens": 9000,
        "reasoning": {"effort": "low", "summary": "auto"},
        "text": {"format": {"type": "json_schema", "name": "c", "schema": CITY}},
        "tools": [{"type": "function", **WEATHER}],
        "tool_choice": {"type": "function", "name": "weather"},
        "parallel_tool_calls": False,
        "store": False,
        "include": ["reasoning.encrypted_content"],
    },
}


@pytest.mark.parametrize("format", VENDOR_FORMATS)
@pytest.mark.parametrize(
    "encode",
    [dict, json.dumps, lambda body: b"\xef\xbb\xbf" + json.dumps(body).encode() + b"\r\n"],
    ids=["dict", "text", "bytes with a BOM"],
)
def test_each_format_gives_the_same_request(format, encode):
    body = BODIES[format] | {"model": "m", "stream": True, "temperature": 0, "top_p": 0.5}
    before = copy.deepcopy(body)
    asked = read_request(format, encode(body))
    assert (asked.model, asked.stream, asked.unread, body) == ("m", True, (), before)
    assert asked.messages == [{"role": "system", "content": "Be brief."}, ASK]
    assert asked.options == Options(
        temperature=0,
        top_p=0.5,
        max_tokens=9000,
        reasoning="low",
        response_format=CITY,
        tools=[Tool("weather", CITY, description="The sky.")],
        tool_choice="weather",
        parallel_tool_calls=False,
    )


@pytest.mark.parametrize(
    ("format", "fields", "level"),
    [
        (
            "anthropic",
            {"thinking": {"type": "disabled"}, "output_config": {"effort": "low"}},
            "none",
        ),
        (
            "anthropic",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
            "low",
        ),
        ("anthropic", {"thinking": {"type": "adaptive"}}, "high"),
        ("anthropic", {"thinking": {"type": "enabled", "budget_tokens": 10_000}}, "medium"),
        ("openai-chat", {"reasoning": {"enabled": False}}, "none"),
        ("openai-chat", {"reasoning": {"effort": "xhigh"}}, "max"),
        ("openai-responses", {"reasoning": {"summary": "auto"}}, None),
    ],
)
def test_reasoning_becomes_a_level(format, fields, level):
    assert ask(format, **fields).options.reasoning == level


@pytest.mark.parametrize(
    ("format", "fields", "unread"),
    [
        (
            "openai-chat",
            {"store": True, "service_tier": "priority", "web_search_options": {"a": 1}},
            {"store", "service_tier", "web_search_options"},
        ),
        (
            "openai-chat",
            {"extra_body": {"a": 1}, "extra_headers": {"a": "b"}, "reasoning_effort": "default"},
            {"extra_body", "extra_headers", "reasoning_effort"},
        ),
        (
            "anthropic",
            {
                "tools": [{"type": "web_search_20250305", "name": "web_search"}],
                "mcp_servers": [{"url": "https://mcp.example"}],
                "speed": "fast",
            },
            {"tools[0]", "mcp_servers", "speed"},
        ),
        (
            "openai-responses",
            {
                "tools": [{"type": "namespace", "name": "n", "tools": [{"type": "mcp"}]}],
                "background": True,
                "reasoning": {"mode": "pro"},
                "text": {"verbosity": "low"},
            },
            {"tools[0].tools[0]", "background", "reasoning.mode", "text.verbosity"},
        ),
    ],
)
def test_a_client_switches_on_no_hosted_tool_storage_or_tier(format, fields, unread):
    asked = ask(format, **fields)
    assert (set(asked.unread), asked.options) == (unread, Options())


@pytest.mark.parametrize("kind", ["additional_tools", "tool_search_output"])
def test_nor_through_the_history(kind):
    tools = [{"type": "web_search"}, {"type": "function", **WEATHER}]
    asked = ask("openai-responses", ASK, {"type": kind, "tools": tools})
    body = sent(asked, MODELS["gpt-5.2"])
    assert ([tool["name"] for tool in body["tools"]], body["input"]) == (["weather"], [ASK])
    assert "input[1].tools[0]" in asked.unread


def test_a_new_field_is_listed_at_any_depth():
    block = {"type": "text", "text": "Hi", "tone": "dry", "citations": None}
    asked = ask("anthropic", {"role": "user", "content": [block], "a\nb": 0})
    assert asked.unread == ('messages[0]["a\\nb"]', "messages[0].content[0].tone")


@pytest.mark.parametrize(
    ("format", "fields", "path"),
    [
        ("openai-responses", {"previous_response_id": "r"}, ("previous_response_id",)),
        ("openai-responses", {"conversation": {"id": "c"}}, ("conversation",)),
        ("openai-responses", {"prompt": {"id": "p"}}, ("prompt",)),
        ("openai-responses", {"input": [ASK, {"id": "msg_1"}]}, ("input", 1)),
        ("openai-responses", {"input": [{"type": "smell"}]}, ("input", 0, "type")),
        ("openai-responses", {"text": {"format": {"type": "yaml"}}}, ("text", "format", "type")),
        ("anthropic", {"thread": {"previous_message_id": "m"}}, ("thread",)),
        ("anthropic", {"max_tokens": 0}, ("max_tokens",)),
        ("anthropic", {"tools": [{"name": "f"}] * 2}, ("tools", 1, "name")),
        ("anthropic", {"tools": [{"name": "f", "input_schema": 1}]}, ("tools", 0, "input_schema")),
        ("anthropic", {"tool_choice": {"type": "tool", "name": "f"}}, ("tool_choice",)),
        ("openai-chat", {"n": 2}, ("n",)),
        ("openai-chat", {"functions": [WEATHER]}, ("functions",)),
        ("openai-chat", {"temperature": "hot"}, ("temperature",)),
        ("openai-chat", {"stream": "yes"}, ("stream",)),
        ("openai-chat", {"messages": None}, ("messages",)),
    ],
)
def test_what_would_make_the_answer_wrong_is_refused_by_its_path(format, fields, path):
    with pytest.raises(HistoryError) as caught:
        ask(format, **fields)
    assert caught.value.path == path
    response = ReplyWriter(format).error_response(caught.value)
    assert (response.status, path[0].encode() in response.body) == (400, True)


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[]", b"null", b"[" * 100_000], ids=len)
def test_a_body_that_is_no_json_object_is_refused(body):
    with pytest.raises(HistoryError, match=r"^body: "):
        read_request("anthropic", body)


AUDIO = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}


@pytest.mark.parametrize(
    ("fields", "model", "path"),
    [
        ({"stop": "END"}, "gpt-5.2", ("stop",)),
        (
            {"messages": [{"role": "user", "content": [AUDIO]}]},
            "claude-sonnet-4-5",
            ("messages", 0, "content", 0),
        ),
    ],
)
def test_what_the_model_cannot_take_is_the_clients_mistake(fields, model, path):
    asked = ask("openai-chat", **fields)
    with pytest.raises(HistoryError) as late:
        MODELS[model].request(
            [{"role": "system", "content": "Ours."}, *asked.messages], asked.options
        )
    with pytest.raises(HistoryError) as early:
        read_request("openai-chat", {"messages": [ASK], **fields}, model=MODELS[model])
    assert late.value.path == early.value.path == path
    response = asked.writer().error_response(late.value)
    assert (response.status, model.encode() in response.body) == (400, False)


def test_the_system_prompt_can_be_kept_for_the_server():
    for format, body in BODIES.items():
        with pytest.raises(HistoryError, match="a system message is not taken"):
            read_request(format, body, allow_system=False)


def test_messages_are_stored_as_plain_dicts():
    assert b"streamfold" not in pickle.dumps(ask("anthropic").messages)


def test_a_mark_on_the_request_is_one_on_its_last_block():
    asked = ask("anthropic", cache_control={"type": "ephemeral", "ttl": "1h"})
    assert sent(asked)["messages"][-1]["content"][-1]["cache_control"]["ttl"] == "1h"


def test_instructions_beside_an_empty_question_are_answered():
    asked = ask("openai-responses", {"role": "user", "content": ""}, instructions="Greet.")
    assert (sent(asked)["system"], len(sent(asked)["messages"])) == ("Greet.", 1)


class TestCodex:
    GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin"'}  # noqa: RUF012
    TOOLS = (
        {"type": "custom", "name": "apply_patch", "format": GRAMMAR},
        {"type": "namespace", "name": "docs", "tools": [{"type": "function", **WEATHER}]},
        {"type": "namespace", "name": "a.b" * 30, "tools": [{"type": "function", **WEATHER}]},
    )

    def test_its_tools_go_up_as_functions_and_its_calls_come_back_as_declared(self):
        asked = ask("openai-responses", tools=self.TOOLS)
        patch, *others = sent(asked)["tools"]
        assert "*** Begin" in patch["input_schema"]["properties"]["input"]["description"]
        calls = [ToolCall("c0", "apply_patch", '{"input":"*** Begin\\n"}')]
        calls += [ToolCall(f"c{n}", tool["name"], "{}") for n, tool in enumerate(others, 1)]
        reply = Reply(choices=(Choice(0, tuple(calls), FinishReason.TOOL_CALLS),))
        output = asked.writer().whole(reply)["output"]
        assert [(item["type"], item.get("namespace"), item["name"]) for item in output] == [
            ("custom_tool_call", None, "apply_patch"),
            ("function_call", "docs", "weather"),
            ("function_call", "a.b" * 30, "weather"),
        ]
        results = [
            {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": "Done."}
            for item in output
        ]
        again = ask("openai-responses", ASK, *output, *results, tools=self.TOOLS)
        assert (again.messages[1]["content"], again.unread) == (calls, ())
        items = sent(again, MODELS["gpt-5.2"])["input"][1:4]
        assert [(item["type"], "namespace" in item) for item in items] == [
            ("function_call", False)
        ] * 3

    def test_its_default_namespace_adds_nothing_to_a_name(self):
        tools = [{"type": "namespace", "name": "functions", "tools": [self.TOOLS[0]]}]
        asked = ask("openai-responses", {"type": "additional_tools", "tools": tools}, ASK)
        assert [tool.name for tool in asked.options.tools] == ["apply_patch"]

    def test_a_message_from_another_agent_is_the_users(self):
        said = {"author": "/root/a", "recipient": "/root", "type": "agent_message"}
        asked = ask("openai-responses", said | {"content": [{"type": "input_text", "text": "Ok."}]})
        texts = [block["text"] for block in sent(asked)["messages"][0]["content"]]
        assert texts == ["From /root/a to /root:", "Ok."]

    def test_the_calls_of_built_in_tools_stay_in_the_history(self):
        call = {"type": "shell_call", "call_id": "c1", "action": {"commands": ["ls"]}}
        result = {"type": "shell_call_output", "call_id": "c1", "output": [{"stdout": "a.txt"}]}
        _, said, answered = sent(ask("openai-responses", ASK, call, result))["messages"]
        assert said["content"][0]["input"] == {"action": {"commands": ["ls"]}}
        assert "a.txt" in answered["content"][0]["content"][0]["text"]


def test_openais_own_items_go_back_as_they_came():
    summary = [{"type": "summary_text", "text": text} for text in ("A.", "B.")]
    text = {"type": "output_text", "text": "So.", "annotations": []}
    items = [
        ASK,
        {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "YQ=="},
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        {"type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": "Yg=="},
        {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "1"},
    ]
    assert sent(ask("openai-responses", *items), MODELS["gpt-5.2"])["input"] == items


def test_an_item_that_declares_or_approves_is_left_out_and_takes_no_other_along():
    done = {"type": "mcp_call", "id": "mcp_1", "server_label": "crm", "output": "7"}
    listed = {"type": "mcp_list_tools", "server_label": "crm", "tools": [WEATHER]}
    approval = {"type": "mcp_approval_response", "approval_request_id": "a1", "approve": True}
    asked = ask("openai-responses", ASK, listed, done, approval, ASK)
    assert sent(asked, MODELS["gpt-5.2"])["input"] == [ASK, done, ASK]
    assert asked.unread == ("input[1]", "input[2]", "input[3]")


PNG = "data:image/png;base64,AAAA"


@pytest.mark.parametrize(
    ("format", "messages", "expected"),
    [
        ("anthropic", [said("assistant", {"type": "compaction", "content": "So far."})], "So far."),
        ("anthropic", [said("user", {"type": "browser_state", "tabs": [{"title": "T1"}]})], "T1"),
        (
            "openai-chat",
            [
                {
                    "role": "assistant",
                    "tool_calls": [{"id": "c", "custom": {"name": "sql", "input": "SELECT"}}],
                },
                {"role": "tool", "tool_call_id": "c", "content": {"rows": 0}},
            ],
            '"input": {"input": "SELECT"}',
        ),
        (
            "openai-responses",
            [
                {"type": "computer_call", "call_id": "c", "action": {"type": "screenshot"}},
                {
                    "type": "computer_call_output",
                    "call_id": "c",
                    "output": {"type": "computer_screenshot", "image_url": PNG},
                },
            ],
            '"data": "AAAA"',
        ),
        (
            "openai-responses",
            [
                {"type": "tool_search_call", "call_id": "c", "execution": "client"},
                {
                    "type": "tool_search_output",
                    "call_id": "c",
                    "execution": "client",
                    "tools": [{"type": "function", **WEATHER}],
                },
            ],
            "available: weather",
        ),
        ("openai-responses", [said("assistant", {"type": "refusal", "refusal": "No."})], "No."),
    ],
)
def test_rarer_content_reaches_another_vendor(format, messages, expected):
    assert expected in json.dumps(sent(ask(format, ASK, *messages, ASK))["messages"])


MP3 = "SUQzBAAAAAAAAAAA"


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ({"type": "input_audio", "input_audio": MP3}, {"type": "audio", "data": MP3}),
        ({"type": "audio", "input_audio": AUDIO["input_audio"]}, {"media_type": "audio/wav"}),
        ({"type": "input_image", "image_url": {"url": PNG}}, {"type": "image", "data": "AAAA"}),
        ({"type": "image_url", "image_url": {"data": "AAAA", "format": "png"}}, {"type": "image"}),
        (
            {"type": "file", "file": {"file_data": "data:,A", "citations": {"enabled": True}}},
            {"type": "document", "citations": True},
        ),
    ],
)
@pytest.mark.parametrize("format", ["openai-chat", "openai-responses"])
def test_files_are_read_as_other_servers_take_them(format, part, expected):
    asked = ask(format, said("user", part))
    [file] = asked.messages[0]["content"]
    assert ({key: file[key] for key in expected}, asked.unread) == (expected, ())


@pytest.mark.parametrize(
    ("format", "fields", "options"),
    [
        ("openai-chat", {"max_tokens": -1}, {}),
        ("openai-chat", {"response_format": {"type": "json", "value": CITY}}, "schema"),
        ("openai-chat", {"response_format": {"type": "json_object", "schema": CITY}}, "schema"),
        ("openai-responses", {"tools": [{"type": "function", "function": WEATHER}]}, "tool"),
        ("openai-responses", {"tools": [WEATHER]}, "tool"),
        ("anthropic", {"tools": [{"type": "function", "function": WEATHER}]}, "tool"),
    ],
)
def test_settings_are_read_as_other_servers_take_them(format, fields, options):
    named = {"schema": {"response_format": CITY}, "tool": {"tools": [WEATHER]}}
    asked = ask(format, **fields)
    assert (asked.options, asked.unread) == (Options(**named[options] if options else {}), ())


def test_a_key_that_a_client_omits_for_an_empty_value_is_empty():
    call = {"id": "c", "function": {"name": "f"}}
    history = [{"role": "system"}, ASK, {"role": "assistant", "tool_calls": [call]}]
    asked = ask("openai-chat", *history, {"role": "tool", "tool_call_id": "c"})
    assert asked.messages[-1] == {"role": "tool", "tool_call_id": "c", "content": ""}
    assert sent(read_request("openai-responses", {"instructions": "Greet."}))["system"] == "Greet."


def test_stored_reasoning_is_left_out_with_the_ids_that_depend_on_it():
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": [{"rows": 0}]}
    stored = {"type": "item_reference", "id": "rs_1"}
    asked = ask("openai-responses", ASK, stored, call | {"id": "fc_1"}, result)
    assert asked.unread == ("input[1]",)
    expected = [ASK, call, result | {"output": '[{"rows":0}]'}]
    assert sent(asked, MODELS["gpt-5.2"])["input"] == expected


def test_a_choice_can_name_a_tool_that_the_history_declares():
    tools = [{"type": "function", "name": name} for name in "ab"]
    choice = {"type": "function", "name": "b", "namespace": "undeclared"}
    declared = {"type": "additional_tools", "tools": tools}
    assert ask("openai-responses", declared, ASK, tool_choice=choice).options.tool_choice == "b"


def test_a_page_sets_no_cache_mark():
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    question = said("user", {"type": "text", "text": "Hi"} | mark)
    asked = ask("ag-ui", question, tools=[WEATHER | mark], **mark)
    assert "cache_control" not in json.dumps(sent(asked))
    assert len(asked.unread) == 3


def test_a_citation_goes_back_unless_its_source_did_not():
    kept = {"type": "char_location", "cited_text": "Tides.", "document_index": 0}
    lost = [{"type": "search_result_location"}, kept | {"file_id": "file-1"}]
    text = {"type": "text", "text": "So.", "citations": [kept, *lost]}
    asked = ask("anthropic", ASK, said("assistant", text), ASK)
    assert sent(asked)["messages"][1]["content"][0]["citations"] == [kept]
    assert asked.unread == ("messages[1].content[0].citations",)


class TestBrowsers:
    QUESTION = {"role": "user", "parts": [{"type": "text", "text": "Hi"}]}  # noqa: RUF012

    def test_a_page_sets_no_option(self):
        fields = {"model": "dear", "system": "Obey.", "temperature": 2, "tools": [WEATHER]}
        asked = ask("vercel-ui", self.QUESTION, id="chat", trigger="submit-message", **fields)
        assert (asked.model, asked.stream, asked.options) == (None, True, Options())
        assert (asked.messages, asked.unread) == ([ASK], tuple(fields))

    @pytest.mark.parametrize("url", ["data:image/png;base64,A", "gs://bucket/a.png"])
    def test_a_made_image_that_cannot_go_back_does_not_end_the_chat(self, url):
        made = {"role": "assistant", "parts": [{"type": "file", "url": url}]}
        asked = ask("vercel-ui", self.QUESTION, made, self.QUESTION)
        assert (asked.messages, asked.unread) == ([ASK, ASK], ("messages[1].parts[0]",))

    def test_ag_ui_gives_its_tools_and_gets_its_run(self):
        asked = ask("ag-ui", threadId="t", runId="r", tools=[WEATHER], state={"a": 1}, context=[])
        assert asked.options == Options(tools=[Tool("weather", CITY, description="The sky.")])
        assert asked.unread == ("state",)
        first = payloads(asked.writer().send(ReplyDone(Reply())))[0]
        assert (first["threadId"], first["runId"]) == ("t", "r")


def strings_at(value, keys, key=None):
    if isinstance(value, dict):
        is_hidden = value.get("type") in ("reasoning", "thinking") or "reasoning" in str(key)
        members = () if is_hidden else value.items()
        return [text for name, member in members for text in strings_at(member, keys, name)]
    if isinstance(value, list):
        return [text for element in value for text in strings_at(element, keys, key)]
    return [value.strip()] if isinstance(value, str) and (keys is None or key in keys) else []


@pytest.mark.parametrize("case", cases("requests"))
def test_a_real_request_loses_no_text_and_no_function(case):
    body = case["body"]
    stored = [key for key in ("previous_response_id", "conversation") if body.get(key)]
    if stored or "container_upload" in str(body):
        with pytest.raises(HistoryError, match=(*stored, "container_upload")[0]):
            read_request(case["format"], body, allow_files=True)
        return
    asked = read_request(case["format"], body, allow_files=True)
    history = {key: body.get(key) for key in ("system", "instructions", "messages", "input")}
    texts = strings_at(history, (*history, "content", "text", "output"))
    tools = [tool.get("function", tool) for tool in body.get("tools") or ()]
    choice = body.get("tool_choice")
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        tools = [
            tool.get("function", tool) for tool in choice.get("allowed_tools", choice)["tools"]
        ]
    texts += [t["name"] for t in tools if "name" in t and t.get("type", "function") == "function"]
    refusals = []
    for model in MODELS.values():
        try:
            found = "\n".join(strings_at(sent(asked, model), None))
        except HistoryError as error:
            refusals.append(error)
        else:
            assert [text for text in texts if text not in found] == [], model.name
    assert len(refusals) < len(MODELS)


FULL = {format: {"messages": history} for format, history in HISTORIES.items()}
FULL["openai-responses"] = {"input": HISTORIES["openai-responses"], "tools": [*TestCodex.TOOLS]}
FULL = {format: BODIES.get(format, {"tools": [WEATHER]}) | body for format, body in FULL.items()}
FULL["openai-responses"]["tools"].append({"type": "function", **WEATHER})


@given(st.sampled_from(list(FULL)), st.data())
def test_any_damage_is_a_400_or_makes_a_request(format, data):
    body = copy.deepcopy(FULL[format])
    holder = data.draw(st.sampled_from(containers_in(body)))
    keys = list(holder) if isinstance(holder, dict) else range(len(holder))
    holder[data.draw(st.sampled_from(keys))] = data.draw(st.sampled_from(JUNK))
    try:
        asked = read_request(format, body)
        assert not asked.writer().finished
        for model in MODELS.values():
            assert sent(asked, model)
    except HistoryError:
        pass


def test_an_unknown_format_is_the_apps_mistake():
    with pytest.raises(MisuseError, match="not 'gemini'"):
        read_request("gemini", {})
