"""OpenAI's stream helpers parse a strict tool's call as soon as the next call begins."""

import httpx2
import openai
import pydantic

from streamfold import ToolCall, ToolCallDelta, ToolCallEnd, ToolCallStart, VendorData

from ..writers.support import done, write
from .node import response, run_driver


class Weather(pydantic.BaseModel):
    city: str


TOOLS = [openai.pydantic_function_tool(Weather, name="weather")]
SIGNED = VendorData("gemini", {"thoughtSignature": "c2ln"})
OVERLAPPING = [
    ToolCallStart(0, "c1", "weather"),
    ToolCallDelta('{"city":', 0),
    ToolCallStart(1, "c2", "weather"),
    ToolCallDelta('{"city":', 1),
    ToolCallDelta('"Oslo"}', 0),
    ToolCallDelta('"Rome"}', 1),
    ToolCallEnd(ToolCall("c2", "weather", '{"city":"Rome"}'), 1),
    ToolCallEnd(ToolCall("c1", "weather", '{"city":"Oslo"}', vendor=SIGNED), 0),
    done(),
]


def test_pythons_helper_gets_each_overlapping_call_whole_and_once():
    body = write("openai-chat", OVERLAPPING)
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, content=body))
    http = httpx2.Client(transport=transport, trust_env=False)
    with (
        openai.OpenAI(api_key="none", base_url="http://127.0.0.1", http_client=http) as client,
        client.chat.completions.stream(model="m", messages=[], tools=TOOLS) as stream,
    ):
        ended = [event for event in stream if event.type == "tool_calls.function.arguments.done"]
    assert [event.parsed_arguments.city for event in ended] == ["Oslo", "Rome"]


def test_nodes_helper_gets_each_overlapping_call_whole_and_once():
    case = {"response": response([write("openai-chat", OVERLAPPING)]), "tools": TOOLS}
    [seen] = run_driver("strict_tools", [case])
    assert (seen["error"], seen["ended"]) == (None, [{"city": "Oslo"}, {"city": "Rome"}])
