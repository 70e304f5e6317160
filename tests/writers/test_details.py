"""Small rules of the formats, and of rebuilding a reply from events that were made or edited."""

import attrs
import pytest

from streamfold import (
    Choice,
    CustomEvent,
    FinishReason,
    OtherContent,
    PartEnd,
    ReasoningDelta,
    ReasoningPart,
    Reply,
    ReplyDone,
    ReplyStart,
    ReplyWriter,
    Reset,
    TextDelta,
    TextPart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    Usage,
    VendorData,
)

from .support import FORMATS, VENDOR_FORMATS, decoded, done, payloads, read_back, write

CALL = ToolCall("c1", "weather", '{"city":"Oslo"}')
START = ReplyStart("r", "m")


def rebuilt(*events):
    writer = ReplyWriter("openai-chat")
    for event in events:
        writer.send(event)
    return writer.reply


def ending_with(*parts, reason=FinishReason.STOP):
    return ReplyDone(Reply(choices=(Choice(0, parts, reason),)))


def of_type(body, kind):
    return [event for event in payloads(body) if event.get("type") == kind]


def whole(format, *parts, **fields):
    return ReplyWriter(format).whole(Reply(choices=(Choice(0, parts),), **fields))


def signed(dialect, **data):
    return VendorData(dialect, data)


class TestRebuilding:
    def test_the_start_names_a_reply_whose_ending_does_not(self):
        reply = rebuilt(ReplyStart("r", "m", dialect="gemini"), ReplyDone(Reply()))
        assert (reply.id, reply.model, reply.dialect) == ("r", "m", "gemini")
        assert rebuilt(TextDelta("Hi"), ReplyDone(Reply(model="late"))).model == "late"

    def test_an_ending_adds_no_text_after_a_start(self):
        assert rebuilt(START, ending_with(TextPart("Secret"))).text == ""

    def test_an_end_finds_the_deltas_that_lost_their_number(self):
        part = ReasoningPart("Hm.", vendor=signed("anthropic", signature="c2ln"))
        [kept] = rebuilt(START, ReasoningDelta("Hm."), PartEnd(part, 7), done()).parts
        assert kept.vendor.data == {"signature": "c2ln"}

    def test_an_end_with_no_text_leaves_those_deltas_alone(self):
        part = ReasoningPart("", vendor=signed("anthropic", signature="c2ln"))
        for number in (None, 7):
            parts = rebuilt(START, ReasoningDelta("Hm."), PartEnd(part, number), done()).parts
            assert [(each.text, bool(each.vendor)) for each in parts] == [
                ("Hm.", False),
                ("", True),
            ]

    def test_an_end_takes_its_own_number_before_deltas_that_have_none(self):
        part = TextPart("A", vendor=signed("gemini", thoughtSignature="c2ln"))
        events = TextDelta("A", part_index=0), ToolCallEnd(CALL), TextDelta("B"), PartEnd(part, 0)
        assert rebuilt(*events, done()).parts[0].vendor == part.vendor

    def test_a_number_that_another_kind_has_used_begins_a_new_part(self):
        reply = rebuilt(ReasoningDelta("Hm.", part_index=0), TextDelta("Hi", part_index=0), done())
        assert reply.parts == (ReasoningPart("Hm."), TextPart("Hi"))

    def test_an_end_is_another_call_only_if_its_id_differs(self):
        first = ToolCallStart(0, "c1", "weather"), ToolCallEnd(CALL)
        assert rebuilt(*first, ToolCallEnd(CALL), done()).tool_calls == (CALL,)
        other = attrs.evolve(CALL, id="c2")
        assert rebuilt(*first, ToolCallEnd(other), done()).tool_calls == (CALL, other)

    def test_an_end_does_not_undo_a_name_that_the_app_changed(self):
        reply = rebuilt(ToolCallStart(0, "c1", "lookup"), ToolCallEnd(CALL), done())
        assert reply.tool_calls[0].name == "lookup"

    def test_edited_arguments_that_leave_a_quote_open_are_not_whole(self):
        call = attrs.evolve(CALL, vendor=signed("gemini", thoughtSignature="c2ln"))
        events = ToolCallStart(0, "c1", "weather"), ToolCallDelta('{"city":"'), ToolCallEnd(call)
        assert not rebuilt(*events).tool_calls[0].complete

    def test_a_late_signature_is_only_for_the_arguments_that_it_signed(self):
        call = attrs.evolve(CALL, vendor=signed("gemini", thoughtSignature="c2ln"))
        for arguments, is_signed in [(CALL.arguments, True), ("{}", False)]:
            events = ToolCallStart(0, "c1", "weather"), ToolCallDelta(arguments), ToolCallEnd(CALL)
            body = write("vercel-ui", [*events, ending_with(call)])
            assert ("c2ln" in decoded(body)) == is_signed

    def test_a_call_that_was_voided_is_not_stored_as_whole_though_the_client_has_it(self):
        reply = rebuilt(ToolCallEnd(CALL), Reset("tool-call", index=0, remains=CALL.arguments))
        assert [call.complete for call in reply.tool_calls] == [False]

    def test_a_reset_brings_its_text_only_in_place_of_text_that_was_not_edited(self):
        reset = Reset("text", "4111", "4111 1111", part_index=0, remains="4111 1111")
        for shown, expected in [("4111", "4111 1111"), ("****", "")]:
            writer = ReplyWriter("vercel-ui")
            for event in TextDelta(shown, part_index=0), reset, done():
                writer.send(event)
            assert writer.reply.text == expected

    @pytest.mark.parametrize("shown", ["", '{"card":"****"}'])
    def test_a_voided_call_brings_no_arguments_that_were_edited_out(self, shown):
        reset = Reset("tool-call", index=0, part_index=0, remains='{"card":"4111"} more')
        events = ToolCallStart(0, "c1", "pay", part_index=0), ToolCallDelta(shown), reset
        assert rebuilt(*events).tool_calls[0].arguments == shown

    @pytest.mark.parametrize("format", FORMATS)
    @pytest.mark.parametrize(
        "reset", [Reset("text", part_index=5), Reset("reasoning", part_index=0), Reset("other")]
    )
    def test_a_reset_of_another_part_or_kind_changes_nothing(self, format, reset):
        seen = read_back(format, write(format, [TextDelta("Hi", part_index=0), reset, done()]))
        assert (seen.text, seen.is_success) == ("Hi", True)

    @pytest.mark.parametrize("commentary", [False, True])
    def test_a_citation_waits_for_the_text_that_it_may_quote(self, commentary):
        def cited(url):
            return OtherContent("citation", {"url": url}, transient=True)

        edited = [TextDelta("****", 0, commentary, 0), PartEnd(TextPart("4111", commentary), 0)]
        later = [TextDelta("So.", part_index=1), PartEnd(TextPart("So."), 1)]
        quotes = cited("https://b.example/4111"), cited("https://c.example")
        body = write("vercel-ui", [cited("https://a.example"), *edited, *quotes, *later, done()])
        assert [event["url"] for event in of_type(body, "source-url")] == ["https://c.example"]


class TestOrder:
    @pytest.mark.parametrize("format", FORMATS)
    def test_a_part_cannot_grow_behind_a_later_one_of_its_kind(self, format):
        first = [TextDelta("A", part_index=0), PartEnd(TextPart("A"), 0)]
        again = TextDelta("C", part_index=0)
        assert read_back(format, write(format, [*first, again, done()])).text == "AC"
        events = [*first, TextDelta("B", part_index=1), again, done()]
        assert "ProtocolError" in read_back(format, write(format, events)).error

    def test_a_call_that_is_not_yet_whole_may_start_again_under_its_true_name(self):
        body = write("vercel-ui", [ToolCallStart(0, "c1", "wea"), ToolCallEnd(CALL), done()])
        assert read_back("vercel-ui", body).calls == [("c1", "weather", {"city": "Oslo"})]

    def test_a_call_that_was_waiting_gets_its_true_name_with_no_restart(self):
        second = attrs.evolve(CALL, id="c2")
        starts = ToolCallStart(0, "c1", "weather"), ToolCallStart(1, "c2", "wea")
        body = write("anthropic", [*starts, ToolCallEnd(second, 1), ToolCallEnd(CALL), done()])
        assert [call[1] for call in read_back("anthropic", body).calls] == ["weather"] * 2

    def test_reasoning_that_is_only_a_signature_gets_a_block_and_empty_reasoning_gets_none(self):
        hidden = ReasoningPart("", vendor=signed("anthropic", signature="c2ln"))
        blocks = whole("anthropic", hidden, ReasoningPart(""), TextPart("Hi"))["content"]
        assert blocks == [
            {"type": "thinking", "thinking": "", "signature": "c2ln"},
            {"type": "text", "text": "Hi"},
        ]

    def test_only_its_own_format_gets_a_vendors_block(self):
        native = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
        block = OtherContent("server_tool_use", native, vendor=VendorData("anthropic"))
        assert whole("anthropic", block)["content"] == [native]
        assert whole("openai-responses", block)["output"] == []

    def test_a_page_gets_no_source_of_a_choice_that_it_is_not_shown(self):
        cited = OtherContent("search_results", [{"url": "https://a.example"}], 1, transient=True)
        assert b"a.example" not in write("vercel-ui", [cited, done()])


class TestUsage:
    @pytest.mark.parametrize(
        ("usage", "counts"),
        [
            (Usage(3, 4, 9), (3, 4, 9)),
            (Usage(3), (3, 0, 3)),
            (Usage(None, 4), (0, 4, 4)),
        ],
    )
    def test_an_unknown_count_is_zero_and_a_given_total_stands(self, usage, counts):
        chat = whole("openai-chat", usage=usage)["usage"]
        names = "prompt_tokens", "completion_tokens", "total_tokens"
        assert chat == dict(zip(names, counts, strict=True))
        responses = whole("openai-responses", usage=usage)["usage"]
        assert responses == {
            "input_tokens": counts[0],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": counts[1],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": counts[2],
        }
        anthropic = whole("anthropic", usage=usage)["usage"]
        assert anthropic == {"input_tokens": counts[0], "output_tokens": counts[1]}

    def test_responses_counts_the_tokens_written_to_the_cache(self):
        usage = whole("openai-responses", usage=Usage(9, 1, cache_write_tokens=5))["usage"]
        assert usage["input_tokens_details"]["cache_write_tokens"] == 5


class TestVendorFormats:
    @pytest.mark.parametrize(
        ("format", "prefix"),
        [("openai-chat", "chatcmpl-"), ("anthropic", "msg_"), ("openai-responses", "resp_")],
    )
    def test_a_reply_with_no_id_or_model_gets_both_as_text(self, format, prefix):
        body = whole(format, TextPart("Hi"))
        assert (body["id"].startswith(prefix), body["model"]) == (True, "")

    @pytest.mark.parametrize("format", VENDOR_FORMATS)
    def test_its_own_vendors_word_is_used_only_for_an_unknown_reason(self, format):
        assert b"tired" not in write(format, [done(FinishReason.STOP, "tired", dialect=format)])
        wordless = write(format, [done(FinishReason.OTHER, dialect=format)])
        assert not read_back(format, wordless).is_success

    def test_anthropic_says_max_tokens_for_a_call_that_the_limit_cut(self):
        events = ToolCallStart(0, "c1", "f"), ToolCallDelta('{"a":'), done(FinishReason.LENGTH)
        assert b'"stop_reason":"max_tokens"' in write("anthropic", events)
        assert b'"reason":"max_output_tokens"' in write("openai-responses", events)

    def test_an_item_keeps_openais_id_but_no_two_items_share_one(self):
        events = [
            TextDelta("A", 0, False, 0, "msg_1"),
            PartEnd(TextPart("A"), 0),
            ToolCallEnd(CALL),
        ]
        events += [TextDelta("B", 0, False, 2, "msg_1"), done()]
        added = of_type(write("openai-responses", events), "response.output_item.added")
        assert [event["item"]["id"] == "msg_1" for event in added] == [True, False, False]

    def test_a_stored_item_keeps_its_phase_and_annotations_and_ends_completed(self):
        note = {"type": "url_citation", "url": "https://a.example"}
        own = {"id": "msg_1", "status": "in_progress", "phase": "final_answer", "note": None}
        part = TextPart("Hi", vendor=signed("openai-responses", item=own, annotations=[note]))
        [item] = whole("openai-responses", part, dialect="openai-responses")["output"]
        assert (item["status"], item["phase"]) == ("completed", "final_answer")
        assert (item["content"][0]["annotations"], "note" in item) == ([note], False)

    def test_another_vendors_signature_goes_in_its_reasoning_item(self):
        part = ReasoningPart("Hm.", vendor=signed("anthropic", signature="c2ln"))
        [item] = whole("openai-responses", part, dialect="anthropic")["output"]
        assert "c2ln" in decoded(item["encrypted_content"])
        [plain] = whole("openai-responses", ReasoningPart("Hm."))["output"]
        assert "encrypted_content" not in plain

    @pytest.mark.parametrize(
        ("details", "is_sent"),
        [
            ([{"type": "reasoning.text", "text": "H m."}], True),
            ([{"type": "reasoning.summary", "summary": "Hm."}], True),
            ([{"type": "reasoning.encrypted", "data": "c2ln"}], True),
            ([{"type": "reasoning.text", "text": "More."}], False),
            ([{"type": "reasoning.summary", "summary": "More."}], False),
            (["Hm."], False),
        ],
    )
    def test_chat_passes_on_details_unless_they_would_read_as_more_reasoning(
        self, details, is_sent
    ):
        part = ReasoningPart(
            "Hm.", vendor=signed("openai-chat", item={"reasoning_details": details})
        )
        message = whole("openai-chat", part, dialect="openai-chat")["choices"][0]["message"]
        assert message.get("reasoning_details") == (details if is_sent else None)

    def test_only_a_custom_tools_input_is_unwrapped(self):
        call = ToolCall("c1", "f", '{"input":"x"}')
        assert whole("openai-responses", call)["output"][0]["arguments"] == call.arguments


class TestBrowserFormats:
    @pytest.mark.parametrize(
        ("id", "dialect", "has_suffix"),
        [
            ("call_0", "gemini", True),
            ("weather", "gemini", True),
            ("call_9fK2xQ", "gemini", False),
            ("call_0", None, False),
        ],
    )
    def test_ag_ui_adds_to_an_id_only_if_a_model_may_repeat_it(self, id, dialect, has_suffix):
        events = ReplyStart(dialect=dialect), ToolCallEnd(attrs.evolve(CALL, id=id)), done()
        [(sent, _, _)] = read_back("ag-ui", write("ag-ui", events, thread_id="t")).calls
        assert sent.startswith(f"{id}~") if has_suffix else sent == id

    def test_ag_ui_puts_a_call_in_the_message_of_the_text_before_it(self):
        body = write("ag-ui", [TextDelta("Hi"), ToolCallEnd(CALL), done()], id="r")
        [text], [call] = of_type(body, "TEXT_MESSAGE_START"), of_type(body, "TOOL_CALL_START")
        assert call["parentMessageId"] == text["messageId"]
        assert payloads(body)[0]["threadId"] == "r"

    def test_a_step_that_starts_again_keeps_the_apps_data_and_loses_its_sources(self):
        found = OtherContent("search_results", [{"url": "https://a.example"}], transient=True)
        broken = [START, CustomEvent("step", 1), found, TextDelta("No"), Reset("text", "No")]
        for again, sources in [([], 0), ([START, found], 1)]:
            body = write("vercel-ui", [*broken, *again, TextDelta("Yes"), done()])
            standing = body.rpartition(b"reset-step")[2]
            assert (standing.count(b"data-step"), standing.count(b"source-url")) == (1, sources)
            assert read_back("vercel-ui", body).text == "Yes"

    def test_a_step_that_keeps_a_part_keeps_its_sources_and_links_with_one_title_stay_two(self):
        links = [{"url": f"https://{host}.example", "title": "News"} for host in "ab"]
        found = OtherContent("search_results", links, transient=True)
        events = [found, ReasoningDelta("Hm."), TextDelta("No"), Reset("text", "No"), done()]
        assert write("vercel-ui", events).rpartition(b"reset-step")[2].count(b"source-url") == 2

    def test_a_source_takes_the_nearest_title_and_may_be_only_that(self):
        cited = [
            {"title": "Outer", "location": {"url": "https://a.example"}},
            {"title": "Outer", "location": {"url": "https://b.example", "title": "Inner"}},
            {"title": 7, "document_title": "", "filename": "one.txt"},
            {"title": "two.txt"},
        ]
        body = write("vercel-ui", [OtherContent("search_results", cited, transient=True), done()])
        titles = [event["title"] for event in payloads(body) if "sourceId" in event]
        assert titles == ["Outer", "Inner", "one.txt", "two.txt"]
