"""What the vendors' own types require of a whole body and of each event, and calls as declared."""

import functools
import json

import anthropic.types
import openai.types.chat
import openai.types.responses
import pydantic
import pytest

from streamfold import (
    Choice,
    FinishReason,
    MisuseError,
    ProtocolError,
    ProviderError,
    ReasoningPart,
    Reply,
    ReplyDone,
    ReplyStream,
    ReplyWriter,
    StreamfoldError,
    TextPart,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    Usage,
    VendorData,
    read_messages,
)
from streamfold.writers import ClientContext, DeclaredTool

from ..support.feeding import run
from ..support.rebuilding import request_body
from ..support.shared import recordings
from .support import (
    BROWSER_FORMATS,
    VENDOR_FORMATS,
    decoded,
    payloads,
    read,
    read_back,
    succeeds,
    write,
)

vendor_format = pytest.mark.parametrize("format", VENDOR_FORMATS)
BODIES = {
    "openai-chat": openai.types.chat.ChatCompletion,
    "anthropic": anthropic.types.Message,
    "openai-responses": openai.types.responses.Response,
}
EVENTS = {
    "openai-chat": openai.types.chat.ChatCompletionChunk,
    "anthropic": anthropic.types.RawMessageStreamEvent,
    "openai-responses": openai.types.responses.ResponseStreamEvent,
}
THOUGHT = ReasoningPart("Hm.", vendor=VendorData("anthropic", {"signature": "c2ln"}))
CALL = ToolCall("c1", "weather", '{"city":"Oslo"}')


def reply_of(*parts, reason=FinishReason.STOP, word=None, **fields):
    return Reply(id="r", choices=(Choice(0, parts, reason, word),), **fields)


@functools.cache
def events_type(format):
    return pydantic.TypeAdapter(list[EVENTS[format]])


def check_events(format, events):
    events_type(format).validate_python(events)


def read_whole(format, body):
    stream = ReplyStream(format)
    assert run(stream, json.dumps(body).encode()).fault is None
    return stream.reply


@pytest.mark.parametrize("recording", recordings())
def test_a_whole_body_says_what_the_stream_does(recording):
    last = read(recording).events[-1:]
    for format in VENDOR_FORMATS if last and isinstance(last[0], ReplyDone) else ():
        reply, streamed = last[0].reply, read_back(format, write(format, last, id="r"))
        try:
            body = ReplyWriter(format, id="r").whole(reply)
        except StreamfoldError:
            assert streamed.error
            continue
        whole = read_whole(format, body)
        assert (whole.text, whole.reasoning) == (streamed.reply.text, streamed.reply.reasoning)
        assert [c.parse() for c in whole.tool_calls if c.complete and c.arguments[:1] == "{"] == [
            call[2] for call in streamed.calls if isinstance(call[2], dict)
        ]
        assert succeeds(whole) == streamed.is_success
        # A vendor's own blocks pass as they came, whether or not the SDK's stable type has them.
        if reply.dialect != format or not any(part.type == "other" for part in reply.parts):
            BODIES[format].model_validate(body)


@vendor_format
@pytest.mark.parametrize(
    "usage", [None, Usage(), Usage(3), Usage(None, 4), Usage(3, 4, 7, 1, 1, 2)]
)
def test_the_sdks_types_take_every_event_whatever_counts_are_known(format, usage):
    reply = reply_of(THOUGHT, TextPart("Hi"), CALL, usage=usage)
    BODIES[format].model_validate(ReplyWriter(format).whole(reply))
    check_events(format, payloads(write(format, [ReplyDone(reply)])))


@vendor_format
@pytest.mark.parametrize("reason", ["length", "unfinished", "content_filter"])
def test_a_reply_that_was_stopped_is_a_valid_body_and_no_success(format, reason):
    body = ReplyWriter(format).whole(
        reply_of(TextPart("Hi"), reason=FinishReason(reason), word="x")
    )
    BODIES[format].model_validate(body)
    assert not succeeds(read_whole(format, body))


@vendor_format
def test_a_whole_body_keeps_the_signature(format):
    writer = ReplyWriter(format)
    body = writer.whole(reply_of(THOUGHT, CALL))
    assert "c2ln" in decoded(body)
    assert writer.whole(reply_of(THOUGHT, CALL)) == body


def test_raw_reasoning_goes_back_to_a_responses_server_as_it_came():
    content = [{"type": "reasoning_text", "text": "Hm."}]
    item = {"id": "rs_1", "type": "reasoning", "summary": [], "content": content}
    call = {"id": "fc_1", "type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"}
    body = {"object": "response", "status": "completed", "output": [item, call]}
    output = ReplyWriter("openai-responses").whole(read_whole("openai-responses", body))["output"]
    result = {"type": "function_call_output", "call_id": "c1", "output": "Snow."}
    history = read_messages(
        "openai-responses", [{"role": "user", "content": "Hi"}, *output, result]
    )
    assert request_body("openai-responses", history)["input"][1]["content"] == content


def test_an_edit_to_one_body_does_not_reach_the_next():
    ReplyWriter("openai-responses").whole(reply_of())["metadata"]["user"] = "ada"
    assert ReplyWriter("openai-responses").whole(reply_of())["metadata"] == {}


@vendor_format
def test_an_unusable_reply_raises(format):
    with pytest.raises(ProviderError):
        ReplyWriter(format).whole(reply_of(TextPart("Hi"), reason=FinishReason.ERROR))


@pytest.mark.parametrize("format", BROWSER_FORMATS)
def test_a_browsers_format_has_no_whole_body(format):
    with pytest.raises(MisuseError, match="no whole body"):
        ReplyWriter(format).whole(reply_of())


def test_chat_has_the_token_in_its_first_call_too():
    reply = reply_of(THOUGHT, CALL, ToolCall("c2", "time", "{}"))
    streamed = read_back("openai-chat", write("openai-chat", [ReplyDone(reply)])).reply.native
    for body in streamed, ReplyWriter("openai-chat").whole(reply):
        message = body["choices"][0]["message"]
        token = message["reasoning_details"][0]["data"]
        extras = [call.get("extra_content") for call in message["tool_calls"]]
        assert extras == [{"streamfold": token}, None]


def test_chat_has_usage_in_a_chunk_of_its_own_if_the_client_asked():
    context = ClientContext(include_usage=True)
    events = [ReplyDone(reply_of(usage=Usage(3, 4)))]
    *_, finish, last = payloads(write("openai-chat", events, context=context))
    assert ("usage" in finish, last["choices"], last["usage"]["total_tokens"]) == (False, [], 7)


class TestDeclaredTools:
    TOOLS = {  # noqa: RUF012
        "apply_patch": DeclaredTool("apply_patch", is_custom=True),
        "crm__find": DeclaredTool("find", "crm"),
    }
    CONTEXT = ClientContext(tools=TOOLS)
    PATCH = '*** Begin Patch\n+"a"\n'

    def outputs(self, format, *calls):
        """The reply as a stream's last copy or the reader has it, and as a whole body."""
        reply = reply_of(*calls)
        whole = ReplyWriter(format, context=self.CONTEXT).whole(reply)
        BODIES[format].model_validate(whole)
        return write(format, [ReplyDone(reply)], context=self.CONTEXT), whole

    @pytest.mark.parametrize("arguments", [json.dumps({"input": PATCH}), PATCH])
    def test_responses(self, arguments):
        calls = ToolCall("c1", "apply_patch", arguments), ToolCall("c2", "crm__find", "")
        body, whole = self.outputs("openai-responses", *calls)
        events = payloads(body)
        check_events("openai-responses", events)
        custom, found = (e["item"] for e in events if e["type"] == "response.output_item.done")
        assert whole["output"] == [custom, found]
        assert (custom["type"], custom["input"]) == ("custom_tool_call", self.PATCH)
        assert (found["namespace"], found["name"], found["arguments"]) == ("crm", "find", "{}")
        assert [e["delta"] for e in events if "delta" in e] == [self.PATCH, "{}"]

    def test_chat(self):
        call = ToolCall("c1", "apply_patch", json.dumps({"input": self.PATCH}))
        body, whole = self.outputs("openai-chat", call)
        [sent] = whole["choices"][0]["message"]["tool_calls"]
        assert sent["custom"] == {"name": "apply_patch", "input": self.PATCH}
        assert read_back("openai-chat", body).calls == [("c1", "apply_patch", self.PATCH)]

    def test_a_custom_call_that_was_cut_is_never_done(self):
        cut = ToolCall("c1", "apply_patch", '{"input": "*** Begin', complete=False)
        last = ReplyDone(reply_of(cut, reason=FinishReason.LENGTH))
        events = [ToolCallStart(0, "c1", "apply_patch"), ToolCallDelta(cut.arguments), last]
        kinds = [
            e["type"] for e in payloads(write("openai-responses", events, context=self.CONTEXT))
        ]
        assert kinds[2:] == ["response.output_item.added", "response.incomplete"]


@pytest.mark.parametrize("arguments", ["[1]", '"{}"', '{"a":1e999}'])
def test_a_whole_message_takes_only_arguments_that_its_type_can_hold(arguments):
    with pytest.raises(ProtocolError, match="JSON"):
        ReplyWriter("anthropic").whole(reply_of(ToolCall("c1", "f", arguments)))


def test_an_edit_to_a_body_does_not_reach_the_reply():
    text = TextPart("Hi", vendor=VendorData("anthropic", {"citations": [{"cited_text": "Hi"}]}))
    ReplyWriter("anthropic").whole(reply_of(text))["content"][0]["citations"][0].clear()
    assert text.vendor.data == {"citations": [{"cited_text": "Hi"}]}
