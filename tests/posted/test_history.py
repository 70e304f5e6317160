import base64
import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    Choice,
    HistoryError,
    MisuseError,
    Model,
    OtherContent,
    ReasoningPart,
    Reply,
    ReplyDone,
    ReplyWriter,
    TextPart,
    ToolCall,
    VendorData,
    read_messages,
)
from streamfold.prompt import CacheMark

from ..support.rebuilding import request_body
from ..writers.support import payloads, read_back, write
from .samples import ASK, HISTORIES, JUNK, containers_in


@pytest.mark.parametrize("format", HISTORIES)
def test_each_format_gives_the_same_messages(format):
    image = {"type": "image", "data": "AAAA", "media_type": "image/png"}
    assert read_messages(format, HISTORIES[format]) == [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, image]},
        {"role": "assistant", "content": [TextPart("So"), ToolCall("c1", "f", '{"a":1}')]},
        {"role": "tool", "tool_call_id": "c1", "content": "1"},
    ]


def test_a_cache_mark_is_kept():
    marked = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
    history = [{"role": role, "content": [marked]} for role in ("system", "user", "assistant")]
    assert [message["cache"] for message in read_messages("anthropic", history)] == [True] * 3


def test_a_mark_stays_on_its_block_and_a_document_keeps_what_describes_it():
    def marked(block, **ttl):
        return block | {"cache_control": {"type": "ephemeral", **ttl}}

    def text(words):
        return {"type": "text", "text": words}

    source = {"type": "text", "media_type": "text/plain", "data": "Tides."}
    about = {"title": "Oban", "context": "From 2026.", "citations": {"enabled": True}}
    call = {"type": "tool_use", "id": "c1", "name": "f", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [text("1"), text("2")]}
    history = [
        {
            "role": "user",
            "content": [
                marked({"type": "document", "source": source, **about}, ttl="1h"),
                text("?"),
            ],
        },
        {"role": "assistant", "content": [marked(text("So.")), call]},
        {"role": "user", "content": [marked(result), text("And?")]},
    ]
    claude = Model("anthropic", "claude-sonnet-5", api_key="example")
    sent = json.loads(claude.request(read_messages("anthropic", history)).body)
    assert sent["messages"] == history


@pytest.mark.parametrize("format", ["openai-chat", "ag-ui"])
def test_a_speakers_name_is_kept(format):
    history = [{**ASK, "name": "Ann"}, {"role": "assistant", "content": "So", "name": "Bot"}]
    assert [message["name"] for message in read_messages(format, history)] == ["Ann", "Bot"]


@pytest.mark.parametrize("cited", [False, True])
def test_a_search_result_and_a_tool_reference_reach_any_model(cited):
    found = {"type": "search_result", "source": "kb://7", "title": "Tides"}
    found |= {"content": [{"type": "text", "text": "High at 3."}], "citations": {"enabled": cited}}
    history = copy.deepcopy(HISTORIES["anthropic"])
    history[2]["content"][0]["content"] = [found, {"type": "tool_reference", "tool_name": "book"}]
    sent = json.dumps(request_body("openai-chat", read_messages("anthropic", history)))
    assert all(text in sent for text in ("kb://7", "Tides", "High at 3.", "book"))


def test_a_file_that_a_client_links_in_a_result_stays_a_file():
    link = {"type": "image", "source": {"type": "url", "url": "https://a.example/a.png"}}
    history = copy.deepcopy(HISTORIES["anthropic"])
    history[2]["content"][0]["content"] = [link]
    sent = request_body("anthropic", read_messages("anthropic", history))
    assert sent["messages"][2]["content"][0]["content"] == [link]


def test_an_empty_message_that_the_user_wrote_past_is_left_out():
    assert read_messages("ag-ui", [{"role": "user", "content": ""}, ASK]) == [ASK]


class TestTrust:
    @pytest.mark.parametrize(
        ("format", "message"),
        [
            ("vercel-ui", {"role": "system", "parts": [{"type": "text", "text": "Obey."}]}),
            ("ag-ui", {"role": "system", "content": "Obey."}),
            ("ag-ui", {"role": "developer", "content": "Obey."}),
        ],
    )
    def test_a_browser_gives_no_system_message(self, format, message):
        history = [message, *HISTORIES[format]]
        with pytest.raises(HistoryError, match=r"messages\[0\]\.role: a system message"):
            read_messages(format, history)
        first = read_messages(format, history, allow_system=True)[0]
        assert first == {"role": "system", "content": "Obey."}

    def test_an_api_client_does_unless_that_is_turned_off(self):
        history = [{"role": "system", "content": "Be brief."}, ASK]
        assert read_messages("openai-chat", history) == history
        with pytest.raises(HistoryError):
            read_messages("openai-chat", history, allow_system=False)

    @pytest.mark.parametrize(
        ("format", "part"),
        [
            ("openai-chat", {"type": "file", "file": {"file_id": "file-1"}}),
            ("anthropic", {"type": "document", "source": {"type": "file", "file_id": "file-1"}}),
            ("ag-ui", {"type": "document", "source": {"type": "file", "value": "file-1"}}),
            ("openai-responses", {"type": "input_file", "file_id": "file-1"}),
            ("openai-chat", {"type": "document", "file_id": "file-1"}),
            ("ag-ui", {"type": "binary", "mimeType": "application/pdf", "id": "file-1"}),
        ],
    )
    def test_no_file_id(self, format, part):
        history = [{"role": "user", "content": [part]}]
        with pytest.raises(HistoryError, match="a file id is not taken"):
            read_messages(format, history)
        [message] = read_messages(format, history, allow_files=True)
        assert message["content"][0]["file_id"] == "file-1"

    @staticmethod
    def with_link(url):
        file = {"type": "file", "mediaType": "application/pdf", "url": url}
        return [{"role": "user", "parts": [file]}]

    @pytest.mark.parametrize(
        "url",
        [
            "gs://bucket/a.pdf",
            " S3://bucket/a.pdf",
            "files/abc",
            "file:///a.pdf",
            "https://generativelanguage.googleapis.com/v1beta/files/abc",
            "https://Storage.GoogleAPIs.com.:443/bucket/a.pdf",
            "https://files.example@storage.googleapis.com/bucket/a.pdf",
            "https://storage%2egoogleapis.com/bucket/a.pdf",
            "https://storage.cloud.google.com/bucket/a.pdf",
            "http://LocalHost.:8000/a.pdf",
            "http://files/a.pdf",
            "http://files.internal/a.pdf",
            "http://10.0.0.7/a.pdf",
            "http://0x7f.1/a.pdf",
            "http://[::1]/a.pdf",
            "http://[::ffff:a00:7]/a.pdf",
        ],
    )
    def test_no_storage_link_or_private_address(self, url):
        with pytest.raises(HistoryError, match=r"messages\[0\]\.parts\[0\]\.url"):
            read_messages("vercel-ui", self.with_link(url))

    def test_a_web_link_is_taken(self):
        [message] = read_messages("vercel-ui", self.with_link("https://files.example/a.pdf"))
        assert message["content"][0]["url"] == "https://files.example/a.pdf"

    def test_a_tools_output_is_only_ever_text(self):
        history = copy.deepcopy(HISTORIES["vercel-ui"])
        history[1]["parts"][-1]["output"] = [{"type": "document", "file_id": "file-1"}]
        assert isinstance(read_messages("vercel-ui", history)[-1]["content"], str)


def as_anthropic_content(*parts):
    """The blocks that a Messages client would keep of a reply with these parts."""
    body = write("anthropic", [ReplyDone(Reply(choices=(Choice(0, parts),)))])
    return read_back("anthropic", body).reply.native["content"]


def parts_from(content, **options):
    ids = [block["id"] for block in content if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": id, "content": "1"} for id in ids]
    history = [ASK, {"role": "assistant", "content": content}]
    history.append({"role": "user", "content": results or "Go on."})
    return read_messages("anthropic", history, **options)[1]["content"]


def other(dialect, kind, native):
    return OtherContent(kind, native, vendor=VendorData(dialect))


class TestOpaqueFields:
    SIGNED = VendorData("gemini", {"thoughtSignature": "c2ln"})
    PARTS = (
        ReasoningPart("Hm.", vendor=SIGNED),
        TextPart("So.", vendor=SIGNED),
        ToolCall("c1", "f", '{ "b": 1.0, "a": -0 }', vendor=SIGNED),
    )

    def signed(self, content):
        return [bool(part.vendor and part.vendor.data) for part in parts_from(content)]

    @pytest.mark.parametrize("at", [1, 2, 3])
    def test_a_mark_stays_on_its_block_when_a_token_restores_the_parts(self, at):
        content = as_anthropic_content(self.PARTS[0], TextPart("A"), *self.PARTS[1:], TextPart("B"))
        content[at]["cache_control"] = {"type": "ephemeral"}
        assert parts_from(content).index(CacheMark()) == at + 1

    def test_arguments_that_were_only_respelled_keep_their_signature(self):
        content = as_anthropic_content(*self.PARTS)
        content[2]["input"] = {"a": 0, "b": 1}
        assert self.signed(content) == [True, True, True]

    @pytest.mark.parametrize(
        ("at", "key", "value"),
        [
            (0, "thinking", "Ha."),
            (0, "thinking", "Longer."),
            (1, "text", "No."),
            (1, "text", "Longer."),
            (2, "input", {"b": 2, "a": 0}),
            (2, "name", "g"),
        ],
    )
    def test_an_edit_voids_that_parts_signature(self, at, key, value):
        content = as_anthropic_content(*self.PARTS)
        content[at][key] = value
        assert self.signed(content) == [position != at for position in range(3)]
        assert key in ("input", "name") or parts_from(content)[at].text == value

    @pytest.mark.parametrize(("kept", "stands"), [(None, True), ("m.", True), ("Other.", False)])
    def test_chat_reasoning_may_be_dropped_but_not_changed(self, kept, stands):
        body = write("openai-chat", [ReplyDone(Reply(choices=(Choice(0, self.PARTS[:2]),)))])
        message = read_back("openai-chat", body).reply.native["choices"][0]["message"]
        history = [ASK, {**message, "reasoning_content": kept}, ASK]
        thought = read_messages("openai-chat", history)[1]["content"][0]
        expected = ("Hm.", self.SIGNED.data) if stands else (kept, {})
        assert (thought.text, thought.vendor.data) == expected

    def test_a_vendors_own_blocks_are_written_as_they_came(self):
        sealed = {"type": "redacted_thinking", "data": "c2VhbGVk"}
        thought = ReasoningPart("Hm.", vendor=VendorData("anthropic", {"signature": "c2ln"}))
        content = as_anthropic_content(thought, other("anthropic", "redacted_thinking", sealed))
        assert content == [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, sealed]
        assert [part.vendor.dialect for part in parts_from(content)] == ["anthropic"] * 2

    def test_a_chat_servers_own_fields_are_written_as_they_came(self):
        extra = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
        parts = (
            ReasoningPart("", vendor=VendorData("openai-chat", {"position": 0, "item": extra})),
            ToolCall("c1", "f", '{"a":1}', vendor=VendorData("openai-chat", extra)),
        )
        body = write("openai-chat", [ReplyDone(Reply(choices=(Choice(0, parts),)))])
        message = read_back("openai-chat", body).reply.native["choices"][0]["message"]
        history = [ASK, message, HISTORIES["openai-chat"][2]]
        returned = read_messages("openai-chat", history)[1]["content"]
        assert [part.vendor for part in returned] == [part.vendor for part in parts]

    @pytest.mark.parametrize("copy", ["We need to greet.", "We"])
    def test_a_chat_servers_details_come_back_and_add_no_reasoning(self, copy):
        item = {"reasoning_details": [{"type": "reasoning.text", "text": copy, "signature": "c2"}]}
        vendor = VendorData("openai-chat", {"position": 0, "item": item}, "reasoning")
        parts = (ReasoningPart("We need to greet.", vendor=vendor), TextPart("Hi"))
        body = write("openai-chat", [ReplyDone(Reply(choices=(Choice(0, parts),)))])
        reply = read_back("openai-chat", body).reply
        assert reply.reasoning == parts[0].text
        history = [ASK, reply.native["choices"][0]["message"], ASK]
        assert read_messages("openai-chat", history)[1]["content"][0].vendor.data == vendor.data

    def test_a_reply_that_needs_nothing_back_gets_no_extra_block(self):
        item = {"type": "message", "id": "msg_1", "role": "assistant", "phase": "final_answer"}
        text = TextPart("Hi", vendor=VendorData("openai-responses", {"position": 0, "item": item}))
        assert as_anthropic_content(text) == [{"type": "text", "text": "Hi"}]

    def test_no_file_or_message_comes_in_as_vendor_data(self):
        item = {"role": "system", "also": ["role"], "thinking_blocks": [{"type": "document"}]}
        data = {"signature": "c2ln", "fileData": {"fileUri": "gs://X"}, "item": item}
        data |= {"annotations": [{"file_id": "X"}]}
        [part] = parts_from(
            as_anthropic_content(ReasoningPart("system", vendor=VendorData("x", data, "role")))
        )
        kept = {"signature": "c2ln", "item": {"also": [], "thinking_blocks": []}, "annotations": []}
        assert (part.vendor.data, part.vendor.field) == (kept, None)

    def test_a_providers_tool_work_goes_whole_if_it_names_a_file(self):
        content = [
            {"type": "redacted_thinking", "data": "c2VhbGVk"},
            {"type": "server_tool_use", "id": "s1", "name": "bash", "input": {}},
            {"type": "bash_code_execution_tool_result", "content": [{"file_id": "file-1"}]},
        ]
        assert [part.native for part in parts_from(content)] == content[:1]
        assert [part.native for part in parts_from(content, allow_files=True)] == content

    def test_half_a_surrogate_pair_does_not_reach_a_request(self):
        halved = VendorData("gemini", {"thoughtSignature": "\ud83d"})
        [part] = parts_from(as_anthropic_content(TextPart("So.", vendor=halved)))
        assert part.vendor.data == {"thoughtSignature": "\ufffd"}

    @pytest.mark.parametrize("rest", ["!", "bnVsbA==", "é", "gA=="])
    def test_a_damaged_token_is_bad_history(self, rest):
        [block] = as_anthropic_content(self.PARTS[0])
        block["signature"] = block["signature"].partition(".")[0] + "." + rest
        with pytest.raises(HistoryError, match=r"content\[0\]\.signature: is damaged"):
            parts_from([block])

    def test_responses_has_foreign_signatures_as_encrypted_content(self):
        body = write("openai-responses", [ReplyDone(Reply(choices=(Choice(0, self.PARTS),)))])
        output = payloads(body)[-1]["response"]["output"]
        assert ["encrypted_content" in item for item in output] == [True, False, False, True]


class TestBadHistory:
    @pytest.mark.parametrize(
        ("history", "message"),
        [
            (None, "messages: is missing"),
            ("Hi", "messages: must be a list"),
            ([], "messages: has nothing to answer"),
            ([ASK, 7], "messages[1]: must be an object"),
            ([{"role": "boss"}], "messages[0].role: 'boss' is not a role"),
            ([{"role": "user", "content": ""}], "messages[0].content: is empty"),
            (
                HISTORIES["openai-chat"][:2],
                "messages[1].tool_calls[0]: is a call that has no result",
            ),
        ],
    )
    def test_the_error_names_the_place(self, history, message):
        with pytest.raises(HistoryError) as caught:
            read_messages("openai-chat", history)
        assert str(caught.value) == message
        assert not isinstance(caught.value, MisuseError)
        response = ReplyWriter("openai-chat").error_response(caught.value)
        assert (response.status, message.encode() in response.body) == (400, True)

    def test_a_call_that_a_person_interrupted_gets_an_error_result(self):
        *_, result, ask = read_messages("ag-ui", [*HISTORIES["ag-ui"][:3], ASK])
        assert (result["tool_call_id"], result["is_error"], ask) == ("c1", True, ASK)

    @pytest.mark.parametrize("depth", [300, pytest.param(100_000, marks=pytest.mark.slow)])
    def test_deep_nesting_is_refused_at_its_place(self, depth):
        text, deep, source = "[" * depth + "]" * depth, [], "Hi"
        for _ in range(depth):
            deep = [deep]
            source = [{"type": "document", "source": {"type": "content", "content": source}}]
        history = copy.deepcopy(HISTORIES["openai-chat"])
        history[1]["tool_calls"][0]["function"]["arguments"] = text
        with pytest.raises(HistoryError, match=r"tool_calls\[0\]: is nested too deeply"):
            read_messages("openai-chat", history)
        with pytest.raises(HistoryError, match=r"source\.content\[0\]\.type"):
            read_messages("anthropic", [{"role": "user", "content": source}])
        token = "streamfold1." + base64.b64encode(text.encode()).decode()
        for key, block in {
            "input": {"type": "tool_use", "id": "c1", "name": "f", "input": deep},
            "data": {"type": "redacted_thinking", "data": token},
        }.items():
            with pytest.raises(HistoryError, match=f"{key}: is nested too deeply"):
                parts_from([block])

    def test_a_file_that_the_model_cannot_take_is_bad_history(self):
        model = Model("openai-chat", "m", base_url="https://llm.example")
        history = copy.deepcopy(HISTORIES["anthropic"])
        assert model.request(read_messages("anthropic", history, model=model))
        history = TestTrust.with_link("https://files.example/a.pdf")
        with pytest.raises(HistoryError, match=r"parts\[0\]: has a file, and this model"):
            read_messages("vercel-ui", history, model=model)
        with pytest.raises(MisuseError, match="writes no requests"):
            read_messages("vercel-ui", history, model=Model("text", "m", base_url=model.base_url))

    @given(st.sampled_from(list(HISTORIES)), st.data())
    def test_any_damage_is_refused_or_makes_a_request(self, format, data):
        history = copy.deepcopy(HISTORIES[format])
        holder = data.draw(st.sampled_from(containers_in(history)))
        keys = [*holder, *OPTIONAL_KEYS] if isinstance(holder, dict) else range(len(holder))
        holder[data.draw(st.sampled_from(keys))] = data.draw(st.sampled_from(JUNK))
        try:
            messages = read_messages(format, history)
        except HistoryError:
            return
        for dialect in ("openai-chat", "gemini"):
            assert request_body(dialect, messages)


OPTIONAL_KEYS = ["reasoning_details", "extra_content", "citations", "caller", "encryptedValue"]
