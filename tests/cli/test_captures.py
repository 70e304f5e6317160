"""Captures as people save them."""

import codecs
import gzip
import io

import pytest

from streamfold import ReplyStream
from streamfold_io.cli._capture import read_capture
from tests.support import wire

BODY = wire.chat("Hé", "llo")
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
PROXY = b"HTTP/1.0 200 Connection established\r\n\r\n"
REDIRECT = b"HTTP/2 307 \r\nlocation: /v2\r\n\r\n"
TOO_MANY = b'HTTP/2 429 \r\nx-request-id: r7\r\n\r\n{"error": {"message": "Slow down"}}'

READABLE = {
    "crlf": BODY.replace(b"\n", b"\r\n"),
    "byte-order mark": codecs.BOM_UTF8 + BODY,
    "blank lines": b"\n\n" + BODY.replace(b"\n\n", b"\n\n\n") + b"\n",
    "no final newline": BODY.rstrip(),
    "head": OK + BODY,
    "head with bare newlines": OK.replace(b"\r", b"") + BODY,
    "head with doubled returns": (OK + BODY).replace(b"\n", b"\r\n"),
    "head after a mark and a blank line": codecs.BOM_UTF8 + b"\r\n" + OK + BODY,
    "several heads": PROXY + CONTINUE + REDIRECT + OK + BODY,
}
UNREADABLE = {
    "error status": (PROXY + TOO_MANY, 5, "Slow down (HTTP 429, request r7)"),
    "error page": (b"HTTP/1.1 502 Bad\r\n\r\n<title>Bad Gateway</title>", 5, "Bad Gateway"),
    "error body alone": (b'{"error": {"message": "No key"}}', 5, "No key"),
    "redirect": (REDIRECT, 5, "redirects to /v2"),
    "only 100": (CONTINUE, 4, "no final response"),
    "cut in the head": (OK[:30], 4, "headers"),
    "empty": (b"", 4, "no event at all"),
    "utf-16": (BODY.decode().encode("utf-16"), 7, "UTF-16"),
    "utf-16 with a head": ((OK + BODY).decode().encode("utf-16"), 7, "UTF-16"),
    "gzip": (OK + gzip.compress(BODY), 7, "gzip"),
    "raw chunks": (OK + b"%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY), 7, "--raw"),
    "endless head": (OK[:-2] + b"a: b\r\n" * 60_000, 7, "no blank line"),
    "another dialect": (wire.sse(*wire.message()), 7, "'anthropic'"),
}


@pytest.mark.parametrize("name", READABLE)
def test_gives_the_clean_result(read, name):
    result = read(READABLE[name])
    assert (result.status, result.out, result.err) == (0, "Héllo\n", "")


@pytest.mark.parametrize("name", UNREADABLE)
def test_names_the_cause(read, name):
    capture, status, cause = UNREADABLE[name]
    result = read(capture)
    assert (result.status, result.out) == (status, "")
    assert cause in result.err


def test_a_binary_body_below_a_head(read):
    body = wire.eventstream(
        {"messageStart": {"role": "assistant"}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Hi"}}},
        {"messageStop": {"stopReason": "end_turn"}},
    )
    assert read(OK + body, dialect="bedrock").out == "Hi\n"


@pytest.mark.parametrize("head", [b"", OK, codecs.BOM_UTF8 + PROXY + CONTINUE + REDIRECT + OK])
@pytest.mark.parametrize("body", [BODY, b"\n  indented", b"HTTP/2 is binary", b"HTTP"])
def test_heads_may_arrive_byte_by_byte(head, body):
    assert b"".join(read_slowly(bytes([byte]) for byte in head + body)) == body


def test_the_first_byte_of_a_body_is_not_held_back():
    chunks = iter([OK, b"d", b"ata"])
    assert next(read_slowly(chunks)) == b"d"
    assert list(chunks) == [b"ata"]


def test_looking_for_a_head_does_not_split_the_body():
    assert list(read_slowly(iter([b"Hello", b" there"]))) == [b"Hello", b" there"]


def read_slowly(chunks):
    class Pipe(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            return io.BytesIO(next(chunks, b"")).readinto(buffer)

    return read_capture(io.BufferedReader(Pipe()), ReplyStream("text"))
