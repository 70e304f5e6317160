"""A pydantic-ai run as the events that a `ReplyWriter` takes."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from pydantic_ai import Agent
from pydantic_ai import messages as ai

from streamfold import (
    Choice,
    FinishReason,
    ReasoningDelta,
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
    "error": FinishReason.ERROR,
}


async def events_of(agent: Agent[None, Any], prompt: str) -> AsyncIterator[Any]:
    async with agent.iter(prompt) as run:
        async for node in run:
            if Agent.is_model_request_node(node):
                async with node.stream(run.ctx) as stream:
                    async for event in stream:
                        for delta in deltas_of(event):
                            yield delta
                reply = ending_of(stream.response)
                yield ReplyDone(reply)
                if reply.finish_reason not in ("stop", "tool_calls"):
                    return
            elif Agent.is_call_tools_node(node):
                async with node.stream(run.ctx) as results:
                    async for result in results:
                        if isinstance(result, ai.ToolResultEvent):
                            has_failed = result.part.outcome != "success"
                            yield ToolOutput(result.tool_call_id, result.part.content, has_failed)


def deltas_of(event: ai.AgentStreamEvent) -> Iterator[Any]:
    match event:
        case ai.PartStartEvent(part=ai.TextPart(content=text)):
            yield TextDelta(text)
        case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)):
            yield TextDelta(text)
        case ai.PartStartEvent(part=ai.ThinkingPart(content=text)):
            yield ReasoningDelta(text)
        case ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=str(text))):
            yield ReasoningDelta(text)
        case ai.PartStartEvent(index=index, part=ai.ToolCallPart() as call):
            yield ToolCallStart(index, call.tool_call_id, call.tool_name)
            # Some providers send the arguments whole, as a dict.
            arguments = call.args_as_json_str() if isinstance(call.args, dict) else call.args
            yield ToolCallDelta(arguments or "", index)
        case ai.PartDeltaEvent(index=index, delta=ai.ToolCallPartDelta(args_delta=str(text))):
            yield ToolCallDelta(text, index)


def ending_of(response: ai.ModelResponse) -> Reply:
    reason = REASONS.get(response.finish_reason or "", FinishReason.OTHER)
    # pydantic-ai says "stop" for a Chat stream that was cut. The provider's own word is missing.
    if reason is FinishReason.STOP and "finish_reason" not in (response.provider_details or {}):
        reason = FinishReason.OTHER
    usage = Usage(response.usage.input_tokens, response.usage.output_tokens)
    return Reply(choices=(Choice(finish_reason=reason),), usage=usage)
