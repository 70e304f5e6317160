"""A model that the test holds, and Chromium."""

import asyncio
import contextlib
import os
import queue
import shutil
import threading

import pytest

from tests.adapters.server import PATIENCE

_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class GatedModel:
    """Stalls until the test gives it the next piece. `None` ends a call; an exception is raised."""

    def __init__(self):
        self.prompts = []
        self.closed = threading.Event()
        self._pieces = queue.SimpleQueue()

    def say(self, *pieces):
        for piece in pieces:
            self._pieces.put(piece)

    async def stream(self, messages, options):
        self.prompts.append(messages)
        try:
            while (piece := await self._next_piece()) is not None:
                if isinstance(piece, Exception):
                    raise piece
                yield piece
        finally:
            self.closed.set()

    async def _next_piece(self):
        # A thread that waited here would outlive a cancelled call, and take the next call's piece.
        while self._pieces.empty():
            await asyncio.sleep(0.002)
        return self._pieces.get()


def unavailable(reason):
    if os.environ.get("STREAMFOLD_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


@contextlib.contextmanager
def chromium():
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        unavailable("playwright is not installed")
    path = shutil.which("chromium") or unavailable("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)
        with contextlib.closing(browser):
            yield browser


def expect(locator):
    # Imported late, so that the `browser` fixture decides between a skip and a failure.
    from playwright.sync_api import expect

    return expect(locator)
