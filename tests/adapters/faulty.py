"""A sound adapter on `http.client`, and adapters that each have one planted fault."""

import asyncio
import copy
import http.client
import time
import zlib
from contextlib import contextmanager, suppress
from urllib.parse import urljoin, urlsplit

import streamfold_io.asyncio
from streamfold import END
from streamfold.call import Call, Close, Deliver, Read, Send, Sleep

FAILURES = (OSError, http.client.HTTPException)


class Sound:
    send_failures = read_failures = FAILURES
    response = socket = None

    @classmethod
    def run(cls, show, **keywords):
        cls(Call(**keywords)).take_steps(show)

    def __init__(self, call):
        self.call = call

    def take_steps(self, show):
        try:
            while (step := self.call.next_step(self.now())) is not END:
                match step:
                    case Send():
                        with self.reporting(self.send_failures):
                            self.send(step)
                    case Read(seconds):
                        with self.reporting(self.read_failures):
                            self.report(self.read(seconds))
                    case Sleep(seconds):
                        self.sleep(seconds)
                    case Close():
                        self.close()
                    case Deliver(events):
                        self.deliver(events, show)
        finally:
            self.clean_up()

    @contextmanager
    def reporting(self, failures):
        try:
            yield
        except failures as cause:
            self.call.receive_failure(cause)

    def now(self):
        return time.monotonic()

    def send(self, step):
        self.post(step.url, step.headers, step.body, step.timeouts.read)
        self.call.receive_response(self.response.status, self.response.headers)

    def post(self, url, headers, body, seconds):
        parts = urlsplit(url)
        connection = http.client.HTTPConnection(parts.netloc, timeout=seconds)
        connection.connect()
        self.socket = connection.sock
        connection.request("POST", parts.path, body, headers)
        self.response = connection.getresponse()

    def read(self, seconds):
        if self.response.isclosed():
            return b""
        self.socket.settimeout(seconds)
        data = self.response.read1(65536)
        if not data and self.response.length:
            raise http.client.IncompleteRead(b"")
        return data

    def report(self, data):
        if data:
            self.call.receive_data(data)
        else:
            self.call.receive_eof()

    def sleep(self, seconds):
        time.sleep(seconds)

    def deliver(self, events, show):
        for event in events:
            show(event)

    def close(self):
        for opened in filter(None, [self.response, self.socket]):
            opened.close()

    def clean_up(self):
        self.close()


class Starved(Sound):
    """It is sound, on a machine so busy that a short wait runs out before the server's turn."""

    def read(self, seconds):
        if seconds is not None and seconds < 0.2:
            time.sleep(seconds)
            raise TimeoutError
        return super().read(seconds)


class DropsTheKey(Sound):
    def post(self, url, headers, body, seconds):
        super().post(url, {**headers, "authorization": ""}, body, seconds)


class DropsTheResponsesHeaders(Sound):
    def send(self, step):
        self.post(step.url, step.headers, step.body, step.timeouts.read)
        self.call.receive_response(self.response.status)


class WaitsForAFullBuffer(Sound):
    def read(self, seconds):
        return self.response.read(1024)


class NeverSleeps(Sound):
    def sleep(self, seconds):
        pass


class RetriesByItself(Sound):
    def post(self, *request):
        super().post(*request)
        if self.response.status == 503:
            self.close()
            super().post(*request)


class LetsARefusalEscape(Sound):
    send_failures = (ConnectionResetError, TimeoutError)


class WaitsForeverForHeaders(Sound):
    def post(self, url, headers, body, seconds):
        super().post(url, headers, body, None)


class WaitsForeverForData(Sound):
    def read(self, seconds):
        return super().read(None)


class KeepsTheSendsTimeOut(Sound):
    def read(self, seconds):
        return super().read(self.call.timeouts.read)


class LimitsTheWholeResponse(Sound):
    def send(self, step):
        self.deadline = time.monotonic() + (step.timeouts.read or 600)
        super().send(step)

    def read(self, seconds):
        if time.monotonic() > self.deadline:
            raise TimeoutError
        return super().read(seconds)


class HasAStoppedClock(Sound):
    def now(self):
        return 0.0


class FollowsRedirects(Sound):
    def post(self, url, *request):
        super().post(url, *request)
        if location := self.response.getheader("location"):
            self.close()
            super().post(urljoin(url, location), *request)


class HidesTheEncoding(Sound):
    def post(self, *request):
        super().post(*request)
        del self.response.headers["content-encoding"]


class LetsDamageEscape(HidesTheEncoding):
    """It decompresses by itself, which is fine, but does not report zlib's errors."""

    inflater = None

    def report(self, data):
        if self.inflater is None and data.startswith(b"\x1f\x8b"):
            self.inflater = zlib.decompressobj(31)
        if self.inflater and data:
            self.call.receive_data(self.inflater.decompress(data))
        else:
            super().report(data)


class AsksForGzip(Sound):
    def post(self, url, headers, body, seconds):
        super().post(url, {**headers, "accept-encoding": "gzip"}, body, seconds)


class LetsACutEscape(Sound):
    read_failures = (TimeoutError,)


class TakesACutForTheEnd(Sound):
    def read(self, seconds):
        try:
            return super().read(seconds)
        except (ConnectionError, http.client.IncompleteRead):
            return b""


class LeaksOnTheCallersException(Sound):
    def clean_up(self):
        LEAKED.append(self)


class IgnoresClose(Sound):
    def close(self):
        LEAKED.append(copy.copy(self))


class SwallowsTheCallersException(Sound):
    def deliver(self, events, show):
        for event in events:
            with suppress(Exception):
                show(event)


LEAKED = []
"""What the adapters left open, for the tests to close."""


async def reads_ahead_without_bound(**keywords):
    arrived = asyncio.Queue()

    async def pump():
        try:
            async with streamfold_io.asyncio.stream_reply(**keywords) as stream:
                async for event in stream:
                    arrived.put_nowait(event)
        finally:
            arrived.put_nowait(None)

    pumping = asyncio.create_task(pump())
    try:
        while event := await arrived.get():
            yield event
        await pumping
    finally:
        pumping.cancel()
        await asyncio.wait([pumping])


async def never_returns(show, **keywords):
    await asyncio.Event().wait()


async def swallows_cancellation(show, **keywords):
    with suppress(asyncio.CancelledError):
        async with streamfold_io.asyncio.stream_reply(**keywords) as stream:
            async for event in stream:
                show(event)
