import pytest

from streamfold import (
    FinishReason,
    LimitError,
    Limits,
    ReplyStream,
    Reset,
    TextPart,
    ToolCallEnd,
    TruncatedError,
)
from tests.support.feeding import run, run_every_way
from tests.support.wire import response_event as event
from tests.support.wire import sse


def fold(*payloads):
    return run_every_way(lambda: ReplyStream("openai-responses"), sse(*payloads))


def said(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **fields}


def called(arguments, id="c"):
    return {"type": "function_call", "call_id": id, "name": "f", "arguments": arguments}


def completed(*output):
    return event("completed", response={"status": "completed", "output": list(output)})


@pytest.mark.parametrize("early", [{"phase": "commentary"}, {}])
def test_commentary_stays_in_the_text_and_is_marked(early):
    reply = fold(
        event("output_item.added", output_index=0, item=said("", **early)),
        event("output_text.delta", output_index=0, delta="Looking. "),
        event("output_item.done", output_index=0, item=said("Looking. ", phase="commentary")),
        event("output_item.done", output_index=1, item=said("42", phase="final_answer")),
        completed(),
    ).last.reply
    assert reply.parts == (TextPart("Looking. ", commentary=True), TextPart("42"))


@pytest.mark.parametrize(("whole", "resets"), [("abc", []), ("xyz", [Reset("text", "ab", "")])])
def test_the_whole_copy_extends_or_replaces_the_deltas(whole, resets):
    result = fold(event("output_text.delta", delta="ab"), completed(said(whole)))
    assert (result.last.reply.text, result.of(Reset)) == (whole, resets)


def test_a_reply_that_arrives_only_at_its_end():
    reply = fold(completed(said("a"), called('{"n":1}'))).last.reply
    assert (reply.text, reply.tool_calls[0].parse()) == ("a", {"n": 1})


def test_items_are_not_doubled_when_their_ids_change():
    items = [said("a", id="1"), said("b", id="2"), called("{}")]
    done = [event("output_item.done", output_index=at, item=item) for at, item in enumerate(items)]
    reply = fold(*done, completed(said("a", id="3"), said("b", id="4"), called("{}"))).last.reply
    assert (reply.text, len(reply.tool_calls)) == ("ab", 1)


def test_a_final_list_may_leave_out_a_streamed_item():
    items = [said("a", id="1"), said("b", id="2")]
    done = [event("output_item.done", output_index=at, item=item) for at, item in enumerate(items)]
    assert fold(*done, completed(items[1])).last.reply.text == "ab"


def test_calls_with_no_indexes_are_found_by_their_ids():
    reply = fold(
        event("output_item.added", item=called("", "a")),
        event("output_item.added", item=called("", "b")),
        event("function_call_arguments.delta", item_id="a", delta='{"n":1}'),
        event("function_call_arguments.delta", item_id="b", delta='{"n":2}'),
        completed(),
    ).last.reply
    assert [(call.id, call.parse()) for call in reply.tool_calls] == [
        ("a", {"n": 1}),
        ("b", {"n": 2}),
    ]


def test_a_cut_call_never_ends_though_the_server_says_completed():
    result = fold(event("output_item.done", item=called('{"n":')), completed(called('{"n":')))
    assert (result.of(ToolCallEnd), result.last.reply.tool_calls[0].complete) == ([], False)


@pytest.mark.parametrize(
    ("why", "reason"),
    [
        ("max_output_tokens", FinishReason.LENGTH),
        ("content_filter", FinishReason.CONTENT_FILTER),
        ("something new", FinishReason.UNFINISHED),
    ],
)
def test_incomplete_says_why(why, reason):
    response = {"status": "incomplete", "incomplete_details": {"reason": why}}
    reply = fold(event("incomplete", response=response)).last.reply
    assert (reply.finish_reason, reply.native_finish_reason) == (reason, "incomplete")


def test_native_holds_what_arrived_before_a_cut():
    fault = fold(
        event("output_item.added", output_index=0, item={"type": "mcp_call", "arguments": ""}),
        event("mcp_call_arguments.delta", output_index=0, delta='{"q'),
        event("output_text.delta", output_index=1, delta="a"),
    ).fault
    assert isinstance(fault, TruncatedError)
    assert fault.reply.native["output"] == [
        {"type": "mcp_call", "arguments": '{"q'},
        said("a", id=None),
    ]


def thought(text, id="r"):
    return {"type": "reasoning", "id": id, "summary": [{"type": "summary_text", "text": text}]}


def streamed(*items):
    return [event("output_item.done", output_index=at, item=item) for at, item in enumerate(items)]


@pytest.mark.parametrize(
    ("items", "final", "texts"),
    [
        ([thought("A"), thought("B")], [thought("A"), thought("B")], ("AB", "")),
        ([thought("A"), thought("")], [thought("A"), thought("")], ("A", "")),
        ([said("B")], [said("A"), said("B")], ("", "AB")),
        ([said("A"), said("B")], [said("AB")], ("", "AB")),
        ([said("A"), said("B")], [said("X"), said("B")], ("", "XB")),
        ([said("A"), said("B")], [said("C")], ("", "C")),
        ([thought("A"), said("B")], [said("B")], ("A", "B")),
    ],
)
def test_the_final_list_may_add_merge_correct_or_leave_out(items, final, texts):
    reply = fold(*streamed(*items), completed(*final)).last.reply
    assert (reply.reasoning, reply.text) == texts


@pytest.mark.parametrize(
    ("before", "final"),
    [
        (streamed(called("[2]", "b")), [called("[1]", "a"), called("[2]", "b")]),
        (streamed(called("[1]", "old")), [called("[1]", "new")]),
        ([event("output_item.added", output_index=0, item=called(""))] * 2, [called("[1]")]),
        (
            [
                event("output_item.added", output_index=0, item=called("", "old")),
                *streamed(called("[1]")),
            ],
            [called("[1]")],
        ),
    ],
)
def test_the_calls_are_those_of_the_final_list(before, final):
    calls = fold(*before, completed(*final)).last.reply.tool_calls
    assert sorted((call.id, call.arguments, call.complete) for call in calls) == [
        (item["call_id"], item["arguments"], True) for item in final
    ]


def test_a_call_marked_incomplete_never_ends():
    item = {**called(""), "status": "incomplete"}
    assert fold(*streamed(item), completed(item)).of(ToolCallEnd) == []


def test_an_empty_first_part_does_not_cost_the_item_its_encrypted_content():
    summary = [{"type": "summary_text", "text": text} for text in ("", "Hm.")]
    item = {"type": "reasoning", "id": "rs", "encrypted_content": "c2ln", "summary": summary}
    deltas = [
        event("reasoning_summary_text.delta", summary_index=index, delta=part["text"])
        for index, part in enumerate(summary)
    ]
    (part,) = fold(*deltas, event("output_item.done", item=item), completed(item)).last.reply.parts
    assert (part.text, part.vendor.data["item"]["encrypted_content"]) == ("Hm.", "c2ln")


def as_parts(texts):
    return [
        {"type": "message", "content": [{"type": "output_text", "text": text} for text in texts]}
    ]


def as_items(texts):
    return [said(text) for text in texts]


@pytest.mark.parametrize(
    ("index_key", "arrange"), [("content_index", as_parts), ("output_index", as_items)]
)
@pytest.mark.parametrize(("right", "gone"), [(0, 0), (200, 0), (200, 199)])
def test_correcting_many_parts_at_the_end_is_linear(index_key, arrange, right, gone):
    streamed = [f"{number} was said" * 50 for number in range(400)]
    final = streamed[:right] + [f"{number} is meant" for number in range(right, 400 - gone)]
    deltas = [
        event("output_text.delta", delta=text, **{index_key: number})
        for number, text in enumerate(streamed)
    ]
    result = run(ReplyStream("openai-responses"), sse(*deltas, completed(*arrange(final))))
    assert [part.text for part in result.last.reply.parts if part.text] == final
    assert len(result.events) <= 4 * len(streamed) + 2
    assert sum(len(reset.kept) for reset in result.of(Reset)) <= len("".join(streamed))
    shown = ""
    for each in result.events:
        if each.type == "reset":
            shown = each.kept
        elif each.type == "text-delta":
            shown += each.delta
    assert shown == "".join(final)
    again = run(ReplyStream("text"), result.events, "receive_event")
    assert again.last.reply.parts == result.last.reply.parts
    assert sum(len(reset.kept) for reset in again.of(Reset)) <= len("".join(streamed))


def corrected_by_text(number, text):
    return [event("output_text.done", text=text, output_index=number)]


def corrected_by_item(number, text):
    return [event("output_item.done", item=as_items([text])[0], output_index=number)]


def corrected_by_both(number, text):
    return corrected_by_text(number, text) + corrected_by_item(number, text)


def with_a_correction_each(correct, final, order=list):
    numbers = range(len(final))
    payloads = [event("output_text.delta", delta="said", output_index=each) for each in numbers]
    for number in order(numbers):
        payloads += correct(number, final[number])
    return payloads


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("correct", [corrected_by_text, corrected_by_item, corrected_by_both])
def test_corrections_that_come_an_event_each_are_linear(correct, order):
    final = [f"{number} is meant" if number % 7 else "said, and more" for number in range(300)]
    body = sse(*with_a_correction_each(correct, final, order), completed())
    result = run(ReplyStream("openai-responses"), body)
    assert [part.text for part in result.last.reply.parts] == final
    assert len(result.events) <= 5 * len(final)
    ends = [each for each in result.events if each.type == "part-end"]
    assert {end.part_index: end.part.text for end in ends} == dict(enumerate(final))


def test_corrections_count_when_the_stream_is_cut_after_them():
    final = [f"{number} is meant" for number in range(40)]
    stream = ReplyStream("openai-responses")
    stream.receive_data(sse(*with_a_correction_each(corrected_by_both, final)))
    stream.receive_eof()
    with pytest.raises(TruncatedError):
        list(stream.events())
    assert stream.reply.text == "".join(final)


@pytest.mark.parametrize("ending", [[], [completed()]], ids=["cut", "whole"])
def test_corrections_past_the_limit_are_refused(ending):
    stream = ReplyStream("openai-responses", limits=Limits(max_resets=30))
    stream.receive_data(sse(*with_a_correction_each(corrected_by_text, ["meant"] * 40), *ending))
    with pytest.raises(LimitError, match="max_resets"):
        list(stream.events())


def test_a_correction_leaves_the_text_before_it_standing():
    deltas = [event("output_text.delta", delta=text, output_index=ord(text)) for text in "abc"]
    result = fold(*deltas, completed(*as_items("aBc")))
    assert result.of(Reset) == [Reset("text", "c", "a"), Reset("text", "b", "a")]
    assert result.last.reply.text == "aBc"
