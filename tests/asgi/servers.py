"""Real ASGI servers on loopback, each in a thread: uvicorn on asyncio, and hypercorn on trio."""

import contextlib
import functools
import logging
import socket
import threading

import hypercorn.trio
import trio
import uvicorn

from tests.adapters.server import PATIENCE


@contextlib.contextmanager
def _running(run, stop):
    # The socket listens already, so a request that comes early waits for the server.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=run, args=(listener,), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            stop()
            thread.join(PATIENCE)
    assert not thread.is_alive(), "a response never ended"


def serve(app, lifespan="off"):
    """Serve `app` under asyncio, and give its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", lifespan=lifespan))
    stop = functools.partial(setattr, server, "should_exit", True)
    return _running(lambda listener: server.run([listener]), stop)


def serve_on_trio(app):
    stopped = threading.Event()

    def run(listener):
        config = hypercorn.Config()
        config.bind = [f"fd://{listener.dup().detach()}"]
        config.errorlog = logging.getLogger("hypercorn.error")
        trigger = functools.partial(trio.to_thread.run_sync, stopped.wait)
        trio.run(functools.partial(hypercorn.trio.serve, app, config, shutdown_trigger=trigger))

    return _running(run, stopped.set)
