"""An openai-agents run, on the Responses API, as the events that a `ReplyWriter` takes."""

from collections.abc import AsyncIterator
from typing import Any

from agents import Agent, Runner, RunResultStreaming
from agents.models.fake_id import FAKE_RESPONSES_ID

from streamfold import ReplyStream, ToolOutput
from streamfold_io.asyncio import drive_turns

GOOD_ENDINGS = ("stop", "tool_calls")
RESULTS = ("tool_output", "handoff_occured")  # So the SDK spells it.


async def events_of(agent: Agent[Any], prompt: str) -> AsyncIterator[Any]:
    run = Runner.run_streamed(agent, prompt)
    try:
        async for event in drive_turns(lambda: ReplyStream("openai-responses"), pieces_of(run)):
            yield event
            if event.type == "reply-done" and event.reply.finish_reason not in GOOD_ENDINGS:
                return  # The SDK would raise next, and the page would not learn the reason.
    finally:
        run.cancel()  # It runs in a task of its own, also when the client has left.


async def pieces_of(run: RunResultStreaming) -> AsyncIterator[Any]:
    async for event in run.stream_events():
        if event.type == "raw_response_event":
            raw = event.data
            if raw.type == "response.created" and raw.response.id == FAKE_RESPONSES_ID:
                raise RuntimeError("on Chat Completions, the SDK reports a token limit as success")
            yield raw.model_dump(mode="json", by_alias=True, exclude_unset=True)
        elif event.type == "run_item_stream_event" and event.name in RESULTS:
            result: Any = event.item.to_input_item()
            yield ToolOutput(result["call_id"], result["output"])
