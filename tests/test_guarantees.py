"""One property for each numbered guarantee in the docs."""

import copy
import itertools
import json
import tracemalloc
from typing import Any

from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    END,
    EventStreamParser,
    Invalid,
    JSONSplitter,
    LimitError,
    Limits,
    ObjectStream,
    Partial,
    PartialParser,
    ReplyStream,
    SSEParser,
    StreamfoldError,
    TextDelta,
    TokenLimitError,
    TruncatedError,
    Valid,
    from_json,
    to_json,
)
from tests.support import wire
from tests.support.dialects import DIALECTS, Feature
from tests.support.feeding import cuts_of, json_texts, run, same_json, strict_loads
from tests.support.payloads import body_of
from tests.support.rebuilding import follow_up, in_full, next_request, replayed, request_body
from tests.support.scripts import payloads, scripts

dialects = st.sampled_from(list(DIALECTS))
SCRAPS = [
    *'{}[]",:\\ \n\r0-e.',
    "true",
    "null",
    "```",
    "<think>",
    "</think>",
    "\\ud83c",
    "é",
    "data: ",
    "[DONE]",
]
scraps = st.lists(st.sampled_from(SCRAPS), max_size=6).map("".join)


@st.composite
def damaged(draw, texts):
    text = draw(texts)
    start = draw(st.integers(0, len(text)))
    stop = draw(st.integers(start, min(start + 3, len(text))))
    scrap = draw(scraps)
    if isinstance(text, bytes):
        scrap = scrap.encode() + draw(st.binary(max_size=2))
    return text[:start] + scrap + text[stop:]


answers = json_texts() | damaged(json_texts()) | scraps


@st.composite
def responses(draw, texts=answers):
    dialect = draw(dialects)
    pieces = draw(cuts_of(draw(texts)))
    return dialect, body_of(dialect, DIALECTS[dialect].write_text(pieces))


@st.composite
def machines_and_input(draw):
    dialect, body = draw(responses())
    limits = draw(
        st.sampled_from([Limits(), Limits(max_event_bytes=110, max_depth=2, max_reply_bytes=30)])
    )
    make = draw(
        st.sampled_from(
            [
                lambda: SSEParser(limits=limits),
                lambda: JSONSplitter(limits=limits),
                lambda: JSONSplitter(array=True, limits=limits),
                lambda: EventStreamParser(limits=limits),
                *[lambda: ReplyStream(dialect, limits=limits)] * 3,
                *[lambda: ObjectStream(Any, dialect=dialect, watch=["*"], limits=limits)] * 3,
            ]
        )
    )
    return make, draw(st.just(body) | damaged(st.just(body)) | st.binary())


@given(machines_and_input(), st.data())
def test_1_cuts_do_not_matter(case, data):
    make, body = case
    assert run(make(), data.draw(cuts_of(body))) == run(make(), body)


@given(damaged(answers.map(str.encode)) | answers.map(str.encode), st.data())
def test_1_in_plain_text_the_joined_text_and_the_done_are_the_same(body, data):
    whole, cut = (
        run(ObjectStream(Any, dialect="text"), c) for c in (body, data.draw(cuts_of(body)))
    )
    assert cut.last == whole.last
    assert "".join(event.delta for event in cut.of(TextDelta)) == whole.last.text


def containers_in(value):
    if isinstance(value, dict | list):
        yield id(value)
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers_in(child)


@given(answers.filter(lambda text: "`" not in text and "<" not in text), st.data())
def test_2_the_preview_never_decides(text, data):
    result = run(ObjectStream(Any, dialect="openai-chat"), wire.chat(*data.draw(cuts_of(text))))
    try:
        expected = strict_loads(text.removeprefix("\ufeff"))
    except ValueError:
        # A value on a line of its own may stand among other text.
        assert not result.last.valid or "\n" in text.strip() or "\r" in text.strip()
    else:
        assert same_json(result.last.value, expected)
        shown = {id for partial in result.of(Partial) for id in containers_in(partial.value)}
        assert shown.isdisjoint(containers_in(result.last.value))


def extends(later, earlier):
    if type(later) is not type(earlier):
        return False
    if isinstance(earlier, dict):
        return list(later)[: len(earlier)] == list(earlier) and extends(
            [*later.values()], [*earlier.values()]
        )
    if isinstance(earlier, list) and earlier:
        last = len(earlier) - 1
        return (
            len(later) > last
            and same_json(later[:last], earlier[:last])
            and extends(later[last], earlier[last])
        )
    return later[: len(earlier)] == earlier if isinstance(earlier, str | list) else later == earlier


def snapshots(pieces):
    parser = PartialParser()
    yield from filter(None, map(parser.feed, pieces))
    yield from filter(None, [parser.finish()])


@given(json_texts(), st.data())
def test_3_a_preview_never_misleads(text, data):
    values = [partial.value for partial in snapshots(data.draw(st.just(text) | cuts_of(text)))]
    for earlier, later in itertools.pairwise(values):
        assert extends(later, earlier)
        assert not same_json(later, earlier)
    assert same_json(values[-1], json.loads(text))


@given(answers | st.just('{"a": [1, "xy"], "b": 2, "a": {"c": "z", "c": 3}}'), st.randoms())
def test_4_a_snapshot_never_changes(text, random):
    early = [(partial, copy.deepcopy(partial.value), partial.path) for partial in snapshots(text)]
    late = list(zip(list(snapshots(text)), early, strict=True))
    random.shuffle(late)
    for unread, (read, value, path) in late:
        assert same_json([unread.value, read.value, unread.path], [value, value, path])


@given(responses(json_texts()), st.data())
def test_5_a_cut_off_never_looks_like_success(response, data):
    dialect, body = response
    assert run(ObjectStream(Any, dialect=dialect), body).last.valid
    ending = len(body.rstrip() if DIALECTS[dialect].has(Feature.TEXT_FRAMES) else body)
    cut = body[: ending - data.draw(st.integers(1, ending))]
    assert type(run(ObjectStream(Any, dialect=dialect), cut).last.error) is TruncatedError


@given(json_texts(), st.integers(0, 3))
def test_5_after_a_token_limit_only_a_closed_container_is_valid(text, lost):
    body = wire.chat(text[: len(text) - lost], finish="length")
    done = run(ObjectStream(Any, dialect="openai-chat"), body).last
    assert done.valid == (lost == 0 and text[0] in "[{")
    assert done.valid or isinstance(done.error, TokenLimitError)


@given(responses(), st.data())
def test_6_exactly_one_done_and_it_is_last(response, data):
    dialect, body = response
    stream = ObjectStream(list[int], dialect=dialect)
    result = run(stream, data.draw(cuts_of(data.draw(damaged(st.just(body * 2))))))
    assert result.of((Valid, Invalid)) == [result.last]
    assert stream.next_event() is END


@given(st.integers(), st.integers(), st.integers(1, 60))
def test_7_memory_follows_the_input_and_not_an_index(choice, call, count):
    fragment = {"index": call << 20, "function": {"name": "f", "arguments": "word "}}
    body = wire.sse(*[wire.chunk({"tool_calls": [fragment]}, index=choice << 20)] * count, "[DONE]")
    stream = ReplyStream("openai-chat", limits=Limits(max_reply_bytes=200))
    tracemalloc.start()
    try:
        fault = run(stream, body).fault
        assert tracemalloc.get_traced_memory()[1] < 100_000 + 10 * len(body)
    finally:
        tracemalloc.stop()
    assert isinstance(fault, LimitError) if count > 40 else fault is None


@given(machines_and_input())
def test_8_any_bytes_give_events_or_a_streamfold_error(case):
    make, body = case
    machine = make()
    fault = run(machine, body).fault
    try:
        again = machine.next_event()
    except StreamfoldError as error:
        again = error
    assert again is (fault or END)
    if isinstance(machine, ReplyStream) and fault:
        assert fault.reply == machine.reply


@given(dialects, scripts)
def test_9_events_are_the_whole_reply(dialect, script):
    events = run(ReplyStream(dialect), body_of(dialect, payloads(dialect, script))).events
    reply, again = events[-1].reply, replayed(events)
    assert (in_full(again), again.usage, again.id) == (in_full(reply), reply.usage, reply.id)
    assert next_request(again) == next_request(reply)


@given(dialects, scripts, st.binary(min_size=1))
def test_10_what_is_stored_comes_back_whole(dialect, script, data):
    events = run(ReplyStream(dialect), body_of(dialect, payloads(dialect, script))).events
    loaded = [from_json(to_json(event)) for event in events]
    assert (loaded, in_full(replayed(loaded))) == (events, in_full(events[-1].reply))
    image = {"type": "image", "data": data, "media_type": "image/png"}
    messages = [*follow_up(events[-1].reply), {"role": "user", "content": [image]}]
    stored = from_json(to_json(messages))
    assert (stored, request_body(dialect, stored)) == (messages, request_body(dialect, messages))
