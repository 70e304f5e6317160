"""Finds what a page's post asks for: an answer to a question, or more of an earlier answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs


@attrs.frozen(kw_only=True)
class PostedTurn:
    question_id: str | None = None
    continued: Mapping[str, Any] | None = None
    """The assistant's message, as it was posted, to which `useChat` will add the answer."""
    continued_id: str | None = None
    later_messages: range = range(0)
    """The indexes of the messages after that one. The answer will stand before them."""

    def earlier_call_ids(self) -> list[str]:
        """Those in the continued message. Ask only once its reader has accepted it."""
        if self.continued is None:
            return []
        ids = [part.get("toolCallId") for part in self.continued.get("parts") or ()]
        return [id for id in ids if isinstance(id, str)]


def find_turn(
    format: str, posted: object, trigger: str | None, message_id: str | None
) -> PostedTurn:
    """`posted` has not been checked yet. Its reader refuses whatever is wrong with it."""
    if format not in ("vercel-ui", "ag-ui") or not isinstance(posted, list | tuple) or not posted:
        return PostedTurn()
    messages = [message if isinstance(message, Mapping) else {} for message in posted]
    # A regenerated answer is always a new message, and so is each of AG-UI's.
    if format == "vercel-ui" and trigger != "regenerate-message":
        index = _index_of_answer(messages, message_id)
        if messages[index].get("role") == "assistant":
            return PostedTurn(
                continued=messages[index],
                continued_id=as_id(messages[index].get("id")),
                later_messages=range(index + 1, len(messages)),
            )
    last = messages[-1]
    return PostedTurn(question_id=as_id(last.get("id")) if last.get("role") == "user" else None)


def as_id(value: object) -> str | None:
    """An id of the page's as text. Some apps number their chats."""
    if type(value) is int:
        return str(value)
    return value if isinstance(value, str) and value else None


def _index_of_answer(messages: Sequence[Mapping[str, Any]], message_id: str | None) -> int:
    """The index of the assistant's message with this id, or else of the last message."""
    if message_id is not None:
        for index, message in enumerate(messages):
            if message.get("role") == "assistant" and as_id(message.get("id")) == message_id:
                return index
    return len(messages) - 1
