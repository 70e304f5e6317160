"""What each client posts on the next turn. `tests/clients` does this with the real ones."""

import json

from streamfold import ReplyDone, ReplyWriter

from ..writers.support import payloads, write

ASK = {"role": "user", "content": "Weather?"}


def posted(format, reply, **options):
    """The history after `reply`: a question, the reply, and results or another question."""
    if format in ("vercel-ui", "ag-ui"):
        events = payloads(write(format, [ReplyDone(reply)], **options))
        return (_vercel if format == "vercel-ui" else _ag_ui)(events)
    body = json.loads(json.dumps(ReplyWriter(format, **options).whole(reply)))
    if format == "openai-chat":
        said = [body["choices"][0]["message"]]
        ids = [call["id"] for call in said[0].get("tool_calls", ())]
        results = [{"role": "tool", "tool_call_id": id, "content": "Snow."} for id in ids]
    elif format == "anthropic":
        said = [{"role": "assistant", "content": body["content"]}]
        ids = [block["id"] for block in body["content"] if block["type"] == "tool_use"]
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": "Snow."} for id in ids]
        results = [{"role": "user", "content": blocks}] if ids else []
    else:
        said = body["output"]
        calls = [item for item in said if item.get("call_id") and item["type"].endswith("_call")]
        results = [
            {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": "Snow."}
            for call in calls
        ]
    return [ASK, *said, *(results or [ASK])]


def _vercel(events):
    parts, texts = [], {}
    for event in events:
        kind, _, action = event["type"].partition("-")
        if kind in ("text", "reasoning") and action == "start":
            parts.append(texts.setdefault(event["id"], {"type": kind, "text": ""}))
        elif kind in ("text", "reasoning"):
            texts[event["id"]]["text"] += event.get("delta", "")
            texts[event["id"]]["providerMetadata"] = event.get("providerMetadata")
        elif kind == "file":
            parts.append(event)
        elif event["type"] == "tool-input-available":
            call = {"type": f"tool-{event['toolName']}", "toolCallId": event["toolCallId"]}
            call |= {"input": event["input"], "callProviderMetadata": event.get("providerMetadata")}
            parts.append(call | {"state": "output-available", "output": "Snow."})
    ask = {"role": "user", "parts": [{"type": "text", "text": "Weather?"}]}
    return [ask, {"role": "assistant", "parts": parts}, ask]


def _ag_ui(events):
    messages, calls = {}, {}
    for event in events:
        kind = event["type"]
        if kind in ("TEXT_MESSAGE_START", "REASONING_MESSAGE_START"):
            id = event["messageId"]
            messages[id] = {"id": id, "role": event["role"], "content": ""}
        elif kind.endswith("MESSAGE_CONTENT"):
            messages[event["messageId"]]["content"] += event["delta"]
        elif kind == "TOOL_CALL_START":
            id, parent = event["toolCallId"], event["parentMessageId"]
            calls[id] = {"id": id, "function": {"name": event["toolCallName"], "arguments": ""}}
            message = messages.setdefault(parent, {"id": parent, "role": "assistant"})
            message.setdefault("toolCalls", []).append(calls[id])
        elif kind == "TOOL_CALL_ARGS":
            calls[event["toolCallId"]]["function"]["arguments"] += event["delta"]
        elif kind == "REASONING_ENCRYPTED_VALUE":
            (messages | calls)[event["entityId"]]["encryptedValue"] = event["encryptedValue"]
    results = [{"role": "tool", "toolCallId": id, "content": "Snow."} for id in calls]
    return [ASK, *messages.values(), *results, ASK]
