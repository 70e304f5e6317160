"""A reply that breaks and starts again, in every real client: it is whole and once, or an error."""

import attrs
import pytest

from streamfold import ReplyWriter, RetryPolicy, TruncatedError
from streamfold_io.sync import stream_reply
from streamfold_io.testing import ScriptedModel

from ..support import scripts
from ..support.scripts import Said
from ..writers.support import (
    FORMATS,
    VENDOR_FORMATS,
    done,
    spoken,
    succeeds,
    value_of,
    write_chunks,
)
from .node import response, run_driver
from .python_sdks import run_sdk

pytestmark = pytest.mark.slow

CLIENTS = [(run_driver, format) for format in FORMATS] + [(run_sdk, f) for f in VENDOR_FORMATS]
DIALECT = "openai-responses"
NO_WAIT = RetryPolicy(first_delay=0)
BROKEN = [
    Said("reasoning", ("First ", "thought."), "c2lnLWE="),
    Said("text", ("First ", "words.")),
    Said("call", ('{"first"', ":1}")),
]
WHOLE = [
    Said("reasoning", ("Second ", "thought."), "c2lnLWI="),
    Said("text", ("Second ", "words.")),
    Said("call", ('{"second"', ":2}")),
]


@attrs.frozen
class Outcome:
    voided: set
    """The kinds of the `Reset`s."""
    writer: ReplyWriter
    seen: dict


def broken_streams():
    """For each payload at which a reply can break twice and still start again, its events."""
    payloads = scripts.payloads(DIALECT, BROKEN)
    for count in range(1, len(payloads)):
        broken = [*payloads[:count], TruncatedError("dropped")]
        model = ScriptedModel(broken, broken, scripts.payloads(DIALECT, WHOLE), dialect=DIALECT)
        events = []
        try:
            events += stream_reply(model=model, messages="?", resumes=2, retries=NO_WAIT)
        except TruncatedError:
            return  # The call was whole, and may have run.
        yield events


@pytest.fixture(scope="module", params=CLIENTS, ids=lambda c: f"{c[0].__name__[4:]}-{c[1]}")
def client(request):
    drive, format = request.param
    streams = list(broken_streams())
    writers = [ReplyWriter(format) for _ in streams]
    second = response(write_chunks(format, [done()]), writers[0].headers)
    cases = [
        [response([*map(writer.send, events), writer.close()], writer.headers), second]
        for writer, events in zip(writers, streams, strict=True)
    ]
    voided = [{event.kind for event in events if event.type == "reset"} for events in streams]
    assert {"reasoning"} in voided
    assert {"reasoning", "text", "tool-call"} in voided
    return format, list(map(Outcome, voided, writers, drive(format, cases)))


def test_the_client_gets_the_second_reply_alone_if_its_format_can_start_again(client):
    format, outcomes = client
    for outcome in outcomes:
        if format == "vercel-ui" or outcome.voided <= {"reasoning"}:
            seen, reply = outcome.seen, outcome.writer.reply
            assert (seen["error"], seen["text"]) == (None, "Second words.")
            assert [value_of(call[2]) for call in seen["calls"]] == [{"second": 2}]
            assert (reply.reasoning, spoken(reply)) == ("Second thought.", "Second words.")
            assert [call.parse() for call in reply.tool_calls] == [{"second": 2}]
            assert reply.parts[0].vendor.data
            assert succeeds(reply)


def test_use_chat_keeps_nothing_of_the_broken_replies(client):
    format, outcomes = client
    for outcome in outcomes if format == "vercel-ui" else ():
        assert "first" not in str(outcome.seen["messages"]).lower()


def test_any_other_client_gets_an_error_and_the_stored_reply_is_no_success(client):
    format, outcomes = client
    for outcome in outcomes:
        if format != "vercel-ui" and not outcome.voided <= {"reasoning"}:
            reply = outcome.writer.reply
            assert "ProtocolError" in outcome.seen["error"]
            assert reply.text in ("First ", "First words.")
            assert outcome.seen.get("text", reply.text) == reply.text
            assert not succeeds(reply)
            assert not any(call.complete for call in reply.tool_calls)
