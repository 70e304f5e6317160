"""Pairs tool calls with their results, so that no vendor gets one without the other."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from typing import Any

import attrs
import msgspec

from .._errors import MisuseError
from .._reply import ToolCall
from ._checks import dump_json
from ._content import Content
from ._turns import PastCall, ToolResult, ToolTurn

# Anthropic's alphabet, and OpenAI's length.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


@attrs.define
class _Waiting:
    made: ToolCall
    sent: PastCall | None
    answered: bool = False
    result: ToolResult | None = None


class CallLedger:
    """The calls of one conversation: `open` a turn's calls, `answer` them, then `close`."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._ids: set[str] = set()
        # Nine letters and digits, which even Mistral accepts.
        self._spare_ids = (f"call{number:05}" for number in itertools.count(1))
        self._opened = False

    def open(self, calls: Iterable[ToolCall], *, foreign: bool) -> tuple[PastCall | None, ...]:
        """Start to wait for results. Calls are `foreign` if another dialect named them."""
        self._opened = True
        for call in calls:
            sent = self._prepare(call, foreign) if call.complete else None
            self._waiting.append(_Waiting(call, sent))
        return tuple(waiting.sent for waiting in self._waiting)

    def answer(
        self, call_id: str | None, name: str | None, content: Content, is_error: bool, where: str
    ) -> None:
        """Give a result to the first waiting call with this id, or else with this name."""
        if call_id and not self._opened:
            # The call is in a conversation that the provider has stored.
            made = ToolCall(call_id, name or "", "")
            self._waiting.append(_Waiting(made, self._prepare(made, foreign=False)))
        waiting = self._find(call_id, name)
        if waiting is None:
            sought = f" {call_id or name!r}" if call_id or name else ""
            raise MisuseError(f"{where} is a tool result, but no call{sought} is waiting for one")
        waiting.answered = True
        if waiting.sent is not None:
            waiting.result = ToolResult(waiting.sent, content, is_error)

    def close(self) -> list[ToolTurn]:
        """The turn of results, if there are any. Raises if a complete call has none."""
        for waiting in self._waiting:
            if waiting.sent is not None and not waiting.answered:
                raise MisuseError(
                    f"the call to {waiting.made.name!r} (id {waiting.made.id!r}) has no result: "
                    "a message with the role 'tool' must follow it"
                )
        results = tuple(waiting.result for waiting in self._waiting if waiting.result)
        self._waiting = []
        return [ToolTurn(results)] if results else []

    def _find(self, call_id: str | None, name: str | None) -> _Waiting | None:
        unanswered = [waiting for waiting in self._waiting if not waiting.answered]
        if call_id:
            return next((waiting for waiting in unanswered if waiting.made.id == call_id), None)
        named = [waiting for waiting in unanswered if not name or waiting.made.name == name]
        return min(named, key=lambda waiting: bool(waiting.made.id), default=None)

    def _prepare(self, call: ToolCall, foreign: bool) -> PastCall:
        call_id = call.id or ""
        if foreign:
            usable = _PORTABLE_ID.fullmatch(call_id) is not None and call_id not in self._ids
        else:
            usable = bool(call_id) and all(other.made.id != call_id for other in self._waiting)
        if not usable:
            call_id = next(spare for spare in self._spare_ids if spare not in self._ids)
        self._ids.add(call_id)
        return PastCall(call_id, call.name, *_as_object(call.arguments), invented_id=not usable)


def _as_object(arguments: str) -> tuple[str, dict[str, Any]]:
    """Vendors refuse arguments that are not an object, even if their own model wrote them."""
    text = arguments if arguments.strip() else "{}"
    try:
        return text, msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError):
        quoted = {"invalid_json": text}
        return dump_json(quoted, "a tool call"), quoted
