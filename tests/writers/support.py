"""Writes events in a format, and reads the bytes back as a strict client would."""

import base64
import json
import re

import attrs

from streamfold import (
    Choice,
    FinishReason,
    Reply,
    ReplyDone,
    ReplyStream,
    ReplyWriter,
    SSEParser,
)

from ..support.feeding import run

VENDOR_FORMATS = ["openai-chat", "anthropic", "openai-responses"]
BROWSER_FORMATS = ["vercel-ui", "ag-ui"]
FORMATS = VENDOR_FORMATS + BROWSER_FORMATS


def done(reason=FinishReason.STOP, word=None, **fields):
    return ReplyDone(Reply(choices=(Choice(0, (), reason, word),), **fields))


def read(recording):
    return run(ReplyStream(recording.dialect), recording.body)


def write_chunks(format, events, fault=None, **options):
    writer = ReplyWriter(format, **options)
    return [*map(writer.send, events), writer.fail(fault) if fault else writer.close()]


def write(format, events, fault=None, **options):
    return b"".join(write_chunks(format, events, fault, **options))


def payloads(body):
    return [json.loads(e.data) for e in run(SSEParser(), body).events if e.data != "[DONE]"]


def decoded(body):
    """All that a client can learn from a body: its JSON, and what its tokens hold."""
    text = json.dumps(payloads(body) if isinstance(body, bytes) else body, ensure_ascii=False)
    tokens = re.findall(r"streamfold1\.([\w+/=]+)\"", text)
    return text + "".join(base64.b64decode(token).decode() for token in tokens)


@attrs.define
class Seen:
    """What a client made of a body. `calls` are those that it would run."""

    text: str = ""
    reasoning: str = ""
    calls: list = attrs.Factory(list)
    error: str | None = None
    is_success: bool = False
    reply: Reply | None = None


def read_back(format, body):
    if format in BROWSER_FORMATS:
        return (_read_vercel if format == "vercel-ui" else _read_ag_ui)(payloads(body))
    stream = ReplyStream(format)
    fault = run(stream, body).fault
    # Every ending is written out: the reader never has to notice a cut for itself.
    assert fault is None or type(fault).__name__ == "ProviderError", fault
    _check_order(format, payloads(body))
    reply = stream.reply
    calls = [(c.id, c.name, value_of(c.arguments)) for c in reply.tool_calls if c.complete]
    is_success = fault is None and succeeds(reply)
    return Seen(spoken(reply), reply.reasoning, calls, fault and str(fault), is_success, reply)


def spoken(reply):
    return "".join(part.text for part in reply.parts if part.type in ("text", "refusal"))


def succeeds(reply):
    try:
        reply.check()
    except Exception:
        return False
    return True


def value_of(arguments):
    try:
        return json.loads(arguments.strip() or "{}") or {}
    except ValueError:
        return arguments


def _check_order(format, events):
    """One block at a time, numbered from 0."""
    names = {
        "anthropic": ("content_block_start", "content_block_stop", "index"),
        "openai-responses": (
            "response.output_item.added",
            "response.output_item.done",
            "output_index",
        ),
    }
    if format == "openai-responses":
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
    if format in names:
        start, stop, key = names[format]
        count, is_open = 0, False
        for event in events:
            if key in event:
                assert (event[key], is_open) == (count, event["type"] != start)
                is_open = event["type"] != stop
                count += not is_open
        assert not is_open or "error" in [event["type"] for event in events]


def _read_vercel(events):
    assert events[0]["type"] == "start"
    assert [e for e in events if e["type"] in ("finish", "error", "abort")] == events[-1:]
    seen, before, open_ids = Seen(), None, set()
    for event in events:
        subject, _, action = event["type"].rpartition("-")
        if subject in ("text", "reasoning"):
            assert (event["id"] in open_ids) == (action != "start")
            (open_ids.discard if action == "end" else open_ids.add)(event["id"])
            setattr(seen, subject, getattr(seen, subject) + event.get("delta", ""))
        elif event["type"] == "tool-input-available":
            seen.calls.append((event["toolCallId"], event["toolName"], event["input"]))
        elif event["type"] == "start-step":
            before = attrs.evolve(seen, calls=list(seen.calls))
        elif event["type"] == "reset-step":
            seen, open_ids = attrs.evolve(before, calls=list(before.calls)), set()
    started = [e["toolCallId"] for e in events if e["type"] == "tool-input-start"]
    seen.calls.sort(key=lambda call: started.index(call[0]))
    seen.error = events[-1].get("errorText")
    assert seen.error or not open_ids
    reason = events[-1].get("finishReason")
    seen.is_success = reason == "stop" or (reason == "tool-calls" and bool(seen.calls))
    return seen


def _read_ag_ui(events):
    assert events[0]["type"] == "RUN_STARTED"
    assert [e for e in events if e["type"] in ("RUN_FINISHED", "RUN_ERROR")] == events[-1:]
    seen, open_ids, calls, called_off = Seen(), set(), {}, set()
    for event in events:
        subject, _, action = event["type"].rpartition("_")
        if event.get("content") == "the call was cut off":
            del calls["TOOL_CALL", event["toolCallId"]]
            called_off.add(event["toolCallId"])
        if action not in ("START", "CONTENT", "ARGS", "END"):
            continue
        id = subject, event.get("toolCallId") or event["messageId"]
        assert (id in open_ids) == (action != "START")
        (open_ids.discard if action == "END" else open_ids.add)(id)
        if subject == "TOOL_CALL" and id[1] not in called_off:
            call = calls.setdefault(id, [id[1], event.get("toolCallName"), ""])
            call[2] += event.get("delta", "")
        elif action == "CONTENT":
            field = "text" if subject == "TEXT_MESSAGE" else "reasoning"
            setattr(seen, field, getattr(seen, field) + event["delta"])
    seen.calls = [
        (*call[:2], value_of(call[2])) for id, call in calls.items() if id not in open_ids
    ]
    seen.error = events[-1].get("message")
    seen.is_success = seen.error is None and "outcome" not in events[-1]
    assert seen.error or not open_ids
    return seen


def assert_same_content(seen, reply):
    assert (seen.text, seen.reasoning) == (spoken(reply), reply.reasoning)
    calls = [call for call in reply.tool_calls if call.complete]
    assert [call[1:] for call in seen.calls] == [(c.name, value_of(c.arguments)) for c in calls]
    ids = [call[0] for call in seen.calls]
    assert all(ids)
    assert len(set(ids)) == len(ids)
    if len({call.id for call in reply.tool_calls} - {None}) == len(reply.tool_calls):
        assert ids == [call.id for call in calls]
