"""What earlier releases pickled opens whole, and its signatures still go back."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from streamfold import PartEnd, ReplyStart, ReplyStream, from_json, to_json
from tests.stored.values import pickled_values
from tests.support.dialects import DIALECTS, Feature
from tests.support.feeding import run
from tests.support.rebuilding import in_full, next_request
from tests.support.scripts import SIGNED

RELEASES = ["0.1.0", "0.2.0", "0.3.0", "0.4.0"]
every_release = pytest.mark.parametrize("old", RELEASES, indirect=True)


def load(release):
    return pickle.loads(Path(__file__).with_name(f"{release}.pickle").read_bytes())


def pickled_dialects(release):
    return [name for name, entry in DIALECTS.items() if release in entry.pickled_by]


every_pickled_dialect = pytest.mark.parametrize(
    ("old", "dialect"),
    [(release, dialect) for release in RELEASES for dialect in pickled_dialects(release)],
    indirect=["old"],
)


@pytest.fixture(scope="module")
def old(request):
    return load(request.param)


@pytest.fixture(scope="module")
def new():
    return pickled_values()


def said(reply):
    parts = [part for part in reply.parts if getattr(part, "text", None) != ""]
    native = {key: value for key, value in reply.native.items() if key != "streamed_output"}
    return reply.id, reply.model, reply.usage, reply.finish_reason, parts, native


def without_bounds(events):
    """0.1.0 had no events for the start of a reply or the end of a part."""
    return [event for event in events if not isinstance(event, ReplyStart | PartEnd)]


@pytest.mark.parametrize("release", RELEASES)
def test_the_registry_says_which_dialects_a_release_pickled(release):
    assert set(load(release)["signed"]) == set(pickled_dialects(release))


@pytest.mark.parametrize("kind", ["signed", "samples"])
@every_pickled_dialect
def test_events_and_replies_equal_todays(old, new, kind, dialect):
    *events, done = old[kind][dialect]
    *fresh, fresh_done = new[kind][dialect]
    assert without_bounds(events) == without_bounds(fresh)
    assert said(done.reply) == said(fresh_done.reply)
    for event in events:
        assert from_json(to_json(event)) == event


@every_pickled_dialect
def test_signatures_still_go_back(old, new, dialect):
    events = old["signed"][dialect]
    reply = events[-1].reply
    sent = next_request(reply)
    assert sent == next_request(new["signed"][dialect][-1].reply)
    if DIALECTS[dialect].has(Feature.SIGNATURES):
        assert all(each.signature in json.dumps(sent) for each in SIGNED if each.signature)
    assert next_request(from_json(to_json(reply))) == sent
    assert next_request(run(ReplyStream("text"), events, "receive_event").last.reply) == sent


@every_release
def test_an_edit_that_was_stored_stands(old):
    reply = old["edited"]
    assert (reply.reasoning, reply.text, reply.tool_calls) == ("[redacted]", "[redacted]", ())
    assert "snow" not in json.dumps(next_request(reply))


@every_release
def test_object_events_and_loose_values(old, new):
    assert old["loose"] == new["loose"]
    for events, fresh in zip(old["objects"], new["objects"], strict=True):
        assert [(event.type, getattr(event, "value", None)) for event in events] == [
            (event.type, getattr(event, "value", None)) for event in fresh
        ]
        assert (events[-1].text, events[-1].reply) == (fresh[-1].text, fresh[-1].reply)


@every_release
def test_errors_keep_their_facts(old):
    page, refused, cut, limit, invalid = old["errors"]
    assert type(page).__name__ == "ProtocolError"
    assert (refused.message, refused.status, refused.retryable) == ("no", 429, True)
    assert (limit.limit, limit.maximum, invalid.line, invalid.column) == ("max_depth", 3, 1, 2)
    assert [call.complete for call in cut.reply.tool_calls] == [False]
    assert SIGNED[1].signature in json.dumps(next_request(cut.reply))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_todays_pickles_keep_vendor_data_and_part_indexes(new, dialect):
    events = new["signed"][dialect]
    loaded = pickle.loads(pickle.dumps(events))
    assert list(map(to_json, loaded)) == list(map(to_json, events))
    assert in_full(loaded[-1].reply) == in_full(events[-1].reply)


@pytest.mark.parametrize("dialect", pickled_dialects("0.2.0"))
def test_what_0_2_0_pickled_keeps_every_hidden_field(new, dialect):
    events = load("0.2.0")["signed"][dialect]
    stored = [[json.loads(to_json(e)) for e in each] for each in (events, new["signed"][dialect])]
    assert stored[0] == stored[1]


def test_messages_frames_and_server_values_open(new):
    old, fresh = load("0.3.0")["other"], new["other"]
    for kind in ("messages", "posted", "frames", "events"):
        assert old[kind] == fresh[kind]
    assert [type(error) for error in old["errors"]] == [type(error) for error in fresh["errors"]]
    assert old["errors"][0].path == ("messages",)


@pytest.mark.parametrize("module", ["framing._sse", "partial._snapshot"])
def test_a_moved_module_is_found_before_streamfold_is_imported(module):
    name = "ServerSentEvent" if "framing" in module else "_restore"
    stored = f"cstreamfold.{module}\n{name}\n.".encode()
    program = f"import pickle; print(pickle.loads({stored!r}).__module__)"
    assert "_reading" in subprocess.check_output([sys.executable, "-c", program], text=True)
