"""Runs the command as a process of its own, on pipes or on a terminal."""

import os
import re
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support import wire

PATIENCE = 60
"""Seconds for anything that must happen. Only a failing test waits that long."""

TABLE = "tests.cli.shapes:Table"
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\r\x08\u202e[bold red]x[/nope] :smile:"
HOSTILE_SHOWN = r"\x1b]0;title\x07\x1b[2J\x9b31m\r\x08\u202e[bold red]x[/nope] :smile:"

_OWN_SEQUENCES = re.compile(r"\x1b\[(?:[\d;]*m|\?25[hl]|1A|2K)")


def unfinished(*deltas):
    return wire.sse(*[wire.chunk({"content": delta}) for delta in deltas])


def without_styles(output):
    """Drop the only sequences that the command itself sends."""
    return _OWN_SEQUENCES.sub("", output)


@contextmanager
def spawn(*arguments, python=("-m", "streamfold_io.cli"), env=(), **streams):
    variables = {**os.environ, "TERM": "xterm", "COLUMNS": "200", "LINES": "24", **dict(env)}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A shell starts a background job with SIGINT ignored, and its children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(
            [sys.executable, *python, *arguments], env=variables, bufsize=0, **pipes | streams
        )
    finally:
        signal.signal(signal.SIGINT, previous)
    with process:
        try:
            yield process
        finally:
            process.kill()


class Output:
    """All that has come from one descriptor."""

    def __init__(self, descriptor):
        self._descriptor = descriptor
        self._data = b""

    @property
    def text(self):
        return self._data.decode(errors="replace")

    def wait_for(self, text):
        while text not in without_styles(self.text):
            assert self._read(), f"the output ended without {text!r}: {self.text!r}"

    def read_to_end(self):
        while self._read():
            pass
        return self.text

    def _read(self):
        assert select.select([self._descriptor], [], [], PATIENCE)[0], self.text
        try:
            chunk = os.read(self._descriptor, 65536)
        except OSError:  # How Linux says that a terminal's other end has closed.
            chunk = b""
        self._data += chunk
        return bool(chunk)


@contextmanager
def on_terminal(*arguments, **keywords):
    """Gives the process, whose stdin is a pipe, and what its terminal receives."""
    ours, theirs = os.openpty()
    try:
        with spawn(*arguments, stdout=theirs, stderr=theirs, **keywords) as process:
            os.close(theirs)
            yield process, Output(ours)
    finally:
        os.close(ours)
