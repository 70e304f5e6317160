"""Reads a response as curl saves or pipes it: the body, perhaps below the heads that `-i` adds."""

import io
import re
import sys
from collections.abc import Iterator
from typing import Any

from streamfold import (
    MAX_ERROR_BODY_BYTES,
    Machine,
    MisuseError,
    ProtocolError,
    StreamfoldError,
    TruncatedError,
    http_error,
)

_READ_BYTES = 64 * 1024
_MAX_HEAD_BYTES = 256 * 1024
_PADDING = b"\xef\xbb\xbf \t\r\n"
_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? (\d{3})\b")
_SAMPLE_STATUS_LINES = (b"HTTP/1.1 200", b"HTTP/2 200")
_BLANK_LINE = re.compile(rb"\n[ \t\r]*\n")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+\r\n")


def open_capture(path: str | None) -> io.FileIO:
    """Unbuffered, so that a read returns whatever has arrived."""
    if path is None and sys.stdin.isatty():
        raise MisuseError("name a FILE, or pipe a response in")
    try:
        if path is None or path == "-":
            return io.FileIO(sys.stdin.fileno(), closefd=False)
        return io.FileIO(path)
    except OSError as error:
        raise MisuseError(f"cannot read {path or 'stdin'}: {error.strerror}") from None


def read_capture(file: io.FileIO, machine: Machine[Any]) -> Iterator[bytes]:
    """The body, for `drive`. A failure goes to the machine, which keeps what came before it."""
    try:
        yield from read_body(iter(lambda: file.read(_READ_BYTES), b""))
    except (StreamfoldError, OSError) as error:
        machine.receive_failure(error)


def read_body(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Drop the HTTP heads. Raises `ProviderError` if the last of them is not a success.

    `100 Continue`, a proxy's answer and each redirect add a head of their own.
    """
    opening = _Opening(chunks)
    status = 200
    headers: dict[str, str] = {}
    while (found := opening.find_status()) is not None:
        status, headers = found, opening.take_head()
    if status < 200:
        raise TruncatedError(f"the capture ends after HTTP {status}, with no final response")
    if status >= 300:
        while len(opening.data) < MAX_ERROR_BODY_BYTES and opening.read_more():
            pass
        raise http_error(status, headers, opening.data)
    if headers.get("transfer-encoding") == "chunked" and _CHUNK_SIZE.match(opening.data):
        raise ProtocolError("the body still has HTTP's chunk sizes; capture it without --raw")
    yield opening.data
    yield from chunks


class _Opening:
    """The first bytes of the input. It never waits for more than it needs to tell what they are."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.data = b""
        self._chunks = chunks

    def read_more(self) -> bool:
        chunk = next(self._chunks, b"")
        self.data += chunk
        return bool(chunk)

    def find_status(self) -> int | None:
        """The status of the head that comes next, or `None` if the body does."""
        while len(self.data) < _MAX_HEAD_BYTES and self._is_undecided() and self.read_more():
            pass
        line = _STATUS_LINE.match(self.data.lstrip(_PADDING))
        return int(line[1]) if line else None

    def take_head(self) -> dict[str, str]:
        self.data = self.data.lstrip(_PADDING)
        while not (end := _BLANK_LINE.search(self.data)):
            if len(self.data) > _MAX_HEAD_BYTES:
                raise ProtocolError("no blank line ends the HTTP headers")
            if not self.read_more():
                raise TruncatedError("the capture ends before the blank line after its headers")
        head, self.data = self.data[: end.start()], self.data[end.end() :]
        fields = (line.decode("latin-1").partition(":") for line in head.splitlines()[1:])
        return {name.strip().lower(): value.strip() for name, _, value in fields}

    def _is_undecided(self) -> bool:
        """Whether the bytes so far, such as `HTT`, could still become a status line."""
        start = self.data.lstrip(_PADDING)
        return any(
            len(start) <= len(sample) and _STATUS_LINE.fullmatch(start + sample[len(start) :])
            for sample in _SAMPLE_STATUS_LINES
        )
