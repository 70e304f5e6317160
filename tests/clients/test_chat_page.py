"""The app's events, sources, images and approvals, as the real browser clients see them."""

import datetime

import pytest

from streamfold import (
    ApprovalRequest,
    CustomEvent,
    Reset,
    TextDelta,
    ToolCall,
    ToolCallEnd,
    ToolOutput,
    read_messages,
    read_request,
)

from ..support.shared import recordings
from ..writers.support import done, read, write_chunks
from .node import response, run_driver

pytestmark = pytest.mark.slow

OK = [TextDelta("Fine."), done()]
APP_EVENTS = [
    CustomEvent("progress", {"step": 1}, id="p"),
    TextDelta("One, "),
    CustomEvent("toast", datetime.date(2027, 1, 2), transient=True),
    TextDelta("two."),
    done(),
    CustomEvent("progress", {"step": 2}, id="p"),
    CustomEvent("end"),
]
# The first source or file of a recording, and how many it has.
SHOWN = {
    "anthropic/citations": ("source-document", "facts.txt", 1),
    "anthropic/pause-turn": ("source-url", "https://www.accuweather.com/", 90),
    "bedrock/server-tool-citations": ("source-url", "https://www.ruby-lang.org/", 2),
    "gemini/inline-image": ("file", "data:image/png;base64,iVBOR", 1),
    "gemini/url-context-grounding": ("source-url", "http://www.perdu.com/", 1),
    "gemini-interactions/google-search": ("source-url", "https://vertexaisearch.", 8),
    "openai-chat/openrouter-annotations": ("source-url", "https://github.com/pydantic/", 5),
    "openai-chat/perplexity-done-object": ("source-url", "https://", 8),
    "openai-responses/citations-web-search": ("source-url", "https://www.britannica.com/", 1),
    "openai-responses/file-search-citations": ("source-document", "tmp8l5_2pzy.txt", 1),
    "openai-responses/image-generation": ("file", "data:image/webp;base64,UklGR", 1),
}


def chats(format, *firsts):
    cases = [[response(write_chunks(format, events)) for events in (first, OK)] for first in firsts]
    outcomes = run_driver(format, cases)
    assert [(seen["error"], seen["warnings"]) for seen in outcomes] == [(None, [])] * len(firsts)
    return outcomes


def parts_of(seen, *prefixes):
    return [part for part in seen["messages"][1]["parts"] if part["type"].startswith(prefixes)]


def test_use_chat_keeps_replaces_and_drops_the_apps_data():
    restarted = [TextDelta("No"), CustomEvent("kept", 1), Reset("text", "No"), *OK]
    seen, again = chats("vercel-ui", APP_EVENTS, restarted)
    assert [part["data"] for part in seen["data"]] == [{"step": 1}, "2027-01-02", {"step": 2}, None]
    assert [part["data"] for part in parts_of(seen, "data-")] == [{"step": 2}, None]
    assert [part.text for part in read_messages("vercel-ui", seen["history"])[1]["content"]] == [
        "One, two."
    ]
    assert (again["text"], parts_of(again, "data-")) == (
        "Fine.",
        [{"type": "data-kept", "data": 1}],
    )


def test_ag_ui_gets_the_apps_events():
    [seen] = chats("ag-ui", APP_EVENTS)
    assert seen["text"] == "One, two."
    assert [name for name, _ in seen["data"]] == ["progress", "toast", "progress", "end"]
    assert seen["data"][1] == ["toast", "2027-01-02"]


def test_sources_and_images_reach_use_chat_and_the_chat_goes_on():
    found = {each.id: each.values[0] for each in recordings() if each.id in SHOWN}
    if not found:
        pytest.skip("the third-party test data is not in ../shared")
    outcomes = chats("vercel-ui", *(read(found[name]).events for name in SHOWN))
    for (name, (kind, start, count)), seen in zip(SHOWN.items(), outcomes, strict=True):
        first, *_ = shown = parts_of(seen, "source-", "file")
        assert (first["type"], len(shown)) == (kind, count), name
        assert (first.get("url") or first["title"]).startswith(start), name
        assert read_messages("vercel-ui", seen["history"])[-1]["content"] == "And then?"


def test_the_user_approves_one_call_and_denies_another():
    calls = [ToolCall("c1", "weather", '{"city":"Oslo"}'), ToolCall(None, "delete", "")]
    events = [*map(ToolCallEnd, calls, range(2)), done(), *map(ApprovalRequest, calls)]
    first = response(write_chunks("vercel-ui", events, id="a1"))  # The same message in both runs
    [seen] = run_driver("vercel-ui", [[first, response(write_chunks("vercel-ui", OK))]])

    asked = read_request("vercel-ui", seen["posted"])
    [approved] = asked.approved
    assert (approved.name, approved.parse()) == ("weather", {"city": "Oslo"})
    writer = asked.writer()
    second = [*map(writer.send, [ToolOutput(approved, "Snow."), *OK]), writer.close()]
    [seen] = run_driver("vercel-ui", [[first, response(second)]])

    assert (seen["lastError"], seen["warnings"], len(seen["messages"])) == (None, [], 2)
    states = [(part["state"], part.get("output")) for part in parts_of(seen, "tool-")]
    assert states == [("output-available", "Snow."), ("output-denied", None)]
    assert [part["text"] for part in parts_of(seen, "text")] == ["Fine."]
