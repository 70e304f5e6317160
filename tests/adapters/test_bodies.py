"""The default client reads a body as h11 alone would, however the reads fall."""

import h11
import httpcore2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfold_io._http.bodies import BlockingBody

# Data that looks like framing is the hard case.
BITS = st.sampled_from([b"\r\n", b"1\r\n", b"2\r\n", b"0\r\n\r\n", b"a", b"1\r\na\r\n", b"x" * 16])
DATA = st.lists(BITS, min_size=1, max_size=3)
SIZE_LINES = st.sampled_from([b"%x\r\n"] * 4 + [b"%X\r\n", b"0%x\r\n", b"%x;name=value\r\n"])


def body_of(framing, reads):
    parser = h11.Connection(h11.CLIENT)
    parser.send(h11.Request(method="GET", target="/", headers=[("host", "a")]))
    parser.receive_data(b"HTTP/1.1 200 OK\r\n%b\r\n\r\n" % framing)
    parser.next_event()
    waiting = iter(reads)
    return BlockingBody(parser, httpcore2.Response(200), lambda _: next(waiting, b""))


@settings(max_examples=500)
@given(st.lists(st.tuples(SIZE_LINES, DATA), max_size=6), st.data())
def test_chunks_in_any_reads(chunks, data):
    fragments = []
    for size_line, bits in chunks:
        line = size_line % len(b"".join(bits))
        fragments += [line[:1], line[1:], *bits, b"\r", b"\n"]
    reads = [b""]
    for fragment in [*fragments, b"0\r\n", b"\r\n"]:
        ends_a_chunk = reads[-1].endswith(b"\r\n")
        if reads[-1] and data.draw(st.integers(0, 1 if ends_a_chunk else 5)) == 0:
            reads.append(b"")
        reads[-1] += fragment
    expected = b"".join(bit for _, bits in chunks for bit in bits)
    assert b"".join(body_of(b"transfer-encoding: chunked", reads)) == expected


@pytest.mark.parametrize("framing", [b"connection: close", b"content-length: 18"])
def test_a_body_that_only_looks_chunked_is_left_alone(framing):
    reads = [b"1\r\na\r\n"] * 3
    assert b"".join(body_of(framing, reads)) == b"".join(reads)


def test_chunks_inside_a_chunk_are_data():
    inner = [b"1\r\na\r\n"] * 3
    reads = [b"1\r\nx\r\n", b"12\r\n", *inner, b"\r\n0\r\n\r\n"]
    assert b"".join(body_of(b"transfer-encoding: chunked", reads)) == b"x" + b"".join(inner)


@pytest.mark.parametrize("ending", [[], [b"1\r\ncXX"], [b"zz\r\n"]])
def test_a_cut_or_damage_after_whole_chunks_is_an_error(ending):
    body = body_of(b"transfer-encoding: chunked", [b"1\r\na\r\n", b"1\r\nb\r\n", *ending])
    assert [next(body), next(body)] == [b"a", b"b"]
    with pytest.raises(httpcore2.RemoteProtocolError):
        list(body)
