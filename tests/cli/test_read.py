"""`streamfold read` with its output piped."""

import json
import re

import pytest

from streamfold import Limits, apply_patch
from tests.cli.support import HOSTILE, HOSTILE_SHOWN, TABLE, unfinished
from tests.support import wire

ROWS = '{"rows": [{"name": "a", "count": 1}, {"name": "b", "count": 2}]}'
CALL = wire.call_chunk('{"city": "Oslo"}', "weather", index=0, id="t1")


def lines(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_text_is_printed_alone(read):
    result = read(wire.sse(wire.chunk({"reasoning_content": "Hm."})) + wire.chat("Hel", "lo"))
    assert (result.status, result.out, result.err) == (0, "Hello\n", "")


def test_piped_text_is_not_altered(read):
    assert read(wire.chat(HOSTILE)).out == f"{HOSTILE}\n"


def test_an_object_is_one_line_without_its_fence(read):
    result = read(wire.chat("```json\n", *ROWS, "\n```"), "--schema", TABLE)
    assert (result.status, lines(result), result.err) == (0, [json.loads(ROWS)], "")


def test_tool_calls_are_json(read):
    body = wire.sse(CALL, wire.chunk(finish="tool_calls"), "[DONE]")
    call = {"id": "t1", "name": "weather", "arguments": {"city": "Oslo"}}
    assert lines(read(body)) == [{"text": "", "tool_calls": [call]}]
    assert lines(read(body, "--tool", "weather")) == [{"city": "Oslo"}]


def test_further_choices_are_mentioned(read):
    choices = [wire.chunk({"content": text}, "stop", index) for index, text in enumerate("ab")]
    result = read(wire.sse(*choices, "[DONE]"))
    assert result.out == "a\n"
    assert "first of 2 choices" in result.err


BAD_CALL = wire.sse(wire.call_chunk("{so far}", "f", index=0), wire.chunk(finish="tool_calls"))
REFUSAL = wire.sse(wire.chunk({"refusal": "so far"}, "stop"), "[DONE]")
SCHEMA = ["--schema", TABLE]


@pytest.mark.parametrize(
    ("body", "arguments", "status", "cause"),
    [
        (wire.chat('{"rows": "so far"}'), SCHEMA, 3, "invalid: rows: expected"),
        (wire.chat('{"rows": [{"name": "so far"}, 1]}'), SCHEMA, 3, "2 issues\n  rows[0].count"),
        (wire.chat("so far"), SCHEMA, 3, "invalid: not JSON"),
        (BAD_CALL, [], 3, "the call to 'f'"),
        (unfinished("so far"), [], 4, "cut off: the stream stopped"),
        (unfinished('{"rows": [], "x": "so far"}'), SCHEMA, 4, "cut off: the stream stopped"),
        (wire.chat("so far", finish="length"), [], 4, "token limit"),
        (wire.chat('{"so far', finish="length"), SCHEMA, 4, "token limit"),
        (wire.chat("so far", finish="novel"), [], 4, "unknown reason (novel)"),
        (unfinished("so far") + wire.sse({"error": {"message": "Busy"}}), [], 5, "error: Busy"),
        (REFUSAL, [], 6, "refused"),
        (wire.chat("so far", finish="content_filter"), [], 6, "content filter"),
        (unfinished("so far") + b"data: {]\n\n", [], 7, "unreadable stream: a payload is not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_prints_no_result_and_loses_nothing(read, body, arguments, status, cause):
    result = read(body, *arguments)
    assert (result.status, result.out) == (status, "")
    assert "so far" in result.err
    assert cause in result.err


def test_stderr_is_safe_for_a_terminal(read):
    result = read(unfinished(HOSTILE) + wire.sse({"error": {"message": HOSTILE}}))
    assert result.err.count(HOSTILE_SHOWN) == 2
    assert result.err.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "required"),
        (["read", "x"], "--dialect"),
        (["read", "x", "-d", "nope"], "openai-chat"),
        (["read", "missing.sse", "-d", "text"], "cannot read missing.sse: No such file"),
        (["read", ".", "-d", "text"], "Is a directory"),
        (["read", "x", "-d", "text", "--watch", "a["], "not a path"),
        (["read", "x", "-d", "text", "-s", TABLE, "--watch", "cols[*]"], "no path cols[*]"),
        (["demo", "--pace", "0"], "not a positive number"),
    ],
)
def test_wrong_usage(run, arguments, cause):
    result = run(*arguments)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_watch_prints_each_item(read):
    result = read(wire.chat(*ROWS), "--watch", "rows[*]")
    assert (result.status, lines(result)) == (0, json.loads(ROWS)["rows"])


def test_watch_skips_an_invalid_item(read):
    result = read(wire.chat(ROWS.replace("1", '"1"')), *SCHEMA, "--watch", "rows[*]")
    assert (result.status, lines(result)) == (3, [{"name": "b", "count": 2}])
    assert "skipped an invalid item: rows[0].count" in result.err


def test_watch_keeps_the_items_before_a_cut(read):
    result = read(unfinished(ROWS[:45]), "--watch", "rows[*].name")
    assert (result.status, lines(result)) == (4, ["a"])


def test_watch_fails_if_a_printed_item_is_withdrawn(read):
    result = read(wire.chat("[1]", "\n</think>\n", "[2]"), "--watch", "[*]")
    assert (result.status, lines(result)) == (3, [1, 2])
    assert "up to line 1 is not part of the final answer" in result.err


def test_watch_says_if_nothing_matched(read):
    assert "no value at a watched path" in read(wire.chat(ROWS), "--watch", "cols[*]").err


def test_events_of_a_reply(read):
    body = unfinished("Hi") + b": ping\n\n" + wire.sse(CALL) + wire.chat(finish="tool_calls")
    events = lines(read(body, "--events"))
    call = {"id": "t1", "name": "weather", "arguments": '{"city": "Oslo"}', "complete": True}
    text, first, second = {"type": "text", "text": "Hi"}, {"part_index": 0}, {"part_index": 1}
    start, *middle, done = events
    assert (start["type"], start["dialect"]) == ("reply-start", "openai-chat")
    assert [event.pop("choice", 0) for event in middle] == [0] * 6
    assert sorted(middle, key=lambda event: event["type"]) == [
        {"type": "keep-alive"},
        {"type": "part-end", "part": text | {"commentary": False}, **first},
        {"type": "text-delta", "delta": "Hi", "commentary": False, **first},
        {"type": "tool-call-delta", "delta": '{"city": "Oslo"}', "index": 0, **second},
        {"type": "tool-call-end", "call": call, "index": 0},
        {"type": "tool-call-start", "index": 0, "id": "t1", "name": "weather", **second},
    ]
    assert (done["type"], done["finish_reason"]) == ("reply-done", "tool_calls")
    assert done["usage"]["total_tokens"] == 8


def test_patches_rebuild_the_object_across_a_reset(read):
    events = lines(read(wire.chat(*f"[1] says:\n```\n{ROWS}\n```"), "-s", "typing:Any", "--events"))
    value = None
    for event in events:
        value = apply_patch(value, event.get("patch", []))
    assert "reset" in [event["type"] for event in events]
    assert value == events[-1]["value"] == json.loads(ROWS)


def test_events_grow_in_step_with_the_answer(read):
    def size(count):
        text = json.dumps({"list": ["word"] * count, "text": "word " * count})
        return len(read(wire.chat(*re.findall(".{1,5}", text)), "-s", "typing:Any", "--events").out)

    assert size(400) < 4.2 * size(100)


def test_events_end_with_the_failure(read):
    cut = read(unfinished("a"), "--events")
    assert (cut.status, lines(cut)[-1]["error"]["kind"]) == (4, "TruncatedError")
    *_, item, done = lines(read(wire.chat('{"rows": [1]}'), *SCHEMA, "--events", "--watch=rows[*]"))
    assert (item["type"], item["path"], item["valid"]) == ("item", ["rows", 0], False)
    assert (done["type"], done["valid"], done["text"]) == ("done", False, '{"rows": [1]}')
    assert done["error"]["issues"][0]["path"] == ["rows", 0]
    assert "value" not in done


def test_json_is_exact_and_safe_for_a_terminal(read):
    value = [f"{HOSTILE}\x7f\x85\u2028 é 😀", 1]
    result, watched, events = [
        read(wire.chat(json.dumps(value)), "--schema=typing:Any", *option)
        for option in ([], ["--watch=*"], ["--events"])
    ]
    assert lines(result)[0] == lines(watched) == lines(events)[-1]["value"] == value
    assert (result.out + watched.out + events.out).replace("\n", "").isprintable()


def test_the_deepest_value_allowed_prints(read):
    text = '{"a":' * Limits().max_depth + "1" + "}" * Limits().max_depth
    assert read(wire.chat(text), "--schema=typing:Any").out == f"{text}\n"


def test_reasoning_tags_keep_thoughts_out_of_the_result(read):
    assert read(wire.chat("<think>Hm</think>", "Hi"), "--reasoning-tags").out == "Hi\n"


def test_a_reply_that_was_not_streamed(read):
    message = {"type": "message", "content": [{"type": "text", "text": "Hi"}]}
    body = json.dumps(message | {"stop_reason": "end_turn"}, indent=2).encode()
    assert read(body, dialect="anthropic").out == "Hi\n"
    assert read(body[:-5], dialect="anthropic").status == 4


@pytest.mark.parametrize("format", ["openai-chat", "anthropic", "openai-responses"])
def test_to_writes_what_reads_back_the_same(read, format):
    body = unfinished("Hé") + wire.sse(CALL) + wire.chat(finish="tool_calls")
    written = read(body, "--to", format)
    assert (written.status, written.err) == (0, "")
    assert read(written.out.encode(), dialect=format).out == read(body).out


@pytest.mark.parametrize("format", ["openai-chat", "anthropic", "openai-responses"])
def test_to_passes_a_cut_on_as_an_error(read, format):
    written = read(unfinished("so far"), "--to", format)
    assert written.status == 4
    assert "cut off" in written.err
    again = read(written.out.encode(), dialect=format)
    assert again.status == 5
    assert "so far" in again.err


def test_a_format_for_objects_takes_any_json_without_a_schema(read):
    assert json.loads(read(wire.chat(ROWS), "--to=vercel-object").out) == json.loads(ROWS)
    assert read(wire.chat("No."), "--to=patches").status == 3


def test_a_call_in_place_of_the_object_is_invalid(read):
    result = read(wire.sse(CALL) + wire.chat(finish="tool_calls"), "--schema", TABLE)
    assert result.status == 3
    assert "invalid: the model called 'weather'" in result.err


def test_to_writes_an_object(read):
    fenced = wire.chat("```json\n", ROWS, "\n```")
    assert json.loads(read(fenced, *SCHEMA, "--to=vercel-object").out) == json.loads(ROWS)
    assert read(wire.chat('{"rows": 1}'), *SCHEMA, "--to=patches").status == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--to=anthropic", "--fail-fast"], "patches"), (["--to=ag-ui", "--events"], "not allowed")],
)
def test_to_refuses_what_does_not_fit(read, options, cause):
    result = read(wire.chat("Hi"), *options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_a_reply_with_no_text_says_so(read):
    result = read(wire.sse(wire.chunk({"reasoning": "Hm."}, "stop")))
    assert (result.status, result.out) == (0, "")
    assert result.err == "streamfold: the reply has no text; --events shows what it has\n"


def test_watching_a_path_that_has_values_leaves_no_note(read):
    assert read(wire.chat(ROWS), "--watch", "rows[*]").err == ""


def test_a_providers_error_with_no_facts_has_no_brackets(read):
    assert read(wire.sse({"error": "no"})).err == "streamfold: provider error: no\n"


def test_the_last_event_has_a_providers_error_in_full(read):
    error = lines(read(wire.sse({"error": {"message": "no", "code": 429}}), "--events"))[-1][
        "error"
    ]
    assert (error["kind"], error["message"], error["code"]) == ("ProviderError", "no", 429)
    assert (error["provider_kind"], error["retryable"]) == ("rate-limit", True)


def test_the_last_event_has_the_usage_or_null(read):
    assert lines(read(wire.chat("Hi"), "--events"))[-1]["usage"]["output_tokens"] == 5
    assert lines(read(wire.sse(wire.chunk(finish="stop")), "--events"))[-1]["usage"] is None


def test_a_rewritten_stream_ends_as_the_capture_did(read):
    whole = read(wire.chat("Hi"), "--to", "anthropic").out
    assert ("message_stop" in whole, "event: error" in whole) == (True, False)
    failed = read(unfinished("Hi") + wire.sse({"error": {"code": 429}}), "--to", "anthropic").out
    assert ("message_stop" in failed, "rate_limit_error" in failed) == (False, True)


def test_a_loss_shows_each_choice_and_which_calls_are_whole(read):
    second = wire.chunk({"tool_calls": [{"function": {"name": "g", "arguments": "{"}}]}, index=1)
    result = read(wire.sse(CALL, wire.chunk(finish="tool_calls"), second))
    assert result.err.splitlines()[1:7] == [
        "[choice 0]",
        "[tool call weather]",
        '{"city": "Oslo"}',
        "[choice 1]",
        "[unfinished call g]",
        "{",
    ]


def test_a_first_line_of_hex_digits_is_no_chunk_size_without_the_header(read):
    assert read(b"12\r\napples", dialect="text").out == "12\r\napples\n"
