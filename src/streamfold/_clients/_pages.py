"""The messages that each browser client shows: for a question, and for a writer's events.

The events are those of our own writers for replies that have ended. So nothing is checked here,
and nothing is ever taken back.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

from .._base.json.fields import present
from ..prompt import MediaPart
from ..prompt._internal import essence_of
from ._use_chat import DENIED

Json: TypeAlias = dict[str, Any]


# useChat


def use_chat_question(id: str, content: list[str | MediaPart], name: str | None) -> Json:
    parts: list[Json] = []
    for part in content:
        if isinstance(part, str):
            parts.append({"type": "text", "text": part})
        else:
            file = present(mediaType=_media_type(part), filename=part.name, url=part.as_url())
            parts.append({"type": "file", **file})
    return {"id": id, "role": "user", "parts": parts}


def use_chat_answer(id: str, events: Iterable[Json]) -> list[Json]:
    message = _UseChatMessage()
    for event in events:
        message.take(event)
    if all(part["type"] == "step-start" for part in message.parts):
        return []
    return [present(id=id, role="assistant", metadata=message.metadata, parts=message.parts)]


class _UseChatMessage:
    def __init__(self) -> None:
        self.parts: list[Json] = []
        self.metadata: Json | None = None
        self._texts: dict[str, Json] = {}
        self._calls: dict[str, Json] = {}

    def take(self, event: Json) -> None:
        kind = event["type"]
        if kind == "start-step":
            self.parts.append({"type": "step-start"})
        elif kind.startswith(("text-", "reasoning-")):
            self._take_text(event)
        elif kind == "tool-input-start":
            call = {"type": f"tool-{event['toolName']}", "toolCallId": event["toolCallId"]}
            self._calls[event["toolCallId"]] = call
            self.parts.append(call)
        elif kind.startswith("tool-"):
            self._calls[event["toolCallId"]].update(_use_chat_call_fields(event))
        elif kind in ("file", "source-url", "source-document", "data-object"):
            self.parts.append(event)
        elif "messageMetadata" in event:
            self._take_metadata(event["messageMetadata"])

    def _take_metadata(self, added: Json) -> None:
        """`useChat` merges it. Each value is an object: the usage, or the ids of valid parts."""
        self.metadata = self.metadata or {}
        for key, members in added.items():
            self.metadata.setdefault(key, {}).update(members)

    def _take_text(self, event: Json) -> None:
        kind, _, step = event["type"].partition("-")
        if step == "start":
            self._texts[event["id"]] = {"type": kind, "text": "", "state": "done"}
            self.parts.append(self._texts[event["id"]])
        part = self._texts[event["id"]]
        part["text"] += event.get("delta", "")
        part.update(present(providerMetadata=event.get("providerMetadata")))


def _use_chat_call_fields(event: Json) -> Json:
    """What an event changes in its call's part."""
    match event["type"]:
        case "tool-input-available":
            token = present(callProviderMetadata=event.get("providerMetadata"))
            return {"state": "input-available", "input": event["input"], **token}
        case "tool-input-error":
            failure = {"state": "output-error", "errorText": event["errorText"]}
            return {"input": event["input"], **failure}
        case "tool-approval-request":
            return {"state": "approval-requested", "approval": {"id": event["approvalId"]}}
        case "tool-output-available":
            return {"state": "output-available", "output": event["output"]}
        case "tool-output-error" if event["errorText"].startswith(DENIED):
            # This is the result that `read_request` gave for the user's answer.
            reason = event["errorText"].removeprefix(DENIED).strip() or None
            id = f"approval-{event['toolCallId']}"
            approval = present(id=id, approved=False, reason=reason)
            return {"state": "output-denied", "approval": approval}
        case "tool-output-error":
            return {"state": "output-error", "errorText": event["errorText"]}
        case _:
            return {}


# AG-UI


def ag_ui_question(id: str, content: list[str | MediaPart], name: str | None) -> Json:
    if len(content) == 1 and isinstance(content[0], str):
        return present(id=id, role="user", name=name, content=content[0])
    return present(id=id, role="user", name=name, content=[_ag_ui_part(part) for part in content])


def _ag_ui_part(part: str | MediaPart) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.url:
        source = present(type="url", value=part.url, mimeType=part.media_type)
    else:
        source = present(type="data", value=part.data, mimeType=part.media_type)
    return {"type": part.kind, "source": source}


def ag_ui_answer(id: str, events: Iterable[Json]) -> list[Json]:
    """The messages have the ids that the writer made from the run's `id`."""
    run = _AgUiRun()
    for event in events:
        run.take(event)
    return list(run.messages.values())


class _AgUiRun:
    def __init__(self) -> None:
        self.messages: dict[str, Json] = {}
        self._calls: dict[str, Json] = {}

    def take(self, event: Json) -> None:
        match event["type"]:
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                self._message(event["messageId"], event["role"])["content"] = ""
            case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT":
                self.messages[event["messageId"]]["content"] += event["delta"]
            case "TOOL_CALL_START":
                self._start_call(event)
            case "TOOL_CALL_ARGS":
                self._calls[event["toolCallId"]]["function"]["arguments"] += event["delta"]
            case "TOOL_CALL_RESULT":
                result = self._message(event["messageId"], "tool")
                result.update(toolCallId=event["toolCallId"], content=event["content"])
                result.update(present(metadata=event.get("metadata")))
            case "REASONING_ENCRYPTED_VALUE":
                holders = self._calls if event["subtype"] == "tool-call" else self.messages
                holders[event["entityId"]]["encryptedValue"] = event["encryptedValue"]

    def _message(self, id: str, role: str) -> Json:
        return self.messages.setdefault(id, {"id": id, "role": role})

    def _start_call(self, event: Json) -> None:
        function = {"name": event["toolCallName"], "arguments": ""}
        call = {"id": event["toolCallId"], "type": "function", "function": function}
        self._calls[event["toolCallId"]] = call
        parent = self._message(event["parentMessageId"], "assistant")
        parent.setdefault("toolCalls", []).append(call)


def _media_type(file: MediaPart) -> str:
    """`useChat` needs one, and a link may have none."""
    if file.media_type:
        return essence_of(file.media_type)
    return "application/octet-stream" if file.kind == "document" else f"{file.kind}/*"
