"""`stop`, `error_frame` and `reply`: what a server needs when it does not see a reply out."""

import pytest

from streamfold import (
    Choice,
    FinishReason,
    ObjectWriter,
    OtherContent,
    Reply,
    ReplyDone,
    ReplyFormat,
    ReplyStart,
    ReplyStream,
    ReplyWriter,
    Reset,
    TextDelta,
    TextPart,
    ToolCall,
    ToolCallEnd,
    ToolOutput,
    TruncatedError,
    Usage,
    encode_sse,
)

from ..support import scripts
from ..support.dialects import DIALECTS
from ..support.feeding import run
from ..support.rebuilding import in_full
from .support import BROWSER_FORMATS, FORMATS, done, payloads, read_back, spoken, succeeds

every_format = pytest.mark.parametrize("format", FORMATS)
CALL = ToolCall("c1", "weather", '{"city":"Oslo"}')


def signed_events(dialect="anthropic"):
    upstream = scripts.payloads(dialect, scripts.SIGNED)
    return run(ReplyStream(dialect), upstream, "receive_payload").events


def sent(writer, events):
    return b"".join(map(writer.send, events))


class TestStop:
    @every_format
    @pytest.mark.parametrize("dialect", ["anthropic", "openai-chat", "openai-responses"])
    def test_a_stop_at_any_event_is_no_error_and_no_success(self, format, dialect):
        events = signed_events(dialect)
        for count in range(len(events)):
            writer = ReplyWriter(format)
            seen = read_back(format, sent(writer, events[:count]) + writer.stop())
            assert (seen.error, seen.is_success) == (None, False)
            assert (writer.finished, writer.stopped, writer.error) == (True, True, None)
            assert (seen.text, seen.reasoning) == (spoken(writer.reply), writer.reply.reasoning)
            assert not succeeds(writer.reply)

    @pytest.mark.parametrize(
        ("format", "ending"),
        [
            ("openai-chat", b'"finish_reason":"length","native_finish_reason":"cancelled"'),
            ("anthropic", b'"stop_reason":"max_tokens"'),
            ("openai-responses", b'"incomplete_details":{"reason":"interrupted"}'),
            ("vercel-ui", b'{"type":"abort"}'),
            ("ag-ui", b'"outcome":{"type":"cancelled"}'),
        ],
    )
    def test_each_format_has_its_own_ending(self, format, ending):
        writer = ReplyWriter(format)
        writer.send(TextDelta("Hi"))
        assert ending in writer.stop()

    @pytest.mark.parametrize("format", BROWSER_FORMATS)
    def test_a_stop_between_replies_keeps_the_last_reply_and_the_usage(self, format):
        writer = ReplyWriter(format)
        body = sent(writer, [ToolCallEnd(CALL), done(usage=Usage(3, 4)), ToolOutput(CALL, 1)])
        body += writer.stop()
        assert not read_back(format, body).is_success
        assert b'"totalTokens":7' in body
        assert writer.reply.tool_calls == (CALL,)

    def test_nothing_follows_a_stop_and_a_stop_follows_no_ending(self):
        writer = ReplyWriter("vercel-ui")
        writer.stop()
        assert writer.send(TextDelta("Late")) == writer.stop() == writer.close() == b""
        whole = ReplyWriter("anthropic")
        whole.send(done())
        assert (whole.stop(), whole.stopped) == (b"", False)

    def test_a_stop_releases_no_citation_that_may_quote_masked_text(self):
        cited = OtherContent("citation", {"url": "https://a.example/4111"}, transient=True)
        writer = ReplyWriter("vercel-ui")
        assert b"4111" not in sent(writer, [cited, TextDelta("****")]) + writer.stop()

    @pytest.mark.parametrize("format", ["patches", "ag-ui", "vercel-object"])
    def test_a_stopped_object_keeps_its_connection(self, format):
        writer = ObjectWriter(format)
        assert writer.stop()
        assert (writer.finished, writer.error, writer.must_abort) == (True, None, False)

    def test_patches_says_that_there_is_no_value_and_why(self):
        [last] = payloads(ObjectWriter("patches").stop())
        assert (last["valid"], last["stopped"]) == (False, True)


class Counted(ReplyFormat):
    """A format of an app's own, whose failure needs what `begin` set up."""

    def begin(self, start):
        self.sent = []
        return b""

    def delta(self, span, text):
        return encode_sse(text)

    def end(self, endings):
        return encode_sse(f"{endings[0].reason} {endings[0].stopped} {len(self.sent)}")

    def fail(self, fault):
        self.sent.append(fault)
        return encode_sse(fault.kind)


def test_a_format_of_ones_own_can_stop_and_give_an_error_frame():
    writer = ReplyWriter(Counted())
    assert writer.error_frame(TruncatedError("lost")) == b"data: TruncatedError\n\n"
    writer.send(TextDelta("Hi"))
    writer.error_frame(TruncatedError("lost"))
    assert writer.stop() == b"data: unfinished True 0\n\n"


@every_format
def test_an_error_frame_is_the_same_at_any_time_and_changes_nothing(format):
    writer, error = ReplyWriter(format, id="r"), TruncatedError("org-42")
    first = writer.error_frame(error)
    body = b""
    for event in signed_events():
        body += writer.send(event)
        assert writer.error_frame(error) == first
    assert body == sent(ReplyWriter(format, id="r"), signed_events())
    assert b"TruncatedError" in first
    assert b"org-42" not in first


class TestReply:
    @every_format
    @pytest.mark.parametrize("dialect", DIALECTS)
    def test_with_no_edits_it_is_the_streams_reply(self, format, dialect):
        writer, events = ReplyWriter(format), signed_events(dialect)
        sent(writer, events)
        assert writer.reply == events[-1].reply
        assert in_full(writer.reply) == in_full(events[-1].reply)

    @every_format
    def test_it_has_what_the_deltas_said_at_any_time(self, format):
        writer = ReplyWriter(format)
        assert writer.reply.parts == ()
        for count in range(1, 4):
            writer.send(TextDelta("*"))
            assert writer.reply.text == "*" * count
        with pytest.raises(TruncatedError):
            writer.reply.check()
        choice = Choice(0, (TextPart("737"),), FinishReason.STOP)
        writer.send(ReplyDone(Reply(choices=(choice,), usage=Usage(1, 2))))
        assert (writer.reply.text, writer.reply.usage) == ("***", Usage(1, 2))
        writer.reply.check()

    def test_it_is_the_latest_of_a_messages_replies(self):
        writer = ReplyWriter("vercel-ui")
        sent(writer, [ToolCallEnd(CALL), done(), ToolOutput(CALL, 1)])
        assert writer.reply.parts == (CALL,)
        sent(writer, [ReplyStart("second"), TextDelta("Snow.")])
        assert (writer.reply.id, writer.reply.parts) == ("second", (TextPart("Snow."),))

    @pytest.mark.parametrize("format", BROWSER_FORMATS)
    def test_replies_has_each_one_that_began(self, format):
        writer = ReplyWriter(format)
        assert writer.replies == ()
        sent(writer, [ToolCallEnd(CALL), done(), ToolOutput(CALL, 1), TextDelta("Sn")])
        writer.send(TextDelta("ow"))
        writer.stop()
        assert [reply.parts for reply in writer.replies] == [(CALL,), (TextPart("Snow"),)]

    @pytest.mark.parametrize("format", BROWSER_FORMATS)
    def test_a_stop_between_replies_adds_none(self, format):
        writer = ReplyWriter(format)
        sent(writer, [ToolCallEnd(CALL), done(), ToolOutput(CALL, 1)])
        writer.stop()
        assert [reply.parts for reply in writer.replies] == [(CALL,)]

    @every_format
    def test_it_has_only_the_choices_that_were_written(self, format):
        writer = ReplyWriter(format)
        sent(writer, [TextDelta("A"), TextDelta("B", 1), ReplyDone(Reply())])
        written = ["A", "B"] if format == "openai-chat" else ["A"]
        assert [choice.text for choice in writer.reply.choices] == written

    @every_format
    def test_it_keeps_withdrawn_text_that_the_client_still_shows(self, format):
        writer = ReplyWriter(format)
        body = sent(writer, [TextDelta("No"), Reset("text", "No"), TextDelta("Yes"), done()])
        seen = read_back(format, body + writer.close())
        assert (writer.reply.text, succeeds(writer.reply)) == (seen.text, seen.is_success)
