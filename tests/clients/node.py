"""Runs the drivers in this folder, which feed written streams to the real JavaScript clients."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def response(chunks, headers=(), *, status=200, abort=False):
    """An HTTP response for `replay` in harness.mjs. With `abort`, its connection breaks."""
    chunks = [chunk.decode() for chunk in chunks if chunk]
    return {"chunks": chunks, "headers": dict(headers), "status": status, "abort": abort}


def run_driver(name, cases):
    """One result for each case. Node takes a second to load a client, so give it many at once."""
    done = subprocess.run(
        _command(name),
        input=json.dumps(cases).encode(),
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@contextlib.contextmanager
def start_driver(name):
    """For a driver that stays. Gives a function that sends it one value and returns its answer."""
    with subprocess.Popen(_command(name), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(value):
            process.stdin.write(json.dumps(value).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        try:
            yield ask
        finally:
            process.kill()


def _command(name):
    if shutil.which("node") is None:
        _skip("Node.js is not installed")
    if not (HERE / "node_modules").exists():
        _skip("the JavaScript clients are not installed: run `npm ci --prefix tests/clients`")
    return ["node", HERE / f"{name}.mjs"]


def _skip(reason):
    if os.environ.get("STREAMFOLD_REQUIRE_ALL"):
        raise FileNotFoundError(reason)
    pytest.skip(reason)
