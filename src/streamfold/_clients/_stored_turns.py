"""Groups a stored conversation as a page does: the user's messages, and the answers between."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from .._reply import Choice, FinishReason, OtherContent, Part, Reply, ToolCall
from ..prompt import CacheMark, MediaPart, ToolOutput
from ..prompt._internal import GivenMessage, GivenReply, GivenResult, Pair, Pairing, read_given
from ..writers._internal import sources_beside_parts
from ._links import is_public_link


@attrs.frozen
class StoredStep:
    """One reply, and what has become of its calls."""

    reply: Reply
    outputs: list[ToolOutput] = attrs.Factory(list)
    _pairs: list[Pair] = attrs.Factory(list)

    @property
    def unanswered(self) -> list[ToolCall]:
        return [pair.call for pair in self._pairs if pair.call.complete and not pair.results]


@attrs.frozen
class StoredAnswer:
    """All the replies between two messages of the user's. In `useChat` they are one message."""

    steps: list[StoredStep] = attrs.Factory(list)


def read_turns(messages: Any) -> list[GivenMessage | StoredAnswer]:
    """System messages are left out. A result goes to its call's step, however late it came."""
    if isinstance(messages, Iterable) and not isinstance(messages, str | Mapping):
        messages = list(messages)
    turns: list[GivenMessage | StoredAnswer] = []
    pairing = Pairing()
    step_of_pair: dict[int, StoredStep] = {}
    for index, given in enumerate(read_given(messages)):
        if isinstance(given, GivenResult):
            pair = pairing.answer(given)
            if pair is not None and len(pair.results) == 1:  # A repeated result is shown once.
                output = _output_for(pair.call, messages[index])
                step_of_pair[id(pair)].outputs.append(output)
        elif isinstance(given, GivenReply):
            reply = _reply_to_show(messages[index], given)
            pairs = pairing.add(reply.tool_calls)
            step = StoredStep(reply, pairs=pairs)
            step_of_pair |= {id(pair): step for pair in pairs}
            _open_answer(turns).steps.append(step)
        elif given.role == "user":
            turns.append(given)
    return turns


def _open_answer(turns: list[GivenMessage | StoredAnswer]) -> StoredAnswer:
    """The answer that `turns` ends with. One is added if there is none."""
    if turns and isinstance(turns[-1], StoredAnswer):
        return turns[-1]
    answer = StoredAnswer()
    turns.append(answer)
    return answer


def _output_for(call: ToolCall, stored: Any) -> ToolOutput:
    """A page gets a result as the app gave it, and not in the form that a model gets."""
    if isinstance(stored, ToolOutput):
        return attrs.evolve(stored, call=call)
    return ToolOutput(call, stored["content"], bool(stored.get("is_error")))


def _reply_to_show(stored: object, given: GivenReply) -> Reply:
    if not isinstance(stored, Reply):
        parts = [_as_part(part) for part in given.parts if not isinstance(part, CacheMark)]
        return Reply(dialect="openai-chat", choices=(Choice(0, tuple(parts), FinishReason.STOP),))
    if not stored.choices:
        return stored
    shown = attrs.evolve(stored.choices[0], parts=(*stored.parts, *sources_beside_parts(stored)))
    if shown.finish_reason is FinishReason.ERROR:
        # A writer refuses such a reply whole, but the page had been shown its deltas.
        shown = attrs.evolve(shown, finish_reason=FinishReason.UNFINISHED)
    return attrs.evolve(stored, choices=(shown,))


def _as_part(part: Part | MediaPart) -> Part:
    """A file becomes content that a model made, so that the writer judges whether to show it."""
    if not isinstance(part, MediaPart):
        return part
    is_shown = part.kind == "image" and (part.data or is_public_link(part.url or ""))
    image = {"type": "image_url", "image_url": {"url": part.as_url()}} if is_shown else None
    return OtherContent("images", image)
