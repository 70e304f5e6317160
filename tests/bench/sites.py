"""The `useChat` servers that the `sockets` and `resumable` groups time, each in its own process.

A site is a function from the model's URL to its routes. Run as a program, this serves one.
"""

import contextlib
import json
import mmap
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from streamfold import Model, read_request
from streamfold_io.asgi import StreamResponse
from streamfold_io.asyncio import serve, stream_reply

HERE = Path(__file__).parent
HAS_AI_SDK = (HERE / "node_modules").exists()


@contextlib.contextmanager
def running(name, *arguments):
    """Yields the port of the site of that name."""
    program = [sys.executable, "-m", __name__, name]
    if name == "ai_sdk":
        program = ["node", HERE / "ai_sdk.mjs"]
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        port = listener.getsockname()[1]
        command = [*program, str(listener.fileno()), *arguments]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], cwd=HERE.parents[1])
    with process:
        try:
            yield port
        finally:
            process.kill()


def _chat_route(url, respond):
    model = Model("openai-chat", "bench", base_url=url, api_key="unused")

    async def chat(request):
        asked = read_request("vercel-ui", await request.body())
        stream = stream_reply(model=model, messages=asked.messages)
        return await respond(request.path_params["chat_id"], stream, asked.writer())

    return Route("/chat/{chat_id}", chat, methods=["POST"])


def stream_response(url):
    async def respond(chat_id, stream, writer):
        return StreamResponse(stream, writer)

    return [_chat_route(url, respond)]


def plain_serve(url):
    async def respond(chat_id, stream, writer):
        status, headers, body = await serve(stream, writer)
        return StreamingResponse(body, status, headers)

    return [_chat_route(url, respond)]


def resumable(url, redis_url=None):
    import redis.asyncio

    from streamfold_io.asgi import to_response
    from streamfold_io.resumable import Streams

    streams = Streams(redis.asyncio.from_url(redis_url)) if redis_url else Streams()

    async def respond(chat_id, stream, writer):
        return to_response(await streams.start(chat_id, stream, writer))

    async def follow(request):
        return to_response(await streams.follow(request.path_params["chat_id"]))

    return [_chat_route(url, respond), Route("/chat/{chat_id}/stream", follow)]


def hand_written(url):
    import openai

    client = openai.AsyncOpenAI(base_url=url, api_key="unused")

    def frame(**part):
        return f"data: {json.dumps(part)}\n\n"

    async def frames(messages):
        yield frame(type="start") + frame(type="text-start", id="0")
        chunks = await client.chat.completions.create(model="bench", messages=messages, stream=True)
        async for chunk in chunks:
            if chunk.choices and chunk.choices[0].delta.content:
                yield frame(type="text-delta", id="0", delta=chunk.choices[0].delta.content)
        yield frame(type="text-end", id="0") + frame(type="finish") + "data: [DONE]\n\n"

    async def chat(request):
        posted = (await request.json())["messages"]
        messages = [{"role": each["role"], "content": each["parts"][0]["text"]} for each in posted]
        return StreamingResponse(frames(messages), media_type="text/event-stream")

    return [Route("/chat/{chat_id}", chat, methods=["POST"])]


def pydantic_ai(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.ui.vercel_ai import VercelAIAdapter

    agent = Agent(OpenAIChatModel("bench", provider=OpenAIProvider(base_url=url, api_key="unused")))

    async def chat(request):
        return await VercelAIAdapter.dispatch_request(request, agent=agent)

    return [Route("/chat/{chat_id}", chat, methods=["POST"])]


async def _usage(request):
    # Not `ru_maxrss`, which starts at the peak of the process that started this one.
    statm = Path("/proc/self/statm")
    pages = int(statm.read_text().split()[1]) if statm.exists() else 0
    return JSONResponse({"seconds": time.process_time(), "bytes": pages * mmap.PAGESIZE})


def _main(name, descriptor, *arguments):
    for variable in [each for each in os.environ if each.lower().endswith("_proxy")]:
        del os.environ[variable]  # The model is on loopback.
    app = Starlette(routes=[Route("/usage", _usage), *globals()[name](*arguments)])
    # What `pip install uvicorn` gives, whatever else is installed.
    config = uvicorn.Config(app, loop="asyncio", http="h11", ws="none", log_level="warning")
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    _main(*sys.argv[1:])
