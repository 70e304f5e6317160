"""The messages that a client posted, and the rules that hold for them in every format."""

from typing import Any, Final

from ..._json.scan import is_json
from ..._reply import TextPart, ToolCall
from ...prompt import CacheMark, Content, MediaPart
from ...prompt._fields import Fields
from ...prompt._fit import Pair, Pairing
from ...prompt._given import GivenResult
from ...prompt._messages import FILE_KEYS
from ...prompt._place import Place, PostedMessage
from ..formats._ag_ui import original_id
from ._client import Client
from ._reply import PostedReply
from ._settings import Settings

ADJACENT: Final = ""
"""The key of an assistant message that goes on until a result comes."""

_NOT_RUN = "The call was interrupted, and has no result."


class Conversation:
    def __init__(self, client: Client, *, allow_system: bool) -> None:
        self.client = client
        self.settings = Settings(client)
        self.results: list[GivenResult] = []
        """Those that follow the reply which is being read."""
        self.approved: list[ToolCall] = []
        self.denied: list[str] = []
        """The user's answers to requests for approval, in the last message."""
        self._allow_system = allow_system
        self._messages: list[PostedMessage] = []
        self._pairing = Pairing()
        self._waiting: dict[int, list[Pair]] = {}
        """The calls that were not answered at once, by their message's index."""
        self._reply: PostedReply | None = None
        self._empty: Fields | None = None

    def say(self, role: str, content: Content, message: Fields, key: str = "role") -> None:
        """Add what a user or the system said. `key` is the field that gave it this role."""
        role = "system" if role == "developer" else role
        if role not in ("user", "system"):
            message.unknown(key, "a role")
        if role != "user" and not self._allow_system:
            message.refuse("a system message is not taken from this client", key)
        self.end_reply()
        if has_content := any(part and type(part) is not CacheMark for part in content):
            place, name = self.client.place(message.path), message.text("name")
            self._messages.append(_message(place, role, content, name))
        if role == "user":
            self._empty = None if has_content else message

    def assistant(self, message: Fields, key: str | None = None) -> PostedReply:
        """Begin an assistant message, or go on with the last one if it has this `key`."""
        reply = self._reply
        if reply is None or key is None or key != reply.key or (key == ADJACENT and self.results):
            self.end_reply()
            reply = self._reply = PostedReply(self.client, message.path, key)
            self._empty = None
        return reply

    def result(
        self, holder: Fields, id: str, content: Content, is_error: bool = False, name: str = ""
    ) -> None:
        place = self.client.place(holder.path)
        self.results.append(GivenResult(place, original_id(id), name, content, is_error))

    def end_reply(self) -> None:
        reply = self._reply
        if reply is not None and (parts := reply.parts()):
            calls = [part for part in parts if type(part) is ToolCall]
            if calls and [call.id for call in calls] != [each.call_id for each in self.results]:
                self._waiting[len(self._messages)] = self._pairing.add(calls)
            place = self.client.place(reply.path)
            self._messages.append(_message(place, "assistant", parts, reply.name))
        for result in self.results:
            if self._waiting:
                self._pairing.answer(result)
            self._messages.append(_result_message(result))
        self._reply, self.results = None, []

    def finish(self) -> list[Any]:
        """The messages. Each call has a result, but for those that the user has just approved."""
        self.end_reply()
        client, empty = self.client, self._empty
        if empty is not None:
            if client.is_browser or not self._messages:
                empty.refuse("is empty", "parts" if "parts" in empty.value else "content")
            # Frameworks post one when there are only instructions, and OpenAI answers it.
            self.say("user", (" ",), empty)
        last = max([at for at, m in enumerate(self._messages) if m["role"] != "tool"], default=0)
        offered, self.approved = set(self.approved), []
        messages: list[PostedMessage] = []
        for index, message in enumerate(self._messages):
            cut, results = set(), []
            # In a browser, a person can stop a reply at any point and write on.
            for call in [pair.call for pair in self._waiting.get(index, ()) if not pair.results]:
                if index == last and call in offered:
                    self.approved.append(call)
                elif client.is_browser and not is_json(call.arguments):
                    cut.add(id(call))
                elif client.is_browser and index != last:
                    results.append(GivenResult(message.place, call.id or "", "", (_NOT_RUN,), True))
                else:
                    client.refuse(client.call_paths[call.id], "is a call that has no result")
            if cut:
                message["content"] = [part for part in message["content"] if id(part) not in cut]
            if message["content"] or not cut:
                messages += [message, *map(_result_message, results)]
        return messages


def _message(place: Place, role: str, content: tuple[Any, ...], name: str) -> PostedMessage:
    """The dict that an app would have written. A mark at its end becomes its `cache`."""
    parts = [part for part in content if part]
    message = PostedMessage(role=role, content=parts)
    message.place = place
    if name:
        message["name"] = name
    if parts and type(parts[-1]) is CacheMark:
        message["cache"] = parts.pop().ttl or True
    if role != "assistant" and (not parts or (len(parts) == 1 and isinstance(parts[0], str))):
        message["content"] = "".join(parts)
    elif role == "tool":  # In a result, dicts and strings may be data. An object is surely a part.
        message["content"] = [TextPart(part) if isinstance(part, str) else part for part in parts]
    elif role != "assistant":
        message["content"] = _as_dicts(parts)
    return message


def _result_message(result: GivenResult) -> PostedMessage:
    message = _message(result.place, "tool", result.content, result.name)
    message["tool_call_id"] = result.call_id
    if result.is_error:
        message["is_error"] = True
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
