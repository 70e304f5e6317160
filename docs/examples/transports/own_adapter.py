"""A whole adapter on the standard library's `http.client`: retries, time-outs and closing."""

import itertools
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import TypeVar
from urllib.parse import urlsplit

from streamfold import (
    MAX_ERROR_BODY_BYTES,
    Messages,
    Model,
    ObjectEvent,
    ObjectStream,
    Request,
    RetryPolicy,
    StreamfoldError,
    Timeouts,
    TransportError,
    http_error,
)

T = TypeVar("T")

RETRIES = RetryPolicy()
TIMEOUTS = Timeouts()


@contextmanager
def stream_object(
    model: Model, messages: Messages, schema: type[T], timeouts: Timeouts = TIMEOUTS
) -> Iterator[Iterator[ObjectEvent[T]]]:
    request = model.request(messages, schema=schema)
    machine = ObjectStream(
        schema, dialect=model.dialect, rewrite=request.rewrite, tool=request.tool
    )
    secrets = [model.api_key or ""]
    machine.hide(secrets)
    with ExitStack() as cleanup:
        response = send(request, timeouts, secrets, cleanup)
        yield read(response, machine, timeouts)


def send(
    request: Request, timeouts: Timeouts, secrets: list[str], cleanup: ExitStack
) -> HTTPResponse:
    attempts = itertools.count(1)
    while True:
        error: StreamfoldError
        headers: dict[str, str] = {}
        try:
            response = send_once(request, timeouts, cleanup)
            if response.status == 200:
                return response
            headers = dict(response.getheaders())
            body = response.read(MAX_ERROR_BODY_BYTES)
            error = http_error(response.status, headers, body, secrets=secrets)
        except (OSError, HTTPException) as cause:
            error = TransportError(f"no response: {cause}")
            error.__cause__ = cause
        cleanup.close()
        delay = RETRIES.delay(
            error, attempts=next(attempts), headers=headers, now=time.time(), jitter=random.random()
        )
        if delay is None:
            raise error
        time.sleep(delay)


def send_once(request: Request, timeouts: Timeouts, cleanup: ExitStack) -> HTTPResponse:
    url = urlsplit(request.url)
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    connection = cleanup.enter_context(closing(connect(url.netloc, timeout=timeouts.connect)))
    connection.connect()
    connection.sock.settimeout(timeouts.read)
    target = url._replace(scheme="", netloc="").geturl()
    connection.request("POST", target, request.body, request.headers)
    return cleanup.enter_context(connection.getresponse())


def read(
    response: HTTPResponse, machine: ObjectStream[T], timeouts: Timeouts
) -> Iterator[ObjectEvent[T]]:
    stalled = 0.0
    while not machine.finished:
        progress, started = machine.progress, time.monotonic()
        try:
            chunk = response.read1()
        except (OSError, HTTPException) as cause:
            machine.receive_failure(cause)
        else:
            if chunk:
                machine.receive_data(chunk)
            else:
                machine.receive_eof()
        stalled = 0 if machine.progress > progress else stalled + time.monotonic() - started
        if error := timeouts.progress_error(stalled):
            machine.receive_failure(error)
        yield from machine.events()
