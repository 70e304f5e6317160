"""Turns a stored conversation into the messages that a page shows when it loads.

Each answer goes through a `ReplyWriter` again, and its frames are folded as the page's client
would fold them. So the history has what the live stream had, and hides what that hid.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs

from .._errors import MisuseError, StreamfoldError
from .._reply import FinishReason, Reply, ToolCall
from ..prompt import MediaPart, Messages
from ..prompt._internal import GivenMessage
from ..writers import ApprovalRequest, ReplyWriter
from . import _pages
from ._links import is_public_link
from ._stored_events import events_before_stop, events_of_whole, has_preview
from ._stored_turns import StoredAnswer, StoredStep, read_turns
from .tokens import Seal, check_seal

_QUESTION_WRITERS = {"vercel-ui": _pages.use_chat_question, "ag-ui": _pages.ag_ui_question}
_ANSWER_FOLDS = {"vercel-ui": _pages.use_chat_answer, "ag-ui": _pages.ag_ui_answer}


def write_messages(
    format: str,
    messages: Messages,
    *,
    ids: Iterable[str] = (),
    needs_approval: Callable[[ToolCall], bool] | None = None,
    seal: Seal | None = None,
) -> list[dict[str, Any]]:
    """Turn stored messages into those of a "vercel-ui" or "ag-ui" page, ready to send as JSON.

    `ids` has one id for each message of the user's and each answer, in order. Missing ones are made
    up. `needs_approval` says which calls with no result are shown with a request for approval.
    `seal` is the one that `read_request` will have.
    """
    if format not in _ANSWER_FOLDS:
        raise MisuseError(f"the formats of a page are {', '.join(_ANSWER_FOLDS)}; not {format!r}")
    if isinstance(ids, str):
        raise MisuseError("ids must be a list of ids, not one string")
    if needs_approval is not None and format != "vercel-ui":
        raise MisuseError('this format has no way to ask for approval; "vercel-ui" has')
    check_seal(seal)
    given_ids = iter(ids)
    earlier_call_ids: set[str | None] = set()
    written: list[dict[str, Any]] = []
    for number, turn in enumerate(read_turns(messages), start=1):
        given_id = next(given_ids, None)
        id = f"message-{number}" if given_id is None else str(given_id)
        if isinstance(turn, GivenMessage):
            if content := _shown_content(turn):
                written.append(_QUESTION_WRITERS[format](id, content, turn.name))
            continue
        call_ids = {call.id for step in turn.steps for call in step.reply.tool_calls}
        # In a thread, AG-UI's writer makes ids such as "call_0" unique. A given id is that of a
        # live run, which did so too.
        is_in_thread = given_id is not None or not call_ids.isdisjoint(earlier_call_ids)
        earlier_call_ids |= call_ids
        replayer = _Replayer(format, id, "thread" if is_in_thread else None, seal, needs_approval)
        written += _ANSWER_FOLDS[format](id, _events_in(replayer.write(turn)))
    return written


def _shown_content(question: GivenMessage) -> list[str | MediaPart]:
    """Its texts, and the files that the page could have posted.

    A file id or a private link is the server's own, and `read_request` would refuse it.
    """
    shown: list[str | MediaPart] = []
    for part in question.content:
        if isinstance(part, MediaPart):
            if part.data or is_public_link(part.url or ""):
                shown.append(part)
        elif isinstance(part, str) and part:
            shown.append(part)
    return shown


@attrs.frozen
class _Replayer:
    """Writes a stored answer as the body that it once was."""

    format: str
    id: str
    thread_id: str | None
    seal: Seal | None
    needs_approval: Callable[[ToolCall], bool] | None

    def write(self, answer: StoredAnswer) -> bytes:
        writer = self._new_writer(self.id)
        frames: list[bytes] = []
        for number, step in enumerate(answer.steps):
            if writer.finished:  # A call that was cut off ends an AG-UI run. The app went on.
                writer = self._new_writer(f"{self.id}-{number}")
            if self._needs_stop(step.reply):
                frames += map(writer.send, events_before_stop(step.reply))
                frames.append(writer.stop())
            else:
                frames += map(writer.send, self._events_of(step))
        frames.append(writer.close())
        return b"".join(frames)

    def _new_writer(self, id: str) -> ReplyWriter:
        return ReplyWriter(self.format, id=id, thread_id=self.thread_id, seal=self.seal)

    def _needs_stop(self, reply: Reply) -> bool:
        """No event ends a preview. And in AG-UI, only `stop` gives a cut call its result."""
        return has_preview(reply) or (self.format == "ag-ui" and _was_stopped_in_a_call(reply))

    def _events_of(self, step: StoredStep) -> list[Any]:
        events = [*events_of_whole(step.reply), *step.outputs]
        if self.needs_approval is not None and _is_whole(step.reply):
            events += map(ApprovalRequest, filter(self.needs_approval, step.unanswered))
        return events


def _is_whole(reply: Reply) -> bool:
    """The user was never asked about the calls of a reply that was stopped or cut short."""
    try:
        reply.check()
    except StreamfoldError:
        return False
    return True


def _was_stopped_in_a_call(reply: Reply) -> bool:
    is_whole = all(call.complete for call in reply.tool_calls)
    return reply.finish_reason in (None, FinishReason.OTHER) and not is_whole


def _events_in(body: bytes) -> Iterator[dict[str, Any]]:
    """Each frame of a browser format is one line."""
    for line in body.split(b"\n"):
        if line.startswith(b"data: {"):
            yield json.loads(line.removeprefix(b"data: "))
