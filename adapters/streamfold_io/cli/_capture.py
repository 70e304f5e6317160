"""Reads a response as curl saves or pipes it: the body, perhaps below the heads that `-i` adds."""

import io
import re
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import streamfold
from streamfold import Machine, MisuseError, ProtocolError, TruncatedError

_MAX_HEAD_BYTES = 256 * 1024
_MAX_PADDING_BYTES = 4096
_PADDING = b"\xef\xbb\xbf \t\r\n"
_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? (\d{3})")
_START_OF_STATUS_LINE = re.compile(rb"(H(T(TP?)?)?)?|HTTP/[\d.]{0,3}( \d{0,2})?")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+\r\n")


def open_capture(path: str | None) -> io.BufferedReader:
    """The file, or stdin for "-" or no path."""
    if path is None and sys.stdin.isatty():
        raise MisuseError("name a FILE, or pipe a response in")
    try:
        if path is None or path == "-":
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return open(path, "rb")
    except OSError as error:
        raise MisuseError(f"cannot read {path or 'stdin'}: {error.strerror}") from None


def fold_capture(file: io.BufferedReader, machine: Machine[Any]) -> Iterator[Any]:
    """The machine's events. `drive` would do, but importing an adapter slows the start."""
    for chunk in read_capture(file, machine):
        machine.receive_data(chunk)
        yield from machine.events()
        if machine.finished:  # A pipe may stay open.
            return
    machine.receive_eof()
    yield from machine.events()


def read_capture(file: io.BufferedReader, machine: Machine[Any]) -> Iterator[bytes]:
    """The body as it arrives. A failure goes to the machine, which keeps what came before it."""
    try:
        yield _skip_heads(file)
        yield from iter(partial(file.read1, 64 * 1024), b"")
    except (streamfold.StreamfoldError, OSError) as error:
        machine.receive_failure(error)


def _skip_heads(file: io.BufferedReader) -> bytes:
    """Returns the body's first bytes. Raises `ProviderError` if the last head is not a success.

    `100 Continue`, a proxy's answer and each redirect add a head of their own.
    """
    status = 200
    headers: dict[str, str] = {}
    start = _read_start(file)
    while status_line := _STATUS_LINE.fullmatch(start.lstrip(_PADDING)):
        status = int(status_line[1])
        headers = _read_headers(file)
        start = _read_start(file)
    if status < 200:
        raise TruncatedError(f"the capture ends after HTTP {status}, with no final response")
    if status >= 300:
        body = start + file.read(streamfold.MAX_ERROR_BODY_BYTES)
        raise streamfold.http_error(status, headers, body)
    if headers.get("transfer-encoding") == "chunked" and _CHUNK_SIZE.match(start):
        raise ProtocolError("the body still has HTTP's chunk sizes; capture it without --raw")
    return start


def _read_start(file: io.BufferedReader) -> bytes:
    """A status line up to its status, as in b"HTTP/1.1 200", or else the body's first read.

    It goes byte by byte, so that it never waits for more than a live pipe has sent.
    """
    start = b""
    while len(start) < _MAX_PADDING_BYTES:
        next_byte = file.peek()[:1]
        if not next_byte:
            break
        line = (start + next_byte).lstrip(_PADDING)
        if _STATUS_LINE.fullmatch(line):
            return start + file.read(1)
        if not _START_OF_STATUS_LINE.fullmatch(line):
            return start + file.read1()
        start += file.read(1)
    return start


def _read_headers(file: io.BufferedReader) -> dict[str, str]:
    rest_of_status_line = file.readline(_MAX_HEAD_BYTES)
    room = _MAX_HEAD_BYTES - len(rest_of_status_line)
    headers = {}
    while (line := file.readline(room)).strip():
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.strip().lower()] = value.strip()
        room -= len(line)
    if not room:
        raise ProtocolError("no blank line ends the HTTP headers")
    if not line:
        raise TruncatedError("the capture ends before the blank line after its headers")
    return headers
