"""What the fuzzer checks. Each target takes any bytes, and fails only on a bug."""

import json
from typing import Any

from streamfold import (
    EventStreamParser,
    JSONSplitter,
    LimitError,
    Limits,
    ObjectStream,
    Partial,
    ReplyStream,
    SSEParser,
    ToolCallDelta,
    apply_patch,
)
from tests.support import wire
from tests.support.dialects import DIALECTS
from tests.support.feeding import ragged, run, same_json, strict_loads
from tests.support.payloads import body_of

TIGHT = Limits(max_event_bytes=60, max_depth=3)


def cut_invariant(make_machine, data):
    whole = run(make_machine(), data)
    cut = run(make_machine(), ragged(data, seed=len(data), longest=1 + len(data) // 12))
    assert repr(cut) == repr(whole)  # By repr, since NaN in a payload is not equal to itself.
    return whole


def framing(data):
    for limits in (Limits(), TIGHT):
        cut_invariant(lambda limits=limits: SSEParser(limits=limits), data)
        cut_invariant(lambda limits=limits: JSONSplitter(limits=limits), data)
        cut_invariant(lambda limits=limits: JSONSplitter(array=True, limits=limits), data)
    cut_invariant(EventStreamParser, data)
    cut_invariant(EventStreamParser, wire.frame(b"{}", headers=data))


def answer(data):
    """The verdict agrees with `json.loads`, however the text is cut, and so do the previews."""
    whole = run(ObjectStream(Any, dialect="text"), data).last
    cut = run(ObjectStream(Any, dialect="text", watch=["*"]), ragged(data, len(data), longest=3))
    if not whole.valid and isinstance(whole.error, LimitError):
        return
    assert cut.last == whole
    shown = earlier = None
    for partial in cut.of(Partial):
        shown, earlier = apply_patch(shown, partial.patch(since=earlier)), partial
    try:
        expected = strict_loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        is_wrapped = any(mark in data for mark in (b"```", b"~~~", b"<think>", b"\xef\xbb\xbf"))
        # A number that overflows does no harm under a key that comes again.
        assert not whole.valid or is_wrapped or same_json(whole.value, json.loads(data))
    else:
        assert same_json([whole.value, shown], [expected, expected])


def dialect(data):
    """The first byte picks the dialect, and the rest is the body."""
    name = list(DIALECTS)[sum(data[:1]) % len(DIALECTS)]
    result = cut_invariant(lambda: ReplyStream(name), data[1:])
    for delta in result.of(ToolCallDelta):
        assert delta.delta
    assert run(ObjectStream(Any, dialect=name), data[1:]).last.type == "done"


def payloads(data):
    """Whole payloads, one to a line, give the same reply from bytes as when already decoded."""
    name = list(DIALECTS)[sum(data[:1]) % len(DIALECTS)]
    lines = [line for line in data[1:].decode(errors="replace").split("\n") if _is_object(line)]
    streams = ReplyStream(name), ReplyStream(name)
    from_bytes = run(streams[0], wire.sse(*lines))
    decoded = run(streams[1], map(json.loads, lines), "receive_payload")
    assert repr(from_bytes) == repr(decoded)
    assert json.dumps(streams[0].reply.native) == json.dumps(streams[1].reply.native)


def _is_object(line):
    try:
        return "\r" not in line and line.startswith("{") and isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _per_dialect(write):
    return [bytes([at]) + write(name, DIALECTS[name].sample) for at, name in enumerate(DIALECTS)]


TARGETS = {
    "framing": (
        framing,
        [b"id: 1\r\nevent: a\ndata: b\n\n", b'[1, {"a": "\\""}] true', b"\x01a\x07\x00\x01b"],
    ),
    "answer": (
        answer,
        [
            b'{"a": [1.5e3, true, null, "\\ud83c\\udf4b\\n"]}',
            b"<think>a</think>[b]\n```json\n{}\n```",
        ],
    ),
    "dialect": (dialect, _per_dialect(body_of)),
    "payloads": (payloads, _per_dialect(lambda _, samples: wire.ndjson(*samples))),
}
