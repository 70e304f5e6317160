"""Stream a reply over a WebSocket on which each message is one OpenAI Responses event."""

import json
from collections.abc import Callable

from websockets.asyncio.client import ClientConnection

from streamfold import Reply, ReplyEvent, ReplyStream
from streamfold_io.asyncio import drive


async def ask(
    websocket: ClientConnection, model: str, prompt: str, show: Callable[[ReplyEvent], None]
) -> Reply:
    await websocket.send(json.dumps({"type": "response.create", "model": model, "input": prompt}))
    payloads = (json.loads(message) async for message in websocket)
    # drive stops reading at the reply's ending, so the socket is free for the next turn.
    stream = drive(ReplyStream("openai-responses"), payloads)
    async for event in stream:
        show(event)
    return stream.reply
