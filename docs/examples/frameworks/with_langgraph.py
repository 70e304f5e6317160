"""A LangGraph run as the events that a `ReplyWriter` takes."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage

from streamfold import (
    Choice,
    FinishReason,
    Reply,
    ReplyDone,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
    ToolOutput,
    Usage,
)

REASONS = {
    "stop": FinishReason.STOP,
    "tool_call": FinishReason.TOOL_CALLS,
    "length": FinishReason.LENGTH,
    "content_filter": FinishReason.CONTENT_FILTER,
    "refusal": FinishReason.REFUSAL,
    "error": FinishReason.ERROR,
}


async def events_of(graph: Any, prompt: str, node: str = "agent") -> AsyncIterator[Any]:
    """`node` is the one whose model speaks to the user."""
    chunks: list[AIMessageChunk] = []
    run = graph.astream({"messages": [("user", prompt)]}, stream_mode="messages")
    async with aclosing(run):
        async for message, metadata in run:
            if isinstance(message, ToolMessage):
                yield ToolOutput(message.tool_call_id, message.text, message.status == "error")
            elif isinstance(message, AIMessageChunk) and metadata["langgraph_node"] == node:
                for event in deltas_of(message):
                    yield event
                chunks.append(message)
                if message.chunk_position == "last":
                    reply = ending_of(chunks[0] + chunks[1:])
                    chunks = []
                    yield ReplyDone(reply)
                    if reply.finish_reason not in ("stop", "tool_calls"):
                        return


def deltas_of(chunk: AIMessageChunk) -> Iterator[Any]:
    yield TextDelta(chunk.text)
    for call in chunk.tool_call_chunks:
        index = call["index"] or 0
        if call["name"]:
            yield ToolCallStart(index, call["id"], call["name"])
        yield ToolCallDelta(call["args"] or "", index)


def ending_of(message: AIMessage) -> Reply:
    # A stream that was cut has no reason, and `OTHER` is no success.
    word = message.response_metadata.get("normalized_finish_reason", "")
    choice = Choice(finish_reason=REASONS.get(word, FinishReason.OTHER))
    counts = message.usage_metadata
    usage = Usage(counts["input_tokens"], counts["output_tokens"]) if counts else None
    return Reply(choices=(choice,), usage=usage)
