import struct
import zlib

import pytest
from botocore.eventstream import EventStreamBuffer

from streamfold import EventStreamParser, LimitError, Limits, ProtocolError, TruncatedError
from tests.support.feeding import run, run_every_way
from tests.support.wire import frame, string_headers

GOOD = frame(b"{}", string_headers({":event-type": "x"}))


def test_every_header_type_agrees_with_botocore():
    values = [b"", b"", b"\xff", b"\x01\x02", b"\xff" * 4, b"\x00" * 7 + b"\x09"]
    values += [
        b"\x00\x02\xff\x00",
        b"\x00\x02\xc3\xa9",
        b"\x00" * 6 + b"\x01\x00",
        bytes(range(16)),
    ]
    headers = b"".join(bytes([1, 97 + kind, kind]) + value for kind, value in enumerate(values))
    data = frame(b"body", headers) + frame(b"")
    theirs = EventStreamBuffer()
    theirs.add_data(data)
    ours = run_every_way(EventStreamParser, data).events
    assert [(m.headers, m.payload) for m in ours] == [(m.headers, m.payload) for m in theirs]
    assert len(ours[0].headers) == 10


@pytest.mark.parametrize("at", range(len(GOOD)))
def test_any_flipped_bit_fails_a_checksum(at):
    bad = bytearray(GOOD)
    bad[at] ^= 1
    result = run_every_way(EventStreamParser, GOOD + bad)
    assert len(result.events) == 1
    assert isinstance(result.fault, ProtocolError)
    assert "checksum" in str(result.fault)


@pytest.mark.parametrize("at", range(1, len(GOOD)))
def test_a_cut_frame_is_truncation(at):
    assert isinstance(run(EventStreamParser(), GOOD[:at]).fault, TruncatedError)


@pytest.mark.parametrize(
    "headers", [b"\x05a", b"\x01a\x63", b"\x01a\x07\x00\x09x", b"\x01\xff\x00"]
)
def test_malformed_headers(headers):
    assert isinstance(run(EventStreamParser(), frame(b"", headers)).fault, ProtocolError)


@pytest.mark.parametrize(
    ("size", "fault"), [(2000, LimitError), (0, ProtocolError), (15, ProtocolError)]
)
def test_a_bad_length_is_refused_from_the_prelude_alone(size, fault):
    prelude = struct.pack(">II", size, 0)
    parser = EventStreamParser(limits=Limits(max_event_bytes=1000))
    parser.receive_data(prelude + struct.pack(">I", zlib.crc32(prelude)))
    with pytest.raises(fault):
        parser.next_event()
