"""A real `redis-server` on loopback, which keeps nothing on disk."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time

import attrs
import pytest


@attrs.frozen
class RedisServer:
    url: str
    process: subprocess.Popen


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def redis_server():
    """Skips the test if the program is missing, unless STREAMFOLD_REQUIRE_ALL is set."""
    program = shutil.which("redis-server")
    if program is None:
        if os.environ.get("STREAMFOLD_REQUIRE_ALL"):
            raise FileNotFoundError("redis-server is not installed")
        pytest.skip("redis-server is not installed")
    port = free_port()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            _wait_until_it_listens(process, port)
            yield RedisServer(f"redis://127.0.0.1:{port}", process)
        finally:
            process.kill()


def _wait_until_it_listens(process, port):
    while process.poll() is None:
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    raise RuntimeError("redis-server did not start")
