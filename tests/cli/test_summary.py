"""The facts below a result: the model, the tokens and the times."""

import importlib
import io

import pytest
from rich.console import Console

from streamfold import KeepAlive, ReplyStream, TextDelta
from streamfold_io.cli._session import Session
from streamfold_io.cli._summary import summarize
from streamfold_io.cli._terminal import draw
from streamfold_io.sync import drive
from tests.support import wire
from tests.support.feeding import run


@pytest.fixture
def facts(monkeypatch):
    """Summarizes a session that starts at 0 s. Its events come at the given seconds."""
    now = 0
    for user in (Session, summarize):
        monkeypatch.setattr(importlib.import_module(user.__module__), "monotonic", lambda: now)

    def arriving(timed_events):
        nonlocal now
        for seconds, event in timed_events.items():
            now = seconds
            yield event

    def facts(timed_events, **fields):
        stream = ReplyStream("openai-chat")
        run(stream, wire.sse(wire.chunk({"content": "a"}, "stop", **fields)))
        session = Session(arriving(timed_events), stream, started=0)
        list(session)
        return summarize(session)

    return facts


def test_the_rate_counts_from_the_first_token(facts):
    usage = {
        "prompt_tokens": 1200,
        "prompt_tokens_details": {"cached_tokens": 1000},
        "completion_tokens": 50,
    }
    assert facts(
        {1: KeepAlive(), 2: TextDelta("a"), 4: TextDelta("b")}, model="m", usage=usage
    ) == [
        "m",
        "1,200 tokens in (1,000 cached)",
        "50 tokens out",
        "first token 2.00 s",
        "25 tokens/s",
        "total 4.00 s",
    ]


def test_a_stream_that_came_at_once_has_no_rate(facts):
    found = facts({1: TextDelta("a"), 1.1: TextDelta("b")}, usage={"completion_tokens": 5})
    assert found == ["5 tokens out", "first token 1.00 s", "total 1.10 s"]


def test_what_is_unknown_is_left_out(facts):
    assert facts({1: KeepAlive()}) == ["total 1.00 s"]
    found = facts({2: TextDelta("a"), 4: TextDelta("b")}, usage={"prompt_tokens": 3})
    assert found == ["3 tokens in", "first token 2.00 s", "total 4.00 s"]


def test_facts_wrap_whole():
    console = Console(file=io.StringIO(), width=24)
    stream = ReplyStream("openai-chat")
    draw(Session(drive(stream, [wire.chat("Hi")]), stream), console)
    assert "✓ done · 3 tokens in\n  5 tokens out\n" in console.file.getvalue()
