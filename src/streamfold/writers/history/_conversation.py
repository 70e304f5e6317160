"""The messages that a client posted, and the rules that hold for them in every format."""

from __future__ import annotations

from typing import Any

from ..._json.scan import is_json
from ..._reply import TextPart, ToolCall
from ...prompt import CacheMark, Content, MediaPart, Pairing
from ...prompt._fields import Fields
from ...prompt._given import Given, GivenMessage, GivenReply, GivenResult
from ...prompt._messages import FILE_KEYS
from ...prompt._place import PostedMessage
from ..formats._ag_ui import original_id
from ._client import Client
from ._reply import PostedReply
from ._settings import Settings

ADJACENT = ""
"""The key of an assistant message that goes on until a result comes."""

_NOT_RUN = "The call was interrupted, and has no result."


class Conversation:
    def __init__(
        self, client: Client, *, allow_system: bool, is_browser: bool, is_request: bool
    ) -> None:
        self.client = client
        self.settings = Settings(client, is_request=is_request)
        self.approved: list[ToolCall] = []
        self.denied: list[str] = []
        """The user's answers to requests for approval, in the last message."""
        self._allow_system = allow_system
        self._is_browser = is_browser
        self._given: list[Given] = []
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
        reply = self._reply
        if reply is not None and (parts := reply.parts()):
            self._given.append(GivenReply(self.client.place(reply.path), parts, reply.name))
        self._given += self._results
        self._reply, self._results = None, []

    def finish(self) -> list[dict[str, Any]]:
        """The messages. Each call has a result, but for those that the user has just approved."""
        self.end_reply()
        if self._empty is not None:
            key = "parts" if "parts" in self._empty.value else "content"
            if self._is_browser or not self._given:
                self._empty.refuse("is empty", key)
            # Frameworks post one when there are only instructions, and OpenAI answers it.
            self._say("user", (" ",), self._empty)
        pairing, pairs, last = Pairing(), {}, 0
        for index, given in enumerate(self._given):
            if type(given) is GivenResult:
                pairing.answer(given)
                continue
            last = index
            if type(given) is GivenReply:
                pairs[index] = pairing.add([p for p in given.parts if type(p) is ToolCall])
        offered, self.approved = set(self.approved), []
        messages: list[dict[str, Any]] = []
        for index, given in enumerate(self._given):
            waiting = [pair.call for pair in pairs.get(index, ()) if not pair.results]
            if index == last:
                self.approved = [call for call in waiting if call in offered]
                waiting = [call for call in waiting if call not in offered]
            if waiting and type(given) is GivenReply:
                messages += map(_as_message, self._interrupted(given, waiting, index == last))
            else:
                messages.append(_as_message(given))
        return messages

    def _interrupted(self, reply: GivenReply, calls: list[ToolCall], is_last: bool) -> list[Given]:
        """In a browser, a person can stop a reply at any point and write on."""
        cut, results = set(), []
        for call in calls:
            if self._is_browser and not is_json(call.arguments):
                cut.add(id(call))
            elif self._is_browser and not is_last:
                results.append(GivenResult(reply.place, call.id or "", "", (_NOT_RUN,), True))
            else:
                self.client.refuse(self.client.call_paths[call.id], "is a call that has no result")
        reply.parts = tuple(part for part in reply.parts if id(part) not in cut)
        return [reply, *results] if reply.parts else []

    def _say(self, role: Any, content: Content, message: Fields) -> bool:
        self.end_reply()
        name = message.text("name") or None
        if has_content := any(part and type(part) is not CacheMark for part in content):
            self._given.append(GivenMessage(self.client.place(message.path), role, content, name))
        return has_content


def _as_message(given: Given) -> dict[str, Any]:
    """The dict that an app would have written. A mark at its end becomes its `cache`."""
    parts: list[Any] = [
        *filter(None, given.parts if isinstance(given, GivenReply) else given.content)
    ]
    mark = parts.pop() if parts and type(parts[-1]) is CacheMark else None
    text = "" if not parts else parts[0] if len(parts) == 1 and isinstance(parts[0], str) else None
    if isinstance(given, GivenReply):
        message = PostedMessage(role="assistant", content=parts)
    elif isinstance(given, GivenMessage):
        message = PostedMessage(role=given.role, content=text or _as_dicts(parts))
    else:
        # In a result, dicts and strings may be data, and only an object is surely a part.
        content = (
            [TextPart(p) if isinstance(p, str) else p for p in parts] if text is None else text
        )
        message = PostedMessage(role="tool", tool_call_id=given.call_id, content=content)
        if given.is_error:
            message["is_error"] = True
    if given.name:
        message["name"] = given.name
    if mark is not None:
        message["cache"] = mark.ttl or True
    message.place = given.place
    return message


def _as_dicts(parts: list[str | MediaPart | CacheMark]) -> list[dict[str, Any]]:
    dicts: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, str):
            dicts.append({"type": "text", "text": part})
        elif isinstance(part, MediaPart):
            fields = {key: value for key in FILE_KEYS if (value := getattr(part, key))}
            dicts.append({"type": part.kind, **fields})
        elif dicts:
            dicts[-1]["cache"] = part.ttl or True
    return dicts
