"""Payloads on which one condition of a fold decides what the reply holds."""

import pytest

from streamfold import OtherContent, ReasoningPart, ReplyStream, TextPart, Usage
from tests.support.feeding import run
from tests.support.payloads import body_of
from tests.support.wire import candidate, chunk, response_event

COUNTS = {"prompt_tokens": 1, "completion_tokens": 2}
STOP = chunk(finish="stop")


def fold(dialect, *payloads):
    return run(ReplyStream(dialect), body_of(dialect, payloads))


def reply_of(dialect, *payloads):
    return fold(dialect, *payloads).last.reply


def chat(*payloads):
    return reply_of("openai-chat", *payloads)


def choice(**members):
    return {"choices": [{"index": 0, **members}]}


class TestChat:
    def test_usage_may_come_with_no_choices(self):
        reply = chat(chunk({"content": "a"}, "stop"), {"usage": COUNTS})
        assert (reply.parts, reply.usage) == ((TextPart("a"),), Usage(1, 2, native=COUNTS))

    def test_the_first_name_and_the_last_fingerprint_stand(self):
        names = [("", "one"), ("m", "two"), ("n", None)]
        chunks = [chunk({"content": "a"}, model=m, system_fingerprint=f) for m, f in names]
        reply = chat(*chunks, STOP)
        assert (reply.model, reply.native["system_fingerprint"]) == ("m", "two")

    def test_a_list_of_sources_is_announced_when_it_has_news(self):
        chunks = [chunk({"content": "a"}, citations=listed) for listed in ([], ["u"], ["u"])]
        announced = fold("openai-chat", *chunks, STOP).of(OtherContent)
        assert [each.native for each in announced if each.transient] == [["u"]]

    def test_an_empty_list_of_annotations_is_not_announced(self):
        assert fold("openai-chat", chunk({"annotations": []}), STOP).of(OtherContent) == []

    def test_the_completions_api_has_text_in_the_choice(self):
        assert chat(choice(text="a"), choice(text="b", finish_reason="stop")).text == "ab"

    def test_a_delta_stands_before_a_message_beside_it(self):
        last = choice(delta={"content": "b"}, message={"content": "old"}, finish_reason="stop")
        assert chat(chunk({"content": "a"}), last).text == "ab"

    def test_a_message_beside_an_empty_delta_counts_only_at_the_end(self):
        early = choice(delta={}, message={"content": "early"})
        last = choice(delta={}, message={"content": "last"}, finish_reason="stop")
        assert chat(chunk(), early, last).text == "last"

    def test_a_whole_body_keeps_its_indexes(self):
        whole = choice(index=3, message={"content": "a"}, finish_reason="stop")
        assert [each.index for each in chat(whole).choices] == [3]

    def test_two_choices_in_each_chunk_both_grow(self):
        both = {"choices": [{"index": 0, "delta": {}}, {"index": 1, "delta": {"content": "b"}}]}
        reply = chat(both, both, both, STOP, chunk(finish="stop", index=1))
        assert [each.text for each in reply.choices] == ["", "bbb"]

    def test_a_field_that_every_delta_repeats_is_kept_once(self):
        deltas = [
            {"audio": {"voice": "alloy", "id": id, "transcript": "a"}} for id in ("", "i", "j")
        ]
        message = chat(*map(chunk, deltas), STOP).native["choices"][0]["message"]
        assert message["audio"] == {"voice": "alloy", "id": "i", "transcript": "aaa"}

    def test_an_unknown_field_that_changes_is_joined(self):
        message = chat(chunk({"note": "a"}), chunk({"note": "b"}), STOP).native["choices"][0][
            "message"
        ]
        assert message["note"] == "ab"

    def test_details_that_do_not_echo_the_reasoning_keep_their_own_text(self):
        def delta(text, detail):
            return chunk({"reasoning": text, "reasoning_details": [{"index": 0, "text": detail}]})

        reply = chat(delta("a", "1"), delta("b", "2"), delta("c", "2"), delta("d", "2"), STOP)
        assert reply.parts[0].vendor.data["item"]["reasoning_details"][0]["text"] == "1222"

    def test_audio_beside_equal_deltas_is_announced_each_time(self):
        cited = chunk({"content": "a", "audio": {"id": "i"}})
        assert len(fold("openai-chat", *[cited] * 4, STOP).of(OtherContent)) == 4

    def test_reasoning_ends_at_the_text_unless_a_signature_may_come(self):
        def types(**more):
            deltas = [{"reasoning": "a", **more}, {"content": "b"}]
            events = fold("openai-chat", *map(chunk, deltas), STOP).events
            return [event.type for event in events[2:4]]

        assert types(role="assistant", reasoning_details=[]) == ["part-end", "text-delta"]
        assert types(reasoning_opaque="s") == types(thinking="a") == ["text-delta", "part-end"]


class TestOllama:
    @staticmethod
    def reply(*messages, **last):
        lines = [{"message": message, "done": False} for message in messages]
        return reply_of("ollama", *lines, {"message": {}, "done": True, **last})

    def test_lines_with_both_thinking_and_text_keep_both(self):
        reply = self.reply(*[{"thinking": "a", "content": "b"}] * 4)
        assert (reply.reasoning, reply.text) == ("aaaa", "bbbb")

    def test_a_field_that_grows_beside_the_text_keeps_growing(self):
        reply = self.reply(*[{"content": "a", "summary": "b"}] * 4)
        assert reply.native["message"]["summary"] == "bbbb"

    def test_equal_lines_keep_each_call(self):
        reply = self.reply(*[{"content": "a", "tool_calls": [{"function": {"name": "f"}}]}] * 4)
        assert [call.arguments for call in reply.tool_calls] == ["{}"] * 4

    def test_done_alone_is_a_stop(self):
        reply = self.reply({"content": "a"})
        assert (reply.finish_reason, reply.native_finish_reason) == ("stop", None)


class TestGemini:
    @staticmethod
    def parts(*parts):
        payloads = [candidate(part) for part in parts]
        return reply_of("gemini", *payloads, candidate(finishReason="STOP")).parts

    def test_a_null_member_is_no_content(self):
        assert self.parts({"text": "a"}, {"text": "b", "inlineData": None}) == (TextPart("ab"),)

    def test_a_part_with_metadata_stands_alone(self):
        parts = self.parts({"text": "a"}, {"text": "b", "partMetadata": {"k": 1}}, {"text": "c"})
        assert parts == (TextPart("a"), TextPart("b"), TextPart("c"))

    def test_an_image_after_text_is_a_part(self):
        parts = self.parts({"text": "a"}, {"inlineData": {"data": "x"}})
        assert [part.type for part in parts] == ["text", "other"]


class TestBedrock:
    def test_blocks_may_take_turns(self):
        deltas = [
            {"contentBlockDelta": {"contentBlockIndex": index, "delta": {"text": text}}}
            for index, text in [(0, "a"), (1, "b"), (None, "c")]
        ]
        reply = reply_of("bedrock", *deltas, {"messageStop": {}})
        assert reply.parts == (TextPart("ac"), TextPart("b"))
        assert reply.native_finish_reason is None


class TestResponses:
    COMPLETED = response_event("completed", response={"status": "completed"})

    def test_a_whole_response_needs_no_output(self):
        assert reply_of("openai-responses", {"object": "response", "id": "r"}).id == "r"

    def test_a_whole_response_amid_a_stream_does_not_end_it(self):
        delta = response_event("output_text.delta", delta="a")
        assert (
            reply_of("openai-responses", delta, {"output": []}, delta, self.COMPLETED).text == "aa"
        )

    def test_final_calls_pair_up_by_their_ids(self):
        a, b, c = (
            {"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"} for id in "abc"
        )
        streamed = [
            response_event("output_item.done", output_index=index, item=item)
            for index, item in enumerate([a, b])
        ]
        final = response_event("completed", response={"output": [b, c]})
        result = fold("openai-responses", *streamed, final)
        assert [call.id for call in result.last.reply.tool_calls] == ["b", "c"]
        assert [event.index for event in result.events if event.type == "reset"] == [0]

    def test_only_a_delta_or_done_event_holds_text(self):
        done = response_event("output_text.done", text="a")
        other = response_event("output_text.checked", text="b")
        assert reply_of("openai-responses", done, other, self.COMPLETED).text == "a"

    @pytest.mark.parametrize("secret", [None, "s"])
    def test_the_last_part_carries_the_item_without_its_lists(self, secret):
        item = {"type": "reasoning", "id": "r", "status": None, "summary": ["a", "b"]}
        done = response_event("output_item.done", output_index=0, item=item)
        output = [item | {"encrypted_content": secret}]
        result = fold(
            "openai-responses", done, response_event("completed", response={"output": output})
        )
        first, last = result.last.reply.parts
        assert (first, last) == (ReasoningPart("a"), ReasoningPart("b"))
        signed = {"encrypted_content": secret} if secret else {}
        assert last.vendor.data["item"] == {"type": "reasoning", "id": "r", **signed}
        ends = [event.part.text for event in result.events if event.type == "part-end"]
        assert ends == (["a", "b", "b"] if secret else ["a", "b"])
