"""The messages read so far, and the rules that hold in every format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import attrs

from ..._errors import MisuseError
from ..._json.scan import is_json
from ..._reply import Part, ToolCall
from ...prompt import MediaPart
from .._faults import HistoryError
from ..formats._ag_ui import original_id
from ._node import Node
from ._screen import is_public_link
from ._turn import Turn

if TYPE_CHECKING:
    from ...request import Model

Content = list[dict[str, Any]]

ADJACENT = ""
"""The key of an assistant message that goes on until a result comes."""

_ASK = {"role": "user", "content": "?"}
_NOT_RUN = "The call was interrupted, and has no result."


class Conversation:
    """Gives what any request takes: each call has one result, and each result a call."""

    def __init__(
        self, *, allow_system: bool, allow_files: bool, is_browser: bool, model: Model | None
    ) -> None:
        self._model = model
        self._allow_system = allow_system
        self._allow_files = allow_files
        self._is_browser = is_browser
        self._messages: list[dict[str, Any]] = []
        self._turn: Turn | None = None
        self._turn_key: str | None = None
        self._results: dict[str, dict[str, Any]] = {}
        self._caches_turn = False

    def system(self, content: Content, role: Node) -> None:
        if not self._allow_system:
            role.refuse("a system message is not taken from this client")
        self._end_turn()
        if content:
            self._messages.append({"role": "system", "content": _simplest(content)})

    def user(self, content: Content, place: Node) -> None:
        if not content:
            place.refuse("is empty")
        self._end_turn()
        self._messages.append({"role": "user", "content": _simplest(content)})

    def assistant(self, key: str | None = None) -> Turn:
        """Begin an assistant message, or go on with the last one if it has this `key`."""
        if self._turn is None or key is None or key != self._turn_key:
            self._end_turn()
            self._turn, self._turn_key = Turn(), key
        return self._turn

    def result(self, call_id: Node, content: Content, is_error: bool) -> None:
        id = call_id.text()
        if self._turn is None or id not in self._turn.calls or id in self._results:
            call_id.unknown("the id of a call that awaits a result")
        message = {"role": "tool", "tool_call_id": original_id(id), "content": _simplest(content)}
        if any(part["type"] != "text" for part in content):
            call = {"role": "assistant", "content": [ToolCall(original_id(id), "tool", "")]}
            result = Node(None, call_id.path[:-1])
            self._try(
                [_ASK, call, message], result, "has a file that this model takes in no result"
            )
        self._results[id] = {**message, "is_error": True} if is_error else message
        if self._turn_key == ADJACENT:
            self._turn_key = None

    def cache(self) -> None:
        """Mark the end of a prefix to cache, after what was read last."""
        if self._results:
            next(reversed(self._results.values()))["cache"] = True
        elif self._turn is not None:
            self._caches_turn = True
        elif self._messages:
            self._messages[-1]["cache"] = True

    def media(self, kind: Any, place: Node, **given: Node) -> dict[str, Any]:
        """A file by `data`, `url` or `file_id`, with any `media_type`, `name` and `detail`."""
        fields = {name: node.text() for name, node in given.items() if node.value not in (None, "")}
        try:
            part = MediaPart(kind, **fields)
        except MisuseError as error:
            place.refuse(str(error))
        if not self._allow_files:
            if part.file_id:
                given["file_id"].refuse("a file id is not taken from this client")
            if part.url and not is_public_link(part.url):
                given["url"].refuse(
                    "only a data: URL or a public web link is taken from this client"
                )
        names = ("data", "url", "file_id", "media_type", "name", "detail")
        file = {name: value for name in names if (value := getattr(part, name))}
        file = {"type": part.kind, **file}
        self._try([{**_ASK, "content": [file]}], place, "is a file that this model does not take")
        return file

    def finish(self) -> list[dict[str, Any]]:
        self._end_turn(is_last=True)
        if all(message["role"] == "system" for message in self._messages):
            raise HistoryError((), "has nothing to answer")
        return self._messages

    def _try(self, messages: list[dict[str, Any]], place: Node, reason: str) -> None:
        """Only a dialect knows which files it can send. Its words may name the provider's host."""
        if self._model is not None:
            try:
                self._model.request(messages)
            except MisuseError:
                self._model.request([_ASK])  # If this fails too, the mistake is the app's.
                place.refuse(reason)

    def _end_turn(self, is_last: bool = False) -> None:
        turn, results = self._turn, self._results
        if turn is None:
            return
        parts: list[Part] = []
        for part in turn.parts(self._allow_files):
            if not isinstance(part, ToolCall) or part.id is None:
                parts.append(part)
                continue
            if part.id not in results:
                # A person can stop a reply at any point and write on, and the chat must survive.
                if self._is_browser and not is_json(part.arguments):
                    continue
                if is_last or not self._is_browser:
                    turn.calls[part.id].refuse("is a call that has no result")
                self.result(Node(part.id), text_content(_NOT_RUN), True)
            parts.append(attrs.evolve(part, id=original_id(part.id)))
        if parts:
            cache = {"cache": True} if self._caches_turn else {}
            self._messages += [{"role": "assistant", "content": parts, **cache}, *results.values()]
        self._turn, self._results, self._caches_turn = None, {}, False


def text_content(text: str) -> Content:
    return [{"type": "text", "text": text}] if text else []


def _simplest(content: Content) -> Content | str:
    if len(content) == 1 and content[0]["type"] == "text":
        return str(content[0]["text"])
    return content or ""
