"""Finds the model servers, which `servers.sh start` runs and names in the environment."""

import os
import socket
import subprocess
import time

import httpx2
import pytest


def setting(name):
    variable = f"STREAMFOLD_LIVE_{name}"
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set; see servers.sh")


@pytest.fixture
def ollama_url():
    return setting("OLLAMA").rstrip("/")


@pytest.fixture
def llama_url():
    return setting("LLAMA").rstrip("/")


@pytest.fixture
def own_server():
    """A llama.cpp server that the test may kill: its process and its URL."""
    command = [setting("LLAMA_BINARY"), "--model", setting("MODEL_FILE"), "--offline", "--no-ui"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--ctx-size", "2048"]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_healthy(url):
                assert process.poll() is None, "the server exited as it started"
                time.sleep(0.1)
            yield process, url
        finally:
            process.kill()


def is_healthy(url):
    try:
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False
