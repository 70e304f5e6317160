"""A back end for Vercel's `useChat`. One message spans the model's replies and its tool calls."""

import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse

from streamfold import (
    ClientRequest,
    HistoryError,
    Model,
    Options,
    SchemaValidationError,
    Tool,
    ToolCall,
    ToolOutput,
    read_request,
)
from streamfold.writers import ApprovalRequest
from streamfold_io.asgi import StreamResponse
from streamfold_io.asyncio import stream_reply

MAX_REPLIES = 5
SYSTEM = {"role": "system", "content": "You give advice on what to wear."}


@dataclass
class Place:
    city: str


OPTIONS = Options(
    tools=[
        Tool("weather", Place, description="The forecast for a city."),
        Tool("order_boots", Place, description="Have boots sent to a city."),
    ]
)


async def run_tool(call: ToolCall) -> ToolOutput:
    if call.name not in ("weather", "order_boots"):
        return ToolOutput(call, f"There is no tool named {call.name!r}.", is_error=True)
    try:
        place = call.parse(Place)
    except SchemaValidationError as error:
        return ToolOutput(call, f"Bad arguments: {error}", is_error=True)
    said = "Snow in {}." if call.name == "weather" else "Boots are on their way to {}."
    return ToolOutput(call, said.format(place.city))  # Ask a real service here.


async def converse(model: Model, asked: ClientRequest) -> AsyncIterator[object]:
    messages: list[Any] = [SYSTEM, *asked.messages]
    calls = list(asked.approved)  # The user has just agreed to these.
    waiting: list[ToolCall] = []
    for _ in range(MAX_REPLIES):
        for call in calls:
            result = await run_tool(call)
            messages.append(result)
            yield result
        if waiting:
            for call in waiting:
                yield ApprovalRequest(call)
            return
        async with stream_reply(model=model, messages=messages, options=OPTIONS) as stream:
            async for event in stream:
                yield event
        if not stream.reply.tool_calls:
            return
        stream.reply.check()  # Run nothing for a reply that was cut short.
        messages.append(stream.reply)
        calls = [call for call in stream.reply.tool_calls if call.name != "order_boots"]
        waiting = [call for call in stream.reply.tool_calls if call.name == "order_boots"]
    raise RuntimeError(f"the model was still calling tools after {MAX_REPLIES} replies")


def create_app(model: Model | None = None) -> FastAPI:
    model = model or Model.from_string(os.environ["MODEL"], os.environ)
    app = FastAPI()

    @app.post("/api/chat")
    async def chat(request: Request) -> Response:
        try:
            asked = read_request("vercel-ui", await request.body())
        except HistoryError as error:
            return PlainTextResponse(str(error), 400)
        return StreamResponse(converse(model, asked), asked.writer())

    return app
