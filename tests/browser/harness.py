"""Serves the live form on loopback, with a model that the test holds, and starts Chromium."""

import asyncio
import contextlib
import os
import queue
import shutil
import socket
import threading

import pytest
import uvicorn

# A deadline for things that should happen at once. No test waits it out when it passes.
PATIENCE = 20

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
            while (piece := await asyncio.to_thread(self._pieces.get)) is not None:
                if isinstance(piece, Exception):
                    raise piece
                yield piece
        finally:
            self.closed.set()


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


@contextlib.contextmanager
def serve(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan="off"))
    # The socket listens already, so a request that comes early waits for the server.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(PATIENCE)
    assert not thread.is_alive(), "a response never ended"
