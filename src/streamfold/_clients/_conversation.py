"""The messages that a client posted, and the rules that hold for them in every format."""

from typing import Any, Final

from .._base.json.paths import Path
from .._base.json.scan import is_json
from .._reply import ToolCall
from ..prompt import CacheMark, Content, ToolOutput
from ..prompt._internal import Fields, GivenResult, Pair, Pairing, PostedMessage
from ._client import Client
from ._ids import original_id
from ._message_dicts import assistant_message, result_message, said_message, text_message
from ._posted_options import PostedOptions
from ._posted_reply import PostedReply

ADJACENT: Final = ""
"""The key of an assistant message that goes on until a result comes."""

_NOT_RUN: Final = "The call was interrupted, and has no result."


class Conversation:
    """A format's reader calls `say`, `assistant` and `result` in order, and then `finish`."""

    def __init__(self, client: Client, *, allow_system: bool) -> None:
        self.client = client
        self.options = PostedOptions(client)
        """The history can change them, as with a tool that is added on the way."""
        self.results: list[GivenResult] = []
        """Those that follow the reply which is being read."""
        self.approved: list[ToolCall] = []
        self.denied: dict[str, ToolOutput] = {}
        """The user's answers to requests for approval, in the last message. `denied` is by id."""
        self.is_reply_plain = True
        """No message but plain ones has added to the reply which is being read, if there is one."""
        self._allow_system = allow_system
        self._messages: list[PostedMessage] = []
        self._pairing = Pairing()
        self._waiting: dict[int, list[Pair]] = {}
        """The calls that were not answered at once, by their message's index."""
        self._passing: list[int] = []
        self._cleared: set[int] = set()
        """The indexes of system messages that are for one turn only, in it and after it."""
        self._reply: PostedReply | None = None
        self._empty_question: Fields | None = None
        """An empty message of the user's, until the user or the assistant says more."""

    def say(self, role: str, content: Content, message: Fields, key: str = "role") -> None:
        """Add what a user or the system said. `key` is the field that gave it this role."""
        if role == "developer":
            role = "system"
        if role not in ("user", "system"):
            message.unknown(key, "a role")
        if role == "system" and not self._allow_system:
            message.refuse("a system message is not taken from this client", key)
        self.end_reply()
        has_content = _has_content(content)
        if has_content:
            place = self.client.place(message.path)
            self._messages.append(said_message(place, role, content, message.text("name")))
        if role == "user":
            self._empty_question = None if has_content else message

    def say_in_passing(self, content: Content, message: Fields) -> None:
        """Add a system message that `clear_passing_messages` takes away again."""
        self.say("system", content, message)
        if _has_content(content):
            self._passing.append(len(self._messages) - 1)

    def clear_passing_messages(self) -> None:
        if self._passing:
            self._cleared.update(self._passing)
            self._passing.clear()

    def assistant(self, message: Fields, key: str | None = None) -> PostedReply:
        """Begin an assistant message, or go on with the last one if it has this `key`."""
        reply = self.plain_assistant(message.path, key)
        self.is_reply_plain = False
        return reply

    def result(
        self, holder: Fields, id: str, content: Content, is_error: bool = False, name: str = ""
    ) -> None:
        place = self.client.place(holder.path)
        self.results.append(GivenResult(place, original_id(id), name, content, is_error))

    # The same for a plain message, whose parts are final as they are added.

    def plain_question(self, path: Path, text: str) -> None:
        self.end_reply()
        self.clear_passing_messages()
        self._empty_question = None
        self._messages.append(text_message(self.client.place(path), "user", text))

    def plain_assistant(self, path: Path, key: str | None) -> PostedReply:
        reply = self._reply
        ended_with_result = key == ADJACENT and len(self.results) > 0
        if reply is not None and key is not None and key == reply.key and not ended_with_result:
            return reply
        self.end_reply()
        self._empty_question = None
        self._reply = PostedReply(self.client, path, key)
        return self._reply

    def plain_result(self, path: Path, id: str, text: str) -> None:
        self.results.append(GivenResult(self.client.place(path), id, "", (text,)))

    # The end of a reply, and of the conversation

    def end_reply(self) -> None:
        """Turn the reply that is being read, and the results after it, into messages."""
        if self._reply is not None:
            self._add_reply(self._reply)
            self._reply = None
            self.is_reply_plain = True
        for result in self.results:
            if self._waiting:
                self._pairing.answer(result)
            self._messages.append(result_message(result))
        self.results.clear()

    def finish(self) -> list[Any]:
        """The messages. Each call has a result, but for those that the user has just approved."""
        self.end_reply()
        if self._empty_question is not None:
            self._settle_empty_question(self._empty_question)
        offered = set(self.approved)
        self.approved = []
        if not self._waiting and not self._cleared:
            return self._messages
        last_index = self._last_index_before_results()
        messages: list[PostedMessage] = []
        for index, message in enumerate(self._messages):
            if index in self._cleared:
                continue
            if index not in self._waiting:
                messages.append(message)
                continue
            unanswered = [pair.call for pair in self._waiting[index] if not pair.results]
            if index == last_index:
                self.approved = [call for call in unanswered if call in offered]
                unanswered = [call for call in unanswered if call not in offered]
            messages += self._settle_calls(message, unanswered, is_last=index == last_index)
        return messages

    def _add_reply(self, reply: PostedReply) -> None:
        parts = reply.shown if self.is_reply_plain else reply.parts()
        if not parts:
            return
        calls = [part for part in parts if isinstance(part, ToolCall)]
        if calls and [call.id for call in calls] != [result.call_id for result in self.results]:
            self._waiting[len(self._messages)] = self._pairing.add(calls)
        self._messages.append(assistant_message(self.client.place(reply.path), parts, reply.name))

    def _settle_empty_question(self, question: Fields) -> None:
        if self.client.is_browser or not self._messages:
            question.refuse("is empty", "parts" if "parts" in question.value else "content")
        # Frameworks post one when there are only instructions, and OpenAI answers it.
        self.say("user", (" ",), question)

    def _last_index_before_results(self) -> int:
        index = len(self._messages) - 1
        while index > 0 and self._messages[index]["role"] == "tool":
            index -= 1
        return index

    def _settle_calls(
        self, message: PostedMessage, unanswered: list[ToolCall], *, is_last: bool
    ) -> list[PostedMessage]:
        """The message, and a result for each call that has none.

        In a browser, a person can stop a reply at any point and write on. So a call that was cut
        off is left out, and a whole one gets an error result. Any other is the client's mistake.
        """
        client = self.client
        cut_calls: set[int] = set()
        results: list[PostedMessage] = []
        for call in unanswered:
            if client.is_browser and not is_json(call.arguments):
                cut_calls.add(id(call))
            elif client.is_browser and not is_last:
                error = GivenResult(message.place, call.id or "", "", (_NOT_RUN,), True)
                results.append(result_message(error))
            else:
                client.refuse(client.call_paths[call.id], "is a call that has no result")
        message["content"] = [part for part in message["content"] if id(part) not in cut_calls]
        if cut_calls and not message["content"]:
            return []
        return [message, *results]


def _has_content(content: Content) -> bool:
    return any(part and type(part) is not CacheMark for part in content)
