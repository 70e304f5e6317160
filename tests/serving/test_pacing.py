"""`Pacer` alone. The time is an argument, so nothing here waits."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    CustomEvent,
    KeepAlive,
    MisuseError,
    ObjectWriter,
    Options,
    PartialParser,
    ProviderError,
    Reply,
    ReplyDone,
    ReplyWriter,
    Reset,
    TextDelta,
    Tool,
    ToolCall,
    TruncatedError,
)
from streamfold.pacing import Finish, Head, Pacer, Wait
from streamfold_io.sync import stream_object, stream_reply
from streamfold_io.testing import ScriptedModel
from tests.support.feeding import json_texts
from tests.writers.objects import FORMATS, events_of, frames, outcome, same

KEEP_ALIVE = b": keep-alive\n\n"


def paced(*events, format="patches", describe_error=None, **keywords):
    writer = ObjectWriter if format in FORMATS else ReplyWriter
    pacer = Pacer(writer(format, describe_error=describe_error), **keywords)
    give(pacer, *events)
    return pacer


def give(pacer, *events):
    for event in events:
        (pacer.receive_failure if isinstance(event, Exception) else pacer.receive_event)(event)


def steps(pacer, now=0):
    """The status if it was due, the bytes that were, and the `Wait` or `Finish` after them."""
    status, body = None, b""
    while not isinstance(step := pacer.next_step(now), Wait | Finish):
        if isinstance(step, Head):
            assert (status, body) == (None, b"")
            status = step.status
        else:
            assert step
            body += step
    return status, body, step


def names(body):
    return [name for name, _ in frames(body)]


def test_the_head_waits_for_the_first_event_and_a_providers_keep_alive_is_none():
    pacer = paced(KeepAlive())
    assert steps(pacer, 100) == (None, b"", Wait(115))
    assert not pacer.has_news
    give(pacer, TextDelta("{"))
    assert pacer.has_news
    assert pacer.next_step(101) == Head(200, ObjectWriter("patches").headers)


def test_a_keep_alive_follows_the_last_bytes_and_brings_the_head():
    pacer = paced(keep_alive=10)
    assert steps(pacer, 0) == steps(pacer, 9.9) == (None, b"", Wait(10))
    assert steps(pacer, 10) == (200, KEEP_ALIVE, Wait(20))
    give(pacer, TextDelta("writes nothing"))
    assert steps(pacer, 12) == (None, b"", Wait(20))
    give(pacer, CustomEvent("step"))
    assert steps(pacer, 14)[2] == Wait(24)
    assert steps(pacer, 1000) == (None, KEEP_ALIVE, Wait(1010))
    assert steps(paced(keep_alive=None)) == (None, b"", Wait(math.inf))


def test_a_preview_waits_for_its_frame_and_the_latest_takes_its_place():
    parser = PartialParser()
    pacer = paced(parser.feed('["a'), frame_rate=4)
    assert names(steps(pacer, 0)[1]) == ["patch"]
    give(pacer, parser.feed("b"))
    assert pacer.has_news
    assert steps(pacer, 0.1) == (None, b"", Wait(0.25))
    give(pacer, parser.feed("c"))
    assert not pacer.has_news
    _, body, wait = steps(pacer, 0.25)
    assert frames(body) == [
        ("patch", {"operations": [{"op": "append", "path": "/0", "value": "bc"}]})
    ]
    assert wait == Wait(15.25)


def test_text_does_not_wait_for_a_frame():
    pacer = paced(format="openai-chat", frame_rate=1)
    for word in ("one", "two"):
        give(pacer, TextDelta(word))
        assert word.encode() in steps(pacer)[1]


def test_items_and_custom_events_follow_the_preview_that_came_before_them():
    *events, done = events_of("[1, 2]", watch=["[*]"])
    body = steps(paced(*events, CustomEvent("saved"), done))[1]
    assert names(body) == ["patch", "item", "item", "saved", "done"]


@pytest.mark.parametrize(("kind", "sent"), [("text", "reset"), ("reasoning", "patch item")])
def test_a_reset_drops_the_previews_and_items_that_wait(kind, sent):
    pacer = paced(*events_of("[1,", watch=["[*]"])[:-1], Reset(kind))
    assert names(steps(pacer)[1]) == sent.split()


def test_a_client_that_is_behind_fills_the_pacer_until_it_takes_the_bytes():
    pacer = paced(TextDelta("x" * 60_000), format="vercel-ui")
    assert not pacer.is_full
    give(pacer, TextDelta("x" * 6_000))
    assert pacer.is_full
    steps(pacer)
    assert not pacer.is_full


def test_a_failure_before_the_first_event_is_a_whole_http_error():
    error = ProviderError("org-1234", status=429)
    pacer = paced(error)
    head, body = pacer.next_step(0), pacer.next_step(0)
    assert (head.status, head.headers["content-length"]) == (429, str(len(body)))
    assert "rate limit" in json.loads(body)["error"]["message"]
    assert pacer.next_step(0) == pacer.next_step(99) == Finish()
    assert (pacer.peer_error, pacer.app_error, pacer.wants_events) == (error, None, False)


def test_an_invalid_that_comes_first_and_an_empty_stream_are_http_errors():
    assert steps(paced(events_of("")[-1]))[0] == 502
    (pacer := paced()).receive_eof()
    assert steps(pacer)[0] == 502
    assert isinstance(pacer.peer_error, TruncatedError)


@pytest.mark.parametrize("error", [KeyError("password"), MisuseError("password")])
def test_the_apps_failure_is_the_frameworks_to_answer_until_the_first_event(error):
    early, late = paced(error), paced(TextDelta("{"), error)
    assert (steps(early), early.app_error) == ((None, b"", Finish(error)), None)
    status, body, finish = steps(late)
    assert (status, finish, late.app_error, late.peer_error) == (200, Finish(), error, None)
    assert b"ServerError" in body
    assert b"password" not in body


def test_a_later_failure_follows_the_preview_that_waited():
    error, partial = ProviderError("no"), PartialParser().feed('{"a": "b')
    assert names(steps(paced(partial, error))[1]) == ["patch", "done"]
    _, body, finish = steps(paced(partial, error, format="vercel-object"))
    assert body.startswith(b'{"a":"b')
    assert finish == Finish(error)


@pytest.mark.parametrize(("before", "status"), [([], None), ([TextDelta("{")], 200)])
def test_a_describe_error_that_raises_ends_in_that_error(before, status):
    pacer = paced(*before, ProviderError("no"), describe_error=lambda error: {}["missing"])
    head, body, finish = steps(pacer)
    assert (head, body, type(finish.error), pacer.wants_events) == (status, b"", KeyError, False)


def test_an_event_that_the_writer_refuses_is_the_apps_failure():
    pacer = paced(TextDelta("{"), "no event")
    assert b"ServerError" in steps(pacer)[1]
    assert (type(pacer.app_error), pacer.wants_events) == (MisuseError, False)


def test_after_the_ending_a_generator_may_go_on_but_not_yield():
    pacer = paced(*events_of("[1]"))
    assert steps(pacer)[2] == Finish()
    pacer.receive_disconnect()
    assert pacer.wants_events
    give(pacer, PartialParser().feed("["))
    assert (type(pacer.app_error), pacer.wants_events) == (MisuseError, False)


def test_a_call_that_fails_after_the_ending_is_kept_for_the_log():
    error = ProviderError("the generator's second call")
    pacer = paced(*events_of("[1]"), error)
    assert outcome("patches", steps(pacer)[1]) == [1]
    assert (pacer.peer_error, pacer.app_error) == (error, None)


def test_a_new_keep_alive_counts_from_the_start_of_the_silence():
    pacer = paced(TextDelta("writes nothing"))
    assert steps(pacer, 10) == (200, b"", Wait(25))
    pacer.keep_alive = 1
    assert steps(pacer, 11) == (None, KEEP_ALIVE, Wait(12))


def test_a_writer_that_gives_up_wants_no_more_events():
    pacer = paced(TextDelta("Hi"), Reset("text", voided="Hi"), format="openai-chat")
    assert not pacer.wants_events
    assert b'"error"' in steps(pacer)[1]


def test_a_reply_with_no_text_is_a_200():
    assert steps(paced(ReplyDone(Reply()), format="openai-chat"))[::2] == (200, Finish())


def test_a_client_that_leaves_is_nobodys_failure():
    writer = ObjectWriter("patches")
    pacer = Pacer(writer)
    give(pacer, PartialParser().feed("["))
    pacer.receive_disconnect()
    give(pacer, TruncatedError("the stream was closed"))
    pacer.receive_eof()
    assert steps(pacer, 99) == (None, b"", Finish())
    assert (pacer.wants_events, pacer.peer_error, writer.error) == (False, None, None)


@pytest.mark.parametrize("format", FORMATS)
@given(json_texts(), st.lists(st.sampled_from([0, 0.01, 0.05, 20]), min_size=1))
def test_an_adapter_that_asks_only_when_told_to_misses_nothing(format, text, pauses):
    pacer, now = paced(format=format), 0
    _, body, step = steps(pacer)
    events = events_of(text, size=3)
    for at, event in enumerate(events):
        now += pauses[at % len(pauses)]
        give(pacer, event)
        if pacer.has_news or now >= step.until:
            _, data, step = steps(pacer, now)
            body += data
        else:
            assert pacer.next_step(now) == step
    assert step == Finish()
    assert same(outcome(format, body), events[-1].value)


def test_misuse_is_named():
    with pytest.raises(MisuseError, match="not 'patches'"):
        Pacer("patches")
    for name in ("frame_rate", "keep_alive"):
        for value in (0, -1, math.nan):
            with pytest.raises(MisuseError, match=name):
                paced(**{name: value})
    (writer := ObjectWriter("patches")).close()
    with pytest.raises(MisuseError, match="needs a new one"):
        Pacer(writer)


def test_each_delta_and_the_end_are_news():
    pacer = paced(TextDelta("Hi"), format="openai-chat")
    steps(pacer)
    give(pacer, TextDelta("!"))
    assert pacer.has_news
    steps(pacer)
    pacer.receive_disconnect()
    assert pacer.has_news


def test_after_the_ending_the_reader_never_waits_for_room():
    pacer = paced(TextDelta("x" * 70_000), ReplyDone(Reply()), format="openai-chat")
    assert not pacer.is_full


def test_an_item_with_no_preview_before_it_is_not_held():
    *_, item, _ = events_of("[1]", watch=["[*]"])
    pacer = paced(PartialParser().feed("[1,"), frame_rate=1)
    steps(pacer, 0)
    give(pacer, item)
    assert names(steps(pacer, 0.1)[1]) == ["item"]


def test_the_first_preview_does_not_wait_for_a_frame():
    pacer = paced(frame_rate=1)
    steps(pacer, 0)
    give(pacer, PartialParser().feed("[1,"))
    assert names(steps(pacer, 0.1)[1]) == ["patch"]


def test_the_first_failure_of_each_kind_is_the_one_that_is_kept():
    peers, apps = ProviderError("first"), KeyError("first")
    pacer = paced(TextDelta("{"), peers)
    assert pacer.app_error is None
    give(pacer, apps, ProviderError("second"), KeyError("second"))
    assert (pacer.peer_error, pacer.app_error) == (peers, apps)


def test_a_stop_follows_the_preview_that_waited_and_is_nobodys_failure():
    pacer = paced(PartialParser().feed('["a'))
    pacer.receive_stop()
    give(pacer, PartialParser().feed('["late'), TruncatedError("the stream was closed"))
    status, body, finish = steps(pacer)
    assert (status, names(body), finish) == (200, ["patch", "done"], Finish())
    assert frames(body)[-1][1]["stopped"] is True
    assert (pacer.wants_events, pacer.peer_error, pacer.app_error) == (False, None, None)


def test_a_stop_after_the_ending_lets_the_generator_finish():
    pacer = paced(*events_of("[1]"))
    pacer.receive_stop()
    assert outcome("patches", steps(pacer)[1]) == [1]
    assert pacer.wants_events


@pytest.mark.parametrize("cause", [GeneratorExit(), TruncatedError("closed")])
def test_a_cut_in_the_apps_clean_up_is_kept_for_the_log(cause):
    error, between = TruncatedError("the title"), OSError()
    error.__context__, between.__context__ = between, cause
    pacer = paced(TextDelta("{"))
    pacer.receive_disconnect()
    give(pacer, error)
    assert pacer.peer_error is error


def test_a_cut_after_the_ending_is_kept_for_the_log():
    error = TruncatedError("the generator's second call")
    assert paced(*events_of("[1]"), error).peer_error is error


def last_event(*script, **keywords):
    ask = stream_object if keywords else stream_reply
    tools = Options(tools=[Tool("clock", {"type": "object"})])
    return list(ask(model=ScriptedModel(*script), messages="?", options=tools, **keywords))[-1]


CALL = ToolCall("c1", "clock", "{}")


@pytest.mark.parametrize(
    ("events", "seconds"),
    [
        ([], 0.5),
        ([TextDelta("Hi"), KeepAlive()], 0),
        ([last_event(CALL)], 0.5),
        ([last_event(CALL, schema=int)], 0.5),
        ([CustomEvent("step")], 0.5),
        ([last_event("Hi")], math.inf),
        ([last_event("[1]", schema=list[int])], math.inf),
        ([last_event("no", schema=list[int])], math.inf),
    ],
)
def test_the_grace_is_longest_where_the_app_may_be_storing_the_answer(events, seconds):
    assert paced(*events).grace_seconds == seconds
