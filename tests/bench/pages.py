"""`useChat` pages on bare sockets. They parse only at the end, to leave the CPU to the server."""

import asyncio
import json
import time
import urllib.request

import attrs
import h11

_QUESTION = {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Hello"}]}
_POSTED = json.dumps({"id": "c1", "trigger": "submit-message", "messages": [_QUESTION]}).encode()


@attrs.frozen
class Usage:
    """A server's CPU time so far, and its memory."""

    seconds: float
    bytes: int


def usage_of(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/usage", timeout=120) as response:
        return Usage(**json.load(response))


class Page(asyncio.Protocol):
    def __init__(self):
        self._client = h11.Connection(h11.CLIENT)
        self._reads = []
        self.has_begun = asyncio.Event()
        self._has_ended = asyncio.Event()

    async def post(self, port, path):
        await self._ask(port, "POST", path, _POSTED)

    async def get(self, port, path):
        await self._ask(port, "GET", path, b"")

    def deltas(self):
        """Each text delta, with the time at which it arrived."""
        unread = b""
        for arrived, data in self._reads:
            self._client.receive_data(data)
            while isinstance(event := self._client.next_event(), h11.Response | h11.Data):
                unread += getattr(event, "data", b"")
            *frames, unread = unread.split(b"\n\n")
            for frame in frames:
                if b'"text-delta"' in frame:
                    yield arrived, json.loads(frame.removeprefix(b"data: "))["delta"]

    def text(self):
        return "".join(delta for _, delta in self.deltas())

    def data_received(self, data):
        self._reads.append((time.monotonic(), data))
        self.has_begun.set()

    def connection_lost(self, error):
        self._has_ended.set()

    async def _ask(self, port, method, path, body):
        headers = {
            "host": "127.0.0.1",
            "connection": "close",
            "content-type": "application/json",
            "content-length": str(len(body)),
        }
        request = h11.Request(method=method, target=path, headers=list(headers.items()))
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_connection(lambda: self, "127.0.0.1", port)
        transport.write(b"".join(map(self._client.send, [request, h11.Data(body)])))
        await self._has_ended.wait()
