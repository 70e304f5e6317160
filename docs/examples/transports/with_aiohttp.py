"""Stream a reply over aiohttp."""

from collections.abc import Callable

import aiohttp

from streamfold import Model, Reply, ReplyEvent, ReplyStream, http_error
from streamfold_io.asyncio import drive

# aiohttp's default ends any request after five minutes, however well it is going.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=600)


async def ask(
    session: aiohttp.ClientSession, model: Model, prompt: str, show: Callable[[ReplyEvent], None]
) -> Reply:
    request = model.request(prompt)
    async with session.post(
        request.url,
        headers=request.headers,
        data=request.body,
        allow_redirects=False,
        timeout=TIMEOUT,
    ) as response:
        if response.status != 200:
            raise http_error(response.status, response.headers, await response.read())
        stream = drive(ReplyStream(model.dialect), response.content.iter_any())
        async for event in stream:
            show(event)
        return stream.reply
