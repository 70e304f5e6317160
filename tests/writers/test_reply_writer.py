import datetime
import json
import tracemalloc
from typing import Annotated

import pydantic
import pytest

from streamfold import (
    ApprovalRequest,
    Choice,
    CustomEvent,
    FinishReason,
    HistoryError,
    KeepAlive,
    MisuseError,
    Model,
    ObjectStream,
    ObjectWriter,
    OtherContent,
    PartEnd,
    ProviderError,
    ReasoningDelta,
    ReasoningPart,
    RefusalDelta,
    RefusalPart,
    Reply,
    ReplyDone,
    ReplyFormat,
    ReplyStart,
    ReplyStream,
    ReplyWriter,
    Reset,
    SchemaValidationError,
    TextDelta,
    TextPart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    ToolOutput,
    TransportError,
    Usage,
    VendorData,
    Writer,
    encode_sse,
    http_error,
    read_messages,
)
from streamfold.writers import ClientContext

from ..support.feeding import run
from .support import (
    BROWSER_FORMATS,
    FORMATS,
    VENDOR_FORMATS,
    decoded,
    done,
    payloads,
    read_back,
    write,
)

every_format = pytest.mark.parametrize("format", FORMATS)
CALL = ToolCall("c1", "weather", '{"city":"Oslo"}')
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1Pe"


def seen(format, *events):
    return read_back(format, write(format, events))


def refuse_with_a_secret(value):
    raise ValueError("postgres://app:password@db")


class TestHandMadeEvents:
    @every_format
    def test_bare_deltas_are_enough(self, format):
        got = seen(
            format, ReasoningDelta("Hm."), TextDelta("A"), TextDelta("B"), ReplyDone(Reply())
        )
        assert (got.reasoning, got.text, got.is_success) == ("Hm.", "AB", True)

    @every_format
    def test_whole_parts_are_enough(self, format):
        got = seen(format, PartEnd(TextPart("Hi")), ToolCallEnd(CALL), ToolCallEnd(CALL), done())
        assert got.text == "Hi"
        assert [call[1:] for call in got.calls] == [("weather", {"city": "Oslo"})] * 2

    @every_format
    def test_a_whole_reply_is_enough(self, format):
        got = seen(format, ReplyDone(Reply(choices=(Choice(0, (TextPart("Hi"), CALL)),))))
        assert (got.text, got.calls) == ("Hi", [("c1", "weather", {"city": "Oslo"})])

    @every_format
    def test_no_text_can_forge_a_frame(self, format):
        text = '"}\r\n\r\ndata: [DONE]\n\n\0'
        events = ReplyStart("\0", "\0"), TextDelta("\0"), TextDelta(text), done()
        assert seen(format, *events).text == "\0" + text

    @every_format
    def test_half_a_surrogate_pair_is_joined_replaced_or_escaped(self, format):
        halves = map(TextDelta, ["a", "\ud83d", "\ude00", "\ud83d"])
        assert seen(format, *halves, done()).text == "a\U0001f600\ufffd"
        assert seen(format, *map(TextDelta, ["a\ud83d", "b"]), done()).text == "a\ufffdb"
        assert b"\\ud83d" in write(format, [ToolCallEnd(ToolCall("\ud83d", "f", "{}")), done()])

    @every_format
    @pytest.mark.parametrize("pieces", [[], [" ", "\n"], ["nu", "ll"]])
    def test_no_arguments_are_an_empty_object(self, format, pieces):
        call = ToolCall("c1", "f", "".join(pieces))
        events = ToolCallStart(0, "c1", "f"), *map(ToolCallDelta, pieces), ToolCallEnd(call), done()
        body = write(format, events)
        assert b'"{}"' in body
        assert read_back(format, body).calls == [("c1", "f", {})]


class Accessor(str):
    """Like LangChain's `chunk.text`, a subclass of `str`."""

    def __str__(self):
        return "not the text"


class TestSubclassesOfStr:
    @staticmethod
    def events(text):
        signed = VendorData(text("gemini"), {"thoughtSignature": text("c2ln")})
        thought = ReasoningPart(text("Hm."), vendor=signed)
        call = ToolCall(text("c1"), text("weather"), text('{"city":"Oslo"}'))
        cited = {text("url"): text("https://a.example"), text("title"): text("A")}
        parts = thought, TextPart(text("Hi")), call
        choice = Choice(0, parts, FinishReason.TOOL_CALLS, text("tool_use"))
        return [
            ReplyStart(text("r"), text("m"), dialect=text("gemini")),
            CustomEvent(text("step"), {text("now"): text("reading")}, id=text("e")),
            ReasoningDelta(text("Hm."), 0, 0, text("rs_1")),
            PartEnd(thought, 0),
            *(TextDelta(text(piece), part_index=1) for piece in ["a", "b", "\ud83d", "\ude00"]),
            RefusalDelta(text("No."), part_index=2),
            OtherContent(text("citation"), cited, transient=True),
            ToolCallStart(0, call.id, call.name),
            ToolCallDelta(call.arguments),
            ToolCallEnd(call),
            ToolCallEnd(ToolCall(text("\ud83d"), call.name, call.arguments), 1),
            ReplyDone(Reply(id=text("r"), model=text("m"), choices=(choice,))),
        ]

    @every_format
    def test_every_text_in_a_stream_may_be_one(self, format):
        def body(text):
            events = self.events(text)
            if format in BROWSER_FORMATS:
                events.append(ToolOutput(text("c1"), text("Snow."), is_error=True))
            return write(text(format), events, id=text("i"), model=text("m"), thread_id=text("t"))

        assert body(Accessor) == body(str)

    @pytest.mark.parametrize("format", VENDOR_FORMATS)
    def test_every_text_in_a_whole_body_may_be_one(self, format):
        bodies = [ReplyWriter(format).whole(self.events(t)[-1].reply) for t in (Accessor, str)]
        assert bodies[0] == bodies[1]

    def test_a_calls_arguments_may_be_one(self):
        assert ToolCall("c1", "f", Accessor('{"a":1}')).parse() == {"a": 1}

    @every_format
    def test_the_words_for_an_error_may_be_one(self, format):
        writer = ReplyWriter(format, describe_error=lambda error: Accessor("Sorry."))
        assert b"Sorry." in writer.error_response(OSError()).body
        assert read_back(format, writer.fail(OSError())).error == "Sorry."

    @pytest.mark.parametrize("format", ["patches", "ag-ui", "vercel-object"])
    def test_an_objects_text_may_be_one(self, format):
        def body(text):
            stream, writer = ObjectStream(dict, dialect="text"), ObjectWriter(format, id=text("i"))
            pieces = map(text, ['{"', "key", '":"', "one", "two", '"}'])
            return [*map(writer.send, run(stream, list(pieces), "receive_event").events)]

        assert body(Accessor) == body(str)


class TestStates:
    @every_format
    def test_closing_early_is_a_failure(self, format):
        writer = ReplyWriter(format)
        body = writer.send(TextDelta("Hi")) + writer.close()
        assert "TruncatedError" in read_back(format, body).error
        assert writer.finished
        assert writer.close() == writer.fail(OSError()) == writer.keep_alive() == b""

    @every_format
    def test_sending_after_the_ending_is_misuse(self, format):
        writer = ReplyWriter(format)
        writer.send(done())
        writer.close()
        assert writer.error is None
        with pytest.raises(MisuseError, match="after the ending"):
            writer.send(TextDelta("More"))

    @every_format
    def test_a_keep_alive_changes_nothing(self, format):
        assert ReplyWriter(format).send(KeepAlive())
        assert seen(format, TextDelta("A"), KeepAlive(), TextDelta("B"), done()).text == "AB"

    def test_responses_keeps_alive_with_an_event_that_never_comes_first(self):
        events = KeepAlive(), ReplyStart("r", "m"), TextDelta("A"), KeepAlive(), done()
        body = write("openai-responses", events)
        types = [event["type"] for event in payloads(body)]
        assert types[:3] == ["response.created", "response.in_progress", "keepalive"]
        assert types.count("keepalive") == 2
        assert read_back("openai-responses", body).reply.model == "m"

    @every_format
    def test_a_second_reply_does_not_hide_a_cut_one(self, format):
        assert seen(format, TextDelta("A"), ReplyStart(), TextDelta("B"), done()).error

    def test_mistakes_are_named(self):
        with pytest.raises(MisuseError, match="the formats are"):
            ReplyWriter("openai")
        with pytest.raises(MisuseError, match="not str"):
            ReplyWriter("anthropic").send("Hi")
        with pytest.raises(MisuseError, match="call 0"):
            ReplyWriter("anthropic").send(ToolCallDelta("{}"))

    @pytest.mark.parametrize("base", [Writer, ReplyWriter])
    def test_a_writer_cannot_be_subclassed_in_either_build(self, base):
        with pytest.raises(TypeError):
            type("Mine", (base,), {"__init__": lambda self: None})()

    def test_the_id_and_model_can_be_replaced(self):
        events = [ReplyStart("theirs", "big"), done()]
        reply = read_back("anthropic", write("anthropic", events, id="msg_1", model="small")).reply
        assert (reply.id, reply.model) == ("msg_1", "small")
        first = payloads(write("ag-ui", events, id="r", thread_id="t"))[0]
        assert (first["threadId"], first["runId"]) == ("t", "r")

    def test_made_up_ids_differ_between_runs_unless_the_run_has_an_id(self):
        events = [ReplyStart("same"), TextDelta("Hi"), done()]
        first, second = (payloads(write("ag-ui", events))[1]["messageId"] for _ in range(2))
        assert first != second
        assert write("ag-ui", events, id="r") == write("ag-ui", events, id="r")


class TestFaults:
    @every_format
    @pytest.mark.parametrize("error", [ProviderError("org-42", code="org-42"), KeyError("org-42")])
    def test_the_client_learns_only_the_kind(self, format, error):
        writer = ReplyWriter(format)
        response, body = writer.error_response(error), writer.fail(error)
        assert b"org-42" not in body + response.body
        assert read_back(format, body).error.startswith(("ProviderError", "ServerError"))
        assert writer.error is error

    @every_format
    def test_an_app_can_choose_the_words(self, format):
        body = write(format, [], ProviderError("No credit."), describe_error=str)
        assert read_back(format, body).error == "No credit."

    @pytest.mark.parametrize(
        ("error", "status", "kind", "retry"),
        [
            (ProviderError("", status=401), 502, "api_error", "false"),
            (ProviderError("", status=400), 400, "invalid_request_error", "false"),
            (ProviderError("", status=429, retryable=True), 429, "rate_limit_error", "true"),
            (ProviderError("", code="overloaded_error"), 503, "overloaded_error", "true"),
            (TransportError(""), 502, "api_error", "true"),
            (ValueError(), 500, "api_error", "false"),
        ],
    )
    def test_an_http_error(self, error, status, kind, retry):
        response = ReplyWriter("anthropic").error_response(error)
        assert (response.status, response.headers["x-should-retry"]) == (status, retry)
        assert json.loads(response.body)["error"]["type"] == kind

    @pytest.mark.parametrize("format", VENDOR_FORMATS)
    @pytest.mark.parametrize(
        ("status", "words", "kind", "code"),
        [
            (400, "prompt is too long: org-42", "context-length", "context_length_exceeded"),
            (429, "org-42 exceeded your current quota", "quota", "insufficient_quota"),
            (429, "org-42 is too fast", "rate-limit", "rate_limit_exceeded"),
            (529, "org-42", "overloaded", "server_is_overloaded"),
        ],
    )
    def test_the_kind_of_a_providers_error_survives_a_relay(
        self, format, status, words, kind, code
    ):
        error, writer = ProviderError(words, status=status), ReplyWriter(format)
        response, body = writer.error_response(error), writer.fail(error)
        assert http_error(response.status, response.headers, response.body).kind == kind
        assert run(ReplyStream(format), body).fault.kind == kind
        assert b"org-42" not in response.body + body
        if format != "anthropic":
            last = payloads(body)[-1]
            assert last.get("response", last)["error"]["code"] == code
            assert json.loads(response.body)["error"]["code"] == code

    @every_format
    @pytest.mark.parametrize(
        ("seconds", "header", "retry"), [(1.2, "2", "true"), (300, "300", "false")]
    )
    def test_a_wait_is_passed_on(self, format, seconds, header, retry):
        error = ProviderError("", status=429, retryable=True, retry_after=seconds)
        headers = ReplyWriter(format).error_response(error).headers
        assert (headers["retry-after"], headers["x-should-retry"]) == (header, retry)
        assert f"try again in {header}s" in read_back(format, write(format, [], error)).error

    @every_format
    def test_a_validators_words_need_describe_error(self, format):
        class Card(pydantic.BaseModel):
            number: Annotated[str, pydantic.AfterValidator(refuse_with_a_secret)]

        with pytest.raises(SchemaValidationError) as raised:
            ToolCall("c1", "f", '{"number": "1"}').parse(Card)
        assert read_back(format, write(format, [], raised.value)).error.endswith("at number")
        assert b"postgres" in write(format, [], raised.value, describe_error=str)

    @every_format
    def test_a_file_that_the_model_cannot_take_is_the_clients_mistake(self, format):
        file = {"type": "file", "mediaType": "video/mp4", "url": "data:video/mp4;base64,AAAA"}
        model = Model("anthropic", "claude-sonnet-4-5", base_url="http://127.0.0.1")
        with pytest.raises(HistoryError) as raised:
            model.request(read_messages("vercel-ui", [{"role": "user", "parts": [file]}]))
        response = ReplyWriter(format).error_response(raised.value)
        error = json.loads(response.body)["error"]
        assert (response.status, response.headers["x-should-retry"]) == (400, "false")
        assert "messages[0]" in error["message"]
        assert (error["type"] == "invalid_request_error") == (format in VENDOR_FORMATS)

    @pytest.mark.parametrize("format", VENDOR_FORMATS)
    def test_a_vendors_unknown_reason_is_passed_on_in_its_own_format(self, format):
        assert ending_of(format, done(FinishReason.OTHER, "tired", dialect=format)) == "tired"

    @every_format
    def test_a_finish_reason_that_is_no_plain_word_stays_on_the_server(self, format):
        for reason in FinishReason.OTHER, FinishReason.UNFINISHED:
            assert b"sk-42" not in write(format, [done(reason, "sk-42", dialect=format)])

    @every_format
    def test_a_cut_call_is_a_fault_whatever_the_finish_reason_says(self, format):
        got = seen(format, ToolCallStart(0, "c1", "f"), ToolCallDelta('{"a":'), done())
        assert (got.calls, "TruncatedError" in got.error) == ([], True)

    @every_format
    def test_a_cut_call_that_the_provider_calls_whole_ends_the_reply_short(self, format):
        cut = ToolCall("c2", "f", '{"a":', complete=False)
        last = ReplyDone(Reply(choices=(Choice(0, (CALL, cut), FinishReason.TOOL_CALLS),)))
        start = ToolCallStart(1, "c2", "f")
        got = seen(format, ToolCallEnd(CALL), start, ToolCallDelta(cut.arguments, 1), last)
        assert ([call[0] for call in got.calls], got.is_success) == (["c1"], False)
        assert bool(got.error) == (format in ("anthropic", "ag-ui"))
        if format in ("openai-chat", "openai-responses"):
            assert got.reply.tool_calls == (CALL, cut)
            assert got.reply.finish_reason in (FinishReason.LENGTH, FinishReason.UNFINISHED)

    @pytest.mark.parametrize("word", ["pause_turn", "compaction"])
    def test_a_paused_turn_with_a_cut_call_is_not_left_to_the_sdk_to_repair(self, word):
        events = ToolCallStart(0, "c1", "f"), ToolCallDelta('{"a":')
        assert seen("anthropic", *events, done(FinishReason.UNFINISHED, word)).error

    def test_a_run_that_was_stopped_still_has_its_usage(self):
        last = payloads(write("ag-ui", [done(FinishReason.LENGTH, usage=Usage(3, 5))]))[-1]
        assert (last["code"], last["usage"][0]["totalTokens"]) == ("TokenLimitError", 8)

    def test_arguments_that_the_sdks_would_repair_are_not_passed_as_whole(self):
        events = ToolCallEnd(ToolCall("c1", "f", '{"a":1}{"b":2}')), done()
        assert seen("anthropic", *events).error
        assert seen("vercel-ui", *events).calls == []


class TestResets:
    @pytest.mark.parametrize("format", [*VENDOR_FORMATS, "ag-ui"])
    def test_text_that_was_sent_is_a_fault_and_the_rest_is_dropped(self, format):
        got = seen(format, TextDelta("No"), Reset("text", "No"), TextDelta("Yes"), done())
        assert (got.text, "ProtocolError" in got.error) == ("No", True)

    @pytest.mark.parametrize("has_ended", [False, True])
    def test_responses_revises_reasoning_in_its_last_copy(self, has_ended):
        events = [ReasoningDelta("Draft.", part_index=0)]
        events += [PartEnd(ReasoningPart("Draft."), 0), TextDelta("Hi", part_index=1)] * has_ended
        events += [Reset("reasoning", "Draft.", "So.", part_index=0, remains="So.")]
        got = seen("openai-responses", *events, PartEnd(ReasoningPart("So."), 0), done())
        assert (got.reasoning, got.is_success) == ("So.", True)

    @every_format
    @pytest.mark.parametrize("between", [[], [TextDelta("Hi", part_index=1)], [ToolCallEnd(CALL)]])
    def test_revised_reasoning_fails_no_reply(self, format, between):
        signed = ReasoningPart("So.", vendor=VendorData("gemini", {"thoughtSignature": "c2ln"}))
        revision = Reset("reasoning", "Draft.", "So.", part_index=0, remains="So.")
        events = ReasoningDelta("Draft.", part_index=0), *between, revision, PartEnd(signed, 0)
        got = seen(format, *events, done())
        assert got.reasoning in ("So.", "Draft.So.")
        assert got.is_success
        assert "c2ln" in decoded(write(format, [*events, done()]))

    def test_vercel_starts_the_step_again_for_only_one_revision(self):
        events = []
        for at in range(3):
            events += [
                ReasoningDelta("a", part_index=at),
                Reset("reasoning", part_index=at, remains=""),
            ]
            events += [ReasoningDelta("b", part_index=at), PartEnd(ReasoningPart("b"), at)]
        assert seen("vercel-ui", *events, done()).reasoning == "babab"

    def test_vercel_starts_the_step_again_with_what_stands(self):
        events = [
            ReasoningDelta("Hm.", part_index=0),
            PartEnd(ReasoningPart("Hm."), 0),
            TextDelta("No", part_index=1),
            Reset("text", "No", "Ye", part_index=1, remains="Ye"),
            TextDelta("s", part_index=1),
        ]
        got = seen("vercel-ui", TextDelta("First. "), done(), *events, done())
        assert (got.reasoning, got.text, got.error) == ("Hm.", "First. Yes", None)

    @every_format
    def test_a_call_that_may_have_run_cannot_be_withdrawn(self, format):
        assert seen(format, ToolCallEnd(CALL), Reset("tool-call", index=0), done()).error

    def test_a_call_that_was_still_waiting_is_dropped(self):
        starts = ToolCallStart(0, "c1", "weather"), ToolCallStart(1, "c2", "void")
        got = seen("anthropic", *starts, Reset("tool-call", index=1), ToolCallEnd(CALL), done())
        assert (got.calls, got.error) == ([("c1", "weather", {"city": "Oslo"})], None)

    @every_format
    def test_a_reset_of_nothing_shown_is_harmless(self, format):
        image = OtherContent("inlineData", {}, vendor=VendorData("gemini"), part_index=1)
        events = TextDelta("Hi"), image, Reset("other", part_index=1), Reset("preview"), done()
        assert seen(format, *events).is_success

    @every_format
    def test_a_call_never_keeps_a_name_that_changed(self, format):
        got = seen(format, ToolCallStart(0, "c1", "wea"), ToolCallEnd(CALL), done())
        assert got.error or [call[1] for call in got.calls] == ["weather"]


class TestFlow:
    @every_format
    def test_each_delta_is_written_at_once(self, format):
        writer = ReplyWriter(format)
        assert b"why" in writer.send(ReasoningDelta("why"))
        assert b"one" in writer.send(TextDelta("one"))
        assert b"two" in writer.send(TextDelta("two"))
        assert b"weather" in writer.send(ToolCallStart(0, "c1", "weather"))
        assert b"city" in writer.send(ToolCallDelta('{"city'))

    @every_format
    def test_an_overlapping_call_waits_only_where_it_must(self, format):
        writer = ReplyWriter(format)
        writer.send(ToolCallStart(0, "c1", "weather"))
        writer.send(ToolCallStart(1, "c2", "time"))
        waits = format in VENDOR_FORMATS
        assert (b"zone" in writer.send(ToolCallDelta('{"zone', 1))) != waits
        assert (b"zone" in writer.send(ToolCallEnd(CALL))) == waits

    @every_format
    def test_text_is_held_once(self, format):
        writer = ReplyWriter(format)
        tracemalloc.start()
        for number in range(2000):
            writer.send(TextDelta(f"{number:500}"))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert held < 1.3 * 2000 * 500

    def test_chat_has_every_choice_and_the_rest_have_the_first(self):
        parts = [(TextPart(text),) for text in ("Aa", "Bb", "Cc")]
        reply = Reply(choices=tuple(map(Choice, range(3), parts)))
        order = [("C", 2), ("B", 1), ("A", 0), ("b", 1), ("a", 0), ("c", 2)]
        events = [*(TextDelta(*delta) for delta in order), ReplyDone(reply)]
        assert [c.text for c in seen("openai-chat", *events).reply.choices] == ["Aa", "Bb", "Cc"]
        assert {seen(format, *events).text for format in FORMATS} == {"Aa"}

    @pytest.mark.parametrize("indexes", [[1], [1, 2], [0, 2], [0, 1, 5, 3]])
    @pytest.mark.parametrize("is_listed", [True, False])
    def test_chat_closes_the_gaps_between_choices(self, indexes, is_listed):
        choices = tuple(Choice(index, (TextPart(str(index)),)) for index in sorted(indexes))
        events = [TextDelta(str(index), index) for index in indexes]
        got = seen("openai-chat", *events, ReplyDone(Reply(choices=choices * is_listed)))
        assert [choice.text for choice in got.reply.choices] == [c.text for c in choices]

    @every_format
    def test_a_lone_choice_with_another_index_is_the_first(self, format):
        reply = Reply(choices=(Choice(1, (TextPart("Hi"),)),))
        assert seen(format, TextDelta("Hi", 1), ReplyDone(reply)).text == "Hi"


def ending_of(format, *events):
    *_, before, last = payloads(write(format, events))
    if "error" in last or last.get("type") in ("error", "response.failed", "RUN_ERROR"):
        return "fault"
    match format:
        case "openai-chat":
            return last["choices"][0]["finish_reason"]
        case "anthropic":
            return before["delta"]["stop_reason"]
        case "openai-responses":
            return (last["response"]["incomplete_details"] or {"reason": "completed"})["reason"]
    return last.get("finishReason", "finished")


@pytest.mark.parametrize(
    ("event", "reason", "words"),
    [
        (TextDelta("Hi"), "stop", "stop end_turn completed stop finished"),
        (ToolCallEnd(CALL), "stop", "tool_calls tool_use completed tool-calls finished"),
        (TextDelta("Hi"), "length", "length max_tokens max_output_tokens length fault"),
        (TextDelta("Hi"), "continuation", "length max_tokens max_output_tokens length fault"),
        (
            KeepAlive(),
            "content_filter",
            "content_filter refusal content_filter content-filter fault",
        ),
        (KeepAlive(), "refusal", "content_filter refusal content_filter content-filter fault"),
        (
            PartEnd(RefusalPart("")),
            "refusal",
            "content_filter refusal content_filter content-filter fault",
        ),
        (RefusalDelta("No."), "stop", "stop refusal completed content-filter finished"),
        (TextDelta("Hi"), "unfinished", "length pause_turn why other fault"),
        (TextDelta("Hi"), "other", "fault fault why other fault"),
        (TextDelta("Hi"), "error", "fault fault fault fault fault"),
    ],
)
def test_finish_reasons(event, reason, words):
    last = done(FinishReason(reason), "why")
    assert [ending_of(format, event, last) for format in FORMATS] == words.split()


def test_usage_is_in_each_formats_own_terms():
    usage = Usage(100, 20, cache_read_tokens=60, cache_write_tokens=10, reasoning_tokens=5)
    events = [ReplyStart(usage=usage), done(usage=usage)]
    start, delta, _ = payloads(write("anthropic", events))
    assert start["message"]["usage"]["input_tokens"] == delta["usage"]["input_tokens"] == 30
    assert payloads(write("openai-chat", events))[-1]["usage"]["prompt_tokens"] == 100
    assert "usage" not in payloads(write("openai-chat", [done()]))[-1]
    assert payloads(write("ag-ui", events * 2))[-1]["usage"][0]["totalTokens"] == 240
    summed = payloads(write("vercel-ui", events * 2))[-1]["messageMetadata"]["usage"]
    assert (summed["inputTokens"], summed["cachedInputTokens"]) == (200, 120)


class TestToolResults:
    @pytest.mark.parametrize("format", BROWSER_FORMATS)
    def test_results_find_calls_that_have_no_id_or_a_repeated_one(self, format):
        first, second = ToolCall(None, "f", '{"a":1}'), ToolCall(None, "f", '{"b":1}')
        events = [ToolCallEnd(first), ToolCallEnd(second, 1), done()]
        events += [ToolOutput(second, "for b"), ToolOutput(first, "for a")]
        events += [ToolCallEnd(CALL), done(), ToolOutput("c1", "once")]
        events += [ToolCallEnd(CALL), done(), ToolOutput("c1", "twice"), TextDelta("Hi"), done()]
        body = write(format, events)
        results = {e.get("toolCallId"): e.get("output") or e.get("content") for e in payloads(body)}
        got = read_back(format, body)
        assert [results[call[0]] for call in got.calls] == ["for a", "for b", "once", "twice"]
        assert got.is_success

    @pytest.mark.parametrize("format", BROWSER_FORMATS)
    def test_a_cut_in_a_later_reply_is_a_failure(self, format):
        assert seen(format, ToolCallEnd(CALL), done(), ToolOutput(CALL, 1), TextDelta("So")).error

    @pytest.mark.parametrize("format", BROWSER_FORMATS)
    def test_mistakes_are_named(self, format):
        writer = ReplyWriter(format)
        writer.send(ToolCallEnd(CALL))
        with pytest.raises(MisuseError, match="no call 'c2'"):
            writer.send(ToolOutput("c2", ""))
        with pytest.raises(MisuseError, match="can't be written as JSON"):
            writer.send(ToolOutput(CALL, object()))

    @pytest.mark.parametrize("format", BROWSER_FORMATS)
    def test_an_output_is_any_data_that_a_request_takes(self, format):
        class Sky(pydantic.BaseModel):
            day: datetime.date

        events = [ToolCallEnd(CALL), done(), ToolOutput(CALL, Sky(day="2027-01-02"))]
        assert b"2027-01-02" in write(format, events)

    def test_a_vendors_format_has_no_place_for_one(self):
        with pytest.raises(MisuseError, match="no place"):
            write("anthropic", [ToolCallEnd(CALL), ToolOutput(CALL, "")])


class TestPages:
    @pytest.mark.parametrize("format", VENDOR_FORMATS)
    def test_a_vendors_format_drops_the_apps_events(self, format):
        events = [ReplyStart("r", "m"), TextDelta("Hi"), done()]
        assert write(format, [CustomEvent("step", 1), *events]) == write(format, events)

    @pytest.mark.parametrize("name", ["", "a\nevent: done", " a", 1])
    def test_an_events_name_is_one_line(self, name):
        with pytest.raises(MisuseError, match="one line"):
            CustomEvent(name)

    def test_a_run_that_began_with_the_apps_event_still_knows_its_reply(self):
        start, call = ReplyStart(model="m", dialect="gemini"), ToolCall("call_0", "f", "{}")
        events = CustomEvent("step"), start, ToolCallEnd(call), done(usage=Usage(1, 2))
        body = write("ag-ui", events, thread_id="t")
        assert read_back("ag-ui", body).calls[0][0].startswith("call_0~")
        assert payloads(body)[-1]["usage"][0]["model"] == "m"

    @pytest.mark.parametrize(
        ("url", "sent"),
        [
            ("https://a.example/b?c=d#e", "https://a.example/b?c=d#e"),
            ('HTTP://a.example/"><b c', "HTTP://a.example/%22%3E%3Cb%20c"),
            ("javascript:alert(1)//https://a.example", None),
            (" https://a.example", None),
            ("data:text/html,<p>", None),
            ("//a.example", None),
            ("gs://bucket/file", None),
            ("https://bank.example@evil.example", None),
            ("https://a.example/\nb", None),
            (7, None),
        ],
    )
    def test_a_source_links_only_to_the_web(self, url, sent):
        cited = OtherContent("citation", {"url": url, "cited_text": "words"}, transient=True)
        body = write("vercel-ui", [cited, cited, done()])
        assert [e["url"] for e in payloads(body) if "url" in e] == ([sent] if sent else [])
        assert b"words" not in body

    @pytest.mark.parametrize(
        ("url", "kind"),
        [
            (f"data:image/png;base64,{PNG}", "image/png"),
            ("https://a.example/b.png", "image/*"),
            ("data:image/svg+xml;base64,PHN2Zz48L3N2Zz4=", None),
            ("data:text/html;base64,PHA+", None),
            ("javascript:alert(1)//.png", None),
        ],
    )
    def test_a_file_is_only_a_picture(self, url, kind):
        images = OtherContent(
            "images", [{"type": "image_url", "image_url": {"url": url}}], transient=True
        )
        files = [e for e in payloads(write("vercel-ui", [images, done()])) if e["type"] == "file"]
        assert files == ([{"type": "file", "url": url, "mediaType": kind}] if kind else [])

    def test_the_response_after_an_approval_answers_the_earlier_calls(self):
        [*_, asked, _] = payloads(
            write("vercel-ui", [ToolCallEnd(CALL), done(), ApprovalRequest(CALL)])
        )
        assert (asked["type"], asked["toolCallId"]) == ("tool-approval-request", "c1")
        context = ClientContext(approved=[CALL], denied=["c2"])
        events = payloads(write("vercel-ui", [ToolOutput(CALL, 1), done()], context=context))
        assert [(event["type"], event.get("toolCallId")) for event in events[:3]] == [
            ("start", None),
            ("tool-output-denied", "c2"),
            ("tool-output-available", "c1"),
        ]
        with pytest.raises(MisuseError, match="no call 'c2'"):
            write("vercel-ui", [ToolOutput("c2", 1)], context=context)

    @pytest.mark.parametrize("arguments", ["", "{}"])
    def test_nobody_is_asked_to_approve_a_call_that_was_cut(self, arguments):
        cut = Choice(0, (ToolCall("c1", "f", arguments, complete=False),), FinishReason.LENGTH)
        body = write("vercel-ui", [ReplyDone(Reply(choices=(cut,))), ApprovalRequest("c1")])
        assert b"tool-input-error" in body
        assert b"tool-approval-request" not in body

    def test_approval_is_for_a_call_that_was_sent_to_use_chat(self):
        with pytest.raises(MisuseError, match="no call 'c2'"):
            write("vercel-ui", [ToolCallEnd(CALL), done(), ApprovalRequest("c2")])
        with pytest.raises(MisuseError, match="no way to ask"):
            write("ag-ui", [ToolCallEnd(CALL), done(), ApprovalRequest(CALL)])


class Lines(ReplyFormat):
    headers = {"content-type": "text/x-lines"}  # noqa: RUF012

    def open(self, span):
        return encode_sse(span.name, event=span.kind)

    def delta(self, span, text):
        return encode_sse(text)

    def end(self, endings):
        return encode_sse(endings[0].reason, event="end")

    def fail(self, fault):
        return encode_sse(fault.kind, event="fault")


def test_a_format_of_ones_own_gets_the_order_and_the_faults():
    assert ReplyWriter(Lines()).headers["content-type"] == "text/x-lines"
    events = [ToolCallStart(0, "c1", "weather"), TextDelta("Hi"), ToolCallEnd(CALL)]
    body = b'event: tool-call\ndata: weather\n\ndata: {"city":"Oslo"}\n\nevent: text\ndata: \n\n'
    body += b"data: Hi\n\n"
    assert write(Lines(), [*events, done()]) == body + b"event: end\ndata: tool_calls\n\n"
    assert write(Lines(), events) == body + b"event: fault\ndata: TruncatedError\n\n"
