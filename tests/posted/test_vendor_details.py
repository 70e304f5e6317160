"""The rarer shapes of the vendors' formats, each with the exact result."""

import pytest

from streamfold import HistoryError, TextPart, Tool, ToolCall, read_messages

from .asking import CITY, MODELS, ask, said, sent
from .samples import ASK

RESPONSES = "openai-responses"
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
MARK = {"cache_control": {"type": "ephemeral"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def call(id, name="f", **more):
    return {"type": "function_call", "call_id": id, "name": name, "arguments": "{}", **more}


def result(id, **more):
    return {"type": "function_call_output", "call_id": id, "output": "1", **more}


def roles(messages):
    return [message["role"] for message in messages]


def natives(messages):
    return [part.native for part in messages[1]["content"] if part.type == "other"]


class TestTurns:
    def test_two_assistant_messages_stay_two(self):
        answer = {"role": "assistant", "content": "So."}
        assert roles(ask("openai-chat", ASK, answer, answer).messages[1:]) == ["assistant"] * 2

    def test_in_responses_a_result_ends_the_reply(self):
        asked = ask(
            RESPONSES, call("a"), call("b"), result("a"), result("b"), call("c"), result("c")
        )
        assert roles(asked.messages) == ["assistant", "tool", "tool", "assistant", "tool"]

    @pytest.mark.parametrize("arguments", ["{}", '{"cut'])
    def test_only_a_browser_may_write_past_a_call(self, arguments):
        with pytest.raises(HistoryError, match=r"input\[0\]: is a call that has no result"):
            ask(RESPONSES, call("a", arguments=arguments), ASK)

    def test_a_mark_alone_is_no_content(self):
        assert ask("anthropic", said("user", text("", **MARK)), ASK).messages == [ASK]

    def test_marks_keep_their_times(self):
        [message] = ask("anthropic", said("user", text("A", **MARK), text("B", **HOUR))).messages
        assert (message["content"][0]["cache"], message["cache"]) == (True, "1h")

    def test_an_empty_question_after_an_answer_still_asks(self):
        asked = ask("anthropic", ASK, said("assistant", text("So.")), said("user"))
        assert asked.messages[-1] == {"role": "user", "content": " "}

    def test_a_list_with_other_things_than_parts_is_data(self):
        asked = ask(RESPONSES, call("a"), result("a", output=["type"]))
        assert asked.messages[1]["content"] == '["type"]'

    def test_a_list_of_parts_is_content(self):
        asked = ask(RESPONSES, call("a"), result("a", output=[text("Snow.")]))
        assert asked.messages[1]["content"] == "Snow."


class TestAnthropic:
    @pytest.mark.parametrize(
        ("role", "block"),
        [
            ("system", {"type": "tool_result", "tool_use_id": "a"}),
            ("user", {"type": "tool_addition"}),
            ("user", {"type": "image", "source": {"type": "content"}}),
            ("user", {"type": "document", "source": {"type": "smell"}}),
            ("system", {"type": "smell"}),
        ],
    )
    def test_a_block_in_the_wrong_place_is_refused(self, role, block):
        with pytest.raises(HistoryError, match=r"content\[0\].*type: "):
            ask("anthropic", said(role, block))

    def test_a_text_document_needs_no_media_type(self):
        document = {"type": "document", "source": {"type": "text", "data": "Tides."}}
        [file] = ask("anthropic", said("user", document)).messages[0]["content"]
        assert file["media_type"] == "text/plain"

    @pytest.mark.parametrize(
        ("block", "cited", "kind"),
        [(text("A"), True, "document"), (text("A"), False, "text"), (IMAGE, True, "image")],
    )
    def test_blocks_stay_a_document_only_if_their_text_is_to_be_cited(self, block, cited, kind):
        source = {"type": "content", "content": [block]}
        document = {"type": "document", "source": source, "citations": {"enabled": cited}}
        content = ask("anthropic", said("user", document, text("?"))).messages[0]["content"]
        assert [part["type"] for part in content] == [kind, "text"]

    @pytest.mark.parametrize(
        ("block", "in_messages", "in_request"),
        [
            ({"type": "mcp_tool_use", "id": "m"}, True, False),
            ({"type": "mcp_tool_listing"}, False, False),
            ({"type": "server_tool_use", "id": "s"}, True, True),
            ({"type": "compaction", "content": "So far."}, True, False),
            ({"type": "compaction"}, True, True),
        ],
    )
    def test_which_of_claudes_own_blocks_go_back(self, block, in_messages, in_request):
        history = [ASK, said("assistant", block, text("So.")), ASK]
        assert natives(read_messages("anthropic", history)) == [block] * in_messages
        assert natives(ask("anthropic", *history).messages) == [block] * in_request

    def test_a_summary_outlives_tool_work_that_names_a_file(self):
        summary = {"type": "compaction", "content": "So far."}
        work = {"type": "code_execution_tool_result", "file_id": "file-1"}
        messages = read_messages("anthropic", [ASK, said("assistant", summary, work, text("So."))])
        assert (natives(messages), messages[1]["content"][-1]) == ([summary], TextPart("So."))

    def test_a_citation_of_a_file_goes_back_where_files_are_allowed(self):
        citation = {"type": "char_location", "file_id": "file-1"}
        history = [ASK, said("assistant", text("So.", citations=[7, citation]))]
        [part] = read_messages("anthropic", history, allow_files=True)[1]["content"]
        assert part.vendor.data == {"citations": [citation]}


class TestResponses:
    def test_a_local_shell_is_known_by_its_id(self):
        shell = {"type": "local_shell_call", "id": "sh", "action": {"command": ["ls"]}}
        output = {"type": "local_shell_call_output", "id": "sh", "output": "a.txt"}
        reply, answer = ask(RESPONSES, shell, output).messages
        assert (reply["content"][0].id, answer["tool_call_id"]) == ("sh", "sh")

    @pytest.mark.parametrize(
        "item",
        [
            {"type": "tool_search_call", "call_id": "s", "execution": "server"},
            {"type": "web_search_call", "role": "system"},
            {"type": "mcp_call", "approval_request_id": "a1"},
        ],
    )
    def test_work_that_cannot_stand_alone_is_left_out(self, item):
        asked = ask(RESPONSES, ASK, item, ASK)
        assert (asked.messages, asked.unread) == ([ASK, ASK], ("input[1]",))

    def test_a_search_that_found_no_tool_says_so(self):
        search = {"call_id": "s", "execution": "client"}
        items = [search | {"type": "tool_search_call"}, search | {"type": "tool_search_output"}]
        assert ask(RESPONSES, *items).messages[1]["content"] == "These tools are available: none."

    def test_a_call_needs_its_name(self):
        with pytest.raises(HistoryError, match="name: is missing"):
            ask(RESPONSES, call("a", ""), result("a"))

    def test_calls_keep_their_form_where_the_app_declares_the_tools(self):
        custom = {"type": "custom_tool_call", "call_id": "b", "name": "sql", "input": "SELECT"}
        items = [call("a", namespace="docs"), custom, result("a"), result("b")]
        calls = read_messages(RESPONSES, items)[0]["content"]
        assert calls == [ToolCall("a", "f", "{}"), ToolCall("b", "sql", "SELECT")]
        calls = ask(RESPONSES, *items).messages[0]["content"]
        assert calls == [ToolCall("a", "docs__f", "{}"), ToolCall("b", "sql", '{"input":"SELECT"}')]

    def test_reasoning_with_no_id_ties_no_item_to_itself(self):
        reasoning = {"type": "reasoning", "encrypted_content": "YQ=="}
        asked = ask(RESPONSES, ASK, reasoning, call("a"), result("a"))
        assert asked.messages[1]["content"][1].vendor is None
        assert call("a") in sent(asked, MODELS["gpt-5.2"])["input"]


class TestToolsAndOptions:
    F = {"type": "function", "name": "f"}  # noqa: RUF012

    def namespace(self, name, *tools, **more):
        return {"type": "namespace", "name": name, "tools": list(tools), **more}

    @pytest.mark.parametrize(
        ("posted", "tool"),
        [
            ({"parameters": {}}, Tool("f")),
            ({"strict": True}, Tool("f", strict=True)),
            (MARK, Tool("f", cache=True)),
            (HOUR, Tool("f", cache="1h")),
            ({"type": "custom", "input_schema": CITY}, Tool("f", CITY)),
        ],
    )
    def test_a_tool_keeps_its_fields(self, posted, tool):
        assert ask("anthropic", tools=[{"name": "f", **posted}]).options.tools == (tool,)

    def test_a_namespace_is_described_once_and_holds_no_other(self):
        inner = [self.F, self.F | {"name": "g"}, self.namespace("deep", self.F)]
        asked = ask(RESPONSES, tools=[self.namespace("n", *inner, description="Docs.")])
        assert [tool.description for tool in asked.options.tools] == ["Docs.\n\n", None]
        assert asked.unread == ("tools[0].tools[2]",)

    @pytest.mark.parametrize("namespace", ["a.b", "a" * 70])
    def test_a_name_that_vendors_refuse_gets_a_checksum(self, namespace):
        [tool] = ask(RESPONSES, tools=[self.namespace(namespace, self.F)]).options.tools
        assert (tool.name[0], tool.name[9], tool.name[-3:]) == ("t", "_", "__f")
        assert len(tool.name) <= 64

    def test_the_history_may_repeat_a_tool_but_not_take_its_name(self):
        tools = [self.namespace("n", self.F)]
        again = {"type": "additional_tools", "tools": tools}
        assert len(ask(RESPONSES, again, ASK, tools=tools).options.tools) == 1
        with pytest.raises(HistoryError, match="is the name of an earlier tool"):
            ask(RESPONSES, again | {"tools": [self.F | {"name": "n__f"}]}, ASK, tools=tools)

    def test_a_choice_tells_a_namespaced_tool_from_a_plain_one(self):
        tools = [self.F, self.namespace("n", self.F)]
        asked = ask(RESPONSES, tools=tools, tool_choice=self.F | {"namespace": "n"})
        assert asked.options.tool_choice == "n__f"

    @pytest.mark.parametrize(
        ("fields", "option", "value"),
        [
            ({"stop": [""]}, "stop", ()),
            ({"seed": -1}, "seed", -1),
            ({"tool_choice": "auto"}, "tool_choice", None),
            ({"reasoning": {"enabled": True}}, "reasoning", "medium"),
            ({"reasoning": {"max_tokens": 20_000}}, "reasoning", "high"),
        ],
    )
    def test_an_option(self, fields, option, value):
        assert getattr(ask("openai-chat", **fields).options, option) == value

    def test_a_schemas_own_description_stands(self):
        schema = CITY | {"description": "Own."}
        format = {"type": "json_schema", "schema": schema, "description": "Other."}
        assert ask(RESPONSES, text={"format": format}).options.response_format == schema
