"""The one place where pieces become a reply."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, final

import attrs

from .._base.json.text import TextBuffer
from .._base.limits import DEFAULT_LIMITS, Limits
from .._base.machine import Sink, refuse_subclasses
from .._reply import Reply, Usage
from ._blocks import Block, Shared
from ._budget import weigh
from ._choice import ChoiceBuilder
from ._native import Parsed, render, snapshot


@final
class ReplyBuilder:
    """Takes primitive pieces at sparse indexes, within the limits.

    Inside a stream, each piece also emits its event. `native` is the vendor's own message. Fill
    it through `keep`, `push` and `extend`, which count what it holds; a block may stand in it for
    its text.
    """

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self.id: str | None = None
        self.model: str | None = None
        self.usage: Usage | None = None
        self.is_usage_final = True
        """Set it to false while the usage is a running count, which an early ending would void."""
        self.native: dict[str, Any] = {}
        self.shared = Shared(limits, Sink())
        self._budget = self.shared.budget
        self._choices: dict[int, ChoiceBuilder] = {}
        self._changes = self.shared.changes

    def choice(self, index: int = 0) -> ChoiceBuilder:
        """The choice at this index, made on first use."""
        choice = self._choices.get(index)
        if choice is None:
            self._budget.count("max_choices")
            choice = self._choices[index] = ChoiceBuilder(self.shared, index)
        return choice

    def choices(self) -> list[ChoiceBuilder]:
        return [self._choices[index] for index in sorted(self._choices)]

    def first_choice(self) -> ChoiceBuilder:
        return self.choice(next(iter(self._choices), 0))

    def has_choices(self) -> bool:
        return len(self._choices) > 0

    def all_finished(self) -> bool:
        """Whether there is a choice, and each has a finish reason."""
        for choice in self._choices.values():  # It runs for each read, where `all` is slower.
            if choice.finish_reason is None:
                return False
        return self.has_choices()

    def keep(self, target: dict[str, Any], key: str, value: Any) -> None:
        """Set a member somewhere in `native`."""
        if key not in target:
            self._budget.count_native(len(key) + weigh(value))
        elif target[key] != value:
            self._budget.count_native(weigh(value) - weigh(target[key]))
        target[key] = value

    def push(self, target: dict[str, Any], key: str, value: Any) -> None:
        """Append to a list somewhere in `native`, made on first use."""
        if not isinstance(target.get(key), list):
            self.keep(target, key, [])
        self._budget.count_native(weigh(value))
        target[key].append(value)

    def log(self, target: dict[str, Any], key: str, value: Any) -> None:
        """`push`, for a list that grows with the tokens and whose older entries never change."""
        self.push(target, key, value)
        log: list[Any] = target[key]
        self.shared.logs[id(log)] = log
        self._changes.log = log
        self._changes.logged += 1

    def extend(self, target: dict[str, Any], key: str, text: str) -> None:
        """Add to a string somewhere in `native`, made on first use."""
        held = target.get(key)
        if isinstance(held, TextBuffer):
            self._extend(held, text)
            return
        buffer = TextBuffer()
        self.keep(target, key, buffer)
        self._extend(buffer, held + text if isinstance(held, str) else text)

    def extend_parsed(self, target: dict[str, Any], key: str, text: str) -> None:
        """Add to JSON text whose value stands somewhere in `native`."""
        if text:
            held = target.get(key)
            parsed = held if isinstance(held, Parsed) else Parsed(TextBuffer(), self._budget.limits)
            target[key] = parsed
            self._extend(parsed.source, text)

    def _extend(self, buffer: TextBuffer, text: str) -> None:
        self._budget.count_native(len(text))
        buffer.append(text)
        self._changes.buffer = buffer
        self._changes.extension = text

    def end(self) -> None:
        """The format's terminal event has come. The reply ends after this payload."""
        self.shared.has_ended = True

    def close(self) -> None:
        """The reply is over: end its parts, and the calls that are whole."""
        for choice in self._choices.values():
            choice.close()

    def build(self) -> Reply:
        """The reply as it stands. Later pieces don't change it."""
        if self.shared.has_ended:
            self.close()
        kept = snapshot(self.native, self.shared.logs)
        return build_reply(self, plain_usage(self.usage), partial(render, kept))


refuse_subclasses(ReplyBuilder, ChoiceBuilder, Block)


def build_reply(
    builder: ReplyBuilder, usage: Usage | None, render_native: Callable[[], dict[str, Any]]
) -> Reply:
    choices = tuple([choice.build() for choice in builder.choices()])
    dialect = builder.shared.dialect
    reply = Reply(id=builder.id, model=builder.model, choices=choices, usage=usage, dialect=dialect)
    reply._defer_native(render_native)
    return reply


def plain_usage(usage: Usage | None) -> Usage | None:
    """A copy that shares nothing with the native message."""
    return None if usage is None else attrs.evolve(usage, native=render(usage.native))
