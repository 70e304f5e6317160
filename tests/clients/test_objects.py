"""`ObjectWriter`'s bytes in the real `useObject` and AG-UI's real client."""

import json

import pytest

from streamfold import CustomEvent, ObjectWriter, Partial, ProviderError, Reset, TruncatedError
from streamfold_io.sync import stream_object
from streamfold_io.testing import ScriptedModel
from tests.writers.objects import Row, events_of, strict_events_of

from .node import response, run_driver

ANSWER = {"title": 'Té "a"\n😀', "a/b~": [1.5, -2, [], {}, [True, None, {"c": "de"}]], "n": 10}
ROWS = '{"value": [{"name": "a", "note": null}, {"name": "b", "note": "c"}]}'
STREAMS = [
    events_of(f"```json\n{json.dumps(ANSWER, indent=1)}\n```", size=3),
    events_of('{"a": {"b": "xy", "b": [1, "z"]}, "c": 1, "a": "again"}'),
    [*events_of('{"a": "dra')[:-1], Reset("text"), *events_of('{"b": [1], "a": "final"}')],
    events_of('["a", 1, ["b"]]'),
    events_of("12"),
]


def written(format, events, *, abort=True):
    writer = ObjectWriter(format, id="r1", thread_id="t1")
    chunks = [chunk for event in events for chunk in (writer.send(event), writer.keep_alive())]
    chunks.append(writer.close())
    return response(chunks, writer.headers, abort=abort and writer.must_abort)


def failures():
    """Each stream cut before each of its events, and one that does not fit its schema."""
    cuts = [events[:at] for events in STREAMS for at in range(len(events))]
    whole = [cut for cut in cuts if not cut or isinstance(cut[-1], Partial)]
    return [*whole, events_of('{"name": 1}', Row)]


def ended_early(format, end):
    """Each of the `failures` but the last, with the ending that `end` gives for its writer."""
    for events in failures()[:-1]:
        writer = ObjectWriter(format)
        yield response([*map(writer.send, events), end(writer)], writer.headers)


def lost(writer):
    return writer.error_frame(TruncatedError("the worker died"))


REASKS = [
    (Row, {"name": 1, "note": "first"}, {"name": "a", "note": "second"}),
    (Row, {"name": 1, "note": "first"}, {"name": "a"}),
    (list[int], ["many"], [3]),
]


def reasked(schema, *answers):
    model = ScriptedModel(*map(json.dumps, answers))
    return list(stream_object(model=model, messages="?", schema=schema, reasks=1))


def drive(driver, **groups):
    results = iter(run_driver(driver, [case for cases in groups.values() for case in cases]))
    return {name: [next(results) for _ in cases] for name, cases in groups.items()}


@pytest.fixture(scope="module")
def use_object():
    writer = ObjectWriter("vercel-object")
    refusal = writer.error_response(ProviderError("org-1", status=429))
    return drive(
        "use_object",
        whole=[written("vercel-object", events) for events in STREAMS],
        strict=[written("vercel-object", strict_events_of(ROWS, list[Row]))],
        aborted=[written("vercel-object", events) for events in failures()],
        ended=[written("vercel-object", events, abort=False) for events in failures()],
        stopped=list(ended_early("vercel-object", ObjectWriter.stop)),
        lost=list(ended_early("vercel-object", lost)),
        refused=[response([refusal.body], refusal.headers, status=refusal.status)],
        reasked=[written("vercel-object", reasked(*pair), abort=False) for pair in REASKS],
        begun=[response(map(writer.send, events_of('{"a": [1, "bc')[:-1]), abort=True)],
    )


def test_use_object_gets_the_answer(use_object):
    assert [each["object"] for each in use_object["whole"]] == [s[-1].value for s in STREAMS]
    assert use_object["strict"][0]["object"] == [{"name": "a"}, {"name": "b", "note": "c"}]


def test_use_object_gets_the_second_answer_or_an_error_and_never_a_mix(use_object):
    results = [each.get("object") or each["error"] for each in use_object["reasked"]]
    assert results == [REASKS[0][2], "AI_TypeValidationError", "AI_TypeValidationError"]


def test_use_object_shows_a_preview(use_object):
    assert use_object["begun"][0]["shown"] == {"a": [1, "bc"]}


def test_use_object_sees_each_failure_even_if_a_proxy_hides_the_abort(use_object):
    assert {each["error"] for each in use_object["aborted"]} == {"terminated"}
    assert {each["error"] for each in use_object["ended"]} == {"AI_TypeValidationError"}
    assert "rate limit" in use_object["refused"][0]["error"]


@pytest.mark.parametrize("ending", ["stopped", "lost"])
def test_use_object_takes_no_early_ending_for_the_answer(use_object, ending):
    assert {each["error"] for each in use_object[ending]} == {"AI_TypeValidationError"}


@pytest.fixture(scope="module")
def ag_ui():
    return drive(
        "shared_state",
        whole=[written("ag-ui", events) for events in STREAMS],
        failed=[written("ag-ui", events) for events in failures()],
        stopped=list(ended_early("ag-ui", ObjectWriter.stop)),
        lost=list(ended_early("ag-ui", lost)),
        custom=[written("ag-ui", [CustomEvent("progress", {"page": 1}), *STREAMS[0]])],
        odd=[written("ag-ui", events_of('{"a": "b", "__proto__": {"c": 1}, "d": 2,', size=9))],
    )


def test_ag_uis_state_follows_each_preview_and_ends_as_the_value(ag_ui):
    for events, result in zip(STREAMS, ag_ui["whole"], strict=True):
        states = iter(result["states"])
        assert all(event.value in states for event in events if isinstance(event, Partial))
        assert result["states"][-1] == events[-1].value
        assert (result["error"], result["warnings"]) == (None, [])
        assert (result["finished"]["runId"], result["finished"]["threadId"]) == ("r1", "t1")


def test_ag_ui_gets_a_custom_event_that_comes_before_any_preview(ag_ui):
    (result,) = ag_ui["custom"]
    assert result["custom"] == ["progress", {"page": 1}]
    assert (result["states"][-1], result["error"]) == (ANSWER, None)


def test_ag_ui_sees_each_failure(ag_ui):
    kinds = {each["error"].split(":")[0] for each in ag_ui["failed"]}
    assert kinds == {"TruncatedError", "SchemaValidationError"}
    assert not any("finished" in each for each in ag_ui["failed"])


def test_ag_ui_tells_a_stop_from_a_lost_writer(ag_ui):
    assert {each["finished"]["outcome"]["type"] for each in ag_ui["stopped"]} == {"cancelled"}
    assert {each["error"].split(":")[0] for each in ag_ui["lost"]} == {"TruncatedError"}


def test_a_key_that_ag_ui_forbids_costs_no_other_its_preview(ag_ui):
    (result,) = ag_ui["odd"]
    assert (result["states"][-1], result["warnings"]) == ({"a": "b", "d": 2}, [])
