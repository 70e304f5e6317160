"""The server of `check_adapter`, and the scripts that only these tests need."""

import time

from streamfold_io.testing._server import (
    ENDING,
    KEEP_ALIVE,
    Server,
    answer,
    chat_event,
    drop,
    end,
    failure,
    finish,
    gzipped,
    head,
    pause,
    repeat,
    reset,
    send,
    stall,
    text,
    until,
)

__all__ = [
    "ENDING",
    "KEEP_ALIVE",
    "PATIENCE",
    "Server",
    "answer",
    "chat_event",
    "drop",
    "end",
    "failure",
    "finish",
    "gzipped",
    "head",
    "pause",
    "repeat",
    "reset",
    "send",
    "stall",
    "text",
    "until",
    "wait_until",
    "whole",
]

PATIENCE = 20
"""Seconds for anything that must happen. Only a failing test waits that long."""


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)


def whole(body):
    return [head(), finish(body)]
