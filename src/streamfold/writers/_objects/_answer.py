"""The answer of an object stream, as one reply of a chat page's message.

The client gets the previews and the valid value, and never the JSON's text. But the same deltas may
turn out to be words before a tool call, such as "Let me look.", so they wait until that is known.
"""

import json
import re
from typing import Any, Final, final

import attrs

from ..._base.json.encode import encode_json
from ..._deltas import TextDelta
from ..._events import PartEnd, Valid
from ..._reading.partial import Partial
from ..._reply import FinishReason, OtherContent, ReasoningPart, Reply, TextPart
from ._format import ObjectView, is_too_deep, value_to_send

# Perhaps in a fence. Words may begin much the same: "`ls` first.", "[The docs](…) say", "```sh".
_OPENING_OF_JSON: Final = re.compile(r"(```\w*\s*)?(\{|\[(?![^\W\d]))")


@final
class ObjectAnswer:
    def __init__(self, view: ObjectView) -> None:
        self.had_words = False
        """Some of the text has been taken for words."""
        self._view = view
        self._held: list[TextDelta] = []
        self._preview: Partial | None = None
        self._valid_json: str | None = None
        self._models_reply = Reply()

    def hold(self, delta: TextDelta) -> None:
        self._held.append(delta)

    def take_words(self) -> list[TextDelta]:
        """The deltas that have waited, unless they are blank or begin like JSON."""
        held = self._held
        self._held = []
        text = "".join([delta.delta for delta in held]).lstrip()
        if not text or _OPENING_OF_JSON.match(text):
            return []
        self.had_words = True
        return held

    def preview(self, partial: Partial) -> bytes:
        if is_too_deep(partial):
            return b""
        self._preview = partial
        return self._view.preview(partial)

    def catch_up(self) -> bytes:
        return self._view.catch_up()

    def void_previews(self) -> bytes:
        if self._preview is None:
            return b""
        self._preview = None
        return self._view.reset()

    def finish(self, done: Valid[Any]) -> bytes:
        value = value_to_send(done, None)
        self._valid_json = encode_json(value).decode()
        self._models_reply = done.reply
        return self._view.finish(value)

    def added_to(self, reply: Reply) -> Reply:
        """The reply, with the object that the client has as its last text."""
        part = self._as_part()
        if part is None:
            return reply
        earlier_parts = reply.parts
        if (*earlier_parts, part) == self._models_reply.parts:
            reply = self._models_reply  # Nothing was edited, so all its vendor data still holds.
            earlier_parts = reply.parts[:-1]
        parts = (*earlier_parts, attrs.evolve(part, is_object=True))
        return attrs.evolve(reply, choices=(attrs.evolve(reply.choices[0], parts=parts),))

    def _as_part(self) -> TextPart | None:
        sent = self._valid_json
        if sent is not None:
            # The model's own part has its signature, but it will do only if it says the same.
            for part in self._models_reply.parts:
                if isinstance(part, TextPart) and _is_same_json(part.text, sent):
                    return part
            return TextPart(sent)
        if self._preview is not None:
            return TextPart(encode_json(self._preview.value).decode())
        return None


def missing_events(reply: Reply, has_words: bool) -> list[PartEnd | OtherContent]:
    """What an object stream leaves out, and the next turn needs, such as a reasoning's signature.

    An end adds only vendor data, and only to a part whose deltas said the same.
    """
    events: list[PartEnd | OtherContent] = []
    for index, part in enumerate(reply.parts):
        if isinstance(part, OtherContent):
            events.append(part)
        elif isinstance(part, ReasoningPart) or (has_words and isinstance(part, TextPart)):
            events.append(PartEnd(part, index))
    return events


def as_finished(reply: Reply) -> Reply:
    """A valid answer is whole, also if it came as a call, or with its last allowed token."""
    if reply.finish_reason is FinishReason.STOP:
        return reply
    choices = [
        attrs.evolve(choice, finish_reason=FinishReason.STOP, native_finish_reason=None)
        for choice in reply.choices
    ]
    return attrs.evolve(reply, choices=tuple(choices))


def _is_same_json(text: str, other: str) -> bool:
    try:
        return bool(json.loads(text) == json.loads(other))
    except (ValueError, RecursionError):
        return False
