"""The messages that a client posted, and the rules that hold for them in every format."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import attrs

from ..._json.paths import Path
from ..._json.scan import is_json
from ..._reply import TextPart, ToolCall
from ...prompt import CacheMark, Content, MediaPart, Pairing
from ...prompt._fields import Fields
from ...prompt._given import Given, GivenMessage, GivenReply, GivenResult
from ...prompt._messages import FILE_KEYS
from ...prompt._place import PostedMessage
from ..formats._ag_ui import original_id
from ._client import Client
from ._reply import PostedPart, PostedReply
from ._settings import Settings

ADJACENT = ""
"""The key of an assistant message that goes on until a result comes."""

_NOT_RUN = "The call was interrupted, and has no result."


class Conversation:
    def __init__(
        self, client: Client, *, allow_system: bool, is_browser: bool, is_request: bool
    ) -> None:
        self.client = client
        self.settings = Settings(client)
        self.is_request = is_request
        """The tools are the client's, so its calls are renamed as its tools are."""
        self.approved: list[ToolCall] = []
        self.denied: list[str] = []
        """The user's answers to requests for approval, in the last message."""
        self._allow_system = allow_system
        self._is_browser = is_browser
        self._given: list[Given] = []
        self._call_paths: dict[int, dict[str | None, Path]] = {}
        self._reply: PostedReply | None = None
        self._reply_key: str | None = None
        self._results: list[GivenResult] = []
        self._empty: Fields | None = None

    def system(self, content: Content, message: Fields, key: str = "role") -> None:
        if not self._allow_system:
            message.refuse("a system message is not taken from this client", key)
        self._say("system", content, message)

    def user(self, content: Content, message: Fields) -> None:
        self._empty = None if self._say("user", content, message) else message

    def assistant(
        self, message: Fields, key: str | None = None, *, takes_quotes: bool = False
    ) -> PostedReply:
        """Begin an assistant message, or go on with the last one if it has this `key`."""
        if self._reply is None or key is None or key != self._reply_key:
            self.end_reply()
            self._reply = PostedReply(self.client, message.path, takes_quotes=takes_quotes)
            self._reply_key, self._empty = key, None
        return self._reply

    def result(
        self, holder: Fields, id: str, content: Content, is_error: bool = False, name: str = ""
    ) -> None:
        place = self.client.place(holder.path)
        self._results.append(GivenResult(place, original_id(id), name, content, is_error))
        if self._reply_key == ADJACENT:
            self._reply_key = None

    def end_reply(self) -> None:
        if self._reply is not None and (parts := self._reply.parts()):
            reply, place = self._reply, self.client.place(self._reply.path)
            self._call_paths[len(self._given)] = reply.call_paths
            self._given.append(GivenReply(place, tuple(parts), reply.name))
        self._given += self._results
        self._reply, self._results = None, []

    def finish(self) -> list[dict[str, Any]]:
        """The messages. Each call has a result, but for those that the user has just approved."""
        self.end_reply()
        if self._empty is not None:
            self._empty.refuse("is empty", "parts" if "parts" in self._empty.value else "content")
        pairing, pairs, last = Pairing(), {}, 0
        for index, given in enumerate(self._given):
            if isinstance(given, GivenResult):
                pairing.answer(given)
                continue
            last = index
            if isinstance(given, GivenReply):
                calls = [part for part in given.parts if isinstance(part, ToolCall)]
                pairs[index] = zip(calls, pairing.add(map(_with_original_id, calls)), strict=True)
        messages: list[dict[str, Any]] = []
        offered, self.approved = {call.id: call for call in self.approved}, []
        for index, given in enumerate(self._given):
            unanswered = [call for call, pair in pairs.get(index, ()) if not pair.results]
            if index == last:
                self.approved = [offered[call.id] for call in unanswered if call.id in offered]
                unanswered = [call for call in unanswered if call.id not in offered]
            settled = self._settle(index, unanswered, index == last) if unanswered else [given]
            messages += map(_as_message, settled)
        return messages

    def _settle(self, index: int, unanswered: list[ToolCall], is_last: bool) -> list[Given]:
        """In a browser, a person can stop a reply at any point and write on."""
        reply = self._given[index]
        assert isinstance(reply, GivenReply)
        cut, results = set(), []
        for call in unanswered:
            if self._is_browser and not is_json(call.arguments):
                cut.add(id(call))
            elif self._is_browser and not is_last:
                call_id = original_id(call.id or "")
                results.append(GivenResult(reply.place, call_id, "", (_NOT_RUN,), True))
            else:
                self.client.refuse(self._call_paths[index][call.id], "is a call that has no result")
        reply.parts = tuple(part for part in reply.parts if id(part) not in cut)
        return [reply, *results] if reply.parts else []

    def _say(self, role: Any, content: Content, message: Fields) -> bool:
        self.end_reply()
        name = message.text("name") or None
        if has_content := any(part and not isinstance(part, CacheMark) for part in content):
            self._given.append(GivenMessage(self.client.place(message.path), role, content, name))
        return has_content


def _with_original_id(call: ToolCall) -> ToolCall:
    return attrs.evolve(call, id=original_id(call.id)) if call.id and "~" in call.id else call


def _as_message(given: Given) -> dict[str, Any]:
    """The dict that an app would have written. A mark at its end becomes its `cache`."""
    message = PostedMessage()
    message.place = given.place
    parts = [p for p in (given.parts if isinstance(given, GivenReply) else given.content) if p]
    mark = parts.pop() if parts and isinstance(parts[-1], CacheMark) else None
    content: object
    if isinstance(given, GivenReply):
        content = [_with_original_id(p) if isinstance(p, ToolCall) else p for p in parts]
    elif len(parts) < 2 and all(isinstance(part, str) for part in parts):
        content = parts[0] if parts else ""
    elif isinstance(given, GivenResult):
        # In a result, dicts and strings may be data, and only an object is surely a part.
        content = [TextPart(part) if isinstance(part, str) else part for part in parts]
    else:
        content = _as_dicts(parts)
    if isinstance(given, GivenResult):
        message.update(role="tool", tool_call_id=given.call_id, content=content)
        if given.is_error:
            message["is_error"] = True
    else:
        message.update(role=getattr(given, "role", "assistant"), content=content)
    if given.name:
        message["name"] = given.name
    if isinstance(mark, CacheMark):
        message["cache"] = mark.ttl or True
    return message


def _as_dicts(parts: Iterable[str | PostedPart]) -> list[dict[str, Any]]:
    dicts: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, str):
            dicts.append({"type": "text", "text": part})
        elif isinstance(part, MediaPart):
            fields = {key: value for key in FILE_KEYS if (value := getattr(part, key))}
            dicts.append({"type": part.kind, **fields})
        elif isinstance(part, CacheMark) and dicts:
            dicts[-1]["cache"] = part.ttl or True
    return dicts
